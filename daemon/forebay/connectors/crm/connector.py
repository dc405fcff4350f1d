"""Delivering to a CRM, which keeps one record for each person.

Every attempt reads the record and writes only what is missing, so an attempt may be interrupted and repeated anywhere.
"""

import re
import time
from abc import abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any, ClassVar, TypeVar

from forebay.connectors.attempt import Attempt
from forebay.connectors.base import Connector, Delivery, Discrepancy, Mismatch
from forebay.connectors.crm.api import JsonApi, Refused, Stale
from forebay.connectors.crm.fields import Schema, as_held
from forebay.connectors.crm.mapping import (
    Fitted,
    SchemaCache,
    Suspicion,
    faults_of,
    fit,
    leave_out,
    mapped_by,
    with_held,
)
from forebay.connectors.crm.settings import CrmDestination, CrmIntegration
from forebay.connectors.net.auth import Client
from forebay.connectors.writes import WriteOnce
from forebay.contacts import overwriting
from forebay.contacts.overwriting import Record, Values
from forebay.contacts.store import NO_ADDRESS
from forebay.model.outcomes import Done, Forbidden, Rejected, Suppressed
from forebay.model.submissions import Submission

Settings = TypeVar("Settings", bound=CrmDestination)

_CREATE = "create"
_PROMPT_S = 0.5


class Crm(Connector[Settings]):
    # True if the vendor refuses a second record for one e-mail address, which makes a create safe to repeat.
    keeps_addresses_unique: ClassVar[bool]
    # The field for the phone number of a person who has no e-mail address. None if the vendor requires an e-mail
    # address.
    phone_field: ClassVar[str | None] = None
    # True if `follow_up` asks the vendor to send a confirmation request to a person who opted out at the vendor and has
    # since been opted in at Forebay.
    invites_back: ClassVar[bool] = False

    def __init__(self, config: CrmIntegration, destinations: Mapping[str, Settings], api: JsonApi) -> None:
        self.api = api
        self._timeout_s = config.timeout
        self._destinations: dict[str, list[Settings]] = {}
        for each in destinations.values():
            self._destinations.setdefault(each.crm, []).append(each)
        self._schemas = {
            name: SchemaCache(partial(self.describe, group), api.vault, name)
            for name, group in self._destinations.items()
        }
        self._mapped = {name: mapped_by(group) for name, group in self._destinations.items()}

    @abstractmethod
    async def describe(self, destinations: list[Settings], attempt: Attempt) -> Schema:
        """Fetch the field definitions of the account or audience that these destinations share."""

    @abstractmethod
    async def find(self, delivery: Delivery[Settings], *, every: bool = False) -> list[Record]:
        """Find the records with the person's e-mail address, or else their phone number.

        The record to write to comes first.

        Unless `every` is true, a search by e-mail address may return only that first record.
        """

    @abstractmethod
    async def create(self, delivery: Delivery[Settings], values: Values) -> Record:
        """Create the person's record. The result's `values` need hold only what the vendor filled in or changed."""

    @abstractmethod
    async def update(self, delivery: Delivery[Settings], record: Record, values: Values) -> None: ...

    @abstractmethod
    async def unsubscribe(self, delivery: Delivery[Settings], record: Record) -> None: ...

    async def follow_up(self, delivery: Delivery[Settings], record: Record, *, is_new: bool) -> dict[str, str]:
        """Do any further work once the record has its fields, such as adding a note.

        Returns what could not be written, as name -> reason.
        """
        return {}

    async def edited_since(self, delivery: Delivery[Settings], record: Record, names: set[str]) -> Collection[str]:
        """Return the fields among `names` that were edited in the CRM after the submission was received.

        This default returns all of `names`, for vendors that keep no history of each field.
        """
        return names

    def public_id(self, record: Record) -> str:
        """Return the record id for later destinations' `results`, in the form that the vendor's API accepts."""
        return record.id

    async def schema(self, settings: Settings, attempt: Attempt, suspicion: Suspicion | None = None) -> Schema:
        return await self._schemas[settings.crm].get(attempt, suspicion)

    def values_in(self, delivery: Delivery[Settings], schema: Schema, held: Mapping[str, Any]) -> Values:
        """Extract the mapped fields from a vendor's record.

        Fields that other destinations map are included, so that one destination's write is not mistaken for a person's
        edit.
        """
        names = self._mapped[delivery.settings.crm]
        values = ((name, as_held(held.get(name), schema.get(name))) for name in names)
        return {name: value for name, value in values if value is not None}

    async def shows_opt_out(self, delivery: Delivery[Settings], record: Record) -> bool:
        return record.opted_out

    async def inspect_follow_up(self, delivery: Delivery[Settings], records: list[Record]) -> list[Discrepancy]:
        return []

    async def send(self, delivery: Delivery[Settings]) -> Done:
        self._require_person(delivery)
        began, settings, contact = time.monotonic(), delivery.settings, delivery.contact
        is_prompt = not contact.is_retry and contact.now() - delivery.submission.received_at.timestamp() < _PROMPT_S
        rendered = await self._render(delivery)
        schema = await self.schema(settings, delivery.attempt)
        if (fitted := fit(rendered, schema, settings.date_order)).problems:
            schema = await self.schema(settings, delivery.attempt, Suspicion(began, fitted.problems))
            fitted = fit(rendered, schema, settings.date_order)
        has_read_again = False
        while not fitted.faults:
            try:
                return await self._deliver(delivery, schema, fitted, is_prompt=is_prompt)
            except Stale:
                if has_read_again:
                    raise
                has_read_again = True
            except Rejected as rejection:
                if (
                    newer := await self.schema(settings, delivery.attempt, Suspicion(began, [rejection.cause]))
                ) != schema:
                    schema, fitted = newer, fit(rendered, newer, settings.date_order)
                elif isinstance(rejection, Refused):
                    leave_out(fitted, rejection, settings)
                else:
                    raise
        raise Forbidden("; ".join(fitted.faults))

    async def send_opt_out(self, delivery: Delivery[Settings]) -> Done:
        with suppress(Stale):
            return await self._pass_on_opt_out(delivery)
        return await self._pass_on_opt_out(delivery)

    async def verify(self, delivery: Delivery[Settings]) -> None:
        """After an unclear attempt, return once it is safe to run `send` again, or else raise an outcome that waits.

        `send` writes only what is missing, so it is safe as soon as the person's record is found or is known not to
        exist. Until then the delivery stays marked as unclear, which `edit`, `erase` and expiry all take into account.
        """
        submission = delivery.submission
        if submission.is_opt_out or not (submission.email or (submission.phone and self.phone_field)):
            return  # an opt-out, or a submission that identifies nobody, never creates a record
        if records := await self._records(delivery):
            delivery.contact.state.remote_id = records[0].id
            await delivery.contact.save()
        else:
            self.write_once(delivery, _CREATE).require_settled()

    async def inspect(self, delivery: Delivery[Settings]) -> list[Discrepancy]:
        if not (records := await self._records(delivery, every=True)):
            return [Discrepancy(Mismatch.MISSING, "no record")]
        contact, record, found = delivery.contact, records[0], await self.inspect_follow_up(delivery, records)
        if len(records) > 1:
            found.append(Discrepancy(Mismatch.DUPLICATED, f"{len(records)} records"))
        for name, digest in contact.state.first_conversion.items():
            is_held = name in delivery.settings.first_conversion_names and name not in record.lacks
            if is_held and overwriting.digest(record.values.get(name, "")) != digest:
                found.append(Discrepancy(Mismatch.FIRST_CONVERSION, f"{name} has changed"))
        if contact.opted_out and not await self.shows_opt_out(delivery, record):
            found.append(Discrepancy(Mismatch.CONSENT, "opted out here, but not there"))
        elif record.opted_out and not contact.opted_out and not contact.opted_back_in:
            found.append(Discrepancy(Mismatch.CONSENT, "opted out there, but not here"))
        return found

    async def mapping_faults(self, settings: Settings, attempt: Attempt) -> list[str]:
        return faults_of(settings, await self.describe(self._destinations[settings.crm], attempt))

    async def handshake(self) -> str | None:
        return await self.api.handshake()

    def account(self) -> tuple[Client, str]:
        return self.api.client, self.api.root

    async def preview(self, delivery: Delivery[Settings]) -> dict[str, Any]:
        """Show the values for a person's record, converted to the field types that the last delivery saw."""
        self._require_person(delivery)
        submission, settings = delivery.submission, delivery.settings
        is_withheld = await self._is_first_submission_hidden(delivery)
        values = await self._render(delivery, with_first_conversion=not is_withheld)
        # A masked value cannot be converted, and a field that was mapped since the last delivery has no known type.
        schema = {} if delivery.mask else await self._schemas[settings.crm].last_fetched()
        fitted = fit({name: values[name] for name in values if name in schema}, schema, settings.date_order)
        if fitted.faults:
            raise Forbidden("; ".join(fitted.faults))
        values = {
            name: value
            for name, value in (values | fitted.values).items()
            if name in fitted.values or name not in schema
        }
        remarks: dict[str, Any] = {"left_out": fitted.left_out} if fitted.left_out else {}
        if is_withheld:
            remarks["withheld"] = "first_conversion comes from a submission to a form that you may not read"
        if filled := {
            name: each.placeholder for name, each in schema.items() if each.placeholder and name not in values
        }:
            remarks["placeholders"] = filled
        if (contact := delivery.locked_contact) and contact.is_resend:
            for name in values.keys() & contact.state.first_conversion.keys() & settings.first_conversion_names:
                del values[name]  # the record already has a first value, which is never replaced
            if not overwriting.is_last_applied(submission, contact.state):
                remarks["kept"] = "a later submission has been written, so only empty fields would be filled"
        first = {name: values.pop(name) for name in list(values) if name in settings.first_conversion_names}
        person = {"email": submission.email} if submission.email else {"phone": submission.phone}
        return person | {"fields": values, "first_conversion": first} | remarks

    async def aclose(self) -> None:
        await self.api.close()

    def write_once(self, delivery: Delivery[Settings], name: str) -> WriteOnce:
        return WriteOnce(delivery, name, self._timeout_s)

    def _require_person(self, delivery: Delivery[Settings]) -> None:
        if not delivery.submission.email and not self.phone_field:
            raise Rejected(f"{NO_ADDRESS}, and {delivery.settings.type} knows people by nothing else")
        if not (delivery.submission.email or delivery.submission.phone):
            raise Rejected(f"{NO_ADDRESS}, and no phone number with a known country")

    async def _records(self, delivery: Delivery[Settings], *, every: bool = False) -> list[Record]:
        if delivery.contact.email:
            return await self.find(delivery, every=every)
        return one_person(await self.find(delivery, every=True), delivery.contact.state.remote_id)

    async def _deliver(self, delivery: Delivery[Settings], schema: Schema, fitted: Fitted, *, is_prompt: bool) -> Done:
        contact, values, left_out = delivery.contact, dict(fitted.values), dict(fitted.left_out)
        own_number = {self.phone_field: contact.phone} if self.phone_field and not contact.email else {}
        # A phone number that identifies the record is written only on create, in the form that searches use.
        for name in own_number.keys() & values.keys():
            if not is_same_number(values.pop(name), contact.phone):
                left_out[name] = "it holds the number that the person is known by"
        kept: list[str] = []
        if records := await self._records(delivery):
            record = records[0]
            await contact.saw(opted_out=record.opted_out)
            stays_out = record.opted_out and not (self.invites_back and contact.opted_back_in)
            if delivery.settings.purpose == "marketing" and (stays_out or contact.opted_out):
                raise Suppressed("opted_out")
            for name in values.keys() & record.lacks:
                del values[name]
                left_out[name] = "this kind of record has no such field"
            # Do not report a first-conversion field as left out if the record already has a value for it.
            for name in delivery.settings.first_conversion_names & record.values.keys():
                left_out.pop(name, None)
            kept = await self._merge_into(delivery, record, with_held(values, record, schema), is_prompt=is_prompt)
        else:
            record = await self._add(delivery, values | own_number)
        self._remember(delivery, record)
        await contact.save()
        if contact.opted_out and not record.opted_out:
            await self._show_opt_out(delivery, [record])
        left_out |= await self.follow_up(delivery, record, is_new=not records)
        return Done(remote_id=self.public_id(record), url=record.url, left_out=left_out, kept=kept)

    async def _render(self, delivery: Delivery[Settings], *, with_first_conversion: bool = True) -> Values:
        settings, variables = delivery.settings, delivery.variables()
        values = settings.render(settings.field_map, variables)
        needs_first = with_first_conversion and settings.first_conversion
        if needs_first and (first := await self._first_submission(delivery, variables.submission)):
            values |= settings.render(settings.first_conversion_map, variables.of(first))
        return values

    async def _is_first_submission_hidden(self, delivery: Delivery[Settings]) -> bool:
        """Whether the person's first submission belongs to a form that the user of a preview may not read."""
        if delivery.visible_forms is None or not delivery.settings.first_conversion:
            return False
        first = await self._first_submission(delivery, delivery.variables().submission)
        return first is not None and first.form not in delivery.visible_forms

    async def _first_submission(self, delivery: Delivery[Settings], current: Submission) -> Submission | None:
        if not (contact := delivery.locked_contact):  # the dry run of an import knows no history
            return current
        state, first = contact.state, await contact.first_submission(current, delivery.key)
        if state.first_seen and state.first_seen < overwriting.position(first):
            return None  # the person's real first submission has passed its retention period and been deleted
        state.first_seen = overwriting.position(first)
        return first

    async def _add(self, delivery: Delivery[Settings], values: Values) -> Record:
        contact, state, submission = delivery.contact, delivery.contact.state, delivery.submission
        # Record this submission's position before the write, so that an older submission cannot overwrite it even after
        # a crash.
        state.applied = overwriting.position(submission) if submission.overwrites else None
        state.first_conversion = {}
        overwriting.note_written(state, values)
        if self.keeps_addresses_unique and contact.email:
            await contact.save()
            record = await self.create(delivery, values)
        else:
            async with self.write_once(delivery, _CREATE).making():
                record = await self.create(delivery, values)
        record.values = values | record.values
        state.written_at, state.unedited, state.seen = contact.now(), {}, {}
        overwriting.note_written(state, record.values)
        return record

    async def _merge_into(
        self, delivery: Delivery[Settings], record: Record, wanted: Values, *, is_prompt: bool
    ) -> list[str]:
        """Update an existing record.

        Returns the fields that were not overwritten because the record's value may be newer.
        """
        contact, state, submission = delivery.contact, delivery.contact.state, delivery.submission
        first = {name: wanted[name] for name in delivery.settings.first_conversion_names & wanted.keys()}
        fields = {name: value for name, value in wanted.items() if name not in first}
        contested = {name for name, value in fields.items() if record.values.get(name, value) != value}
        kept = await self._may_be_newer(delivery, record, contested, is_prompt=is_prompt)
        values = overwriting.changes(record.values, fields, first, contested - kept)
        applied = state.applied
        if submission.overwrites:  # an import is not recorded, or it would block a slightly older live lead
            state.applied = max(applied or "", overwriting.position(submission))
        # Record the values before the write, so that the values of an interrupted write are not mistaken for a person's
        # edit.
        overwriting.note_written(state, values)
        if values:
            await contact.save()
            try:
                await self.update(delivery, record, values)
            except Rejected:
                state.applied = applied
                await contact.save()
                raise
        record.values |= values
        state.first_conversion = {name: each for name, each in state.first_conversion.items() if name not in values}
        state.written_at = contact.now()
        if contact.is_resend:  # whoever resends a correction must learn that it cannot change a first-conversion field
            kept |= {name for name, value in first.items() if record.values[name] != value}
        return sorted(kept)

    async def _may_be_newer(
        self, delivery: Delivery[Settings], record: Record, contested: set[str], *, is_prompt: bool
    ) -> set[str]:
        """Return the fields in `contested` that must not be overwritten, because the CRM's value may be newer.

        `contested` holds the fields in which the record and the submission differ.
        """
        contact, state, submission = delivery.contact, delivery.contact.state, delivery.submission
        changed_at = overwriting.changed_by(record, is_prompt=is_prompt)
        held_since = overwriting.note_seen(state, record.values, changed_at)
        if contact.is_resend and overwriting.is_last_applied(submission, state):
            # A resend exists to correct Forebay's own values, so it may overwrite the values that nobody has edited.
            contested = {name for name in contested if held_since[name]}
        if not submission.overwrites:
            return contested
        contested = contested.difference(delivery.settings.recovery_fields)
        edited = {name for name, since in held_since.items() if since > submission.received_at.timestamp()}
        # A replay may come weeks later. If anyone has edited the record since the submission, keep all of the record's
        # values.
        is_late = contact.is_replay or contact.is_resend
        is_reviewed = is_late and (edited or overwriting.is_reviewed(submission, state, changed_at))
        if is_reviewed or overwriting.is_outdated(submission, state):
            return contested
        return set(await self.edited_since(delivery, record, suspect)) if (suspect := contested & edited) else set()

    def _remember(self, delivery: Delivery[Settings], record: Record) -> None:
        state = delivery.contact.state
        state.remote_id = record.id
        self.write_once(delivery, _CREATE).forget()
        for name in delivery.settings.first_conversion_names & record.values.keys():
            state.first_conversion.setdefault(name, overwriting.digest(record.values[name]))

    async def _pass_on_opt_out(self, delivery: Delivery[Settings]) -> Done:
        if not delivery.contact.opted_out:
            raise Suppressed("opted_in")
        if records := await self.find(delivery, every=True):
            await self._show_opt_out(delivery, records)
            return Done("opt-out")
        self.write_once(delivery, _CREATE).require_settled()
        raise Suppressed("no_record")

    async def _show_opt_out(self, delivery: Delivery[Settings], records: list[Record]) -> None:
        for record in records:
            if not record.opted_out or record.opted_out_in_part:
                await self.unsubscribe(delivery, record)
        await delivery.contact.saw(opted_out=True)


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def national_digits(number: str) -> str:
    """Return an E.164 phone number's digits without the country code. Every way of writing the number contains them."""
    import phonenumbers  # imported here because it is slow to import, and most people have an e-mail address

    return phonenumbers.national_significant_number(phonenumbers.parse(number))


def is_same_number(written: object, number: str | None) -> bool:
    """Whether a phone number as someone typed it matches an E.164 number.

    The typed number may lack the country code.
    """
    import phonenumbers

    if not (number and re.search(r"\d", text := str(written or ""))):
        return False
    matches = (phonenumbers.MatchType.EXACT_MATCH, phonenumbers.MatchType.NSN_MATCH)
    return phonenumbers.is_number_match(phonenumbers.parse(number), re.sub(r"^\s*00", "+", text)) in matches


def one_person(records: list[Record], remembered: str | None) -> list[Record]:
    """From the CRM records that have a person's phone number, choose the records that belong to that person.

    Prefers the record whose id is `remembered`, and records with no e-mail address. If instead several records with
    e-mail addresses have the phone number, they are different people who share a line, and no record is chosen.
    """
    unaddressed = [each for each in records if each.id == remembered or not each.has_address]
    return sorted(unaddressed, key=lambda each: each.id != remembered) or (records if len(records) == 1 else [])

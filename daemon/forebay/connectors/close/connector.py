"""Delivers to Close: creates a Close lead with the person as its contact, and adds a note for each submission."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.base import Delivery, Discrepancy, Mismatch, OptOutPage
from forebay.connectors.close.settings import CLOSE_FIELDS, CloseDestination, CloseIntegration
from forebay.connectors.crm.api import Json, JsonApi, Refused, cause_of, segment
from forebay.connectors.crm.connector import Crm, is_same_number, moment
from forebay.connectors.crm.fields import Field, Kind, Schema
from forebay.connectors.crm.mapping import mapped_by
from forebay.connectors.net.auth import basic
from forebay.connectors.net.statuses import Reply
from forebay.contacts.overwriting import Record, Values
from forebay.contacts.store import Contact
from forebay.model.contacts import person_of
from forebay.model.outcomes import Done, Failed, Forbidden, NotDone, Rejected, Unauthorized

CloseDelivery = Delivery[CloseDestination]

_PHONE = "contact.phone"
_EVENTS_KEPT = timedelta(days=29)
_LIST = "list "  # marks a page cursor as an offset into Close's opt-out list, and not a cursor into its event log
_KINDS = {"number": Kind.NUMBER, "date": Kind.DATE, "datetime": Kind.TIME}
_CHOICE_TYPES = ("choices", "user", "contact", "custom_object")
_WRAPPERS = ("errors", "field-errors")
_MAPPED_AS = {"phones": "phone", "emails": "email"}


class CloseConnector(Crm[CloseDestination]):
    """The connector for Close.

    `Record.id` is the lead's id and the contact's id, joined by a space. `Record.native` is the contact's JSON.
    """

    keeps_addresses_unique = False
    phone_field = _PHONE

    def __init__(self, config: CloseIntegration, destinations: Mapping[str, CloseDestination], vault: Vault) -> None:
        authorization = basic(config.api_key.get_secret_value(), "") if config.api_key else None
        super().__init__(config, destinations, JsonApi(config, vault, authorization, retry_rules, judge))

    async def describe(self, destinations: list[CloseDestination], attempt: Attempt) -> Schema:
        """Fetch the custom field definitions of leads or contacts, but only if a destination maps such a field."""
        schema, mapped = dict.fromkeys(CLOSE_FIELDS, Field()), mapped_by(destinations)
        for kind, prefix in (("lead", "custom."), ("contact", "contact.custom.")):
            if any(name.startswith(prefix) for name in mapped):
                described = await self.api.read(f"/custom_field_schema/{kind}/", attempt)
                schema |= {prefix + each["id"]: _field(each) for each in described["fields"]}
        if mapped & {"status", "status_id"}:
            labels = {each["id"]: each["label"] for each in (await self.api.read("/status/lead/", attempt))["data"]}
            schema["status_id"] = Field(Kind.CHOICE, labels)
            schema["status"] = Field(Kind.CHOICE, {label: label for label in labels.values()})
        return schema

    async def find(self, delivery: CloseDelivery, *, every: bool = False) -> list[Record]:
        # Try the stored id first. A read by id is up to date, but a search misses new leads and still lists deleted
        # leads.
        remembered = delivery.contact.state.remote_id
        records = [record] if remembered and (record := await self._read(delivery, *remembered.split())) else []
        for lead_id, contact_id in await self._search(delivery) if every or not records else ():
            if (every or not records) and all(_lead_id(each) != lead_id for each in records):
                record = await self._read(delivery, lead_id, contact_id)
                if record and all(_lead_id(each) != _lead_id(record) for each in records):
                    records.append(record)
        return records

    def public_id(self, record: Record) -> str:
        return _lead_id(record)

    async def create(self, delivery: CloseDelivery, values: Values) -> Record:
        schema, email = await self.schema(delivery.settings, delivery.attempt), delivery.contact.email
        # The e-mail address is normalised in the same way as for searches.
        emails = [{"email": person_of(email), "type": "office"}] if email else []
        body = _lead_fields(values) | {"contacts": [_contact_fields(delivery, values, []) | {"emails": emails}]}
        lead = await self.api.write("POST", "/lead/", delivery.attempt, body, proof="id")
        record = self._record(delivery, schema, lead, lead["contacts"][0])
        if record.opted_out:  # Close stores opt-outs by e-mail address, so a new contact may be opted out
            await delivery.contact.saw(opted_out=True)
        return record

    async def update(self, delivery: CloseDelivery, record: Record, values: Values) -> None:
        if fields := _lead_fields(values):
            await self.api.write("PUT", f"/lead/{segment(_lead_id(record))}/", delivery.attempt, fields, proof="id")
        if fields := _contact_fields(delivery, values, record.native.get("phones") or []):
            path = f"/contact/{segment(record.native['id'])}/"
            try:
                await self.api.write("PUT", path, delivery.attempt, fields, proof="id")
            except Refused as refused:
                raise Refused({f"contact.{name}": code for name, code in refused.codes.items()}, 400) from None

    async def follow_up(self, delivery: CloseDelivery, record: Record, *, is_new: bool) -> dict[str, str]:
        if not (note := _note(delivery)):
            return {}
        contact, write = delivery.contact, self.write_once(delivery, f"note {delivery.key}")
        may_exist = write.latest or contact.was_unclear or contact.is_replay
        if not (may_exist and not is_new and await self._count_notes(delivery, record)):
            async with write.making():
                body = {"lead_id": _lead_id(record), "contact_id": record.native["id"], "note": note}
                await self.api.write("POST", "/activity/note/", delivery.attempt, body, proof="id")
        write.forget()
        await contact.save()
        return {}

    async def inspect_follow_up(self, delivery: CloseDelivery, records: list[Record]) -> list[Discrepancy]:
        if not _note(delivery):
            return []
        match sum([await self._count_notes(delivery, record) for record in records]):
            case 0:
                return [Discrepancy(Mismatch.MISSING, "no note")]
            case 1:
                return []
            case count:
                return [Discrepancy(Mismatch.DUPLICATED, f"{count} notes of {delivery.key}")]

    async def unsubscribe(self, delivery: CloseDelivery, record: Record) -> None:
        try:
            await self.api.write("POST", "/unsubscribe/email/", delivery.attempt, {"email": delivery.contact.address})
        except Rejected:
            # Close may refuse to unsubscribe an e-mail address that is already unsubscribed, so check for that.
            again = await self._read(delivery, *record.id.split())
            if not (again and again.opted_out):
                raise

    async def poll_opt_outs(
        self, settings: CloseDestination, since: datetime | None, page: str | None, attempt: Attempt
    ) -> OptOutPage:
        if since is None or since < datetime.now(UTC) - _EVENTS_KEPT or (page or "").startswith(_LIST):
            skip = int((page or "0").removeprefix(_LIST))
            listed = await self.api.read("/unsubscribe/email/", attempt, {"_skip": str(skip)})
            following = f"{_LIST}{skip + len(listed['data'])}" if listed.get("has_more") else None
            return OptOutPage([(each["email"], None) for each in listed["data"]], following)
        query = {"object_type": "unsubscribed_email", "action": "created", "date_updated__gte": since.isoformat()}
        log = await self.api.read("/event/", attempt, query | ({"_cursor": page} if page else {}))
        found = [
            (email, moment(event["date_created"]))
            for event in log["data"]
            if (email := (event.get("data") or {}).get("email"))
        ]
        # Unless the API key is an admin's, events older than an hour omit the e-mail address. In that case, read the
        # whole opt-out list instead.
        return OptOutPage(found, log.get("cursor_next") if len(found) == len(log["data"]) else f"{_LIST}0")

    async def probe(self, attempt: Attempt) -> Done:
        await self.api.read("/me/", attempt, {"_fields": "id"})
        return Done()

    async def preview(self, delivery: CloseDelivery) -> dict[str, Any]:
        shown = await super().preview(delivery)
        for values in (shown["fields"], shown["first_conversion"]):
            if _PHONE in values and not delivery.mask:
                values[_PHONE] = _international(delivery, values[_PHONE])
        return shown | {"note": _note(delivery)}

    def _record(self, delivery: CloseDelivery, schema: Schema, lead: Json, contact: Json) -> Record:
        held = {f"contact.{name}": value for name, value in contact.items()} | lead
        phone = next((each["phone"] for each in contact.get("phones") or []), "")
        held |= {"status": lead.get("status_label"), _PHONE: phone}
        return Record(
            f"{lead['id']} {contact['id']}",
            self.values_in(delivery, schema, held),
            max(filter(None, (moment(each.get("date_updated")) for each in (lead, contact))), default=None),
            any(entry.get("is_unsubscribed") for entry in _entries(contact, delivery.contact)),
            contact,
            has_address=bool(contact.get("emails")),
            url=f"https://app.close.com/lead/{lead['id']}/",
        )

    async def _read(self, delivery: CloseDelivery, lead_id: str, contact_id: str) -> Record | None:
        schema = await self.schema(delivery.settings, delivery.attempt)

        async def within(lead_id: str) -> Record | None:
            lead = await self.api.find(f"/lead/{segment(lead_id)}/", delivery.attempt) or {"contacts": []}
            contact = next((each for each in lead["contacts"] if each["id"] == contact_id), None)
            return self._record(delivery, schema, lead, contact) if contact else None

        if record := await within(lead_id):
            return record
        # The contact may have moved to another lead in a merge, so look up the contact's current lead.
        contact = await self.api.find(f"/contact/{segment(contact_id)}/", delivery.attempt)
        return await within(contact["lead_id"]) if contact else None

    async def _search(self, delivery: CloseDelivery) -> list[tuple[str, str]]:
        """Search for the person, and return (lead id, contact id) pairs, oldest first.

        Close matches words, so its results are filtered to drop e-mail addresses that merely contain the person's
        e-mail address.
        """
        person, matches = delivery.contact, []
        body = _search_body("email", person_of(person.email)) if person.email else _search_body("phone", person.phone)
        while True:
            page = await self.api.read("/data/search/", delivery.attempt, body=body)
            matches += [(each["lead_id"], each["id"]) for each in page["data"] if _entries(each, person)]
            if not page.get("cursor"):
                return matches
            body["cursor"] = page["cursor"]

    async def _count_notes(self, delivery: CloseDelivery, record: Record) -> int:
        count = seen = 0
        while True:
            page = await self.api.read(
                "/activity/note/", delivery.attempt, {"lead_id": _lead_id(record), "_skip": str(seen)}
            )
            count += sum(_signature(delivery) in (note.get("note") or "") for note in page["data"])
            seen += len(page["data"])
            if not page.get("has_more"):
                return count


def _field(described: Json) -> Field:
    kind = _KINDS.get(described["type"], Kind.TEXT)
    if described["type"] in _CHOICE_TYPES:
        kind = Kind.CHOICES if described.get("accepts_multiple_values") else Kind.CHOICE
    choices = {choice: choice for choice in described.get("choices") or []}
    return Field(kind, choices, is_open=described["type"] != "choices", required=bool(described.get("required")))


def _lead_id(record: Record) -> str:
    return record.id.split()[0]


def _entries(contact: Json, person: Contact) -> list[Json]:
    """Return the contact's e-mail entries that match the person, or its phone entries if the person has no e-mail."""
    if not person.email:
        return [entry for entry in contact.get("phones") or [] if is_same_number(entry["phone"], person.phone)]
    return [entry for entry in contact.get("emails") or [] if person_of(entry["email"]) == person_of(person.email)]


def _lead_fields(values: Values) -> Json:
    return {name: value for name, value in values.items() if not name.startswith("contact.")}


def _contact_fields(delivery: CloseDelivery, values: Values, phones: list[Json]) -> Json:
    fields: Json = {name.removeprefix("contact."): values[name] for name in values.keys() - _lead_fields(values).keys()}
    if phone := fields.pop("phone", None):
        phone = _international(delivery, phone)
        # The list that is sent replaces the stored list, so include the contact's other phone numbers.
        others = [each for each in phones if re.sub(r"\D", "", each["phone"]) != re.sub(r"\D", "", phone)]
        kept = ({"phone": each["phone"], "type": each.get("type", "office")} for each in others)
        fields["phones"] = [{"phone": phone, "type": "office"}, *kept]
    return fields


def _international(delivery: CloseDelivery, phone: str) -> str:
    """Prefer the international form: Close assumes its own country for a number without a country code."""
    return known if (known := delivery.submission.phone) and is_same_number(phone, known) else phone


def _note(delivery: CloseDelivery) -> str:
    text = delivery.settings.note_template.render(delivery.variables()).strip()
    return text and f"{text}\n\n{_signature(delivery)}"


def _signature(delivery: CloseDelivery) -> str:
    return f"Forebay {delivery.key}"


def _search_body(by: str, value: str | None) -> Json:
    """Build the body of a search for contacts by "email" or by "phone"."""

    def field(kind: str, name: str) -> Json:
        return {"type": "regular_field", "object_type": kind, "field_name": name}

    related = {
        "type": "has_related",
        "this_object_type": "contact",
        "related_object_type": f"contact_{by}",
        "related_query": {
            "type": "field_condition",
            "field": field(f"contact_{by}", by),
            "condition": {"type": "text", "mode": "phrase", "value": value},
        },
    }
    return {
        "query": {"type": "and", "queries": [{"type": "object_type", "object_type": "contact"}, related]},
        "_fields": {"contact": ["id", "lead_id", "emails", "phones"]},
        "sort": [{"direction": "asc", "field": field("contact", "date_created")}],
        "_limit": 200,
    }


def retry_rules(reply: Reply) -> NotDone | None:
    return Unauthorized("HTTP 402: the plan's limit is reached", 402) if reply.status == 402 else None


def judge(reply: Reply) -> NotDone | None:
    match reply.status, reply.json():
        case (400, {"field-errors": {"lead": _}}) | (404, _):
            return Failed(f"HTTP {reply.status}: not found, or just deleted", reply.status)
        case 400, {"field-errors": dict(errors)} if errors:
            messages = dict(_messages(errors))
            if unknown := [name for name, text in messages.items() if "Custom Field" in text and "not exist" in text]:
                return Forbidden(cause_of(["no such field"], unknown), 400)
            needed = [name for name, text in messages.items() if "is required" in text]
            return Refused(dict.fromkeys(messages, "HTTP 400"), 400, needed)
    return None


def _messages(errors: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each error message with its field's mapped name.

    Errors for a new lead's contact are nested under the contact's list index.
    """
    for key, inner in errors.items():
        if key == "contacts" or key in _WRAPPERS or key.isdigit():
            if isinstance(inner, dict):
                yield from _messages(inner, "contact." if key == "contacts" else prefix)
        else:
            yield prefix + _MAPPED_AS.get(key, key), str(inner)

"""Delivers to HubSpot: keeps one contact for each person, and reads and writes contacts in batches."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

import orjson
from aiolimiter import AsyncLimiter

from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.base import Delivery, OptOutPage
from forebay.connectors.crm.api import Json, JsonApi, Moved, Refused, cause_of, segment
from forebay.connectors.crm.connector import Crm, is_same_number, moment, national_digits
from forebay.connectors.crm.fields import Schema
from forebay.connectors.crm.mapping import mapped_by
from forebay.connectors.hubspot.properties import OPTED_OUT, as_property, opt_out_properties, schema_of
from forebay.connectors.hubspot.settings import DATED_VERSION, HubSpotDestination, HubSpotIntegration
from forebay.connectors.net.batcher import Batcher, TooMany
from forebay.connectors.net.statuses import Reply, retry_after
from forebay.contacts.overwriting import Record, Values
from forebay.model.contacts import person_of
from forebay.model.outcomes import Done, Forbidden, NotDone, Rejected, Throttled, Unauthorized, Unclear

HubSpotDelivery = Delivery[HubSpotDestination]
Rule = tuple[str, str, str | list[str]]  # one filter of a search: (property, operator, value)

_TRACE = "objectWriteTraceId"
_SEARCH_PAGE = 200
_SEARCH_GAP_S = 0.25  # HubSpot limits searches separately, to 5 a second
_MOST_FILTER_GROUPS = 5
_MOST_HISTORIES = 50
# Phone property -> the property that HubSpot searches, which holds the digits without the country code.
_PHONES = {"phone": "hs_searchable_calculated_phone_number", "mobilephone": "hs_searchable_calculated_mobile_number"}
_MAPPING_FAULTS = {"PROPERTY_DOESNT_EXIST", "READ_ONLY_VALUE"}
# How long to wait once the daily quota is used up. It resets at midnight in the account's time zone, which the reply
# does not give.
_DAILY_WAIT_S = 600


class _Write(NamedTuple):
    id: str | None
    properties: dict[str, str]


class HubSpotConnector(Crm[HubSpotDestination]):
    """Creates contacts, and updates them by id, because HubSpot does not support partial upserts by e-mail address."""

    keeps_addresses_unique = True
    phone_field = "phone"

    def __init__(self, config: HubSpotIntegration, destinations: Mapping[str, HubSpotDestination], vault: Vault):
        authorization = f"Bearer {config.token.get_secret_value()}" if config.token else None
        super().__init__(config, destinations, JsonApi(config, vault, authorization, retry_rules, judge))
        version, size = config.api_version, config.deliveries_per_call
        self._contacts, self._properties = (
            f"/crm/v3/{kind}/contacts" if version == "v3" else f"/crm/{kind}/{version}/contacts"
            for kind in ("objects", "properties")
        )
        self._preferences = f"/communication-preferences/{DATED_VERSION if version == 'v3' else version}"
        self._subscription_types = config.subscription_types
        self._wanted = {"email", "hs_additional_emails", *_PHONES, *mapped_by(destinations.values())}
        self._searches = AsyncLimiter(1, _SEARCH_GAP_S)
        self._by_address = Batcher(self._read_all, size)
        self._by_number = Batcher(self._search_numbers, size)
        self._histories = Batcher(self._read_histories, _MOST_HISTORIES)
        self._creates = Batcher(partial(self._write_all, "create"), size)
        self._updates = Batcher(partial(self._write_all, "update"), size)

    async def describe(self, destinations: list[HubSpotDestination], attempt: Attempt) -> Schema:
        properties = (await self.api.read(self._properties, attempt))["results"]
        # HubSpot lists sensitive properties only on request, one sensitivity level at a time.
        for level in ("sensitive", "highly_sensitive"):
            if mapped_by(destinations).difference(each["name"] for each in properties):
                with suppress(Rejected):  # the account's plan may not include sensitive properties
                    listed = await self.api.read(self._properties, attempt, {"dataSensitivity": level})
                    properties += listed["results"]
        schema = schema_of(properties, self._subscription_types)
        self._wanted.update(opt_out_properties(schema))
        return schema

    async def find(self, delivery: HubSpotDelivery, *, every: bool = False) -> list[Record]:
        person, attempt = delivery.contact, delivery.attempt
        schema, remembered = await self.schema(delivery.settings, attempt), person.state.remote_id

        def is_theirs(contact: Json) -> bool:
            return person_of(person.email) in _addresses(contact) if person.email else _has(contact, person.phone)

        if person.email:
            contacts = await self._by_address.submit(person_of(person.email), attempt)
        else:
            # Search results may be stale, so each match is read again by id.
            ids = [each for each in await self._by_number.submit(person.phone or "", attempt) if each != remembered]
            contacts = [contact for each in ids if (contact := await self._read(each, attempt))]
        # A read by e-mail address may lag too, so also try the contact id that Forebay stored. That contact is checked
        # against the person below, because in another HubSpot account the same id belongs to someone else.
        if remembered and not (contacts and person.email) and (contact := await self._read(remembered, attempt)):
            contacts = [contact, *(each for each in contacts if each["id"] != contact["id"])]
        return [self._record(delivery, schema, each) for each in contacts if is_theirs(each)]

    async def create(self, delivery: HubSpotDelivery, values: Values) -> Record:
        address = {"email": person_of(delivery.contact.email)} if delivery.contact.email else {}
        schema = await self.schema(delivery.settings, delivery.attempt)
        try:
            created = await self._creates.submit(_write(None, values | address), delivery.attempt)
        except Conflict as conflict:
            delivery.contact.state.remote_id = conflict.existing_id
            raise Moved(conflict.cause, 409) from None
        return Record(
            created["id"], self.values_in(delivery, schema, created.get("properties", {})), url=created.get("url")
        )

    async def update(self, delivery: HubSpotDelivery, record: Record, values: Values) -> None:
        await self._updates.submit(_write(record.id, values), delivery.attempt)

    async def edited_since(self, delivery: HubSpotDelivery, record: Record, names: set[str]) -> Collection[str]:
        """Return the properties among `names` that were edited after the submission, according to each one's history.

        The contact's own timestamp is not enough, because it also changes for events such as page views.
        """
        history = await self._histories.submit((record.id, names), delivery.attempt)
        received_at = delivery.submission.received_at

        def is_edited(name: str) -> bool:
            times = [datetime.fromisoformat(each["timestamp"]) for each in history.get(name) or []]
            return not times or max(times) > received_at

        return list(filter(is_edited, names))

    async def unsubscribe(self, delivery: HubSpotDelivery, record: Record) -> None:
        try:
            await self.api.write("POST", self._unsubscribe_all(delivery), delivery.attempt, query={"channel": "EMAIL"})
        except Rejected:
            # HubSpot may refuse to unsubscribe an e-mail address that is already unsubscribed, so check for that.
            if not await self._has_left_all(delivery):
                raise

    async def shows_opt_out(self, delivery: HubSpotDelivery, record: Record) -> bool:
        return record.opted_out or await self._has_left_all(delivery)

    async def poll_opt_outs(
        self, settings: HubSpotDestination, since: datetime | None, page: str | None, attempt: Attempt
    ) -> OptOutPage:
        """Fetch one page of opted-out contacts.

        The page cursor holds two numbers: an index into the opt-out properties, since one search can filter on only
        five properties, and the last contact id seen.
        """
        first, after = map(int, (page or "0 0").split())
        names, following = opt_out_properties(await self.schema(settings, attempt)), first + _MOST_FILTER_GROUPS
        recent: list[Rule] = [("lastmodifieddate", "GTE", str(int(since.timestamp() * 1000)))] if since else []
        groups = [[(name, "EQ", "true"), *recent] for name in names[first:following]]
        contacts = await self._search(groups, ["email", "hs_additional_emails"], after, attempt)
        found: list[tuple[str, datetime | None]] = [(email, None) for each in contacts for email in _addresses(each)]
        if len(contacts) == _SEARCH_PAGE:
            return OptOutPage(found, f"{first} {contacts[-1]['id']}")
        return OptOutPage(found, f"{following} 0" if following < len(names) else None)

    async def probe(self, attempt: Attempt) -> Done:
        await self.api.find(self._contacts, attempt, {"limit": "1"})
        return Done()

    def _record(self, delivery: HubSpotDelivery, schema: Schema, contact: Json) -> Record:
        held = contact["properties"]
        left = {name for name in opt_out_properties(schema) if held.get(name) == "true"}
        return Record(
            contact["id"],
            self.values_in(delivery, schema, held),
            moment(contact.get("updatedAt")),
            bool(left),
            has_address=bool(held.get("email")),
            opted_out_in_part=bool(left) and OPTED_OUT not in left,
            url=contact.get("url"),
        )

    async def _has_left_all(self, delivery: HubSpotDelivery) -> bool:
        statuses = await self.api.find(self._unsubscribe_all(delivery), delivery.attempt, {"channel": "EMAIL"})
        return any(each.get("status") == "UNSUBSCRIBED" for each in (statuses or {}).get("results", []))

    def _unsubscribe_all(self, delivery: HubSpotDelivery) -> str:
        return f"{self._preferences}/statuses/{segment(delivery.contact.address)}/unsubscribe-all"

    async def _read(self, contact_id: str, attempt: Attempt) -> Json | None:
        query = {"properties": ",".join(sorted(self._wanted))}
        contact: Json | None = await self.api.find(f"{self._contacts}/{segment(contact_id)}", attempt, query)
        return contact

    async def _read_batch(self, keys: Collection[str], asked: Json, attempt: Attempt) -> list[Json]:
        body = {"properties": [], "propertiesWithHistory": [], "inputs": [{"id": key} for key in keys]} | asked
        contacts: list[Json] = (await self.api.read(f"{self._contacts}/batch/read", attempt, body=body))["results"]
        return contacts

    async def _read_all(self, emails: list[str], attempt: Attempt) -> list[list[Json]]:
        contacts = await self._read_batch(emails, {"idProperty": "email", "properties": sorted(self._wanted)}, attempt)
        by_address = {address: [contact] for contact in contacts for address in _addresses(contact)}
        return [by_address.get(email, []) for email in emails]

    async def _read_histories(self, wanted: list[tuple[str, set[str]]], attempt: Attempt) -> list[Json]:
        asked = {"propertiesWithHistory": sorted({name for _, names in wanted for name in names})}
        contacts = await self._read_batch(dict(wanted), asked, attempt)
        by_id = {contact["id"]: contact.get("propertiesWithHistory") for contact in contacts}
        return [by_id.get(contact_id) or {} for contact_id, _ in wanted]

    async def _search(self, groups: list[list[Rule]], names: list[str], after: int, attempt: Attempt) -> list[Json]:
        """Fetch one page of a search. Paging by id avoids HubSpot's limit of 10,000 results."""
        later: Rule = ("hs_object_id", "GT", str(after))
        search = {
            "filterGroups": [{"filters": [_filter(*rule) for rule in (*group, later)]} for group in groups],
            "sorts": [{"propertyName": "hs_object_id", "direction": "ASCENDING"}],
            "properties": names,
            "limit": _SEARCH_PAGE,
        }
        await self._searches.acquire()
        contacts: list[Json] = (await self.api.read(f"{self._contacts}/search", attempt, body=search))["results"]
        return contacts

    async def _search_numbers(self, numbers: list[str], attempt: Attempt) -> list[list[str]]:
        """For each phone number, find the ids of up to two contacts, which is enough to detect a shared phone line."""
        groups: list[list[Rule]] = [[(name, "IN", list(map(national_digits, numbers)))] for name in _PHONES.values()]
        groups.append([("phone", "IN", numbers)])  # also match the E.164 form, which Forebay writes
        contacts = page = await self._search(groups, ["email", *_PHONES], 0, attempt)
        while len(page) == _SEARCH_PAGE:
            page = await self._search(groups, ["email", *_PHONES], int(page[-1]["id"]), attempt)
            contacts = contacts + page
        contacts.sort(key=lambda contact: bool(contact["properties"].get("email")))
        return [[each["id"] for each in contacts if _has(each, number)][:2] for number in numbers]

    async def _write_all(self, action: str, writes: list[_Write], attempt: Attempt) -> list[Json | NotDone]:
        """Write a batch. Results come in any order, and an input with neither a result nor an error is unclear."""
        inputs = [
            {_TRACE: str(number), "properties": write.properties} | ({"id": write.id} if write.id else {})
            for number, write in enumerate(writes)
        ]
        reply = await self.api.write("POST", f"{self._contacts}/batch/{action}", attempt, {"inputs": inputs})
        # HubSpot guarantees trace ids only in the errors of a create, so also match results by contact id and e-mail
        # address.
        written: dict[str, Json] = {}
        errors: dict[str, Json] = {}
        for result in reply.get("results", []):
            names = [result["id"], _person(result.get("properties", {})), f"input {result.get(_TRACE)}"]
            written |= dict.fromkeys(names, result)
        for error in reply.get("errors", []):
            context = error.get("context", {})
            traces = [f"input {trace}" for trace in context.get(_TRACE, [])]
            errors |= dict.fromkeys(traces or context.get("ids", []), error)

        def result_of(number: int, write: _Write) -> Json | NotDone:
            for name in (f"input {number}", write.id or _person(write.properties)):
                if name in written:
                    return dict(written[name])
                if name in errors:
                    return refusal(errors[name])
            if not reply.get("errors"):
                return Unclear("the reply leaves it out")
            if len(writes) == 1:
                return refusal(reply["errors"][0])
            # An update is safe to repeat, so split the batch until the error can be attributed to one contact.
            return TooMany("an error names no contact") if write.id else Unclear("the reply leaves it out")

        return [result_of(number, write) for number, write in enumerate(writes)]


def _write(contact_id: str | None, values: Values) -> _Write:
    return _Write(contact_id, {name: as_property(value) for name, value in values.items()})


def _filter(name: str, operator: str, value: str | list[str]) -> Json:
    return {"propertyName": name, "operator": operator, "values" if isinstance(value, list) else "value": value}


def _person(properties: Json) -> str:
    return person_of(properties.get("email") or properties.get("phone") or "")


def _addresses(contact: Json) -> list[str]:
    held = contact["properties"]
    listed = [held.get("email"), *(held.get("hs_additional_emails") or "").split(";")]
    return [person_of(address) for address in listed if address]


def _has(contact: Json, number: str | None) -> bool:
    return any(is_same_number(contact["properties"].get(name), number) for name in _PHONES)


class Conflict(Rejected):
    existing_id: str | None = None


def retry_rules(reply: Reply) -> NotDone | None:
    match reply.status, None if reply.ok else reply.json():
        case 429, {"policyName": "DAILY"}:
            return Throttled("HTTP 429: the daily quota is spent", 429, retry_after(reply.headers) or _DAILY_WAIT_S)
        case 423 | 477, _:  # 423 is a short lock; 477 means that the account is moving to another data centre
            return Throttled(f"HTTP {reply.status}", reply.status, retry_after(reply.headers) or 2)
        case 402, _:
            return Unauthorized("HTTP 402: the plan's limit is reached", 402)
    return None


def judge(reply: Reply) -> NotDone | None:
    body = reply.json()
    return refusal(body, reply.status) if reply.status in (400, 409) and isinstance(body, dict) else None


def refusal(error: Json, status: int | None = None) -> NotDone:
    codes = _codes(error)
    cause = cause_of(codes.values() or [error.get("category")], codes)
    if error.get("category") == "CONFLICT":
        conflict = Conflict(cause, status)
        conflict.existing_id = next(iter(re.findall(r"Existing ID: (\d+)", error.get("message", ""))), None)
        return conflict
    if error.get("category") == "OBJECT_NOT_FOUND":
        return Moved(cause, status)
    if _MAPPING_FAULTS.intersection(codes.values()):
        return Forbidden(cause, status)
    needed = [name for name, code in codes.items() if code.startswith("MISSING_")]
    return Refused(codes, status, needed) if codes else Rejected(cause, status)


def _codes(error: Json) -> dict[str, str]:
    """Return property name -> error code.

    HubSpot gives the codes as nested errors, or as a JSON list inside the message.
    """
    codes = {
        name: str(each.get("code"))
        for each in error.get("errors") or []
        for name in each.get("context", {}).get("propertyName", [])
    }
    _, bracket, rest = str(error.get("message")).partition("[")
    try:
        return {each["name"]: str(each["error"]) for each in orjson.loads(bracket + rest)} | codes
    except (orjson.JSONDecodeError, LookupError, TypeError):
        return codes

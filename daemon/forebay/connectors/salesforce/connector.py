"""Delivers to Salesforce: writes to the person's contact if there is one, or else to a lead. Calls are batched."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial

from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.base import Delivery, OptOutPage
from forebay.connectors.crm.api import Duplicate, Json, JsonApi, Moved, Refused, cause_of
from forebay.connectors.crm.connector import Crm, is_same_number, moment, national_digits
from forebay.connectors.crm.fields import Schema
from forebay.connectors.crm.mapping import mapped_by
from forebay.connectors.net.batcher import Batcher, TooMany
from forebay.connectors.net.statuses import Reply
from forebay.connectors.salesforce.objects import KINDS, NOT_PROVIDED, OPTED_OUT, Objects
from forebay.connectors.salesforce.settings import SalesforceDestination, SalesforceIntegration
from forebay.contacts.overwriting import Record, Values
from forebay.model.contacts import person_of
from forebay.model.outcomes import Done, Failed, Forbidden, NotDone, Rejected, Throttled, Unauthorized

SalesforceDelivery = Delivery[SalesforceDestination]

_PHONES = ("Phone", "MobilePhone")
_MOST_NUMBERS = 40  # phone numbers in one query; more would make the URL too long
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
_DAILY_WAIT_S = 300  # the wait once the daily quota is used up; it is a rolling window, so it frees up gradually
_MAINTENANCE = "INSERT_UPDATE_DELETE_NOT_ALLOWED_DURING_MAINTENANCE"
_MAINTENANCE_WAIT_S = 10
_SETUP_FAULTS = {"INVALID_FIELD", "INVALID_FIELD_FOR_INSERT_UPDATE", "INVALID_TYPE"}
_NO_ACCESS = "INSUFFICIENT_ACCESS_OR_READONLY"
_MOVED = {"ENTITY_IS_DELETED", "CANNOT_UPDATE_CONVERTED_LEAD"}
# Error codes of a failed trigger or flow. Apex's limits apply to a whole call, so a smaller batch may succeed.
_AUTOMATION = {"CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "CANNOT_EXECUTE_FLOW_TRIGGER", "LIMIT_EXCEEDED"}
# Unless the error names a field, these error codes describe the state of the org and not a fault in the lead.
_TEMPORARY = {"QUERY_TIMEOUT", "SERVER_UNAVAILABLE", "UNKNOWN_EXCEPTION", "ENTITY_IS_LOCKED", "INACTIVE_OWNER_OR_USER"}


class SalesforceConnector(Crm[SalesforceDestination]):
    """Finds people by e-mail address, since an upsert on an external id would miss records that others created.

    `Record.native` is the Salesforce object type: "Lead" or "Contact".
    """

    keeps_addresses_unique = False
    phone_field = "Phone"

    def __init__(self, config: SalesforceIntegration, destinations: Mapping[str, SalesforceDestination], vault: Vault):
        authorization = f"Bearer {config.token.get_secret_value()}" if config.token else None
        super().__init__(config, destinations, JsonApi(config, vault, authorization, retry_rules, judge))
        self._data, size = f"/services/data/{config.api_version}", config.deliveries_per_call
        self._names = mapped_by(destinations.values())
        self._objects = Objects({})
        self._by_address = Batcher(partial(self._read_all, "Email"), size)
        self._by_id = Batcher(partial(self._read_all, "Id"), size)
        self._by_number = Batcher(self._read_numbers, _MOST_NUMBERS)
        self._creates = Batcher(partial(self._write_all, "POST"), size)
        # Batch leads and contacts separately: Salesforce limits how often one call may alternate between object types.
        self._updates = {kind: Batcher(partial(self._write_all, "PATCH"), size) for kind in KINDS}

    async def describe(self, destinations: list[SalesforceDestination], attempt: Attempt) -> Schema:
        paths = {kind: f"{self._data}/sobjects/{kind}/describe/" for kind in KINDS}
        self._objects = Objects({kind: (await self.api.read(path, attempt))["fields"] for kind, path in paths.items()})
        return self._objects.schema(self._names)

    async def find(self, delivery: SalesforceDelivery, *, every: bool = False) -> list[Record]:
        person, attempt = delivery.contact, delivery.attempt
        schema, remembered = await self.schema(delivery.settings, attempt), person.state.remote_id
        if person.email:
            rows = await self._by_address.submit(person_of(person.email), attempt)
        else:
            rows = await self._by_number.submit(person.phone or "", attempt)
        # Try the stored id, since someone may have corrected the record's e-mail address or phone number.
        if remembered and not rows:
            rows = await self._by_id.submit(remembered, attempt)
        # A lead may have been converted into an existing contact with another e-mail address, so fetch that contact by
        # id.
        ids = {row["Id"] for row in rows}
        for contact_id in dict.fromkeys(row.get("ConvertedContactId") for row in rows):
            if contact_id and contact_id not in ids:
                rows = [*rows, *await self._by_id.submit(contact_id, attempt)]
        records = [self._record(delivery, schema, row) for row in rows if not row.get("IsConverted")]
        return sorted(records, key=lambda record: (record.id != remembered, KINDS.index(record.native)))

    async def create(self, delivery: SalesforceDelivery, values: Values) -> Record:
        schema = await self.schema(delivery.settings, delivery.attempt)
        address = {"Email": delivery.contact.email} if delivery.contact.email else {}
        row = self._objects.row("Lead", self._objects.placeholders() | address | values)
        defaults = self.values_in(delivery, schema, {name: each.default for name, each in schema.items()})
        lead_id = await self._creates.submit(row, delivery.attempt)
        return Record(lead_id, defaults | values, native="Lead", url=self._link(lead_id))

    async def update(self, delivery: SalesforceDelivery, record: Record, values: Values) -> None:
        row = self._objects.row(record.native, values) | {"Id": record.id}
        await self._updates[record.native].submit(row, delivery.attempt)

    async def unsubscribe(self, delivery: SalesforceDelivery, record: Record) -> None:
        await self.update(delivery, record, {OPTED_OUT: True})

    async def poll_opt_outs(
        self, settings: SalesforceDestination, since: datetime | None, page: str | None, attempt: Attempt
    ) -> OptOutPage:
        """Fetch one page of opted-out people, reading contacts and leads in turn.

        If the opt-out field is hidden on one of the two object types, read the other type first and then fail.
        """
        await self.schema(settings, attempt)
        kinds = sorted(KINDS, key=lambda kind: not self._objects.has(kind, OPTED_OUT))
        kind, _, path = (page or kinds[0]).partition(" ")
        if not self._objects.has(kind, OPTED_OUT):
            raise Forbidden(f"{OPTED_OUT} is hidden on {kind}")
        # Skip converted leads, because their opt-out flag can never be changed.
        live = " AND IsConverted = false" if kind == "Lead" else ""
        recent = f" AND SystemModstamp >= {since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if since else ""
        query = {"q": f"SELECT Email FROM {kind} WHERE {OPTED_OUT} = true{live}{recent}"}
        reply = await (self.api.read(path, attempt) if path else self.api.read(f"{self._data}/query/", attempt, query))
        next_kind = kinds[1] if kind == kinds[0] else None
        following = next_kind if reply["done"] else f"{kind} {reply['nextRecordsUrl']}"
        return OptOutPage([(row["Email"], None) for row in reply["records"] if row["Email"]], following)

    async def probe(self, attempt: Attempt) -> Done:
        await self.api.read(f"{self._data}/query/", attempt, {"q": "SELECT Id FROM Lead LIMIT 1"})
        return Done()

    async def mapping_faults(self, settings: SalesforceDestination, attempt: Attempt) -> list[str]:
        faults = await super().mapping_faults(settings, attempt)
        hidden = (kind for kind in KINDS if not self._objects.can_update(kind, OPTED_OUT))
        return [*faults, *(f"{OPTED_OUT} is hidden or read-only on {kind}" for kind in hidden)]

    def _record(self, delivery: SalesforceDelivery, schema: Schema, row: Json) -> Record:
        held = {name.lower(): value for name, value in row.items() if value != NOT_PROVIDED}
        values = self.values_in(delivery, schema, {name: held.get(name.lower()) for name in self._names})
        modified_at, kind = moment(row["LastModifiedDate"]), row["attributes"]["type"]
        # The mapping names lead fields. A contact receives only the fields that also exist on contacts.
        lacks = [name for name in delivery.settings.mapped if not self._objects.can_update(kind, name)]
        return Record(
            row["Id"],
            values,
            modified_at,
            bool(row.get(OPTED_OUT)),
            kind,
            lacks,
            bool(row.get("Email")),
            url=self._link(row["Id"]),
        )

    def _link(self, record_id: str) -> str:
        return f"{self.api.root}/{record_id}"

    async def _select(self, condition: Callable[[str], str], attempt: Attempt) -> list[Json]:
        """Query contacts and then leads, oldest first. `condition` returns the WHERE clause for "Contact" or "Lead"."""
        wanted = ("Id", "Email", "LastModifiedDate", "IsConverted", "ConvertedContactId", OPTED_OUT, *_PHONES)
        rows = []
        for kind in KINDS:
            names = sorted({name.lower() for name in (*wanted, *self._names) if self._objects.has(kind, name)})
            query = f"SELECT {', '.join(names)} FROM {kind} WHERE {condition(kind)} ORDER BY CreatedDate, Id"
            rows += await self._query(query, attempt)
        return rows

    async def _read_all(self, key: str, wanted: list[str], attempt: Attempt) -> list[list[Json]]:
        found: dict[str, list[Json]] = {each.lower(): [] for each in wanted}
        for row in await self._select(lambda kind: f"{key} IN ({_literals(wanted)})", attempt):
            found.get(row[key].lower(), []).append(row)
        return [found[each.lower()] for each in wanted]

    async def _read_numbers(self, numbers: list[str], attempt: Attempt) -> list[list[Json]]:
        """Find the records that have each phone number.

        Salesforce stores a phone number as it was typed, so the LIKE pattern allows any characters between the digits.
        """
        patterns = [f"'%{'%'.join(national_digits(number))}%'" for number in numbers]

        def condition(kind: str) -> str:
            names = [name for name in _PHONES if self._objects.has(kind, name)] or _PHONES[:1]
            return " OR ".join(f"{name} LIKE {pattern}" for name in names for pattern in patterns)

        rows = await self._select(condition, attempt)
        return [[row for row in rows if _has(row, number)] for number in numbers]

    async def _query(self, query: str, attempt: Attempt) -> list[Json]:
        page = await self.api.read(f"{self._data}/query/", attempt, {"q": query})
        rows: list[Json] = page["records"]
        while not page["done"]:
            page = await self.api.read(page["nextRecordsUrl"], attempt)
            rows += page["records"]
        return rows

    async def _write_all(self, method: str, rows: list[Json], attempt: Attempt) -> list[str | NotDone]:
        headers = {
            # Run assignment rules only on create. On an update they would take the lead away from its owner.
            "Sforce-Auto-Assign": "TRUE" if method == "POST" else "FALSE",
            # Without this header, even a duplicate rule that only alerts would block the save. The standard rules alert
            # on people with the same name.
            "Sforce-Duplicate-Rule-Header": "allowSave=true",
        }
        body = {"allOrNone": False, "records": rows}
        results = await self.api.write(method, f"{self._data}/composite/sobjects", attempt, body, headers=headers)
        refused = partial(refusal, mapped=self._names, is_update=method == "PATCH")
        return [each["id"] if each["success"] is True else refused(each["errors"]) for each in results]


def _has(row: Json, number: str) -> bool:
    return any(is_same_number(row.get(name), number) for name in _PHONES)


def _literals(texts: Iterable[str]) -> str:
    return ",".join(f"'{text.translate(_ESCAPES)}'" for text in texts)


def retry_rules(reply: Reply) -> NotDone | None:
    """Return an outcome if the reply means "try again later", or else None.

    A call that writes several records answers 200, with a result for each record. Such a reply counts only if every
    record failed temporarily.
    """
    entries = _entries(reply)
    if not reply.ok:
        return _temporary_refusal(entries, reply.status)
    outcomes = [
        _temporary_refusal(each.get("errors") or []) if each.get("success") is False else None for each in entries
    ]
    return outcomes[0] if outcomes and all(outcomes) else None


def judge(reply: Reply) -> NotDone | None:
    errors = _entries(reply)
    return refusal(errors, (), reply.status) if errors and reply.status in (400, 403) else None


def _entries(reply: Reply) -> list[Json]:
    body = reply.json()
    return [each for each in (body if isinstance(body, list) else [body]) if isinstance(each, dict)]


def _temporary_refusal(errors: list[Json], status: int | None = None) -> NotDone | None:
    errors = [each for each in errors if isinstance(each, dict)]  # custom Apex endpoints have their own formats
    codes = set(map(_code, errors))
    cause = cause_of(codes)
    if "REQUEST_LIMIT_EXCEEDED" in codes:
        return Throttled(cause, status, None if "Concurrent" in str(errors) else _DAILY_WAIT_S)
    if _MAINTENANCE in codes:
        return Throttled(cause, status, _MAINTENANCE_WAIT_S)
    if "UNABLE_TO_LOCK_ROW" in codes:
        return Failed(cause, status)
    if status and status >= 500:
        return None  # the write may have happened, so the usual meaning of the status applies
    if codes & _AUTOMATION:
        return TooMany(cause, status)
    if "STORAGE_LIMIT_EXCEEDED" in codes:
        return Unauthorized(cause, status)
    return Failed(cause, status) if codes & _TEMPORARY and not any(each.get("fields") for each in errors) else None


def refusal(
    errors: list[Json], mapped: Collection[str], status: int | None = None, *, is_update: bool = False
) -> NotDone:
    if temporary := _temporary_refusal(errors, status):
        return temporary
    spellings = {name.lower(): name for name in mapped}
    by_field = {spellings.get(name.lower(), name): _code(each) for each in errors for name in each.get("fields") or []}
    codes = set(map(_code, errors))
    cause = cause_of(codes, by_field)
    if is_update and _NO_ACCESS in codes:
        # Sharing rules apply to individual records. So fail only this delivery, and do not hold up the destination's
        # other leads.
        return Failed(f"{cause}: the user needs Modify All, or a sharing rule, to edit others' records", status)
    meanings: list[tuple[set[str], type[NotDone]]] = [
        (_MOVED, Moved),
        ({"DUPLICATES_DETECTED"}, Duplicate),
        ({*_SETUP_FAULTS, _NO_ACCESS}, Forbidden),
    ]
    for signs, outcome in meanings:
        if codes & signs:
            return outcome(cause, status)
    if status == 403:
        return Forbidden(cause, status)
    if by_field:
        return Refused(by_field, status, [name for name, code in by_field.items() if code == "REQUIRED_FIELD_MISSING"])
    # "Duplicate id" means that one batch updates a record twice, for a person with two e-mail addresses. Split the
    # batch.
    return (TooMany if "DUPLICATE_VALUE" in codes and "Duplicate id" in str(errors) else Rejected)(cause, status)


def _code(error: Json) -> str:
    return str(error.get("errorCode") or error.get("statusCode", ""))

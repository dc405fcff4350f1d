"""A Salesforce org: its fields, its leads and contacts, and the rules for saving them."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from forebay.rehearsal.simulator import json_reply
from forebay.rehearsal.vendors.base import EMAIL, Json, Refusal, is_number, is_time, now, parse_time


class Problem(Refusal):
    """An error for a whole call (`errorCode`), or for one record of a collection (`statusCode`)."""

    def __init__(self, code: str, message: str, *fields: str, status: int = 400, **details: object) -> None:
        error = {"message": message, "fields": fields, **details}
        super().__init__(json_reply(status, [{"errorCode": code, **error}]))
        self.entry: Json = {"statusCode": code, **error}


def timestamp(moment: datetime) -> str:
    """Format a time as Salesforce does, truncated to whole seconds."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.000+0000")


@dataclass(frozen=True)
class Field:
    name: str
    type: str = "string"
    length: int = 255
    required: bool = False
    writable: bool = True
    # The allowed values, if the field is restricted: a list, or a dict of value -> label.
    picklist: Sequence[str] | Mapping[str, str] = ()
    default: str | None = None

    def describe(self) -> Json:
        labels = self.picklist if isinstance(self.picklist, Mapping) else {value: value for value in self.picklist}
        return {
            "name": self.name,
            "label": self.name,
            "type": self.type,
            "length": self.length,
            "nillable": not self.required and self.type != "boolean",
            "defaultedOnCreate": self.type == "boolean" or not self.writable or self.default is not None,
            "defaultValue": self.default,
            "createable": self.writable,
            "updateable": self.writable,
            "custom": self.name.endswith("__c"),
            "restrictedPicklist": bool(self.picklist),
            "picklistValues": [
                {"value": value, "label": label, "active": True, "defaultValue": value == self.default}
                for value, label in labels.items()
            ],
        }

    def stored(self, value: object) -> object:
        """Validate a value for this field, and return it in the form that Salesforce would store."""
        if not self.writable:
            raise Problem("INVALID_FIELD_FOR_INSERT_UPDATE", f"Unable to write {self.name}.", self.name)
        text = "" if value is None else str(value).strip()
        if not text:
            return False if self.type == "boolean" else None
        match self.type:
            case "boolean" if text.lower() in ("true", "false"):
                return text.lower() == "true"
            case "int" if text.lstrip("-").isdecimal():
                return int(text)
            case "double" if is_number(text) or isinstance(value, float):
                return float(text)
            case "datetime" if is_time(text):
                return timestamp(parse_time(text))
            case "date" if is_time(text):
                return parse_time(text).date().isoformat()
        if self.type in ("boolean", "int", "double", "datetime", "date") or isinstance(value, dict | list):
            # Salesforce detects a value of the wrong type while parsing the body, so every record in the call fails.
            raise ValueError(f"cannot read {self.name} as {self.type}")
        if len(text) > self.length:
            raise Problem("STRING_TOO_LONG", f"{self.name}: too long (max length={self.length})", self.name)
        if self.type == "email" and not EMAIL.fullmatch(text):
            raise Problem("INVALID_EMAIL_ADDRESS", f"{self.name}: invalid email address: {text}", self.name)
        chosen = text.split(";") if self.type == "multipicklist" else [text]
        if self.picklist and not set(self.picklist).issuperset(chosen):
            raise Problem("INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST", f"Bad value: {text}", self.name)
        return text.lower() if self.type == "email" else text


PERSON_FIELDS = (
    Field("Id", "id", 18, writable=False),
    Field("FirstName", length=40),
    Field("LastName", length=80, required=True),
    Field("Email", "email", 80),
    Field("Phone", "phone", 40),
    Field("MobilePhone", "phone", 40),
    Field("Title", length=128),
    Field("Description", "textarea", 32_000),
    Field("LeadSource", "picklist"),
    Field("OwnerId", "reference", 18),
    Field("HasOptedOutOfEmail", "boolean"),
    Field("IsDeleted", "boolean", writable=False),
    Field("CreatedDate", "datetime", writable=False),
    Field("LastModifiedDate", "datetime", writable=False),
    Field("SystemModstamp", "datetime", writable=False),
)
LEAD_FIELDS = (
    *PERSON_FIELDS,
    Field("Company", required=True),
    Field("Website", "url"),
    Field("Status", "picklist", default="Open - Not Contacted"),
    Field("NumberOfEmployees", "int"),
    Field("Address", "address", writable=False),
    Field("IsConverted", "boolean", writable=False),
    Field("ConvertedContactId", "reference", 18, writable=False),
)


ID_PREFIXES = {"Lead": "00Q", "Contact": "003"}
RUN_AS_USER = "005000000000001AAA"
ASSIGNED_QUEUE = "00G000000000001EAA"


@dataclass(slots=True)
class Quirks:
    in_maintenance: bool = False  # the org can be read, but every record of a write fails
    query_page: int = 2000
    long_call_s: float = 20  # with at least this latency, a call counts against `max_long_calls`
    max_long_calls: int = 25
    last_name_required: bool = True
    repeated_key_fails_call: bool = False  # if False, only the records that share an id fail, not the whole call
    assignment_rule: bool = True  # if True, every save reassigns a lead, unless Sforce-Auto-Assign is FALSE
    # The action of Salesforce's standard duplicate rule, which compares both leads and contacts.
    duplicate_rule: Literal["off", "alert", "block"] = "alert"
    trigger_limit: int | None = None  # a call with more records than this fails, as if a trigger exceeded Apex's limits
    # Salesforce really misspells this JSON key. Some orgs spell it correctly, and some omit it (None).
    duplicate_result_key: str | None = "duplicateResut"


@dataclass
class Save:
    """A write that has passed validation and is ready to commit."""

    kind: str
    record: Json | None  # None for a new record
    values: Json


def kind_of(record_id: str) -> str:
    return "Lead" if record_id.startswith(ID_PREFIXES["Lead"]) else "Contact"


def _likenesses(record: Json) -> list[tuple[str, ...]]:
    """Return the tuples by which the standard duplicate rule matches records, apart from the e-mail address.

    The rule matches on name and phone number, or on name, title and company.
    """
    groups = (("FirstName", "LastName", "Phone"), ("FirstName", "LastName", "Title", "Company"))
    keys = (tuple(re.sub(r"\W", "", str(record.get(name) or "")).lower() for name in names) for names in groups)
    return [key for key in keys if all(key)]


def not_found() -> Problem:
    return Problem("NOT_FOUND", "The requested resource does not exist", status=404)


class Org:
    def __init__(self, quirks: Quirks) -> None:
        self.quirks = quirks
        self.records: dict[str, dict[str, Json]] = {kind: {} for kind in ID_PREFIXES}
        self.locked: set[str] = set()  # ids of the records that another transaction has locked
        self.read_only: set[str] = set()  # ids of records that sharing rules let the API's user see but not edit
        self._fields = {
            "Lead": {field.name.lower(): field for field in LEAD_FIELDS},
            "Contact": {field.name.lower(): field for field in PERSON_FIELDS},
        }
        self._deleted: set[str] = set()
        # Field name -> a test that the field's value must pass.
        self.validation_rules: dict[str, Callable[[object], bool]] = {}
        # These indexes only select candidates, which are checked afterwards, so outdated entries do no harm.
        self._ids_by_address: defaultdict[str, set[str]] = defaultdict(set)
        self._ids_by_likeness: defaultdict[tuple[str, ...], set[str]] = defaultdict(set)
        self._serial = itertools.count(1)

    def define(self, kind: str, field: Field) -> None:
        self._fields[kind][field.name.lower()] = field

    def enable_person_accounts(self) -> None:
        self.define("Lead", Field("Company"))
        self.define("Contact", Field("IsPersonAccount", "boolean", writable=False))

    def hide(self, kind: str, name: str) -> None:
        """Hide a field from the API's user. The API then behaves as if the field did not exist."""
        del self._fields[kind][name.lower()]

    def fields(self, kind: str) -> dict[str, Field]:
        """Return the fields of "Lead" or "Contact", as lower-cased field name -> field."""
        if kind not in self._fields:
            raise not_found()
        return self._fields[kind]

    def field(self, kind: str, name: str) -> Field:
        if (field := self.fields(kind).get(name.lower())) is None:
            raise Problem("INVALID_FIELD", f"No such column '{name}' on sobject of type {kind}")
        return field

    def record(self, kind: str, record_id: str) -> Json:
        if record_id in self._deleted:
            raise Problem("ENTITY_IS_DELETED", "entity is deleted")
        if record_id not in self.records.get(kind, {}):
            raise not_found()
        return self.records[kind][record_id]

    def people(self, email: str) -> list[Json]:
        """Return the contacts and unconverted leads that have this e-mail address."""
        ids = sorted(self._ids_by_address.get(email.lower(), ()), key=lambda each: (kind_of(each) != "Lead", each))
        records = filter(None, (self.records[kind_of(each)].get(each) for each in ids))
        return [record for record in records if record.get("Email") == email.lower() and not record.get("IsConverted")]

    def check(self, kind: str, record: Json | None, body: Json) -> Save:
        fields = [(self.field(kind, name), value) for name, value in body.items() if name != "attributes"]
        values = {field.name: field.stored(value) for field, value in fields}
        if record and record["Id"] in self.locked:
            message = "unable to obtain exclusive access to this record"
            raise Problem("UNABLE_TO_LOCK_ROW", message)
        if record and record.get("IsConverted"):
            raise Problem("CANNOT_UPDATE_CONVERTED_LEAD", "cannot reference converted lead")
        for name, is_valid in self.validation_rules.items():
            if name in values and not is_valid(values[name]):
                raise Problem("FIELD_CUSTOM_VALIDATION_EXCEPTION", f"{values[name]} is not allowed.", name)
        if record is None:
            values = {field.name: field.default for field in self.fields(kind).values() if field.default} | values
        outcome = (record or {}) | values
        missing = [field.name for field in self.fields(kind).values() if field.required and not outcome.get(field.name)]
        if missing := [name for name in missing if name != "LastName" or self.quirks.last_name_required]:
            raise Problem("REQUIRED_FIELD_MISSING", f"Required fields are missing: {missing}", *missing)
        return Save(kind, record, values)

    def apply_duplicate_rule(self, save: Save, *, allow_save: bool) -> None:
        """Refuse a new record that duplicates an existing record.

        A rule set to "alert" also blocks the save, unless the caller passes `allow_save`. The standard rule only
        reports duplicates on an edit, so an update is never blocked.
        """
        rule = self.quirks.duplicate_rule
        if rule == "off" or save.record or (rule == "alert" and allow_save):
            return
        ids = [other["Id"] for other in self.people(save.values.get("Email") or "")]
        for likeness in _likenesses(save.values):
            others = (self.records[kind_of(each)].get(each, {}) for each in self._ids_by_likeness.get(likeness, ()))
            ids += [each["Id"] for each in others if likeness in _likenesses(each) and not each.get("IsConverted")]
        matches = [{"entityType": kind_of(key), "matchRecords": [{"record": {"Id": key}}]} for key in ids]
        if matches:
            result = {"allowSave": rule == "alert", "matchResults": matches}
            key = self.quirks.duplicate_result_key
            raise Problem("DUPLICATES_DETECTED", "Use an existing record?", status=400, **{key: result} if key else {})

    def commit(self, save: Save) -> Json:
        saved_at, record = timestamp(now()), save.record
        if record is None:
            record_id = f"{ID_PREFIXES[save.kind]}{next(self._serial):012}AAA"
            record = {field.name: False for field in self.fields(save.kind).values() if field.type == "boolean"}
            record |= {"Id": record_id, "CreatedDate": saved_at, "OwnerId": RUN_AS_USER}
            self.records[save.kind][record_id] = record
        record |= save.values | {"LastModifiedDate": saved_at, "SystemModstamp": saved_at}
        if record.get("Email"):
            self._ids_by_address[record["Email"]].add(record["Id"])
        for likeness in _likenesses(record):
            self._ids_by_likeness[likeness].add(record["Id"])
        return record

    def delete(self, record_id: str) -> None:
        del self.records[kind_of(record_id)][record_id]
        self._deleted.add(record_id)

    def convert(self, lead_id: str, into: str | None = None) -> str:
        """Convert a lead to a contact, and return the contact's id.

        If `into` is the id of an existing contact, that contact keeps its values and only its empty fields are filled.
        """
        lead, existing = self.records["Lead"][lead_id], self.records["Contact"][into] if into else None
        names = [field.name for field in self.fields("Contact").values() if field.writable]
        values = {name: lead[name] for name in names if name in lead and not (existing or {}).get(name)}
        contact = self.commit(Save("Contact", existing, values))
        self.commit(Save("Lead", lead, {"IsConverted": True, "ConvertedContactId": contact["Id"]}))
        return str(contact["Id"])

"""A Close organisation: its leads, contacts and notes, and the rules for writing them."""

import html
import itertools
import re
import secrets
from dataclasses import dataclass
from typing import Any

from forebay.rehearsal.simulator import json_reply
from forebay.rehearsal.vendors.base import EMAIL, Json, Refusal, is_number, is_time, now
from forebay.rehearsal.vendors.close.search import SearchIndex

ORGANIZATION_ID = "orga_1"
STATUSES = {"stat_1": "Potential", "stat_2": "Qualified", "stat_3": "Bad Fit"}
STANDARD_FIELDS: dict[str, Json] = {
    "lead": {"name": "", "description": "", "url": None, "addresses": [], "status_id": "stat_1"},
    "contact": {"name": "", "title": "", "emails": [], "phones": [], "urls": []},
}
PHONE = re.compile(r"\+?[\d ().-]{7,20}")


@dataclass(slots=True)
class Quirks:
    search_lag: float = 2  # seconds until a search sees a write or a deletion
    list_lag: float = 0  # seconds until lists of contacts, notes and events see a write or a deletion
    near_matches: bool = True  # a search for ana@example.com also finds ana@example.com.au
    search_ignores_case: bool = True
    newest_note_first: bool = True
    max_page: int = 100
    merged_id_resolves: bool = False  # if False, reading a lead that was merged into another lead gives 404
    bad_values_fail: bool = True  # if False, an invalid phone number, choice or custom field is silently dropped
    event_data_s: float = 3600  # seconds for which an event's `data` is visible to a non-admin API key
    missing_lead_status: int = 400  # the status for adding a note or a contact to a lead that no longer exists
    repeated_opt_out_status: int = 201
    failed_refresh_status: int = 400
    rate_limit_separator: str = "; "  # real replies use "; ", although Close's documentation shows ", "
    decimal_reset: bool = False
    hidden_limit: bool = False  # if True, a 429 reply has Retry-After but no rate-limit header


class Invalid(Refusal):
    def __init__(self, field_errors: Json) -> None:
        self.body = {"errors": [], "field-errors": field_errors}
        super().__init__(json_reply(400, self.body))


def not_found(status: int = 404) -> Refusal:
    return Refusal(json_reply(status, {"error": "Empty query: no such object."}))


def timestamp() -> str:
    return now().isoformat(timespec="microseconds")


class Account:
    def __init__(self, quirks: Quirks) -> None:
        self.quirks = quirks
        self.leads: dict[str, Json] = {}  # lead id -> lead, including the lead's `contacts`
        self.contacts: dict[str, Json] = {}
        self.notes: list[Json] = []
        self.events: list[Json] = []
        self.unsubscribed: dict[str, Json] = {}  # keyed by lower-cased e-mail address
        self.custom_fields: dict[str, dict[str, Json]] = {"lead": {}, "contact": {}}
        self.index = SearchIndex()
        self._merged_into: dict[str, str] = {}
        self._serial = itertools.count(secrets.randbits(40))  # a random start, so that organisations do not share ids

    def define(self, kind: str, field_id: str, type: str = "text", **details: object) -> None:
        """Add a custom field. `details` may hold `choices` and `accepts_multiple_values`."""
        definition = {"id": field_id, "name": field_id, "type": type, "accepts_multiple_values": False}
        self.custom_fields[kind][field_id] = definition | details

    def lead(self, lead_id: str) -> Json:
        while self.quirks.merged_id_resolves and lead_id in self._merged_into:
            lead_id = self._merged_into[lead_id]
        if lead_id not in self.leads:
            raise not_found()
        return self.leads[lead_id]

    def contact(self, contact_id: str) -> Json:
        if contact_id not in self.contacts:
            raise not_found()
        return self.contacts[contact_id]

    def contacts_with(self, email: str) -> list[Json]:
        return [
            contact
            for contact in self.contacts.values()
            if any(entry["email"].lower() == email.lower() for entry in contact["emails"])
        ]

    def create_lead(self, body: Json) -> Json:
        fields = self._checked("lead", body)
        contacts = []
        for position, contact in enumerate(body.get("contacts", [])):
            try:
                contacts.append(self._checked("contact", contact))
            except Invalid as refusal:
                raise Invalid({"contacts": {"errors": {str(position): refusal.body}}}) from None
        lead: Json = self._new("lead") | STANDARD_FIELDS["lead"] | {"contacts": []}
        self.leads[lead["id"]] = lead
        for contact in contacts:
            self._attach(lead, contact)
        self._write(lead, fields)
        self._log("lead", "created", lead["id"], lead)
        return lead

    def update_lead(self, lead_id: str, body: Json) -> Json:
        lead = self.lead(lead_id)
        self._write(lead, self._checked("lead", body))
        self._log("lead", "updated", lead["id"], lead)
        return lead

    def delete_lead(self, lead_id: str) -> None:
        lead = self.leads.pop(self.lead(lead_id)["id"])
        for contact in lead["contacts"]:
            del self.contacts[contact["id"]]
        self.notes[:] = [note for note in self.notes if note["lead_id"] != lead["id"]]
        self.index.record(lead["id"], None)
        self._log("lead", "deleted", lead["id"], {})

    def merge(self, source_id: str, destination_id: str) -> None:
        source, destination = self.lead(source_id), self.lead(destination_id)
        if source is destination:
            raise Invalid({"source": "A lead cannot be merged into itself."})
        for child in (*source["contacts"], *self.notes):
            if child["lead_id"] == source["id"]:
                child["lead_id"] = destination["id"]
        destination["contacts"] += source["contacts"]
        source["contacts"] = []
        self.delete_lead(source["id"])
        self._merged_into[source["id"]] = destination["id"]
        self._write(destination, {key: value for key, value in source.items() if key not in destination})
        meta = {"merge_source_lead_id": source["id"], "merge_destination_lead_id": destination["id"]}
        self._log("lead", "merged", destination["id"], destination, meta)

    def update_contact(self, contact_id: str, body: Json) -> Json:
        contact = self.contact(contact_id)
        self._write(contact, self._checked("contact", body))
        return contact

    def add_note(self, body: Json) -> Json:
        if not body.get("lead_id"):
            raise Invalid({"lead": "This field is required."})
        lead = self._parent(body["lead_id"])
        text = body.get("note", "")
        markup = f"<body><p>{html.escape(text)}</p></body>"
        note = self._new("acti") | {key: body.get(key) for key in ("contact_id", "title")}
        note |= {"_type": "Note", "lead_id": lead["id"], "note": text, "note_html": markup}
        self.notes.append(note)
        return note

    def set_unsubscribed(self, email: str, unsubscribed: bool) -> None:
        email = email.lower()
        if unsubscribed == (email in self.unsubscribed):
            return
        if unsubscribed:
            entry = self.unsubscribed[email] = {"email": email, "date_created": timestamp()}
        else:
            entry = self.unsubscribed.pop(email)
        self._log("unsubscribed_email", "created" if unsubscribed else "deleted", email, entry)
        for contact in self.contacts_with(email):
            self._write(contact, {})

    def _new(self, prefix: str) -> Json:
        created = timestamp()
        identity = {"id": f"{prefix}_{next(self._serial)}", "organization_id": ORGANIZATION_ID}
        return identity | {"date_created": created, "date_updated": created}

    def _parent(self, lead_id: str) -> Json:
        try:
            return self.lead(lead_id)
        except Refusal:
            status = self.quirks.missing_lead_status
            raise (Invalid({"lead": "No such lead."}) if status == 400 else not_found(status)) from None

    def _attach(self, lead: Json, fields: Json) -> Json:
        contact = self._new("cont") | STANDARD_FIELDS["contact"] | {"lead_id": lead["id"]}
        self.contacts[contact["id"]] = contact
        lead["contacts"].append(contact)
        self._write(contact, fields)
        return contact

    def _write(self, record: Json, fields: Json) -> None:
        for key, value in fields.items():
            if key.startswith("custom.") and value in (None, "", []):
                record.pop(key, None)
            else:
                record[key] = value
        record["date_updated"] = timestamp()
        if "emails" in record:
            record["emails"] = [
                {"type": "office", **entry, "is_unsubscribed": entry["email"].lower() in self.unsubscribed}
                for entry in record["emails"]
            ]
        lead = self.leads[record.get("lead_id") or record["id"]]
        lead["contact_ids"] = [contact["id"] for contact in lead["contacts"]]
        lead["display_name"] = lead["name"] or next((contact["name"] for contact in lead["contacts"]), "")
        lead["status_label"] = STATUSES[lead["status_id"]]
        self.index.record(lead["id"], lead)

    def _checked(self, kind: str, body: Json) -> Json:
        """Validate a request and return its writable fields."""
        known = STANDARD_FIELDS[kind]
        fields = {key: value for key, value in body.items() if key in known or key.startswith("custom.")}
        if kind == "lead" and "status" in body:
            if "status_id" in body:
                raise Invalid({"status": "Give status or status_id, not both."})
            fields["status_id"] = {label: key for key, label in STATUSES.items()}.get(body["status"])
        if fields.get("status_id", "stat_1") not in STATUSES:
            raise Invalid({"status": "No such status."})
        for position, entry in enumerate(fields.get("emails", [])):
            if not EMAIL.fullmatch(entry["email"]):
                raise Invalid({"emails": {str(position): {"email": "Invalid email address."}}})
        bad = [key for key, value in fields.items() if not self._fits(kind, key, value)]
        if bad and self.quirks.bad_values_fail:
            raise Invalid({key: self._error_message(kind, key) for key in bad})
        if "phones" in fields and "phones" not in bad:
            fields["phones"] = [each | {"phone": re.sub(r"[^\d+]", "", each["phone"])} for each in fields["phones"]]
        return {key: value for key, value in fields.items() if key not in bad}

    def _error_message(self, kind: str, key: str) -> str:
        field_id = key.removeprefix("custom.")
        is_unknown = field_id != key and field_id not in self.custom_fields[kind]
        return f'The Custom Field "{field_id}" does not exist.' if is_unknown else "Invalid value."

    def _fits(self, kind: str, key: str, value: Any) -> bool:
        values = value if isinstance(value, list) else [value]
        if key == "phones":
            return all(PHONE.fullmatch(entry["phone"]) for entry in values)
        if not key.startswith("custom."):
            return True
        field = self.custom_fields[kind].get(key.split(".")[1])
        if field is None or (value is not None and isinstance(value, list) != field["accepts_multiple_values"]):
            return False
        choices = field.get("choices", [])
        checks = {
            "number": lambda each: isinstance(each, float) or is_number(each),
            "date": is_time,
            "datetime": is_time,
            "choices": choices.__contains__,
        }
        return value is None or field["type"] not in checks or all(map(checks[field["type"]], values))

    def _log(self, kind: str, action: str, object_id: str, data: Json, meta: Json | None = None) -> None:
        event = self._new("ev") | {"object_type": kind, "action": action, "object_id": object_id}
        event["lead_id"] = object_id if kind == "lead" else None
        event["data"] = {key: value for key, value in data.items() if key != "contacts"}
        self.events.append(event | {"meta": meta or {}})

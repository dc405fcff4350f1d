"""A HubSpot account: its contacts and properties, and the rules for writing them."""

import itertools
import re
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import orjson

from forebay.rehearsal.simulator import Reply, json_reply
from forebay.rehearsal.vendors.base import EMAIL, Json, Refusal, age, is_number, is_time, now

LIFECYCLE = [
    "subscriber",
    "lead",
    "marketingqualifiedlead",
    "salesqualifiedlead",
    "opportunity",
    "customer",
    "evangelist",
]
TEXT_PROPERTIES = (
    "email",
    "firstname",
    "lastname",
    "company",
    "phone",
    "mobilephone",
    "website",
    "jobtitle",
    "message",
    "address",
    "city",
    "state",
    "zip",
    "country",
    "hs_additional_emails",
)
READ_ONLY_PROPERTIES = {
    "hs_object_id": "number",
    "createdate": "datetime",
    "lastmodifieddate": "datetime",
    "hs_email_optout": "bool",
    "first_conversion_date": "datetime",
    "first_conversion_event_name": "string",
    "hs_searchable_calculated_phone_number": "phone_number",
    "hs_searchable_calculated_mobile_number": "phone_number",
}
SUBSCRIPTION_TYPES = {7: "Marketing Information", 8: "One to One", 9: "Customer Service Communication"}
FIELD_TYPES = {
    "enumeration": "select",
    "bool": "booleancheckbox",
    "number": "number",
    "date": "date",
    "datetime": "date",
}
LONGEST_TEXT = 65_536
ALWAYS_SHOWN = ("createdate", "lastmodifieddate", "hs_object_id")
SHOWN_BY_DEFAULT = ("email", "firstname", "lastname")

Contact = dict[str, str]  # property name -> value


@dataclass(slots=True)
class Quirks:
    search_lag: float = 5  # seconds for which a search misses a new or changed contact
    read_lag: float = 0  # seconds for which a read by e-mail address misses a new contact
    retry_after: bool = False  # whether a 429 reply has a Retry-After header
    trace_ids_in_results: bool = True
    trace_ids_in_updates: bool = False  # if False, an update's error identifies its input by contact id
    nested_errors: bool = False  # if False, an invalid property is named only in the error's message text
    most_contacts: int | None = None  # the plan's limit on contacts; creating a contact beyond the limit gets 402
    empty_batches: bool = False  # if True, a batch write reports success with no results, and writes nothing
    error_in_failed_refresh: bool = True
    opt_out_property: bool = True  # whether `hs_email_optout` shows an opt-out
    unknown_address_status: int = 200  # the preferences API's status for an e-mail address that it does not know
    repeated_opt_out_status: int = 200


def error_reply(status: int, category: str, message: str, **details: object) -> Reply:
    body = {"status": "error", "message": message, "correlationId": str(uuid.uuid4()), "category": category}
    return json_reply(status, body | details)


class Problem(Refusal):
    """A HubSpot error, which refuses either a whole call or one input of a batch."""

    def __init__(self, status: int, category: str, message: str, **details: object) -> None:
        super().__init__(error_reply(status, category, message, **details))
        self.entry: Json = {"status": "error", "category": category, "message": message, **details}


def invalid(message: str, **details: object) -> Problem:
    return Problem(400, "VALIDATION_ERROR", message, **details)


def not_found(keys: Iterable[str]) -> Problem:
    return Problem(404, "OBJECT_NOT_FOUND", "Some contacts could not be found.", context={"ids": list(keys)})


def timestamp() -> str:
    return now().isoformat(timespec="milliseconds").replace("+00:00", "Z")


def addresses(contact: Contact) -> list[str]:
    return list(filter(None, [contact.get("email", ""), *contact.get("hs_additional_emails", "").split(";")]))


def view(contact: Contact, names: Iterable[str]) -> Json:
    return {
        "id": contact["hs_object_id"],
        "properties": {name: contact.get(name) for name in (*ALWAYS_SHOWN, *names)},
        "createdAt": contact["createdate"],
        "updatedAt": contact["lastmodifieddate"],
        "archived": False,
        "url": f"https://app.hubspot.com/contacts/1/record/0-1/{contact['hs_object_id']}",
    }


class Portal:
    def __init__(self, quirks: Quirks) -> None:
        self.quirks = quirks
        self.contacts: dict[str, Contact] = {}
        self.properties: dict[str, Json] = {}
        # Properties that an admin has made required; only the 2026-09 API enforces this.
        self.required: set[str] = set()
        self.opted_out: dict[str, str] = {}  # lower-cased e-mail address -> time of the opt-out
        self.changed_at: dict[tuple[str, str], str] = {}  # (contact id, property name) -> time of the last change
        self._ids_by_address: dict[str, str] = {}
        self._merged_into: dict[str, str] = {}
        self._serial = itertools.count(101)
        for name in TEXT_PROPERTIES:
            self.define(name)
        for name, kind in READ_ONLY_PROPERTIES.items():
            self.define(name, kind, read_only=True)
        self.define("lifecyclestage", "enumeration", options=LIFECYCLE)
        for number, label in SUBSCRIPTION_TYPES.items():
            self.add_subscription_type(number, label)

    def add_subscription_type(self, number: int, label: str) -> None:
        name = f"hs_email_optout_{number}"
        self.define(name, "enumeration", options=["true", "false"], field_type="booleancheckbox", read_only=True)
        self.properties[name]["label"] = f"Opted out of email: {label}"

    def define(
        self,
        name: str,
        type: str = "string",
        *,
        options: Iterable[str] = (),
        field_type: str | None = None,
        read_only: bool = False,
        hidden: bool = False,
        sensitivity: str = "non_sensitive",
    ) -> None:
        """Define a contact property.

        `options` is a list of values, or a dict of value -> label. For a multi-select property, pass
        `field_type="checkbox"`.
        """
        labels = options if isinstance(options, Mapping) else {value: value for value in options}
        self.properties[name] = {
            "name": name,
            "label": name,
            "description": "",
            "groupName": "contactinformation",
            "type": type,
            "fieldType": field_type or FIELD_TYPES.get(type, "text"),
            "options": [{"label": label, "value": value, "hidden": False} for value, label in labels.items()],
            "hidden": hidden,
            "dataSensitivity": sensitivity,
            "modificationMetadata": {
                "archivable": False,
                "readOnlyDefinition": False,
                "readOnlyValue": read_only,
            },
        }

    def with_address(self, email: str) -> Contact | None:
        return self.contacts.get(self._ids_by_address.get(email.lower(), ""))

    def find(self, key: str, id_property: str | None) -> Contact | None:
        """Find a contact by e-mail address or by id. The id of a merged contact leads to the surviving contact."""
        if id_property == "email":
            contact = self.with_address(key)
            return contact if contact and age(contact["createdate"]) >= self.quirks.read_lag else None
        if id_property not in (None, "hs_object_id"):
            raise invalid(f"Unable to use the non-unique property {id_property} as an id.")
        while key in self._merged_into:
            key = self._merged_into[key]
        return self.contacts.get(key)

    def shown(self, names: Iterable[str]) -> list[str]:
        """Return the property names that a read includes: the known names among `names`, or else the default names."""
        return [name for name in names if name in self.properties] or list(SHOWN_BY_DEFAULT)

    def checked(self, properties: Json, contact: Contact | None, path: str = "") -> Contact:
        """Validate `properties` for a write to `contact` (None for a new contact), and return the values to store."""
        values = {name: _as_text(value) for name, value in properties.items()}
        codes = {name: self._error_code(name, value) for name, value in values.items()}
        if "/2026-09/" in path:
            outcome = (contact or {}) | values
            codes |= {name: "MISSING_REQUIRED_PROPERTY" for name in self.required if not outcome.get(name)}
        if refused := {name: code for name, code in codes.items() if code}:
            raise self._invalid_values(refused, values)
        for name in {"email", "hs_additional_emails"} & values.keys():
            values[name] = values[name].lower()
        for address in addresses(values):
            if (holder := self.with_address(address)) and holder is not contact:
                raise Problem(409, "CONFLICT", f"Contact already exists. Existing ID: {holder['hs_object_id']}")
        return values

    def write(self, contact: Contact | None, values: Contact) -> Contact:
        if contact is None:
            contact = {"hs_object_id": str(next(self._serial)), "createdate": timestamp()}
            self.contacts[contact["hs_object_id"]] = contact
        self._release_addresses(contact)
        for name, value in values.items():
            if value != contact.get(name, ""):
                self.changed_at[contact["hs_object_id"], name] = timestamp()
            if not value:
                contact.pop(name, None)
            elif name != "lifecyclestage" or not _moves_back(contact.get(name), value):
                contact[name] = value
        for name, searchable in (("phone", "phone"), ("mobilephone", "mobile")):
            if name in values:
                contact[f"hs_searchable_calculated_{searchable}_number"] = _without_country_code(values[name])
        self._ids_by_address |= dict.fromkeys(addresses(contact), contact["hs_object_id"])
        if self.quirks.opt_out_property and contact.get("email") in self.opted_out:
            contact["hs_email_optout"] = "true"
        contact["lastmodifieddate"] = timestamp()
        return contact

    def delete(self, contact_id: str) -> None:
        self._release_addresses(self.contacts.pop(contact_id))

    def merge(self, source_id: str, primary_id: str) -> None:
        source, primary = self.contacts[source_id], self.contacts[primary_id]
        self.delete(source_id)
        self._merged_into[source_id] = primary_id
        others = ";".join([*addresses(primary)[1:], *addresses(source)])
        self.write(primary, source | primary | {"hs_additional_emails": others})

    def opt_out(self, email: str) -> None:
        self.opted_out.setdefault(email.lower(), timestamp())
        if contact := self.with_address(email):
            self.write(contact, {})

    def leave(self, email: str, subscription_type: int) -> None:
        """Opt the contact with this e-mail address out of one subscription type."""
        if contact := self.with_address(email):
            self.write(contact, {f"hs_email_optout_{subscription_type}": "true"})

    def _invalid_values(self, codes: dict[str, str], values: Contact) -> Problem:
        if self.quirks.nested_errors or "MISSING_REQUIRED_PROPERTY" in codes.values():
            errors = [
                {"message": code, "code": code, "context": {"propertyName": [name]}} for name, code in codes.items()
            ]
            return invalid("Property values were not valid.", errors=errors)
        listed = [
            {"isValid": False, "message": f"{values[name]} is not valid", "error": code, "name": name}
            for name, code in codes.items()
        ]
        return invalid(f"Property values were not valid: {orjson.dumps(listed).decode()}")

    def _release_addresses(self, contact: Contact) -> None:
        for address in addresses(contact):
            self._ids_by_address.pop(address, None)

    def _error_code(self, name: str, value: str) -> str | None:
        definition = self.properties.get(name)
        if definition is None:
            return "PROPERTY_DOESNT_EXIST"
        if definition["modificationMetadata"]["readOnlyValue"]:
            return "READ_ONLY_VALUE"
        if not value:
            return None
        if name == "email" and not EMAIL.fullmatch(value):
            return "INVALID_EMAIL"
        chosen = value.split(";") if definition["fieldType"] == "checkbox" else [value]
        match definition["type"]:
            case "string" if len(value) > LONGEST_TEXT:
                return "INVALID_LENGTH"
            case "bool" if value not in ("true", "false"):
                return "INVALID_OPTION"
            case "number" if not is_number(value):
                return "INVALID_INTEGER"
            case "date" | "datetime" if not (value.isdigit() or is_time(value)):
                return "INVALID_DATE"
            case "enumeration" if not {option["value"] for option in definition["options"]}.issuperset(chosen):
                return "INVALID_OPTION"
        return None


def _as_text(value: object) -> str:
    if isinstance(value, dict | list):
        raise invalid("A property's value must be a string.")
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _without_country_code(number: str) -> str:
    import phonenumbers

    try:
        return phonenumbers.national_significant_number(phonenumbers.parse(number))
    except phonenumbers.NumberParseException:
        return re.sub(r"\D", "", number)


def _moves_back(stage: str | None, new_stage: str) -> bool:
    return stage is not None and LIFECYCLE.index(new_stage) < LIFECYCLE.index(stage)

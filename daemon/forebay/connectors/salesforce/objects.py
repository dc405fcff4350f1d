"""The fields of Salesforce's leads and contacts. A field that is hidden from the API's user is not listed."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from forebay.connectors.crm.api import Json
from forebay.connectors.crm.fields import Field, Kind, Schema
from forebay.contacts.overwriting import Values
from forebay.model.outcomes import Forbidden

KINDS = ("Contact", "Lead")
OPTED_OUT = "HasOptedOutOfEmail"
# Salesforce requires these fields on a lead, so a missing value is replaced with `NOT_PROVIDED`.
PLACEHOLDERS = ("LastName", "Company")
NOT_PROVIDED = "[not provided]"

_KINDS = {
    **dict.fromkeys(("string", "textarea", "encryptedstring", "combobox"), Kind.TEXT),
    **dict.fromkeys(("email", "phone", "url", "id", "reference", "time"), Kind.EXACT_TEXT),
    **dict.fromkeys(("double", "currency", "percent", "long"), Kind.NUMBER),
    "int": Kind.INTEGER,
    "boolean": Kind.YES_NO,
    "date": Kind.DATE,
    "datetime": Kind.TIME,
    "picklist": Kind.CHOICE,
    "multipicklist": Kind.CHOICES,
}


class Objects:
    """The field definitions of Lead and Contact. Field names are case-insensitive, as they are in Salesforce."""

    def __init__(self, described: Mapping[str, list[Json]]) -> None:
        self._fields = {kind: {each["name"].lower(): each for each in described.get(kind, [])} for kind in KINDS}

    def has(self, kind: str, name: str) -> bool:
        return name.lower() in self._fields[kind]

    def can_update(self, kind: str, name: str) -> bool:
        return bool(self._fields[kind].get(name.lower(), {}).get("updateable"))

    def placeholders(self) -> Values:
        """Values for the required fields that a submission may lack.

        In an org with person accounts, `Company` is optional, and only a lead without one becomes a person account.
        """
        company = self._fields["Lead"].get("company", {})
        has_person_accounts = self.has("Contact", "IsPersonAccount") and company.get("nillable")
        return dict.fromkeys(["LastName"] if has_person_accounts else PLACEHOLDERS, NOT_PROVIDED)

    def schema(self, mapped: Collection[str]) -> Schema:
        """The lead's fields, spelt as in the mapping, and the contact's fields with the prefix `Contact.`."""
        spelt = {name.lower() for name in mapped}
        leads = {each["name"]: _field(each) for name, each in self._fields["Lead"].items() if name not in spelt}
        leads |= {name: _field(self._fields["Lead"][name.lower()]) for name in mapped if self.has("Lead", name)}
        filled = {name.lower(): text for name, text in self.placeholders().items()}
        leads = {name: replace(each, placeholder=filled.get(name.lower())) for name, each in leads.items()}
        contacts = self._fields["Contact"].values()
        return leads | {f"Contact.{each['name']}": replace(_field(each), required=False) for each in contacts}

    def row(self, kind: str, values: Values) -> Json:
        row: Json = {"attributes": {"type": kind}}
        for name, value in values.items():
            if not self.has(kind, name):
                raise Forbidden(f"{name} is missing or hidden on {kind}")
            row[self._fields[kind][name.lower()]["name"]] = ";".join(value) if isinstance(value, list) else value
        return row


def _field(described: Json) -> Field:
    kind = _KINDS.get(described["type"], Kind.UNSUPPORTED)
    options = [each for each in described.get("picklistValues") or [] if each.get("active")]
    default = next((each["value"] for each in options if each.get("defaultValue")), described.get("defaultValue"))
    is_filled = described["nillable"] or described["defaultedOnCreate"] or described["name"] in (*PLACEHOLDERS, "Email")
    return Field(
        kind,
        {each["value"]: each.get("label") or "" for each in options},
        is_open=not described.get("restrictedPicklist"),
        length=described.get("length"),
        writable=described["createable"],
        required=described["createable"] and not is_filled,
        default=bool(default) if kind is Kind.YES_NO else default,
    )

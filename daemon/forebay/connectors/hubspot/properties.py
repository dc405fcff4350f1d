"""Converts HubSpot's property definitions to fields, and values to HubSpot's text format."""

import re
from collections.abc import Collection
from decimal import Decimal

from forebay.connectors.crm.api import Json
from forebay.connectors.crm.fields import Field, Kind, Schema
from forebay.model.answers import as_text

OPTED_OUT = "hs_email_optout"
_LONGEST_TEXT = 65_536
_KINDS = {
    "string": Kind.TEXT,
    "phone_number": Kind.EXACT_TEXT,
    "bool": Kind.YES_NO,
    "number": Kind.NUMBER,
    "date": Kind.DATE,
    "datetime": Kind.TIME,
}
_ENUMERATIONS = {"booleancheckbox": Kind.YES_NO, "checkbox": Kind.CHOICES}
# Subscription types that HubSpot makes in a new account, and that are not for marketing.
_NOT_MARKETING = ("One to One", "Customer Service Communication")


def schema_of(properties: list[Json], subscription_types: Collection[int] | None) -> Schema:
    """Build the schema, omitting the opt-out properties of subscription types that are not marketing."""
    return {each["name"]: _field(each) for each in properties if not _is_ignored(each, subscription_types)}


def opt_out_properties(schema: Schema) -> list[str]:
    """The property for opting out of all mail, followed by one property for each subscription type."""
    return [OPTED_OUT, *sorted(name for name in schema if _subscription_type(name))]


def as_property(value: object) -> str:
    match value:
        case list():
            return ";".join(value)
        case float():
            return format(Decimal(repr(value)), "f")
        case _:
            return as_text(value)


def _field(described: Json) -> Field:
    kind = _KINDS.get(described["type"], Kind.UNSUPPORTED)
    if described["type"] == "enumeration":
        kind = _ENUMERATIONS.get(described.get("fieldType", ""), Kind.CHOICE)
    options = {each["value"]: each.get("label") or "" for each in described.get("options") or []}
    return Field(
        kind,
        options,
        # Owners and pipeline stages have options that the property's definition does not list.
        is_open=bool(described.get("externalOptions")) or not options,
        length=_LONGEST_TEXT,
        writable=not described.get("modificationMetadata", {}).get("readOnlyValue"),
        hidden=bool(described.get("hidden")),
    )


def _subscription_type(name: str) -> int | None:
    return int(match[1]) if (match := re.fullmatch(rf"{OPTED_OUT}_(\d+)", name)) else None


def _is_ignored(described: Json, subscription_types: Collection[int] | None) -> bool:
    if (number := _subscription_type(described["name"])) is None:
        return False
    if subscription_types is None:
        return str(described.get("label")).endswith(_NOT_MARKETING)
    return number not in subscription_types

"""The types of a CRM's fields, and how an answer is converted to each type."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from forebay.model.answers import NO, YES, answers, as_text, is_ticked
from forebay.model.typed_values import DateOrder, Unfit, birthday_in, date_in, number_in, time_in

ADDRESS_PARTS = ("addr1", "addr2", "city", "state", "zip", "country")
NEEDED_ADDRESS_PARTS = ("addr1", "city", "state", "zip")
_LARGEST_INTEGER = 2**31 - 1


class Kind(StrEnum):
    """Each value completes the sentence "this field takes ..." in error messages."""

    TEXT = "text"
    EXACT_TEXT = "text that cannot be cut"  # a link, phone number or id, which cutting would corrupt
    YES_NO = "yes or no"
    CHOICE = "one choice"
    CHOICES = "several choices"
    NUMBER = "a number"
    INTEGER = "a whole number"
    DATE = "a date"
    TIME = "a date and time"
    BIRTHDAY = "a day and month"
    ADDRESS = "a postal address"
    UNSUPPORTED = "a type that no answer fits"


@dataclass(frozen=True, slots=True)
class Field:
    """One field, as the account describes it."""

    kind: Kind = Kind.TEXT
    options: Mapping[str, str] = field(default_factory=dict)  # each choice's label, by its value
    is_open: bool = False  # a choice need not be among the options
    only_adds: bool = False  # a write adds choices, and never removes any
    length: int | None = None
    counts_bytes: bool = False  # otherwise `length` counts UTF-16 units, of which an emoji takes two
    writable: bool = True
    hidden: bool = False
    required: bool = False  # true only if the field also has no default
    default: Any = None  # what a new record holds if nothing is written


Schema = Mapping[str, Field]  # by the names that a mapping uses


def convert(value: Any, to: Field, order: DateOrder = None) -> tuple[Any, str | None]:
    """Returns the converted value, and a reason if part of the answer was lost.

    Raises `Unfit` if it cannot be converted.
    """
    match to.kind:
        case Kind.TEXT | Kind.EXACT_TEXT:
            return _text(as_text(value).strip(), to)
        case Kind.YES_NO:
            return _yes_or_no(value), None
        case Kind.CHOICES:
            return _choices(value, to)
        case Kind.ADDRESS:
            return _address(value), None
        case _:
            return _single(_only(value), to, order), None


def as_held(value: Any, of: Field | None) -> Any:
    """Normalise a record's value as `convert` does, so that the two can be compared. None if the value is empty."""
    if not answers(value):
        return None
    if of and of.kind in (Kind.NUMBER, Kind.INTEGER) and isinstance(value, str):
        value = float(value) if value.replace(".", "", 1).lstrip("-").isdecimal() else value  # no digit groups
    try:
        converted, loss = convert(value, of or Field(), "mdy")
    except Unfit:
        return as_text(value)
    return value if loss else converted


def _single(value: Any, to: Field, order: DateOrder) -> Any:
    text = as_text(value).strip()
    match to.kind:
        case Kind.CHOICE:
            if (option := _option(text, to)) is None and not to.is_open:
                raise Unfit("not one of its choices")
            return text if option is None else option
        case Kind.NUMBER:
            return number_in(value)
        case Kind.INTEGER:
            if not isinstance(number := number_in(value), int) or abs(number) > _LARGEST_INTEGER:
                raise Unfit("not a whole number that it can hold")
            return number
        case Kind.DATE:
            return date_in(text, order).isoformat()
        case Kind.TIME:
            return time_in(text, order).isoformat(timespec="seconds").replace("+00:00", "Z")
        case Kind.BIRTHDAY:
            return f"{birthday_in(text, order):%m/%d}"
        case _:
            raise Unfit(f"it takes {to.kind}")


def _only(value: Any) -> Any:
    distinct = {as_text(each).strip(): each for each in answers(value)}
    if len(distinct) != 1:
        raise Unfit("several answers, but it takes one")
    return next(iter(distinct.values()))


def _text(text: str, to: Field) -> tuple[str, str | None]:
    encoding, width = ("utf-8", 1) if to.counts_bytes else ("utf-16-le", 2)
    if not to.length or len(encoded := text.encode(encoding)) <= to.length * width:
        return text, None
    limit = f"{to.length} {'bytes' if to.counts_bytes else 'characters'}"
    if to.kind is Kind.EXACT_TEXT:
        raise Unfit(f"longer than {limit}")
    return encoded[: to.length * width].decode(encoding, errors="ignore").rstrip(), f"cut to {limit}"


def _yes_or_no(value: Any) -> bool:
    if is_ticked(value):
        return True
    if all(as_text(each).strip().lower() in NO for each in answers(value)):
        return False
    raise Unfit("not a yes or a no")


def _option(text: str, to: Field) -> str | None:
    """The one option that has this value or label. A ticked box also matches an option such as "Yes"."""
    if text in to.options:
        return text
    folded = text.casefold()
    # An option such as "1" may be a count, so it does not match "yes" or "no".
    synonyms = next((set(words) for words in (YES, NO) if folded in words), set()) - {"0", "1"}
    for wanted, fold in (({text}, str), ({folded}, str.casefold), (synonyms, str.casefold)):
        if found := [value for value, label in to.options.items() if wanted & {fold(value), fold(label.strip())}]:
            return found[0] if len(found) == 1 else None
    return None


def _choices(value: Any, to: Field) -> tuple[list[str], str | None]:
    given = [part for each in answers(value) for part in _separated(as_text(each).strip(), to)]
    found = [_option(part, to) or (part if to.is_open else None) for part in given]
    if not (chosen := dict.fromkeys(filter(None, found))):
        raise Unfit("not among its choices")
    # Use the field's own order, which is how vendors return the choices.
    ordered = [*(each for each in to.options if each in chosen), *(each for each in chosen if each not in to.options)]
    return ordered, None if all(found) else "some answers are not among its choices"


def _separated(text: str, to: Field) -> list[str]:
    """Split text that joins several choices with ";" or ",", without splitting a choice that contains a comma."""
    if _option(text, to):
        return [text]
    parts = [part.strip() for part in text.split(";" if ";" in text else ",") if part.strip()]
    return parts if ";" in text or all(_option(part, to) for part in parts) else [text]


def _address(value: Any) -> dict[str, str]:
    given = value if isinstance(value, dict) else {}
    parts = {name: text for name in ADDRESS_PARTS if (text := as_text(given.get(name)).strip())}
    if lacking := [name for name in NEEDED_ADDRESS_PARTS if name not in parts]:
        raise Unfit(f"an address without {', '.join(lacking)}")
    return parts

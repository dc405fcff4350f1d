"""The types of a CRM's fields, and how a submitted value is converted to each type."""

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
    """The type of a CRM field. Each value completes the sentence "this field takes ..." in error messages."""

    TEXT = "text"
    EXACT_TEXT = "text that cannot be cut"  # a link, phone number or id, which truncation would corrupt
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
    """The definition of one field, as the CRM's API describes it."""

    kind: Kind = Kind.TEXT
    options: Mapping[str, str] = field(default_factory=dict)  # for a select field: option value -> label
    is_open: bool = False  # True if the field also accepts values that are not in `options`
    only_adds: bool = False  # True for a multi-select field in which a write adds options and never removes any
    length: int | None = None
    counts_bytes: bool = False  # whether `length` counts bytes; if False it counts UTF-16 units (two for an emoji)
    writable: bool = True
    hidden: bool = False
    required: bool = False  # True if the CRM requires a value and has no default for the field
    default: Any = None  # what a new record holds if nothing is written
    placeholder: str | None = None  # what Forebay writes to a new record if the submission has no value


Schema = Mapping[str, Field]  # the field's name, as a destination's mapping writes it -> the field's definition


def convert(value: Any, to: Field, order: DateOrder = None) -> tuple[Any, str | None]:
    """Convert a submitted value to the field's type. Raises `Unfit` if that is impossible.

    Returns the converted value, and a reason if part of the value was lost.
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
    """Normalise a value read from the CRM as `convert` would, so that it can be compared with a converted value.

    Returns None if the value is empty.
    """
    if not answers(value):
        return None
    if of and of.kind in (Kind.NUMBER, Kind.INTEGER) and isinstance(value, str):
        # A number read from the CRM has no thousands separators.
        value = float(value) if value.replace(".", "", 1).lstrip("-").isdecimal() else value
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
    """Return the value of the option whose value or label is `text`, or None unless exactly one option matches.

    A ticked checkbox also matches an option such as "Yes".
    """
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
    # Sort the selected options in the order of the field's definition, which is how vendors return them.
    ordered = [*(each for each in to.options if each in chosen), *(each for each in chosen if each not in to.options)]
    return ordered, None if all(found) else "some answers are not among its choices"


def _separated(text: str, to: Field) -> list[str]:
    """Split a multi-select answer at ";" or ",", without splitting an option that itself contains a comma."""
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

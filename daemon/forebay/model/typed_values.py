"""Parses numbers and dates as people write them, for templates and CRMs. An ambiguous value is refused."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Literal

DateOrder = Literal["dmy", "mdy"] | None

_LARGEST = 10**18
_LEAP_YEAR = 2000
_NAMED_MONTHS = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
_LONGEST_NUMBER = 300  # characters; a longer number could overflow a float
# For each decimal mark, the numbers that can be written with it. Any other mark separates groups of thousands.
_NOTATIONS = {
    ".": re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|[1-9]\d{0,2}([, '])\d{3}(\1\d{3})*(\.\d+)?)"),
    ",": re.compile(r"[+-]?(?:\d+(?:,\d+)?|[1-9]\d{0,2}([. '])\d{3}(\1\d{3})*(,\d+)?)"),
}


class Unfit(Exception):
    """A value cannot be converted for a field. The message says why, and never quotes the value."""


class AmbiguousNumber(Unfit):
    """A number such as 1,500, whose mark could separate either thousands or a fraction."""


class AmbiguousDate(Unfit):
    """A date such as 03/04/2027, whose day and month could be either way round."""


def parse_number(text: str, decimal_mark: str | None = None) -> int | float:
    """Parse a number as a person wrote it.

    `decimal_mark` is "." or ",", and is used only for a number that has two readings, such as 1,500.
    """
    text = " ".join(text.split()).replace("\u2212", "-").replace("\u2019", "'")
    if len(text) > _LONGEST_NUMBER:
        raise Unfit("too large a number" if text.isdecimal() else "not a number")
    if text.isdecimal():
        return int(text)
    readings = {mark: _number(text, mark) for mark, notation in _NOTATIONS.items() if notation.fullmatch(text)}
    if not readings:
        raise Unfit("not a number")
    if decimal_mark in readings:
        readings = {decimal_mark: readings[decimal_mark]}
    if len(set(readings.values())) > 1:
        raise AmbiguousNumber("could be thousands or a fraction")
    if not math.isfinite(number := readings.popitem()[1]):
        raise Unfit("too large a number")
    return number


def number_in(value: object) -> int | float:
    """The value as a number that a CRM's field can hold."""
    if isinstance(value, str):
        value = parse_number(value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Unfit("not a number")
    if not (abs(value) < _LARGEST and math.isfinite(value)):
        raise Unfit("too large a number")
    return int(value) if value == int(value) else float(value)


def date_in(text: str, order: DateOrder) -> date:
    """Parse a date. If the text also has a time, return the day as written, without converting it to UTC."""
    if moment := _iso_time(text):
        return moment.date()
    if match := re.fullmatch(r"(\d{4})([./-])(\d\d?)\2(\d\d?)", text, re.ASCII):
        with suppress(ValueError):
            return date(int(match[1]), int(match[3]), int(match[4]))
    if match := re.fullmatch(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4})\.?", text, re.ASCII):
        return _day_and_month(int(match[1]), int(match[3]), int(match[4]), order)
    words = " ".join(re.sub(r"(?<=\d)(st|nd|rd|th)\b|[.,-]", " ", text).split())
    for layout in _NAMED_MONTHS:
        with suppress(ValueError):
            return datetime.strptime(words, layout).replace(tzinfo=UTC).date()
    raise Unfit("not a date")


def birthday_in(text: str, order: DateOrder) -> date:
    """Parse a date whose year is optional."""
    if match := re.fullmatch(r"(\d\d?)[./-](\d\d?)\.?", text, re.ASCII):
        return _day_and_month(int(match[1]), int(match[2]), _LEAP_YEAR, order)
    return date_in(text, order)


def time_in(text: str, order: DateOrder) -> datetime:
    """Return the time in UTC. A date without a time means midnight UTC, which is how the vendors read it."""
    if (moment := _iso_time(text)) is None:
        return datetime.combine(date_in(text, order), datetime.min.time(), UTC)
    if moment.tzinfo is None:
        raise Unfit("a time without a time zone")
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise Unfit("not a date") from None


def _number(text: str, decimal_mark: str) -> int | float:
    plain = re.sub(rf"[^\deE{decimal_mark}+-]", "", text).replace(decimal_mark, ".")
    return int(plain) if plain.lstrip("+-").isdecimal() else float(plain)


def _iso_time(text: str) -> datetime | None:
    with suppress(ValueError):
        if re.fullmatch(r"1\d{12}", text, re.ASCII):  # milliseconds, as JavaScript counts them
            return datetime.fromtimestamp(int(text) / 1000, UTC)
        if re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", text):
            return datetime.fromisoformat(text)
    return None


def _day_and_month(first: int, second: int, year: int, order: DateOrder) -> date:
    readings = set()
    for each, month, day in (("dmy", second, first), ("mdy", first, second)):
        with suppress(ValueError):
            if order in (each, None):
                readings.add(date(year, month, day))
    if len(readings) > 1:
        raise AmbiguousDate("the day and month could be either way round; set date_order")
    if not readings:
        raise Unfit("not a date")
    return readings.pop()

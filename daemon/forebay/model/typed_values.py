"""Numbers and dates as people write them. Whatever could be read in two ways is refused, never guessed."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Literal

DateOrder = Literal["dmy", "mdy"] | None

_LARGEST = 10**18
_LEAP_YEAR = 2000
_NAMED_MONTHS = ("%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")
# Each is a pattern, and the decimal mark of what matches it. Groups of thousands are set off by any other mark.
_NOTATIONS = (
    (r"\d+(\.\d+)?|\.\d+|[1-9]\d{0,2}([, '])\d{3}(\2\d{3})*(\.\d+)?", "."),
    (r"\d+(,\d+)?|[1-9]\d{0,2}([. '])\d{3}(\2\d{3})*(,\d+)?", ","),
)


class Unfit(Exception):
    """A value cannot go into a field. The message says why, and never quotes it."""


def number_in(value: object) -> int | float:
    if isinstance(value, str):
        text = " ".join(value.split()).replace("\u2212", "-")
        readings = {
            _number(re.sub(rf"[^\d{mark}+-]", "", text).replace(mark, "."))
            for pattern, mark in _NOTATIONS
            if re.fullmatch(rf"[+-]?(?:{pattern})", text, re.ASCII)
        }
        if len(readings) != 1:
            raise Unfit("could be thousands or a fraction" if readings else "not a number")
        [value] = readings
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise Unfit("not a number")
    if not (abs(value) < _LARGEST and math.isfinite(value)):
        raise Unfit("too large a number")
    return int(value) if value == int(value) else float(value)


def date_in(text: str, order: DateOrder) -> date:
    """Of a time, the day as it is written: the visitor's own."""
    if moment := _iso_time(text):
        return moment.date()
    if match := re.fullmatch(r"(\d{4})([./-])(\d\d?)\2(\d\d?)", text, re.ASCII):
        with suppress(ValueError):
            return date(int(match[1]), int(match[3]), int(match[4]))
    if match := re.fullmatch(r"(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4})", text, re.ASCII):
        return _day_and_month(int(match[1]), int(match[3]), int(match[4]), order)
    words = " ".join(re.sub(r"(?<=\d)(st|nd|rd|th)\b|[.,-]", " ", text).split())
    for layout in _NAMED_MONTHS:
        with suppress(ValueError):
            return datetime.strptime(words, layout).replace(tzinfo=UTC).date()
    raise Unfit("not a date")


def birthday_in(text: str, order: DateOrder) -> date:
    """The year may be left off."""
    if match := re.fullmatch(r"(\d\d?)[./-](\d\d?)\.?", text, re.ASCII):
        return _day_and_month(int(match[1]), int(match[2]), _LEAP_YEAR, order)
    return date_in(text, order)


def time_in(text: str, order: DateOrder) -> datetime:
    """In UTC. A date alone is its midnight there, as the vendors themselves read it."""
    if (moment := _iso_time(text)) is None:
        return datetime.combine(date_in(text, order), datetime.min.time(), UTC)
    if moment.tzinfo is None:
        raise Unfit("a time without a time zone")
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise Unfit("not a date") from None


def _number(text: str) -> int | float:
    return float(text) if "." in text or len(text) > 30 else int(text)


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
    if len(readings) != 1:
        raise Unfit("the day and month could be either way round; set date_order" if readings else "not a date")
    return readings.pop()

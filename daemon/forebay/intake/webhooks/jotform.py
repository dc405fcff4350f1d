"""The reader for Jotform's webhook. Jotform sends no question types, so each is inferred from the answer's parts."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from forebay.config.forms import FieldType
from forebay.intake.webhooks.base import Event, Json, Response, Sender, id_text
from forebay.model import exact_json
from forebay.model.answers import answer, as_text
from forebay.model.submissions import source_of

_QUESTION = re.compile(r"^(q[0-9]+_)+")
_MONTHS = {name: number for number, name in enumerate(calendar.month_name)}
# These parts have a value even when the question was skipped.
_PRESET_PARTS = ("ampm", "ampmRange", "duration", "timezone", "implementation", "colIds", "rowIds")


def _read(event: Event) -> Iterator[Response]:
    sent = event.body
    request = exact_json.loads(sent["rawRequest"])
    types: dict[str, FieldType] = {_name(key): "phone" for key, value in request.items() if _is_phone(value)}
    source = source_of(form_name=sent.get("formTitle"), ip=sent.get("ip"))
    answers = list(_fields(request))
    yield Response(id_text(sent["submissionID"]), answers, types=types, form_id=sent.get("formID"), source=source)


def _name(key: str) -> str:
    """Strip Jotform's question prefix from a field name: `q4_email` becomes `email`."""
    return _QUESTION.sub("", key) or key


def _is_phone(value: object) -> bool:
    """Whether an answer is a phone number: one masked input, `full`, or inputs that include `area` and `phone`."""
    return isinstance(value, dict) and (value.keys() == {"full"} or value.keys() >= {"area", "phone"})


def _fields(request: Json) -> Iterator[tuple[str, Any]]:
    for key, value in request.items():
        if _QUESTION.match(key):
            name = _name(key)
            if isinstance(value, list) and any(isinstance(row, list) for row in value):
                yield name, _table(dict(enumerate(value)))
            elif not isinstance(value, dict):
                yield name, value
            elif any(answer(each) is not None for part, each in value.items() if part not in _PRESET_PARTS):
                yield name, _combined(value)
                yield from ((f"{name}_{part}", each) for part, each in value.items() if _gets_own_field(part))
        elif isinstance(value, list):  # an upload; other keys without the prefix are Jotform's metadata
            yield key, value


def _gets_own_field(part: str) -> bool:
    return not part.isdigit() and part not in ("implementation", "colIds", "rowIds")


def _combined(parts: Json) -> Any:
    """Combine the parts of a compound answer, such as a name or a date, into one value."""
    numbered = {int(part): each for part, each in parts.items() if part.isdigit()}
    match parts:
        case {"products": products}:
            return products
        case {"date": start, "duration": _}:  # an appointment
            return start
        case {"other": typed} if len(parts) == 1:
            return typed
        case _ if "rowIds" in parts or any(isinstance(row, list | dict) for row in numbered.values()):
            return _table(numbered)
        case _ if numbered:  # ticked boxes
            return [each for each in (*numbered.values(), parts.get("other")) if each]
    with suppress(LookupError, ValueError):
        if moment := " ".join(filter(None, [_date(parts), _times(parts)])):
            return moment
    return " ".join(filter(None, (as_text(each).strip() for each in parts.values())))


def _table(rows: dict[int, Any]) -> Json:
    """Convert a table question's answer to a dict. Rows are numbered from 1, since Jotform sends no row titles.

    Blank cells stay, so that columns line up.
    """
    given = ((number, row) for number, row in rows.items() if answer(row) is not None)
    return {str(number + 1): row[0] if isinstance(row, list) and len(row) == 1 else row for number, row in given}


def _date(parts: Json) -> str:
    """Format a date answer as ISO 8601. Joining the parts would be ambiguous, since their order depends on the form."""
    if not any(parts.get(each) for each in ("year", "month", "day")):
        return ""
    month = _MONTHS.get(parts["month"]) or int(parts["month"])
    return date(int(parts["year"]), month, int(parts["day"])).isoformat()


def _times(parts: Json) -> str:
    """Format a time answer, or a time range, on the 24-hour clock."""
    times = []
    for end in ("", "Range"):
        hour, _, minute = as_text(parts.get(f"timeInput{end}")).partition(":")
        hour = hour or parts.get(f"hourSelect{end}") or parts.get(f"hour{end}") or ""
        minute = minute or parts.get(f"minuteSelect{end}") or parts.get(f"min{end}") or "0"
        if hour:
            half = parts.get(f"ampm{end}") if int(hour) <= 12 else None
            times.append(f"{int(hour) % 12 + 12 * (half == 'PM') if half else int(hour):02}:{int(minute):02}")
    return " - ".join(times)


JOTFORM = Sender("Jotform", _read)

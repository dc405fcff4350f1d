"""Jotform's webhook. It does not say what type a question has, so that is told from the parts of its answer."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from typing import Any

from forebay.intake.webhooks.base import Event, Json, Response, Sender, id_text
from forebay.model import exact_json
from forebay.model.answers import answer, as_text
from forebay.model.submissions import source_of

_QUESTION = re.compile(r"(q[0-9]+_)+")
_MONTHS = {name: number for number, name in enumerate(calendar.month_name)}
_PRESET_PARTS = ("ampm", "ampmRange", "duration", "timezone", "implementation", "colIds", "rowIds")


def _read(event: Event) -> Iterator[Response]:
    sent = event.body
    answers = list(_fields(exact_json.loads(sent["rawRequest"])))
    source = source_of(form_name=sent.get("formTitle"), ip=sent.get("ip"))
    yield Response(id_text(sent["submissionID"]), answers, form_id=sent.get("formID"), source=source)


def _fields(request: Json) -> Iterator[tuple[str, Any]]:
    for key, value in request.items():
        if prefix := _QUESTION.match(key):
            name = key[prefix.end() :] or key
            if isinstance(value, list) and any(isinstance(row, list) for row in value):
                yield name, _table(dict(enumerate(value)))
            elif not isinstance(value, dict):
                yield name, value
            elif any(answer(each) is not None for part, each in value.items() if part not in _PRESET_PARTS):
                yield name, _whole(value)
                yield from ((f"{name}_{part}", each) for part, each in value.items() if _is_of_use(part))
        elif isinstance(value, list):  # an upload; other keys without the prefix are Jotform's metadata
            yield key, value


def _is_of_use(part: str) -> bool:
    return not part.isdigit() and part not in ("implementation", "colIds", "rowIds")


def _whole(parts: Json) -> Any:
    """The one value that a compound answer stands for."""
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
    """The rows' titles are not sent, so they are numbered from 1. Blank cells keep the others in their columns."""
    given = ((number, row) for number, row in rows.items() if answer(row) is not None)
    return {str(number + 1): row[0] if isinstance(row, list) and len(row) == 1 else row for number, row in given}


def _date(parts: Json) -> str:
    """The parts come in the order in which the form shows them."""
    if not any(parts.get(each) for each in ("year", "month", "day")):
        return ""
    month = _MONTHS.get(parts["month"]) or int(parts["month"])
    return date(int(parts["year"]), month, int(parts["day"])).isoformat()


def _times(parts: Json) -> str:
    """A time, or a range of two, on the 24-hour clock."""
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

"""Formats counts, times and rates for the command line, the console and alerts."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from forebay.config.units import format_duration

_TIME_TO_JUDGE_S = 3


def count(number: int, one: str = "delivery", many: str = "deliveries") -> str:
    return f"{number:,} {one if number == 1 else many}"


def roughly(seconds: float) -> str:
    return format_duration(round(seconds)) if seconds >= 1 else "<1s"


def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S}Z"


def ago(at: datetime) -> str:
    """Such as "5m ago", or "in 5m" for a future time."""
    seconds = (datetime.now(UTC) - at).total_seconds()
    return f"{roughly(seconds)} ago" if seconds > -1 else f"in {roughly(-seconds)}"


def pace(per_second: float) -> str:
    if 0 < per_second < 1:
        return f"{per_second * 60:.0f}/min"
    return f"{round(per_second, 1):g}/s" if per_second < 10 else f"{per_second:,.0f}/s"


def clears_in(destination: Mapping[str, Any]) -> str:
    if not destination["backlog"]:
        return "clear"
    if destination["eta_s"] is not None:
        return roughly(destination["eta_s"])
    if destination.get("blocked", 0) >= destination["backlog"]:
        return "blocked"
    if destination["oldest_age_s"] < _TIME_TO_JUDGE_S:
        return "measuring"
    return "growing" if destination["arrival_per_s"] else "stalled"


def transcript(attempt: Mapping[str, Any]) -> str:
    """One attempt's stored request, reply and traceback, as text. It is empty unless the attempt was revealed."""
    parts = []
    if request := attempt.get("request"):
        parts.append(f"> {request['method']} {request['path']}\n{request['body']}")
    if reply := attempt.get("reply"):
        parts.append(f"< {reply['status']}\n{reply['body']}")
    parts += [attempt["traceback"]] if attempt.get("traceback") else []
    return printable("\n".join(part.strip() for part in parts))


def printable(text: str) -> str:
    """Escapes control characters, so that a visitor's or an API's text cannot control the operator's terminal."""
    return "".join(
        each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text.replace("\r\n", "\n")
    )

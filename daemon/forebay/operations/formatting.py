"""Formats counts, times and rates for the command line, the console and alerts."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from forebay.config.units import format_duration
from forebay.model.local_time import zone

_TIME_TO_JUDGE_S = 3
_WAITS = {
    "time": "for a delay or a set time",
    "hours": "for its hours",
    "new": "to be scheduled",
    "after": "for an earlier destination",
    "order": "for an earlier delivery with the same order_by value",
    "retry": "for a retry",
    "partition": "for a partition's turn",
    "setting": "for a setting",
}


def count(number: int, one: str = "delivery", many: str = "deliveries") -> str:
    return f"{number:,} {one if number == 1 else many}"


def roughly(seconds: float) -> str:
    return format_duration(round(seconds)) if seconds >= 1 else "<1s"


def moment(at: datetime) -> str:
    """Format a time in the server's time zone, in a way that `--since` can read back."""
    return at.astimezone(zone()).isoformat(" ", "seconds").replace("+00:00", "Z")


def ago(at: datetime) -> str:
    """Format a time relative to now, such as "5m ago", or "in 5m" for a future time."""
    seconds = (datetime.now(UTC) - at).total_seconds()
    return f"{roughly(seconds)} ago" if seconds > -1 else f"in {roughly(-seconds)}"


def pace(per_second: float) -> str:
    if 0 < per_second < 1:
        return f"{per_second * 60:.0f}/min"
    return f"{round(per_second, 1):g}/s" if per_second < 10 else f"{per_second:,.0f}/s"


def clears_in(destination: Mapping[str, Any]) -> str:
    if destination["waiting_for"].get("hours"):
        return f"opens {ago(destination['opens_at'])}"
    if not destination["backlog"]:
        return "clear"
    if destination["eta_s"] is not None:
        return roughly(destination["eta_s"])
    if destination.get("blocked", 0) >= destination["backlog"]:
        return "blocked"
    if destination["oldest_age_s"] < _TIME_TO_JUDGE_S:
        return "measuring"
    return "growing" if destination["arrival_per_s"] else "stalled"


def waits(destination: Mapping[str, Any]) -> list[str]:
    """What a destination's pending deliveries wait for, as in "12 for a setting". The commonest reason is first."""
    opening = f", which begin at {moment(at)} ({ago(at)})" if (at := destination["opens_at"]) else ""
    return [
        f"{number:,} {_WAITS[reason]}{opening if reason == 'hours' else ''}"
        for reason, number in destination["waiting_for"].items()
    ]


def transcript(attempt: Mapping[str, Any]) -> str:
    """Format one attempt's stored request, reply and traceback as text.

    These hold lead data, so `attempt` has them only if they were asked for, as with `forebay show --reveal`. Otherwise
    the text is empty.
    """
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

"""What an HTTP reply means by default. A connector may override this for its vendor."""

import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import Any

import orjson

from forebay.model.outcomes import Failed, Forbidden, NotDone, Rejected, Throttled, Unauthorized, Unclear

LONGEST_WAIT_S = 86400
# After these statuses a write may have happened: either a gateway lost the API's reply, or the API redirected, as many
# do after accepting a write.
MAY_HAVE_ACTED = (302, 303, 502, 504, 520, 524)
# These statuses mean that the API did not process the request, so no destination setting can reinterpret them.
NOT_PROCESSED = (401, 429)
_TEMPORARY = (403, 409, 423, 425)  # statuses that are temporary if the reply has a Retry-After header
_LIMIT_PREFIXES = ("RateLimit-", "X-RateLimit-", "X-Rate-Limit-")


@dataclass(slots=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)
    is_whole: bool = True  # False if the connection broke after the status arrived

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body decoded as UTF-8.

        Invalid bytes are replaced, so that one message in another encoding does not spoil a whole JSON reply.
        """
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """Parse the body as JSON. Returns None if the body is not JSON."""
        try:
            return orjson.loads(self.text)
        except orjson.JSONDecodeError:
            return None


def refusal(reply: Reply, *, checkable: bool = False) -> NotDone:
    """Return the outcome for a status other than 2xx.

    A write that gets a 5xx may still have happened. If Forebay can look the write up afterwards (`checkable`), the
    outcome is `Unclear`, so that Forebay checks before it retries. Otherwise most 5xx statuses count as a plain
    failure.
    """
    status, cause = reply.status, f"HTTP {reply.status}"
    if status == 429:
        return Throttled(cause, status, retry_after(reply.headers) or exhausted_for(reply.headers))
    if status in _TEMPORARY and (wait_s := retry_after(reply.headers)) is not None:
        return (Throttled if status == 403 else Failed)(cause, status, wait_s)
    if status in MAY_HAVE_ACTED or (status >= 500 and checkable):
        return Unclear(cause, status, retry_after(reply.headers))
    if status >= 500 or status == 408:
        return Failed(cause, status, retry_after(reply.headers))
    return {401: Unauthorized, 403: Forbidden}.get(status, Rejected)(cause, status)


def retry_after(headers: Mapping[str, str]) -> float | None:
    text = headers.get("Retry-After", "")
    if (seconds := _number(text)) is not None:
        return _bounded(_from_now(seconds))
    if (until := _date(text)) is not None:
        # Measure from the reply's Date header, since the API's clock may differ from ours.
        return _bounded(until - (_date(headers.get("Date", "")) or time.time()))
    return None


def exhausted_for(headers: Mapping[str, str]) -> float | None:
    """Return the seconds until the quota resets, if the rate-limit headers say that it is used up. Otherwise None."""
    readings = [
        (headers[name], headers.get(prefix + "Reset", ""))
        for prefix in _LIMIT_PREFIXES
        if (name := prefix + "Remaining") in headers
    ]
    if combined := headers.get("RateLimit"):
        # The header is either `limit=40, remaining=0, reset=2`, or a list of `"name";r=0;t=2`.
        for policy in [combined] if "remaining=" in combined else combined.split(","):
            parts = dict(re.findall(r"(\w+)=([^,; ]+)", policy))
            readings.append((parts.get("remaining", parts.get("r", "")), parts.get("reset", parts.get("t", ""))))
    resets = [_number(reset) for remaining, reset in readings if _number(remaining) == 0]
    return max((_bounded(_from_now(reset)) for reset in resets if reset is not None), default=None)


def _from_now(reset: float) -> float:
    """Convert a reset header's value to seconds from now.

    Some APIs give a number of seconds to wait, and others give a Unix time in seconds or milliseconds.
    """
    if reset > 1e12:
        reset /= 1000
    return reset - time.time() if reset > 1e9 else reset


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _date(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _bounded(wait_s: float) -> float:
    return min(max(wait_s, 0), LONGEST_WAIT_S)

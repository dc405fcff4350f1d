"""What HubSpot's refusals mean."""

import re

import orjson

from forebay.connectors.crm.outcomes import Moved, Refused
from forebay.connectors.net.json_api import Json, cause_of
from forebay.connectors.net.statuses import Reply, retry_after
from forebay.model.outcomes import Forbidden, NotDone, Rejected, Throttled, Unauthorized

_MAPPING_FAULTS = {"PROPERTY_DOESNT_EXIST", "READ_ONLY_VALUE"}
# The daily quota returns at midnight in the account's time zone, which a reply does not give.
_DAILY_WAIT_S = 600


class Conflict(Rejected):
    existing_id: str | None = None


def retry_rules(reply: Reply) -> NotDone | None:
    match reply.status, None if reply.ok else reply.json():
        case 429, {"policyName": "DAILY"}:
            return Throttled("HTTP 429: the daily quota is spent", 429, retry_after(reply.headers) or _DAILY_WAIT_S)
        case 423 | 477, _:  # a short lock, or the account is moving to another data centre
            return Throttled(f"HTTP {reply.status}", reply.status, retry_after(reply.headers) or 2)
        case 402, _:
            return Unauthorized("HTTP 402: the plan's limit is reached", 402)
    return None


def judge(reply: Reply) -> NotDone | None:
    body = reply.json()
    return refusal(body, reply.status) if reply.status in (400, 409) and isinstance(body, dict) else None


def refusal(error: Json, status: int | None = None) -> NotDone:
    codes = _codes(error)
    cause = cause_of(codes.values() or [error.get("category")], codes)
    if error.get("category") == "CONFLICT":
        conflict = Conflict(cause, status)
        conflict.existing_id = next(iter(re.findall(r"Existing ID: (\d+)", error.get("message", ""))), None)
        return conflict
    if error.get("category") == "OBJECT_NOT_FOUND":
        return Moved(cause, status)
    if _MAPPING_FAULTS.intersection(codes.values()):
        return Forbidden(cause, status)
    needed = [name for name, code in codes.items() if code.startswith("MISSING_")]
    return Refused(codes, status, needed) if codes else Rejected(cause, status)


def _codes(error: Json) -> dict[str, str]:
    """By property. They come as nested errors, or only as a list in JSON inside the message."""
    codes = {
        name: str(each.get("code"))
        for each in error.get("errors") or []
        for name in each.get("context", {}).get("propertyName", [])
    }
    _, bracket, rest = str(error.get("message")).partition("[")
    try:
        return {each["name"]: str(each["error"]) for each in orjson.loads(bracket + rest)} | codes
    except (orjson.JSONDecodeError, LookupError, TypeError):
        return codes

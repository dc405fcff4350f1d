"""What Close's refusals mean."""

from collections.abc import Iterator

from forebay.connectors.crm.outcomes import Refused
from forebay.connectors.net.json_api import Json, cause_of
from forebay.connectors.net.statuses import Reply
from forebay.model.outcomes import Failed, Forbidden, NotDone, Unauthorized

_WRAPPERS = ("errors", "field-errors")
_MAPPED_AS = {"phones": "phone", "emails": "email"}


def retry_rules(reply: Reply) -> NotDone | None:
    return Unauthorized("HTTP 402: the plan's limit is reached", 402) if reply.status == 402 else None


def judge(reply: Reply) -> NotDone | None:
    match reply.status, reply.json():
        case (400, {"field-errors": {"lead": _}}) | (404, _):
            return Failed(f"HTTP {reply.status}: not found, or just deleted", reply.status)
        case 400, {"field-errors": dict(errors)} if errors:
            messages = dict(_messages(errors))
            if unknown := [name for name, text in messages.items() if "Custom Field" in text and "not exist" in text]:
                return Forbidden(cause_of(["no such field"], unknown), 400)
            needed = [name for name, text in messages.items() if "is required" in text]
            return Refused(dict.fromkeys(messages, "HTTP 400"), 400, needed)
    return None


def _messages(errors: Json, prefix: str = "") -> Iterator[tuple[str, str]]:
    """By each field's name in a mapping. Those of a new lead's contact are nested under its position."""
    for key, inner in errors.items():
        if key == "contacts" or key in _WRAPPERS or key.isdigit():
            if isinstance(inner, dict):
                yield from _messages(inner, "contact." if key == "contacts" else prefix)
        else:
            yield prefix + _MAPPED_AS.get(key, key), str(inner)

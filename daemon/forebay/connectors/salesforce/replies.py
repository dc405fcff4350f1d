"""What Salesforce's refusals mean."""

from collections.abc import Collection

from forebay.connectors.crm.outcomes import Duplicate, Moved, Refused
from forebay.connectors.net.batcher import TooMany
from forebay.connectors.net.json_api import Json, cause_of
from forebay.connectors.net.statuses import Reply
from forebay.model.outcomes import Failed, Forbidden, NotDone, Rejected, Throttled, Unauthorized

_DAILY_WAIT_S = 300  # the day's window rolls, so room comes back little by little
_SETUP_FAULTS = {"INVALID_FIELD", "INVALID_FIELD_FOR_INSERT_UPDATE", "INVALID_TYPE", "INSUFFICIENT_ACCESS_OR_READONLY"}
_MOVED = {"ENTITY_IS_DELETED", "CANNOT_UPDATE_CONVERTED_LEAD"}
# A trigger or flow has failed. Their limits apply to a whole call, so it fails every record in it.
_AUTOMATION = {"CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "CANNOT_EXECUTE_FLOW_TRIGGER", "LIMIT_EXCEEDED"}


def judge(reply: Reply) -> NotDone | None:
    body = reply.json()
    errors = [each for each in (body if isinstance(body, list) else [body]) if isinstance(each, dict)]
    is_explained = (errors and reply.status in (400, 403)) or "UNABLE_TO_LOCK_ROW" in map(_code, errors)
    return refusal(errors, (), reply.status) if is_explained else None


def refusal(errors: list[Json], mapped: Collection[str], status: int | None = None) -> NotDone:
    spellings = {name.lower(): name for name in mapped}
    by_field = {spellings.get(name.lower(), name): _code(each) for each in errors for name in each.get("fields") or []}
    codes = set(map(_code, errors))
    cause = cause_of(codes, by_field)
    if "REQUEST_LIMIT_EXCEEDED" in codes:
        return Throttled(cause, status, None if "Concurrent" in str(errors) else _DAILY_WAIT_S)
    meanings: list[tuple[set[str], type[NotDone]]] = [
        (_MOVED, Moved),
        ({"DUPLICATES_DETECTED"}, Duplicate),
        ({"UNABLE_TO_LOCK_ROW"}, Failed),
        (_AUTOMATION, TooMany),
        ({"STORAGE_LIMIT_EXCEEDED"}, Unauthorized),
        (_SETUP_FAULTS, Forbidden),
    ]
    for signs, outcome in meanings:
        if codes & signs:
            return outcome(cause, status)
    if status == 403:
        return Forbidden(cause, status)
    if by_field:
        return Refused(by_field, status, [name for name, code in by_field.items() if code == "REQUIRED_FIELD_MISSING"])
    # Without a field, it is the same record twice in one call: one person under two addresses.
    return (TooMany if "DUPLICATE_VALUE" in codes and "Duplicate id" in str(errors) else Rejected)(cause, status)


def _code(error: Json) -> str:
    return str(error.get("errorCode") or error.get("statusCode", ""))

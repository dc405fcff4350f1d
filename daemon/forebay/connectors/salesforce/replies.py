"""What Salesforce's refusals mean."""

from collections.abc import Collection

from forebay.connectors.crm.outcomes import Duplicate, Moved, Refused
from forebay.connectors.net.batcher import TooMany
from forebay.connectors.net.json_api import Json, cause_of
from forebay.connectors.net.statuses import Reply
from forebay.model.outcomes import Failed, Forbidden, NotDone, Rejected, Throttled, Unauthorized

_DAILY_WAIT_S = 300  # the daily quota is a rolling window, so it frees up gradually
_MAINTENANCE = "INSERT_UPDATE_DELETE_NOT_ALLOWED_DURING_MAINTENANCE"
_MAINTENANCE_WAIT_S = 10
_SETUP_FAULTS = {"INVALID_FIELD", "INVALID_FIELD_FOR_INSERT_UPDATE", "INVALID_TYPE"}
_NO_ACCESS = "INSUFFICIENT_ACCESS_OR_READONLY"
_MOVED = {"ENTITY_IS_DELETED", "CANNOT_UPDATE_CONVERTED_LEAD"}
# A trigger or flow has failed. Apex's limits apply to a whole call, so a smaller batch may succeed.
_AUTOMATION = {"CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", "CANNOT_EXECUTE_FLOW_TRIGGER", "LIMIT_EXCEEDED"}
# Unless the error names a field, these describe the state of the org and not a fault in the lead.
_TEMPORARY = {"QUERY_TIMEOUT", "SERVER_UNAVAILABLE", "UNKNOWN_EXCEPTION", "ENTITY_IS_LOCKED", "INACTIVE_OWNER_OR_USER"}


def retry_rules(reply: Reply) -> NotDone | None:
    """A collection call answers 200, with a result for each record. It counts here only if every record must wait."""
    entries = _entries(reply)
    if not reply.ok:
        return _temporary_refusal(entries, reply.status)
    outcomes = [
        _temporary_refusal(each.get("errors") or []) if each.get("success") is False else None for each in entries
    ]
    return outcomes[0] if outcomes and all(outcomes) else None


def judge(reply: Reply) -> NotDone | None:
    errors = _entries(reply)
    return refusal(errors, (), reply.status) if errors and reply.status in (400, 403) else None


def _entries(reply: Reply) -> list[Json]:
    body = reply.json()
    return [each for each in (body if isinstance(body, list) else [body]) if isinstance(each, dict)]


def _temporary_refusal(errors: list[Json], status: int | None = None) -> NotDone | None:
    errors = [each for each in errors if isinstance(each, dict)]  # custom Apex endpoints have their own formats
    codes = set(map(_code, errors))
    cause = cause_of(codes)
    if "REQUEST_LIMIT_EXCEEDED" in codes:
        return Throttled(cause, status, None if "Concurrent" in str(errors) else _DAILY_WAIT_S)
    if _MAINTENANCE in codes:
        return Throttled(cause, status, _MAINTENANCE_WAIT_S)
    if "UNABLE_TO_LOCK_ROW" in codes:
        return Failed(cause, status)
    if status and status >= 500:
        return None  # the write may have happened, so the usual meaning of the status applies
    if codes & _AUTOMATION:
        return TooMany(cause, status)
    if "STORAGE_LIMIT_EXCEEDED" in codes:
        return Unauthorized(cause, status)
    return Failed(cause, status) if codes & _TEMPORARY and not any(each.get("fields") for each in errors) else None


def refusal(
    errors: list[Json], mapped: Collection[str], status: int | None = None, *, is_update: bool = False
) -> NotDone:
    if temporary := _temporary_refusal(errors, status):
        return temporary
    spellings = {name.lower(): name for name in mapped}
    by_field = {spellings.get(name.lower(), name): _code(each) for each in errors for name in each.get("fields") or []}
    codes = set(map(_code, errors))
    cause = cause_of(codes, by_field)
    if is_update and _NO_ACCESS in codes:
        # Sharing rules apply to each record, so this must not stop new leads as a fault of the destination would.
        return Failed(f"{cause}: the user needs Modify All, or a sharing rule, to edit others' records", status)
    meanings: list[tuple[set[str], type[NotDone]]] = [
        (_MOVED, Moved),
        ({"DUPLICATES_DETECTED"}, Duplicate),
        ({*_SETUP_FAULTS, _NO_ACCESS}, Forbidden),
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

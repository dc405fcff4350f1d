"""Converts handlers' results, steps and submissions to JSON. `typed` does the part that needs pydantic."""

import json
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any, NoReturn
from uuid import UUID

TAG = "$forebay"  # the member that marks a JSON object as a typed value
_UNKEPT = "unkept"
_MAX_BYTES = 1 << 20
_MAX_DEPTH = 100


def as_json(value: object) -> Any:
    """Convert a value to JSON and back. Raises `ValueError`, whose message never quotes the value."""
    try:
        text = json.dumps(value, default=_as_text, allow_nan=False, ensure_ascii=False).encode()
        stored = json.loads(text)
    except _NotJson as error:
        raise ValueError(f"a {error} is not JSON") from None
    except (TypeError, ValueError, RecursionError):
        raise ValueError("it is not JSON") from None
    if len(text) > _MAX_BYTES:
        raise ValueError("it is larger than 1 MB")
    if _is_deeper(stored, _MAX_DEPTH):
        raise ValueError("it is nested too deeply")
    return stored


def dump_step(result: object, *, keeps_types: bool) -> tuple[Any, str | None]:
    """The JSON to store for a step, and why that does not hold the result, if it does not.

    Without `keeps_types`, only a result that `as_json` refuses is stored with its types.
    """
    if not keeps_types:
        with suppress(ValueError):
            if not _has_tag(plain := as_json(result)):
                return plain, None
    from forebay.worker import typed

    try:
        return as_json(typed.dump_tagged(result)), None
    except Exception as error:  # whatever goes wrong, the step must be recorded as finished
        why = why_unkept(error)
        return {TAG: _UNKEPT, "value": why} if keeps_types else None, why


def why_unkept(error: Exception) -> str:
    """Describe why a value could not be converted. Only this package's own errors are sure not to quote the value."""
    return str(error) if type(error) is ValueError else f"converting it raised {type(error).__name__}"


def load_step(stored: Any) -> Any:
    if not _has_tag(stored):
        return stored
    if isinstance(stored, dict) and stored.get(TAG) == _UNKEPT:
        return Unkept(stored["value"])
    from forebay.worker import typed

    return typed.load_tagged(stored)


class Unkept:
    """What a replay gets for a step whose result could not be stored. The job can go on, unless it uses the value."""

    def __init__(self, why: str) -> None:
        self._why = why

    def _refuse(self, *_: object) -> NoReturn:
        from forebay.worker.job import Reject

        raise Reject(f"this step's result was not kept ({self._why}); `forebay resend` runs every step again")

    __getattr__ = __getitem__ = __iter__ = __bool__ = __eq__ = __str__ = _refuse


def _has_tag(data: object) -> bool:
    if isinstance(data, dict):
        return TAG in data or any(map(_has_tag, data.values()))
    return isinstance(data, list) and any(map(_has_tag, data))


class _NotJson(Exception):
    pass


def _as_text(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal | UUID):
        return str(value)
    raise _NotJson(type(value).__name__)


def _is_deeper(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    members = value.values() if isinstance(value, dict) else value
    return not levels or any(_is_deeper(member, levels - 1) for member in members)

"""Converts handlers' results and submissions to JSON."""

import json
from datetime import date, time
from decimal import Decimal
from typing import Any
from uuid import UUID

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

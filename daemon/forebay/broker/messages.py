"""The formats of work messages and dead letters. They hold ids, and never lead data."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import orjson

from forebay.model.deliveries import Posting, Ticket

_KEY = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Content(NamedTuple):
    tickets: list[Ticket]
    queued_at: float | None  # None on a dead letter that an operator has moved into a work queue


def work(postings: Sequence[Posting]) -> bytes:
    """One message for deliveries that have the same generation, and that reach the same queue at the same time."""
    keys, first = [each.ticket.key for each in postings], postings[0]
    return orjson.dumps({"keys": keys, "generation": first.ticket.generation, "queued_at": first.queued_at})


def dead_letter(delivery: Mapping[str, Any]) -> bytes:
    return orjson.dumps(delivery, option=orjson.OPT_INDENT_2)


def read(body: bytes) -> Content | None:
    """Parse a work message or a dead letter. Returns None for a message in any other format."""
    queued_at: float | None
    try:
        match orjson.loads(body):
            case {"keys": [_, *_] as keys, "generation": int(generation), "queued_at": float(queued_at)}:
                pass
            case {"key": key, "generation": int(generation), "reason": str()}:
                keys, queued_at = [key], None
            case _:
                return None
    except orjson.JSONDecodeError:
        return None
    tickets = [Ticket(key, generation) for key in keys if isinstance(key, str) and _KEY.fullmatch(key)]
    return Content(tickets, queued_at) if len(tickets) == len(keys) and 0 < generation < 2**31 else None

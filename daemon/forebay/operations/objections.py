"""Tells apart the things that an API objects to, so that dead deliveries can be grouped by what must be fixed.

No API's error format is known here. Two replies make the same objection if they are the same once everything that is
particular to one call has been taken out: the values that were sent, ids, numbers and times.
"""

import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import parse_qsl

import orjson

from forebay.ledger import Ledger
from forebay.ledger.db.paging import in_steps
from forebay.ledger.queue.results import Replies
from forebay.ledger.reports.queries import Row
from forebay.model.text_search import values_in

_REPLIES_AT_ONCE = 250
_LONGEST_TEXT = 2000
_ABOUT_THE_CALL = re.compile(r"(?i)(request|trace|correlation|error|log)[_-]?id|instance|timestamp")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]+")
_WITH_A_DIGIT = re.compile(r"(?<![\w-])(?:[^\W\d]|-)*+\d[\w-]*")
_FRAME = re.compile(r'(?m)^\s*File ".*')


async def with_objections(ledger: Ledger, deliveries: Sequence[Row]) -> AsyncIterator[tuple[Row, str, dict[str, Any]]]:
    """Yields each delivery with a keyed hash of its objection, which anyone may see, and its latest exchange."""
    for step in in_steps(deliveries, _REPLIES_AT_ONCE):
        exchanges = await Replies(ledger).last_exchanges([each["key"] for each in step])
        for each in step:
            exchange = exchanges.get(each["key"], {})
            yield each, ledger.keys.hash("objection", objection_in(exchange).encode(errors="replace")).hex(), exchange


def objection_in(exchange: Mapping[str, Any]) -> str:
    """The part of a failed attempt that other attempts with the same fault share. It may hold lead data."""
    if traceback := exchange.get("traceback"):
        return "".join(_FRAME.findall(traceback)[-1:]).strip()  # where the job raised its exception
    reply, sent = ((exchange.get(part) or {}).get("body", "") for part in ("reply", "request"))
    text = "\n".join(_statements(_parsed(reply) or reply))[:_LONGEST_TEXT].lower()
    quoted = [
        each for value in values_in(_parsed(sent) or dict(parse_qsl(sent))) if (each := value.strip().lower()) in text
    ]
    for value in sorted(filter(None, quoted), key=len, reverse=True):
        text = _without(value, text)
    names = sent.lower()
    text = _WITH_A_DIGIT.sub(lambda word: word[0] if f'"{word[0]}":' in names else "", _ADDRESS.sub("", text))
    return "\n".join(sorted({" ".join(re.findall(r"\w+", line)) for line in text.splitlines()} - {""}))


def _statements(reply: Any) -> Iterator[str]:
    """A line for each value in the reply, after the names that lead to it."""
    waiting = [("", reply)]
    for path, each in waiting:
        if isinstance(each, dict):
            waiting += (
                (f"{path} {name}", value) for name, value in each.items() if not _ABOUT_THE_CALL.fullmatch(name)
            )
        elif isinstance(each, list):
            waiting += ((path, value) for value in each)
        else:
            yield f"{path} {each}"


def _without(value: str, text: str) -> str:
    """Remove the value wherever it is not part of a longer word."""
    first, *rest = text.split(value)
    for after in rest:
        first += (value if first[-1:].isalnum() or after[:1].isalnum() else " ") + after
    return first


def _parsed(body: str) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        return None

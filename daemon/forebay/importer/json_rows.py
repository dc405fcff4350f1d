"""JSON and JSON Lines."""

import functools
from collections.abc import Iterator
from typing import Any, BinaryIO, TextIO

from forebay.config.limits import Limits
from forebay.importer.rows import BadRow, Reading, Row
from forebay.importer.text import undecoded
from forebay.intake.http.json_stream import JsonStream, ValueTooLarge
from forebay.model import exact_json

# The keys of a batch item or a line of `forebay export`. Such an object has its fields under `data`.
_ENVELOPE = frozenset(("id", "data", "delay", "form", "received_at", "source"))


class JsonRows:
    def __init__(self, reading: Reading, limits: Limits) -> None:
        self._reading = reading
        self._limits = limits
        self._matched = functools.lru_cache(reading.names.matched)

    def lines(self, text: TextIO) -> Iterator[Row | BadRow]:
        for number, line in enumerate(text, 1):
            if line.strip():
                try:
                    yield undecoded(number, line) or self._row(number, exact_json.loads(line))
                except (ValueError, RecursionError) as error:
                    yield BadRow(number, f"It is not JSON: {getattr(error, 'msg', error)}.")

    def document(self, file: BinaryIO) -> Iterator[Row | BadRow]:
        json = JsonStream(file, longest=self._limits.batch_size, most_members=self._limits.submission_size)
        line = 1
        try:
            while start := json.peek():
                for row in self._object(json) if start == "{" else self._list(json):
                    line = row.line
                    yield row
        except (RecursionError, ValueTooLarge):
            yield BadRow(line, "The next value is too large or too deeply nested; the rest was not read.")
        except ValueError as error:
            cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
            yield BadRow(line, f"After this the file is not JSON ({cause}); the rest was not read.")

    def _list(self, json: JsonStream) -> Iterator[Row | BadRow]:
        for _ in json.elements():
            yield self._row(json.line, json.value())

    def _object(self, json: JsonStream) -> Iterator[Row | BadRow]:
        """A top-level object is either one row, or a wrapper around the list of rows, like {"results": [...]}."""
        line, members, listed = json.line, list[tuple[str, Any]](), None
        for name in json.members():
            is_wrapper = not any(self._reading.names.knows(seen) or seen.lower() == "email" for seen, _ in members)
            if not (is_wrapper and json.begins_list_of_objects()):
                members.append((name, json.value()))
            elif listed is None:
                listed = name
                self._reading.notes.append(f"The rows are those under {name!r}.")
                yield from self._list(json)
            else:
                yield BadRow(json.line, f"{name!r} is a second list of rows; only {listed!r} was read.")
                for _ in json.elements():
                    json.value()
        if listed is None:
            yield self._row(line, exact_json.gather(members))

    def _row(self, line: int, value: Any) -> Row | BadRow:
        if not isinstance(value, dict):
            return BadRow(line, "It is not a JSON object.")
        envelope = value if isinstance(value.get("data"), dict) and value.keys() <= _ENVELOPE else {"data": value}
        fields = envelope["data"]
        named = exact_json.gather(zip(self._matched(tuple(fields)), fields.values(), strict=True))
        return Row(line, named, envelope.get("id"), envelope.get("delay"))

"""Reads text files: CSV with tabs, commas, semicolons or bars between cells, JSON, and JSON Lines."""

import csv
import functools
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, TextIO

import chardet

from forebay.config.limits import Limits
from forebay.importer.rows import BadRow, Line, Reading, Row
from forebay.intake.http.json_stream import JsonStream, ValueTooLarge
from forebay.model import exact_json
from forebay.model.errors import ForebayError

_UNDECODED = re.compile("[\udc80-\udcff]")

_DELIMITERS = "\t,;|"
_LINES_SAMPLED = 200
# Formats that web sites often offer under the name .xls or .csv, with a pattern for the start of such a file.
_OTHER_FORMATS = {
    "HTML": r"(<[?!][^>]*>\s*)*<(!doctype html|html|head|meta|body|table|style|div)\b|MIME-Version:",
    "XML": r"<[?!]|<[\w:]+(\s[^<>]*)?>\s*<",
    "RTF": r"\{\\rtf",
    "vCard": r"BEGIN:VCARD",
    "SYLK": r"ID;P[A-Z]*(;N)?(;E)?[\r\n]",
}

# The JSON keys of a batch item, or of a line from `forebay export`. Such an object has its fields under `data`.
_ENVELOPE = frozenset(("id", "data", "delay", "run_at", "form", "received_at", "source"))


def open_text(file: BinaryIO, reading: Reading) -> TextIO:
    """Open the file as text, detecting its encoding unless the user gave one.

    Invalid bytes are kept as surrogates, so that `_undecoded` can reject just the rows that contain them.
    """
    if not (encoding := reading.encoding):
        content = file.read()
        detected = chardet.detect(content, max_bytes=len(content) or 1)
        if not (encoding := detected["encoding"]):
            raise ForebayError(f"the file is {detected['mime_type']}, not a table; save the rows as CSV or xlsx")
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
    reading.notes.append(_encoding_note(text))
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def _encoding_note(text: TextIO) -> str:
    """Return a note that names the file's encoding.

    Unless the encoding is Unicode, the note quotes a non-ASCII line, so that the user can spot a wrong guess.
    """
    is_certain = text.encoding.lower().startswith(("utf", "ascii"))
    if is_certain or not (line := next((line for line in text if not line.isascii()), "")):
        return f"The file was read as {text.encoding}."
    first_accent = next(n for n, letter in enumerate(line) if not letter.isascii())
    excerpt = line[max(first_accent - 40, 0) :][:100].strip()
    return f"The file was read as {text.encoding}; if {excerpt!r} is wrong, name another with --encoding."


def _undecoded(line: int, text: str) -> BadRow | None:
    if text.isascii() or not _UNDECODED.search(text):
        return None
    return BadRow(line, "It is not in the encoding of the rest of the file; save the file as UTF-8.")


def delimited_lines(text: TextIO, longest_cell: int) -> Iterator[Line | BadRow]:
    csv.field_size_limit(longest_cell)
    start = list(islice(text, _LINES_SAMPLED))
    _refuse_other_formats("".join(start[:5]).lstrip())
    # Excel can name the delimiter on a first line such as "sep=;".
    if start and (stated := re.fullmatch(r"sep=(.)[\r\n]+", start[0])):
        delimiter, start[0] = stated[1], "\n"
    else:
        delimiter = max(_DELIMITERS, key=lambda each: _score(start, each))
    reader = csv.reader(chain(start, text), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            lost = f" Nothing up to line {reader.line_num} was read." if reader.line_num > number else ""
            yield BadRow(number, f"A quote is unclosed or misplaced, or a cell is too long ({error}).{lost}")
        else:
            yield _undecoded(number, "".join(cells)) or Line(number, cells, reader.line_num)


def _refuse_other_formats(start: str) -> None:
    for name, beginning in _OTHER_FORMATS.items():
        if re.match(beginning, start[:2000], re.IGNORECASE):
            raise ForebayError(f"the file is {name}, whatever its name; open it, and save the rows as CSV or xlsx")


def _score(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Score a delimiter as (the number of rows that have the most common cell count, that cell count)."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(len(cells) for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if cells)
    rows, width = max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))
    return (rows, width) if rows > 1 or len(widths) == 1 else (0, 0)


class JsonRows:
    def __init__(self, reading: Reading, limits: Limits) -> None:
        self._reading = reading
        self._limits = limits
        self._matched = functools.lru_cache(reading.names.matched)

    def lines(self, text: TextIO) -> Iterator[Row | BadRow]:
        for number, line in enumerate(text, 1):
            if line.strip():
                try:
                    yield _undecoded(number, line) or self._row(number, exact_json.loads(line))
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
        """Read a top-level JSON object: either one row, or a wrapper around the rows, like {"results": [...]}."""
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
        return Row(line, named, envelope.get("id"), envelope.get("delay"), envelope.get("run_at"))

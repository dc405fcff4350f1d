"""Turns the lines below a table's header into rows of named fields."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from forebay.importer.footers import without_footers
from forebay.importer.headers import find_header
from forebay.importer.rows import BadRow, Line, Reading, Row
from forebay.model import exact_json
from forebay.operations.actions.export import ABOUT, exported_field

_LINES_SEARCHED = 50
# Marks with which exports keep a spreadsheet from reading a cell as a number: ="00501", '+44… and Facebook's p:+44….
_MARKED = re.compile(r"""="([^"]*)"|(?:'|p:)(\+[0-9][0-9 ()./-]*)""")
_MAY_BE_MARKED = re.compile(r"[=':\r]")  # spares most rows a look at each cell
_MARKED_BY_FACEBOOK = re.compile(rf"{_MARKED.pattern}|(?:l|ag|as|c|f|p):([0-9]+)|z:([0-9A-Z][0-9A-Z -]{{2,9}})")


def table_rows(lines: Iterable[Line | BadRow], reading: Reading) -> Iterator[Row | BadRow]:
    lines = (line for line in lines if isinstance(line, BadRow) or any(map(str.strip, line.cells)))
    start = list(islice(lines, max(_LINES_SEARCHED, reading.header_line or 0)))
    if not (readable := [_trimmed(line) for line in start if isinstance(line, Line)]):
        yield from (line for line in start if isinstance(line, BadRow))
        return
    header = find_header(readable, reading)
    if header is not readable[0]:
        reading.notes.append(f"The header is on line {header.number}; what is above it was skipped.")
    below = _below(header, chain(start, lines))
    if tuple(header.cells[: len(ABOUT)]) == ABOUT:
        titles = next(line.cells for line in start if isinstance(line, Line) and line.number == header.number)
        yield from (_exported_row(titles, line) if isinstance(line, Line) else line for line in below)
        return
    marked = _MARKED_BY_FACEBOOK if {"created_time", "is_organic"} <= set(header.cells) else _MARKED
    below = (_trimmed(line, marked) if isinstance(line, Line) else line for line in below)
    first = [line for line in readable if line.number > header.number]
    yield from _named_rows(header, without_footers(below, header, first), reading)


def _below(header: Line, lines: Iterable[Line | BadRow]) -> Iterator[Line | BadRow]:
    width = len(header.cells)
    for line in lines:
        if isinstance(line, BadRow):
            yield line
        elif line.number <= header.number or _repeats(header, line):
            continue
        elif len(line.cells) > width and any(map(str.strip, line.cells[width:])):
            yield BadRow(line.number, f"It has {len(line.cells)} cells and the header {width}; is a quote missing?")
        elif len(line.cells) == 1 and header.filled > 1:
            yield BadRow(line.number, f"It has one cell and the header {width}.")
        else:
            yield line


def _repeats(header: Line, line: Line) -> bool:
    """Files that were joined have their header again, perhaps with a byte-order mark."""
    return header.cells[0] in line.cells[0] and [cell.strip('\ufeff" ') for cell in line.cells] == header.cells


def _trimmed(line: Line, marked: re.Pattern[str] = _MARKED) -> Line:
    if not _MAY_BE_MARKED.search("".join(line.cells)):
        return Line(line.number, list(map(str.strip, line.cells)), line.last_number)
    cells = (cell.replace("\r\n", "\n").replace("\r", "\n").strip() for cell in line.cells)
    unmarked = [match[match.lastindex or 0] if (match := marked.fullmatch(cell)) else cell for cell in cells]
    return Line(line.number, unmarked, line.last_number)


def _named_rows(header: Line, lines: Iterable[Line | BadRow], reading: Reading) -> Iterator[Row | BadRow]:
    titles = [" ".join(cell.split()) or f"column {n}" for n, cell in enumerate(header.cells, 1)]
    names = reading.names.matched(titles)
    unnamed = [name for name, cell in zip(names, header.cells, strict=True) if not cell]
    distinct, width = len(set(names)) == len(names), len(names)
    for line in lines:
        if isinstance(line, BadRow):
            yield line
            continue
        pairs = zip_longest(names, line.cells[:width], fillvalue="")
        fields = dict(pairs) if distinct else exact_json.gather(pairs)
        for name in unnamed:
            if not fields[name]:
                del fields[name]
        yield Row(line.number, fields)


def _exported_row(titles: list[str], line: Line) -> Row:
    """A line that `forebay export` wrote. Its first cells are about the submission, and are not fields."""
    columns = list(zip(titles, line.cells, strict=False))[len(ABOUT) :]
    return Row(line.number, dict(exported_field(title, cell) for title, cell in columns if cell), line.cells[0] or None)

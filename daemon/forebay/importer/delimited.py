"""Reads CSV, with tabs, commas, semicolons or bars between cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import TextIO

from forebay.importer.rows import BadRow, Line
from forebay.importer.text import undecoded
from forebay.model.errors import ForebayError

_DELIMITERS = "\t,;|"
_LINES_SAMPLED = 200
# By how they begin. Many a "spreadsheet" that a web site offers is one of these, named .xls or .csv.
_OTHER_FORMATS = {
    "HTML": r"(<[?!][^>]*>\s*)*<(!doctype html|html|head|meta|body|table|style|div)\b|MIME-Version:",
    "XML": r"<[?!]|<[\w:]+(\s[^<>]*)?>\s*<",
    "RTF": r"\{\\rtf",
    "vCard": r"BEGIN:VCARD",
    "SYLK": r"ID;P[A-Z]*(;N)?(;E)?[\r\n]",
}


def delimited_lines(text: TextIO, longest_cell: int) -> Iterator[Line | BadRow]:
    csv.field_size_limit(longest_cell)
    start = list(islice(text, _LINES_SAMPLED))
    _refuse_other_formats("".join(start[:5]).lstrip())
    if start and (stated := re.fullmatch(r"sep=(.)[\r\n]+", start[0])):  # Excel's way to name the delimiter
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
            yield undecoded(number, "".join(cells)) or Line(number, cells, reader.line_num)


def _refuse_other_formats(start: str) -> None:
    for name, beginning in _OTHER_FORMATS.items():
        if re.match(beginning, start[:2000], re.IGNORECASE):
            raise ForebayError(f"the file is {name}, whatever its name; open it, and save the rows as CSV or xlsx")


def _score(lines: list[str], delimiter: str) -> tuple[int, int]:
    """Score a delimiter: how many rows it splits into the most common number of cells, then that number."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(len(cells) for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if cells)
    rows, width = max(((rows, width) for width, rows in widths.items() if width > 1), default=(0, 0))
    return (rows, width) if rows > 1 or len(widths) == 1 else (0, 0)

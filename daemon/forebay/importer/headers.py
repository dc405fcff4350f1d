"""Finds the line of a table that names its columns."""

import re
from collections.abc import Sequence

from forebay.importer.rows import Line, Names, Reading, is_value, normalized
from forebay.model.addresses import address_in
from forebay.model.errors import ForebayError

_USUAL_NAME = re.compile(
    r"e?mail(address)?|(first|last|full|sur|user|vor|nach)?name|(tele|mobile)?phone(number)?|company|city|town|country"
)
_PROGRAMMERS_NAME = re.compile(r"[a-z]\w*", re.ASCII)
# What stands in a row where its address or number is missing or mistyped.
_NO_NAME = re.compile(r"\W*|n/?a|none|null|unknown|\S*@\S*|\S+\.[a-z]{2,4}", re.IGNORECASE)


def find_header(lines: list[Line], reading: Reading) -> Line:
    """Among a table's first lines."""
    if reading.header_line:
        found = next((line for line in lines if line.number == reading.header_line), None)
    else:
        found = _evident_header(lines, reading.names)
    if found is None:
        raise ForebayError(
            "No header was found. If the file is a table, add a line of column names, "
            "or give that line's number with --header-line."
        )
    return found


def may_hold_rows(lines: list[Line], names: Names) -> bool:
    """False for a sheet of notes, which has neither a header nor an address."""
    return any(address_in(cell) for line in lines for cell in line.cells) or bool(_evident_header(lines, names))


def _evident_header(lines: list[Line], names: Names) -> Line | None:
    line = _likeliest(lines, names)
    return line if line and (_has_known_name(line, names) or _differs_from_the_rows(line, lines)) else None


def _likeliest(lines: list[Line], names: Names) -> Line | None:
    """Among the lines above the data, prefer one with a known field name, then the one with most cells filled."""
    fullest = max(line.filled for line in lines)
    candidates: list[Line] = []
    for line in lines:
        is_known = _has_known_name(line, names)
        if any(map(address_in, line.cells)) or (any(map(is_value, line.cells)) and (candidates or not is_known)):
            if line.filled == fullest:
                break
        elif 2 * line.filled > fullest or is_known:
            candidates.append(line)
    return max(candidates, key=lambda line: (_has_known_name(line, names), line.filled), default=None)


def _has_known_name(line: Line, names: Names) -> bool:
    return any(names.knows(cell) or _USUAL_NAME.fullmatch(normalized(cell)) for cell in line.cells)


def _differs_from_the_rows(header: Line, lines: list[Line]) -> bool:
    """Words above a column of addresses or numbers show a header, and so do names like `order_id`."""
    rows = [line.cells for line in lines if line.number > header.number and line.cells != header.cells]
    columns = [(title, [row[n] for row in rows if n < len(row) and row[n]]) for n, title in enumerate(header.cells)]
    over_values = [title for title, cells in columns if _are_mostly_values(cells, len(rows))]
    if over_values:
        return not all(map(_NO_NAME.fullmatch, over_values))
    return all(_PROGRAMMERS_NAME.fullmatch(title) and title not in cells for title, cells in columns if title)


def _are_mostly_values(cells: Sequence[str], rows: int) -> bool:
    return 2 * sum(map(is_value, cells)) > max(len(cells), rows / 5)

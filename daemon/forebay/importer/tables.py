"""Turns the lines of a CSV file or a sheet into rows of named fields, skipping titles, extra headers and footers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile, zip_longest

from forebay.importer.rows import BadRow, Line, Reading, Row, is_value
from forebay.model import exact_json
from forebay.model.addresses import address_in
from forebay.model.errors import ForebayError
from forebay.model.phones import written_number
from forebay.model.spelling import Names, normalized
from forebay.operations.actions.export import ABOUT, exported_field

_LINES_SEARCHED = 50
_VALUES_IN_A_SURVEY_ROW = 4
# Exports add these marks to stop a spreadsheet from reading a cell as a number: ="00501", '+44… and Facebook's p:+44….
_MARKED = re.compile(r"""="([^"]*)"|(?:'|p:)(\+[0-9][0-9 ()./-]*)""")
_MAY_BE_MARKED = re.compile(r"[=':\r]")  # a quick test of the whole row, so that most rows skip _MARKED
_MARKED_BY_FACEBOOK = re.compile(rf"{_MARKED.pattern}|(?:l|ag|as|c|f|p):([0-9]+)|z:([0-9A-Z][0-9A-Z -]{{2,9}})")

_USUAL_NAME = re.compile(
    r"e?mail(address)?|(first|last|full|sur|user|vor|nach)?name|(tele|mobile)?phone(number)?|company|city|town|country"
)
_PROGRAMMERS_NAME = re.compile(r"[a-z]\w*", re.ASCII)
# Matches the text that a data row may have in place of a missing or mistyped e-mail address or phone number. Such text
# is never a column name.
_NO_NAME = re.compile(r"\W*|n/?a|none|null|unknown|\S*@\S*|\S+\.[a-z]{2,4}", re.IGNORECASE)

_TOTALS_OR_RULE = re.compile(
    r"\W+|\W*(grand |sub-?)?(totals?|sum|summe|gesamt|count)([\W\d]|count|sum|avg|average|of|records?|rows?|leads?)*",
    re.IGNORECASE,
)
# The first words of the notes that reporting tools add below a table.
_REMARK = re.compile(
    r"(generated|exported|printed|prepared|downloaded)\b|(created|run) (by|on|at)\b|confidential\b|copyright\b|©"
    r"|page \d+|\(?\d+ (rows?|records?|results?)\b|end of (report|file)\b|(record|row) count\b"
    r"|(total|source|notes?|filters?)\b[\w ]{0,20}:",
    re.IGNORECASE,
)
_LONGEST_FOOTER = 50


def table_rows(lines: Iterable[Line | BadRow], reading: Reading) -> Iterator[Row | BadRow]:
    lines = (line for line in lines if isinstance(line, BadRow) or any(map(str.strip, line.cells)))
    start = list(islice(lines, max(_LINES_SEARCHED, reading.header_line or 0)))
    if not (readable := [_trimmed(line) for line in start if isinstance(line, Line)]):
        yield from (line for line in start if isinstance(line, BadRow))
        return
    header = _find_header(readable, reading)
    if header is not readable[0]:
        reading.notes.append(f"The header is on line {header.number}; what is above it was skipped.")
    first = [line for line in readable if line.number > header.number]
    for extra in list(takewhile(lambda line: _is_extra_header(header, line, first), first)):
        yield BadRow(extra.number, "It looks like a further line of the header, and not like the other rows.")
        start = [line for line in start if isinstance(line, BadRow) or line.number != extra.number]
    below = _below(header, chain(start, lines))
    if tuple(header.cells[: len(ABOUT)]) == ABOUT:
        titles = next(line.cells for line in start if isinstance(line, Line) and line.number == header.number)
        yield from (_exported_row(titles, line) if isinstance(line, Line) else line for line in below)
        return
    marked = _MARKED_BY_FACEBOOK if {"created_time", "is_organic"} <= set(header.cells) else _MARKED
    below = (_trimmed(line, marked) if isinstance(line, Line) else line for line in below)
    yield from _named_rows(header, _without_footers(below, header, first), reading)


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
    """Whether the line repeats the header, perhaps after a byte-order mark, as happens when files are concatenated."""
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
    """Read a line that `forebay export` wrote. Its first cells hold the submission's id, form and time, not fields."""
    columns = list(zip(titles, line.cells, strict=False))[len(ABOUT) :]
    return Row(line.number, dict(exported_field(title, cell) for title, cell in columns if cell), line.cells[0] or None)


def _find_header(lines: list[Line], reading: Reading) -> Line:
    """Find the line that names the columns, among the table's first lines."""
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
    """Whether a sheet has a header or an email address. A sheet with neither is taken to hold only notes."""
    return any(address_in(cell) for line in lines for cell in line.cells) or bool(_evident_header(lines, names))


def _evident_header(lines: list[Line], names: Names) -> Line | None:
    line = _likeliest(lines, names)
    return line if line and (_has_known_name(line, names) or _differs_from_the_rows(line, lines)) else None


def _likeliest(lines: list[Line], names: Names) -> Line | None:
    """Choose the most likely header among the lines above the data.

    Prefers a line with a known field name, and then the line with the most filled cells.
    """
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


def _is_extra_header(header: Line, line: Line, rows: Sequence[Line]) -> bool:
    """Whether `line` is an additional header line.

    Survey tools add such lines below the header, with each column's label, sub-question or internal id.
    """
    if _repeats(header, line) or any(map(is_value, line.cells)):
        return False
    pairs = zip(header.cells, line.cells, strict=False)
    restated = sum(normalized(title) == normalized(cell) for title, cell in pairs if cell)
    if restated >= 2 or all(cell.startswith('{"') for cell in line.cells if cell):
        return True
    # A line with no id, date or e-mail address is also a header line if every later row has several such values.
    later = [row for row in rows if row.number > line.number and not _repeats(header, row)]
    return bool(later) and all(sum(map(is_value, row.cells)) >= _VALUES_IN_A_SURVEY_ROW for row in later)


def _has_known_name(line: Line, names: Names) -> bool:
    return any(names.knows(cell) or _USUAL_NAME.fullmatch(normalized(cell)) for cell in line.cells)


def _differs_from_the_rows(header: Line, lines: list[Line]) -> bool:
    """Whether `header` looks like a header and not like a data row.

    A header has words above a column of e-mail addresses or numbers, or consists only of names like `order_id`.
    """
    below = [line for line in lines if line.number > header.number and line.cells != header.cells]
    rows = [line.cells for line in below if not _is_extra_header(header, line, ())]
    columns = [(title, [row[n] for row in rows if n < len(row) and row[n]]) for n, title in enumerate(header.cells)]
    over_values = [title for title, cells in columns if _are_mostly_values(cells, len(rows))]
    if over_values:
        return not all(map(_NO_NAME.fullmatch, over_values))
    return all(_PROGRAMMERS_NAME.fullmatch(title) and title not in cells for title, cells in columns if title)


def _are_mostly_values(cells: Sequence[str], rows: int) -> bool:
    return 2 * sum(map(is_value, cells)) > max(len(cells), rows / 5)


def _without_footers(lines: Iterable[Line | BadRow], header: Line, first: Sequence[Line]) -> Iterator[Line | BadRow]:
    """Turn totals, page numbers and closing notes into bad rows. `first` is a sample of the lines below the header."""
    width, lists_people = header.filled, any(map(_names_someone, first))
    held: list[Line] = []  # possible footer lines; they are data after all if an ordinary row follows
    last_number, is_set_apart = header.number, False
    for line in lines:
        if isinstance(line, BadRow):
            yield line
            continue
        is_set_apart |= line.number > last_number + 1
        last_number, filled = line.last_number or line.number, [cell for cell in line.cells if cell]
        if _TOTALS_OR_RULE.fullmatch(" ".join(filled)):
            yield BadRow(line.number, "It looks like a line of totals, units or dashes.")
        elif _is_remark(filled, width):
            yield _footer(line)
        elif _may_be_footer(line, len(filled), width, lists_people, is_set_apart) and len(held) < _LONGEST_FOOTER:
            held.append(line)
        else:
            yield from held
            yield line
            held, is_set_apart = [], False
    yield from map(_footer, held)


def _is_remark(filled: list[str], width: int) -> bool:
    """Whether a line's filled cells are a footnote. A footnote may take two cells: "Exported by", "ada@example.com"."""
    if len(filled) > 2 or not _REMARK.match(filled[0]) or address_in(filled[0]):
        return False
    return len(filled) < width or not is_value(filled[-1]) or filled[0].endswith((":", " by", " on", " at"))


def _may_be_footer(line: Line, filled: int, width: int, lists_people: bool, is_set_apart: bool) -> bool:
    if not (is_set_apart or filled == 1) or filled >= width > 1:
        return False
    return not _names_someone(line) and (lists_people or (is_set_apart and filled == 1 < width))


def _names_someone(line: Line) -> bool:
    return any(address_in(cell) or written_number(cell) for cell in line.cells)


def _footer(line: Line) -> BadRow:
    return BadRow(line.number, "It looks like a report's footer, and not like the other rows.")

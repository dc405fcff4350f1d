"""Reads Excel's xlsx files, with each cell as the text that the spreadsheet shows."""

import re
import warnings
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import IO, Any, BinaryIO
from xml.etree.ElementTree import ParseError, iterparse
from zipfile import BadZipFile

import openpyxl
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import ARC_STYLE, STYLES_TYPE

from forebay.config.section import suggest
from forebay.importer.rows import BadRow, Line, Reading
from forebay.importer.tables import may_hold_rows
from forebay.model.errors import ConfigError, ForebayError
from forebay.operations.formatting import count

# Matches a conditional number format, such as Excel's phone format: [<=9999999]###-####;(###) ###-####.
_CONDITIONAL = re.compile(r"\[<=([0-9]+)\]([^;]*);([^;]*)")
# Splits a number format into tokens: quoted or escaped text, padding, a colour or currency in brackets, or one
# character.
_PART = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|.')
_AMOUNT = re.compile(r"[0#],[0#]|\[\$[^-\]]|[$€£¥₹]")
_EXACT = Context(prec=400, rounding=ROUND_HALF_UP)


def workbook_lines(file: BinaryIO, reading: Reading) -> Iterator[Line | BadRow]:
    warnings.filterwarnings("ignore", module="openpyxl")  # openpyxl warns about features that saving would lose
    try:
        with closing(_open_workbook(file)) as book:
            yield from _lines(_sheet(book, reading), reading)
    except (BadZipFile, EOFError, LookupError, OSError, ParseError, TypeError, ValueError, zlib.error):
        raise ForebayError("the file is not an xlsx workbook, or is damaged; save it again as xlsx or CSV") from None


def _open_workbook(file: BinaryIO) -> openpyxl.Workbook:
    """Open a workbook for streaming, wherever its styles are stored.

    openpyxl looks for the styles only under their usual file name, but the workbook's manifest may give another name.
    """
    reader = ExcelReader(file, read_only=True, data_only=True)
    reader.read_manifest()
    if styles := reader.package.find(STYLES_TYPE):  # type: ignore[no-untyped-call]
        parts = reader.archive.NameToInfo
        if found := parts.get(styles.PartName.removeprefix("/")):
            parts[ARC_STYLE] = found
    reader.read()
    return reader.wb


def _lines(sheet: Any, reading: Reading) -> Iterator[Line | BadRow]:
    with sheet._get_source() as xml:  # openpyxl has no public way to get a sheet's XML
        layout = Layout(xml)
    sheet.reset_dimensions()  # some programs record too small a size for the sheet
    # `merged` is column -> (the last row of a merged cell, the cell's text).
    hidden, merged = 0, dict[int, tuple[int, str]]()
    for number, cells in enumerate(sheet.iter_rows(), 1):
        # Sheets omit trailing empty cells. Append an empty cell, or a row with one cell would be rejected as damaged.
        texts = [*(shown(cell.value, cell.number_format or "") for cell in cells), ""]
        if any(texts):
            merged = {column: cell for column, cell in merged.items() if cell[0] >= number}
            texts += [""] * (max(merged, default=0) - len(texts))
            for column, (_, text) in merged.items():
                texts[column - 1] = text
            starting = layout.merged.get(number, ())
            merged |= {column: (bottom, texts[column - 1]) for column, bottom in starting if column < len(texts)}
        if number in layout.hidden_rows:
            hidden += any(texts)
        elif number in layout.unsaved_rows:
            yield BadRow(number, "A formula has no saved value; open the file in a spreadsheet, and save it.")
        elif errors := [cell.value for cell in cells if cell.data_type == "e"]:
            yield BadRow(number, f"A cell holds the error {errors[0]}.")
        else:
            yield Line(number, texts)
    if hidden:
        rows = count(hidden, "hidden row was", "hidden rows were")
        reading.notes.append(f"{rows} left out; to import them too, clear the filter or unhide them.")


def _sheet(book: openpyxl.Workbook, reading: Reading) -> Any:
    if reading.sheet:
        if reading.sheet not in book.sheetnames:
            raise ConfigError(f'there is no sheet "{reading.sheet}"; {suggest(reading.sheet, book.sheetnames)}')
        return book[reading.sheet]
    starts = {each: _start_of(each) for each in book.worksheets if each.sheet_state == "visible"}
    filled = [each for each, start in starts.items() if start]
    tables = [each for each in filled if may_hold_rows(starts[each], reading.names)] or filled
    if len(tables) > 1:
        titles = ", ".join(f'"{each.title}"' for each in tables)
        raise ConfigError(f"several sheets have data ({titles}); name one with --sheet")
    if len(filled) > 1:
        reading.notes.append(f'Only the sheet "{tables[0].title}" was read; name another with --sheet.')
    return (tables or book.worksheets)[0]


def _start_of(sheet: Any) -> list[Line]:
    rows = enumerate(sheet.iter_rows(max_row=50, values_only=True), 1)
    return [Line(number, [shown(each, "").strip() for each in row]) for number, row in rows if any(row)]


class Layout:
    """The hidden rows, merged cells and unsaved formulas of a sheet, which openpyxl omits when it streams the sheet.

    Rows and columns count from 1.
    """

    def __init__(self, xml: IO[bytes]) -> None:
        self.hidden_rows: set[int] = set()
        self.unsaved_rows: set[int] = set()  # rows with a formula whose value was never calculated
        # Row -> the (column, last row) of each vertically merged cell that starts in that row.
        self.merged: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        row, has_formulas = 0, False
        for _, element in iterparse(xml):
            match element.tag.rpartition("}")[2]:
                case "f":
                    has_formulas = True
                case "row":
                    row = int(float(element.get("r", row + 1)))
                    if element.get("hidden") in ("1", "true"):
                        self.hidden_rows.add(row)
                    # A formula whose result is empty text has no saved value either, but its cell has the type "str".
                    formulas = element.iterfind("{*}c/{*}f/..") if has_formulas else ()
                    if not all(cell.findtext("{*}v") or cell.get("t") == "str" for cell in formulas):
                        self.unsaved_rows.add(row)
                    element.clear()
                case "mergeCell":
                    column, top, last_column, bottom = range_boundaries(element.get("ref", ""))
                    if column and top and bottom and column == last_column:
                        self.merged[top].append((column, bottom))


def shown(value: object, number_format: str) -> str:
    """The cell as a spreadsheet shows it, without the formatting that depends on the computer's language."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case int() | float():
            # Excel shows 15 significant digits; further digits are floating-point error.
            return _number(Decimal(value if isinstance(value, int) else f"{value:.15g}"), number_format)
        case date() | time() | timedelta():
            return _moment(value, number_format)
        case _:
            return unescape(str(value))


def _moment(value: date | time | timedelta, number_format: str) -> str:
    """Write a date, time or duration in ISO 8601, with only the parts that the cell's format shows."""
    marks = "".join(part for part in _PART.findall(number_format.lower()) if len(part) == 1 or part[:2] == "[h")
    has_date, has_time = "d" in marks or "y" in marks, "h" in marks or "s" in marks
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + f":{seconds:02}" * ("s" in marks)
    if not isinstance(value, datetime | time):
        return value.isoformat()
    if isinstance(value, datetime) and (has_date or not has_time):
        return value.isoformat(timespec="seconds") if has_time and value.time() != time() else value.date().isoformat()
    return value.strftime("%H:%M:%S" if "s" in marks else "%H:%M")


def _number(value: Decimal, number_format: str) -> str:
    if choice := _CONDITIONAL.fullmatch(number_format):
        number_format = choice[2] if value <= int(choice[1]) else choice[3]
    parts = _PART.findall(number_format)
    parts = parts[: parts.index(";")] if ";" in parts else parts  # later sections format negatives, zero and text
    if not {"0", "#"} & set(parts) or {"E", "e", "?"} & set(parts):  # general, scientific or fraction format
        return f"{value:f}"
    point = parts.index(".") if "." in parts else len(parts)
    whole, fraction = parts[:point], parts[point + 1 :]
    places = [part for part in fraction if part in ("0", "#")]
    rounded = _EXACT.quantize(abs(value) * (100 if "%" in parts else 1), Decimal(10) ** -len(places))
    sign, (digits, _, decimals) = "-" * (value < 0 < rounded), f"{rounded:f}".partition(".")
    # Write an amount as a plain number, because its thousands separator depends on the computer's language.
    if _AMOUNT.search(number_format):
        return sign + f"{digits}.{decimals}".rstrip("0").rstrip(".") + "%" * ("%" in parts)
    decimals = decimals.rstrip("0").ljust(places.count("0"), "0")
    unit = "".join(_literal(part) for part in fraction if part not in places)
    return sign + (_in_places(digits, whole) + (f".{decimals}" if decimals else "") + unit).strip()


def _in_places(digits: str, parts: list[str]) -> str:
    """Fit digits into a format such as 00000 or (000) 000-0000, which restores a ZIP code's leading zeros."""
    marks, unplaced = list(map(_literal, parts)), list(digits)
    if not (places := [n for n, part in enumerate(parts) if part in ("0", "#")]):
        return "".join(marks) + digits
    for place in reversed(places):
        marks[place] = unplaced.pop() if unplaced else marks[place].replace("#", "")
    marks[places[0]] = "".join(unplaced) + marks[places[0]]
    return "".join(marks)


def _literal(part: str) -> str:
    if len(part) == 1:
        return part
    return {'"': part[1:-1], "\\": part[1:]}.get(part[0], "")

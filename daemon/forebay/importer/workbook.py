"""Reads Excel's xlsx files, with each cell as text."""

import warnings
from collections.abc import Iterator
from contextlib import closing
from typing import Any, BinaryIO
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import openpyxl

from forebay.config.section import suggest
from forebay.importer.cells import shown
from forebay.importer.headers import may_hold_rows
from forebay.importer.rows import BadRow, Line, Reading
from forebay.importer.sheet_layout import Layout
from forebay.model.errors import ConfigError, ForebayError
from forebay.operations.formatting import count


def workbook_lines(file: BinaryIO, reading: Reading) -> Iterator[Line | BadRow]:
    warnings.filterwarnings("ignore", module="openpyxl")  # it warns of features that saving would lose
    try:
        with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            yield from _lines(_sheet(book, reading), reading)
    except (BadZipFile, KeyError, OSError, ParseError, ValueError):
        raise ForebayError("the file is not an xlsx workbook, or is damaged; save it again as xlsx or CSV") from None


def _lines(sheet: Any, reading: Reading) -> Iterator[Line | BadRow]:
    with sheet._get_source() as xml:  # openpyxl has no public name for this
        layout = Layout(xml)
    sheet.reset_dimensions()  # some programs record too small a size for the sheet
    hidden, merged = 0, dict[int, tuple[int, str]]()  # by column: the last row that a cell covers, and its text
    for number, cells in enumerate(sheet.iter_rows(), 1):
        # Sheets omit trailing empty cells. Add one, or a one-cell row would be rejected as damaged.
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

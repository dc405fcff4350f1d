"""Turns a file's rows into batch items. Item ids are stable, so a second import creates no duplicates."""

import functools
import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

from forebay.client import Item
from forebay.config.limits import Limits
from forebay.importer.rows import BadRow, Reading, Row
from forebay.importer.tables import table_rows
from forebay.importer.text_files import JsonRows, delimited_lines, open_text
from forebay.model import exact_json
from forebay.model.answers import as_text
from forebay.model.errors import ConfigError, ForebayError
from forebay.model.spelling import normalized

CONTENT_ID = "content:"

_ZIP, _GZIP, _OLD_EXCEL = b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0"
_JSON_LIST = re.compile(rb"(\xef\xbb\xbf)?\s*\[\s*\{")
_JSON_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*\{\s*["}]')
_LONGEST_FIRST_LINE = 1 << 20
_normalized = functools.lru_cache(maxsize=4096)(normalized)


def read_rows(file: BinaryIO, path: Path, reading: Reading, limits: Limits) -> Iterator[Row | BadRow]:
    """Read a file's rows. The format is detected from the first bytes, or else from the file name's suffix."""
    start = file.read(_LONGEST_FIRST_LINE)
    file.seek(0)
    if start.startswith(_OLD_EXCEL):
        raise ForebayError("the file is an xls workbook, or has a password; save it as xlsx or CSV")
    if start.startswith(_GZIP):
        raise ForebayError("the file is compressed with gzip; unpack it first")
    if start.startswith(_ZIP):
        from forebay.importer.workbook import workbook_lines  # imported here because it is slow to import

        return table_rows(workbook_lines(file, reading), reading)
    named_lines = path.suffix.lower() in (".jsonl", ".ndjson")
    if _begins_with_a_line_of_json(start) or (named_lines and not _JSON_LIST.match(start)):
        return JsonRows(reading, limits).lines(open_text(file, reading))
    if path.suffix.lower() == ".json" or _JSON_LIST.match(start) or _JSON_OBJECT.match(start):
        return JsonRows(reading, limits).document(file)
    return table_rows(delimited_lines(open_text(file, reading), limits.submission_size), reading)


def items_of(rows: Iterator[Row | BadRow], id_column: str | None) -> Iterator[tuple[int, Item] | BadRow]:
    """Convert rows to batch items, and yield each item with its line number. Bad rows are passed through."""
    first = True
    for row in rows:
        if isinstance(row, BadRow):
            yield row
            continue
        if id_column and first:
            id_column = _find_column(id_column, row)
        first = False
        try:
            exact_json.dumps([[row.fields, row.id, row.delay, row.run_at]])
        except TypeError:
            yield BadRow(row.line, "It is too deeply nested, or holds half of a surrogate pair.")
            continue
        item_id = row.fields.get(id_column) if id_column else _row_id(row)
        if as_text(item_id).strip():
            yield row.line, Item(row.fields, item_id, row.delay, row.run_at)
        else:
            yield BadRow(row.line, f"It has no {id_column or 'id'}.")


def _find_column(wanted: str, row: Row) -> str:
    for name in sorted(row.fields, key=lambda name: name != wanted):
        if normalized(name) == normalized(wanted):
            return name
    raise ConfigError(f'there is no column "{wanted}"; there are: {", ".join(row.fields)}')


def _row_id(row: Row) -> Any:
    """Return the row's own id, or else a hash of its fields.

    The hash does not depend on the order of rows and columns, or on the file's format.
    """
    if row.id is not None:
        return row.id
    filled = ([_normalized(name), value] for name, value in row.fields.items() if value != "")
    content = sorted(filled, key=itemgetter(0))
    return CONTENT_ID + hashlib.blake2b(exact_json.dumps(content, sort_keys=True), digest_size=16).hexdigest()


def _begins_with_a_line_of_json(start: bytes) -> bool:
    """Detect JSON Lines by content, because some tools give such files the suffix .json."""
    first, _, rest = start.partition(b"\n")
    with suppress(ValueError, RecursionError):
        return rest.lstrip().startswith(b"{") and isinstance(exact_json.loads(first), dict)
    return False

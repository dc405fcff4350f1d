"""The rows that every file reader produces."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forebay.model.addresses import address_in
from forebay.model.spelling import Names

_NUMBER = re.compile(r"[-+(]?[0-9][0-9 .,:/()+-]*")


class Row(NamedTuple):
    line: int
    fields: dict[str, Any]
    id: Any = None
    delay: Any = None
    run_at: Any = None


class Line(NamedTuple):
    """One row of a CSV file or a sheet, before its cells are matched to column names."""

    number: int
    cells: list[str]
    last_number: int = 0  # the number of the row's last line, since a quoted cell can span several lines

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class BadRow(NamedTuple):
    line: int
    error: str


@dataclass
class Reading:
    """Options for reading a file. The reader adds its guesses to `notes`, for the user to check."""

    names: Names
    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    notes: list[str] = field(default_factory=list)


def is_value(cell: str) -> bool:
    """Whether the cell is an email address, a number or a date, and so is unlikely to be a column's name."""
    return bool(_NUMBER.fullmatch(cell) or address_in(cell))

"""The rows that every file reader produces, and the matching of column names to fields."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from forebay.config.forms import Form
from forebay.config.settings import Config
from forebay.model.addresses import address_in
from forebay.templates.inspection import as_template, paths_read_in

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


class Names:
    """The field names that the configuration uses. A column "First Name" matches the field `first_name`."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self._exact = dict.fromkeys(wanted)
        self._by_normalized = {normalized(name): name for name in reversed(self._exact)}

    @classmethod
    def of(cls, config: Config, form: Form) -> "Names":
        wanted = [*form.rename, *form.required, *form.types, form.email_field, form.phone_field]
        for destination in (config.destinations[name] for name in form.destinations):
            wanted.append(destination.consent_field)
            paths = paths_read_in([destination.model_dump(warnings=False), as_template(destination.when or "true")])
            wanted += sorted(path[1] for path in paths if path[0] in ("data", "posted") and len(path) > 1)
        return cls(filter(None, wanted))

    def knows(self, column: str) -> bool:
        return normalized(column) in self._by_normalized

    def matched(self, columns: Iterable[str]) -> list[str]:
        """Rename each column to the configured field that it matches, unless another column has that exact name."""
        columns = list(columns)
        meant = (each if each in self._exact else self._by_normalized.get(normalized(each), each) for each in columns)
        return [column if name in columns else name for column, name in zip(columns, meant, strict=True)]


@dataclass
class Reading:
    """Options for reading a file. The reader adds its guesses to `notes`, for the user to check."""

    names: Names
    encoding: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    notes: list[str] = field(default_factory=list)


def normalized(name: str) -> str:
    """Case-fold a name, and remove its spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", name).casefold()


def is_value(cell: str) -> bool:
    """Whether the cell is an email address, a number or a date, and so is unlikely to be a column's name."""
    return bool(_NUMBER.fullmatch(cell) or address_in(cell))

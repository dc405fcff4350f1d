"""Printing reports."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import click
import orjson

from forebay.model import exact_json
from forebay.model.errors import ForebayError
from forebay.operations.declaration import Result
from forebay.operations.formatting import moment


def print_json(report: object, *, one_line: bool = False) -> None:
    click.echo(
        orjson.dumps(
            report,
            default=exact_json.as_written,
            option=orjson.OPT_NON_STR_KEYS | (0 if one_line else orjson.OPT_INDENT_2),
        )
    )


def print_outcome(result: Any, as_json: bool) -> None:
    """Prints what an operation returned."""
    problem, table = (result.problem, result.table) if isinstance(result, Result) else ("", None)
    if as_json or not hasattr(result, "summary"):
        print_json(result)
    elif not problem:
        if summary := result.summary():
            click.echo(summary)
        if table:
            print_table(*table)
    if problem:
        raise ForebayError(problem)


def print_newest(
    rows: Sequence[Mapping[str, object]], limit: int, columns: Sequence[str], if_none: str, as_json: bool
) -> None:
    """Print up to `limit` rows.

    The caller fetches one row more than `limit`, so that this function can report a truncated list.
    """
    if as_json:
        print_json(rows[:limit])
    elif rows:
        print_table(columns, ([row[column] for column in columns] for row in rows[:limit]))
    else:
        click.echo(if_none)
    if len(rows) > limit:
        click.echo(f"These are the newest {limit:,}; raise --limit for more.", err=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table. Cells are never truncated, because operators copy ids from the table."""
    rows = list(rows)
    columns = []
    for n, heading in enumerate(headings):
        cells = [heading, *(_cell(row[n]) for row in rows)]
        pad, width = str.rjust if any(isinstance(row[n], int) for row in rows) else str.ljust, max(map(len, cells))
        columns.append([pad(cell, width) for cell in cells])
    first, *others = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    click.echo("\n".join([click.style(first, bold=True), *others]))


def _cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case datetime():
            return moment(value)
        case int():
            return f"{value:,}"
        case _:
            return str(value)

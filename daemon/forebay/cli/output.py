"""Printing reports."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

import click
import orjson

from forebay.model import exact_json


def print_json(report: object, *, one_line: bool = False) -> None:
    click.echo(
        orjson.dumps(
            report,
            default=exact_json.as_written,
            option=orjson.OPT_NON_STR_KEYS | (0 if one_line else orjson.OPT_INDENT_2),
        )
    )


def print_result(report: object, sentence: str, as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        click.echo(sentence)


def print_newest(
    rows: Sequence[Mapping[str, object]], limit: int, columns: Sequence[str], if_none: str, as_json: bool
) -> None:
    """Fetch one row more than `limit`, so that this can say when the list is cut short."""
    if as_json:
        print_json(rows[:limit])
    elif rows:
        print_table(columns, ([row[column] for column in columns] for row in rows[:limit]))
    else:
        click.echo(if_none)
    if len(rows) > limit:
        click.echo(f"These are the newest {limit:,}; raise --limit for more.", err=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Never cuts a cell short: ids are there to be copied."""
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
            return f"{value:%Y-%m-%d %H:%M:%S}Z"
        case int():
            return f"{value:,}"
        case _:
            return str(value)

"""`forebay report`."""

import sys
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import Progress

from forebay.cli.derived import command_for
from forebay.cli.output import print_json, print_table
from forebay.cli.running import config_option, json_option, operate
from forebay.operations.actions.report import Report, report
from forebay.operations.context import Context
from forebay.operations.formatting import count, printable


@command_for(report, "report", without=["kind"])
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, with one row for each group.")
@config_option
@json_option
def command(as_csv: bool, config_path: Path, as_json: bool, **arguments: Any) -> None:
    if as_csv and as_json:
        raise click.UsageError("Give either --csv or --json.")

    async def run(context: Context) -> None:
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Reading", total=None)
            result: Report = await report(
                context,
                kind="csv",
                watcher=lambda read, total: bar.update(task, completed=read, total=total),
                **arguments,
            )
        if as_json:
            print_json(result.as_json())
        elif as_csv:
            async for line in result.body():
                sys.stdout.buffer.write(line)
        else:
            _print(result)
        for note in result.notes:
            click.echo(printable(note), err=True)

    operate(config_path, run)


def _print(result: Report) -> None:
    held = f", and {result.total.quarantined:,} more in quarantine" if result.total.quarantined else ""
    click.echo(f"{count(result.total.leads, 'lead', 'leads')}{held}.")
    for headings, rows in (result.by_group(), result.by_destination()):
        if rows:
            click.echo()
            print_table(
                headings, ([printable(each) if isinstance(each, str) else each for each in row] for row in rows)
            )

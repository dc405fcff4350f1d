import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

import click

from forebay.cli.options import config_option, selection_options
from forebay.cli.running import operate
from forebay.ledger.submissions.selection import Selection
from forebay.model.errors import ForebayError
from forebay.operations.actions.export import export
from forebay.operations.context import Context
from forebay.operations.formatting import count


@click.command("export")
@selection_options
@click.option("--format", "kind", type=click.Choice(["csv", "jsonl"]), help="By default as --output ends, or csv.")
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="Else standard output.")
@click.option("--quarantined", is_flag=True, help="Those in quarantine, in place of the others.")
@config_option
def command(selection: Selection, kind: str | None, output: Path | None, quarantined: bool, config_path: Path) -> None:
    """Write stored submissions, with their fields, as CSV or JSON Lines."""
    as_lines = kind == "jsonl" if kind else output is not None and output.suffix in (".jsonl", ".ndjson", ".json")

    async def job(context: Context) -> None:
        result = await export(context, selection, "jsonl" if as_lines else "csv", quarantined=quarantined)
        with _create(output) if output else nullcontext(sys.stdout.buffer) as out:
            async for chunk in result.chunks():
                out.write(chunk)
            out.flush()
        click.echo(f"Exported {count(result.written, 'submission', 'submissions')}.", err=True)
        if result.damaged:
            raise ForebayError(f"these were left out, since their data is damaged: {', '.join(sorted(result.damaged))}")

    operate(config_path, job)


def _create(path: Path) -> BinaryIO:
    """For its owner's eyes alone: this is lead data in the clear."""
    try:
        return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))
    except OSError as error:
        raise ForebayError(f"cannot write {path}: {error.strerror}") from None

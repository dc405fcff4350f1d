import sys
from pathlib import Path

import click

from forebay.cli.options import config_option, dry_run_option, json_option, selection_options
from forebay.cli.output import print_result
from forebay.cli.running import operate
from forebay.ledger.submissions.selection import Selection
from forebay.operations.actions.controls import backfill
from forebay.operations.formatting import count
from forebay.operations.status.renames import LooksRenamed


@click.command("backfill")
@click.argument("destination")
@selection_options
@dry_run_option
@click.option("--yes", is_flag=True, help="Do not ask, even if the destination looks like a renamed one.")
@config_option
@json_option
def command(destination: str, selection: Selection, dry_run: bool, yes: bool, config_path: Path, as_json: bool) -> None:
    """Deliver stored submissions to a newly added destination. Running it twice doubles nothing."""

    def run(*, even_if_renamed: bool) -> int:
        return operate(
            config_path,
            lambda context: backfill(context, destination, selection, dry_run=dry_run, even_if_renamed=even_if_renamed),
        )

    try:
        number = run(even_if_renamed=yes)
    except LooksRenamed as doubt:
        if not sys.stdin.isatty():
            raise LooksRenamed(f"{doubt}. Nothing was queued; --yes sends them all the same") from None
        click.confirm(f"{doubt}.\nSend them all the same?", abort=True, err=True)
        number = run(even_if_renamed=True)
    sentence = f"{'Would queue' if dry_run else 'Queued'} {count(number)} to {destination}."
    print_result({"queued": number, "dry_run": dry_run}, sentence, as_json)

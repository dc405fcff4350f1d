from pathlib import Path

import click

from forebay.cli.options import config_option, dry_run_option, json_option, selection_options
from forebay.cli.output import print_result
from forebay.cli.running import operate
from forebay.ledger.submissions.selection import Selection
from forebay.model.states import State
from forebay.operations.actions.controls import cancel


@click.command("cancel")
@click.argument("destination", required=False)
@selection_options
@click.option("--all", "everything", is_flag=True, help="The destination's whole backlog.")
@click.option("--dead", is_flag=True, help="Dead deliveries, in place of pending ones.")
@dry_run_option
@config_option
@json_option
def command(
    destination: str | None,
    selection: Selection,
    everything: bool,
    dead: bool,
    dry_run: bool,
    config_path: Path,
    as_json: bool,
) -> None:
    """Withdraw pending deliveries, to one destination or to all. This cannot be undone.

    Opt-outs are left, unless --id names them.
    """
    if selection == Selection() and not (everything and destination):
        raise click.UsageError("Say which: give a filter, or a destination with --all.")
    state = State.DEAD if dead else State.PENDING
    result = operate(config_path, lambda context: cancel(context, destination, selection, state, dry_run=dry_run))
    report = {"cancelled": result.deliveries, "opt_outs_left": result.opt_outs_left, "dry_run": dry_run}
    print_result(report, result.summary(dry_run=dry_run), as_json)

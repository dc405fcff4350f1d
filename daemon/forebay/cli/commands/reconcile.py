"""`forebay reconcile`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from forebay.cli.output import print_json, print_table
from forebay.cli.running import config_option, json_option, operate
from forebay.connectors.base import Mismatch
from forebay.model.states import State
from forebay.operations.actions.reconcile import Comparison, Reconciliation, reconcile, repair
from forebay.operations.arguments import identifier, moment
from forebay.operations.formatting import count
from forebay.telemetry import logs

_MOST_LISTED = 50


@click.command("reconcile")
@click.argument("destinations", nargs=-1)
@click.option("--since", type=moment, help='Only submissions received since then: "2d", or a time in server.time_zone.')
@click.option(
    "--repair",
    "repairing",
    is_flag=True,
    help="Send missing deliveries again. It asks first, unless you give --id or --yes.",
)
@click.option("--id", "ids", type=identifier, multiple=True, help="Repair this submission or delivery.")
@click.option("--yes", is_flag=True, help="Repair every missing delivery without asking.")
@config_option
@json_option
def command(
    destinations: tuple[str, ...],
    since: datetime | None,
    repairing: bool,
    ids: tuple[str, ...],
    yes: bool,
    config_path: Path,
    as_json: bool,
) -> None:
    """Compare the ledger with what the destinations hold. Exits 1 on a gap or a mismatch."""
    if (ids or yes) and not repairing:
        raise click.UsageError("--id and --yes go with --repair.")
    logs.configure("error")  # if no daemon is running, this process makes the API calls, so limit its logging
    report = operate(config_path, lambda context: reconcile(context, destinations, since))
    if not as_json:
        _print(report)
    keys = _chosen(report, ids, yes) if repairing else []
    repaired = operate(config_path, lambda context: repair(context, keys)) if keys else 0
    if as_json:
        print_json(_as_json(report) | {"repaired": repaired})
    elif repairing:
        click.echo(f"Queued {count(repaired)} again.")
    if not report.is_clean:
        raise SystemExit(1)


def _chosen(report: Reconciliation, ids: tuple[str, ...], yes: bool) -> list[str]:
    missing = report.missing()
    for unknown in set(ids) - {name for each in missing for name in (each.id, each.key)}:
        click.echo(f"{unknown} is not missing, and is left alone.", err=True)
    if ids:
        return [each.key for each in missing if each.id in ids or each.key in ids]
    if missing and not yes:
        if not sys.stdin.isatty():
            click.echo("Nothing was repaired: name the deliveries with --id, or confirm all with --yes.", err=True)
            return []
        if not click.confirm(f"Some may have been deleted on purpose. Send {count(len(missing))} again?", err=True):
            return []
    return [each.key for each in missing]


def _as_json(report: Reconciliation) -> dict[str, Any]:
    return {
        "clean": report.is_clean,
        "ledger": [each._asdict() for each in report.miscounts],
        "destinations": {
            name: vars(each) | {kind.value: each.count(kind) for kind in Mismatch}
            for name, each in report.destinations.items()
        },
    }


def _print(report: Reconciliation) -> None:
    for each in report.miscounts:
        click.echo(f"Ledger: {each.name} counts {each.counted:,} {each.counter}, but {each.stored:,} are stored.")
    if not report.miscounts:
        click.echo("The ledger's sums agree.")
    kinds = [kind.replace("_", " ").capitalize() for kind in Mismatch]
    headings = ["Destination", "Accepted", "Waiting", "Dead", "Delivered", "Checked", *kinds]
    print_table(headings, [[name, *_figures(each)] for name, each in report.destinations.items()])
    for name, comparison in report.destinations.items():
        if comparison.cannot_be_checked:
            click.echo(f"{name} cannot be checked: {comparison.cannot_be_checked}.")
        for cause, number in comparison.unchecked.items():
            click.echo(f"{name}: {count(number)} could not be looked up: {cause}.")
    rows = [[name, m.kind, m.id, m.detail] for name, each in report.destinations.items() for m in each.mismatches]
    if rows:
        print_table(["Destination", "Mismatch", "Submission", "Detail"], rows[:_MOST_LISTED])
    if len(rows) > _MOST_LISTED:
        click.echo(f"--json lists the other {len(rows) - _MOST_LISTED:,}.")


def _figures(comparison: Comparison) -> list[int | None]:
    states = comparison.states
    waiting = states[State.PENDING] + states[State.SENDING]
    found = [comparison.checked, *map(comparison.count, Mismatch)]
    known = [states.total(), waiting, states[State.DEAD], states[State.DELIVERED]]
    return [*known, *(None if comparison.cannot_be_checked else each for each in found)]

from pathlib import Path

import click

from forebay.cli.options import config_option, json_option, limit_option
from forebay.cli.output import print_newest
from forebay.cli.running import operate
from forebay.model.states import Reason
from forebay.operations.actions.history import dead

_COLUMNS = ("key", "destination", "died_at", "reason", "attempts", "cause")


@click.command("dead")
@click.argument("destination", required=False)
@click.option("--reason", type=click.Choice([reason.value for reason in Reason]))
@limit_option
@config_option
@json_option
def command(destination: str | None, reason: str | None, limit: int, config_path: Path, as_json: bool) -> None:
    """List dead deliveries, newest first."""
    rows = operate(config_path, lambda context: dead(context, destination, reason, limit + 1))
    print_newest(rows, limit, _COLUMNS, "No dead deliveries.", as_json)

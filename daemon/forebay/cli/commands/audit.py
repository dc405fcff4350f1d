from pathlib import Path
from typing import Any

import click

from forebay.cli.options import config_option, json_option, limit_option, moment
from forebay.cli.output import print_newest
from forebay.cli.running import operate
from forebay.operations.actions.access import audit_log

_COLUMNS = ("at", "actor", "action", "subject")


@click.command("audit")
@limit_option
@click.option("--actor", help="Only what this one did.")
@click.option("--action", help='Only this action, such as "revealed".')
@click.option("--subject", help="Only entries whose subject holds this, such as an id.")
@click.option("--before", type=moment, help='Only entries older than this: "2h", or a time.')
@config_option
@json_option
def command(limit: int, config_path: Path, as_json: bool, **filters: Any) -> None:
    """List who changed what, and who saw lead data, newest first."""
    entries = operate(config_path, lambda context: audit_log(context, limit + 1, **filters))
    print_newest(entries, limit, _COLUMNS, "The audit log is empty.", as_json)

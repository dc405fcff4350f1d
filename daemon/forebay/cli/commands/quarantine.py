from pathlib import Path

import click

from forebay.cli.options import config_option, json_option, limit_option, selection_options
from forebay.cli.output import print_newest
from forebay.cli.quarantined import reason_option
from forebay.cli.running import operate
from forebay.ledger.submissions.selection import Selection
from forebay.operations.actions.quarantine import held

_COLUMNS = ("id", "form", "received_at", "reason")


@click.command("quarantine")
@selection_options
@reason_option
@limit_option
@config_option
@json_option
def command(selection: Selection, reason: str | None, limit: int, config_path: Path, as_json: bool) -> None:
    """List the newest submissions held as possible spam. `export --quarantined` shows their fields."""
    rows = operate(config_path, lambda context: held(context, selection, reason, limit + 1))
    print_newest(rows, limit, _COLUMNS, "Nothing is in quarantine.", as_json)

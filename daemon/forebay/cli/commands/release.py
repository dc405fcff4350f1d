from pathlib import Path

import click

from forebay.cli.options import config_option, json_option
from forebay.cli.output import print_result
from forebay.cli.quarantined import choosing_options
from forebay.cli.running import operate
from forebay.ledger.submissions.selection import Selection
from forebay.operations.actions.quarantine import release
from forebay.operations.formatting import count


@click.command("release")
@choosing_options
@config_option
@json_option
def command(selection: Selection, reason: str | None, config_path: Path, as_json: bool) -> None:
    """Deliver quarantined submissions after all."""
    number = operate(config_path, lambda context: release(context, selection, reason))
    print_result({"released": number}, f"Released {count(number, 'submission', 'submissions')}.", as_json)

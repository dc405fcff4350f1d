from pathlib import Path

import click

from forebay.cli.options import config_option, person_options
from forebay.cli.output import print_json
from forebay.cli.running import operate
from forebay.operations.actions.privacy import export_person


@click.command("export-person")
@person_options
@config_option
def command(who: str, by_id: bool, config_path: Path) -> None:
    """Print, as JSON, all that is held about one person."""
    print_json(operate(config_path, lambda context: export_person(context, who, by_id=by_id)))

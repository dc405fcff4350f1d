from pathlib import Path

import click

from forebay.cli.options import config_option
from forebay.cli.running import operate
from forebay.model.errors import ForebayError
from forebay.operations.actions.controls import set_paused


@click.command("pause")
@click.argument("integration")
@config_option
def command(integration: str, config_path: Path) -> None:
    """Stop calling an integration. Submissions are still accepted, and their age still counts."""
    if not operate(config_path, lambda context: set_paused(context, integration, True)):
        raise ForebayError(f"the pause is stored, but the owner of {integration} has not confirmed it")
    click.echo(f"Paused {integration}.")

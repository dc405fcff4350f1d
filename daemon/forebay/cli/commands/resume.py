from pathlib import Path

import click

from forebay.cli.options import config_option
from forebay.cli.running import operate
from forebay.operations.actions.controls import set_paused


@click.command("resume")
@click.argument("integration")
@config_option
def command(integration: str, config_path: Path) -> None:
    """Call an integration again: end its pause or its cooldown, and try any open breaker at once."""
    operate(config_path, lambda context: set_paused(context, integration, False))
    click.echo(f"Resumed {integration}.")

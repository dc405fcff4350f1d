from typing import Any

import click

from forebay.cli.replaying import replay_options, send_again
from forebay.operations.actions.replay import REASONS, Replay


@click.command("replay")
@click.argument("destination")
@click.option("--reason", "reasons", type=click.Choice(list(map(str, REASONS))), multiple=True)
@replay_options
def command(destination: str, reasons: tuple[str, ...], **options: Any) -> None:
    """Send dead deliveries again: a small batch first, and the rest only if that succeeds.

    Unclear and suppressed ones are left out unless --reason names them.
    """
    send_again(lambda context: Replay(context, destination), reasons, **options)

from datetime import datetime
from typing import Any

import click

from forebay.cli.options import moment
from forebay.cli.replaying import replay_options, send_again
from forebay.operations.actions.replay import Resend


@click.command("resend")
@click.argument("destination")
@click.option("--delivered-before", type=moment, help="Only those last delivered before then; so none goes twice.")
@replay_options
def command(destination: str, delivered_before: datetime | None, **options: Any) -> None:
    """Send delivered ones again, on purpose, under new keys: a small batch first, and the rest if that succeeds.

    A CRM's record is corrected. Anything else, such as a mail, happens a second time.
    """
    send_again(lambda context: Resend(context, destination, delivered_before), **options)

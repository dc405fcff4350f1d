from functools import partial
from pathlib import Path
from typing import Any

import click

from forebay.cli.derived import command_for
from forebay.cli.output import print_outcome
from forebay.cli.running import config_option, json_option, operate
from forebay.operations.actions.privacy import erase
from forebay.operations.arguments import duration


@command_for(erase, "erase", without=["id"])
@click.option("--wait", type=duration, default="20s", show_default=True, help="How long to wait for calls in flight.")
@config_option
@json_option
def command(wait: float, config_path: Path, as_json: bool, **arguments: Any) -> None:
    print_outcome(operate(config_path, partial(erase, patience_s=wait, **arguments)), as_json)

from pathlib import Path

import click

from forebay.cli.options import config_option, json_option
from forebay.cli.output import print_result
from forebay.cli.running import operate
from forebay.operations.actions.access import retire_keys
from forebay.operations.formatting import count


@click.command("retire-keys")
@config_option
@json_option
def command(config_path: Path, as_json: bool) -> None:
    """Make every secret_key that this configuration does not list stop working.

    This is the last step of a rotation. Run it once every instance has the new key.
    """
    retired = operate(config_path, retire_keys)
    print_result({"retired": retired}, f"Retired {count(retired, 'key', 'keys')}.", as_json)

from functools import partial
from pathlib import Path
from typing import Any

from forebay.cli.derived import command_for
from forebay.cli.output import print_json
from forebay.cli.running import config_option, operate
from forebay.operations.actions.privacy import export_person


@command_for(export_person, "export-person", without=["id"])
@config_option
def command(config_path: Path, **arguments: Any) -> None:
    print_json(operate(config_path, partial(export_person, **arguments)))

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from forebay.cli.derived import command_for
from forebay.cli.output import print_outcome, print_table
from forebay.cli.running import config_option, json_option, operate
from forebay.operations.actions.spam import RECORD_HEADINGS, spam
from forebay.operations.arguments import Filters, identifier


@command_for(spam, "spam")
@click.argument("named", metavar="[ID]...", type=identifier, nargs=-1)
@config_option
@json_option
def command(named: tuple[str, ...], selection: Filters, config_path: Path, as_json: bool, **arguments: Any) -> None:
    selection = replace(selection, ids=(*named, *(selection.ids or ())) or None)
    result = operate(config_path, partial(spam, selection=selection, **arguments))
    print_outcome(result, as_json)
    if result.records and not as_json:
        click.echo()
        print_table(RECORD_HEADINGS, result.record_rows())

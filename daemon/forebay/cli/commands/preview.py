"""`forebay preview`."""

from pathlib import Path
from typing import Any

import click

from forebay.cli.derived import command_for
from forebay.cli.output import print_outcome
from forebay.cli.running import config_option, json_option, operate
from forebay.config import proposals
from forebay.operations.actions.preview import preview
from forebay.operations.context import Context
from forebay.operations.declaration import Result


@command_for(preview, "preview", without=["proposal"])
@click.option(
    "--with",
    "proposal",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A changed configuration, or only its changed tables. Shows what it would alter.",
)
@config_option
@json_option
def command(proposal: Path | None, config_path: Path, as_json: bool, **arguments: Any) -> None:
    async def run(context: Context) -> Result:
        return await preview(
            context, proposed=proposals.from_file(context.config, proposal) if proposal else None, **arguments
        )

    print_outcome(operate(config_path, run), as_json)

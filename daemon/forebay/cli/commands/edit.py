from pathlib import Path
from typing import Any

import click

from forebay.cli.options import config_option, identifier, json_option
from forebay.cli.output import print_result
from forebay.cli.running import operate
from forebay.model import exact_json
from forebay.operations.actions.corrections import edit


def assignment(text: str) -> tuple[str, Any]:
    name, is_assignment, value = text.partition("=")
    if not is_assignment or not name.removesuffix(":"):
        raise ValueError("expected FIELD=TEXT or FIELD:=JSON")
    if not name.endswith(":"):
        return name, value
    try:
        return name[:-1], exact_json.loads(value)
    except (ValueError, RecursionError):
        raise ValueError(f"what follows {name}= is not JSON") from None


@click.command("edit")
@click.argument("id_or_key", metavar="ID", type=identifier)
@click.argument("changes", metavar="FIELD=VALUE...", type=assignment, nargs=-1)
@click.option("--remove", metavar="FIELD", multiple=True, help="Take this field out.")
@config_option
@json_option
def command(
    id_or_key: str, changes: tuple[tuple[str, Any], ...], remove: tuple[str, ...], config_path: Path, as_json: bool
) -> None:
    """Correct a submission. The original is kept, and waiting deliveries use the correction.

    FIELD:=JSON sets a number, a list or the like.
    """
    if not changes and not remove:
        raise click.UsageError("give FIELD=VALUE, or --remove")
    edited = operate(config_path, lambda context: edit(context, id_or_key, dict(changes), remove))
    print_result(edited, edited.summary(), as_json)

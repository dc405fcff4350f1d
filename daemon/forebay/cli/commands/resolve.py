from pathlib import Path

import click

from forebay.cli.options import config_option, identifier, json_option
from forebay.cli.output import print_result
from forebay.cli.running import operate
from forebay.operations.actions.controls import Decision, resolve
from forebay.operations.actions.corrections import unresolve
from forebay.operations.formatting import count


@click.command("resolve")
@click.argument("ids", metavar="KEY...", type=identifier, nargs=-1, required=True)
@click.option(
    "--as",
    "decision",
    type=click.Choice(["delivered", "resend", "cancelled"]),
    help="It is at the destination; it is not, so send it; or it is no longer wanted.",
)
@click.option("--undo", is_flag=True, help="Take back --as delivered: it is dead again.")
@click.option("--destination", help="Which delivery is meant, if KEY is a submission's id.")
@config_option
@json_option
def command(
    ids: tuple[str, ...],
    decision: Decision | None,
    undo: bool,
    destination: str | None,
    config_path: Path,
    as_json: bool,
) -> None:
    """Decide on dead deliveries by hand, such as those held as unclear."""
    if undo == (decision is not None):
        raise click.UsageError("give either --as or --undo")
    if decision:
        number = operate(config_path, lambda context: resolve(context, ids, destination, decision))
        print_result({"resolved": number}, f"Resolved {count(number)} as {decision}.", as_json)
    else:
        number = operate(config_path, lambda context: unresolve(context, ids, destination))
        print_result({"unresolved": number}, f"Dead again: {count(number)}.", as_json)

from pathlib import Path

import click

from forebay.cli.options import address_argument, config_option, json_option
from forebay.cli.output import print_result
from forebay.cli.running import operate
from forebay.operations.actions.consent import opt_in


@click.command("opt-in")
@address_argument
@config_option
@json_option
def command(email: str, config_path: Path, as_json: bool) -> None:
    """Lift a person's opt-out in Forebay. No CRM or audience is resubscribed."""
    changed = operate(config_path, lambda context: opt_in(context, email, "the command line"))
    sentence = "Opted in. CRMs and audiences keep their own opt-outs." if changed else "There was no opt-out to lift."
    print_result({"opted_out": False, "changed": changed}, sentence, as_json)

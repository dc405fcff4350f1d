from pathlib import Path

import click

from forebay.cli.options import address_argument, config_option, json_option
from forebay.cli.output import print_result
from forebay.cli.running import operate
from forebay.operations.actions.consent import opt_out


@click.command("opt-out")
@address_argument
@config_option
@json_option
def command(email: str, config_path: Path, as_json: bool) -> None:
    """Stop all marketing to a person, and tell the CRMs and audiences that know them.

    Repeating it sends whatever has not arrived.
    """
    result = operate(config_path, lambda context: opt_out(context, email, "the command line"))
    sentence = "Opted out." if result.changed else "Already opted out."
    if result.sent_again:
        sentence += f" Sent it again to {', '.join(result.sent_again)}, where it had not arrived."
    print_result({"opted_out": True, **result._asdict()}, sentence, as_json)

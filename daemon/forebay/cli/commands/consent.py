from pathlib import Path

import click

from forebay.cli.options import address_argument, config_option, json_option
from forebay.cli.output import print_result, print_table
from forebay.cli.running import operate
from forebay.operations.actions.consent import consent_record


@click.command("consent")
@address_argument
@config_option
@json_option
def command(email: str, config_path: Path, as_json: bool) -> None:
    """Show a person's consents, opt-outs and opt-ins."""
    record = operate(config_path, lambda context: consent_record(context, email))
    print_result(record, "Opted out." if record["opted_out"] else "Not opted out.", as_json)
    if record["history"] and not as_json:
        headings = ["When", "What", "Source", "Form", "Field", "Submission"]
        print_table(headings, [list(event.values()) for event in record["history"]])

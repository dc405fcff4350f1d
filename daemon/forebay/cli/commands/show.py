from pathlib import Path

import click

from forebay.cli.options import config_option, identifier, json_option
from forebay.cli.output import print_json, print_table
from forebay.cli.running import operate
from forebay.model.answers import as_text
from forebay.operations.actions.history import reveal, show
from forebay.operations.formatting import moment, printable, transcript

_COLUMNS = ("at", "outcome", "status", "duration_ms", "cause")


@click.command("show")
@click.argument("id_or_key", metavar="ID", type=identifier)
@click.option(
    "--reveal", "revealing", is_flag=True, help="With its values, and what its destinations said. This is audited."
)
@config_option
@json_option
def command(id_or_key: str, revealing: bool, config_path: Path, as_json: bool) -> None:
    """Show one submission's history. ID is its id, or a delivery's key."""
    submission = operate(config_path, lambda context: (reveal if revealing else show)(context, id_or_key))
    if as_json:
        print_json(submission)
        return
    print_table(["submission", "form", "received"], [[submission[key] for key in ("id", "form", "received_at")]])
    if submission["erased"]:
        click.echo("\nIts data has been erased.")
    if submission["quarantine"]:
        click.echo(f"\nIn quarantine ({submission['quarantine']}); `forebay release` sends it on.")
    if submission.get("data"):
        click.echo(printable("".join(f"\n{name}: {as_text(value)}" for name, value in submission["data"].items())))
    for version in submission.get("earlier_versions", ()):
        click.echo(printable(f"\nBefore {version['by']} edited it at {moment(version['replaced_at'])}:"))
        click.echo(printable("\n".join(f"{name}: {as_text(value)}" for name, value in version["data"].items())))
    for delivery in submission["deliveries"]:
        reason = f" ({why})" if (why := delivery["reason"] or delivery["waiting_for"]) else ""
        click.echo(f"\n{delivery['destination']}: {delivery['state']}{reason}, key {delivery['key']}")
        for name, why in delivery["left_out"].items():
            click.echo(f"Left out {name}: {why}.")
        if delivery["kept"]:
            click.echo(f"Kept the destination's own {', '.join(delivery['kept'])}.")
        if delivery["history"]:
            print_table(_COLUMNS, ([attempt[column] for column in _COLUMNS] for attempt in delivery["history"]))

        for step in filter(transcript, delivery["history"]):
            click.echo(f"\n{step['outcome']} at {step['at']:%H:%M:%S}Z:\n{transcript(step)}")
        for name, value in (delivery.get("result") or {}).items():
            if value is not None:
                click.echo(printable(f"{name}: {as_text(value)}"))

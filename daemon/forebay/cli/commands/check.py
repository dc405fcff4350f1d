from pathlib import Path

import click

from forebay.cli.options import config_option, json_option
from forebay.cli.output import print_json
from forebay.config.load import load_offline
from forebay.config.renames import GROUPS
from forebay.operations.formatting import count
from forebay.operations.status.runbook import runbook


@click.command("check")
@click.option(
    "--live", is_flag=True, help="Instead, try the database, the broker and every integration. Stores nothing."
)
@config_option
@json_option
def command(live: bool, config_path: Path, as_json: bool) -> None:
    """Validate the configuration, and print the settings in effect."""
    if live:
        from forebay.cli.live import report_live

        report_live(config_path, as_json)
        return
    config = load_offline(config_path)
    names = {group: list(getattr(config, group)) for group in GROUPS}
    sections = runbook(config, config_path)
    if as_json:
        print_json({"valid": True, **names, "runbook": sections})
        return
    summary = ", ".join(count(len(members), group[:-1], group) for group, members in names.items())
    click.echo(f"{config_path} is valid: {summary}.")
    for title, settings in sections.items():
        click.secho(f"\n{title}", bold=True)
        width = max(map(len, settings))
        for name, value in settings.items():
            click.echo(f"  {name:{width}}  {value}")

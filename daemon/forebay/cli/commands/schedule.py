from datetime import datetime
from pathlib import Path

import click

from forebay.cli.options import config_option, json_option
from forebay.cli.output import print_json, print_result, print_table
from forebay.cli.running import operate
from forebay.operations.actions.schedules import run_schedule, schedules, set_schedule_paused


@click.group("schedule")
def command() -> None:
    """List schedules, run one now, or pause one."""


@command.command("list")
@config_option
@json_option
def list_(config_path: Path, as_json: bool) -> None:
    """Show each schedule's next tick and last run."""
    found = operate(config_path, schedules)
    if as_json:
        print_json(found)
        return
    print_table(
        ["schedule", "next", "last", "batch", "failing"],
        (
            [name, _utc(each["next_tick"]) or "paused", _utc(each["last_tick"]), each["last_batch_id"], each["failure"]]
            for name, each in found.items()
        ),
    )


@command.command()
@click.argument("name")
@config_option
@json_option
def run(name: str, config_path: Path, as_json: bool) -> None:
    """Run a schedule now, even if it is paused. Returns once its items are stored."""
    batch_id = operate(config_path, lambda context: run_schedule(context, name))
    print_result({"batch_id": batch_id}, f"Ran {name}: {f'batch {batch_id}' if batch_id else 'no items'}.", as_json)


@command.command()
@click.argument("name")
@config_option
def pause(name: str, config_path: Path) -> None:
    """Skip a schedule's ticks. Items that it has already submitted are still delivered."""
    operate(config_path, lambda context: set_schedule_paused(context, name, True))
    click.echo(f"Paused {name}.")


@command.command()
@click.argument("name")
@config_option
def resume(name: str, config_path: Path) -> None:
    """Run a paused schedule again, from its next tick."""
    operate(config_path, lambda context: set_schedule_paused(context, name, False))
    click.echo(f"Resumed {name}.")


def _utc(at: datetime | None) -> str | None:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC" if at else None

"""Sending deliveries again, deciding on dead deliveries, and backfilling."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import rich.progress
from rich.console import Console

from forebay.cli.derived import command_for
from forebay.cli.output import print_json, print_outcome
from forebay.cli.running import config_option, json_option, operate
from forebay.model.states import State
from forebay.operations.actions import controls
from forebay.operations.actions import replay as replaying
from forebay.operations.declaration import Result
from forebay.operations.status.renames import LooksRenamed


def _with_progress_bar(send_again: Callable[..., Any]) -> click.Command:
    @command_for(send_again, send_again.__name__)
    @click.option("--wait/--no-wait", default=True, help="Wait until every delivery has ended.")
    @config_option
    @json_option
    def command(wait: bool, config_path: Path, as_json: bool, **arguments: Any) -> None:
        """The operation is stored, and continues if this command is interrupted. See `forebay bulk`."""
        console = Console(stderr=True)
        is_shown = console.is_terminal and not arguments["dry_run"]
        with rich.progress.Progress(console=console, transient=True, disable=not is_shown) as bar:
            task = bar.add_task("Sending", total=None)

            def show(now: Result) -> None:
                bar.update(task, total=now["queued"], completed=now["queued"] - now["states"][State.PENDING])

            try:
                result = operate(config_path, partial(send_again, on_progress=show if wait else None, **arguments))
            except KeyboardInterrupt:
                if not arguments["dry_run"]:
                    click.echo("If it had begun, it continues. See `forebay bulk list` and `bulk cancel`.", err=True)
                raise
        print_outcome(result, as_json)
        if not as_json:
            for request in result["requests"]:
                print_json(request)
            if result["id"] and result["left"]:
                click.echo(f"`forebay bulk show`, `bulk continue` and `bulk cancel` take its id: {result['id']}")
        if result["stopped"] or result["is_on_trial"] or result["states"][State.DEAD]:
            raise SystemExit(1)

    return command


replay = _with_progress_bar(replaying.replay)
resend = _with_progress_bar(replaying.resend)


@command_for(controls.resolve)
@click.option("--undo", is_flag=True, help="Undo --as delivered: the delivery is dead again.")
@config_option
@json_option
def resolve(decision: controls.Decision | None, undo: bool, config_path: Path, as_json: bool, **arguments: Any) -> None:
    if undo == (decision is not None):
        raise click.UsageError("give either --as or --undo")
    record_id = arguments.pop("record_id")
    if undo and record_id:
        raise click.UsageError("--record-id needs --as delivered")
    decide = partial(controls.resolve, decision=decision, record_id=record_id) if decision else controls.unresolve
    print_outcome(operate(config_path, partial(decide, **arguments)), as_json)


@command_for(controls.backfill)
@config_option
@json_option
def backfill(config_path: Path, as_json: bool, **arguments: Any) -> None:
    run = partial(controls.backfill, **arguments)
    try:
        result = operate(config_path, run)
    except LooksRenamed as doubt:
        if not sys.stdin.isatty():
            raise LooksRenamed(f"{doubt}. Nothing was queued; --yes sends them anyway") from None
        click.confirm(f"{doubt}.\nSend them anyway?", abort=True, err=True)
        result = operate(config_path, partial(run, even_if_renamed=True))
    print_outcome(result, as_json)

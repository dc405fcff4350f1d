"""What `replay` and `resend` share: a dry run, or a small batch and then the rest."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import rich.progress
from rich.console import Console

from forebay.cli.options import config_option, dry_run_option, duration, json_option, selection_options
from forebay.cli.output import print_json, print_result
from forebay.cli.running import operate
from forebay.ledger.submissions.selection import Selection
from forebay.model.states import State
from forebay.operations.actions.replay import PREVIEWS, TRIAL, TRIAL_TIMEOUT_S, Progress, Replay
from forebay.operations.context import Context
from forebay.operations.formatting import count

_OPTIONS = (
    selection_options,
    click.option("--limit", type=click.IntRange(1), help="Send at most this many, oldest first."),
    click.option(
        "--first", type=click.IntRange(0), default=TRIAL, show_default=True, help="The size of the first batch."
    ),
    click.option(
        "--timeout",
        type=duration,
        default=f"{TRIAL_TIMEOUT_S}s",
        show_default=True,
        help="How long the first may take.",
    ),
    click.option("--wait/--no-wait", default=True, help="Follow the rest until it has all ended."),
    dry_run_option,
    config_option,
    json_option,
)


def replay_options(command: Callable[..., None]) -> Callable[..., None]:
    """The keyword arguments of `send_again`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def send_again(
    begin: Callable[[Context], Replay],
    reasons: Sequence[str] = (),
    *,
    selection: Selection,
    limit: int | None,
    first: int,
    timeout: float,
    wait: bool,
    dry_run: bool,
    config_path: Path,
    as_json: bool,
) -> None:
    async def job(context: Context) -> tuple[Progress, list[dict[str, Any]]]:
        replay = begin(context)
        tickets, progress = await replay.select(selection, reasons, limit)
        if dry_run:
            return progress, [await replay.preview(ticket) for ticket in tickets[:PREVIEWS]]
        console = Console(stderr=True)
        with rich.progress.Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("Sending", total=progress.matched)
            await replay.run(
                tickets,
                progress,
                trial=first,
                trial_timeout_s=timeout,
                wait=wait,
                on_progress=lambda now: bar.update(task, completed=now.replayed - now.waiting),
            )
        return progress, []

    progress, previews = operate(config_path, job)
    print_result(progress.report() | {"requests": previews}, _summary(progress, dry_run), as_json)
    if not as_json:
        for preview in previews:
            print_json(preview)
    if progress.stopped or progress.states[State.DEAD]:
        raise SystemExit(1)


def _summary(progress: Progress, dry_run: bool) -> str:
    if dry_run:
        lines = [f"Would {progress.verb} {count(progress.matched)}."]
    else:
        states = ", ".join(f"{number:,} {state}" for state, number in progress.states.items())
        lines = [f"{progress.so_far()}{f': {states}' if states else ''}."]
    if progress.stopped:
        lines.append(f"Stopped: {progress.stopped}")
    if progress.skipped_unclear:
        lines.append(
            f"Left out {progress.skipped_unclear:,} unclear, which may have been delivered. "
            "Use `forebay resolve`, or --reason unclear."
        )
    return "\n".join(lines)

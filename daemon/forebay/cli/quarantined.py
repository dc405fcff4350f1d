"""What the commands that act on the quarantine share."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from forebay.cli.options import identifier, selection_options
from forebay.ledger.submissions.selection import Selection
from forebay.model.reports import QUARANTINE_REASONS

reason_option = click.option("--reason", type=click.Choice(QUARANTINE_REASONS))


def choosing_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command a `selection` and a `reason`. Anything but a list of ids takes `--all`."""

    @click.argument("named", metavar="[ID]...", type=identifier, nargs=-1)
    @click.option("--all", "everything", is_flag=True, help="All that match the filters.")
    @reason_option
    @selection_options
    @functools.wraps(command)
    def with_choice(named: tuple[str, ...], everything: bool, selection: Selection, **others: Any) -> None:
        if not (ids := (*named, *(selection.ids or ()))) and not everything:
            raise click.UsageError("Say which: give ids, or --all.")
        command(selection=replace(selection, ids=ids or None), **others)

    return with_choice

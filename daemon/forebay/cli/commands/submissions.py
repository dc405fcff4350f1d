"""Showing, correcting, exporting, releasing and discarding submissions."""

import os
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import click

from forebay.cli.derived import command_for
from forebay.cli.output import print_json, print_outcome, print_table
from forebay.cli.running import config_option, json_option, operate
from forebay.model import exact_json
from forebay.model.answers import as_text
from forebay.model.errors import ForebayError
from forebay.operations.actions import corrections, history, quarantine
from forebay.operations.actions import export as exporting
from forebay.operations.arguments import Filters, identifier
from forebay.operations.context import Context
from forebay.operations.formatting import count, moment, printable, transcript

_ATTEMPT_COLUMNS = ("at", "outcome", "status", "duration_ms", "cause")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


@command_for(history.show)
@click.option("--reveal", is_flag=True, help="Add its values and its destinations' replies. This is audited.")
@config_option
@json_option
def show(id_or_key: str, reveal: bool, config_path: Path, as_json: bool) -> None:
    submission = operate(config_path, partial(history.reveal if reveal else history.show, id_or_key=id_or_key))
    if as_json:
        print_json(submission)
        return
    print_table(["submission", "form", "received"], [[submission[key] for key in ("id", "form", "received_at")]])
    if submission["erased"]:
        click.echo("\nIts data has been erased.")
    if submission["quarantine"]:
        click.echo(f"\nIn quarantine ({submission['quarantine']}); `forebay release` delivers it.")
    if submission.get("data"):
        click.echo(printable("".join(f"\n{name}: {as_text(value)}" for name, value in submission["data"].items())))
    for version in submission.get("earlier_versions", ()):
        click.echo(printable(f"\nBefore {version['by']} edited it at {moment(version['replaced_at'])}:"))
        click.echo(printable("\n".join(f"{name}: {as_text(value)}" for name, value in version["data"].items())))
    for delivery in submission["deliveries"]:
        reason = f" ({why})" if (why := delivery["reason"] or delivery["waiting_for"]) else ""
        click.echo(f"\n{delivery['destination']}: {delivery['state']}{reason}, key {delivery['key']}")
        if delivery["correction"]:
            click.echo(delivery["correction"])
        for name, why in delivery["left_out"].items():
            click.echo(f"Left out {name}: {why}.")
        if delivery["kept"]:
            click.echo(f"Kept the destination's own {', '.join(delivery['kept'])}.")
        if delivery["history"]:
            print_table(
                _ATTEMPT_COLUMNS, ([attempt[column] for column in _ATTEMPT_COLUMNS] for attempt in delivery["history"])
            )

        for attempt in filter(transcript, delivery["history"]):
            click.echo(f"\n{attempt['outcome']} at {moment(attempt['at'])}:\n{transcript(attempt)}")
        for name, value in (delivery.get("result") or {}).items():
            if value is not None:
                click.echo(printable(f"{name}: {as_text(value)}"))


def assignment(text: str) -> tuple[str, Any]:
    name, is_assignment, value = text.partition("=")
    if not is_assignment or not name.removesuffix(":"):
        raise ValueError("expected FIELD=TEXT or FIELD:=JSON")
    if not name.endswith(":"):
        return name, value
    try:
        return name[:-1], exact_json.loads(value)
    except (ValueError, RecursionError):
        raise ValueError(f"what follows {name}= is not JSON") from None


@command_for(corrections.edit, without=["changes"])
@click.argument("changes", metavar="FIELD=VALUE...", type=assignment, nargs=-1)
@config_option
@json_option
def edit(changes: tuple[tuple[str, Any], ...], config_path: Path, as_json: bool, **arguments: Any) -> None:
    """FIELD:=JSON sets a number, a list or any other JSON value."""
    if not changes and not arguments["remove"]:
        raise click.UsageError("give FIELD=VALUE, or --remove")
    for name, times in Counter([*(name for name, _ in changes), *set(arguments["remove"])]).items():
        if times > 1:
            raise click.UsageError(f"{name!a} is given twice; for several values, use FIELD:=JSON with a list")
    print_outcome(operate(config_path, partial(corrections.edit, changes=dict(changes), **arguments)), as_json)


@command_for(exporting.export)
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), help="By default, standard output.")
@config_option
def export(kind: exporting.Format | None, output: Path | None, config_path: Path, **arguments: Any) -> None:
    by_suffix: exporting.Format = "jsonl" if output and output.suffix.lower() in _JSON_SUFFIXES else "csv"

    async def write(context: Context) -> None:
        result = await exporting.export(context, kind=kind or by_suffix, **arguments)
        with _create(output) if output else nullcontext(sys.stdout.buffer) as out:
            async for chunk in result.chunks():
                out.write(chunk)
            out.flush()
        click.echo(f"Exported {count(result.written, 'submission', 'submissions')}.", err=True)
        if result.damaged:
            raise ForebayError(f"these were left out, since their data is damaged: {', '.join(sorted(result.damaged))}")

    operate(config_path, write)


def _create(path: Path) -> BinaryIO:
    """Create an export file that only its owner may read, because it will hold unencrypted lead data."""
    try:
        return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))
    except OSError as error:
        raise ForebayError(f"cannot write {path}: {error.strerror}") from None


def _quarantine_command(decide: Callable[..., Any]) -> click.Command:
    """Build a command that releases or discards quarantined submissions.

    The user must give either ids or `--all`, even with a filter.
    """

    @command_for(decide, decide.__name__)
    @click.argument("named", metavar="[ID]...", type=identifier, nargs=-1)
    @config_option
    @json_option
    def command(named: tuple[str, ...], selection: Filters, config_path: Path, as_json: bool, **arguments: Any) -> None:
        if not (ids := (*named, *(selection.ids or ()))) and not arguments["everything"]:
            raise click.UsageError("Say which submissions: give ids, or --all.")
        selection = replace(selection, ids=ids or None)
        print_outcome(operate(config_path, partial(decide, selection=selection, **arguments)), as_json)

    return command


release = _quarantine_command(quarantine.release)
discard = _quarantine_command(quarantine.discard)

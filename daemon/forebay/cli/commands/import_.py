import asyncio
import codecs
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import click
from rich.console import Console
from rich.progress import Progress

from forebay.cli.output import print_json
from forebay.cli.running import config_option, dry_run_option, json_option, shell_user
from forebay.client import Client, Unreachable
from forebay.config.load import load_offline
from forebay.config.section import parse_url
from forebay.config.settings import Config
from forebay.config.units import format_duration
from forebay.importer.dry_run import predict
from forebay.importer.items import items_of, read_rows
from forebay.importer.rows import BadRow, Reading
from forebay.importer.sending import follow, send_items
from forebay.model.batches import storable
from forebay.model.errors import ConfigError, ForebayError
from forebay.operations.formatting import count
from forebay.operations.names import require_name
from forebay.operations.unanswered import describe_unanswered

_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def encoding(name: str) -> str:
    try:
        "".encode(name)
        return codecs.lookup(name).name
    except LookupError:
        raise ValueError('expected an encoding such as "utf-8" or "cp1250"') from None


def url(text: str) -> str:
    return str(parse_url(text, "https", "http"))


@click.command("import")
@click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--form", "form_name", required=True, help="The form that takes the rows.")
@click.option("--id-column", help="The column that identifies a row. By default, a row is identified by its content.")
@click.option("--only", multiple=True, metavar="DESTINATION", help="Deliver only to this destination.")
@click.option("--overwrite", is_flag=True, help="Replace a CRM's values. Otherwise only empty fields are filled.")
@click.option("--wait", is_flag=True, help="Wait until every delivery has ended.")
@click.option("--sheet", help="The sheet of a workbook that has several.")
@click.option("--header-line", type=click.IntRange(1), help="The line with the column names, if it is not found.")
@click.option("--encoding", type=encoding, help="The file's encoding, if it is detected wrongly.")
@click.option("--url", "base_url", type=url, help="The daemon's URL. The default comes from server.listen.")
@dry_run_option
@config_option
@json_option
def command(
    path: Path,
    form_name: str,
    id_column: str | None,
    only: tuple[str, ...],
    overwrite: bool,
    wait: bool,
    base_url: str | None,
    dry_run: bool,
    config_path: Path,
    as_json: bool,
    **how_to_read: Any,
) -> None:
    """Submit each row of a CSV, TSV, xlsx, JSON or JSON Lines file. A second run creates no duplicates."""
    config = load_offline(config_path)  # no database is needed, since the import goes through the daemon's API
    require_name("form", form_name, config.forms)
    form, only = config.forms[form_name], tuple(dict.fromkeys(name for each in only for name in each.split(",")))
    for name in only:
        require_name(f"destination of {form_name} named", name, form.destinations)
        for earlier in set(config.destinations[name].after).difference(only):
            raise ConfigError(f'"{name}" comes after "{earlier}", so --only must name both')
    reading = Reading(form.field_names, **how_to_read)
    console, rejections = Console(stderr=True), _Rejections(keep=as_json)

    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar, _open(path, bar) as file:
        items = items_of(read_rows(file, path, reading, config.limits), id_column)
        if dry_run:
            report = asyncio.run(predict(config, form_name, items, only or form.destinations, rejections.add))
        else:
            client, imported = _client(config, base_url), {"file": storable(path.name), "by": shell_user().name}
            tally = send_items(client, form_name, items, only, rejections.add, overwrite=overwrite, imported=imported)
            report = {"received": tally.received, "duplicates": tally.duplicates, "batch_ids": tally.batch_ids}
            if only and tally.duplicates:
                reading.notes.append("Rows that were already there got no new delivery; `forebay backfill` adds one.")
            if wait:
                task = bar.add_task("Delivering", total=tally.received * len(only or form.destinations))
                report["destinations"], report["kept"] = follow(
                    client, tally.batch_ids, lambda n: bar.update(task, completed=n)
                )

    if not (overwrite or wait) and any(config.destinations[name].crm for name in only or form.destinations):
        reading.notes.append("At a CRM or audience, this import fills only empty fields; --overwrite replaces values.")
    # "broken" rows are not rejected: a real import stores them, and they fail at delivery.
    rejected = rejections.count - report.get("broken", 0)
    report |= {"rejected": rejected, "errors": rejections.report(), "notes": reading.notes, "dry_run": dry_run}
    if not any(report.get(each) for each in ("rows", "received", "duplicates", "rejected")):
        raise ForebayError(f"{path} has no rows")
    if as_json:
        print_json(report)
    else:
        for note in reading.notes:
            click.echo(note)
        _print_dry_run(report, config) if dry_run else _print_outcome(report)
    if rejections.count or any(each.get("dead") for each in report.get("destinations", {}).values()):
        raise SystemExit(1)


class _Rejections:
    """Counts bad rows. Prints each one at once, or keeps it for a JSON report."""

    def __init__(self, *, keep: bool) -> None:
        self.count = 0
        self._kept: list[BadRow] | None = [] if keep else None

    def add(self, row: BadRow) -> None:
        self.count += 1
        if self._kept is None:
            click.echo(f"line {row.line}: {row.error}", err=True)
        else:
            self._kept.append(row)

    def report(self) -> list[dict[str, Any]]:
        return [row._asdict() for row in sorted(self._kept or ())]


@contextmanager
def _open(path: Path, bar: Progress) -> Iterator[BinaryIO]:
    if not path.is_file():
        raise ConfigError(f"{path} is not a regular file; save the rows to one first")
    try:
        with bar.open(path, "rb", description="Reading") as file:
            yield file
    except UnicodeError:
        raise ForebayError(f"{path} ends in the middle of a character, or needs another --encoding") from None
    except Unreachable as error:
        raise ForebayError(f"{error}; once `forebay serve` runs, import again: nothing will be doubled") from None


def _client(config: Config, base_url: str | None) -> Client:
    if not config.security.api_tokens:
        raise ConfigError("import goes through the batch API, which needs security.api_tokens")
    listen, limits = config.server.listen, config.limits
    return Client(
        base_url or f"http://{listen._replace(host=_LOOPBACK.get(listen.host, listen.host))}",
        config.security.api_tokens[0].get_secret_value(),
        batch_items=limits.batch_items,
        batch_bytes=limits.batch_size // 4,
    )


def _print_outcome(report: dict[str, Any]) -> None:
    received, duplicates, rejected = (report[each] for each in ("received", "duplicates", "rejected"))
    click.echo(f"Imported {count(received, 'row', 'rows')}; {duplicates:,} already there, {rejected:,} rejected.")
    destinations: dict[str, Counter[str]] = report.get("destinations", {})
    for name, states in destinations.items():
        click.echo(f"{name}: {', '.join(f'{number:,} {state}' for state, number in states.items())}")
    for name, number in report.get("kept", {}).items():
        click.echo(f"{name}: left {count(number, 'value as it was', 'values as they were')}.")


def _print_dry_run(report: dict[str, Any], config: Config) -> None:
    click.echo(f"Columns: {', '.join(map(repr, report['columns']))}")
    click.echo(f"Would import {count(report['rows'], 'row', 'rows')} and reject {report['rejected']:,}.")
    if report["broken"]:
        click.echo(f"{count(report['broken'], 'row', 'rows')} would break at a destination.")
    if report["quarantined"]:
        click.echo(f"{count(report['quarantined'], 'row', 'rows')} would be held in quarantine by quarantine_when.")
    for each in report["never_answered"]:
        click.echo(describe_unanswered(each, "row"))
    for name, outlook in report["destinations"].items():
        duration_s = outlook["duration_s"]
        speed = "with no quota" if duration_s is None else f"taking at least {format_duration(duration_s)} at its quota"
        click.echo(f"\n{name}: {count(outlook['deliveries'])}, {speed}.")
        if outlook["exceeds_max_age"]:
            max_age = format_duration(config.destinations[name].max_age)
            click.echo(f"That exceeds its max_age of {max_age}, so the last rows would expire. Raise it first.")
        if outlook["example"]:
            print_json(outlook["example"])

"""`forebay status`."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from forebay.cli.output import print_json, print_table
from forebay.cli.running import config_option, json_option, operate
from forebay.config.load import load
from forebay.config.settings import Config
from forebay.model.errors import ForebayError, LedgerUnavailable
from forebay.model.findings import Severity
from forebay.model.local_time import zone
from forebay.model.states import State
from forebay.operations.actions.overview import describe_spool, overview, with_alerts
from forebay.operations.context import Context
from forebay.operations.formatting import ago, clears_in, count, pace, roughly, waits
from forebay.operations.status.declared import current_config, declared_table
from forebay.operations.status.report import Status

_WATCH_S = 2
_COLOURS = {Severity.BAD: "red", Severity.WARN: "yellow", Severity.GOOD: "green"}


@click.command("status")
@click.option("--watch", is_flag=True, help=f"Repeat every {_WATCH_S} seconds, until Ctrl-C.")
@config_option
@json_option
def command(watch: bool, config_path: Path, as_json: bool) -> None:
    """Show each destination's backlog, what limits it, and when it will clear.

    Exits 1 if deliveries are stranded, as after a rename without previous_names.
    """

    async def show(context: Context) -> None:
        report = await overview(context)
        if report["database_fault"]:
            report["spool"]["note"] = await _describe_spool(context.config)
        if as_json:
            print_json(report, one_line=watch)
        else:
            if watch:
                click.clear()
            _print(report)
        if report["stranded"] and not watch:
            raise click.exceptions.Exit(1)

    async def follow(context: Context) -> None:
        while True:
            try:
                await show(replace(context, config=await current_config(context.config, context.ledger)))
            except LedgerUnavailable as outage:
                click.echo(f"{outage}. {await _describe_spool(context.config)}", err=True)
            await asyncio.sleep(_WATCH_S)

    try:
        with suppress(KeyboardInterrupt):
            operate(config_path, follow if watch else show)
    except LedgerUnavailable as outage:
        raise ForebayError(f"{outage}. {asyncio.run(_describe_spool(load(config_path)))}") from None


async def _describe_spool(config: Config) -> str:
    from forebay.telemetry import logs  # slow to import, and needed only while PostgreSQL is unavailable

    logs.configure("error")
    return await describe_spool(config)


def _print(report: Status) -> None:
    submissions = count(report["submissions"], "submission", "submissions")
    held = f", {report['quarantined']:,} in quarantine" if report["quarantined"] else ""
    click.echo(f"{submissions}{held}; {count(len(report['instances']), 'instance', 'instances')} running")
    click.secho(f"{report['verdict']['headline']}.\n", fg=_COLOURS[report["verdict"]["tone"]], bold=True)
    print_table(
        ["form", "received", f"today ({zone()})", "last"],
        (
            [name, report["forms"][name], each["today"], each["last_at"] and ago(each["last_at"])]
            for name, each in report["received"].items()
        ),
    )
    click.echo()
    print_table(
        ["destination", *State, "in", "out", "oldest", "clears in", "today", "last", "state"],
        (
            [
                name,
                *(each[state] for state in State),
                pace(each["arrival_per_s"]),
                pace(each["delivered_per_s"]),
                roughly(each["oldest_age_s"]) if each["oldest_age_s"] else None,
                clears_in(each),
                each["delivered_today"],
                each["last_delivered_at"] and ago(each["last_delivered_at"]),
                each["diagnosis"] and each["diagnosis"].label,
            ]
            for name, each in report["destinations"].items()
        ),
    )
    _print_waits(report)
    click.echo()
    print_table(
        ["integration", "state", "quota used", "slots", "owner"],
        (
            [
                name,
                each["limited_by"].label,
                ", ".join(f"{quota['used']:.0%} of {quota['rate']}" for quota in each["quotas"]) or None,
                each.get("workers"),
                each["owner"],
            ]
            for name, each in report["integrations"].items()
        ),
    )
    if report["declared_jobs"]:
        click.echo()
        print_table(*declared_table(report["declared_jobs"]))
    lines = [
        (f"Alert for {alert['owner']}: {finding}" if alert else str(finding), _COLOURS[finding.severity])
        for finding, alert in with_alerts(report)
    ]
    resolving = (each for each in report["alerts"] if each["is_clearing"])
    lines += [(f"Alert for {each['owner']} (resolving): {each['summary']}", "green") for each in resolving]
    lines += [(note, "yellow")] if (note := report["spool"].get("note")) else []
    if lines:
        click.echo("\n" + "\n".join(click.style(text, fg=colour) for text, colour in lines))


def _print_waits(report: Status) -> None:
    destinations = report["destinations"].items()
    if lines := [f"Waiting at {name}: {'; '.join(waits(each))}." for name, each in destinations if each["waiting_for"]]:
        click.echo("\n" + "\n".join(lines))
    if rows := [
        [name, p["id"], p["waiting"], p["submission"]] for name, each in destinations for p in each["partitions"]
    ]:
        click.echo()
        print_table(["destination", "busiest partitions", "waiting", "one of its submissions"], rows)

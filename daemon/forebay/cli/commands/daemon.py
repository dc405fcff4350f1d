"""Setting up, checking, running and rehearsing the daemon.

Each command imports its own heavy modules, so that the other commands and `--help` start quickly.
"""

import asyncio
import signal
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
import structlog
import uvloop

from forebay.cli.output import print_json, print_table
from forebay.cli.running import config_option, json_option
from forebay.config.fields_read import likely_mistakes
from forebay.config.load import check_for_local, load, load_offline
from forebay.config.previous_names import GROUPS
from forebay.config.starter import write_starter
from forebay.config.units import format_duration
from forebay.local.addresses import data_folder
from forebay.model.errors import ConfigError, ForebayError
from forebay.operations.arguments import duration
from forebay.operations.formatting import count
from forebay.telemetry import logs

if TYPE_CHECKING:
    from forebay.config.settings import Config
    from forebay.rehearsal.drill.verdict import Verdict


@click.command("init")
@config_option
def init(config_path: Path) -> None:
    """Write a starter configuration with fresh secrets."""
    write_starter(config_path)
    click.echo(f"Wrote {config_path}, which holds your keys. To try it, run `forebay serve --local`.")
    click.echo("To use your own PostgreSQL and RabbitMQ, set their URLs in it and leave out --local.")


@click.command("check")
@click.option(
    "--live",
    is_flag=True,
    help="Test the connections to the database, the broker and every integration instead. Nothing is stored.",
)
@config_option
@json_option
def check(live: bool, config_path: Path, as_json: bool) -> None:
    """Validate the configuration, and print the settings in effect."""
    if live:
        _check_live(config_path, as_json)
        return
    from forebay.operations.runbook import runbook

    config = load_offline(config_path)
    names = {group: list(getattr(config, group)) for group in GROUPS}
    sections = runbook(config, config_path)
    warnings = likely_mistakes(config.forms, config.destinations)
    if as_json:
        print_json({"valid": True, **names, "warnings": warnings, "runbook": sections})
        return
    summary = ", ".join(count(len(members), group[:-1], group) for group, members in names.items())
    click.echo(f"{config_path} is valid: {summary}.")
    for title, settings in sections.items():
        click.secho(f"\n{title}", bold=True)
        width = max(map(len, settings))
        for name, value in settings.items():
            click.echo(f"  {name:{width}}  {value}")
    if warnings:
        click.secho("\n" + "\n".join(f"Warning: {each}" for each in warnings), fg="yellow")


def _check_live(config_path: Path, as_json: bool) -> None:
    from forebay.operations.live_check import check_live

    logs.configure("error")
    checks = uvloop.run(check_live(config_path))
    passed = all(each.ok is not False for each in checks)
    if as_json:
        print_json({"valid": True, "ok": passed, "checks": [each._asdict() for each in checks]})
    else:
        verdicts = {True: "pass", False: "FAIL", None: "not checked"}
        print_table(["Check", "Result", "Detail"], [(name, verdicts[ok], detail) for name, ok, detail in checks])
    if not passed:
        raise SystemExit(1)


@click.command("schema")
def schema() -> None:
    """Print the configuration file's JSON Schema, for editors."""
    from forebay.operations.config_schema import configuration_schema

    print_json(configuration_schema())


@click.command("serve")
@click.option(
    "--local", is_flag=True, help="Also run a private PostgreSQL and RabbitMQ, with their data in ./forebay-data."
)
@click.option(
    "--processes",
    type=click.IntRange(1, 64),
    default=1,
    envvar="FOREBAY_PROCESSES",
    show_default=True,
    show_envvar=True,
    help="Run this many instances on one port, to use more cores.",
)
@config_option
def serve(local: bool, processes: int, config_path: Path) -> None:
    """Run the daemon. SIGHUP reloads it, and SIGTERM drains it."""
    with ExitStack() as servers:
        if local:
            if getattr(sys, "frozen", False):
                raise ConfigError("this executable has no --local; install the Python package with its `local` extra")
            from forebay.local.servers import private_servers

            logs.configure(check_for_local(config_path).server.log_level)
            servers.enter_context(private_servers(data_folder(config_path)))
        _serve(config_path, processes)


def _serve(config_path: Path, processes: int) -> None:
    from forebay.connectors.net.transport import use_proxy
    from forebay.daemon import service, systemd
    from forebay.daemon.processes import Parent

    config = load(config_path)
    use_proxy(config.server.outbound_proxy)
    logs.configure(config.server.log_level)
    load_again = partial(load, config_path)

    def run_instance(config: "Config", place: service.Place) -> None:
        try:
            uvloop.run(service.serve(config, load_again, place))
        except ForebayError:
            raise
        except Exception:
            # Python's default traceback would print the exception's message, which may quote a lead.
            structlog.get_logger().exception("crashed")
            raise SystemExit(1) from None

    if processes > 1:
        raise SystemExit(Parent(processes, config, load_again, run_instance).run())
    run_instance(config, service.Place(systemd.inherited_sockets()))


@click.command("drill")
@click.option(
    "--submissions",
    type=click.IntRange(1),
    help="The number of submissions in the spike. The default depends on your quotas.",
)
@click.option("--outage", type=duration, default="5s", show_default=True, help="How long the outages last.")
@click.option("--timeout", type=duration, default="10m", show_default=True, help="How long recovery may take.")
@config_option
@json_option
def drill(submissions: int | None, outage: float, timeout: float, config_path: Path, as_json: bool) -> None:
    """Rehearse a spike during outages, a crash and failing APIs, against simulators with your limits.

    It uses your PostgreSQL and RabbitMQ, under a scratch schema and prefix, and never calls a real API.
    PostgreSQL becomes unavailable only for the drill's own instances.
    """
    from forebay.rehearsal.drill.run import Drill, fitting_spike

    config = load(config_path)
    logs.configure("error")

    async def run() -> "Verdict":
        # Turn SIGTERM into SIGINT, so that the drill cleans up as it does after Ctrl-C.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, signal.raise_signal, signal.SIGINT)
        async with Drill(config, lambda line: click.echo(line, err=True)) as rehearsal:
            return await rehearsal.run(submissions or fitting_spike(config), outage, timeout)

    verdict = uvloop.run(run())
    if as_json:
        print_json({"passed": not verdict.failures, **vars(verdict)})
    else:
        _print_verdict(verdict)
    if verdict.failures:
        raise SystemExit(1)


def _print_verdict(verdict: "Verdict") -> None:
    counts = ("sent", "accepted", "delivered", "held", "lost", "doubled")
    recovery = None if verdict.recovered_in_s is None else format_duration(verdict.recovered_in_s)
    click.echo()
    print_table([*counts, "recovered in"], [[*(getattr(verdict, name) for name in counts), recovery]])
    if verdict.peaks:
        click.echo()
        print_table(["integration", "quota", "peak"], (list(each.values()) for each in verdict.peaks))
    click.echo("\n" + "\n  ".join(["FAIL" if verdict.failures else "PASS", *verdict.failures]))

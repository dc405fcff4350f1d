import asyncio
import signal
from pathlib import Path

import click
import uvloop

from forebay.cli.options import config_option, duration, json_option
from forebay.cli.output import print_json, print_table
from forebay.config.load import load
from forebay.config.units import format_duration
from forebay.rehearsal.drill.run import Drill, fitting_spike
from forebay.rehearsal.drill.verdict import Verdict
from forebay.telemetry import logs

_COUNTS = ("sent", "accepted", "delivered", "held", "lost", "doubled")


@click.command("drill")
@click.option("--submissions", type=click.IntRange(1), help="The spike's size. By default, it fits the quotas.")
@click.option("--outage", type=duration, default="5s", show_default=True, help="How long the outages last.")
@click.option("--timeout", type=duration, default="10m", show_default=True, help="How long recovery may take.")
@config_option
@json_option
def command(submissions: int | None, outage: float, timeout: float, config_path: Path, as_json: bool) -> None:
    """Rehearse a spike during outages, a crash and failing APIs, against simulators with your limits.

    It uses your PostgreSQL and RabbitMQ, under a scratch schema and prefix, and never calls a real API.
    PostgreSQL goes away only for the drill's own instances.
    """
    config = load(config_path)
    logs.configure("error")

    async def run() -> Verdict:
        # SIGTERM cleans up as Ctrl-C does.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, signal.raise_signal, signal.SIGINT)
        async with Drill(config, lambda line: click.echo(line, err=True)) as drill:
            return await drill.run(submissions or fitting_spike(config), outage, timeout)

    verdict = uvloop.run(run())
    if as_json:
        print_json({"passed": not verdict.failures, **vars(verdict)})
    else:
        _print(verdict)
    if verdict.failures:
        raise SystemExit(1)


def _print(verdict: Verdict) -> None:
    recovery = None if verdict.recovered_in_s is None else format_duration(verdict.recovered_in_s)
    click.echo()
    print_table([*_COUNTS, "recovered in"], [[*(getattr(verdict, name) for name in _COUNTS), recovery]])
    if verdict.peaks:
        click.echo()
        print_table(["integration", "quota", "peak"], (list(each.values()) for each in verdict.peaks))
    click.echo("\n" + "\n  ".join(["FAIL" if verdict.failures else "PASS", *verdict.failures]))

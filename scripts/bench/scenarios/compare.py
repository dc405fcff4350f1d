import json
import os
from functools import partial
from itertools import product
from pathlib import Path

import click

from scripts.bench import installs, spike
from scripts.bench.chart import bar_chart
from scripts.bench.contestants import FOREBAY, PREPARERS, forebay
from scripts.bench.lab import open_lab
from scripts.bench.load import CONNECTIONS, require_wrk
from scripts.bench.report import Figures, medians, number, print_table, progress, size_option, spread, verdict
from scripts.bench.spike import ACCEPTED, CPU, DELIVERED, FAILED, P99, Contestant

_CPU_PARTS = ("application", "database", "broker")
_CHARTED = {DELIVERED: "Delivered per second", ACCEPTED: "Accepted per second", P99: "p99 reply, ms (less is better)"}
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@size_option("--runs", 5, "Spikes for each contestant.")
@size_option("--seconds", 5, "Length of each.")
@click.option("--only", type=click.Choice(list(PREPARERS), case_sensitive=False), multiple=True, help="Repeatable.")
@click.option(
    "--processes",
    type=click.IntRange(1),
    multiple=True,
    default=[1],
    show_default=True,
    help="Forebay's `serve --processes`. Repeatable; each number gets its own row.",
)
@click.option("--json", "json_file", type=_OUTPUT, help="Write every run's figures here.")
@click.option("--chart", type=_OUTPUT, help="Draw the medians here, as SVG.")
def command(
    runs: int,
    seconds: int,
    only: tuple[str, ...],
    processes: tuple[int, ...],
    json_file: Path | None,
    chart: Path | None,
) -> None:
    """Send spikes of form posts to Forebay and to its peers, in turn."""
    contestants, not_run = _prepare([name for name in PREPARERS if name in only or not only])
    if contestants.pop(FOREBAY, None):
        contestants = {_forebay_name(count): partial(forebay, processes=count) for count in processes} | contestants
    results: dict[str, list[Figures]] = {name: [] for name in contestants}
    with open_lab() as lab:
        require_wrk()
        # Contestants take turns, so that a machine's slow spell does not fall on one of them.
        for run, name in product(range(1, runs + 1), contestants):
            progress(f"{name}, spike {run} of {runs}")
            with lab.rig() as rig:
                results[name].append(spike.measure(contestants[name], rig, seconds))
        method = (
            f"Medians of {runs} spikes of {seconds} s on {CONNECTIONS} connections; 0 lost, 0 doubled. "
            f"{os.cpu_count()} cores, {installs.python_version()}, RabbitMQ {lab.broker.version}."
        )
    middles = {name: medians(spikes) for name, spikes in results.items()}
    headings = ["", DELIVERED, ACCEPTED, P99, CPU, " + ".join(_CPU_PARTS), FAILED]
    rows = [_row(name, spikes) for name, spikes in results.items()]
    rows += [[_with_version(name), "not run"] for name in not_run]
    print_table(headings, rows + [row for count in processes for row in _ratios(middles, _forebay_name(count))], method)
    for name, reason in not_run.items():
        click.echo(f"{name} was not run, and is in no ratio, because it could not be installed: {reason}")
    if json_file:
        report = {"method": method, "medians": middles, "runs": results, "not_run": not_run}
        json_file.write_text(json.dumps(report, indent=2) + "\n")
    if chart:
        panels = {title: {name: each[label] for name, each in middles.items()} for label, title in _CHARTED.items()}
        chart.write_text(bar_chart(panels, _forebay_name(processes[0])))


def _forebay_name(processes: int) -> str:
    return FOREBAY if processes == 1 else f"{FOREBAY}, {processes} processes"


def _prepare(names: list[str]) -> tuple[dict[str, Contestant], dict[str, str]]:
    contestants, not_run = {}, {}
    for name in names:
        try:
            contestants[name] = PREPARERS[name]()
        except Exception as error:  # pip, npm and conda each fail in ways of their own
            not_run[name] = str(error)
    if not contestants:
        raise click.ClickException("\n".join(f"{name} could not be installed: {why}" for name, why in not_run.items()))
    return contestants, not_run


def _with_version(name: str) -> str:
    return f"{name} {installs.versions().get(name.lower().replace(' ', '-'), '')}".strip()


def _row(name: str, spikes: list[Figures]) -> list[str]:
    middle = medians(spikes)
    return [
        _with_version(name),
        *(spread(spikes, label) for label in (DELIVERED, ACCEPTED, P99)),
        number(middle[CPU]),
        " + ".join(f"{middle[part]:.2f}" for part in _CPU_PARTS),
        number(sum(each[FAILED] for each in spikes)),
    ]


def _ratios(middles: dict[str, Figures], ours: str) -> list[list[str]]:
    """Forebay against whichever peer did best in each column."""
    peers = [figures for name, figures in middles.items() if not name.startswith(FOREBAY)]
    if ours not in middles or not peers:
        return []
    delivered, accepted, p99, cpu = (
        middles[ours][label] / best(peer[label] for peer in peers)
        for label, best in ((DELIVERED, max), (ACCEPTED, max), (P99, min), (CPU, min))
    )
    return [
        [f"{ours} / best peer", *(f"{ratio:.2f}" for ratio in (delivered, accepted, p99, cpu))],
        [
            "target",
            verdict("2 or more", delivered >= 2),
            verdict("4 or more", accepted >= 4),
            verdict("0.25 or less", p99 <= 0.25),
        ],
    ]

"""The spike of the comparison, with the settings and traffic that real sites have."""

from functools import partial
from itertools import product

import click

from scripts.bench import spike
from scripts.bench.contestants import forebay
from scripts.bench.lab import Rig, open_lab
from scripts.bench.load import require_wrk
from scripts.bench.receiver import HOOK
from scripts.bench.report import Figures, print_table, progress, size_option, spread
from scripts.bench.site import Tables, hooks
from scripts.bench.spike import ACCEPTED, DELIVERED, FAILED, P99, Contestant

_FIGURES = (DELIVERED, ACCEPTED, P99, FAILED)


def _default_concurrency(rig: Rig) -> Tables:
    return hooks(rig, {HOOK: {}})


def _distant_api(rig: Rig) -> Tables:
    receiver = rig.receiver
    receiver.shape(HOOK, latency_s=0.03)
    return hooks(rig, {HOOK: {"concurrency": 256, "base_url": receiver.tls_url, "ca_file": str(receiver.ca_file)}})


def _three_destinations(rig: Rig) -> Tables:
    names = [HOOK, "second", "third"]
    tables = hooks(rig, {name: {"concurrency": 256} for name in names})
    return tables | {"forms": {HOOK: {"destinations": names, "public": True}}}


_CASES: dict[str, Contestant] = {
    "As in the comparison": forebay,
    "Default concurrency": partial(forebay, tables=_default_concurrency),
    "Posts from browsers": partial(forebay, from_browsers=True),
    "TLS, replies after 30 ms": partial(forebay, tables=_distant_api),
    "Three destinations": partial(forebay, tables=_three_destinations),
}


@click.command()
@size_option("--runs", 3, "Spikes for each case.")
@size_option("--seconds", 3, "Length of each.")
def command(runs: int, seconds: int) -> None:
    """Send spikes to Forebay with default settings, from browsers, over TLS, and to three destinations."""
    results: dict[str, list[Figures]] = {name: [] for name in _CASES}
    with open_lab() as lab:
        require_wrk()
        for run, name in product(range(1, runs + 1), _CASES):
            progress(f"{name}, spike {run} of {runs}")
            with lab.rig() as rig:
                results[name].append(spike.measure(_CASES[name], rig, seconds))
    rows = ([name, *(spread(spikes, label) for label in _FIGURES)] for name, spikes in results.items())
    note = f"Medians of {runs} spikes of {seconds} s. A lead is delivered once every destination has it."
    print_table(["", *_FIGURES], rows, note)

import time

import click

from scripts.bench.lab import Rig, open_lab
from scripts.bench.load import post_one
from scripts.bench.processes import cpu_seconds, memory_mb
from scripts.bench.report import Figures, print_runs, progress, size_option
from scripts.bench.site import Site, Tables, hooks

_SETTLE_S = 3
_SETTLE_EACH_S = 0.03  # the queues of the other lanes are created after the live ones
_READY, _LAST, _ALL = "s to /readyz", "s to deliver to the last destination", "s to deliver to every destination"
_PARTS = {"application": "daemon", "database": "PostgreSQL", "broker": "RabbitMQ"}


@click.command()
@size_option("--runs", 3, "Each a first start, which makes the tables and queues.")
@size_option("--integrations", 50, "How many.")
@size_option("--destinations", 200, "How many in all.")
@size_option("--seconds", 20, "How long to watch it idle.")
def command(runs: int, integrations: int, destinations: int, seconds: int) -> None:
    """Start with many destinations, then do nothing."""
    results = []
    with open_lab() as lab:
        for run in range(1, runs + 1):
            progress(f"Run {run} of {runs}")
            with lab.rig() as rig:
                results.append(_measure(rig, integrations, destinations, seconds))
    note = f"{destinations} destinations on {integrations} integrations; {runs} runs, each idle for {seconds} s."
    print_runs(results, {_READY: 15, _LAST: 15, _ALL: 15, "% of a core: daemon": 5}, note)


def _measure(rig: Rig, integrations: int, destinations: int, seconds: int) -> Figures:
    started = time.monotonic()
    with Site(rig, _tables(rig, integrations, destinations)) as site:
        figures = {_READY: time.monotonic() - started}
        post_one(site.form_url("last"))
        figures[_LAST] = rig.receiver.await_all(1).last_arrival - started
        post_one(site.form_url("all"))
        figures[_ALL] = rig.receiver.await_all(1 + destinations).last_arrival - started
        time.sleep(_SETTLE_S + destinations * _SETTLE_EACH_S)
        before = cpu_seconds(site.pids)
        time.sleep(seconds)
        for part, used in cpu_seconds(site.pids).items():
            figures[f"% of a core: {_PARTS[part]}"] = 100 * (used - before[part]) / seconds
        return figures | {"MB: daemon": memory_mb(site.daemon.pid), "MB: RabbitMQ": memory_mb(rig.broker_pid)}


def _tables(rig: Rig, integrations: int, destinations: int) -> Tables:
    # Padded, so that the last is last by name too.
    owners = {f"hook{number:04}": f"api{number * integrations // destinations:04}" for number in range(destinations)}
    return hooks(rig, {owner: {} for owner in owners.values()}) | {
        "destinations": {name: {"integration": owner, "path": f"/{name}"} for name, owner in owners.items()},
        "forms": {
            "last": {"destinations": max(owners), "public": True},
            "all": {"destinations": list(owners), "public": True},
        },
    }

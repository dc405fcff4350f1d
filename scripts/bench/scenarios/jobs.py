import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

import click

from forebay.local.process import Command, Process, run
from scripts.bench import installs
from scripts.bench.errors import BenchError
from scripts.bench.lab import Rig, open_lab
from scripts.bench.peers import jobs
from scripts.bench.processes import cpu_seconds
from scripts.bench.report import (
    Figures,
    medians,
    number,
    percentile,
    print_runs,
    print_table,
    progress,
    size_option,
    spread,
    verdict,
)
from scripts.bench.site import Site, Tables
from scripts.bench.waiting import await_count
from scripts.bench.web import fetch
from scripts.servers.files import CHECKOUT

# Oban's and PgQueuer's handlers are async, and Dramatiq's run in threads.
_REMOTE = "Forebay-remote"  # its worker connects to an instance that does not own the job
_FOREBAY = {"Forebay": "tasks", "Forebay-def": "threads", "Forebay-typed": "typed", _REMOTE: "tasks"}
_CONTESTANTS = (*_FOREBAY, "PgQueuer", "Oban", "Dramatiq")
_LATENCY = "latency"
_RATE = "jobs/s"
_PARTS = ("daemon", "worker", "database", "broker")
_LEASES = "select count(*) from forebay.lease where expires_at > now()"
_SUBMITS, _SUBMITS_PER_S = 500, 100


@click.command()
@size_option("--runs", 3, "Of each contestant.")
@size_option("--count", 30_000, "Jobs in each.")
@click.option("--only", type=click.Choice([*_CONTESTANTS, _LATENCY], case_sensitive=False), multiple=True)
def command(runs: int, count: int, only: tuple[str, ...]) -> None:
    """Run empty jobs on Forebay and on its peers, and time single jobs from submit to start."""
    python = installs.python()
    results: dict[str, list[Figures]] = {name: [] for name in (*_CONTESTANTS, _LATENCY) if name in only or not only}
    with open_lab() as lab:
        for turn, name in product(range(1, runs + 1), results):
            progress(f"{name}, run {turn} of {runs}")
            with lab.rig() as rig, _Contest(rig, python, count) as contest:
                results[name].append(contest.latency() if name == _LATENCY else contest.throughput(name))
    if latencies := results.pop(_LATENCY, None):
        print_runs(latencies, {"p99 ms": 25}, f"Submit to start, for {_SUBMITS} jobs at {_SUBMITS_PER_S} a second.")
    if results:
        version = installs.python_version()
        note = f"{count:,} jobs, first enqueue to last run; 0 lost, 0 doubled. {os.cpu_count()} cores, {version}."
        print_table(["", _RATE, f"CPU µs per job: {' + '.join(_PARTS)}", "Forebay / it"], _rows(results), note)


def _rows(results: dict[str, list[Figures]]) -> Iterator[list[str]]:
    for name, figures in results.items():
        middle, ratio = medians(figures), ""
        if name not in _FOREBAY and "Forebay" in results:
            times = medians(results["Forebay"])[_RATE] / middle[_RATE]
            ratio = f"{times:.2f}" + (f" ({verdict('2 or more', times >= 2)})" if name == "Oban" else "")
        yield [name, spread(figures, _RATE), " + ".join(number(middle[part]) for part in _PARTS), ratio]


class _Contest(ExitStack):
    def __init__(self, rig: Rig, python: Path, count: int) -> None:
        super().__init__()
        self._rig, self._python, self._count = rig, python, count
        self._runs = rig.folder / "runs"
        self._runs.touch()
        self._pids = {"daemon": [], "database": [rig.database_pid], "broker": [rig.broker_pid]}
        self._env = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(CHECKOUT), str(CHECKOUT / "daemon")]),
            "DATABASE_URL": rig.database_url,
            "BROKER_URL": rig.broker_url,
            "RUNS": str(self._runs),
            "JOBS": str(count),
        }

    def throughput(self, name: str) -> Figures:
        module = f"{jobs.__name__}.on_{name.partition('-')[0].lower()}"
        if name in _FOREBAY:
            self._start_forebay(_FOREBAY[name], {}, through_another=name == _REMOTE)
        else:
            run([self._python, "-m", module, "install"], self._env)
            self._pids["worker"] = [self._start("worker", [self._python, "-m", module, "work"])]
        self._start("enqueue", [self._python, "-m", module, "enqueue", _FOREBAY.get(name, "")])
        self._await_lines(1)
        with self._cpu_used() as cpu_s:
            times = self._await_lines(self._count + 2)
        if times.keys() != {"start", *map(str, range(jobs.WARM_UP, self._count))}:
            raise BenchError(f"{name} ran some jobs twice, and others not at all")
        rate = self._count / (max(times.values()) - times["start"])
        return {_RATE: rate} | {part: cpu_s[part] * 1e6 / self._count for part in _PARTS}

    def latency(self) -> Figures:
        url = self._start_forebay("threads", {"forms": {"empty": {"public": True}}}).form_url("empty")

        def submit(n: int) -> float:
            at = time.monotonic()
            fetch(url, json.dumps({"n": n}).encode(), headers={"Content-Type": "application/json"})
            time.sleep(max(0, at + 1 / _SUBMITS_PER_S - time.monotonic()))
            return at

        submit(jobs.WARM_UP)
        self._await_lines(1)
        submitted = [submit(n) for n in range(_SUBMITS)]
        started = self._await_lines(_SUBMITS + 1)
        lags_ms = [1000 * (started[str(n)] - at) for n, at in enumerate(submitted)]
        return {"p50 ms": percentile(lags_ms, 50), "p99 ms": percentile(lags_ms, 99), "slowest ms": max(lags_ms)}

    def _start_forebay(self, worker: str, tables: Tables, *, through_another: bool = False) -> Site:
        site = self.enter_context(Site(self._rig, {"jobs": {"empty": {}}} | tables))
        daemons = [site.daemon]
        if through_another:
            await_count("leases are held", 1, lambda: self._rig.query(_LEASES)[0][0])
            daemons.append(site.start_another(self))
        self._env |= {"FOREBAY_URL": daemons[-1].url, "FOREBAY_API_TOKEN": site.api_token}
        self._pids["daemon"] = [each.pid for each in daemons]
        module = f"{jobs.__name__}.on_forebay:{worker}"
        self._pids["worker"] = [self._start("worker", [installs.forebay(), "work", module])]
        return site

    def _start(self, name: str, command: Command) -> int:
        process = Process(name, command, env=self._env, log=self._rig.folder / f"{name}.log", cwd=self._rig.folder)
        self.callback(process.kill)
        return process.pid

    def _await_lines(self, count: int) -> dict[str, float]:
        """When each job ran."""
        await_count("have run", count, lambda: self._runs.read_bytes().count(b"\n"), every_s=0.2)
        return {name: float(at) for name, at in map(str.split, self._runs.read_text().splitlines())}

    @contextmanager
    def _cpu_used(self) -> Iterator[Figures]:
        used: Figures = {}
        before = cpu_seconds(self._pids)
        yield used
        used |= {part: seconds - before[part] for part, seconds in cpu_seconds(self._pids).items()}

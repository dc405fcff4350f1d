import re
import time
from functools import partial
from urllib.parse import urlencode

import click

from forebay.cli.running import with_ledger
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.operations.status.report import status
from scripts.bench.errors import BenchError
from scripts.bench.lab import Rig, open_lab
from scripts.bench.load import lead, post_spike, require_wrk
from scripts.bench.processes import peak_memory_mb
from scripts.bench.receiver import HOOK
from scripts.bench.report import Figures, medians, print_table, progress, seconds_taken, size_option, spread, verdict
from scripts.bench.site import Site, one_hook
from scripts.bench.waiting import await_count
from scripts.bench.web import fetch

_INTAKE, _DELIVERY, _MEMORY = "intake/s", "delivered/s", "daemon's peak MB"
_RAMP_S = 2
_UNPUBLISHED = "select count(*) from forebay.delivery where state = 'pending' and not published"


@click.command()
@size_option("--size", (100_000, 1_000_000), "Deliveries waiting. Repeatable.")
@size_option("--runs", 3, "Times to take each figure, on the one backlog.")
@size_option("--seconds", 2, "Length of each look at delivery.")
@size_option("--spike", 2, "Seconds in each spike of posts.")
def command(size: tuple[int, ...], runs: int, seconds: int, spike: int) -> None:
    """Measure with a backlog, and again with a far larger one."""
    results = {}
    with open_lab() as lab:
        require_wrk()
        for waiting in sorted(size):
            with lab.rig() as rig, Site(rig, one_hook(rig)) as site:
                results[waiting] = _measure(rig, site, waiting, runs, seconds, spike)
    columns = list(results.values())
    middles = [medians(column) for column in columns]
    print_table(
        ["", *(f"{waiting:,} waiting" for waiting in results), "target"],
        (
            [label, *(spread(column, label) for column in columns), _judge(label, [each[label] for each in middles])]
            for label in middles[0]
        ),
        f"Medians of {runs}. Reports and intake are timed with delivery paused, and delivery with no intake.",
    )


def _measure(rig: Rig, site: Site, waiting: int, runs: int, seconds: int, spike: int) -> list[Figures]:
    progress(f"Storing {waiting:,} deliveries")
    site.cli("pause", HOOK)
    batch = site.fill(waiting)
    await_count("deliveries were queued", waiting, lambda: waiting - rig.query(_UNPUBLISHED)[0][0], every_s=2)
    progress("Timing reports, then delivery, then intake")
    reports = [_time_reports(site, batch["batch_id"], batch["items"][0]["id"]) for _ in range(runs)]

    site.cli("resume", HOOK)
    time.sleep(_RAMP_S)
    deliveries = [_delivered_per_second(rig, seconds) for _ in range(runs)]
    if rig.receiver.checked_tally().distinct >= waiting:
        raise BenchError(f"a backlog of {waiting:,} ran out while it was measured; lower --seconds or --runs")

    site.cli("pause", HOOK)
    spikes = [post_spike(site.form_url(), spike) for _ in range(runs)]
    peak_mb = peak_memory_mb(site.daemon.pid)
    return [
        {_INTAKE: load.acknowledged / load.seconds, _DELIVERY: delivered, _MEMORY: peak_mb, **times}
        for load, delivered, times in zip(spikes, deliveries, reports, strict=True)
    ]


def _delivered_per_second(rig: Rig, seconds: int) -> float:
    before = rig.receiver.tally().distinct
    elapsed_s = seconds_taken(time.sleep, seconds)
    return (rig.receiver.tally().distinct - before) / elapsed_s


def _time_reports(site: Site, batch_id: str, submission_id: str) -> Figures:
    def admin(path: str, **form: str) -> bytes:
        return fetch(site.admin_url + path, urlencode(form).encode() if form else None)

    [csrf, *_] = re.findall(r'name="csrf" value="(\w+)"', admin("/sign-in", token=site.admin_token).decode())
    paths = ["/metrics", "/", f"/destinations/{HOOK}", "/dead", "/quarantine", "/batches", "/audit"]
    actions = {
        "status, the command": partial(site.cli, "status"),
        **{path: partial(admin, path) for path in paths},
        "/batches/ID": partial(admin, f"/batches/{batch_id}"),
        "/submissions/ID": partial(admin, f"/submissions/{submission_id}"),
        "/search": partial(admin, "/search", wanted=lead(0)["email"], csrf=csrf),
    }
    times = {"status, the query": with_ledger(site.config, _time_status)}
    times |= {name: seconds_taken(action) for name, action in actions.items()}
    return {f"ms: {name}": seconds * 1000 for name, seconds in times.items()}


async def _time_status(config: Config, ledger: Ledger) -> float:
    started = time.monotonic()
    await status(config, ledger)
    return time.monotonic() - started


def _judge(label: str, by_size: list[float]) -> str:
    if label in (_INTAKE, _DELIVERY):
        return verdict("within 20%", by_size[-1] >= 0.8 * by_size[0]) if len(by_size) > 1 else ""
    ceiling = 200 if label == _MEMORY else 300
    return verdict(f"under {ceiling}", max(by_size) < ceiling)

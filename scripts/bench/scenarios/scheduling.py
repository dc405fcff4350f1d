import time
from collections.abc import Callable
from typing import Any

import click

from forebay.ledger.reports.queries import RECENT_S
from forebay.rehearsal.meter import peak
from scripts.bench.errors import BenchError
from scripts.bench.lab import Lab, open_lab
from scripts.bench.processes import cpu_seconds, memory_mb
from scripts.bench.receiver import HOOK
from scripts.bench.report import number, print_table, progress, size_option, verdict
from scripts.bench.site import Site, Tables, hooks
from scripts.bench.waiting import await_count
from scripts.bench.web import fetch

Row = list[str]

_BY_WHO = "{{ data.who }}"
_QUOTA, _PARTITION_RATE = 500, 10  # calls a second
_TENANTS, _BUSY_TENANTS = 1000, 20
_FIRST_ITEM_S = 2  # besides each tenant's share of the quota
_SCRAPE_S = 15
_UNMEASURABLE = 1  # per cent of a core
_WAKEUPS_DUE = "select count(*) from forebay.wakeup where at <= now()"


@click.command()
@click.option("--only", type=click.Choice(["order", "tenants", "blocked", "keys"]), multiple=True, help="Repeatable.")
@size_option("--line", (1000, 10_000, 100_000), "Items under one order key. Repeatable.")
@size_option("--backlog", 1_000_000, "Items that the largest tenant has waiting.")
@size_option("--blocked", 100_000, "Deliveries blocked in each way, and the number of keys.")
def command(only: tuple[str, ...], line: tuple[int, ...], backlog: int, blocked: int) -> None:
    """Measure order_by and partition_by behind large backlogs, and what a blocked delivery costs."""
    parts: dict[str, Callable[[Lab], list[Row]]] = {
        "order": lambda lab: [_one_key(lab, size) for size in line],
        "tenants": lambda lab: _tenants(lab, backlog),
        "blocked": lambda lab: _blocked(lab, blocked),
        "keys": lambda lab: [_memory(lab, blocked)],
    }
    with open_lab() as lab:
        rows = [row for name, measure in parts.items() if name in only or not only for row in measure(lab)]
    print_table(["", "result", "target"], rows, "Single runs, counted at the receiver.")


def _with(tables: Tables, **settings: Any) -> Tables:
    tables["destinations"][HOOK] |= settings
    return tables


def _one_key(lab: Lab, size: int) -> Row:
    """The rate over the first 1,000 deliveries of a line, with no quota."""
    progress(f"One order key with {size:,} items")
    with lab.rig() as rig, Site(rig, _with(hooks(rig, {HOOK: {}}), order_by=_BY_WHO)) as site:
        site.cli("pause", HOOK)
        site.fill(size, fields=lambda n: {"who": "one", "n": n})
        site.cli("resume", HOOK)
        await_count("items arrived", min(size, 1000), lambda: rig.receiver.checked_tally().distinct, every_s=0.5)
        times = rig.receiver.take_log().taken[:1000]
    rate = (len(times) - 1) / (times[-1] - times[0])
    return [f"one order key, {size:,} items: delivered/s", number(rate), verdict("200 or more", rate >= 200)]


def _tenants(lab: Lab, backlog: int) -> list[Row]:
    """Each tenant has a path of its own, at which the receiver enforces the partition's rate."""
    settings = {"partition_by": _BY_WHO, "partition_rate": f"{_PARTITION_RATE}/s", "path": f"/{_BY_WHO}"}
    busy = ["large", *(f"busy{n}" for n in range(_BUSY_TENANTS - 1))]
    with lab.rig() as rig, Site(rig, _with(hooks(rig, {HOOK: {"rate": f"{_QUOTA}/s"}}), **settings)) as site:
        for tenant in busy:
            rig.receiver.shape(tenant, per_second=_PARTITION_RATE)
        progress(f"Storing {backlog:,} items for one tenant")
        site.fill(backlog, fields=lambda n: {"who": "large", "n": n})

        progress(f"{_TENANTS:,} other tenants")
        began = time.monotonic()
        site.fill(2 * _TENANTS, fields=lambda n: {"who": f"t{n // 2 % _TENANTS}", "n": n})
        allowed_s = _FIRST_ITEM_S + _TENANTS / _QUOTA
        time.sleep(3 * allowed_s)
        logs = [rig.receiver.take_log(f"t{n}").taken for n in range(_TENANTS)]
        if not all(logs):
            raise BenchError(f"{logs.count([]):,} tenants got nothing")
        slowest_s = max(times[0] for times in logs) - began

        progress(f"{_BUSY_TENANTS} busy tenants, across a restart")
        site.fill(40 * _PARTITION_RATE * len(busy), fields=lambda n: {"who": busy[n % len(busy)], "n": n})
        time.sleep(2)
        start = time.monotonic()
        time.sleep(15)
        end = time.monotonic()
        site.daemon.stop()
        site.daemon.start()
        time.sleep(5)
        rig.receiver.checked_tally()
        calls = [rig.receiver.take_log(tenant) for tenant in busy]
    if not all(log.taken[-1] > end + 1 for log in calls):
        raise BenchError("a tenant got nothing after the restart")
    spans = [[at for at in log.taken if start <= at < end] for log in calls]
    used = min(100 * _rate_over_whole_windows(times) / _PARTITION_RATE for times in spans)
    most = max(peak(log.taken + log.throttled, 1) for log in calls)
    return [
        [
            f"behind {backlog:,} items, seconds until all {_TENANTS:,} tenants have their first",
            number(slowest_s),
            verdict(f"within {allowed_s:g}", slowest_s <= allowed_s),
        ],
        ["% of its rate that the emptiest partition used", number(used), verdict("95 or more", used >= 95)],
        ["a partition's most calls in a second", str(most), verdict(f"{_PARTITION_RATE}", most <= _PARTITION_RATE)],
    ]


def _rate_over_whole_windows(times: list[float]) -> float:
    """A partition sends each window's calls together, so the span must end at the same place in a window."""
    calls = (len(times) - 1) // _PARTITION_RATE * _PARTITION_RATE
    return calls / (times[calls] - times[0])


def _blocked(lab: Lab, size: int) -> list[Row]:
    """One daemon has `size` deliveries blocked in each way at once, and is compared with itself when it had none."""
    later = time.strftime("%H:00", time.gmtime(time.time() + 6 * 3600))
    ways: dict[str, Tables] = {
        "order": {"order_by": _BY_WHO, "delay": "1d"},  # the first of each line waits out the delay
        "partition": {"partition_by": _BY_WHO, "partition_rate": "1/min"},
        "delay": {"delay": "1d"},
        "hours": {"hours": f"{later}-{later[:3]}30"},
        "setting": {"consent_field": "agree"},
        "after": {"after": "delay"},
    }
    with lab.rig() as rig:
        tables = hooks(rig, {name: {} for name in ways})
        for name, settings in ways.items():
            tables["destinations"][name] |= settings
        tables["forms"]["after"]["destinations"].append("delay")
        with Site(rig, tables) as site:
            time.sleep(3)
            idle = _cpu_percent(site)
            for name in ("order", "partition", "hours", "setting", "after"):
                progress(f"Blocking {size:,} by {name}")
                site.fill(size, name, lambda n: {"who": n % 10, "agree": "perhaps"})
            stuck = "select count(*) from forebay.delivery where gate = 'setting'"
            await_count("deliveries wait for a setting", size, lambda: rig.query(stuck)[0][0], every_s=2)
            await_count("wakeups were answered", 0, lambda: -rig.query(_WAKEUPS_DUE)[0][0], every_s=2)
            time.sleep(RECENT_S + 1)  # for this long, the daemon still works out its rates from the filling
            rig.query("vacuum analyze")  # or autovacuum, clearing up after the filling, would be measured
            loaded = _cpu_percent(site)
    return [
        [
            f"% of a core for the {part}: idle, then with {size:,} blocked in each way",
            f"{idle[part]:.1f}, {loaded[part]:.1f}",
            verdict(f"within {_UNMEASURABLE}", loaded[part] - idle[part] <= _UNMEASURABLE),
        ]
        for part in idle
    ]


def _memory(lab: Lab, keys: int) -> Row:
    """Every item has its own order key and partition. Small batches keep the intake's own memory out of the figure."""
    settings = {"order_by": _BY_WHO, "partition_by": _BY_WHO, "partition_rate": f"{_PARTITION_RATE}/s"}
    progress(f"Delivering to {keys:,} keys")
    with lab.rig() as rig, Site(rig, _with(hooks(rig, {HOOK: {}}), **settings)) as site:
        sizes = []
        for stored in range(0, keys, 1000):
            site.fill(1000, fields=lambda n: {"who": n})
            if stored in (0, (keys - 1) // 1000 * 1000):
                await_count("items arrived", stored + 1000, lambda: rig.receiver.checked_tally().distinct, every_s=0.5)
                sizes.append(memory_mb(site.daemon.pid))
    result = f"{sizes[0]:.0f}, {sizes[-1]:.0f}"
    return [f"daemon's MB after 1,000 keys, then {keys:,}", result, verdict("within 10%", sizes[-1] <= 1.1 * sizes[0])]


def _cpu_percent(site: Site) -> dict[str, float]:
    """Over two scrapes of the metrics."""
    before, began = cpu_seconds(site.pids), time.monotonic()
    for _ in range(2):
        fetch(f"{site.admin_url}/metrics")
        time.sleep(_SCRAPE_S)
    after, elapsed_s = cpu_seconds(site.pids), time.monotonic() - began
    return {part: 100 * (after[part] - before[part]) / elapsed_s for part in before}

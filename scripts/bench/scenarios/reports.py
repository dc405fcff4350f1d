import json
import time
from concurrent.futures import ThreadPoolExecutor

import click

from scripts.bench.errors import BenchError
from scripts.bench.lab import open_lab
from scripts.bench.load import lead, post_spike, require_wrk
from scripts.bench.processes import peak_memory_mb
from scripts.bench.receiver import HOOK
from scripts.bench.report import number, print_table, progress, size_option
from scripts.bench.site import Site, one_hook
from scripts.bench.web import fetch

_CAMPAIGNS = 20
_SPIKE_S = 2
_LIVE_FORM = "live"
# The history is marked as delivered by SQL, because sending a million leads would take minutes.
_DELIVER = """
    update forebay.delivery set state = 'delivered', finished_at = first_due_at + random() * interval '10 seconds'
    where state = 'pending' and lane = 'bulk'
"""


@click.command()
@size_option("--size", (100_000, 1_000_000), "Submissions that are reported on. Repeatable.")
def command(size: tuple[int, ...]) -> None:
    """Time a report by a field inside the daemon, and a spike of posts with and without a report beside it."""
    require_wrk()
    rows, stored = [], 0
    with open_lab() as lab, lab.rig() as rig:
        tables = one_hook(rig)
        tables["forms"][_LIVE_FORM] = tables["forms"][HOOK]
        with Site(rig, tables) as site:
            site.cli("pause", HOOK)
            for each in sorted(size):
                progress(f"Storing {each:,} submissions")
                site.fill(each - stored, fields=lambda n: lead(n) | {"campaign": f"campaign {n % _CAMPAIGNS}"})
                stored = each
                rig.query(_DELIVER)
                rig.query("vacuum analyze")
                site.daemon.stop()  # so that the peak of memory is the report's
                site.daemon.start()
                figures = [_report(site, "day", each), _report(site, "campaign", each), peak_memory_mb(site.daemon.pid)]
                rows.append([f"{each:,}", *map(number, figures)])
            alone = post_spike(site.form_url(_LIVE_FORM), _SPIKE_S)
            with ThreadPoolExecutor(1) as pool:
                running = pool.submit(_report, site, "campaign", stored)
                beside = post_spike(site.form_url(_LIVE_FORM), _SPIKE_S)
                running.result()
    print_table(["submissions", "by day, s", "by a field, s", "daemon's peak MB"], rows, "Single runs.")
    spikes = [
        [name, number(load.acknowledged / load.seconds), number(load.p99_ms)]
        for name, load in (("alone", alone), ("beside a report", beside))
    ]
    print_table(["a spike of posts", "accepted/s", "p99 ms"], spikes, "Delivery is paused.")


def _report(site: Site, by: str, expected: int) -> float:
    headers = {"Authorization": f"Bearer {site.admin_token}", "Content-Type": "application/json"}
    body, began = json.dumps({"by": [by], "forms": [HOOK]}).encode(), time.monotonic()
    report = json.loads(fetch(f"{site.admin_url}/v1/admin/report", body, headers=headers))
    if (report["leads"], report["destinations"][HOOK]["delivered"]) != (expected, expected):
        raise BenchError(f"the report counts {report['leads']:,} of {expected:,} leads")
    return time.monotonic() - began

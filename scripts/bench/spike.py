"""One spike against a fresh deployment, measured and checked.

The job: store each URL-encoded post durably before answering, POST it once to the receiver with a `webhook-id`
header that identifies it, and record that.
"""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from scripts.bench.errors import BenchError
from scripts.bench.lab import Rig
from scripts.bench.load import post_one, post_spike
from scripts.bench.processes import cpu_seconds
from scripts.bench.report import Figures
from scripts.bench.waiting import await_count

ACCEPTED, P99, DELIVERED, CPU, FAILED = "accepted/s", "p99 ms", "delivered/s", "CPU s per 1,000", "failed posts"

_WARM_UP_S = 1


@dataclass(frozen=True)
class Deployment:
    form_url: str
    pids: dict[str, list[int]]  # of its application, database and broker; children are counted too
    stored: Callable[[], int]  # including posts whose reply the client did not wait for
    recorded: Callable[[], int]  # as delivered
    destinations: int = 1  # each post goes to this many
    from_browsers: bool = False


Contestant = Callable[[Rig], AbstractContextManager[Deployment]]


def measure(contestant: Contestant, rig: Rig, seconds: int) -> Figures:
    with contestant(rig) as deployment:
        earlier = _warm_up(deployment, rig)
        cpu_before, started = cpu_seconds(deployment.pids), time.monotonic()
        load = post_spike(deployment.form_url, seconds, from_browsers=deployment.from_browsers)
        if not load.acknowledged:
            raise BenchError(f"no post was accepted; {load.failed} failed")
        # Asking for the true count takes processor time, so it waits until the work is all but done.
        await_count("items arrived", earlier + load.acknowledged, lambda: _arrived(deployment, rig))
        cpu_after, arrived = cpu_seconds(deployment.pids), _arrived(deployment, rig) - earlier
        stored = _await_records(deployment)

    if stored < earlier + load.acknowledged:
        raise BenchError(f"{earlier + load.acknowledged - stored} posts were acknowledged but not stored")
    tally = rig.receiver.await_all(
        stored * deployment.destinations
    )  # After the stop, so that a late repeat is counted.
    cpu = {part: (cpu_after[part] - cpu_before[part]) / arrived * 1000 for part in cpu_after}
    return {
        ACCEPTED: load.acknowledged / load.seconds,
        P99: load.p99_ms,
        DELIVERED: (stored - earlier) / (tally.last_arrival - started),
        CPU: sum(cpu.values()),
        **cpu,
        FAILED: load.failed,
    }


def _arrived(deployment: Deployment, rig: Rig) -> int:
    return rig.receiver.tally().distinct // deployment.destinations


def _warm_up(deployment: Deployment, rig: Rig) -> int:
    """Starting workers, filling pools and compiling hot code are not what we measure. Returns the posts it took."""
    post_one(deployment.form_url)
    rig.receiver.await_all(deployment.destinations)
    post_spike(deployment.form_url, _WARM_UP_S, from_browsers=deployment.from_browsers)
    return _await_records(deployment)


def _await_records(deployment: Deployment) -> int:
    """Posts that were on their way when the spike ended may still be stored after the first look."""
    stored = 0
    while stored < (stored := deployment.stored()):
        await_count("deliveries were recorded", stored, deployment.recorded)
    return stored

"""Delivery through each vendor's connector, against its simulator, with the rate lifted."""

import asyncio
import time
from collections import Counter
from typing import Any

import uvloop

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.connectors.registry import TYPES
from forebay.rehearsal.drill.stand_ins import StandIn, stand_in_for
from scripts.bench.errors import BenchError
from scripts.bench.lab import Rig
from scripts.bench.load import lead
from scripts.bench.processes import cpu_seconds
from scripts.bench.receiver import HOOK
from scripts.bench.report import Figures, seconds_taken
from scripts.bench.site import Site

NAMES = [name for name in TYPES if name not in ("http", "worker", "facebook")]
DAEMON_CPU = "daemon CPU s per 1,000"

_FIRST_CALL_TO_LAST_RECORD = """
    select date_part('epoch', max(at) - min(at - duration_ms * interval '1 ms')) from forebay.attempt
"""


def measure(vendor: str, rig: Rig, size: int) -> Figures:
    async def with_simulator() -> Figures:
        stand_in = stand_in_for(Integration(type=vendor))
        simulator: Any = stand_in.server
        simulator.latency = 0
        async with simulator:
            return await asyncio.to_thread(_deliver, vendor, stand_in, rig, size)

    return uvloop.run(with_simulator())


def _deliver(vendor: str, stand_in: StandIn, rig: Rig, size: int) -> Figures:
    destination = stand_in.destination(HOOK, Destination(type=vendor, integration=HOOK))
    tables = {
        "forms": {HOOK: {"destinations": HOOK, "public": True}},
        "integrations": {HOOK: {"rate": [], **stand_in.integration()}},
        "destinations": {HOOK: {"integration": HOOK, **destination}},
    }
    with Site(rig, tables) as site:
        site.cli("pause", HOOK)
        site.fill(size)
        cpu_before, own_cpu_before = cpu_seconds(site.pids), time.process_time()
        site.cli("resume", HOOK)
        site.await_state("delivered", size)
        daemon_cpu = cpu_seconds(site.pids)["application"] - cpu_before["application"]
        own_cpu = time.process_time() - own_cpu_before
        [[seconds]] = rig.query(_FIRST_CALL_TO_LAST_RECORD)
        figures = {
            "delivered/s": size / seconds,
            "calls for each": len(stand_in.call_times()) / size,
            DAEMON_CPU: daemon_cpu / size * 1000,
            "simulator CPU s per 1,000": own_cpu / size * 1000,
            "reconcile s": seconds_taken(site.cli, "reconcile"),
        }
    sent, arrived = Counter(lead(number)["email"] for number in range(size)), stand_in.arrivals(HOOK)
    if sent != arrived:
        raise BenchError(f"{vendor}: {(sent - arrived).total()} lost, {(arrived - sent).total()} doubled")
    return figures

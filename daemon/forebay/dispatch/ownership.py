"""Holding leases, and running a station for each."""

import asyncio
import os
import secrets
import socket
import time
from contextlib import suppress

import structlog

from forebay.broker import Broker
from forebay.config.settings import Config
from forebay.dispatch.assignment import assign
from forebay.dispatch.budget import RetryBudget
from forebay.dispatch.station import Station
from forebay.errors import LedgerAway
from forebay.ledger import Ledger
from forebay.ledger.cluster import lease_deadline
from forebay.tasks import repeat

log = structlog.get_logger()

_BEAT_S = 0.3
# An instance that cannot open an integration's queues for this long stands back from it for a while.
_CONSUME_PATIENCE_S = 3
_STAND_BACK_S = 30
_CAN_CONSUME = 1_000_000  # outweighs knowing more of an integration's destinations


class Ownership:
    def __init__(self, config: Config, ledger: Ledger, broker: Broker) -> None:
        self.instance = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.stations: dict[str, Station] = {}
        self._config = config
        self._ledger = ledger
        self._broker = broker
        self._budget = RetryBudget(config.retries.budget)
        self._destination_counts = {name: len(config.destinations_of(name)) for name in config.integrations}
        self._stand_back_until: dict[str, float] = {}
        self._stopping = False

    async def run(self) -> None:
        """Leases are renewed until their stations have drained."""
        async with asyncio.TaskGroup() as stations:
            await repeat(lambda: self._beat(stations), _BEAT_S, until=lambda: self._stopping and not self.stations)
        with suppress(LedgerAway):
            await self._ledger.cluster.leave(self.instance)

    def stop(self) -> None:
        self._stopping = True
        for station in self.stations.values():
            station.stop()

    async def _beat(self, stations: asyncio.TaskGroup) -> None:
        cluster = self._ledger.cluster
        await self._renew()
        while not await cluster.check_in(self.instance, self._offers(), self._broker.consuming.is_up):
            await cluster.enrol(list(self._config.integrations))
            await cluster.join(self.instance, self._config.digests())
        owners = assign(await cluster.offers(), await cluster.holders())
        self._budget.divide_among(len(set(owners.values())) or 1)
        for name, station in self.stations.items():
            if owners.get(name, self.instance) != self.instance:
                station.stop()
        if wanted := [name for name, owner in owners.items() if owner == self.instance and name not in self.stations]:
            deadline = lease_deadline()
            for grant in await cluster.acquire(self.instance, wanted):
                station = Station(grant, self._config, self._ledger, self._broker, self._budget)
                station.gate.lease_deadline, station.gate.stopping = deadline, self._stopping
                self.stations[grant.lease.integration] = station
                stations.create_task(self._own(station))

    async def _renew(self) -> None:
        if not (stations := dict(self.stations)):
            return
        deadline = lease_deadline()
        held = [(each.lease, each.gate.handover().cooldown_s, each.report()) for each in stations.values()]
        paused = await self._ledger.cluster.renew(self.instance, held)
        for name, station in stations.items():
            if name in paused:
                station.gate.lease_deadline, station.gate.paused = deadline, paused[name]
            elif not station.gate.stopping:
                log.warning("lease lost", integration=name)
                station.stop()

    async def _own(self, station: Station) -> None:
        name = station.lease.integration
        log.info("integration taken", integration=name, epoch=station.lease.epoch)
        await station.run()
        with suppress(LedgerAway):  # the lease then runs out instead
            await self._ledger.cluster.release(station.lease, station.gate.handover())
        del self.stations[name]
        log.info("integration released", integration=name)

    def _offers(self) -> dict[str, int]:
        if self._stopping:
            return {}
        now, connected = time.monotonic(), self._broker.consuming.is_up
        for name, station in self.stations.items():
            if now - (station.lanes.failing_since or now) > _CONSUME_PATIENCE_S:
                self._stand_back_until[name] = now + _STAND_BACK_S
        return {
            name: count + _CAN_CONSUME * (connected and now >= self._stand_back_until.get(name, 0))
            for name, count in self._destination_counts.items()
        }

"""Each job is handed to its pool of workers."""

import asyncio
from collections.abc import Mapping
from typing import Any

from forebay.config.integrations import Integration
from forebay.connectors.base import Attempt, Delivery, Vault
from forebay.connectors.remote import Owner, RemoteConnector
from forebay.connectors.worker.settings import WorkerDestination
from forebay.jobs.pool import Pool
from forebay.jobs.protocol import Connection
from forebay.jobs.tunnels import End
from forebay.model.deliveries import Claim
from forebay.model.outcomes import Done


class WorkerConnector(RemoteConnector[WorkerDestination]):
    def __init__(self, config: Integration, destinations: Mapping[str, WorkerDestination], vault: Vault) -> None:
        self._destinations = destinations
        self._pools: dict[str, Pool] = {}
        self.has_unadopted_calls = True

    def preview(self, delivery: Delivery[WorkerDestination]) -> dict[str, Any]:
        return {"job": delivery.destination, "data": delivery.submission.data}

    async def send(self, delivery: Delivery[WorkerDestination]) -> Done:
        assert delivery.claim
        permit = await delivery.attempt.permit()
        return await self._pools[delivery.destination].offer(delivery.claim, delivery.attempt, permit)

    async def start(self, owner: Owner) -> None:
        for name, settings in self._destinations.items():
            await self._pools.setdefault(name, Pool(name, settings, owner)).take_over()
        self.has_unadopted_calls = False

    def accept(self, destination: str, theirs: End) -> End | None:
        pool = self._pools[destination]
        return Connection(pool, theirs) if pool.is_open else None

    def capacity(self, destination: str) -> int:
        return pool.capacity if (pool := self._pools.get(destination)) else 0

    def resume(self, claim: Claim, attempt: Attempt) -> asyncio.Future[Done]:
        return self._pools[claim.destination].adopt(claim, attempt)

    def ended(self, claim: Claim, *, recorded: bool) -> None:
        self._pools[claim.destination].forget(claim, recorded=recorded)

    attempt_ended = ended

    def tick(self) -> None:
        for pool in self._pools.values():
            pool.tick()

    def detach(self) -> None:
        for pool in self._pools.values():
            pool.detach()

    def disconnect(self) -> None:
        for pool in self._pools.values():
            pool.disconnect()

    def report(self, destination: str) -> dict[str, Any]:
        return self._pools[destination].report()

    async def handshake(self) -> str | None:
        return None

    async def aclose(self) -> None:
        pass

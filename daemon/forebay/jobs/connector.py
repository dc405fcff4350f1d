"""The connector for jobs, which "sends" a delivery by offering it to the job's pool of workers.

Unlike an API call, a job keeps running when its integration changes owner. So an owner that stops leaves the claims of
running jobs in place, and the next owner adopts those claims before it starts any job.
"""

import asyncio
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from forebay.config.integrations import Integration
from forebay.connectors.attempt import Vault
from forebay.connectors.base import Connector, Delivery
from forebay.dispatch.dispatcher import Dispatcher
from forebay.jobs.owner import Owner
from forebay.jobs.pool import HANDLE_CHECK_S, TICK_S, Pool
from forebay.jobs.protocol import serve_worker, workers_service
from forebay.jobs.settings import WorkerDestination
from forebay.model.deliveries import Claim
from forebay.model.errors import LedgerUnavailable
from forebay.model.outcomes import Done
from forebay.tasks import repeat


class WorkerConnector(Connector[WorkerDestination]):
    def __init__(self, config: Integration, destinations: Mapping[str, WorkerDestination], vault: Vault) -> None:
        self.has_unadopted_calls = True
        self._destinations = destinations
        self._pools: dict[str, Pool] = {}

    async def preview(self, delivery: Delivery[WorkerDestination]) -> dict[str, Any]:
        results = {"results": delivery.submission.results} if delivery.submission.results else {}
        return {"job": delivery.destination, "data": delivery.submission.data, **results}

    async def send(self, delivery: Delivery[WorkerDestination]) -> Done:
        assert delivery.claim
        permit = await delivery.attempt.permit()
        return await self._pools[delivery.destination].offer(delivery.claim, delivery.attempt, permit)

    def capacity(self, destination: str) -> int:
        return pool.capacity if (pool := self._pools.get(destination)) else 0

    def attempt_ended(self, claim: Claim, *, recorded: bool) -> None:
        self._pools[claim.destination].forget(claim, recorded=recorded)

    async def handshake(self) -> str | None:
        return None

    async def aclose(self) -> None:
        for pool in self._pools.values():
            pool.disconnect_all()

    async def serve(self, dispatcher: Dispatcher, calls: asyncio.TaskGroup) -> None:
        """Accept workers until the dispatcher stops."""
        limiter, owner = dispatcher.limiter, Owner(dispatcher, calls)
        for name, settings in self._destinations.items():
            limiter.breakers.exempt(name)  # one worker's failure says nothing about the other workers
            self._pools[name] = Pool(name, settings, owner)
        with ExitStack() as stack:
            for pool in self._pools.values():
                stack.callback(pool.detach)
            stack.callback(owner.cancel_spawned)
            while self.has_unadopted_calls:
                if limiter.is_stopping:
                    return
                await self._try_to_take_over()
            for name, pool in self._pools.items():
                handler = partial(serve_worker, pool)
                stack.enter_context(dispatcher.context.tunnels.serving(workers_service(name), handler, pool.is_open))
                owner.spawn(pool.watch_silent_workers())
                owner.spawn(repeat(pool.follow_handles, HANDLE_CHECK_S))
            while not limiter.is_stopping:
                if limiter.has_lease:
                    for pool in self._pools.values():
                        pool.tick()
                await asyncio.sleep(TICK_S)

    def report(self) -> dict[str, Any]:
        return {} if self.has_unadopted_calls else {"jobs": {name: pool.report() for name, pool in self._pools.items()}}

    async def _try_to_take_over(self) -> None:
        try:
            for pool in self._pools.values():
                await pool.take_over()
        except LedgerUnavailable:
            await asyncio.sleep(TICK_S)
        else:
            self.has_unadopted_calls = False

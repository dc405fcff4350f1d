"""The owner's part in calls that other processes make: it takes their connections, and the calls under way."""

import asyncio
from collections.abc import Collection, Coroutine, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from forebay.config.destinations import Destination
from forebay.connectors.registry import Connectors
from forebay.connectors.remote import TICK_S, RemoteConnector
from forebay.dispatch.context import DispatchContext
from forebay.dispatch.executor import Executor
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.dispatch.limits.limiter import Limiter
from forebay.jobs.roster import Roster
from forebay.model.deliveries import Claim, RunId
from forebay.model.errors import LedgerAway
from forebay.model.outcomes import Done


def remote_connectors(
    connectors: Connectors, destinations: Mapping[str, Destination]
) -> dict[RemoteConnector[Any], list[str]]:
    """Each with the names of its destinations."""
    found: dict[RemoteConnector[Any], list[str]] = {}
    for name, settings in destinations.items():
        if isinstance(connector := connectors.of(settings), RemoteConnector):
            found.setdefault(connector, []).append(name)
    return found


class RemoteCalls:
    """It is the connector's `Owner`."""

    def __init__(
        self,
        context: DispatchContext,
        limiter: Limiter,
        executor: Executor,
        connector: RemoteConnector[Any],
        destinations: Collection[str],
    ) -> None:
        self.roster = Roster(context.ledger, limiter.lease.integration, limiter.lease.epoch)
        self.wake = limiter.changed.ring
        self._context = context
        self._limiter = limiter
        self._executor = executor
        self.connector = connector
        self._destinations = destinations
        self._background: set[asyncio.Task[None]] = set()
        for name in destinations:
            limiter.breakers.exempt(name)
        self.report: dict[str, Any] = {}

    @property
    def has_lease(self) -> bool:
        return self._limiter.has_lease

    async def run(self, calls: asyncio.TaskGroup) -> None:
        """Returns soon after the limiter has been stopped. The calls under way are then left to the next owner."""
        self._calls, limiter, connector = calls, self._limiter, self.connector
        try:
            with ExitStack() as accepting:
                if await self._start():
                    for name in self._destinations:
                        accepting.enter_context(self._context.tunnels.accepting(name, partial(connector.accept, name)))
                while not limiter.is_stopping:
                    # Without the database no other instance can pass on what its workers say.
                    if limiter.has_lease and self._context.ledger.steady.answering_for_s > 1:
                        connector.tick()
                    self.report = {"jobs": {name: connector.report(name) for name in self._destinations}}
                    await asyncio.sleep(TICK_S)
        finally:
            for task in self._background:
                task.cancel()
            connector.detach()

    async def resume(self, destination: str, runs: Collection[RunId] | None = None) -> None:
        for claim in await self._context.claims.unfinished(destination, runs):
            if self._executor.adopt(claim):
                attempt = LimitedAttempt(self._limiter, claim.lane, destination)
                attempt.close()
                self._calls.create_task(self._finish(claim, attempt, self.connector.resume(claim, attempt)))

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        if self._limiter.is_stopping:
            work.close()
        else:
            self._background.add(task := asyncio.create_task(self._supervised(work)))
            task.add_done_callback(self._background.discard)

    async def _start(self) -> bool:
        while not self._limiter.is_stopping:
            try:
                await self.connector.start(self)
            except LedgerAway:
                await asyncio.sleep(TICK_S)
            else:
                vars(self._executor)["has_taken_over"] = True
                return True
        return False

    async def _finish(self, claim: Claim, attempt: LimitedAttempt, call: asyncio.Future[Done]) -> None:
        with attempt:
            await self._supervised(self._executor.resume(claim, attempt, call))
        self.wake()

    async def _supervised(self, work: Coroutine[Any, Any, object]) -> None:
        try:
            await work
        except Exception as error:
            self._context.supervisor.note_crash(f"{self._limiter.lease.integration}: workers", error)

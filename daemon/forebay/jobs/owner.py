"""What a pool of workers needs from the instance that owns its integration."""

import asyncio
from collections.abc import Callable, Collection, Coroutine
from typing import Any

from forebay.broker.tunnels import NoAnswer
from forebay.connectors.attempt import Attempt
from forebay.dispatch.context import instance_service
from forebay.dispatch.dispatcher import Dispatcher
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.jobs.roster import Roster
from forebay.ledger.cluster.leases import Cluster
from forebay.ledger.queue.steps import FinishedSteps
from forebay.model.deliveries import Claim, RunId
from forebay.model.errors import Unavailable
from forebay.model.outcomes import Done


class Owner:
    def __init__(self, dispatcher: Dispatcher, calls: asyncio.TaskGroup) -> None:
        """The dispatcher waits for the tasks in `calls` before it hands the integration over."""
        self._context = context = dispatcher.context
        self._limiter = limiter = dispatcher.limiter
        self._executor = dispatcher.executor
        self._calls = calls
        self._background: set[asyncio.Task[None]] = set()
        self.roster = Roster(context.ledger, limiter.lease.integration, limiter.lease.epoch)
        self.steps = FinishedSteps(context.ledger, context.config.limits.database_wait)
        self.cancelling = context.claims.cancelling
        self.wake_dispatcher = limiter.changed.ring

    @property
    def has_lease(self) -> bool:
        return self._limiter.has_lease

    async def reaches_every_instance(self) -> bool:
        """Whether a live worker could reach this owner, whichever instance the worker connects to."""
        try:
            for instance in await Cluster(self._context.ledger).offers():
                async with self._context.tunnels.connect(instance_service(instance)):
                    pass
        except (Unavailable, NoAnswer):
            return False
        return True

    async def resume(
        self,
        destination: str,
        adopt: Callable[[Claim, Attempt], asyncio.Future[Done]],
        runs: Collection[RunId] | None = None,
    ) -> None:
        """Call `adopt` for each earlier run that has no final outcome, and record the outcome that it later gives.

        With `runs`, only those runs are considered.
        """
        for claim in await self._context.claims.unfinished(destination, runs):
            if self._executor.adopt(claim):
                attempt = LimitedAttempt(self._limiter, claim.lane, destination)
                attempt.release_pacing_slot()
                self._calls.create_task(self._record(claim, attempt, adopt(claim, attempt)))

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run a coroutine until it ends, or until the integration is handed over."""
        if self._limiter.is_stopping:
            work.close()
        else:
            self._background.add(task := asyncio.create_task(self._supervised(work)))
            task.add_done_callback(self._background.discard)

    def cancel_spawned(self) -> None:
        for task in self._background:
            task.cancel()

    async def _record(self, claim: Claim, attempt: LimitedAttempt, outcome: asyncio.Future[Done]) -> None:
        with attempt:
            await self._supervised(self._executor.resume(claim, attempt, outcome))
        self.wake_dispatcher()

    async def _supervised(self, work: Coroutine[Any, Any, object]) -> None:
        try:
            await work
        except Exception as error:
            self._context.supervisor.note_crash(f"{self._limiter.lease.integration}: workers", error)

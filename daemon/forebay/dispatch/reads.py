"""API reads that belong to no delivery, such as polls. They share the integration's limits, and yield to live leads."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import TypeVar

from forebay.connectors.attempt import Attempt
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.dispatch.limits.limiter import Limiter
from forebay.model.outcomes import Deferred, Failed, NotDone, Throttled, Withheld
from forebay.model.states import Lane

T = TypeVar("T")
Read = Callable[[Attempt], Awaitable[T]]

_RECHECK_S = 0.02
_LONGEST_WAIT_S = 60
_TRIES = 3
# Concurrent reads use at most this many seconds of the quota, which bounds their delay to a new live lead.
_QUOTA_SHARE_S = 0.2


class Reader:
    def __init__(self, limiter: Limiter, live_work_waits: Callable[[], bool]) -> None:
        self.limiter = limiter
        self._live_work_waits = live_work_waits
        self._in_order = asyncio.Lock()
        calls = int(min(max(1, limiter.config.paced_per_second * _QUOTA_SHARE_S), limiter.config.fewest_slots))
        self._places = asyncio.Semaphore(calls * limiter.config.deliveries_per_call)

    async def read(self, read: Read[T]) -> T | NotDone:
        """Make a background read. Waits for cooldowns to end, and retries a few times after a failure."""
        failures = 0
        while True:
            async with self._places:
                async with self._in_order:
                    attempt = await self._start(urgent=False)
                if isinstance(attempt, Withheld):
                    return attempt
                with attempt:
                    result = await attempt.run(read(attempt))
            failures += isinstance(result, Failed)
            if failures == _TRIES or not isinstance(result, Throttled | Withheld | Deferred | Failed):
                return result
            await asyncio.sleep(failures / 2 + _RECHECK_S)

    async def read_now(self, read: Read[T]) -> T | NotDone:
        """Make a read that an operator is waiting for: one try, ahead of deliveries, and even during an outage."""
        if isinstance(attempt := await self._start(urgent=True), Withheld):
            return attempt
        with attempt:
            return await attempt.run(read(attempt))

    async def _start(self, *, urgent: bool) -> LimitedAttempt | Withheld:
        limiter, lane = self.limiter, Lane.LIVE if urgent else Lane.BULK
        while (closed_s := self._closed_for(lane, urgent)) or (self._live_work_waits() and not urgent):
            if closed_s > _LONGEST_WAIT_S:
                return Withheld(f"the integration is {limiter.why_closed}")
            await asyncio.sleep(_RECHECK_S)
        # Take the slot before waiting for room. Otherwise a backlog of deliveries would starve this read.
        attempt = LimitedAttempt(limiter, lane, probing=urgent)
        slots, per_call = limiter.slots, limiter.config.deliveries_per_call
        while slots.busy > max(slots.limit - slots.lingering, 1) * per_call + urgent:
            await asyncio.sleep(_RECHECK_S)
        return attempt

    def _closed_for(self, lane: Lane, urgent: bool) -> float:
        if self.limiter.breakers.all_open and not urgent:
            return math.inf
        return self.limiter.closed_for(lane, self.limiter.now())

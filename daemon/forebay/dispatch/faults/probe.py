"""An integration's harmless read, made once for all who are waiting to know whether the API is down."""

import asyncio
import math
from typing import Any

from forebay.connectors.base import Connector
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.dispatch.limits.limiter import Limiter
from forebay.model.outcomes import NotDone, Scope
from forebay.model.states import Lane

# A gateway refuses at once when the API is down. A 502 that took this much longer had probably reached the API.
_SLOWER_THAN_PROBE_S = 0.5
_SHORTLY_BEFORE_S = 3


class Probe:
    def __init__(self, limiter: Limiter, connector: Connector[Any]) -> None:
        self._limiter = limiter
        self._connector = connector
        self._one_at_a_time = asyncio.Lock()
        self._failure: NotDone | None = None
        self._made_at = self._passed_at = -math.inf
        self._failing_since = math.inf
        self._took_s = 0.0
        self._misleading: set[int | None] = set()  # statuses that it gets even while deliveries succeed

    async def meets(self, failure: NotDone, since: float) -> bool | None:
        """Whether a probe made after `since` has met the same failure. None if no probe may go just now."""
        async with self._one_at_a_time:
            if self._made_at < since and not await self._make():
                return None
        met = self._failure
        return met is not None and met.status == failure.status and met.status not in self._misleading

    async def shows_already_down(self, bad_gateway: NotDone, sent_at: float) -> bool:
        """Whether the API was down before a call that its gateway answered with 502, and so cannot have acted."""
        now = self._limiter.now()
        if not await self.meets(bad_gateway, now) or now - sent_at > self._took_s + _SLOWER_THAN_PROBE_S:
            return False
        last_up_at = max(self._passed_at, self._limiter.breakers.succeeded_at)
        return last_up_at < sent_at - _SHORTLY_BEFORE_S or last_up_at < self._failing_since < sent_at

    async def distrust_if_still_failing(self, failure: NotDone) -> None:
        """For when a delivery has just succeeded although the probe had failed."""
        if await self.meets(failure, self._limiter.now()) and self._failure:
            self._misleading.add(self._failure.status)

    async def _make(self) -> bool:
        """False if the integration is closed to it. It borrows the worker of a delivery that is waiting for it."""
        if self._limiter.workers.is_overdrawn:
            return False
        began = self._limiter.now()
        with LimitedAttempt(self._limiter, Lane.LIVE, probing=True, takes_worker=False) as attempt:
            result = await attempt.run(self._connector.probe(attempt))
        if isinstance(result, NotDone) and result.scope is None:
            return False
        now, self._made_at, self._took_s = self._limiter.now(), began, attempt.spent_s
        if isinstance(result, NotDone) and result.scope is not Scope.DELIVERY:
            if self._failure is None or self._failing_since < self._limiter.breakers.succeeded_at:
                self._failing_since = now
            self._failure = result
        else:
            self._failure, self._passed_at = None, now
        return True

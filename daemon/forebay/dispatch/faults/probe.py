"""An integration's probe: a harmless read that shows whether its API is down. Concurrent callers share one probe."""

import asyncio
import math
from typing import Any

from forebay.connectors.base import Connector
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.policy import may_be_outage
from forebay.model.outcomes import NotDone
from forebay.model.states import Lane

# A gateway answers 502 immediately when the API is down. A 502 that is this much slower than the probe's had probably
# reached the API.
_SLOWER_THAN_PROBE_S = 0.5
# If the API worked this shortly before a call that got 502, the API may have crashed during that call.
_SHORTLY_BEFORE_S = 3


class Probe:
    def __init__(self, limiter: Limiter, connector: Connector[Any]) -> None:
        self._limiter = limiter
        self._connector = connector
        self._one_at_a_time = asyncio.Lock()
        self._failure: NotDone | None = None  # the latest probe's failure, or None if it passed
        self._sent_at = self._passed_at = -math.inf
        self._failing_since = math.inf
        self._took_s = 0.0

    async def confirms(self, failure: NotDone, since: float) -> bool | None:
        """Whether a probe sent after `since` failed with the same status. None if no probe can be sent right now."""
        async with self._one_at_a_time:
            if self._sent_at < since and not await self._send():
                return None
        return self._failure is not None and self._failure.status == failure.status

    async def shows_already_down(self, bad_gateway: NotDone, sent_at: float) -> bool:
        """Whether the API was down before a call that its gateway answered with 502, and so cannot have acted."""
        now = self._limiter.now()
        if not await self.confirms(bad_gateway, now) or now - sent_at > self._took_s + _SLOWER_THAN_PROBE_S:
            return False
        last_up_at = max(self._passed_at, self._limiter.breakers.succeeded_at)
        return last_up_at < sent_at - _SHORTLY_BEFORE_S or last_up_at < self._failing_since < sent_at

    async def _send(self) -> bool:
        """Send the probe. Returns False if the limiter refused it.

        The probe uses the concurrency slot of the delivery that is waiting for its result.
        """
        if self._limiter.slots.is_overdrawn:
            return False
        began = self._limiter.now()
        with LimitedAttempt(self._limiter, Lane.LIVE, probing=True, takes_slot=False) as attempt:
            result = await attempt.run(self._connector.probe(attempt))
        if isinstance(result, NotDone) and result.scope is None:
            return False
        now, self._sent_at, self._took_s = self._limiter.now(), began, attempt.spent_s
        failure = result if isinstance(result, NotDone) and may_be_outage(result) else None
        if failure is None:
            self._passed_at = now
        elif self._failure is None or self._failing_since < self._limiter.breakers.succeeded_at:
            self._failing_since = now
        # A change of status counts as a recovery too, because some healthy APIs answer the probe with an error.
        if self._failure is not None and (failure is None or failure.status != self._failure.status):
            self._limiter.breakers.restart_backoff()
        self._failure = failure
        return True

"""The one way out to an integration's API. Every call waits here for its permit."""

import asyncio
import math
import time
from typing import Self

import structlog

from forebay import counters
from forebay.config.delivery import Integration
from forebay.dispatch.allowance import Allowance
from forebay.dispatch.breaker import Breaker
from forebay.dispatch.budget import RetryBudget
from forebay.dispatch.pacer import Pacer
from forebay.dispatch.throttle import Throttle
from forebay.dispatch.window import Window
from forebay.dispatch.workers import Workers
from forebay.ledger.cluster import Grant, Handover
from forebay.ledger.quotas import Quotas
from forebay.model import Deferred, Failed, Interrupted, Lane, Throttled, Withheld

log = structlog.get_logger()

# A delivery is claimed only when its call is this near, so that a crash leaves few in doubt.
LEAD_S = 0.1


class Gate:
    def __init__(self, config: Integration, grant: Grant, quotas: Quotas, budget: RetryBudget) -> None:
        self.config = config
        self.lease = grant.lease
        self.paused = grant.paused
        self.stopping = False
        self.lease_deadline = 0.0
        self.budget = budget
        self.workers = Workers(config.fewest_workers, config.concurrency, config.deliveries_per_call, time.monotonic())
        self.calls = counters.calls[grant.lease.integration]
        self.breaker = Breaker()
        self.pacer = Pacer(config, grant.handover.quiet_s)
        window_s = max((rate.window_s for rate in config.paced_rates), default=1)
        self.throttle = Throttle(config.paced_per_second, window_s, time.monotonic() + grant.handover.cooldown_s)
        rates = config.counted_rates
        self._allowance = Allowance(quotas, grant.lease.integration, rates) if rates else None
        self._in_order = asyncio.Lock()
        self.expected = 0  # turns that will ask for a permit, or are waiting for one

    @property
    def is_pacing(self) -> bool:
        return self._in_order.locked()

    @property
    def quota_spent(self) -> bool:
        """Whether a counted quota, such as the day's, has no room even for live leads."""
        return self._allowance is not None and self._allowance.spent_for(Lane.LIVE, time.monotonic()) > 0

    def closed_for(self, lane: Lane, now: float, *, probing: bool = False) -> float:
        """How long no call may go in this lane, whatever the pace; 0 if calls may go."""
        if self.stopping or self.paused or now >= self.lease_deadline or (self.breaker.is_open and not probing):
            return math.inf
        spent_s = self._allowance.spent_for(lane, now) if self._allowance else 0
        return max(0, self.throttle.cooldown_until - now, spent_s)

    def time_to_claim(self, now: float) -> float:
        """How long until one more delivery would have its call within the lead."""
        return self.pacer.delay(now, self.expected // self.config.deliveries_per_call) - LEAD_S

    def heed(self, refusal: Throttled, turn: "Turn") -> None:
        now = time.monotonic()
        if self.throttle.refused(turn.sent_at or now, now, refusal.wait_s):
            self.workers.back_off(self.throttle.cooldown_until)
            log.warning("cooling down", integration=self.lease.integration, wait_s=self.throttle.cooldown_until - now)

    def handover(self) -> Handover:
        now = time.monotonic()
        return Handover(quiet_s=now - self.pacer.last_call_at, cooldown_s=max(0, self.throttle.cooldown_until - now))

    async def close(self) -> None:
        if self._allowance:
            await self._allowance.close()

    async def admit(self, turn: "Turn") -> None:
        """Returns when a call may go at once. Waits are short, so that a gate that closes is noticed."""
        if self._allowance is None and self.pacer.per_second == self.throttle.per_second(time.monotonic()) == math.inf:
            turn.require_open()
            return
        async with self._in_order:
            while self.pacer.delay(turn.require_open()) > 2 * LEAD_S:
                await asyncio.sleep(LEAD_S)
            await self.pacer.pace(self.throttle.per_second(time.monotonic()))
            while wait_s := self.pacer.window_wait(turn.require_open()):
                await asyncio.sleep(min(wait_s, LEAD_S))
            if self._allowance and not await self._allowance.take(turn.lane):
                raise Interrupted(Withheld("quota spent"))
            self.pacer.last_call_at = time.monotonic()


class Turn:
    """One attempt's worker and calls. Time spent waiting for quota does not count towards `job_timeout`."""

    def __init__(self, gate: Gate, lane: Lane, *, probing: bool = False) -> None:
        self.gate = gate
        self.lane = lane
        self.is_retry = False
        self.sent_at: float | None = None  # of its latest call
        self.spent_s = 0.0
        self.probing = probing
        self._expected = False
        self._expect(True)
        gate.workers.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
        self.gate.workers.finish()

    def require_open(self) -> float:
        """Returns the time at which it was."""
        now = time.monotonic()
        if self.gate.closed_for(self.lane, now, probing=self.probing):
            raise Interrupted(Withheld())
        return now

    async def permit(self) -> "Permit":
        gate = self.gate
        if self.spent_s + gate.config.timeout > gate.config.job_timeout_s:
            raise Interrupted(Failed("job_timeout"))  # a call that was cut short would end unclear
        draws_on_budget = self.is_retry and self.sent_at is None and not self.probing
        self._expect(True)
        try:
            self._require_budget(draws_on_budget)
            await gate.admit(self)
            self._require_budget(draws_on_budget)
        finally:
            self._expect(False)
        return Permit(self, [*gate.pacer.windows, gate.budget.window] if draws_on_budget else gate.pacer.windows)

    def close(self) -> None:
        self._expect(False)

    def _require_budget(self, needed: bool) -> None:
        if needed and (wait_s := self.gate.budget.deferral(time.monotonic())):
            counters.faults["budget"] += 1
            raise Interrupted(Deferred("retry budget spent", wait_s=wait_s))

    def _expect(self, expected: bool) -> None:
        self.gate.expected += expected - self._expected
        self._expected = expected


class Permit:
    def __init__(self, turn: Turn, windows: list[Window]) -> None:
        self._turn = turn
        self._windows = windows
        self._granted_at = time.monotonic()
        self._sent_at: float | None = None
        for window in windows:
            window.reserve()

    def use(self) -> None:
        # This is what stops an owner that was frozen past its lease.
        now = self._sent_at = self._turn.sent_at = self._turn.require_open()
        self._turn.gate.pacer.last_call_at = now
        self._turn.gate.throttle.called(now)
        for window in self._windows:
            window.sent(now)

    def close(self, *, timed_out: bool = False, exhausted_for_s: float | None = None) -> None:
        now, gate = time.monotonic(), self._turn.gate
        self._turn.spent_s += now - self._granted_at
        for window in self._windows:
            if self._sent_at is None:
                window.unreserve()
            else:
                window.answered(self._sent_at, now)
        if self._sent_at is not None:
            gate.calls.add(now - self._sent_at)
        if timed_out:
            gate.workers.linger(gate.config.timeout)
        if exhausted_for_s:
            gate.throttle.exhausted(now, exhausted_for_s)

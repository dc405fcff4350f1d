"""All of an integration's limits in one place. Every call to its API waits here for a permit."""

import asyncio
import math
from collections.abc import Callable, Mapping
from typing import Any

import structlog

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.dispatch.faults.breaker import Breakers
from forebay.dispatch.limits.concurrency import Concurrency
from forebay.dispatch.limits.quota import QuotaReservation
from forebay.dispatch.limits.rate import Pacer, RetryBudget
from forebay.dispatch.limits.throttle import Throttle
from forebay.dispatch.scheduling.partitions import Partitions
from forebay.ledger.cluster.leases import Grant, Handover, Orders
from forebay.ledger.cluster.quotas import Quotas
from forebay.model.clock import Clock
from forebay.model.outcomes import NotDone, Throttled, Withheld
from forebay.model.states import Lane
from forebay.tasks import Wakeup
from forebay.telemetry import counters

log = structlog.get_logger()

# A delivery is claimed at most this long before its call, so that a crash leaves few deliveries unclear.
LEAD_S = 0.1


class Limiter:
    def __init__(
        self,
        config: Integration,
        destinations: Mapping[str, Destination],
        grant: Grant,
        quotas: Quotas,
        budget: RetryBudget,
        clock: Clock,
    ) -> None:
        name, now = grant.lease.integration, clock.now()
        self.config = config
        self.lease = grant.lease
        self.now = clock.now
        self.changed = Wakeup()  # wakes the dispatcher when a waiting delivery may be able to start
        self.budget = budget
        batches = {name: each.batch_size or config.deliveries_per_call for name, each in destinations.items()}
        self.slots = Concurrency(config.fewest_slots, config.concurrency, config.deliveries_per_call, now, batches)
        self.breakers = Breakers(name, destinations)
        self.pacer = Pacer(config, now - grant.handover.quiet_s)
        window_s = max((rate.window_s for rate in config.paced_rates), default=1)
        self.throttle = Throttle(config.paced_per_second, window_s, now + grant.handover.cooldown_s)
        self.partitions = {
            name: Partitions(each.partition_rate, each.partition_concurrency, self.pacer.last_call_at)
            for name, each in destinations.items()
            if each.partition_by
        }
        self.closed_destinations: set[str] = set()  # outside their `hours`, or waiting for their rule to be declared
        self.expected = 0  # the weight of the attempts that are about to ask for a permit, or are waiting for one
        self.call_rate = counters.CallRate(name)
        self._quota = QuotaReservation(quotas, name, config.counted_rates, clock) if config.counted_rates else None
        self._in_order = asyncio.Lock()
        self._orders = grant.orders
        self._stopping = False
        self._lease_deadline = 0.0

    @property
    def is_stopping(self) -> bool:
        return self._stopping

    @property
    def has_lease(self) -> bool:
        return self.now() < self._lease_deadline

    @property
    def is_pacing(self) -> bool:
        return self._in_order.locked()

    @property
    def why_closed(self) -> str:
        causes = {"paused": self._orders.paused, "stopping": self._stopping, "failing": self.breakers.all_open}
        return next((name for name, holds in causes.items() if holds), "out of quota")

    def lease_renewed(self, deadline: float, orders: Orders) -> None:
        if orders.resumes > self._orders.resumes:  # an operator has run `forebay resume`
            self.throttle.lift(self.now())
            self.breakers.try_at_once()
        self._lease_deadline, self._orders = deadline, orders

    def stop(self) -> None:
        """Stop granting permits, so that no new API call starts."""
        self._stopping = True
        self.changed.ring()

    def closed_for(self, lane: Lane, now: float, *, has_permit: bool = False) -> float:
        """How long a pause, cooldown or spent quota blocks this lane, or 0. Pacing and breakers are not considered.

        A call that has a permit is already counted, so it may be sent even if the quota has since run out.
        """
        if self._stopping or self._orders.paused or now >= self._lease_deadline:
            return math.inf
        spent_s = self._quota.spent_for(lane, now) if self._quota and not has_permit else 0
        return max(0, self.throttle.cooldown_until - now, spent_s)

    def time_to_claim(self, now: float) -> float:
        """Return the seconds until another delivery should be claimed: `LEAD_S` before its permit would be ready."""
        return self.pacer.delay(now, self.expected // self.config.deliveries_per_call) - LEAD_S

    def may_start(self, destination: str, now: float) -> bool:
        """Whether the breakers, the slots and any stall at the API allow claiming a delivery to this destination."""
        if destination in self.closed_destinations or self.breakers.stop(destination):
            return False
        if not self.slots.has_room_for(destination):
            return False
        ahead = self.expected // self.config.deliveries_per_call
        return not self.pacer.is_backed_up(now, ahead) or self.slots.is_idle(destination)

    def open_breaker(self, destination: str, failure: NotDone, *, costly: bool) -> None:
        self.breakers.open(destination, failure, self.now(), costly=costly)
        if self.breakers.all_open:
            self.slots.restart()

    def cool_down(self, refusal: Throttled, sent_at: float | None) -> None:
        now = self.now()
        if self.throttle.refused(sent_at or now, now, refusal.wait_s):
            self.slots.back_off(self.throttle.cooldown_until)
            log.warning("cooling down", integration=self.lease.integration, wait_s=self.throttle.cooldown_until - now)

    def handover(self) -> Handover:
        now = self.now()
        return Handover(quiet_s=now - self.pacer.last_call_at, cooldown_s=max(0, self.throttle.cooldown_until - now))

    def report(self) -> dict[str, Any]:
        """The integration's part of `forebay status`."""
        now = self.now()
        per_second, bulk_closed_s = self.throttle.per_second(now), self.closed_for(Lane.BULK, now)
        return {
            "breaker": "open" if self.breakers.all_open else "closed",
            "outages": self.breakers.report(now),
            "workers": self.slots.limit,
            "in_flight": self.slots.busy,
            "lingering": self.slots.lingering,
            "rate_per_s": round(per_second, 3) if per_second < math.inf else None,
            "halted": self._orders.paused,
            "quota_spent": self._quota is not None and self._quota.spent_for(Lane.LIVE, now) > 0,
            "calls_per_s": self.call_rate.per_second(now),
            "bulk_closed_s": round(bulk_closed_s, 1) if bulk_closed_s < math.inf else None,
        }

    async def close(self) -> None:
        if self._quota:
            await self._quota.close()

    async def admit(self, lane: Lane, require_open: Callable[[], float]) -> None:
        """Wait until a call may be sent. `require_open` is called often, and raises if the integration closes."""
        if self._quota is None and self.pacer.per_second == self.throttle.per_second(self.now()) == math.inf:
            require_open()
            return
        async with self._in_order:
            while self.pacer.delay(require_open()) > 2 * LEAD_S:
                await asyncio.sleep(LEAD_S)
            await self.pacer.pace(self.throttle.per_second(self.now()))
            while wait_s := self.pacer.window_wait(require_open()):
                await asyncio.sleep(min(wait_s, LEAD_S))
            if self._quota and not await self._quota.take(lane):
                raise Withheld("quota spent")
            self.pacer.last_call_at = self.now()

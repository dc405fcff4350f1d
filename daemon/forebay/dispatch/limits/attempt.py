"""An attempt that obeys its integration's limits: it holds a concurrency slot, and gets a permit for each call."""

import asyncio
from typing import Self

from forebay.connectors.attempt import Attempt, Permit
from forebay.dispatch.limits.limiter import LEAD_S, Limiter
from forebay.dispatch.limits.rate import Window
from forebay.dispatch.scheduling.partitions import Partition
from forebay.model.deliveries import Claim
from forebay.model.outcomes import Deferred, Done, Failed, NotDone, Throttled, Withheld
from forebay.model.states import Lane
from forebay.telemetry import counters


class LimitedAttempt(Attempt):
    """An attempt that holds a concurrency slot from its creation until its `with` block ends.

    With `probing`, the attempt may make calls even while a breaker is open.
    """

    def __init__(
        self,
        limiter: Limiter,
        lane: Lane,
        destination: str | None = None,
        *,
        probing: bool = False,
        takes_slot: bool = True,
    ) -> None:
        self.destination = destination
        self.takes_slot = takes_slot
        self.limiter = limiter
        self.lane = lane
        self.is_retry = False
        self.probing = probing
        self._weight = limiter.slots.weight(destination)
        self._expected = False
        self._partition: Partition | None = None
        self._expect(True)
        if takes_slot:
            limiter.slots.start(destination)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release_pacing_slot()
        if self._partition:
            self._partition.attempt_ended(self.limiter.now())
        if self.takes_slot:
            self.limiter.slots.finish(self.destination)

    def claimed(self, claim: Claim) -> None:
        """Record that the delivery has been claimed. From now on, the limits of its partition apply too."""
        if claim.partition_key and (partitions := self.limiter.partitions.get(claim.destination)):
            self.partition_key = claim.partition_key
            self._partition = partitions.begin(claim.partition_key, self.limiter.now())

    def for_partition(self, outcome: Done | NotDone) -> Done | NotDone:
        """Convert a partitioned delivery's `Throttled` outcome to `Deferred`, and start its partition's cooldown.

        Only that partition then waits, and the other partitions carry on.
        """
        if self._partition and isinstance(outcome, Throttled):
            wait_s = self._partition.cool_down(self.limiter.now(), outcome.wait_s)
            return Deferred(outcome.cause, outcome.status, wait_s)
        if self._partition and isinstance(outcome, Done):
            self._partition.cooldowns = 0
        return outcome

    def has_room_for_batch(self, members: int) -> bool:
        unfilled = self.limiter.slots.left_unfilled(self.destination, members)
        return not unfilled or self.limiter.slots.fits(unfilled)

    def count_batch(self, members: int, *, in_flight: bool) -> None:
        unfilled = self.limiter.slots.left_unfilled(self.destination, members)
        self.limiter.slots.unfilled += unfilled if in_flight else -unfilled

    def ended(self, outcome: NotDone) -> None:
        if isinstance(outcome, Throttled) and not self._partition:
            self.limiter.cool_down(outcome, self.sent_at)

    def quota_exhausted(self, now: float, for_s: float) -> None:
        """Handle a reply that says that no quota is left.

        With partitions, only the delivery's partition is affected.
        """
        if not self._partition:
            self.limiter.throttle.exhausted(now, for_s)
        elif not self._partition.window:  # a correct `partition_rate` is expected to leave no quota
            self._partition.cool_down(now, for_s)

    def require_open(self, *, has_permit: bool = False) -> float:
        """Raise `Withheld` if calls may not be sent. Otherwise return the current time."""
        now = self.limiter.now()
        if self.limiter.closed_for(self.lane, now, has_permit=has_permit) or (
            not self.probing and self.limiter.breakers.stop(self.destination)
        ):
            raise Withheld
        return now

    async def permit(self) -> Permit:
        limiter = self.limiter
        # Do not start a call that `job_timeout` could interrupt, since its outcome would be unclear.
        # `spent_s` excludes the time spent waiting for quota.
        if self.spent_s + limiter.config.timeout > limiter.config.job_timeout_s:
            raise Failed("job_timeout")
        draws_on_budget = self.is_retry and self.sent_at is None and not self.probing
        own_windows = await self._reserve_in_partition(self._partition) if self._partition else ()
        self._expect(True)
        try:
            self._require_budget(draws_on_budget)
            await limiter.admit(self.lane, self.require_open)
            self._require_budget(draws_on_budget)
        finally:
            self._expect(False)
            for window in own_windows:
                window.unreserve()
        windows = [*limiter.pacer.windows, *own_windows] if own_windows else limiter.pacer.windows
        return _CountedPermit(self, [*windows, limiter.budget.window] if draws_on_budget else windows)

    def release_pacing_slot(self) -> None:
        self._expect(False)

    async def _reserve_in_partition(self, partition: Partition) -> list[Window]:
        """Wait until the partition's rate allows a call.

        Raises `Deferred` instead during the partition's cooldown, or if a delivery that has made no call would wait
        long.
        """
        while wait_s := partition.wait_s(self.require_open()):
            if partition.cooldown_until > self.limiter.now() or (self.sent_at is None and wait_s > LEAD_S):
                raise Deferred("waiting for its partition", wait_s=wait_s)
            self._expect(False)
            await asyncio.sleep(min(wait_s, LEAD_S))
        if partition.window is None:
            return []
        partition.window.reserve()
        return [partition.window]

    def _require_budget(self, needed: bool) -> None:
        if needed and (wait_s := self.limiter.budget.deferral(self.limiter.now())):
            counters.faults["budget"] += 1
            raise Deferred("retry budget spent", wait_s=wait_s)

    def _expect(self, expected: bool) -> None:
        """Add this attempt to `limiter.expected`, or remove it. Repeating either has no effect."""
        self.limiter.expected += (expected - self._expected) * self._weight
        self._expected = expected


class _CountedPermit(Permit):
    def __init__(self, attempt: LimitedAttempt, windows: list[Window]) -> None:
        self._attempt = attempt
        self._windows = windows
        self._is_on_its_way = False
        self._granted_at = attempt.limiter.now()
        self._sent_at: float | None = None
        for window in windows:
            window.reserve()

    def use(self) -> None:
        # Check again just before sending, in case this process was frozen until after its lease expired.
        now = self._sent_at = self._attempt.sent_at = self._attempt.require_open(has_permit=True)
        self._attempt.limiter.pacer.last_call_at = now
        self._attempt.limiter.throttle.called(now)
        for window in self._windows:
            window.sent(now)

    def await_arrival(self) -> bool:
        for window in self._windows:
            window.reserve()
        self._is_on_its_way = bool(self._windows)
        return self._is_on_its_way

    def arrived(self) -> None:
        if self._is_on_its_way and self._sent_at is not None:
            now, self._is_on_its_way = self._attempt.limiter.now(), False
            for window in self._windows:
                window.unreserve()
                window.arrived(self._sent_at, now)
            self._sent_at = now

    def close(self, *, timed_out: bool = False, exhausted_for_s: float | None = None) -> None:
        self.arrived()
        limiter = self._attempt.limiter
        now = limiter.now()
        self._attempt.spent_s += now - self._granted_at
        for window in self._windows:
            if self._sent_at is None:
                window.unreserve()
            else:
                window.answered(self._sent_at, None if timed_out else now)
        if self._sent_at is not None:
            limiter.call_rate.count(now - self._sent_at)
        if timed_out and self._attempt.takes_slot:
            limiter.slots.linger(now + limiter.config.timeout, self._attempt.destination)
        if exhausted_for_s:
            self._attempt.quota_exhausted(now, exhausted_for_s)

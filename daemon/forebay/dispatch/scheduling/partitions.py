"""Implements `partition_by`, which divides a destination's deliveries into partitions, such as one for each tenant.

The partitions take turns. Each has its own rate limit and concurrency limit, and a 429 pauses only the partition that
received it. An idle partition takes no memory.
"""

import math
from collections import OrderedDict, deque
from dataclasses import dataclass

from forebay.config.units import Rate
from forebay.dispatch.limits.rate import Window
from forebay.ledger.queue.gates import PartitionQueue, Waiting
from forebay.model.clock import backoff

# The destination's broker queues should hold as many deliveries as were claimed in this many seconds. That keeps the
# dispatcher supplied. It is also how long a newly active partition waits behind the queued deliveries.
_QUEUED_S = 0.25
_LONGEST_GUESSED_COOLDOWN_S = 60


@dataclass(slots=True)
class Partition:
    window: Window | None
    attempts: int = 0  # the number of the partition's attempts in progress
    idle_since: float = -math.inf
    cooldown_until: float = -math.inf
    cooldowns: int = 0  # the number of cooldowns since the partition's last successful delivery

    def attempt_ended(self, now: float) -> None:
        self.attempts, self.idle_since = self.attempts - 1, now

    def cool_down(self, now: float, wait_s: float | None) -> float:
        """Start a cooldown, because the API has throttled this partition. Returns the seconds that it must wait."""
        self.cooldowns += now >= self.cooldown_until
        wait_s = wait_s or backoff(self.cooldowns, 1, _LONGEST_GUESSED_COOLDOWN_S)
        self.cooldown_until = max(self.cooldown_until, now + wait_s)
        return self.cooldown_until - now

    def wait_s(self, now: float) -> float:
        return max(self.cooldown_until - now, self.window.wait(now) if self.window else 0, 0)


class Partitions:
    def __init__(self, rate: Rate | None, concurrency: int | None, last_call_at: float) -> None:
        """`last_call_at` is the time of the previous owner's last call.

        Any partition may have used up its whole rate at that time.
        """
        self._rate = rate
        self._concurrency = concurrency or math.inf
        self._handed_over_at = last_call_at
        self._remembered_s = 2 * rate.window_s if rate else _QUEUED_S
        self._active: OrderedDict[bytes, Partition] = OrderedDict()  # least recently used first
        self._claimed_at: deque[float] = deque()

    def begin(self, key: bytes, now: float) -> Partition:
        """Record that a delivery of the partition `key` has been claimed. Call `attempt_ended` after its attempt."""
        self._claimed_at.append(now)
        self._forget_idle(now)
        partition = self._active[key] = self._active.get(key) or self._new(now)
        self._active.move_to_end(key)
        partition.attempts += 1
        return partition

    def queue_size(self, now: float) -> int:
        """How many released deliveries the destination should have waiting in its queues."""
        while self._claimed_at and self._claimed_at[0] < now - _QUEUED_S:
            self._claimed_at.popleft()
        return len(self._claimed_at)

    def take_turn(self, queue: PartitionQueue, now: float) -> tuple[list[Waiting], float]:
        """Choose which of a partition's waiting deliveries to release.

        Returns (the deliveries, the seconds that the partition's limits make it wait).

        A partition may always have one delivery in each lane's queue, so all partitions take turns. A partition gets
        more only while the queues are short. If the wait is 0 and nothing is released, the partition already has a
        released delivery, whose claim or outcome brings the next turn.
        """
        partition = self._active.get(queue.key) or self._new(now)
        if wait_s := partition.wait_s(now):
            return [], wait_s if queue.waiting else 0
        allowed = (partition.window.room(now) if partition.window else math.inf) - len(queue.queued)
        allowed = min(allowed, self._concurrency - queue.sending - len(queue.queued))
        released, share, lanes = list[Waiting](), queue.share, set(queue.queued)
        for delivery in queue.waiting:
            if len(released) < allowed and (delivery.lane not in lanes or share > 0):
                share -= delivery.lane in lanes
                lanes.add(delivery.lane)
                released.append(delivery)
        return released, 0

    def _new(self, now: float) -> Partition:
        window = Window(self._rate) if self._rate else None
        if window and now - self._handed_over_at < self._remembered_s:
            window.assume_busy_until(self._handed_over_at, math.inf, 0)
        return Partition(window)

    def _forget_idle(self, now: float) -> None:
        """Drop idle partitions from memory. Each call checks two and adds at most one, so they cannot pile up."""
        for _ in range(min(2, len(self._active))):
            key, oldest = self._active.popitem(last=False)
            if oldest.attempts or now - max(oldest.idle_since, oldest.cooldown_until) < self._remembered_s:
                self._active[key] = oldest

"""How many calls an integration may have in flight. Each call takes one slot."""

import math
from collections import Counter
from collections.abc import Mapping

_GROWTH = 4
_HOLD_S = 2  # the limit does not rise this soon after a cooldown, and falls only after being unneeded for this long
_RESERVED_SHARE = 0.25  # at most this share of the slots is reserved for idle destinations


class Concurrency:
    """An adaptive limit on the calls in flight. Each call takes one slot.

    The limit grows while deliveries are waiting only for a slot. It halves after a 429, and while it is not needed.

    With batching, one slot holds `deliveries_per_call` deliveries.
    """

    def __init__(
        self, fewest: int, most: int, deliveries_per_call: int, now: float, batches: Mapping[str, int] | None = None
    ) -> None:
        self.limit = fewest
        self.busy = 0  # the total weight of the claimed deliveries whose outcome has not been recorded yet
        self.unfilled = 0  # the empty places in batches that are in flight, since a partial batch takes a whole slot
        # (time when its slot is freed, destination) for each call that timed out.
        self._lingering: list[tuple[float, str | None]] = []
        # For each destination, the number of its deliveries in progress plus its timed-out calls that still occupy a
        # slot. An idle destination has no entry.
        self._held: Counter[str | None] = Counter()
        self._destinations = len(batches or ())
        # If a destination's batches are smaller than the integration's largest, each of its deliveries weighs more.
        self._weights = {name: math.ceil(deliveries_per_call / size) for name, size in (batches or {}).items()}
        self._fewest = fewest
        self._most = most
        self._per_call = deliveries_per_call
        self._no_rise_before = -math.inf
        self._needed_at = now
        self._peak = 0  # the highest `busy` since the last `adjust`
        self._starved = False

    @property
    def lingering(self) -> int:
        return len(self._lingering)

    @property
    def is_overdrawn(self) -> bool:
        """Whether more than `concurrency` slots are in use.

        A call that has just timed out is counted twice for a moment.
        """
        return self.busy > (self._most - len(self._lingering)) * self._per_call

    def weight(self, destination: str | None) -> int:
        return self._weights.get(destination or "", 1)

    def left_unfilled(self, destination: str | None, members: int) -> int:
        return max(0, self._per_call - members * self.weight(destination))

    def held_by(self, destination: str) -> int:
        return self._held[destination]

    def is_idle(self, destination: str) -> bool:
        return destination not in self._held

    def has_room_for(self, destination: str) -> bool:
        """Whether a delivery to this destination can have a slot now.

        Some slots are reserved for idle destinations, so that a destination whose calls hang cannot take every slot.
        """
        allowed = self.limit
        if self._destinations > 1:
            if self.is_idle(destination):
                allowed = self._most
            else:
                idle = self._destinations - len(self._held) + (None in self._held)
                allowed -= min(idle, max(1, int(self.limit * _RESERVED_SHARE)))
        return self.fits(self.weight(destination), allowed)

    def fits(self, weight: int, slots: int | None = None) -> bool:
        slots = self._most if slots is None else slots
        return self.busy + self.unfilled + weight <= (slots - len(self._lingering)) * self._per_call

    def start(self, destination: str | None = None) -> None:
        self._held[destination] += 1
        self.busy += self.weight(destination)
        self._peak = max(self._peak, self.busy)

    def finish(self, destination: str | None = None) -> None:
        self._release(destination)
        self.busy -= self.weight(destination)

    def linger(self, until: float, destination: str | None) -> None:
        """Keep a timed-out call's slot occupied until `until`, because the call may still be running at the API."""
        self._lingering.append((until, destination))
        self._held[destination] += 1

    def starved(self) -> None:
        """Report that a delivery is waiting and the quota has room, but no slot is free."""
        self._starved = True

    def back_off(self, cooldown_until: float) -> None:
        self._halve()
        self._no_rise_before = cooldown_until + _HOLD_S

    def restart(self) -> None:
        self.limit = self._fewest

    def adjust(self, now: float) -> None:
        """Free the slots of timed-out calls whose wait is over, and adapt the limit. Called several times a second."""
        while self._lingering and self._lingering[0][0] <= now:
            self._release(self._lingering.pop(0)[1])
        if self._starved or self._peak > self.limit * self._per_call // 2:
            self._needed_at = now
        if self._starved and now >= self._no_rise_before:
            self.limit = min(self._most, _GROWTH * self.limit)
        elif now - self._needed_at >= _HOLD_S:
            self._halve()
            self._needed_at = now
        self._peak, self._starved = self.busy, False

    def _halve(self) -> None:
        self.limit = max(self._fewest, self.limit // 2)

    def _release(self, destination: str | None) -> None:
        self._held[destination] -= 1
        if not self._held[destination]:
            del self._held[destination]

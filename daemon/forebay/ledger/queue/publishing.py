"""Finds the deliveries that need a broker message, and the deliveries whose message the broker has lost."""

from collections.abc import Sequence

from forebay.ledger import Ledger
from forebay.ledger.queue import transitions
from forebay.ledger.queue.damaged import NOT_DAMAGED, DamagedDeliveries
from forebay.model.deliveries import Posting, Ticket
from forebay.model.states import Lane

_SUSPECT_QUEUES = f"""
    select q.destination, l.lane::text, date_part('epoch', oldest.queued_at), date_part('epoch', now())
    from unnest($1::text[]) as q (destination), unnest(enum_range(null::lane)) as l (lane),
        lateral (
            select queued_at from delivery
            where state = 'pending' and published and destination = q.destination and lane = l.lane
                and queued_at < now() - $2 * interval '1 second' and {NOT_DAMAGED}
            order by queued_at limit 1
        ) as oldest
"""

# A delay queue may be chosen even if it releases a message this long after the delivery's due time.
_LATENESS_S = 0.2


class Publications:
    def __init__(self, ledger: Ledger) -> None:
        self._steady = ledger.steady
        self._shared = ledger.shared
        self._destinations = ledger.names.destinations
        self._damaged = DamagedDeliveries(ledger)
        self.filled = ledger.queued

    async def take(self, limit: int, ladder: Sequence[int]) -> list[Posting]:
        """Mark up to `limit` deliveries as published, most urgent first, and return them."""
        rows = await self._damaged.fetch(self._steady, transitions.TAKE, limit, ladder, _LATENESS_S)
        if len(rows) == limit:
            self.filled.ring()
        return [
            Posting(Ticket(key, generation), destination, Lane(lane), delay_s, queued_at)
            for key, generation, destination, lane, delay_s, queued_at, published in rows
            if published
        ]

    async def put_back(self, tickets: Sequence[Ticket]) -> None:
        await self._steady.fetch(transitions.PUT_BACK, [t.key for t in tickets], [t.generation for t in tickets])

    async def suspect_queues(self, destinations: Sequence[str], grace_s: float) -> list[tuple[str, Lane, float, float]]:
        """Find the queues that, according to the ledger, still hold a message older than `grace_s`.

        Returns (destination, lane, the time of the oldest message, the time now) for each queue.
        """
        names = {self._destinations.stored(name): name for name in destinations}
        rows = await self._shared.fetch(_SUSPECT_QUEUES, list(names), grace_s)
        return [(names[stored], Lane(lane), oldest, now) for stored, lane, oldest, now in rows]

    async def requeue_lost(self, destination: str, lane: Lane, queued_before: float) -> int:
        stored = self._destinations.stored(destination)
        [(count,)] = await self._damaged.fetch(
            self._shared, transitions.REQUEUE_LOST, stored, lane.value, queued_before
        )
        self.filled.ring()
        return int(count)

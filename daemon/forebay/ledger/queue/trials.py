"""Choosing a waiting delivery with which to try a destination whose breaker is open."""

from collections.abc import Sequence
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.model.deliveries import Ticket
from forebay.model.states import Lane

# From the first destination that has one due. Those never tried come first, and live ones before bulk ones.
_PICK = """
    select picked.key::text, generation, q.destination, lane::text
    from unnest($1::text[]) as q (destination), lateral (
        with due as (
            select key, generation, lane, claim, due_at from delivery
            where state = 'pending' and destination = q.destination and first_due_at <= now() and due_at <= now()
                and waiting_for is null
            order by first_due_at desc limit 50000
        ), untried as (
            select * from due where claim is null and lane = (select min(lane) from due where claim is null)
        )
        (select * from untried where key > $3::uuid order by key limit 1)
        union all
        (select * from untried order by key offset (select floor($2::float8 * greatest(count(*) - 1, 0)) from untried))
        union all
        (select * from due order by lane, due_at)
        limit 1
    ) as picked
    limit 1
"""


class Trial(NamedTuple):
    ticket: Ticket
    destination: str
    lane: Lane


class Trials:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._destinations = ledger.names.destinations

    async def pick(self, destinations: Sequence[str], position: float, after: str | None) -> Trial | None:
        """The one next to the key `after` if there is one, else that at `position`, from 0 (oldest) to 1 (newest)."""
        names = {self._destinations.stored(name): name for name in destinations}
        for key, generation, stored, lane in await self._database.fetch(_PICK, list(names), position, after):
            return Trial(Ticket(key, generation), names[stored], Lane(lane))
        return None

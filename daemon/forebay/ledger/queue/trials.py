"""Chooses the pending delivery to send as a trial, to test whether an API has recovered from an outage."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.queue.transitions import first_pending
from forebay.model.deliveries import Ticket
from forebay.model.states import Lane

_DUE = first_pending("q.destination", "first_due_at <= now() and due_at <= now()", 50_000, at_gate="false", then="desc")

_PICK = f"""
    select picked.key::text, generation, q.destination, lane::text
    from unnest($1::text[]) with ordinality as q (destination, place), lateral (
        with due as (
            select key, generation, lane, claim, first_due_at, due_at from ({_DUE}) as newest limit 50000
        ), untried as (
            select * from due where claim is null and lane = (select min(lane) from due where claim is null)
        )
        (select * from untried where first_due_at > now() - $2 * interval '1 second' order by first_due_at desc limit 1)
        union all
        (select * from untried order by key offset (select floor($3::float8 * greatest(count(*) - 1, 0)) from untried))
        union all
        (select * from due order by key = any ($4::uuid[]), lane, due_at)
        limit 1
    ) as picked
    order by picked.key = any ($4::uuid[]), q.place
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

    async def pick(
        self, destinations: Sequence[str], *, new_within_s: float, position: float, avoid: Collection[str]
    ) -> Trial | None:
        """Choose a delivery that is due, from the first destination that has one. The order of preference is:

        1. The newest untried delivery, if it became due within `new_within_s`.
        2. The untried delivery at `position` in the backlog, from 0 (oldest) to 1 (newest).
        3. The failed delivery that has been due longest. Keys in `avoid` are chosen only if nothing else is due.

        Untried bulk deliveries are considered only if there are no untried live ones.
        """
        names = {self._destinations.stored(name): name for name in destinations}
        rows = await self._database.fetch(_PICK, list(names), new_within_s, position, list(avoid))
        for key, generation, stored, lane in rows:
            return Trial(Ticket(key, generation), names[stored], Lane(lane))
        return None

"""Samples of each destination's totals, taken every few seconds and kept for an hour, for the console's charts."""

from collections import defaultdict

from forebay.ledger import Ledger
from forebay.model.reports import SAMPLE_S, Sample

_SAMPLE = f"""
    with old as (delete from sample where slot < now() - interval '1 hour')
    insert into sample (slot, destination, arrived, delivered, backlog)
    select date_bin('{SAMPLE_S} seconds', now(), 'epoch'), q.destination, coalesce(sum(n), 0),
        coalesce(sum(n) filter (where counter = 'delivered'), 0),
        coalesce(sum(n) filter (where counter in ('pending', 'sending')), 0)
    from unnest($1::text[]) as q (destination)
        left join total on name = q.destination and counter = any (enum_range(null::delivery_state)::text[])
    group by q.destination
    on conflict do nothing
"""

_SAMPLES = """
    select destination, date_part('epoch', at - now()), arrived, delivered, backlog from sample
    where slot > now() - $1 * interval '1 second' order by slot
"""


class Samples:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._destinations = ledger.names.destinations

    async def take(self, destinations: list[str]) -> None:
        await self._database.fetch(_SAMPLE, self._destinations.all_stored(destinations))

    async def recent(self, span_s: float) -> dict[str, list[Sample]]:
        samples = defaultdict(list)
        for destination, *values in await self._database.fetch(_SAMPLES, span_s):
            samples[self._destinations.configured(destination)].append(Sample(*values))
        return samples

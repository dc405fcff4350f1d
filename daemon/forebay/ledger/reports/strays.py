"""Queries that detect a destination that was renamed without `previous_names`."""

from collections.abc import Sequence

from forebay.ledger import Ledger
from forebay.ledger.queue.transitions import first_pending
from forebay.ledger.submissions.selection import IS_LEAD

# A delivery never finishes if its submission has no delivery to a destination in its `after` setting. So checking the
# oldest 100 pending deliveries finds any such case.
_MISSING = f"""
    select distinct q.follower, q.earlier
    from unnest($1::text[], $2::text[]) as q (follower, earlier), lateral (
        {first_pending("q.follower", "true", 100, at_gate="true")}
    ) as d
    where d.gate in ('new', 'after')
        and (select true from delivery where submission_id = d.submission_id and destination = q.earlier) is null
        and (select {IS_LEAD} from submission s where id = d.submission_id)
"""

_SENT_TO = """
    select destination, count(*)
    from unnest($1::uuid[]) as q (id), lateral (select * from delivery where submission_id = q.id offset 0) as d
    where (destination = any ($2) and state <> 'cancelled') is true group by destination
"""


class Strays:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._destinations = ledger.names.destinations

    async def missing(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        """Find the deliveries that wait for a delivery that does not exist.

        `pairs` holds (destination, a destination in its `after` setting). Returns the pairs that have such a delivery.
        """
        names = self._destinations
        rows = await self._database.fetch(_MISSING, *map(names.all_stored, zip(*pairs, strict=True))) if pairs else []
        return sorted((names.configured(follower), names.configured(earlier)) for follower, earlier in rows)

    async def sent_to(self, submission_ids: Sequence[str], destinations: Sequence[str]) -> dict[str, int]:
        """Return destination -> how many of the submissions have a delivery to that destination."""
        stored = self._destinations.all_stored(destinations)
        return self._destinations.by_name(await self._database.fetch(_SENT_TO, submission_ids, stored))

"""The queries of `reconcile`. Unlike the other reports, they scan history."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.db.paging import STEP, pages
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.ledger.submissions.selection import IS_LEAD
from forebay.model.submissions import Submission

# One statement, so that rows and counters come from the same snapshot while deliveries continue.
_SUMS = """
    with stored as (
        select destination as name, state::text as counter, count(*) as n from delivery group by 1, 2
        union all
        select form, 'received', count(*) from submission group by 1
    ), counted as (
        select name, replace(counter, 'purged.', '') as counter,
            sum(case when counter like 'purged.%' then -n else n end)::bigint as n
        from total group by 1, 2
    )
    select name, counter, coalesce(counted.n, 0), coalesce(stored.n, 0)
    from counted full join stored using (name, counter)
    where coalesce(counted.n, 0) <> coalesce(stored.n, 0)
        and (counter = 'received' or counter = any (enum_range(null::delivery_state)::text[]))
    order by 1, 2
"""

_ORPHANS = "select count(*) from delivery d where not exists (select from submission where id = d.submission_id)"

_DELIVERIES = f"""
    select s.id::text, d.key::text, d.state::text, s.person
    from (select * from submission where id > $3 order by id limit {STEP}) as s
        left join lateral (
            select * from delivery
            where submission_id = s.id and destination = $1 and length(s.payload) > 0 and {IS_LEAD}
                and s.received_at >= coalesce($2, '-infinity'::timestamptz)
            limit 1
        ) as d on true
    order by s.id
"""

_SUBMISSIONS = f"""
    select d.key::text, {SUBMISSION_COLUMNS}
    from unnest($1::uuid[]) as q (wanted), lateral (select * from delivery where key = wanted limit 1) as d,
        lateral (select * from submission where id = d.submission_id limit 1) as s
    where length(s.payload) > 0
"""


class Miscount(NamedTuple):
    name: str
    counter: str
    counted: int
    stored: int


class Accepted(NamedTuple):
    submission_id: str
    key: str
    state: str
    person: bytes | None


class ReconciliationQueries:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._ledger = ledger

    async def miscounts(self) -> list[Miscount]:
        """The counters that disagree with the stored rows."""
        async with self._database.transaction(timeout_s=3600) as connection:
            await connection.execute("set local enable_seqscan = on")
            found = [Miscount(*self._ledger.names.counted(*row[:2]), *row[2:]) for row in await connection.fetch(_SUMS)]
            if orphans := await connection.fetchval(_ORPHANS):
                found.append(Miscount("deliveries", "without a submission", 0, orphans))
        return found

    async def deliveries(self, destination: str, since: datetime | None) -> AsyncIterator[list[Accepted]]:
        """Yields the destination's deliveries in pages, oldest first, except those of erased submissions."""
        stored = self._ledger.names.destinations.stored(destination)
        async for rows in pages(self._database, _DELIVERIES, stored, since):
            yield [Accepted(*row) for row in rows if row["key"]]

    async def submissions(self, keys: Sequence[str]) -> dict[str, Submission]:
        """The submission of each delivery, by delivery key."""
        return {
            row["key"]: open_submission(self._ledger, row) for row in await self._database.fetch(_SUBMISSIONS, keys)
        }

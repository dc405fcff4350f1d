"""The queries of `reconcile`, which scan history, and the mismatches that its scheduled runs have found."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.db.database import columns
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

# With $3 and $4, only the deliveries that ended between those times or that have a stored mismatch.
_DELIVERIES = f"""
    select s.id::text, d.key::text, d.state::text, s.person
    from (select * from submission where id > $5 order by id limit {STEP}) as s
        left join lateral (
            select * from delivery
            where submission_id = s.id and destination = $1 and length(s.payload) > 0 and {IS_LEAD}
                and s.received_at >= coalesce($2, '-infinity'::timestamptz)
                and ($3::timestamptz is null or (finished_at >= $3 and finished_at < $4)
                     or key in (select key from mismatch)) is true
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

# A mismatch lapses when its submission is erased or deleted, or when its delivery is sent again.
_OPEN_MISMATCHES = """
    select m.*, d.submission_id, d.destination
    from mismatch m, lateral (select * from delivery where key = m.key limit 1) as d
    where d.state = 'delivered' and d.finished_at < m.found_at
        and (select length(payload) > 0 from submission where id = d.submission_id)
"""
_FORGET_LAPSED = f"delete from mismatch where key not in (select key from ({_OPEN_MISMATCHES}) as m)"
_COUNT_MISMATCHES = f"select destination, kind, count(*) from ({_OPEN_MISMATCHES}) as m group by 1, 2 order by 1, 2"
_LIST_MISMATCHES = f"""
    select found_at, destination, kind, submission_id::text as id, key::text, detail from ({_OPEN_MISMATCHES}) as m
    where $1::uuid[] is null or key = any ($1) or submission_id = any ($1)
    order by found_at desc, key desc limit $2
"""
_REPLACE_MISMATCHES = """
    with found as (
        select * from unnest($2::uuid[], $3::text[], $4::text[]) as f (key, kind, detail)
    ), fixed as (
        delete from mismatch where key = any ($1::uuid[]) and (key, kind, detail) not in (select * from found)
    )
    insert into mismatch select * from found on conflict do nothing
"""
_DISMISS = (
    "with gone as (delete from mismatch where key = any ($1::uuid[]) returning key) select distinct key::text from gone"
)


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

    async def deliveries(
        self, destination: str, since: datetime | None = None, ended: tuple[datetime, datetime] | None = None
    ) -> AsyncIterator[list[Accepted]]:
        """Yields the destination's deliveries in pages, oldest first, except those of erased submissions.

        `since` is a time of receipt. `ended` selects the deliveries that ended in that span, or have a stored mismatch.
        """
        stored = self._ledger.names.destinations.stored(destination)
        async for rows in pages(self._database, _DELIVERIES, stored, since, *(ended or (None, None))):
            yield [Accepted(*row) for row in rows if row["key"]]

    async def submissions(self, keys: Sequence[str]) -> dict[str, Submission]:
        """The submission of each delivery, by delivery key."""
        return {
            row["key"]: open_submission(self._ledger, row) for row in await self._database.fetch(_SUBMISSIONS, keys)
        }


class Mismatches:
    """The mismatches that scheduled runs have found, and that are not yet fixed or dismissed."""

    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names

    async def replace(self, checked: Sequence[str], found: Sequence[tuple[str, str, str]]) -> None:
        """Store the result of checking some deliveries. `found` has (delivery key, kind, detail) for each mismatch."""
        await self._database.fetch(_REPLACE_MISMATCHES, checked, *(columns(found, as_text=0) or [()] * 3))

    async def forget_lapsed(self) -> None:
        await self._database.fetch(_FORGET_LAPSED)

    async def dismiss(self, keys: Sequence[str]) -> list[str]:
        return [key for (key,) in await self._database.fetch(_DISMISS, keys)]

    async def counts(self) -> dict[str, dict[str, int]]:
        """Destination -> kind of mismatch -> how many there are."""
        counts: dict[str, dict[str, int]] = {}
        for stored, kind, number in await self._database.fetch(_COUNT_MISMATCHES):
            counts.setdefault(self._names.destinations.configured(stored), {})[kind] = number
        return counts

    async def newest(self, ids: Sequence[str] | None = None, limit: int | None = None) -> list[dict[str, Any]]:
        """`ids` are submission ids or delivery keys."""
        return self._names.rows(await self._database.fetch(_LIST_MISMATCHES, ids, limit))

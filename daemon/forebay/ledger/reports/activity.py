"""What has happened lately: today's counts, and the failures that a destination has met."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.reports.queries import IS_ACTIVITY, Row

MOST_COUNTED = 200

_LATEST = f"""
    select name, counter, coalesce(sum(n) filter (where at >= date_trunc('day', now(), 'UTC')), 0)::bigint, max(at)
    from (
        select name, counter, n, last_at as at from activity
        union all
        select name, counter, n, at from tally_change where {IS_ACTIVITY}
    ) as parts
    group by name, counter order by max(at)
"""

# In both, $1 has the destinations, and $2 when each last delivered. The oldest that wait are the first to be tried.
_FAILING = f"""
    select q.name, count(distinct key) as count, min(at) as since,
        min(at) filter (where at > coalesce(q.delivered_at, '-infinity')) as unbroken_since,
        (array_agg(outcome order by at desc))[1] as outcome, (array_agg(cause order by at desc))[1] as cause
    from unnest($1::text[], $2::timestamptz[]) as q (name, delivered_at), lateral (
        select * from (
            select key, claim, first_due_at from delivery where state = 'pending' and destination = q.name
            order by first_due_at limit {MOST_COUNTED}
        ) as oldest
        where claim is not null
        union all
        select key, claim, first_due_at from delivery where state = 'sending' and (destination = q.name) is true
    ) as d, lateral (
        select at, outcome, cause from attempt
        where key = d.key and at >= d.first_due_at
            and outcome in ('failed', 'unclear', 'forbidden', 'unauthorized', 'rejected')
        offset 0
    ) as a
    group by q.name
"""

_DEATHS = f"""
    select q.name, run.count, run.since, last.reason, last.finished_at as last_at,
        (select cause from attempt where key = last.key order by at desc limit 1)
    from unnest($1::text[], $2::timestamptz[]) as q (name, delivered_at), lateral (
        select key, reason, finished_at from delivery where state = 'dead' and destination = q.name
        order by finished_at desc limit 1
    ) as last, lateral (
        select count(*), min(finished_at) as since from (
            select finished_at from delivery
            where state = 'dead' and destination = q.name and finished_at > coalesce(q.delivered_at, '-infinity')
            order by finished_at limit {MOST_COUNTED}
        ) as first
    ) as run
"""


class Latest(NamedTuple):
    today: int = 0  # in UTC
    at: datetime | None = None


class Activity:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names

    async def latest(self) -> dict[tuple[str, str], Latest]:
        """By form and `received`, and by destination and `delivered` or `dead`."""
        rows = await self._database.fetch(_LATEST)
        return {self._names.counted(name, counter): Latest(n, at) for name, counter, n, at in rows}

    async def failing(self, delivered_at: Mapping[str, datetime | None]) -> dict[str, Row]:
        """For each destination that has unfinished deliveries whose attempts have failed: how many, and since when.

        `unbroken_since` is the first failure that no success has followed; `outcome` and `cause` are the latest's.
        """
        return await self._by_name(_FAILING, delivered_at)

    async def deaths(self, delivered_at: Mapping[str, datetime | None]) -> dict[str, Row]:
        """For each destination that has dead deliveries: the latest, and how many have died since it last delivered."""
        return await self._by_name(_DEATHS, delivered_at)

    async def _by_name(self, sql: str, delivered_at: Mapping[str, datetime | None]) -> dict[str, Row]:
        stored = self._names.destinations.all_stored(delivered_at)
        rows = await self._database.fetch(sql, stored, list(delivered_at.values())) if stored else []
        return {self._names.destinations.configured(row.pop("name")): row for row in map(dict, rows)}


async def schedule_progress(ledger: Ledger, schedules: Sequence[str]) -> list[tuple[str, datetime, datetime]]:
    """For each schedule that has started and is not paused: its name, the database's time, and how far it has run."""
    sql = "select name, now(), done_until from schedule where name = any ($1) and not paused"
    return [(name, now, done_until) for name, now, done_until in await ledger.shared.fetch(sql, schedules)]

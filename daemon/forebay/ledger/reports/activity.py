"""Recent activity: today's counts, each destination's failures, and the samples behind the console's charts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.queue.transitions import first_pending
from forebay.ledger.reports.queries import IS_ACTIVITY, Row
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

# In the next two queries, $1 holds the destinations, and $2 the time of each destination's last success. The oldest
# pending deliveries are tried first, so only the oldest are searched for failed attempts.
_FAILING = f"""
    select q.name, count(distinct key) as count, min(at) as since,
        min(at) filter (where at > coalesce(q.delivered_at, '-infinity')) as unbroken_since,
        (array_agg(outcome order by at desc))[1] as outcome, (array_agg(cause order by at desc))[1] as cause
    from unnest($1::text[], $2::timestamptz[]) as q (name, delivered_at), lateral (
        (
            select key, claim, first_due_at from ({first_pending("q.name", "true", MOST_COUNTED)}) as oldest
            where claim is not null order by first_due_at limit {MOST_COUNTED}
        )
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
    select q.name, run.count, run.unclear, run.since, last.reason, last.finished_at as last_at,
        (select cause from attempt where key = last.key order by at desc limit 1)
    from unnest($1::text[], $2::timestamptz[]) as q (name, delivered_at), lateral (
        select key, reason, finished_at from delivery where state = 'dead' and destination = q.name
        order by finished_at desc limit 1
    ) as last, lateral (
        select count(*), count(*) filter (where reason = 'unclear') as unclear, min(finished_at) as since from (
            select finished_at, reason from delivery
            where state = 'dead' and destination = q.name and finished_at > coalesce(q.delivered_at, '-infinity')
            order by finished_at limit {MOST_COUNTED}
        ) as first
    ) as run
"""


class Latest(NamedTuple):
    today: int = 0  # the count since midnight UTC
    at: datetime | None = None


async def latest_activity(ledger: Ledger) -> dict[tuple[str, str], Latest]:
    """Return today's count and the latest time of each kind of event.

    The result is keyed by (form, "received"), (destination, "delivered") and (destination, "dead").
    """
    rows = await ledger.shared.fetch(_LATEST)
    return {ledger.names.counted(name, counter): Latest(n, at) for name, counter, n, at in rows}


async def failing_deliveries(ledger: Ledger, delivered_at: Mapping[str, datetime | None]) -> dict[str, Row]:
    """For each destination: how many unfinished deliveries have a failed attempt, and since when.

    `unbroken_since` is the first failure after the last success. `outcome` and `cause` describe the latest failure.
    """
    return await _by_destination(ledger, _FAILING, delivered_at)


async def recent_deaths(ledger: Ledger, delivered_at: Mapping[str, datetime | None]) -> dict[str, Row]:
    """For each destination: its latest dead delivery, and how many have died since its last success."""
    return await _by_destination(ledger, _DEATHS, delivered_at)


async def _by_destination(ledger: Ledger, sql: str, delivered_at: Mapping[str, datetime | None]) -> dict[str, Row]:
    names = ledger.names.destinations
    stored = names.all_stored(delivered_at)
    rows = await ledger.shared.fetch(sql, stored, list(delivered_at.values())) if stored else []
    return {names.configured(row.pop("name")): row for row in map(dict, rows)}


async def schedule_progress(ledger: Ledger, schedules: Sequence[str]) -> list[tuple[str, datetime, datetime]]:
    """List the schedules that have started and are not paused.

    Returns (name, the database's time, the time up to which the schedule's ticks are done) for each.
    """
    sql = "select name, now(), done_until from schedule where name = any ($1) and not paused"
    return [(name, now, done_until) for name, now, done_until in await ledger.shared.fetch(sql, schedules)]

"""Recent activity: today's counts, and each destination's failures."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.queue.transitions import first_pending
from forebay.ledger.reports.periods import Periods
from forebay.ledger.reports.queries import IS_ACTIVITY, Row
from forebay.model.local_time import day_start

MOST_COUNTED = 200

_LATEST = f"""
    select name, counter, max(at)
    from (
        select name, counter, last_at as at from activity
        union all
        select name, counter, at from tally_change where {IS_ACTIVITY}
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
    today: int = 0  # the net count since local midnight; quarantined submissions are left out
    at: datetime | None = None


async def latest_activity(ledger: Ledger) -> dict[tuple[str, str], Latest]:
    """Return today's count and the latest time of each kind of event.

    The result is keyed by (form, "received"), (destination, "delivered") and (destination, "dead").
    """
    [today] = await Periods(ledger).net(day_start())
    latest = {ledger.names.counted(name, counter): at for name, counter, at in await ledger.shared.fetch(_LATEST)}
    return {
        (name, counter): Latest(max(today[name, "leads" if counter == "received" else counter], 0), at)
        for (name, counter), at in latest.items()
    }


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

"""Counts over periods of time: today's figures, and the charts. They come from the counters' changes.

These measures are *net*. They count what holds now, by when it came about, so they agree with the totals and the lists:

    leads       a form's submissions that are not in quarantine, by time of receipt
    delivered   a destination's deliveries in that state, by when they ended
    dead        likewise

These count a destination's *events*, so a period's value never changes once the period has ended:

    queued      new deliveries
    sent        deliveries that became delivered
    failed      calls that failed
    waiting     the change in the number of unfinished deliveries
"""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.model.states import State

SHORT_S, LONG_S = 10, 900  # the lengths of the stored periods

ANY_STATE = f"'{{{','.join(State)}}}'::text[]"


def _measures(changes: str) -> str:
    """SQL for the rows (name, measure, at, n) that rows of `tally_change` amount to."""
    return f"""
        select name, measure, m.at, m.n
        from (
            select name, counter, date_bin('{SHORT_S} seconds', at, 'epoch') as at, dated, sum(n) as n
            from {changes} group by 1, 2, 3, 4, n > 0
        ) as c, lateral (values
            ('leads', counter = 'received', coalesce(dated, at), n),
            ('leads', counter = 'quarantined', coalesce(dated, at), -n),
            (counter, counter in ('delivered', 'dead'), coalesce(dated, at), n),
            ('queued', counter = any ({ANY_STATE}), at, n),
            ('sent', counter = 'delivered' and dated is null and n > 0, at, n),
            ('failed', counter = 'failed', at, n),
            ('waiting', counter in ('pending', 'sending'), at, n)
        ) as m (measure, applies, at, n)
        where applies
    """


def fold_into_periods(changes: str) -> str:
    """SQL that adds these rows of `tally_change` to `tally_period`."""
    return f"""
        insert into tally_period as p
        select length_s, date_bin(length_s * interval '1 second', at, 'epoch'), name, measure, sum(n)
        from ({_measures(changes)}) as measured, unnest(array[{SHORT_S}, {LONG_S}]) as length_s
        where length_s = {LONG_S} or measure not in ('leads', 'delivered', 'dead')
        group by 1, 2, 3, 4 having sum(n) <> 0
        on conflict (length_s, starts_at, name, measure) do update set n = p.n + excluded.n
    """


_FORGET = f"""
    delete from tally_period
    where length_s = $1 and starts_at < now() - case $1 when {SHORT_S} then interval '2 hours' else '32 days' end
"""

# The measures since the time $2, from the stored periods of length $1 and the changes that have not been folded yet.
_SINCE = f"""
    select name, measure, starts_at as at, n from tally_period where length_s = $1 and starts_at >= $2
    union all
    select * from ({_measures("tally_change")}) as unfolded where at >= $2
"""

_NET = f"""
    select name, measure, width_bucket(at, $3::timestamptz[]), sum(n)::bigint from ({_SINCE}) as parts
    where measure in ('leads', 'delivered', 'dead') group by 1, 2, 3
"""

# Bar 0 is the present number of unfinished deliveries, read in the same snapshot as its changes.
_EVENTS = f"""
    select measure, width_bucket(at, $3::timestamptz[]), sum(n)::bigint from ({_SINCE}) as parts
    where measure in ('queued', 'sent', 'failed', 'waiting') and ($4::text[] is null or name = any ($4)) group by 1, 2
    union all
    select 'waiting', 0, coalesce(sum(n), 0)::bigint from total
    where counter in ('pending', 'sending') and ($4 is null or name = any ($4))
"""


class Bar(NamedTuple):
    starts_at: datetime
    queued: int
    sent: int
    failed: int
    waiting: int  # at the bar's end


class Periods:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names

    async def forget_old(self) -> None:
        for length_s in (SHORT_S, LONG_S):
            await self._database.fetch(_FORGET, length_s)

    async def net(self, *starts: datetime) -> list[Counter[tuple[str, str]]]:
        """For each period, (name, measure) -> its net count. A period ends where the next starts; the last is open."""
        counts = [Counter[tuple[str, str]]() for _ in starts]
        for name, measure, number, n in await self._database.fetch(_NET, LONG_S, starts[0], starts):
            names = self._names.forms if measure == "leads" else self._names.destinations
            counts[number - 1][names.configured(name), measure] += n
        return counts

    async def bars(self, starts: Sequence[datetime], destination: str | None) -> list[Bar]:
        """The events at one destination, or at all, in the periods that begin at `starts`."""
        is_coarse = all(later.timestamp() - earlier.timestamp() >= LONG_S for earlier, later in pairwise(starts))
        names = destination and self._names.destinations.with_merged([destination])
        rows = await self._database.fetch(_EVENTS, LONG_S if is_coarse else SHORT_S, starts[0], starts, names)
        counts = Counter({(measure, number): n for measure, number, n in rows})
        bars, waiting = [], counts["waiting", 0]
        for number, start in reversed(list(enumerate(starts, 1))):
            events = (max(counts[measure, number], 0) for measure in ("queued", "sent", "failed"))
            bars.append(Bar._make([start, *events, max(waiting, 0)]))
            waiting -= counts["waiting", number]
        return bars[::-1]

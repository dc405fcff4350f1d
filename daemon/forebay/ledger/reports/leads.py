"""The queries of `forebay report`. They read a span of history a page at a time, so memory does not grow with it."""

import math
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.paging import AFTER_EVERY_ID, BEFORE_EVERY_ID
from forebay.ledger.submissions.selection import IS_LEAD, SUBMISSION_MATCHES, Selection
from forebay.model.ids import id_at

_PAGE_ROWS = 1000
# An id holds the time on its instance's clock, and `received_at` the time on the database's. The range of ids that is
# read is this much wider than the span, so that a difference between the clocks hides no lead.
_CLOCK_MARGIN_S = 3600

# Times to delivery are counted in buckets, each 2% wider than the last. A percentile is therefore within 1%.
_BUCKET_RATIO = 1.02
_SHORTEST_S = 0.001

_IN_RANGE = "select count(*) from submission where id > $1 and id < $2"

# A page looks at a fixed number of rows, so no query is slow even if few rows match.
_PAGE = f"""
    select id::text as submission_id, form, received_at, case when $6 and matches then payload end as payload, matches,
        quarantine is not null as is_quarantined
    from (select * from submission where id > $7 and id < $8 order by id limit {_PAGE_ROWS}) as s,
        lateral (select {SUBMISSION_MATCHES} and {IS_LEAD} and s.form <> all ($5::text[])) as m (matches)
    order by s.id
"""

# A resend or a repair overwrites `finished_at`, so a delivery that was ever queued again counts from its first success.
_DELIVERED_AT = """
    case when d.generation > 2 then (select min(at) from attempt where key = d.key and outcome = 'done') end,
    d.finished_at
"""
_TOOK_S = f"date_part('epoch', coalesce({_DELIVERED_AT}) - (select received_at from submission where id = q.id))"

_OUTCOMES = f"""
    select q.group_number, d.destination, d.state::text,
        case when d.state = 'delivered' then round(ln(greatest({_TOOK_S}, {_SHORTEST_S})) / ln({_BUCKET_RATIO}))::int
        end, count(*)
    from unnest($1::uuid[], $2::int[]) as q (id, group_number),
        lateral (select * from delivery where submission_id = q.id offset 0) as d
    group by 1, 2, 3, 4
"""


class Outcomes(NamedTuple):
    """The number of a group's deliveries that share a destination, a state and a time to delivery."""

    group_number: int
    destination: str
    state: str
    bucket: int | None  # None unless they were delivered; see `seconds_in`
    deliveries: int


def seconds_in(bucket: int) -> float:
    """The time to delivery at the middle of a bucket."""
    return math.pow(_BUCKET_RATIO, bucket)


class LeadQueries:
    def __init__(self, ledger: Ledger, selection: Selection) -> None:
        self._database = ledger.shared
        self._names = ledger.names
        self._spikes = ledger.spikes
        self._selection = selection
        since, until = selection.since, selection.until
        self._floor = id_at(since.timestamp() - _CLOCK_MARGIN_S) if since else BEFORE_EVERY_ID
        self._ceiling = id_at(until.timestamp() + _CLOCK_MARGIN_S) if until else AFTER_EVERY_ID

    async def rows_to_read(self) -> int:
        rows: int = await self._database.value(_IN_RANGE, self._floor, self._ceiling)
        return rows

    async def pages(self, without: Sequence[str], *, with_payload: bool) -> AsyncIterator[list[Record]]:
        """Yield the submissions, oldest first. Only those with `matches` belong in the report.

        `without` names the forms to leave out.
        """
        arguments = *self._selection.arguments(self._names), self._names.forms.with_merged(without)
        after = self._floor
        while rows := await self._database.fetch(_PAGE, *arguments, with_payload, after, self._ceiling):
            after = rows[-1]["submission_id"]
            yield rows
            await self._spikes.give_way()

    async def outcomes(self, ids: Sequence[str], group_numbers: Sequence[int]) -> list[Outcomes]:
        """Count the deliveries of the submissions `ids`, each of which is in the group at the same position."""
        configured = self._names.destinations.configured
        rows = await self._database.fetch(_OUTCOMES, ids, group_numbers)
        return [Outcomes(group, configured(stored), *rest) for group, stored, *rest in rows]

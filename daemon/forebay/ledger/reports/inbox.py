"""Listing submissions by any combination of filters, newest first, in a bounded time.

No index could serve every combination. So the counters are used to pick the filter that matches the fewest submissions.
That filter's index gives candidates in order, and each candidate is checked against the other filters.
"""

import time
from collections.abc import Mapping, Sequence

from forebay.ledger import Ledger
from forebay.ledger.db.paging import AFTER_EVERY_ID, BEFORE_EVERY_ID
from forebay.ledger.reports.queries import Row
from forebay.model.ids import id_at
from forebay.model.reports import QUARANTINED, InboxFilter
from forebay.model.states import State

_CHUNK = 1000  # candidates for each query; each may cost a disk read, and a query is never interrupted
_SORTED_CHUNK = 4000  # larger, for sources that each query must sort again in full
_TIME_LIMIT_S = 0.08
_MOST_TO_SORT = 100_000

# Each query below gives candidates' ids, in the range [$2, $1). The filters are the form ($3), batch ($4),
# destination ($5), state ($6) and reason for quarantine ($7). $8 holds the destinations that have deliveries in that
# state, $9 is whether only quarantined submissions are wanted, and $10 holds the forms to leave out.
_ALL = "select id from submission where id < $1 and id >= $2"
# The condition is written as a range of (form, id), because otherwise the planner may scan the primary key to find a
# rare form.
_OF_FORM = f"""
    select id from submission where (form, id) < ($3, $1) and form >= $3 order by form desc, id desc limit {_CHUNK}
"""
_HELD = f"{_ALL} and (quarantine is not null) is true"
_OF_BATCH = "select id from submission where batch_id = $4 offset 0"
_AT_DESTINATION = """
    select submission_id as id from delivery where submission_id < $1 and submission_id >= $2 and destination = $5
"""
_SENDING = "select submission_id as id from delivery where state = 'sending' offset 0"
_PENDING = f"""
    select id from unnest($8::text[]) as q (name), lateral (
        select id from (
            select submission_id as id from delivery where state = 'pending' and destination = q.name offset 0
        ) as waiting
        where id < $1 order by id desc limit {_SORTED_CHUNK}
    ) as newest
"""
_UNSENT = f"""
    select id from unnest($8::text[]) as q (name), lateral (
        select submission_id as id from delivery
        where (state in ('dead', 'suppressed', 'cancelled')) is true and destination = q.name and state = $6
            and submission_id < $1 and submission_id >= $2
        order by submission_id desc limit {_CHUNK}
    ) as newest
"""


def _chunk_query(source: str) -> str:
    """A query for up to $11 matches among the next candidates, and the last candidate's id if more may follow."""
    size = _SORTED_CHUNK if source in (_PENDING, _OF_BATCH) else _CHUNK
    return f"""
        with given as (select $1::uuid, $2::uuid, $3::text, $4::uuid, $5::text, $6::delivery_state, $8::text[]),
        candidates as materialized (
            select distinct id from ({source}) as source where (id < $1 and id >= $2) is true
            order by id desc limit {size}
        )
        select array(
            select id::text from candidates c
            where (($3, $4) is null and not $9 and cardinality($10::text[]) = 0 or (
                select ($3 is null or form = $3) and form <> all ($10) and ($4 is null or batch_id = $4)
                    and (not $9 or quarantine is not null) and ($7::text is null or quarantine = $7)
                from submission where id = c.id
            )) and (($5, $6) is null or (
                select true from delivery
                where submission_id = c.id and ($5 is null or destination = $5) and ($6 is null or state = $6) limit 1
            ))
            limit $11
        ), (select id::text from candidates offset {size - 1})
    """


_ROWS = """
    select id::text, form, received_at, batch_id::text, quarantine, octet_length(payload) = 0 as erased, (
        select coalesce(jsonb_agg(
            jsonb_build_object('key', key, 'destination', destination, 'state', state, 'reason', reason)
            order by destination
        ), '[]')
        from delivery where submission_id = s.id
    ) as deliveries
    from submission s where id = any ($1::uuid[]) order by s.id desc
"""


async def summaries(ledger: Ledger, ids: Sequence[str]) -> list[Row]:
    """The given submissions, newest first, each with its deliveries' states."""
    rows = ledger.names.rows(await ledger.shared.fetch(_ROWS, ids))
    return [row | {"deliveries": ledger.names.rows(row["deliveries"])} for row in rows]


class Inbox:
    def __init__(self, ledger: Ledger, totals: Mapping[tuple[str, str], int]) -> None:
        self._ledger = ledger
        self._totals = totals

    async def find(
        self, wanted: InboxFilter, hidden_forms: Sequence[str], before: str | None, limit: int
    ) -> tuple[list[Row], str | None]:
        """Returns matches with ids below `before`, and the next cursor. If time runs out, the page is short."""
        state = None if wanted.state == QUARANTINED else wanted.state
        names = [name for name, counter in self._totals if counter == state and wanted.destination in (None, name)]
        size, source = self._narrowest(wanted, names)
        # A quarantined submission has no deliveries, so no state or destination can match it.
        if not size or (wanted.is_of_quarantine and (state or wanted.destination)):
            return [], None
        ceiling = id_at(wanted.until.timestamp()) if wanted.until else AFTER_EVERY_ID
        floor = id_at(wanted.since.timestamp()) if wanted.since else BEFORE_EVERY_ID
        forms, destinations = self._ledger.names.forms, self._ledger.names.destinations
        filters = (
            forms.stored(wanted.form),
            wanted.batch_id,
            destinations.stored(wanted.destination),
            state,
            wanted.reason,
            destinations.all_stored(names),
            wanted.is_of_quarantine,
            forms.with_merged(hidden_forms),
        )
        cursor: str | None = min(ceiling, (before or ceiling).replace("-", "").lower())
        query, deadline, ids = _chunk_query(source), time.monotonic() + _TIME_LIMIT_S, list[str]()
        while True:
            room = limit + 1 - len(ids)  # one extra row shows whether there is a next page
            [(more, cursor)] = await self._ledger.shared.fetch(query, cursor, floor, *filters, room)
            ids += more
            if len(ids) > limit or not cursor or time.monotonic() > deadline:
                break
        return await summaries(self._ledger, ids[:limit]), ids[limit - 1] if len(ids) > limit else cursor

    def _narrowest(self, wanted: InboxFilter, destinations: Sequence[str]) -> tuple[float, str]:
        """Choose the filter that matches the fewest submissions.

        Returns an upper bound on that number, and its query.
        """
        sources = [(float("inf"), _ALL)]
        if wanted.form:
            sources.append((self._count([wanted.form], ["received"]), _OF_FORM))
        if wanted.batch_id:
            sources.append((_SORTED_CHUNK, _OF_BATCH))
        if wanted.is_of_quarantine:
            sources.append((self._count([name for name, _ in self._totals], [QUARANTINED]), _HELD))
        in_state = self._count(destinations, [wanted.state or ""])
        match wanted.state:
            case State.DEAD | State.SUPPRESSED | State.CANCELLED:
                sources.append((in_state, _UNSENT))
            case State.SENDING:
                sources.append((in_state, _SENDING))
            case State.PENDING if in_state <= _MOST_TO_SORT:  # the pending index is not in id order
                sources.append((in_state, _PENDING))
            case State.DELIVERED if not in_state:
                sources.append((0, _ALL))
        if wanted.destination:
            sources.append((self._count([wanted.destination], list(State)), _AT_DESTINATION))
        return min(sources, key=lambda each: each[0])

    def _count(self, names: Sequence[str], counters: Sequence[str]) -> int:
        return sum(self._totals.get((name, counter), 0) for name in set(names) for counter in counters)

"""Listing submissions by any combination of filters, newest first, in a bounded time.

No index could serve every combination. So the counters are used to pick the filter that matches the fewest submissions.
That filter's index gives candidates in order, and each candidate is checked against the other filters. Values are
encrypted and have no index, so a search for text decrypts each candidate that passes the other filters.
"""

import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from datetime import datetime
from uuid import UUID

from forebay.ledger import Ledger
from forebay.ledger.db.paging import AFTER_EVERY_ID, BEFORE_EVERY_ID, in_steps
from forebay.ledger.reports.queries import Row
from forebay.ledger.submissions.archive import Archive
from forebay.model.batches import SCHEDULE
from forebay.model.ids import id_at
from forebay.model.reports import QUARANTINED, InboxFilter
from forebay.model.states import State
from forebay.model.text_search import TextSearch

_CHUNK = 1000  # candidates for each query; each may cost a disk read, and a query is never interrupted
_SORTED_CHUNK = 4000  # larger, for sources that each query must sort again in full
_PAYLOADS_AT_ONCE = 250
_TIME_LIMIT_S = 0.07
_MOST_TO_SORT = 100_000

# Each query below gives candidates' ids, in the range [$2, $1), in the order `{order}`. The filters are the forms ($3),
# batch ($4), destination ($5), state ($6) and reason for quarantine ($7). $8 holds the destinations that have
# deliveries in that state. $9 is whether the submission must or must not be in quarantine, and $10 is whether to leave
# out scheduled runs.
_ALL = "select id from submission where id < $1 and id >= $2"
# The condition is written as a range of (form, id), because otherwise the planner may scan the primary key to find a
# rare form. Only the range's start has an id, since an index scan does not stop at the second column of a row.
_OF_FORMS = f"""
    select id from unnest($3::text[]) as q (name), lateral (
        select id from submission where {{of_form}} order by form {{order}}, id {{order}} limit {_CHUNK}
    ) as nearest
"""
_OF_FORM = {
    "desc": "(form, id) < (q.name, $1) and form >= q.name",
    "asc": "(form, id) >= (q.name, $2) and form <= q.name",
}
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
        where id < $1 and id >= $2 order by id {{order}} limit {_SORTED_CHUNK}
    ) as nearest
"""
_UNSENT = f"""
    select id from unnest($8::text[]) as q (name), lateral (
        select submission_id as id from delivery
        where (state in ('dead', 'suppressed', 'cancelled')) is true and destination = q.name and state = $6
            and submission_id < $1 and submission_id >= $2
        order by submission_id {{order}} limit {_CHUNK}
    ) as nearest
"""

_IS_SCHEDULED = f"(select source like '{SCHEDULE}%' from batch where id = s.batch_id) is true"


def _chunk_query(source: str, order: str) -> str:
    """A query for up to $11 matches among the next candidates, and the last candidate's id if more may follow."""
    size = _SORTED_CHUNK if source in (_PENDING, _OF_BATCH) else _CHUNK
    return f"""
        with given as (select $1::uuid, $2::uuid, $3::text[], $4::uuid, $5::text, $6::delivery_state, $8::text[]),
        candidates as materialized (
            select distinct id from ({source.format(order=order, of_form=_OF_FORM[order])}) as source
            where (id < $1 and id >= $2) is true
            order by id {order} limit {size}
        )
        select array(
            select id::text from candidates c
            where (($3, $4, $9::boolean) is null or (
                select ($3 is null or form = any ($3)) and ($4 is null or batch_id = $4)
                    and ($9 is null or (quarantine is not null) = $9) and ($7::text is null or quarantine = $7)
                    and not ($10 and batch_id is not null and {_IS_SCHEDULED})
                from submission s where id = c.id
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


@dataclass(frozen=True)
class Inbox:
    """The submissions that match some filters. `forms` takes the place of `wanted.form`."""

    ledger: Ledger
    totals: Mapping[tuple[str, str], int]
    wanted: InboxFilter
    forms: list[str]

    def between(self, since: datetime | None, until: datetime | None) -> "Inbox":
        return replace(self, wanted=replace(self.wanted, since=since, until=until))

    def total(self, counter: str) -> int:
        return self._count(self.forms, [counter])

    async def find(
        self, cursor: str | None, limit: int, *, newer: bool = False, time_limit_s: float | None = None
    ) -> tuple[list[str], str | None]:
        """The ids of the next matches beyond `cursor`, and the next cursor. If time runs out, there are fewer."""
        deadline, ids = time.monotonic() + (time_limit_s or _TIME_LIMIT_S), list[str]()
        async with aclosing(self.walk(cursor, newer=newer, enough=limit + 1)) as steps:  # one more shows a next page
            async for more, reached in steps:
                ids += more
                if len(ids) > limit:
                    return ids[:limit], ids[limit - 1]
                if time.monotonic() > deadline:
                    return ids, reached
        return ids, None

    async def walk(
        self, cursor: str | None = None, *, newer: bool, enough: int | None = None
    ) -> AsyncGenerator[tuple[list[str], str | None], None]:
        """Yields matching ids a few at a time, each time with the id that was reached, or None at the end.

        The caller must stop once it has `enough`, since a step may leave out any further matches.
        """
        wanted, names = self.wanted, self.ledger.names
        state = None if wanted.state == QUARANTINED else wanted.state
        places = [name for name, counter in self.totals if counter == state and wanted.destination in (None, name)]
        size, source = self._narrowest(places)
        has_every_form = all(name in self.forms for name, counter in self.totals if counter == "received")
        filters = (
            None if has_every_form and source != _OF_FORMS else names.forms.with_merged(self.forms),
            wanted.batch_id,
            names.destinations.stored(wanted.destination),
            state,
            wanted.reason,
            names.destinations.all_stored(places),
            True if wanted.is_of_quarantine else False if wanted.only_leads else None,
            wanted.only_leads,
            None if wanted.text else enough,
        )
        ceiling = UUID(id_at(wanted.until.timestamp()) if wanted.until else AFTER_EVERY_ID).int
        floor = UUID(id_at(wanted.since.timestamp()) if wanted.since else BEFORE_EVERY_ID).int
        query, search = _chunk_query(source, "asc" if newer else "desc"), wanted.text and TextSearch(wanted.text)
        while size:
            if cursor and newer:
                floor = max(floor, UUID(cursor).int + 1)
            elif cursor:
                ceiling = min(ceiling, UUID(cursor).int)
            if floor >= ceiling:
                return
            [(ids, cursor)] = await self.ledger.shared.fetch(query, UUID(int=ceiling), UUID(int=floor), *filters)
            if search:
                for step in in_steps(ids, _PAYLOADS_AT_ONCE):
                    stored = await Archive(self.ledger).several(step)
                    found = [each for each in step if each in stored and search.matches(stored[each])]
                    yield found, cursor if step[-1] == ids[-1] else step[-1]
            yield [] if search else ids, cursor
            if not cursor:
                return

    def _narrowest(self, destinations: Sequence[str]) -> tuple[float, str]:
        """Choose the filter that matches the fewest submissions.

        Returns an estimate of that number, which is 0 only if nothing matches, and its query.
        """
        wanted, names = self.wanted, [name for name, _ in self.totals]
        # Merging the ranges of several forms costs more than reading the primary key, so it must rule out half.
        sources = [(self._count(names, ["received"]) / 2, _ALL), (self.total("received"), _OF_FORMS)]
        if wanted.batch_id:
            sources.append((_SORTED_CHUNK, _OF_BATCH))
        if wanted.is_of_quarantine:
            sources.append((self._count(names, [QUARANTINED]), _HELD))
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
        return sum(self.totals.get((name, counter), 0) for name in set(names) for counter in counters)

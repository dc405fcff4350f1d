"""What an operator can do to deliveries. Each change is one statement, which returns the changed deliveries' keys."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime

from forebay.ledger import Ledger
from forebay.ledger.db.paging import STEP, pages
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.ledger.submissions.selection import IS_LEAD, SUBMISSION_MATCHES, Selection
from forebay.model.deliveries import Ticket
from forebay.model.ids import new_id
from forebay.model.states import State
from forebay.model.submissions import Submission


def _select(candidates: str) -> str:
    return f"""
        select d.key::text, d.generation from ({candidates}) as d
        where d.state::text = any ($6) and ($7::text[] is null or d.reason is null or d.reason = any ($7))
            and (($1::text[], $2::uuid, $3::timestamptz, $4::timestamptz) is null
                 or (select {SUBMISSION_MATCHES} from submission s where s.id = d.submission_id))
        order by d.key
    """


_SELECT_AT_DESTINATION = _select("""
    select * from delivery where destination = $5 and state = 'pending' and 'pending' = any ($6::text[])
    union all
    select * from delivery where destination = $5 and state in ('dead', 'suppressed')
""")
_NAMED = """
    select * from delivery where key = any ({0}::uuid[])
    union
    select * from delivery where submission_id = any ({0}::uuid[])
"""
_SELECT_BY_ID = _select(f"select * from ({_NAMED.format('$8')}) as named where $5::text is null or destination = $5")

_COUNT_OPT_OUTS = f"""
    select count(*) from delivery d
    where d.key = any ($1::uuid[]) and not (select {IS_LEAD} from submission s where s.id = d.submission_id)
"""

_SUBMISSION_OF = f"""
    select {SUBMISSION_COLUMNS} from submission s where id = (select submission_id from delivery where key = $1)
"""

_LACKING = f"""
    select s.id::text, (
        {SUBMISSION_MATCHES} and ($6::uuid[] is null or s.id = any ($6))
        and s.quarantine is null and s.payload <> ''  -- not erased
        and (select true from delivery where submission_id = s.id and destination = $5) is null
    )
    from submission s where s.id > $7 order by s.id limit {STEP}
"""

_IS_RESENDABLE = f"""
    d.destination = $5 and d.state = 'delivered' and d.finished_at < coalesce($6::timestamptz, 'infinity')
    and {SUBMISSION_MATCHES} and s.payload <> '' and s.quarantine is null and {IS_LEAD}
"""
# No index lists the deliveries in the state `delivered`, so each page examines a fixed number of submissions.
_DELIVERED = f"""
    select s.id::text, d.key::text, d.generation, {_IS_RESENDABLE}
    from (select * from submission where id > $7 order by id limit {STEP}) as s
        left join lateral (select * from delivery where submission_id = s.id and destination = $5 limit 1) as d on true
    order by s.id
"""
_DELIVERED_BY_ID = f"""
    select d.key::text, d.generation
    from ({_NAMED.format("$7")}) as d, lateral (select * from submission where id = d.submission_id limit 1) as s
    where {_IS_RESENDABLE} order by s.id
"""

_MARKED_BY_HAND = f"""
    select key::text from delivery d where key = any ($1::uuid[]) and ({transitions.IS_MARKED_BY_HAND}) is true
"""

_BACKFILL = f"""
    with offered as (
        select *, $3::text as destination, 'bulk' as lane from unnest($1::uuid[], $2::uuid[]) as n (key, submission_id)
    ), added as (
        {transitions.create("offered")}
        where (select payload <> '' from submission where id = offered.submission_id for share)  -- not erased meanwhile
        on conflict do nothing
        returning key
    )
    insert into attempt (key, claim, outcome) select key, 0, 'backfilled' from added returning key::text
"""


class Controls:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names
        self._ledger = ledger

    async def select(
        self,
        destination: str | None,
        selection: Selection,
        states: Sequence[State],
        reasons: Sequence[str] | None = None,
    ) -> list[Ticket]:
        """The matching deliveries, oldest first. The caller must give a destination, or ids in the selection."""
        arguments = (*selection.arguments(self._names), self._names.destinations.stored(destination), states, reasons)
        if selection.ids:
            rows = await self._database.fetch(_SELECT_BY_ID, *arguments, selection.ids)
        else:
            rows = await self._database.fetch(_SELECT_AT_DESTINATION, *arguments)
        return [Ticket(key, generation) for key, generation in rows]

    async def replay(self, tickets: Sequence[Ticket], *, unclear_too: bool, check_first: bool) -> list[str]:
        """Queue dead or suppressed deliveries again.

        With `check_first`, a delivery whose outcome was unclear is looked up at its destination first.
        """
        generations = [each.generation for each in tickets]
        return await self._change(transitions.REPLAY, _keys(tickets), generations, unclear_too, check_first)

    async def cancel(self, tickets: Sequence[Ticket], *, named: bool = False) -> list[str]:
        """Cancel the deliveries. The delivery of an opt-out is cancelled only if the operator gave its id (`named`)."""
        return await self._change(transitions.CANCEL, _keys(tickets), named)

    async def mark_delivered(self, tickets: Sequence[Ticket], remote_id: str | None = None) -> list[str]:
        """`remote_id` is the id of the record at the destination, and can be given only for a single delivery."""
        sealed = remote_id and self._ledger.keys.seal(remote_id.encode(), tickets[0].key)
        return await self._change(transitions.MARK_DELIVERED, _keys(tickets), sealed)

    async def marked_by_hand(self, tickets: Sequence[Ticket]) -> list[str]:
        return [row[0] for row in await self._database.fetch(_MARKED_BY_HAND, _keys(tickets))]

    async def unmark_delivered(self, keys: Sequence[str]) -> list[str]:
        return await self._change(transitions.UNMARK_DELIVERED, keys)

    async def delivered(self, destination: str, selection: Selection, before: datetime | None) -> list[Ticket]:
        """The delivered deliveries that can be resent, oldest first."""
        arguments = (*selection.arguments(self._names), self._names.destinations.stored(destination), before)
        if selection.ids:
            return [Ticket(*row) for row in await self._database.fetch(_DELIVERED_BY_ID, *arguments, selection.ids)]
        return [
            Ticket(key, generation)
            async for rows in pages(self._database, _DELIVERED, *arguments)
            for _, key, generation, matches in rows
            if matches
        ]

    async def resend(self, tickets: Sequence[Ticket]) -> list[str]:
        """Queue successful deliveries again under new delivery keys, and return the new delivery keys."""
        generations = [each.generation for each in tickets]
        return await self._change(transitions.RESEND, _keys(tickets), generations, [new_id() for _ in tickets])

    async def repair(self, keys: Sequence[str]) -> list[str]:
        """Queue successful deliveries again under the same delivery keys, unless their submissions have been erased."""
        return await self._change(transitions.REPAIR, keys)

    async def count_opt_outs(self, tickets: Sequence[Ticket]) -> int:
        return int(await self._database.value(_COUNT_OPT_OUTS, _keys(tickets)))

    async def submission_of(self, key: str) -> Submission:
        [row] = await self._database.fetch(_SUBMISSION_OF, key)
        return open_submission(self._ledger, row)

    async def lacking(self, destination: str, selection: Selection) -> AsyncIterator[list[str]]:
        """The ids of the selected submissions that have no delivery to `destination`, a page at a time."""
        arguments = (*selection.arguments(self._names), self._names.destinations.stored(destination), selection.ids)
        async for rows in pages(self._database, _LACKING, *arguments):
            yield [submission_id for submission_id, lacks in rows if lacks]

    async def backfill(self, destination: str, submission_ids: Sequence[str]) -> list[str]:
        """Give each submission a delivery to `destination`, unless it already has such a delivery."""
        stored = self._names.destinations.stored(destination)
        return await self._change(_BACKFILL, [new_id() for _ in submission_ids], submission_ids, stored)

    async def _change(self, sql: str, *arguments: object) -> list[str]:
        return [row[0] for row in await self._database.fetch(sql, *arguments)]


def _keys(tickets: Sequence[Ticket]) -> list[str]:
    return [each.key for each in tickets]

"""Tracks the batches whose end must be detected, because they have `on_finished` or a `deadline`."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from forebay.config.destinations import Destination
from forebay.config.routing import blockers
from forebay.ledger import Ledger
from forebay.ledger.queue.transitions import first_pending

_IS_WATCHED = "finished_at is null and (on_finished is not null or deadline is not null)"

# $1 and $2 pair each destination with the destinations in its `after` setting. A delivery that comes after a dead
# delivery waits for an operator, so the batch does not wait for it.
_IS_UNFINISHED = """
    d.finished_at is null and (d.destination <> all ($1::text[]) or (
        select true from delivery dead
        where dead.submission_id = d.submission_id and dead.state::text = 'dead'
            and (d.destination, dead.destination) in (select * from unnest($1, $2::text[]))
        limit 1
    ) is null)
"""

_UNFINISHED = f"""
    submission s, lateral (select * from delivery where submission_id = s.id offset 0) as d
    where s.batch_id = $3 and {_IS_UNFINISHED}
"""

# A batch's items are stored in one statement, so if one item exists, all of them do.
_MAY_HAVE_ENDED = f"""
    select id::text, on_finished from batch b
    where {_IS_WATCHED}
        and (is_stored or (select true from submission where batch_id = b.id limit 1))
        and (select {_IS_UNFINISHED} from delivery d where key = b.waiting_for) is not true
    order by b.id
"""

# Marks the batch $3 as finished if all its deliveries have ended. Otherwise it stores the delivery that is likely to
# end last, and this full check is repeated only after that delivery has ended.
_FINISH = f"""
    with last as (select d.key from {_UNFINISHED} order by d.due_at desc, d.key desc limit 1)
    update batch set waiting_for = (select key from last),
        finished_at = case when not exists (select from last) then now() end
    where id = $3 and finished_at is null
    returning finished_at is not null
"""

_REMAINING = f"""
    select destination, deliveries, (
        select count(*) from delivery
        where state = 'pending' and destination = own.destination and due_at <= now()
            and first_due_at < (select received_at from batch where id = $3)
    ), greatest(date_part('epoch', due_at - now()), 0)
    from (
        select d.destination, count(*) as deliveries, max(d.first_due_at) as due_at from {_UNFINISHED} group by 1
    ) as own
"""

_LONGEST_DELAY = f"""
    select greatest(date_part('epoch', max(first_due_at) - now()), 0)
    from ({first_pending("$1", "true", 1, then="desc")}) as latest
"""

_DEADLINES = f"select id::text, form, deadline, now() from batch b where {_IS_WATCHED} and deadline is not null"


class Remaining(NamedTuple):
    """A batch's unfinished deliveries to one destination."""

    destination: str
    deliveries: int
    ahead: int  # older deliveries that are also waiting for that destination
    delayed_s: float  # seconds until the batch's last delivery is due


class Deadline(NamedTuple):
    batch_id: str
    form: str
    at: datetime
    now: datetime  # by the database's clock, like the deadline


class Batches:
    def __init__(self, ledger: Ledger, destinations: Mapping[str, Destination]) -> None:
        self._database = ledger.shared
        self._names = ledger.names
        pairs = [(name, earlier) for name in destinations for earlier in blockers(name, destinations)]
        self._blockers = [ledger.names.destinations.all_stored(pair[n] for pair in pairs) for n in range(2)]

    async def may_have_ended(self) -> list[tuple[str, str | None]]:
        """Return (batch id, `on_finished` form) for each tracked batch that may have ended. `finish` then checks it."""
        rows = await self._database.fetch(_MAY_HAVE_ENDED, *self._blockers)
        return [(batch_id, self._names.forms.configured(form)) for batch_id, form in rows]

    async def finish(self, batch_id: str) -> bool:
        """Mark the batch as finished if it has ended. Only one caller ever gets True."""
        return bool(await self._database.value(_FINISH, *self._blockers, batch_id))

    async def size(self, batch_id: str) -> int:
        return int(await self._database.value("select count(*) from submission where batch_id = $1", batch_id))

    async def deadlines(self) -> list[Deadline]:
        """The deadlines of the batches that have not ended."""
        return [Deadline(*row.values()) for row in self._names.rows(await self._database.fetch(_DEADLINES))]

    async def longest_delay_s(self, destination: str) -> float:
        """The seconds until the destination's last pending delivery is due, whichever batch it is in."""
        return float(await self._database.value(_LONGEST_DELAY, self._names.destinations.stored(destination)))

    async def remaining(self, batch_id: str) -> list[Remaining]:
        """Count a batch's unfinished deliveries. This reads every item of the batch, and the backlog ahead of it."""
        rows = await self._database.fetch(_REMAINING, *self._blockers, batch_id)
        return [Remaining(*row.values()) for row in self._names.rows(rows)]

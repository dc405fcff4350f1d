"""Stored replays and resends ("bulk operations"), and the deliveries that each has selected.

An item holds the key and the generation that its delivery had when it was selected. Queueing a delivery raises its
generation, so no item is queued twice, whichever instances or operations try. Change an operation and its items only
in a transaction that has called `lock`.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from enum import StrEnum
from typing import Literal
from uuid import UUID, uuid5

from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.paging import STEP, in_steps
from forebay.ledger.queue import transitions
from forebay.ledger.queue.controls import Controls
from forebay.model.deliveries import Ticket
from forebay.model.ids import new_id
from forebay.model.states import State

Kind = Literal["replay", "resend"]

_CREATE_TIMEOUT_S = 3600

# After a restore from a backup, the items that seem to be waiting may have been sent already.
STOP_AFTER_RESTORE = """
    update bulk_operation set state = 'stopped', stopped = 'the database was restored, so more may have been sent'
    where ended_at is null and state in ('running', 'held') and queued + skipped < matched
"""


class BulkState(StrEnum):
    RUNNING = "running"
    HELD = "held"  # it has sent as many as it was told to, and waits for an operator
    STOPPED = "stopped"  # something went wrong, and it waits for an operator
    CANCELLING = "cancelling"  # it waits for the calls that were in flight
    CANCELLED = "cancelled"
    FINISHED = "finished"


@dataclass
class BulkOperation:
    """A stored replay or resend of many deliveries: a row of the SQL table `bulk_operation`."""

    kind: Kind
    destination: str
    forms: Sequence[str] | None  # the selection was limited to these forms
    actor: str
    matched: int
    # The size of the next trial batch. It is 0 once a trial has succeeded, or if none is wanted.
    first_batch: int
    at_most: int | None = None  # hold the operation once this many are queued
    check_first: bool = False  # look unclear deliveries up at the destination before replaying them
    id: str = field(default_factory=new_id)
    began_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    ended_at: datetime | None = None
    state: BulkState = BulkState.RUNNING
    stopped: str | None = None  # the reason for the state `STOPPED`
    queued: int = 0
    skipped: int = 0  # never queued, because another action dealt with the delivery first
    withdrawn: int = 0  # queued, and then returned to their earlier state by a cancellation
    ended: Counter[str] = field(default_factory=Counter)  # the queued deliveries that have ended, by state
    ended_before: Counter[str] = field(default_factory=Counter)  # `ended` when the operation was last continued
    not_written: int = 0  # delivered, but the destination kept some of its own values

    @property
    def cancellation_id(self) -> str:
        """The id of the audit entry for cancelling the operation. The entry for what it queued has the id `id`."""
        return str(uuid5(UUID(self.id), "cancelled"))

    @property
    def unqueued(self) -> int:
        return self.matched - self.queued - self.skipped

    @property
    def in_flight(self) -> int:
        """The queued deliveries that have not ended."""
        return self.queued - self.withdrawn - self.ended.total()


_COLUMNS = [each.name for each in fields(BulkOperation)]
_READ = f"select {', '.join(_COLUMNS)} from bulk_operation"
_SAVE = f"""
    insert into bulk_operation ({", ".join(_COLUMNS)}) values ({", ".join(f"${n + 1}" for n in range(len(_COLUMNS)))})
    on conflict (id) do update set {", ".join(f"{each} = excluded.{each}" for each in _COLUMNS if each != "id")}
"""
_OPEN = f"{_READ} where ended_at is null order by id desc"
_RECENT = f"{_READ} where ended_at is not null and matched > 1 order by id desc limit $1"
_DUE = "select id::text from bulk_operation where ended_at is null and check_at <= now() order by id"
_CHECK_IN = "update bulk_operation set check_at = now() + $2 * interval '1 second' where id = $1"

# A delivery that has been deleted or resent since it was selected gets no item.
_ADD_ITEMS = """
    insert into bulk_item (submission_id, operation_id, position, status, key, generation)
    select d.submission_id, $1, $2 + t.n, 'waiting', t.key, t.generation
    from unnest($3::uuid[], $4::int[]) with ordinality as t (key, generation, n),
        lateral (select submission_id from delivery where key = t.key limit 1) as d
    on conflict do nothing
"""
_LOCK_RIVALS = """
    select id::text from bulk_operation where ended_at is null and kind = $1 and destination = $2 order by id for update
"""
# Takes the waiting items of the operation $2 that the new operation $1 has selected too.
_TAKE_OVER = """
    with taken as (
        delete from bulk_item i
        where operation_id = $2 and status = 'waiting'
            and (select true from bulk_item where submission_id = i.submission_id and operation_id = $1)
        returning 1
    )
    update bulk_operation set skipped = skipped + (select count(*) from taken), check_at = now()
    where id = $2 and exists (select from taken)
    returning true
"""
# The new operation $1 continues $2, which may now finish. So $1 must remember what $2 has already sent.
_INHERIT = """
    insert into bulk_item (submission_id, operation_id, position, status, key, generation)
    select submission_id, $1, 0, 'ended', key, generation from bulk_item where operation_id = $2 and status <> 'waiting'
    on conflict do nothing
"""
_ALREADY_RESENT = """
    select d.key::text
    from bulk_operation o, lateral (
        select submission_id from bulk_item where operation_id = o.id and status <> 'waiting' offset 0
    ) as i, lateral (select key from delivery where submission_id = i.submission_id and destination = $1 limit 1) as d
    where o.ended_at is null and o.kind = 'resend' and o.destination = $1 and o.state <> 'cancelling'
"""

# In the following statements $1 is the operation, and $2 the position after which a page of $3 items begins.
_PAGE = """
    select * from bulk_item where operation_id = $1 and status = '{status}' and position > $2 order by position limit $3
"""
_DELIVERY = "left join lateral (select * from delivery where key = i.key limit 1) as d on true"
_WAITING = f"""
    select i.submission_id::text, i.key::text, i.generation, {transitions.BEFORE_REQUEUE}::text as earlier
    from ({_PAGE.format(status="waiting")}) as i {_DELIVERY} order by i.position
"""
_STALE = f"""
    select i.position, i.submission_id::text, d.generation is distinct from i.generation as is_stale
    from ({_PAGE.format(status="waiting")}) as i {_DELIVERY} order by i.position
"""
# A delivery key that has become an alias belonged to a delivery that was delivered, and has been resent since.
_QUEUED = f"""
    select i.position, i.submission_id::text, d.kept is not null as not_written, case
        when d.key is null then coalesce((select 'delivered' from submission_alias where id = i.key), 'cancelled')
        when d.finished_at is not null then d.state::text
    end as state
    from ({_PAGE.format(status="queued")}) as i {_DELIVERY} order by i.position
"""
_WITHDRAWABLE = f"""
    select position, submission_id::text, key::text, generation, earlier from ({_PAGE.format(status="queued")}) as i
    order by position
"""

_THESE = "submission_id = any ($2::uuid[]) and (operation_id = $1) is true"
_MARK_QUEUED = """
    update bulk_item i set status = 'queued', key = d.key, generation = d.generation, earlier = $3::jsonb ->> d.id
    from (
        select key, generation, submission_id, submission_id::text as id from delivery where key = any ($2::uuid[])
    ) as d
    where i.submission_id = any (array[d.submission_id]) and (i.operation_id = $1) is true
    returning d.id
"""
_MARK_ENDED = f"update bulk_item set status = 'ended', earlier = null where {_THESE}"
_DROP = f"delete from bulk_item where {_THESE}"
_DROP_SOME = f"""
    delete from bulk_item where ctid = any (array(select ctid from bulk_item where operation_id = $1 limit {STEP}))
    returning 1
"""


class BulkOperations:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._database = ledger.shared
        self._names = ledger.names

    async def create(self, operation: BulkOperation, tickets: Sequence[Ticket], *, is_by_id: bool) -> None:
        """Store an operation. It takes over the deliveries that earlier operations have selected and not yet queued."""
        async with self._database.transaction(timeout_s=_CREATE_TIMEOUT_S) as connection:
            added = 0
            for number, chunk in enumerate(in_steps(tickets)):
                keys, generations = [each.key for each in chunk], [each.generation for each in chunk]
                status = await connection.execute(_ADD_ITEMS, operation.id, number * STEP, keys, generations)
                added += int(status.split()[-1])
            operation.skipped = len(tickets) - added
            destination = self._names.destinations.stored(operation.destination)
            for (rival,) in await connection.fetch(_LOCK_RIVALS, operation.kind, destination):
                has_taken = await connection.fetchval(_TAKE_OVER, operation.id, rival)
                if has_taken and operation.kind == "resend" and not is_by_id:
                    await connection.execute(_INHERIT, operation.id, rival)
            await connection.execute(_SAVE, *self._values(operation))

    async def already_resent(self, destination: str) -> set[str]:
        """The keys of the deliveries that unfinished resends to this destination have sent."""
        rows = await self._database.fetch(_ALREADY_RESENT, self._names.destinations.stored(destination))
        return {key for (key,) in rows}

    async def get(self, operation_id: str) -> BulkOperation | None:
        return next(iter(await self._read(f"{_READ} where id = $1", operation_id)), None)

    async def lock(self, operation_id: str) -> BulkOperation | None:
        return next(iter(await self._read(f"{_READ} where id = $1 for update", operation_id)), None)

    async def unfinished(self) -> list[BulkOperation]:
        """Newest first."""
        return await self._read(_OPEN)

    async def recently_ended(self, limit: int) -> list[BulkOperation]:
        """Newest first. Operations on a single delivery are left out."""
        return await self._read(_RECENT, limit)

    async def due(self) -> list[str]:
        """The ids of the operations that should be advanced now."""
        return [row[0] for row in await self._database.fetch(_DUE)]

    async def check_again_in(self, operation_id: str, seconds: float) -> None:
        await self._database.fetch(_CHECK_IN, operation_id, seconds)

    async def save(self, operation: BulkOperation) -> None:
        await self._database.fetch(_SAVE, *self._values(operation))

    async def queue(self, operation: BulkOperation, number: int) -> list[str]:
        """Queue up to `number` of the oldest waiting items, and return their deliveries' keys."""
        items = await self._database.fetch(_WAITING, operation.id, 0, min(number, STEP))
        tickets, controls = [Ticket(each["key"], each["generation"]) for each in items], Controls(self._ledger)
        if operation.kind == "resend":
            keys = await controls.resend(tickets)
        else:
            keys = await controls.replay(tickets, unclear_too=True, check_first=operation.check_first)
        earlier = {each["submission_id"]: each["earlier"] for each in items}
        queued = {row[0] for row in await self._database.fetch(_MARK_QUEUED, operation.id, keys, earlier)}
        await self._skip(operation, [each for each in earlier if each not in queued])
        operation.queued += len(queued)
        return keys

    # Each of the next three methods handles the page of items after the position `after`. It returns the position at
    # which to continue, or None after the last page.

    async def count_ended(self, operation: BulkOperation, after: int) -> int | None:
        """Add the queued deliveries that have ended to the operation's counts."""
        page = await self._database.fetch(_QUEUED, operation.id, after, STEP)
        if ended := [each for each in page if each["state"]]:
            await self._database.fetch(_MARK_ENDED, operation.id, [each["submission_id"] for each in ended])
            operation.ended.update(each["state"] for each in ended)
            operation.not_written += sum(each["state"] == State.DELIVERED and each["not_written"] for each in ended)
        return _next_page(page)

    async def skip_stale(self, operation: BulkOperation, after: int) -> int | None:
        """Drop the waiting items whose deliveries another action has changed or deleted."""
        page = await self._database.fetch(_STALE, operation.id, after, STEP)
        await self._skip(operation, [each["submission_id"] for each in page if each["is_stale"]])
        return _next_page(page)

    async def withdraw(self, operation: BulkOperation, after: int) -> tuple[int | None, list[str]]:
        """Return queued deliveries that are still pending to their earlier state. Also gives their submissions' ids."""
        page = await self._database.fetch(_WITHDRAWABLE, operation.id, after, STEP)
        items = [each for each in page if each["earlier"]]  # an erasure deletes `earlier`
        columns = ([each[name] for each in items] for name in ("key", "generation", "earlier"))
        keys = {key for (key,) in await self._database.fetch(transitions.WITHDRAW, *columns)}
        ids = [each["submission_id"] for each in items if each["key"] in keys]
        await self._database.fetch(_DROP, operation.id, ids)
        operation.withdrawn += len(ids)
        return _next_page(page), ids

    async def drop_items(self, operation: BulkOperation) -> bool:
        """Delete a page of the operation's items. Returns whether none is left."""
        return len(await self._database.fetch(_DROP_SOME, operation.id)) < STEP

    async def _skip(self, operation: BulkOperation, submission_ids: Sequence[str]) -> None:
        if submission_ids:
            await self._database.fetch(_DROP, operation.id, submission_ids)
            operation.skipped += len(submission_ids)

    async def _read(self, sql: str, *arguments: object) -> list[BulkOperation]:
        rows = self._names.rows(await self._database.fetch(sql, *arguments))
        for row in rows:
            row["id"], row["state"] = str(row["id"]), BulkState(row["state"])
            row["forms"] = row["forms"] and [self._names.forms.configured(each) for each in row["forms"]]
            row["ended"], row["ended_before"] = Counter(row["ended"]), Counter(row["ended_before"])
        return [BulkOperation(**row) for row in rows]

    def _values(self, operation: BulkOperation) -> list[object]:
        stored = vars(operation) | {
            "destination": self._names.destinations.stored(operation.destination),
            "forms": operation.forms and self._names.forms.all_stored(operation.forms),
        }
        return [stored[each] for each in _COLUMNS]


def _next_page(page: Sequence[Record]) -> int | None:
    return page[-1]["position"] if len(page) == STEP else None

"""The scheduler's queries, for deliveries that must wait because of `after`, `order_by`, `partition_by` or a delay.

A *gate* is one reason to wait (see `Gate`). A destination's *rule* is the settings that decide which gates apply. A
*wakeup* is a row that tells the scheduler to check a gate again; a trigger in migration 016 adds the wakeups. No query
here reads more rows when a backlog grows.
"""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from forebay.ledger import Ledger
from forebay.ledger.db.database import columns
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.model.deliveries import Lease, Ticket
from forebay.model.errors import LedgerFault
from forebay.model.states import Gate, Lane, State
from forebay.model.submissions import Submission

WAKEUPS_AT_ONCE = 500  # the most wakeups that one query reads for each destination
_LONG_S = 3600  # the time limit for a statement that changes a whole backlog
_WRITERS_POLL_S = 0.01

_DECLARE = """
    with declared as (
        insert into destination_rule as r select $1, $2, $3 where $2::text is not null
        on conflict (name) do update set digest = $2, after = $3, is_applied = false
            where (r.digest, r.after) is distinct from ($2, $3)
        returning true
    ), removed as (
        update destination_rule set digest = null, is_applied = false where name = $1 and $2 is null returning true
    )
    select exists (table declared) or exists (table removed)
        or exists (select from destination_rule where name = $1 and not is_applied)
"""

_WRITERS = """
    select virtualtransaction from pg_locks
    where relation = 'delivery'::regclass and mode = 'RowExclusiveLock'
        and database = (select oid from pg_database where datname = current_database())
"""

_APPLIED = """
    with removed as (
        delete from destination_rule where name = $1 and digest is null
    ), forgotten as (
        delete from wakeup where destination = $1 and $2::text is null
    )
    update destination_rule set is_applied = true where name = $1 and digest = $2
"""

# If the destination comes back, its owner finds the rule not applied, and sends its deliveries to the first gate.
_SUSPEND_RULES = """
    with suspended as (
        update destination_rule r set after = '{}', is_applied = false
        where is_applied and exists (select from instance where seen_at > now() - interval '1 minute') and not exists (
            select from storage_name n, instance
            where n.kind = 'destinations' and n.stored = r.name and not n.is_merged
                and digests ?| array['destinations.' || n.name, 'destinations.' || n.earlier_name]
        )
        returning name
    )
    delete from wakeup where destination = any (array(table suspended))
"""

_WAKEUPS = f"""
    select q.name, w.id, w.gate::text, w.lane::text, w.subject
    from unnest($1::text[]) as q (name), lateral (
        select due.* from unnest(enum_range(null::lane)) as l (lane), lateral (
            select * from wakeup where destination = q.name and lane = l.lane and at <= now()
            order by at, id limit {WAKEUPS_AT_ONCE}
        ) as due
        limit {WAKEUPS_AT_ONCE}
    ) as w
"""

_WAITING = f"""
    select d.key::text, d.generation, d.gate::text, d.lane::text, d.state::text, d.order_key, d.partition_key,
        date_part('epoch', now() - d.first_due_at), date_part('epoch', d.due_at - now()),
        case when d.gate in ('new', 'after') and cardinality($3::text[]) > 0 then (
            select jsonb_object_agg(destination, jsonb_build_array(state, date_part('epoch', now() - finished_at)))
            from delivery where submission_id = q.id and (destination = any ($3)) is true
        ) end,
        uuid_send(q.id) as subject, greatest(date_part('epoch', s.run_at - now()), 0) as run_in_s, {SUBMISSION_COLUMNS}
    from unnest($2::uuid[]) as q (id),
        lateral (select * from delivery where submission_id = q.id and destination = $1 limit 1) as d
        left join lateral (select * from submission where id = q.id and d.gate = 'new' limit 1) as s on true
    where d.finished_at is null and d.gate is not null
"""

# The conditions in these two queries must match the indexes of migration 016.
_LINES = """
    select q.order_key, first.key::text, first.generation, first.gate::text, first.lane::text, first.partition_key,
        date_part('epoch', first.due_at - now()),
        turn.key::text, turn.generation, turn.gate::text, turn.lane::text, turn.state::text,
        exists (select from wakeup where destination = $1 and (gate = 'new') is true)
    from unnest($2::bytea[]) as q (order_key), lateral (
        select * from delivery
        where (order_key is not null and finished_at is null and gate is distinct from 'scheduled') is true
            and destination = $1 and order_key = q.order_key
        order by submission_id limit 1
    ) as first left join lateral (
        select * from delivery
        where (order_key is not null and finished_at is null and (gate is null or gate > 'order' or state = 'sending'))
            is true and destination = $1 and order_key = q.order_key
        limit 1
    ) as turn on true
"""

_RELEASED = """
    delivery where (partition_key is not null and finished_at is null and gate is null) is true and destination = $1
"""
_PARTITIONS = f"""
    with spare as (
        select ($3 - count(*)) / cardinality($2::bytea[]) as share
        from (select from {_RELEASED} and state = 'pending' limit $3) as queued
    )
    select q.partition_key, share,
        (select count(*) from {_RELEASED} and state = 'sending' and partition_key = q.partition_key),
        array(select lane::text from {_RELEASED} and state = 'pending' and partition_key = q.partition_key),
        array(
            select (key::text, generation, 'partition'::text, l.lane::text)
            from unnest(enum_range(null::lane)) as l (lane), lateral (
                select key, generation from delivery
                where (state = 'pending' and gate = 'partition') is true
                    and destination = $1 and partition_key = q.partition_key and lane = l.lane
                order by submission_id limit share + 1
            ) as next
        )
    from unnest($2) as q (partition_key), spare
"""

# This commit need not wait for the disk. If a crash undoes it, the wakeups come back too, and the move is made again.
_MOVE = f"""
    with lease_holds as (
        select from lease where integration = $2 and epoch = $3 and expires_at > now()
            and (select set_config('synchronous_commit', 'off', true)) is not null
    ), done as (
        delete from wakeup where id = any ($4::bigint[]) and exists (table lease_holds)
    ), later as (
        insert into wakeup (destination, gate, lane, subject, at)
        select $1, gate::gate, lane::lane, subject, now() + wait_s * interval '1 second'
        from unnest($5::text[], $6::text[], $7::bytea[], $8::float8[]) as w (gate, lane, subject, wait_s)
        where exists (table lease_holds)
    )
    {transitions.move(first_parameter=9)} and exists (table lease_holds)
    returning d.key::text, d.generation
"""


class Wakeup(NamedTuple):
    gate: Gate
    lane: Lane
    subject: bytes
    wait_s: float = 0


class Ending(NamedTuple):
    """The state of a predecessor: the same submission's delivery to a destination in the `after` setting."""

    state: State
    ended_s_ago: float | None


@dataclass(slots=True)
class Waiting:
    """A delivery that waits at a gate, with the data that the scheduler needs to move it."""

    ticket: Ticket
    gate: Gate | None
    lane: Lane
    is_sending: bool = False
    order_key: bytes | None = None
    partition_key: bytes | None = None
    age_s: float = 0  # seconds since the delivery first fell due; negative before that
    due_in_s: float = 0
    run_in_s: float = 0  # until the time that its sender asked for; read only at the gate `NEW`
    predecessors: Mapping[str, Ending] | None = None  # keyed by the destination's storage name
    submission: Submission | None = None  # loaded only for a delivery at the gate `NEW`


class Line(NamedTuple):
    """The unfinished deliveries that have the same `order_by` value, and so must be sent one at a time."""

    first: Waiting
    has_turn: Waiting | None  # the delivery that has passed the gate `ORDER`, if any has
    may_be_incomplete: bool  # some of the destination's deliveries have no order key yet, and may belong to this line


class PartitionQueue(NamedTuple):
    key: bytes
    share: int  # how many deliveries the partition may release, in addition to one for each lane
    sending: int
    queued: list[str]  # the lane of each delivery that has been released but not claimed
    waiting: list[Waiting]  # the first few waiting deliveries of each lane, most urgent first


class Move(NamedTuple):
    """A decision to move a delivery to the gate `to` or, if `to` is None, to release the delivery for sending."""

    delivery: Waiting  # with its new order key and partition key, if it is leaving the gate `NEW`
    to: Gate | None
    delay_s: float = 0  # the delivery falls due no sooner than this many seconds from now
    publish_in_s: float = 0


async def due_wakeups(ledger: Ledger, destinations: Sequence[str]) -> dict[str, dict[int, Wakeup]]:
    """Return destination -> wakeup id -> wakeup, for the most urgent wakeups that are due."""
    names = {ledger.names.destinations.stored(name): name for name in destinations}
    due: dict[str, dict[int, Wakeup]] = {}
    for stored, wakeup_id, gate, lane, subject in await ledger.shared.fetch(_WAKEUPS, list(names)):
        due.setdefault(names[stored], {})[wakeup_id] = Wakeup(Gate(gate), Lane(lane), subject)
    return due


async def suspend_unused_rules(ledger: Ledger) -> None:
    """Stop adding wakeups for destinations that have left the configuration, since nothing would answer them."""
    await ledger.shared.fetch(_SUSPEND_RULES)


class Gates:
    """Reads and moves one destination's waiting deliveries. Only the owner of its integration uses this class."""

    def __init__(self, ledger: Ledger, destination: str, after: Sequence[str], lease: Lease) -> None:
        self._ledger = ledger
        self._database = ledger.shared
        self._destination = ledger.names.destinations.stored(destination)
        self.after = ledger.names.destinations.all_stored(after)
        self._lease = ledger.names.integrations.stored(lease.integration), lease.epoch

    async def declare(self, rule_digest: str | None) -> None:
        """Store the digest of the destination's rule (its scheduling settings), or None if it has no rule.

        If the rule has changed, every unfinished delivery to the destination goes back to the first gate.
        """
        if not await self._database.value(_DECLARE, self._destination, rule_digest, self.after):
            return
        # Wait for the transactions that are writing deliveries now, because they may still be using the previous rule.
        writers = set(await self._database.fetch(_WRITERS))
        while writers := writers.intersection(await self._database.fetch(_WRITERS)):
            await asyncio.sleep(_WRITERS_POLL_S)
        async with self._database.transaction(timeout_s=_LONG_S) as transaction:
            await transaction.execute(transitions.REGATE, self._destination)
            await transaction.execute(_APPLIED, self._destination, rule_digest)
        self._ledger.queued.ring()

    async def waiting(self, subjects: Sequence[bytes]) -> dict[bytes, Waiting]:
        """Return submission id -> that submission's delivery, if it waits at a gate. Submission ids are UUID bytes."""
        ids = [UUID(bytes=each) for each in subjects]
        found = {}
        for row in await self._database.fetch(_WAITING, self._destination, ids, self.after):
            key, generation, gate, lane, state, order_key, partition_key, age_s, due_in_s, earlier, *_ = row
            waiting = found[row["subject"]] = Waiting(Ticket(key, generation), Gate(gate), Lane(lane))
            waiting.is_sending, waiting.order_key, waiting.partition_key = state != "pending", order_key, partition_key
            waiting.age_s, waiting.due_in_s, waiting.run_in_s = age_s, due_in_s, row["run_in_s"]
            waiting.predecessors = {name: Ending(State(each[0]), each[1]) for name, each in (earlier or {}).items()}
            if row["payload"]:
                with suppress(LedgerFault):  # unreadable data is reported later, by the delivery's attempt
                    waiting.submission = open_submission(self._ledger, row)
        return found

    async def lines(self, order_keys: Sequence[bytes]) -> dict[bytes, Line]:
        lines = {}
        for order_key, *row, is_incomplete in await self._database.fetch(_LINES, self._destination, order_keys):
            first = _waiting(*row[:4])
            first.order_key, first.partition_key, first.due_in_s = order_key, row[4], row[5]
            has_turn = _waiting(*row[6:10]) if row[6] else None
            if has_turn:
                has_turn.is_sending = row[10] == "sending"
            lines[order_key] = Line(first, has_turn, is_incomplete)
        return lines

    async def partitions(self, keys: Sequence[bytes], queue_size: int) -> list[PartitionQueue]:
        """Load the queued, sending and waiting deliveries of each partition whose partition key is in `keys`.

        `queue_size` is how many released deliveries the destination should have in its broker queues.
        """
        rows = await self._database.fetch(_PARTITIONS, self._destination, keys, queue_size)
        return [
            PartitionQueue(key, share, sending, queued, [_waiting(*each) for each in waiting])
            for key, share, sending, queued, waiting in rows
        ]

    async def move(self, done: Sequence[int], moves: Sequence[Move], later: Sequence[Wakeup]) -> dict[str, Ticket]:
        """Atomically delete the wakeups whose ids are in `done`, apply `moves`, and add the wakeups in `later`.

        Returns delivery key -> new ticket, for each delivery that moved. A delivery that has changed since it was read
        stays as it is, and that change has added a wakeup of its own.
        """
        rows = [
            (w.ticket.key, w.ticket.generation, w.is_sending, delay_s, publish_in_s, to, w.order_key, w.partition_key)
            for w, to, delay_s, publish_in_s in moves
        ]
        arguments = (*(columns(later, as_text=0) or [()] * 4), *(columns(rows, as_text=0) or [()] * 8))
        moved = await self._database.fetch(_MOVE, self._destination, *self._lease, done, *arguments)
        return {key: Ticket(key, generation) for key, generation in moved}


def _waiting(key: str, generation: int, gate: str | None, lane: str) -> Waiting:
    return Waiting(Ticket(key, generation), Gate(gate) if gate else None, Lane(lane))

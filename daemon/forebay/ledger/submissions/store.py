"""Storing submissions, each with its deliveries, in one statement."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import chain
from typing import Any, NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.db.database import Connection, Database, columns
from forebay.ledger.db.encryption import Keys
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.db.paging import in_steps
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.payloads import seal_entry, seal_upload
from forebay.model.batches import Intake
from forebay.model.errors import LedgerUnavailable
from forebay.model.ids import new_id
from forebay.model.submissions import Ending, Entry, KeyScope, Post, Receipt, Submission, Verdict
from forebay.telemetry import counters, tracing

QUICKLY_S = 1
_QUICKLY_WITH_FILES_S = 0.7  # shorter, because the visitor then also waits for the files to be spooled

_CREATE_DELIVERIES = transitions.create(
    """unnest($9::text::uuid[], $10::text::uuid[], $11::text::text[], $12::text::text[], $13::text::float8[],
              $22::text[], $23::bytea[], $24::bytea[], $25::text[])
        as d (key, submission_id, destination, lane, delay_s, gate, order_key, partition_key, rule_digest)""",
    is_placed=True,
    due_at="statement_timestamp() + delay_s * interval '1 second'",
    in_spike="submission_id in (select id from offered where form = any ($19))",
)

# `order by` makes concurrent statements lock idempotency keys in the same order, which prevents deadlocks. `is true`
# stops the planner from turning a hashed look-up into a join, which it would plan for only ten rows.
_STORE = f"""
    with offered as (
        select * from unnest($1::text::uuid[], $2::text::text[], $3::bytea[], $4::bytea[], $5::bytea[], $6::bytea[],
                             $7::text[], $8::bytea[], $26::float8[])
            with ordinality as s (id, form, person, key_hash, data_hash, payload, quarantine, click, delay_s, position)
    ), first_clicks as (
        insert into click (hash, submission_id)
        select click, id from offered where click is not null order by click, position
        on conflict do nothing
        returning submission_id
    ), stored as (
        insert into submission
            (id, form, person, key_hash, data_hash, payload, quarantine, click_hash, batch_id, run_at)
        select id, form, person, key_hash, data_hash, payload, quarantine, click, $18::uuid,
            statement_timestamp() + delay_s * interval '1 second'
        from offered
        where click is null or id in (select submission_id from first_clicks)
        order by key_hash, position
        on conflict do nothing
        returning id
    ), queued as (
        {_CREATE_DELIVERIES}
        where (submission_id in (select id from stored)) is true
    ), attached as (
        insert into upload (id, submission_id, position, sealed)
        select * from unnest($14::uuid[], $15::uuid[], $16::int[], $17::bytea[]) as u (id, submission_id)
        where (submission_id in (select id from stored)) is true
    ), identified as (
        insert into identity (hash, submission_id)
        select * from unnest($20::bytea[], $21::uuid[]) as i (hash, submission_id)
        where (submission_id in (select id from stored)) is true
    )
    select array(select id::text from stored)
"""

_HOLDERS = """
    select wanted.hash, holder.* from unnest($1::bytea[]) as wanted (hash), lateral (
        select id::text, data_hash, quarantine from submission where key_hash = wanted.hash limit 1
    ) as holder
"""

# Releases the idempotency keys of finished work. An idempotency key is kept if its delivery ended after $2, because the
# source may have listed that item again while it was still being delivered.
_FREE_ENDED_KEYS = """
    update submission s set key_hash = null, data_hash = null
    where key_hash = any ($1::bytea[]) and (
        select true from delivery
        where submission_id = s.id
            and (finished_at is null or finished_at >= $2 or (state = 'dead' and reason = 'unclear'))
        limit 1
    ) is null
"""

# Frees the `UNTIL_ENDED` keys ($1) whose submissions have ended. Such a submission's data hash identifies its request,
# and becomes its idempotency key, so that a late retry of that request is still recognised.
_RETIRE_ENDED_KEYS = """
    update submission s set key_hash = data_hash
    where id = any (array(select id from submission where key_hash = any ($1::bytea[]) order by id for update))
        and (select true from delivery where submission_id = s.id and finished_at is null limit 1) is null
"""

_OPEN_BATCH = """
    insert into batch (id, key_hash, data_hash, form, on_finished, deadline, source)
    values ($1, $2, $3, $4, $5, now() + $6 * interval '1 second', $7)
    on conflict (key_hash) do update set form = batch.form
    returning id::text, data_hash
"""

# A repeated request finds only duplicates, so the first request's counts are kept.
_MARK_STORED = "update batch set is_stored = true, intake = coalesce(intake, $2) where id = $1"

_ROWS_BETWEEN_PAUSES = 100


def task_id_hash(keys: Keys, task_id: str) -> bytes:
    return keys.hash("task", task_id.encode())


class _Row(NamedTuple):
    id: str
    form: str
    person: bytes | None
    key_hash: bytes | None
    data_hash: bytes | None
    payload: bytes
    quarantine: str | None
    fingerprint: bytes | None
    delay_s: float | None
    deliveries: list[tuple[object, ...]]
    uploads: list[tuple[str, str, int, bytes]]
    identities: list[tuple[bytes, str]]
    frees_key: bool


class Submissions:
    def __init__(self, ledger: Ledger, *, patience_s: float = 10) -> None:
        self.ledger = ledger
        self._steady = ledger.steady
        self._shared = ledger.shared
        self._keys = ledger.keys
        self._names = ledger.names
        self._queued = ledger.queued
        self._gated = ledger.gated
        self._rules = ledger.rules
        self._spikes = ledger.spikes
        # Posts with files are written separately, so that they do not delay other posts.
        kinds = [(False, self._write_posts, QUICKLY_S), (True, self._write_separately, _QUICKLY_WITH_FILES_S)]
        self._posts = {
            (has_files, quickly): GroupCommit(write, patience_s=short_s if quickly else patience_s, size_of=_size)
            for has_files, write, short_s in kinds
            for quickly in (False, True)
        }
        self._patience_s = patience_s

    def store(
        self, entry: Entry, submission_id: str | None = None, *, quickly: bool = False
    ) -> asyncio.Future[Receipt]:
        return self._posts[bool(entry.uploads), quickly].submit(self._row(entry, submission_id))

    async def store_as(self, entries: Mapping[str, Entry]) -> list[Receipt]:
        """Like `store_alone`, for entries that already have submission ids. `entries` is submission id -> entry."""
        return await self._write_separately(
            [self._row(entry, submission_id) for submission_id, entry in entries.items()]
        )

    async def store_alone(self, entry: Entry) -> None:
        """Store an entry without grouping or retries, so that the write can be part of a transaction."""
        await self._write_separately([self._row(entry)])

    async def open_batch(self, form: str, key: str | None, comparable: bytes, ending: Ending, source: str) -> Receipt:
        """Create a batch, or find the batch that has this idempotency key. Returns a receipt with the batch's id."""
        batch_id = new_id()
        key_hash, data_hash = self._hashes("batch", form, key, comparable)
        [(known_id, known_hash)] = await self._shared.fetch(
            _OPEN_BATCH, batch_id, key_hash, data_hash, *self._batch(form, ending), source
        )
        return _receipt(batch_id, data_hash, known_id, known_hash)

    async def store_batch(self, batch_id: str | None, entries: Sequence[Entry]) -> list[Receipt]:
        """Store all the entries or none, on a connection that live posts do not use."""
        rows = await self._rows(entries)

        async def write(_: list[None]) -> list[list[Receipt]]:
            return [await self._write(self._shared, rows, batch_id)]

        # `GroupCommit` is used here only because it retries while the database is unavailable.
        return await GroupCommit(write, patience_s=self._patience_s).submit(None) if rows else []

    async def mark_stored(self, batch_id: str, intake: Intake) -> None:
        """Record that the batch's items are stored, and what became of them.

        Until then, an empty batch counts as still waiting for its items.
        """
        await self._shared.fetch(_MARK_STORED, batch_id, asdict(intake))

    async def store_again(
        self,
        transaction: Connection,
        form: str,
        entries: Sequence[Entry],
        ending: Ending,
        *,
        settled_before: datetime,
        source: str,
        intake: Intake,
    ) -> str:
        """Store recurring work, whose idempotency keys may be reused once their earlier deliveries have ended.

        Returns the new batch's id. `intake` has the rejected items, and the entries are added to its counts.
        """
        batch_id = new_id()
        await transaction.execute(_OPEN_BATCH, batch_id, None, None, *self._batch(form, ending), source)
        for step in in_steps(entries):
            rows = await self._rows(step)
            await transaction.execute(_FREE_ENDED_KEYS, [row.key_hash for row in rows], settled_before)
            ids = set(await transaction.fetchval(_STORE, *_arguments(rows, batch_id, self._spikes.forms())))
            self._trace(rows, ids)
            intake.received += len(ids)
            intake.duplicates += len(rows) - len(ids)
        await transaction.execute(_MARK_STORED, batch_id, asdict(intake))
        return batch_id

    def _batch(self, form: str, ending: Ending) -> tuple[object, ...]:
        return self._names.forms.stored(form), self._names.forms.stored(ending.on_finished), ending.deadline_s

    async def _rows(self, entries: Sequence[Entry]) -> list[_Row]:
        rows = []
        for entry in entries:
            rows.append(self._row(entry))
            if len(rows) % _ROWS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
        return rows

    def _row(self, entry: Entry, submission_id: str | None = None) -> _Row:
        keys, submission_id = self._keys, submission_id or new_id()
        if tracing.tracer:
            tracing.tracer.storing(submission_id)
        purpose = "task" if entry.key_scope is KeyScope.TASK_ID else "key"
        key_hash, data_hash = self._hashes(purpose, entry.form, entry.key, entry.comparable)
        destinations = () if entry.quarantine else self._names.destinations.all_stored(entry.destinations)
        person, others = keys.index(entry.person, entry.identities)
        return _Row(
            submission_id,
            self._names.forms.stored(entry.form),
            person,
            key_hash,
            data_hash,
            seal_entry(keys, submission_id, entry),
            entry.quarantine,
            keys.fingerprint(entry.fingerprint),
            entry.due_in_s or None,
            [self._delivery(entry, submission_id, name) for name in destinations],
            [(each.id, submission_id, n, seal_upload(keys, each)) for n, each in enumerate(entry.uploads)],
            [(each, submission_id) for each in others],
            entry.key_scope is KeyScope.UNTIL_ENDED,
        )

    def _delivery(self, entry: Entry, submission_id: str, stored: str) -> tuple[object, ...]:
        key = new_id()
        if self._rules and (rule := self._rules.get(self._names.destinations.configured(stored))):
            submission = Submission.of(entry, submission_id, Post(submission_id, entry).received_at)
            place = rule.place(submission, key, entry.due_in_s)
            return key, submission_id, stored, entry.lane, *place
        return key, submission_id, stored, entry.lane, entry.due_in_s, None, None, None, None

    def _hashes(
        self, purpose: str, form: str, key: str | None, comparable: bytes
    ) -> tuple[bytes, bytes] | tuple[None, None]:
        if key is None:
            return None, None
        scoped = f"{self._names.forms.stored(form)}\0{key}".encode(errors="surrogatepass")
        if purpose == "task":  # the same id for another job is a conflict
            key_hash, comparable = task_id_hash(self._keys, key), scoped + comparable
        else:
            key_hash = self._keys.hash(purpose, scoped)
        return key_hash, self._keys.hash("data", key_hash + comparable)

    async def _write_posts(self, rows: list[_Row]) -> list[Receipt]:
        self._spikes.note([row.form for row in rows])
        return await self._write(self._steady, rows, None)

    async def _write_separately(self, rows: list[_Row]) -> list[Receipt]:
        return await self._write(self._shared, rows, None)

    async def _write(self, database: Database, rows: list[_Row], batch_id: str | None) -> list[Receipt]:
        if reusable := [row for row in rows if row.frees_key]:
            await database.fetch(_RETIRE_ENDED_KEYS, [row.key_hash for row in reusable])
            retried = {each[0] for each in await database.fetch(_HOLDERS, [row.data_hash for row in reusable])}
            rows = [row._replace(key_hash=row.data_hash) if row.data_hash in retried else row for row in rows]
        stored = set(await database.value(_STORE, *_arguments(rows, batch_id, self._spikes.forms())))
        self._queued.ring()
        if self._rules:
            self._gated.ring()
        self._trace(rows, stored)
        # A second query finds the row with each idempotency key, since the first statement's snapshot may not show it.
        taken = {row.key_hash for row in rows if row.key_hash and row.id not in stored}
        found = await database.fetch(_HOLDERS, list(taken)) if taken else ()
        holders = {key_hash: holder for key_hash, *holder in found}
        if len(holders) < len(taken):
            raise LedgerUnavailable("the submission with this idempotency key has just been deleted")

        def not_stored(row: _Row) -> Receipt:
            if row.key_hash:
                holder, data_hash, quarantine = holders[row.key_hash]
                return _receipt(row.id, data_hash if row.frees_key else row.data_hash, holder, data_hash, quarantine)
            # With no idempotency key or fingerprint, a conflict means that an earlier try stored this very row.
            return Receipt(row.id, Verdict.UNDECIDED if row.fingerprint else Verdict.RECEIVED)

        return [Receipt(row.id, Verdict.RECEIVED) if row.id in stored else not_stored(row) for row in rows]

    def _trace(self, rows: list[_Row], stored: set[str]) -> None:
        if tracing.tracer:
            for row in rows:
                if row.id in stored:
                    tracing.tracer.stored(row.id, self._names.forms.configured(row.form), row.quarantine)


def _size(row: _Row) -> int:
    return len(row.payload) + (sum(len(each[-1]) for each in row.uploads) if row.uploads else 0)


def _arguments(rows: list[_Row], batch_id: str | None, spiking: object) -> list[object]:
    *submissions, delays, deliveries, uploads, identities, _ = columns(rows, as_text=2)
    delivery_columns = _joined(deliveries, as_text=5) or ["{}"] * 5 + [()] * 4
    return [
        *submissions,
        *delivery_columns[:5],
        *(_joined(uploads) or [()] * 4),
        batch_id,
        spiking,
        *(_joined(identities) or [()] * 2),
        *delivery_columns[5:],
        delays,
    ]


def _joined(groups: Iterable[Any], as_text: int = 0) -> list[Sequence[object]]:
    return columns(chain.from_iterable(groups), as_text=as_text)


def _receipt(
    own_id: str, own_hash: bytes | None, known_id: str, known_hash: bytes | None, quarantine: str | None = None
) -> Receipt:
    if known_id == own_id:
        return Receipt(own_id, Verdict.RECEIVED)
    if known_hash != own_hash:
        return Receipt(known_id, Verdict.CONFLICT)
    counters.duplicates["submission"] += 1
    return Receipt(known_id, Verdict.DUPLICATE, quarantine)

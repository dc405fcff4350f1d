"""Moves the rows that an application commits to its outbox into the ledger.

Each row is first stored under an idempotency key, and then deleted. So neither a crash between those two actions, nor
two instances that read the same row, can store it twice. No row is locked in between, because a frozen instance
would never release the lock.

Submission ids decide the order of deliveries, and ids from two processes would interleave. So instances take turns.
"""

import asyncio
import time
from collections.abc import Sequence
from datetime import datetime
from http import HTTPStatus
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

import structlog

from forebay.client.tasks import OUTBOX_PREFIX
from forebay.config.previous_names import present_name
from forebay.config.section import suggest
from forebay.intake.batches import item_entry
from forebay.intake.declared_jobs import DeclaredJobs
from forebay.intake.entries import own_key, sharing_the_loop, too_large
from forebay.intake.http.bodies import parse_json
from forebay.intake.http.context import key_conflict
from forebay.intake.http.refusal import Refusal, refuse
from forebay.intake.outboxes.table import OrderProblem, Row, Table, TableFault, Version
from forebay.intake.tasks import job_form, task_entry, task_id
from forebay.ledger.cluster.locks import Locks
from forebay.ledger.db.paging import STEP, in_steps
from forebay.ledger.submissions.store import Submissions
from forebay.ledger.submissions.tasks import add_task_aliases
from forebay.model.errors import LedgerUnavailable, Unavailable
from forebay.model.ids import new_id
from forebay.model.states import Lane
from forebay.model.submissions import Entry, KeyScope, Verdict

log = structlog.get_logger()

_ROWS_AT_ONCE = 200
_RETRY_S = 1
_CHECK_EVERY_S = 5
_TURN_S = 3  # another instance takes over once the active instance has moved no rows for this long


class Mover:
    def __init__(self, name: str, jobs: DeclaredJobs, submissions: Submissions) -> None:
        self._name = name
        self._jobs = jobs
        self._config = config = jobs.config  # a reload that changes the forms starts a new mover
        self._submissions = submissions
        self._table = Table(config.outboxes[name])
        self._fault: str | None = None
        self._check_at = 0.0
        self._turn: datetime | None = None
        self._order_problem: OrderProblem | None = None
        # Invalid row -> its error. Such rows stay in the table, and are skipped until they are updated or Forebay
        # restarts.
        self._set_aside: dict[Version, str] = {}

    def report(self) -> dict[str, Any]:
        first = next(({"id": _shown(row), "cause": cause} for row, cause in self._set_aside.items()), None)
        return {"fault": self._fault, "set_aside": len(self._set_aside), "first": first}

    async def run(self) -> None:
        try:
            while True:
                try:
                    pause_s = await self._move_waiting()
                    self._record_fault(None)
                except TableFault as fault:
                    self._record_fault(str(fault))
                    pause_s = _RETRY_S
                except Unavailable:
                    pause_s = _RETRY_S
                await asyncio.sleep(pause_s)
        finally:
            self._table.close()

    async def _move_waiting(self) -> float:
        """Move the rows that are in the table now, and return how long to pause before looking again."""
        limit, began_at = len(self._set_aside) + STEP, time.monotonic()
        versions = await self._table.versions(limit)
        if len(versions) < limit:
            self._set_aside = {each: self._set_aside[each] for each in versions if each in self._set_aside}
        waiting = [each.id for each in versions if each not in self._set_aside]
        # Pause for longer if the scan was slow, so that a table full of invalid rows does not keep the database busy.
        idle_s = max(self._config.outboxes[self._name].poll, 2 * (time.monotonic() - began_at))
        moved = 0
        for ids in in_steps(waiting, _ROWS_AT_ONCE):
            if not await self._has_turn():
                break
            # PostgreSQL adds spaces when it prints JSON, so a row within the size limit can look up to twice as large.
            rows = await self._table.read(ids, largest=2 * self._config.limits.submission_size)
            if stored := await self._store(rows):
                moved += await self._table.delete(stored)
        if began_at >= self._check_at:
            self._record_order_problem(await self._table.order_problem())
            if not moved:  # a table can look empty because row-level security hides its rows
                await self._table.check()
            self._check_at = began_at + _CHECK_EVERY_S
        return 0 if moved else idle_s

    async def _has_turn(self) -> bool:
        self._turn = await Locks(self._submissions.ledger).take(f"outbox {self._name}", _TURN_S, self._turn)
        return self._turn is not None

    async def _store(self, rows: Sequence[Row]) -> list[Version]:
        """Store the rows, and return the rows that are now in the ledger and can be deleted."""
        entries: dict[Version, Entry] = {}
        aliases: dict[Version, str] = {}
        async for row in sharing_the_loop(rows):
            try:
                if row.form and row.form.startswith(OUTBOX_PREFIX):
                    entry, own_id = await self._task(row, row.form.removeprefix(OUTBOX_PREFIX))
                    if own_id and entry.key_scope is not KeyScope.TASK_ID:
                        aliases[row.version] = own_id
                else:
                    entry = self._entry(row)
                entries[row.version] = entry
            except Refusal as refusal:
                if refusal.status == HTTPStatus.SERVICE_UNAVAILABLE:  # the row's job could not be declared in time
                    raise LedgerUnavailable(str(refusal)) from None
                self._put_aside(row.version, refusal)
        receipts = await self._submissions.store_as({new_id(): each for each in entries.values()}) if entries else []
        stored_ids = {}
        for version, receipt in zip(entries, receipts, strict=True):
            if receipt.verdict is Verdict.CONFLICT:
                self._put_aside(version, key_conflict())
            elif version in aliases:
                stored_ids[aliases[version]] = receipt.id
        await add_task_aliases(self._submissions.ledger, stored_ids)
        return [version for version in entries if version not in self._set_aside]

    def _entry(self, row: Row) -> Entry:
        forms, limits = self._config.forms, self._config.limits
        if (name := present_name(row.form or "", forms)) not in forms:
            raise refuse(404, "FORM_NOT_FOUND", f"There is no such form; {suggest(name[:64], forms)}")
        if row.data_json is None:
            raise too_large(limits)
        item = {"data": parse_json(row.data_json.encode(), limits), "run_at": row.run_at}
        entry = item_entry(name, forms[name], limits, item, self._key(row))
        entry.lane = Lane(forms[name].lane)
        return entry

    async def _task(self, row: Row, job: str) -> tuple[Entry, str | None]:
        """Read a row that holds a task, and declare its job if needed. Also returns the id that its sender chose."""
        limits = self._config.limits
        if row.data_json is None:
            raise too_large(limits)
        if not isinstance(task := parse_json(row.data_json.encode(), limits), dict):
            raise refuse(400, "INVALID_TASK", "A task must be a JSON object.")
        job = present_name(job, self._jobs.config.forms)
        if (settings := task.pop("settings", None)) is not None:
            await self._jobs.create(job, settings, f"outbox {self._name}")
        own_id = task_id(task)
        task = {"run_at": row.run_at} | task | {"id": own_id or str(uuid5(NAMESPACE_OID, self._key(row)))}
        return task_entry(job, job_form(self._jobs.config, job), limits, task), own_id

    def _key(self, row: Row) -> str:
        # `created_at` distinguishes rows that share an id, which happens when the table is recreated.
        return own_key("outbox", self._name, row.version.id, row.created_at)

    def _put_aside(self, version: Version, refusal: Refusal) -> None:
        self._set_aside[version] = str(refusal)
        log.warning("outbox row set aside", outbox=self._name, row=_shown(version), cause=str(refusal))

    def _record_order_problem(self, problem: OrderProblem | None) -> None:
        if problem and problem != self._order_problem:
            log.warning("outbox needs a change to keep order", outbox=self._name, advice=problem.advice)
        self._order_problem = problem

    def _record_fault(self, fault: str | None) -> None:
        if fault and fault != self._fault:
            log.warning("outbox unavailable", outbox=self._name, error=fault)
        elif self._fault and not fault:
            log.info("outbox available again", outbox=self._name)
        self._fault = fault


def _shown(version: Version) -> str:
    """The row's id for logs. A text id is hidden, because it might be a person's email address."""
    return str(version.id) if isinstance(version.id, int | UUID) else "(not shown)"

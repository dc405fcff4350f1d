"""Looks up and cancels tasks. A task is a submission to a job's own form, together with its delivery to that job."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import orjson
from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.queue import transitions
from forebay.ledger.queue.results import open_exchange, open_result
from forebay.ledger.queue.steps import FinishedSteps
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.ledger.submissions.store import task_id_hash
from forebay.model.errors import LedgerUnavailable
from forebay.model.states import Lane, State

Task = dict[str, Any]

_LAST_ATTEMPTS = 50
# Outcomes that this instance records are noticed at once. Another instance's outcomes are noticed within this time.
_CHECK_S = 0.2
_REST = 4  # after each check, the watcher sleeps this many times as long as the check took

# An id is a submission's own, or the id that the task's sender chose. The latter is stored as the idempotency key's
# hash ($2), or as an alias if the task has a key of its own.
_WANTED = """
    unnest($1::uuid[], $2::bytea[]) with ordinality as q (id, hash, position), lateral (
        select * from submission where id = coalesce(
            (select id from submission where id = q.id),
            (select id from submission where key_hash = q.hash),
            (select submission_id from submission_alias where id = q.id)
        ) limit 1
    ) as s
"""

_READ = f"""
    select q.position, {SUBMISSION_COLUMNS}, s.run_at, s.quarantine, d.key::text, d.destination, d.state::text,
        d.reason, d.lane::text, d.finished_at, d.left_out, d.result
    from {_WANTED} left join lateral (select * from delivery where submission_id = s.id offset 0) as d on true
"""

_ENDED = f"""
    select distinct q.id::text, d.destination, s.form
    from {_WANTED}, lateral (select * from delivery where submission_id = s.id offset 0) as d
    where d.finished_at is not null
"""

_ATTEMPTS = f"""
    select a.key::text, at, duration_ms, outcome, cause, exchange from unnest($1::uuid[]) as q (key), lateral (
        select * from attempt
        where key = q.key and claim > 0 and outcome in ('done', 'failed', 'rejected', 'throttled', 'unclear')
        order by at desc limit {_LAST_ATTEMPTS}
    ) as a
    order by at
"""

_ALIAS = "insert into submission_alias select * from unnest($1::uuid[], $2::uuid[]) on conflict do nothing"


async def add_task_aliases(ledger: Ledger, submission_ids: Mapping[str, str]) -> None:
    """Let tasks be found by the ids that their senders chose. `submission_ids` has those ids as its keys."""
    if submission_ids:
        await ledger.shared.fetch(_ALIAS, list(submission_ids), list(submission_ids.values()))


class Tasks:
    def __init__(self, ledger: Ledger, patience_s: float) -> None:
        self._ledger = ledger
        self._steps = FinishedSteps(ledger, patience_s)
        self._reads = GroupCommit(self._read_all, patience_s=patience_s)
        self._waiters: dict[str, set[asyncio.Future[None]]] = {}
        self._watcher: asyncio.Task[None] | None = None

    def read(self, task_id: str) -> asyncio.Future[Task | None]:
        """Read the submission with this id and its delivery to the destination that has its form's name, if any."""
        return self._reads.submit(task_id)

    async def wait(self, task_id: str, at_most_s: float) -> bool:
        """Wait for a task to end, and return whether it has. One statement checks every task that is waited for."""
        ended = asyncio.get_running_loop().create_future()
        self._waiters.setdefault(task_id, set()).add(ended)
        if not self._watcher or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            return bool((await asyncio.wait([ended], timeout=at_most_s))[0])
        finally:
            self._waiters[task_id].remove(ended)
            if not self._waiters[task_id]:
                del self._waiters[task_id]

    async def cancel(self, key: str) -> bool:
        return bool(await self._ledger.shared.fetch(transitions.CANCEL_TASK, [key]))

    async def _watch(self) -> None:
        while self._waiters:
            began = time.monotonic()
            with suppress(LedgerUnavailable):
                for row in await self._fetch(_ENDED, list(self._waiters)):
                    for waiter in self._waiters.get(row["id"], ()) if self._is_own_delivery(row) else ():
                        if not waiter.done():
                            waiter.set_result(None)
            await asyncio.sleep(min(_REST * (time.monotonic() - began), 1))
            await self._ledger.recorded.wait(_CHECK_S)

    async def _fetch(self, sql: str, ids: Collection[str]) -> list[Record]:
        return await self._ledger.shared.fetch(sql, ids, [task_id_hash(self._ledger.keys, each) for each in ids])

    def _is_own_delivery(self, row: Record) -> bool:
        names = self._ledger.names
        return bool(names.destinations.configured(row["destination"]) == names.forms.configured(row["form"]))

    async def _read_all(self, ids: list[str]) -> Sequence[Task | None]:
        found = await self._fetch(_READ, ids)
        rows = {row["position"]: row for row in found if row["quarantine"] or self._is_own_delivery(row)}
        keys = [*{row["key"] for row in rows.values() if row["key"]}]
        attempts: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for attempt in await self._ledger.shared.fetch(_ATTEMPTS, keys) if keys else ():
            attempts[attempt["key"]].append(self._attempt(attempt))
        progress = await self._steps.progress(keys)
        tasks = {
            position: self._task(row) | {"attempts": attempts[row["key"]], "progress": progress.get(row["key"])}
            for position, row in rows.items()
        }
        return [tasks.get(position) for position in range(1, len(ids) + 1)]

    def _task(self, row: Record) -> Task:
        return {
            "id": row["submission_id"],
            "key": row["key"],
            "job": self._ledger.names.forms.configured(row["form"]),
            "state": row["state"] or State.PENDING,
            "reason": "quarantined" if row["quarantine"] else row["reason"],
            "lane": row["lane"] or Lane.LIVE,
            "data": orjson.Fragment(open_submission(self._ledger, row).data_json) if row["payload"] else None,
            "result": open_result(self._ledger.keys, row["key"], None, row["result"])[0]["json"],
            "left_out": row["left_out"] or {},
            "enqueued_at": row["received_at"],
            "run_at": row["run_at"],
            "finished_at": row["finished_at"],
        }

    def _attempt(self, row: Record) -> dict[str, Any]:
        exchange = open_exchange(self._ledger.keys, row["key"], row["exchange"]) if row["exchange"] else {}
        exception = None
        with suppress(KeyError, ValueError):  # hiding a secret in the text can break its JSON
            exception = orjson.loads(exchange["exception"])
        return {
            "started_at": row["at"] - timedelta(milliseconds=row["duration_ms"]),
            "ended_at": row["at"],
            "outcome": row["outcome"],
            "error": row["cause"],
            "traceback": exchange.get("traceback"),
            "exception": exception,
        }

"""One job's workers, and which of them has which run.

A job is handed over only in direct answer to a worker's `take`, for a slot that is free. So a worker that is dead or
frozen gets none, and whatever a worker was handed, it has started.
"""

import asyncio
import time
from collections import deque
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import structlog

from forebay.connectors.base import Attempt, Permit
from forebay.connectors.remote import TICK_S, Owner
from forebay.connectors.worker.settings import WorkerDestination
from forebay.jobs.outcomes import unclear
from forebay.jobs.runs import Run, Worker
from forebay.model.deliveries import Claim, RunId
from forebay.model.errors import LedgerAway
from forebay.model.outcomes import Detached, Done, NotDone, Withheld

if TYPE_CHECKING:
    from forebay.jobs.protocol import Connection

log = structlog.get_logger()

# Quick jobs would leave their slots empty while the next ones are claimed. So as many are claimed ahead as have both
# started and ended within this time. They wait here, and go back to their queue if no worker takes them soon.
_AHEAD_S = 0.1
_LONGEST_WAIT_S = 1
_LARGEST_REPLY = 1 << 20


class Pool:
    def __init__(self, name: str, settings: WorkerDestination, owner: Owner) -> None:
        self.owner = owner
        self._name = name
        self._settings = settings
        self._workers: dict[str, Worker] = {}
        self._runs: dict[int, Run] = {}  # by claim token
        self._waiting: deque[Run] = deque()
        self._unaccounted: dict[str, Run] = {}  # begun earlier, and no worker has yet said that it has them
        self._free = 0
        self._quick_ends: deque[float] = deque()
        self._is_wake_due = self._is_detached = False
        self._changing_workers = asyncio.Lock()
        self._leaving: set[Worker] = set()

    @property
    def is_open(self) -> bool:
        return self.owner.has_lease and not self._is_detached

    @property
    def capacity(self) -> int:
        return len(self._runs) - len(self._waiting) + self._free + len(self._quick_ends)

    def report(self) -> dict[str, Any]:
        return {
            "connected": sum(worker.connection is not None for worker in self._workers.values()),
            "running": len(self._runs) - len(self._waiting),
            "free_slots": self._free,
        }

    # What the engine asks.

    async def take_over(self) -> None:
        self._workers = {each: Worker(each) for each in await self.owner.roster.inherit(self._name)}
        await self.owner.resume(self._name)
        self._release_unaccounted()

    def offer(self, claim: Claim, attempt: Attempt, permit: Permit) -> asyncio.Future[Done]:
        run = self._runs[claim.token] = Run(claim, attempt, time.monotonic(), permit)
        self._waiting.append(run)
        if self._free and not self._is_wake_due:
            self._is_wake_due = True
            asyncio.get_running_loop().call_soon(self._wake_workers)
        return run.outcome

    def adopt(self, claim: Claim, attempt: Attempt) -> asyncio.Future[Done]:
        run = self._runs[claim.token] = Run(claim, attempt, time.monotonic())
        self._unaccounted[run.id] = run
        return run.outcome

    def forget(self, claim: Claim, *, recorded: bool) -> None:
        if (run := self._runs.pop(claim.token, None)) and (worker := run.worker):
            del worker.runs[run.id]
            if worker.connection:
                # Without a release, the worker keeps its outcome and tells it to whoever it next connects to.
                worker.connection.release(run.id) if recorded else worker.connection.close()

    def tick(self) -> None:
        now, settings = time.monotonic(), self._settings
        self._forget_quick_ends(now)
        while self._waiting and now - self._waiting[0].since > _LONGEST_WAIT_S:
            self._waiting.popleft().end(Withheld("no worker took it"), now)
        for worker in self._workers.values():
            # Silence is counted in ticks, so that a pause of this process is not held against the worker.
            worker.silent_s += TICK_S
            if worker.silent_s > settings.visibility and worker not in self._leaving:
                self._leaving.add(worker)
                self.owner.spawn(self.dismiss(worker, only_if_silent=True))
            elif worker.is_woken and worker.silent_s > _LONGEST_WAIT_S:
                self._set_free(worker, 0)
            for run in worker.runs.values():
                if now - run.since > TICK_S:
                    run.close_permit()
                if now - run.since > settings.timeout + settings.visibility:
                    run.end(unclear("Timeout"), now)
        self._wake_workers()

    def detach(self) -> None:
        self._is_detached, now = True, time.monotonic()
        while self._waiting:
            self._waiting.popleft().end(Withheld(), now)
        for run in self._runs.values():
            run.end(Detached(), now)

    def disconnect(self) -> None:
        self._is_detached = True
        for worker in self._workers.values():
            if worker.connection:
                worker.connection.close()

    # What workers ask.

    async def welcome(self, connection: "Connection", worker_id: str, number: int, held: set[str]) -> None:
        """`held` are the runs that the worker has been handed and has not been told to release."""
        try:
            async with self._changing_workers:
                known = self._workers.get(worker_id)
                # A hello that a later one has overtaken tells of the past.
                if (not known or number > known.connections) and await self.owner.roster.add(self._name, worker_id):
                    worker = self._workers.setdefault(worker_id, Worker(worker_id))
                    if worker.connection:
                        worker.connection.close()
                    await self._reconcile(worker, held)
                    worker.connections, worker.silent_s = number, 0
                    self._release_unaccounted()
                    if self.is_open and not connection.is_closed:
                        worker.connection, connection.worker = connection, worker
                        connection.post({"type": "welcome", "timeout": self._settings.timeout})
                        for run_id in held - worker.runs.keys():
                            connection.release(run_id)
        except LedgerAway:
            pass  # the worker connects again
        finally:
            if not connection.worker:
                connection.close()

    def take(self, worker: Worker, count: int) -> list[dict[str, Any]]:
        offers: list[dict[str, Any]] = []
        now, size = time.monotonic(), 0
        while self._waiting and len(offers) < count and size < _LARGEST_REPLY:
            run = self._waiting.popleft()
            assert run.permit and run.claim.submission
            try:
                run.permit.use()
            except NotDone as withheld:
                run.end(withheld, now)
            else:
                run.worker, run.since, worker.runs[run.id] = worker, now, run
                offers.append(run.offer())
                size += len(run.claim.submission.data_json)
        worker.is_woken = False
        self._set_free(worker, count - len(offers))
        self._forget_quick_ends(now)
        if self._waiting and self._free:
            asyncio.get_running_loop().call_soon(self._wake_workers)
        self.owner.wake()
        return offers

    def finish(self, worker: Worker, run_id: str, outcome: Done | NotDone) -> None:
        if run := worker.runs.get(run_id):
            now = time.monotonic()
            if now - run.since < _AHEAD_S:
                self._quick_ends.append(now)
            run.end(outcome, now)

    async def grant_permit(self, worker: Worker, run_id: str, connection: "Connection") -> None:
        """It waits out a pause or a cooldown."""
        while (run := worker.runs.get(run_id)) and not run.outcome.done() and not connection.is_closed:
            run.close_permit()
            run.attempt.spent_s = 0  # the job has a time limit of its own
            try:
                permit = await run.attempt.permit()
                try:
                    permit.use()
                finally:
                    permit.close()
            except (NotDone, LedgerAway):
                await asyncio.sleep(TICK_S)
            else:
                connection.post({"type": "permit", "run": run_id})
                return

    def disconnected(self, worker: Worker) -> None:
        worker.connection = None
        self._set_free(worker, 0)

    async def dismiss(self, worker: Worker, *, only_if_silent: bool = False) -> None:
        """What it had started is unclear, unless it comes back and tells."""
        try:
            async with self._changing_workers:
                is_back = only_if_silent and worker.silent_s <= self._settings.visibility
                if is_back or self._workers.get(worker.id) is not worker:
                    return
                if worker.connection:
                    worker.connection.close()
                runs = list(worker.runs.values())
                if worker.connections < 0:  # it may have any of the last owner's runs
                    runs, self._unaccounted = [*runs, *self._unaccounted.values()], {}
                if runs:
                    log.warning("worker lost", job=self._name, runs=len(runs))
                for run in runs:
                    run.end(unclear("its worker went silent"), time.monotonic())
                while any(run.claim.token in self._runs for run in runs):
                    await asyncio.sleep(TICK_S / 10)
                if not self._is_detached:
                    await self.owner.roster.remove(self._name, worker.id)
                    del self._workers[worker.id]
        except LedgerAway:
            pass  # a later tick finds it silent
        finally:
            self._leaving.discard(worker)

    async def _reconcile(self, worker: Worker, held: Collection[str]) -> None:
        now = time.monotonic()
        for run in worker.runs.values():
            if run.id not in held:  # the message that carried it was lost
                run.end(Withheld("it did not reach its worker"), now)
        named = filter(None, map(RunId.parse, held))
        if late := [each for each in named if each.token not in self._runs]:
            await self.owner.resume(self._name, late)
        for run_id in held:
            if adopted := self._unaccounted.pop(run_id, None):
                adopted.worker, worker.runs[run_id] = worker, adopted

    def _release_unaccounted(self) -> None:
        """Once every worker of the last owner has told what it has, the rest were never started."""
        if all(worker.connections >= 0 for worker in self._workers.values()):
            for run in self._unaccounted.values():
                run.end(Withheld("it was not started"), time.monotonic())
            self._unaccounted.clear()

    def _wake_workers(self) -> None:
        """Only as many as are needed, and the idlest first. One that does not answer is passed over next time."""
        self._is_wake_due, needed = False, len(self._waiting)
        idle = [worker for worker in self._workers.values() if worker.free and not worker.is_woken] if needed else []
        for worker in sorted(idle, key=lambda each: -each.free):
            if needed > 0 and worker.connection:
                worker.is_woken, needed = True, needed - worker.free
                worker.connection.post({"type": "wake"})

    def _set_free(self, worker: Worker, free: int) -> None:
        self._free += free - worker.free
        worker.free = free

    def _forget_quick_ends(self, now: float) -> None:
        while self._quick_ends and self._quick_ends[0] < now - _AHEAD_S:
            self._quick_ends.popleft()

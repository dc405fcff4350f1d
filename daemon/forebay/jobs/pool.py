"""One job's workers, and the runs that each worker holds.

A run is one attempt at a job, from its claim until its outcome is recorded. A run is handed over only in direct reply
to a worker's `take`, and only for a free slot. So a dead or frozen worker gets no runs, and every run that was handed
over counts as started.
"""

import asyncio
import time
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import orjson
import structlog

from forebay.connectors.attempt import Attempt, Permit
from forebay.jobs.owner import Owner
from forebay.jobs.settings import WorkerDestination
from forebay.model.deliveries import Claim, RunId
from forebay.model.errors import LedgerUnavailable
from forebay.model.outcomes import Detached, Done, NotDone, Scope, Unclear, Withheld

if TYPE_CHECKING:
    from forebay.jobs.protocol import Connection
    from forebay.telemetry.spans import Span

log = structlog.get_logger()

TICK_S = 0.2
HANDLE_CHECK_S = 0.5  # how often progress is stored, and running jobs are checked for a cancellation
# With short jobs, slots would stand empty while the next jobs are claimed. So the pool claims one job in advance for
# each job that both started and finished within this period.
_CLAIM_AHEAD_S = 0.1
_TAKE_TIMEOUT_S = 1  # a claimed job goes back to its queue if no worker takes it in this time
_MISSED_HEARTBEAT_S = 1.5  # workers send a heartbeat every second
_MAX_REPLY_BYTES = 1 << 20


def unclear(cause: str) -> Unclear:
    """An unclear outcome that opens no breaker, because one worker's fault does not affect the other workers."""
    return Unclear(cause).blaming(Scope.DELIVERY)


@dataclass(slots=True, eq=False)
class Worker:
    id: str
    connection: "Connection | None" = None
    connection_number: int = -1  # from its latest hello; -1 if it has so far connected only to a previous owner
    connected_at: float = 0
    free_slots: int = 0  # as of its latest `take`
    is_woken: bool = False  # it has been sent `wake`, and has not yet replied with `take`
    silent_s: float = 0
    excused_s: float = 0  # the part of `silent_s` in which the worker may have been unable to reach the owner
    runs: dict[str, "Run"] = field(default_factory=dict)
    on_their_way: set["Run"] = field(default_factory=set)  # runs under a rate whose arrival is not yet confirmed

    def confirm_arrival(self) -> None:
        """A `take` or an outcome shows that the last jobs sent have arrived. They count toward the rate from now."""
        while self.on_their_way:
            if permit := self.on_their_way.pop().permit:
                permit.arrived()

    def wake(self) -> None:
        """Ask the worker to send a `take`."""
        if self.connection and not self.is_woken:
            self.is_woken = True
            self.connection.post({"type": "wake"})


@dataclass(slots=True, eq=False)
class Run:
    claim: Claim
    attempt: Attempt
    since: float  # when the run began to wait for a worker; after the handover, when it started
    permit: Permit | None = None  # held until the job has had time to make its first call
    worker: Worker | None = None
    outcome: asyncio.Future[Done] = field(default_factory=asyncio.Future)
    span: "Span | None" = None
    cancelled_at: float | None = None  # when the pool learned that the run must stop
    id: str = field(init=False)

    def __post_init__(self) -> None:
        self.id = str(RunId(self.claim.key, self.claim.token))

    def start(self) -> dict[str, Any]:
        """Starts the run's trace span, and returns what the worker is sent."""
        self.span = self.attempt.span and self.attempt.span.job(self.claim.destination)
        claim, submission = self.claim, self.claim.submission
        assert submission
        return {
            "run": self.id,
            "id": submission.id,
            "key": claim.key,
            "attempt": claim.attempts + 1,
            "data": orjson.Fragment(submission.data_json),
            "results": submission.results,
            # Without this, the job's first step would begin with a request, and its call would reach the API late.
            "has_steps": claim.has_steps,
            **({"traceparent": self.span.traceparent} if self.span else {}),
        }

    def close_permit(self) -> None:
        if self.permit:
            self.permit.close()
            self.permit = None

    def end(self, outcome: Done | NotDone, now: float) -> None:
        self.close_permit()
        if not self.outcome.done():
            if self.cancelled_at and not isinstance(outcome, Done | Detached):
                outcome = Withheld("the job was cancelled")  # not a failure; the ledger records the cancellation
            if self.span:
                self.span.end(outcome)
            self.attempt.spent_s = now - self.since if self.worker else 0
            if isinstance(outcome, Done):
                self.outcome.set_result(outcome)
            else:
                self.outcome.set_exception(outcome)


class Pool:
    def __init__(self, name: str, settings: WorkerDestination, owner: Owner) -> None:
        self.owner = owner
        self._name = name
        self._settings = settings
        self._workers: dict[str, Worker] = {}
        self._runs: dict[int, Run] = {}  # by claim token
        self._waiting: deque[Run] = deque()
        self._unaccounted: dict[str, Run] = {}  # adopted runs that no worker has listed in a hello yet
        self._progress: dict[RunId, Any] = {}  # the reports that have not been stored yet
        self._free = 0
        self._quick_ends: deque[float] = deque()  # when each recent short job finished
        self._is_wake_due = self._is_detached = False
        self._changing_workers = asyncio.Lock()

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

    # Called by the connector.

    async def take_over(self) -> None:
        """Load the previous owner's workers and unfinished runs."""
        self._workers = {each: Worker(each) for each in await self.owner.roster.inherit(self._name)}
        await self.owner.resume(self._name, self._adopt)
        self._release_unaccounted()

    def offer(self, claim: Claim, attempt: Attempt, permit: Permit) -> asyncio.Future[Done]:
        run = self._runs[claim.token] = Run(claim, attempt, time.monotonic(), permit)
        self._waiting.append(run)
        if self._free and not self._is_wake_due:
            self._is_wake_due = True
            asyncio.get_running_loop().call_soon(self._wake_workers)
        return run.outcome

    def forget(self, claim: Claim, *, recorded: bool) -> None:
        if (run := self._runs.pop(claim.token, None)) and (worker := run.worker):
            del worker.runs[run.id]
            if worker.connection:
                # A worker that gets no release keeps the outcome, and reports it again after reconnecting.
                worker.connection.release(run.id) if recorded else worker.connection.close()

    def tick(self) -> None:
        now, settings = time.monotonic(), self._settings
        self._forget_quick_ends(now)
        while self._waiting and now - self._waiting[0].since > _TAKE_TIMEOUT_S:
            self._waiting.popleft().end(Withheld("no worker took the job"), now)
        for worker in self._workers.values():
            # Silence is counted in ticks, so that a pause of this process does not count as the worker's silence.
            worker.silent_s += TICK_S
            if worker.is_woken and worker.silent_s > _TAKE_TIMEOUT_S:
                self._set_free(worker, 0)
            if worker.silent_s > _MISSED_HEARTBEAT_S:  # a worker that has gone must not keep places in the rate
                worker.confirm_arrival()
            is_responsive = worker.connection and worker.silent_s < _MISSED_HEARTBEAT_S
            self._close_permits(worker, now)
            for run in worker.runs.values():
                # A worker that was disconnected when the time limit passed may still have an outcome to report.
                if is_responsive and now > max(run.since + settings.timeout, worker.connected_at) + settings.visibility:
                    run.end(unclear("Timeout"), now)
        self._wake_workers()

    async def watch_silent_workers(self) -> None:
        """Dismiss each worker that has been silent for `visibility`.

        Silence counts only while this owner can reach every instance. Otherwise the worker may be alive and connected
        to an instance that cannot pass its messages on, as happens in a broker outage.
        """
        is_reachable = True
        while True:
            await asyncio.sleep(TICK_S)
            silent = {each: each.silent_s for each in self._workers.values() if each.silent_s > _MISSED_HEARTBEAT_S}
            if is_reachable and not silent:
                continue
            if is_reachable := await self.owner.reaches_every_instance():
                for worker in silent:
                    if silent[worker] - worker.excused_s > self._settings.visibility:
                        await self.dismiss(worker, only_if_silent=True)
            else:
                for worker in self._workers.values():
                    worker.excused_s = worker.silent_s

    async def follow_handles(self) -> None:
        """Store the runs' progress, and stop the runs that have been cancelled. Short runs cost no statement."""
        if reports := dict(self._progress):
            await self.owner.steps.keep_progress(reports)
            self._progress = {run: each for run, each in self._progress.items() if reports.get(run, self) is not each}
        now = time.monotonic()
        if running := [run for run in self._runs.values() if run.worker and now - run.since > TICK_S]:
            tokens = await self.owner.cancelling([run.claim for run in running])
            for run in running:
                if run.claim.token in tokens:
                    self._stop(run, now)

    def detach(self) -> None:
        """Return the waiting runs to their queue, and leave the started runs to the next owner."""
        self._is_detached, now = True, time.monotonic()
        while self._waiting:
            self._waiting.popleft().end(Withheld(), now)
        for run in self._runs.values():
            run.end(Detached(), now)

    def disconnect_all(self) -> None:
        self._is_detached = True
        for worker in self._workers.values():
            if worker.connection:
                worker.connection.close()

    # Called by workers' connections.

    async def welcome(self, connection: "Connection", worker_id: str, number: int, held: set[str]) -> None:
        """Handle a hello. `held` lists the runs that the worker has received and that have not been released."""
        try:
            async with self._changing_workers:
                known = self._workers.get(worker_id)
                is_newest = not known or number > known.connection_number  # ignore a hello from an older connection
                if is_newest and await self.owner.roster.add(self._name, worker_id):
                    worker = self._workers.setdefault(worker_id, Worker(worker_id))
                    if worker.connection:
                        worker.connection.close()
                    await self._reconcile(worker, held)
                    worker.connection_number, worker.connected_at = number, time.monotonic()
                    worker.silent_s = worker.excused_s = 0
                    self._release_unaccounted()
                    if self.is_open() and not connection.is_closed:
                        worker.connection, connection.worker = connection, worker
                        connection.post({"type": "welcome", "timeout": self._settings.timeout})
                        for run_id in held - worker.runs.keys():
                            connection.release(run_id)
        except LedgerUnavailable:
            pass  # the worker will reconnect and try again
        finally:
            if not connection.worker:
                connection.close()

    def take(self, worker: Worker, count: int) -> list[dict[str, Any]]:
        offers: list[dict[str, Any]] = []
        now, size = time.monotonic(), 0
        worker.confirm_arrival()
        while self._waiting and len(offers) < count and size < _MAX_REPLY_BYTES:
            run = self._waiting.popleft()
            assert run.permit and run.claim.submission
            try:
                run.permit.use()
            except NotDone as withheld:
                run.end(withheld, now)
            else:
                run.worker, run.since, worker.runs[run.id] = worker, now, run
                offers.append(run.start())
                if run.permit.await_arrival():
                    worker.on_their_way.add(run)
                size += len(run.claim.submission.data_json)
        worker.is_woken = False
        self._set_free(worker, count - len(offers))
        if worker.on_their_way:
            asyncio.get_running_loop().call_soon(worker.wake)
        self._forget_quick_ends(now)
        if self._waiting and self._free:
            asyncio.get_running_loop().call_soon(self._wake_workers)
        self.owner.wake_dispatcher()
        return offers

    def finish(self, worker: Worker, run_id: str, outcome: Done | NotDone) -> None:
        if run := worker.runs.get(run_id):
            now = time.monotonic()
            if run in worker.on_their_way:
                worker.confirm_arrival()
            if now - run.since < _CLAIM_AHEAD_S:
                self._quick_ends.append(now)
            run.end(outcome, now)

    def note_progress(self, worker: Worker, run_id: str, report: Any) -> None:
        if run := worker.runs.get(run_id):
            self._progress[RunId(run.claim.key, run.claim.token)] = report

    async def grant_permit(self, worker: Worker, run_id: str, connection: "Connection") -> None:
        """Let a running job make one more call, after waiting for quota and for any pause or cooldown to end."""
        while (run := worker.runs.get(run_id)) and not run.outcome.done() and not connection.is_closed:
            run.close_permit()
            run.attempt.spent_s = 0  # the job's own timeout applies, not the attempt's
            try:
                permit = await run.attempt.permit()
                try:
                    permit.use()
                finally:
                    permit.close()
            except (NotDone, LedgerUnavailable):
                await asyncio.sleep(TICK_S)
            else:
                connection.post({"type": "permit", "run": run_id})
                return

    def disconnected(self, worker: Worker) -> None:
        worker.connection, worker.is_woken = None, False
        self._set_free(worker, 0)

    async def dismiss(self, worker: Worker, *, only_if_silent: bool = False) -> None:
        """Remove a worker. Its runs become unclear, unless the worker later reconnects and reports their outcomes."""
        try:
            async with self._changing_workers:
                is_back = only_if_silent and worker.silent_s - worker.excused_s <= self._settings.visibility
                if is_back or self._workers.get(worker.id) is not worker:
                    return
                if worker.connection:
                    worker.connection.close()
                runs = list(worker.runs.values())
                if worker.connection_number < 0:  # the worker may hold any of the previous owner's runs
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
        except LedgerUnavailable:
            pass  # `watch_silent_workers` dismisses the worker later

    def _stop(self, run: Run, now: float) -> None:
        """Ask a run's worker to stop the run. If the worker does not, end the run, whose release also stops it."""
        run.cancelled_at = run.cancelled_at or now
        if run.worker and (connection := run.worker.connection) and not run.outcome.done():
            connection.post({"type": "cancel", "run": run.id})
            if now > max(run.cancelled_at, run.worker.connected_at) + self._settings.visibility:
                run.end(Withheld(), now)

    def _adopt(self, claim: Claim, attempt: Attempt) -> asyncio.Future[Done]:
        run = self._runs[claim.token] = Run(claim, attempt, time.monotonic())
        self._unaccounted[run.id] = run
        return run.outcome

    async def _reconcile(self, worker: Worker, held: Collection[str]) -> None:
        """Make the pool's list of a worker's runs agree with the list in the worker's hello."""
        now = time.monotonic()
        for run in worker.runs.values():
            if run.id not in held:  # the message that carried the run was lost
                run.end(Withheld("the job did not reach its worker"), now)
        named = filter(None, map(RunId.parse, held))
        if late := [each for each in named if each.token not in self._runs]:
            await self.owner.resume(self._name, self._adopt, late)
        for run_id in held:
            if adopted := self._unaccounted.pop(run_id, None):
                adopted.worker, worker.runs[run_id] = worker, adopted

    def _close_permits(self, worker: Worker, now: float) -> None:
        """Tell the rate limiter that the worker's longer runs have had time to make their first call."""
        for run in worker.runs.values():
            if run.permit and now - run.since > TICK_S and run not in worker.on_their_way:
                run.close_permit()

    def _release_unaccounted(self) -> None:
        """Once all the previous owner's workers have said hello, any run that none of them listed never started."""
        if all(worker.connection_number >= 0 for worker in self._workers.values()):
            for run in self._unaccounted.values():
                run.end(Withheld("the job was not started"), time.monotonic())
            self._unaccounted.clear()

    def _wake_workers(self) -> None:
        """Wake enough workers for the waiting runs, idlest first. Skip workers that have not answered a `wake`."""
        self._is_wake_due, needed = False, len(self._waiting)
        idle = (
            [worker for worker in self._workers.values() if worker.free_slots and not worker.is_woken] if needed else []
        )
        for worker in sorted(idle, key=lambda each: -each.free_slots):
            if needed > 0 and worker.connection:
                needed -= worker.free_slots
                worker.wake()

    def _set_free(self, worker: Worker, free: int) -> None:
        self._free += free - worker.free_slots
        worker.free_slots = free

    def _forget_quick_ends(self, now: float) -> None:
        while self._quick_ends and self._quick_ends[0] < now - _CLAIM_AHEAD_S:
            self._quick_ends.popleft()

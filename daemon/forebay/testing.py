"""`inline`, which runs an application's tasks in its own tests, with no server."""

import asyncio
import contextvars
import json
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from forebay.client.encoding import encode
from forebay.client.model import Result
from forebay.client.tasks import Attempt, NewTask, TaskState
from forebay.model.ids import new_id
from forebay.worker import outcomes
from forebay.worker.handle import stand_ins
from forebay.worker.handlers import Handler, Worker
from forebay.worker.job import Job

__all__ = ["Inline", "inline"]


@contextmanager
def inline(*workers: Worker) -> Iterator["Inline"]:
    """Within this block, in every thread, `enqueue` runs the task at once, and once. With no argument, for all workers.

    Arguments, results and steps are converted as usual, and middleware runs. As in production, a task's exception does
    not come out of `enqueue`. If the test never asks the handle about that job, the exception is raised at the end of
    the block, so that a failure cannot go unnoticed.
    """
    before, record = dict(stand_ins), Inline()
    stand_ins.update(dict.fromkeys(workers or [None], record))
    try:
        yield record
    finally:
        stand_ins.clear()
        stand_ins.update(before)
    if record._unseen_failures:
        raise next(iter(record._unseen_failures.values()))


class Inline:
    """What happened in an `inline` block. It also stands in for the clients."""

    def __init__(self) -> None:
        self.jobs: list[Job] = []  # each has its name, data, steps and last_progress
        self.submitted: list[tuple[str, dict[str, Any]]] = []  # the form and data of each `job.submit`
        self._states: dict[str, TaskState] = {}
        self._ids_by_key: dict[tuple[str, str], str] = {}
        self._unseen_failures: dict[str, BaseException] = {}

    def task(self, task_id: str, *, wait_s: float = 0) -> TaskState | None:
        self._unseen_failures.pop(task_id, None)
        return self._states.get(task_id)

    def cancel(self, task_id: str) -> TaskState | None:
        return self._states.get(task_id)

    def submit(self, form: str, data: Mapping[str, Any]) -> Result:
        self.submitted.append((form, dict(data)))
        return Result("received", new_id())

    async def run(self, name: str, handler: Handler, tasks: Iterable[NewTask], *, awaits: bool) -> list[Result]:
        return [self._duplicate(name, each) or await self._run(name, handler, each, awaits) for each in tasks]

    def _duplicate(self, name: str, task: NewTask) -> Result | None:
        earlier = self._states.get(self._ids_by_key.get((name, task.key or ""), ""))
        if not earlier or (task.unique == "pending" and earlier.has_ended):
            return None
        if task.unique == "always" and earlier.data != task.data:
            return Result("rejected", None, "That key was already used with other arguments.")
        return Result("duplicate", earlier.id)

    async def _run(self, name: str, handler: Handler, task: NewTask, awaits: bool) -> Result:
        job, began = Job(json.loads(encode(task.data)), id=new_id()), datetime.now(UTC)
        job.submitted = self.submitted
        self.jobs.append(job)
        if task.key:
            self._ids_by_key[name, task.key] = job.id
        run_at = datetime.fromisoformat(task.run_at) if isinstance(task.run_at, str) else task.run_at
        running = self._states[job.id] = TaskState(
            id=job.id,
            job=name,
            state="sending",
            reason=None,
            lane=task.lane or "live",
            data=dict(task.data),
            result=None,
            left_out={},
            progress=None,
            enqueued_at=began,
            run_at=run_at,
            finished_at=None,
            attempts=(),
        )
        try:
            outcome = outcomes.done(name, job.id, await _call(handler, job, awaits))
        except (Exception, SystemExit) as error:
            self._unseen_failures[job.id] = error
            outcome = outcomes.not_done(name, job.id, error)
        if why := outcome.get("left_out"):
            self._unseen_failures[job.id] = TypeError(f"the result of {name} cannot be kept: {why}")
        kind, ended = outcome["outcome"], datetime.now(UTC)
        attempt = Attempt(began, ended, kind, outcome.get("error"), outcome.get("traceback"), outcome.get("exception"))
        self._states[job.id] = replace(
            running,
            state="delivered" if kind == "done" else "dead",
            reason={"done": None, "rejected": "rejected"}.get(kind, "attempts"),
            result=outcome.get("result"),
            left_out={"result": why} if why else {},
            progress=job.last_progress and job.last_progress._asdict(),
            finished_at=ended,
            attempts=(attempt,),
        )
        return Result("received", job.id)


async def _call(handler: Handler, job: Job, awaits: bool) -> Any:
    """Run a handler in the caller's thread if possible. As in a worker, a `def` handler never runs on an event loop."""
    if handler.is_async and awaits:
        return await handler.function(job)
    if awaits:
        return await asyncio.to_thread(handler.function, job)

    def call() -> Any:
        return asyncio.run(handler.function(job)) if handler.is_async else handler.function(job)

    if asyncio._get_running_loop() is None:
        return call()
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, call).result()

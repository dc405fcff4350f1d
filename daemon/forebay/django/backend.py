"""The backend for `django.tasks`. Each queue is one job, whose data names the function and holds its arguments.

`Route`, in `forebay.worker.enqueuing`, decides how a task is sent, including one that is enqueued inside a transaction.
"""

import inspect
import json
import os
import re
import socket
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from traceback import format_exception
from typing import Any
from weakref import WeakValueDictionary

from django.conf import settings
from django.db import connection, transaction
from django.tasks import DEFAULT_TASK_BACKEND_ALIAS, Task, TaskContext, TaskResult, TaskResultStatus
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.base import TaskError
from django.tasks.exceptions import InvalidTask, InvalidTaskBackend, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued, task_finished, task_started
from django.utils import timezone
from django.utils.json import normalize_json
from django.utils.module_loading import import_string

from forebay.client import outbox
from forebay.client.tasks import OUTBOX_PREFIX, Attempt, NewTask, TaskState
from forebay.django.apps import uses_outbox
from forebay.model.ids import new_id, time_of
from forebay.worker import Job, Reject, Worker
from forebay.worker.enqueuing import Route
from forebay.worker.handle import Handle, client_of
from forebay.worker.job import run_blocking
from forebay.worker.settings import declaration
from forebay.worker.typed import Codec

_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_OPTIONS = {"url", "token", "slots", "settings", "queues"}
_DEFAULT_SETTINGS = {"max_attempts": 1}  # with Django's own backends, a task that raises has failed
_STATUSES = {
    "pending": TaskResultStatus.READY,
    "sending": TaskResultStatus.RUNNING,
    "delivered": TaskResultStatus.SUCCESSFUL,
}
_JSON = Codec(Any)  # keeps NaN, which Django accepts


class _Uncommitted:
    """An `on_commit` callback that does nothing. Django holds it for as long as its task waits for the commit."""

    def __init__(self, result: TaskResult) -> None:
        self.result = result

    def __call__(self) -> None:
        pass


class Backend(BaseTaskBackend):  # type: ignore[misc]
    supports_defer = True
    supports_async_task = True
    supports_get_result = True

    def __init__(self, alias: str, params: Mapping[str, Any]) -> None:
        super().__init__(alias, params)
        if unknown := self.options.keys() - _OPTIONS:
            raise InvalidTaskBackend(f"unknown option {min(unknown)!r}; the options are {', '.join(sorted(_OPTIONS))}")
        if unknown := self.queues and self.options.get("queues", {}).keys() - self.queues:
            raise InvalidTaskBackend(f"the queue {min(unknown)!r} has settings, but is not in QUEUES")
        self.worker = Worker(self.options.get("url"), self.options.get("token"), concurrency=self.options.get("slots"))
        self._uncommitted = WeakValueDictionary[str, _Uncommitted]()
        for queue in sorted({*self.queues, *self.options.get("queues", ())}):
            self._declare(queue)

    def validate_task(self, task: Task) -> None:
        super().validate_task(task)
        try:
            self._declare(task.queue_name)  # if QUEUES is empty, this is how a worker learns of the queue
        except ValueError as error:
            raise InvalidTask(str(error)) from None

    def enqueue(self, task: Task, args: Sequence[Any], kwargs: Mapping[str, Any]) -> TaskResult:
        self.validate_task(task)
        _find_task(task.module_path)  # if a worker could not find the task, fail now
        job = self._job_of(task.queue_name)
        arguments = _JSON.dump({"args": normalize_json(args), "kwargs": normalize_json(kwargs)})
        data = {"task": task.module_path, "queue": task.queue_name, **arguments}
        run_at = task.run_after
        new = NewTask(
            data, run_at=timezone.make_aware(run_at) if run_at and timezone.is_naive(run_at) else run_at, id=new_id()
        )
        route = Route(self.worker, job, self.worker.handlers[job].settings or {})
        if is_in_transaction := route.open_transaction() is not None:
            data["id"] = new.id  # the result needs its id before Forebay has seen the job
        handle = Handle(self.worker, job, new.id, _JSON.load)
        run_blocking(route.send([new], [handle], awaits=False))
        result = self._result(task, data, handle.id)
        if is_in_transaction:
            transaction.on_commit(
                self._uncommitted.setdefault(result.id, _Uncommitted(self._result(task, data, new.id)))
            )
        task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> TaskResult:
        if not _ID.fullmatch(result_id := str(result_id)):
            raise TaskResultDoesNotExist(result_id)
        if waiting := self._uncommitted.get(result_id):
            return replace(waiting.result)
        # A row is deleted only after Forebay has stored its job, so the outbox must be read first.
        if row := uses_outbox() and _outbox_row(result_id):
            run_at = row.get("run_at") and datetime.fromisoformat(row["run_at"])
            return self._result(self._task_in(row["data"], run_at), row["data"], result_id)
        state: Any = client_of(self.worker, awaits=False).task(result_id)
        if not (state and state.data and state.job == self._job_of(str(state.data.get("queue")))):
            raise TaskResultDoesNotExist(result_id)
        return self._result_in(state, state.data)

    def _job_of(self, queue: str) -> str:
        return f"django-{queue}" if self.alias == DEFAULT_TASK_BACKEND_ALIAS else f"django-{self.alias}-{queue}"

    def _declare(self, queue: str) -> None:
        if (job := self._job_of(queue)) not in self.worker.handlers:
            own = _DEFAULT_SETTINGS | self.options.get("settings", {}) | self.options.get("queues", {}).get(queue, {})
            self.worker.add(job, self._run, slots=None, settings=declaration(job, own))

    def _run(self, job: Job) -> Any:
        try:
            task = self._task_in(job.data, None)
        except (InvalidTask, KeyError) as error:
            raise Reject(f"the job's data names no task: {error}") from error
        now = timezone.now()
        job._report({"started_at": datetime.now(UTC)})  # Forebay itself records an attempt only when it has ended
        result = self._result(
            task,
            job.data,
            job.id,
            status=TaskResultStatus.RUNNING,
            started_at=now,
            last_attempted_at=now,
            worker_ids=[*_attempt_names(job.attempt - 1), f"{socket.gethostname()}-{os.getpid()}"],
        )
        task_started.send(type(self), task_result=result)
        context = [TaskContext(task_result=result)] if task.takes_context else []
        finish = partial(self._finish, result)
        try:
            with job._running(is_async=inspect.iscoroutinefunction(task.func)):
                value = normalize_json(task.call(*context, *result.args, **result.kwargs))
            stored = _JSON.dump(value)
        except BaseException as error:
            path = f"{type(error).__module__}.{type(error).__qualname__}"
            result.errors.append(TaskError(exception_class_path=path, traceback="".join(format_exception(error))))
            finish(TaskResultStatus.FAILED, None)  # Django's receiver logs the exception that is being handled
            raise
        finish(TaskResultStatus.SUCCESSFUL, value)
        return stored

    def _finish(self, result: TaskResult, status: TaskResultStatus, value: Any) -> None:
        for name, each in (("status", status), ("_return_value", value), ("finished_at", timezone.now())):
            object.__setattr__(result, name, each)
        task_finished.send_robust(type(self), task_result=result)  # a receiver's error must not fail a finished task

    def _task_in(self, data: Mapping[str, Any], run_at: datetime | None) -> Task:
        task = _find_task(data["task"])
        return replace(task, backend=self.alias, queue_name=data["queue"], run_after=_in_django_zone(run_at))

    def _result_in(self, state: TaskState, data: Mapping[str, Any]) -> TaskResult:
        starts = [each.started_at for each in state.attempts]
        errors = [_error_in(each) for each in state.attempts if each.outcome != "done"]
        status = _STATUSES.get(state.state, TaskResultStatus.FAILED)
        if status == TaskResultStatus.RUNNING:
            if started_at := _start_of_running_attempt(state):
                starts.append(started_at)
            else:
                status = TaskResultStatus.READY  # the worker has not reported yet that the task has begun
        if why := state.left_out.get("result"):
            status = TaskResultStatus.FAILED
            errors.append(_failure(f"the task has finished, but its result was not kept: {why}"))
        elif status == TaskResultStatus.FAILED and not errors:
            errors.append(_failure(f"the job is {state.state} ({state.reason})"))
        result = self._result(
            self._task_in(data, state.run_at),
            data,
            state.id,
            status=status,
            started_at=_in_django_zone(min(starts, default=None)),
            last_attempted_at=_in_django_zone(max(starts, default=None)),
            finished_at=_in_django_zone(state.finished_at),
            errors=errors,
            worker_ids=_attempt_names(len(starts)),
        )
        object.__setattr__(result, "_return_value", _JSON.load(state.result))
        return result

    def _result(self, task: Task, data: Mapping[str, Any], job_id: str, **changes: Any) -> TaskResult:
        result_id = data.get("id", job_id)
        fields: dict[str, Any] = {
            "status": TaskResultStatus.READY,
            "enqueued_at": _in_django_zone(datetime.fromtimestamp(time_of(result_id), UTC)),
            "started_at": None,
            "last_attempted_at": None,
            "finished_at": None,
            "args": _JSON.load(data["args"]),
            "kwargs": _JSON.load(data["kwargs"]),
            "errors": [],
            "worker_ids": [],
        }
        return TaskResult(task=task, id=result_id, backend=self.alias, **fields | changes)


def _find_task(path: str) -> Task:
    try:
        task = import_string(path)
    except ImportError as error:
        raise InvalidTask(f"{path} cannot be imported") from error
    if not isinstance(task, Task):
        raise InvalidTask(f"{path} is not a task; a worker finds a task by its function's name")
    return task


def _outbox_row(task_id: str) -> dict[str, Any] | None:
    with connection.cursor() as cursor:
        select = f"select data::text from {outbox.TABLE} where starts_with(form, %s) and strpos(data::text, %s) > 0"
        cursor.execute(select, [f"{OUTBOX_PREFIX}django-", task_id])
        rows = [json.loads(text) for (text,) in cursor.fetchall()]
    return next((row for row in rows if row["id"] == task_id), None)


def _start_of_running_attempt(state: TaskState) -> datetime | None:
    if not (reported := (state.progress or {}).get("started_at")):
        return None
    started_at = datetime.fromisoformat(reported)
    return None if state.attempts and started_at < state.attempts[-1].ended_at else started_at


def _error_in(attempt: Attempt) -> TaskError:
    if not (isinstance(attempt.exception, dict) and attempt.traceback):
        return _failure(f"the attempt was {attempt.outcome} ({attempt.error})")
    return TaskError(exception_class_path=attempt.exception["class"], traceback=attempt.traceback)


def _failure(text: str) -> TaskError:
    """The error for a failure in which the task raised nothing, such as a crash of its worker."""
    return TaskError(exception_class_path="forebay.JobFailed", traceback=f"forebay.JobFailed: {text}\n")


def _attempt_names(count: int) -> list[str]:
    """Django counts a result's attempts by its worker ids, but Forebay does not record which worker made an attempt."""
    return [f"attempt-{number}" for number in range(1, count + 1)]


def _in_django_zone(moment: datetime | None) -> datetime | None:
    return timezone.make_naive(moment) if moment and not settings.USE_TZ else moment

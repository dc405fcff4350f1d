"""`Handle`, with which an application follows a job that it has enqueued."""

import inspect
import math
import time
from collections.abc import Awaitable, Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from forebay.client.blocking import Client
from forebay.client.tasks import TaskState
from forebay.model.errors import ConfigError, ForebayError
from forebay.worker.handlers import Worker
from forebay.worker.job import JobProgress, run_blocking

if TYPE_CHECKING:
    from forebay.client.asynchronous import AsyncClient

T = TypeVar("T")
V = TypeVar("V", covariant=True)

_DEFAULT_URL = "http://127.0.0.1:8080"
_ARRIVAL_S = 2  # how long to wait for an unknown job, which may be on its way from an outbox
_LOOK_S = 0.1

# While `testing.inline` is active, its stand-in for the clients. The key None stands for every worker.
stand_ins: dict[Worker | None, Any] = {}


class JobFailed(ForebayError):
    """The job has ended without a result. The last three attributes describe the handler's last exception, if any."""

    def __init__(self, text: str, status: TaskState) -> None:
        super().__init__(text, status)
        self.status = status
        last = status.attempts[-1] if status.attempts and status.state != "delivered" else None
        exception = last.exception if last and isinstance(last.exception, dict) else {}
        self.exception_class: str | None = exception.get("class") or (last.error if last else None)
        self.message: str | None = exception.get("message")
        self.traceback = last.traceback if last else None

    def __str__(self) -> str:
        cause = ": ".join(filter(None, [self.exception_class, self.message]))
        return f"{self.args[0]}: {cause}" if cause else str(self.args[0])


class JobCancelled(JobFailed):
    """The job was cancelled."""


class JobNotFound(ForebayError, LookupError):
    """Forebay has no such job: the id is wrong, the job has not left its outbox, or retention has deleted the job."""


class Handle(Generic[V]):
    """Each method asks Forebay. Keep `id` to get the handle again later, with `task.handle(id)`."""

    def __init__(self, worker: Worker, job: str, id: str, load_result: Callable[[Any], V]) -> None:
        self.id = id
        self._worker = worker
        self._job = job
        self._load_result = load_result
        self._stand_in = stand_in_for(worker)  # kept, so that the handle still works after the `inline` block
        self._is_on_its_way = False  # true if this process has enqueued the job, and Forebay has not shown it yet
        self._has_committed: Callable[[], bool] = lambda: True

    def __repr__(self) -> str:
        return f"<Handle {self._job} {self.id}>"

    def result(self, timeout: float | None = None) -> V:
        """Wait for the job to end, and return its result.

        Raises `JobFailed` if there is none. After `timeout` seconds, raises `TimeoutError`, and the job goes on.
        """
        return run_blocking(self._result(timeout, awaits=False))

    async def aresult(self, timeout: float | None = None) -> V:
        return await self._result(timeout, awaits=True)

    def state(self) -> str:
        """One of pending, sending (which means running), delivered, suppressed, dead and cancelled."""
        return _state_in(run_blocking(self._status(awaits=False)))

    async def astate(self) -> str:
        return _state_in(await self._status(awaits=True))

    def progress(self) -> JobProgress | None:
        """What the job last passed to `Job.progress`."""
        return _progress_in(run_blocking(self._status(awaits=False)))

    async def aprogress(self) -> JobProgress | None:
        return _progress_in(await self._status(awaits=True))

    def cancel(self) -> bool:
        """Cancel the job, and stop it if it is running. Returns False if the job had ended in another way."""
        return run_blocking(self._cancel(awaits=False))

    async def acancel(self) -> bool:
        return await self._cancel(awaits=True)

    async def _status(self, *, awaits: bool) -> TaskState | None:
        """None means that the job is still on its way to Forebay."""
        client = self._client(awaits)
        status: TaskState | None = await resolved(client.task(self.id))
        if status is None and self._is_on_its_way:
            return None
        deadline = time.monotonic() + (0 if self._stand_in else _ARRIVAL_S)
        while status is None and time.monotonic() < deadline:
            status = await resolved(client.task(self.id, wait_s=_LOOK_S))
        if status is None or status.job != self._job:
            raise JobNotFound(f"Forebay has no job of {self._job} with the id {self.id!r}")
        self._is_on_its_way = False
        return status

    async def _result(self, timeout: float | None, *, awaits: bool) -> V:
        self._require_commit()
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        status = await self._status(awaits=awaits)
        if not (status and status.has_ended):
            status = await resolved(self._client(awaits).task(self.id, wait_s=max(0, deadline - time.monotonic())))
        if not (status and status.has_ended):
            last_error = (
                f"; its last attempt failed with {status.attempts[-1].error}" if status and status.attempts else ""
            )
            raise TimeoutError(f"{self._job} is still {_state_in(status)}{last_error}")
        if status.state == "cancelled":
            raise JobCancelled(f"{self._job} was cancelled", status)
        if status.state != "delivered":
            failure = JobFailed(f"{self._job} is {status.state} ({status.reason})", status)
            if failure.traceback:
                failure.add_note(f"In the worker:\n{failure.traceback}")
            raise failure
        if status.data is None or "result" in status.left_out:
            why = status.left_out.get("result", "it has been erased")
            raise JobFailed(f"{self._job} has finished, but its result is unavailable: {why}", status)
        try:
            return self._load_result(status.result)
        except ValueError as error:
            raise JobFailed(f"the result of {self._job} does not fit its annotation: {error}", status) from None

    async def _cancel(self, *, awaits: bool) -> bool:
        self._require_commit()
        self._is_on_its_way = False  # only a job that has arrived can be cancelled, so `_status` must wait for that
        await self._status(awaits=awaits)
        status: TaskState | None = await resolved(self._client(awaits).cancel(self.id))
        return status is not None and status.state in ("cancelled", "sending")

    def _require_commit(self) -> None:
        if not self._has_committed():
            raise RuntimeError(f"{self._job} was enqueued in a transaction that has not committed, so it cannot run")

    def _client(self, awaits: bool) -> Any:
        return self._stand_in or client_of(self._worker, awaits=awaits)


def stand_in_for(worker: Worker) -> Any:
    return stand_ins.get(worker) or stand_ins.get(None)


def client_of(worker: Worker, *, awaits: bool) -> "Client | AsyncClient":
    """The client for a worker's Forebay. Pass what its methods return to `resolved`."""
    if stand_in := stand_in_for(worker):
        return stand_in  # type: ignore[no-any-return]
    if not worker.token:
        raise ConfigError("set FOREBAY_API_TOKEN, or pass a token to Worker(); in a test, use forebay.testing.inline")
    if not awaits:
        return Client(worker.url or _DEFAULT_URL, worker.token)
    import asyncio  # imported here because it is slow to import

    return _async_client(worker.url or _DEFAULT_URL, worker.token, asyncio.get_running_loop())


@lru_cache(maxsize=8)
def _async_client(url: str, token: str, _loop: object) -> "AsyncClient":
    """The calls on an event loop share a client, so that the client's limit on connections applies to them together."""
    from forebay.client.asynchronous import AsyncClient

    return AsyncClient(url, token)


async def resolved(value: T | Awaitable[T]) -> T:
    """Await what an `AsyncClient` returned, or pass on what a blocking client returned."""
    return await value if inspect.isawaitable(value) else value


def _state_in(status: TaskState | None) -> str:
    return status.state if status else "pending"


def _progress_in(status: TaskState | None) -> JobProgress | None:
    if not (status and isinstance(status.progress, dict) and "done" in status.progress):
        return None
    return JobProgress(status.progress["done"], status.progress.get("total"), status.progress.get("message"))

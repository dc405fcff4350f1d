"""`Job`, which a handler receives, and the exceptions that a handler can raise."""

import inspect
import math
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple, TypeVar
from uuid import uuid4

from forebay.worker.values import as_json, dump_step, load_step

T = TypeVar("T")

# A function that sends Forebay a request about the job. Its arguments are the request's kind and content.
Ask = Callable[[str, dict[str, Any]], "Future[Any]"]

_MAX_PROGRESS_MESSAGE = 300

_current_job: "ContextVar[Job | None]" = ContextVar("job", default=None)
_in_async_def: ContextVar[bool] = ContextVar("in_async_def")  # a task may call a task of the other kind, as a function
_current_step: ContextVar[str] = ContextVar("step", default="")


def current_job() -> "Job":
    """The job that this thread or asyncio task is running.

    If a task is called as an ordinary function, this is a job that needs no server.
    """
    if not (job := running_job()):
        raise RuntimeError("no job is running here; a thread that a handler starts must be given the job")
    return job


def running_job() -> "Job | None":
    job = _current_job.get()
    return job if job and job._is_running else None  # an asyncio task that a handler started can outlive the job


class Reject(Exception):
    """Raise this when retrying cannot help. The job becomes a dead letter, which an operator can replay."""


class Retry(Exception):
    """Raise this to run the job again in `after` seconds. Without `after`, the usual backoff applies.

    With `cool_down`, everything that shares the job's quota waits too, as after HTTP 429, and no attempt is used.
    """

    def __init__(self, reason: str = "", *, after: float | timedelta | None = None, cool_down: bool = False) -> None:
        super().__init__(reason)
        self.after = after.total_seconds() if isinstance(after, timedelta) else None if after is None else float(after)
        self.cool_down = cool_down
        if self.after is not None and not math.isfinite(self.after):
            raise ValueError("after must be a number of seconds")


class JobProgress(NamedTuple):
    done: float
    total: float | None = None
    message: str | None = None


@dataclass(slots=True)
class _Submits:
    """The submits to one form, within one step, that had no key."""

    count: int = 0
    has_changed: bool = False


class Job:
    """One run of a job. In a test, create one yourself, as in `Job({"id": 7})`; it needs no server."""

    def __init__(
        self,
        data: Mapping[str, Any] | None = None,
        *,
        name: str = "",
        id: str | None = None,
        key: str | None = None,
        attempt: int = 1,
        results: Mapping[str, Mapping[str, Any]] | None = None,
        steps: Mapping[str, Any] | None = None,
        traceparent: str | None = None,
        _ask: Ask | None = None,
    ) -> None:
        """`steps` holds the results of the steps that an earlier run finished, by step name."""
        self.data: dict[str, Any] = dict(data or {})
        self.name = name
        self.id = id or str(uuid4())  # the submission's id
        self.key = key or str(uuid4())  # the delivery's key, which is the same in every retry and replay
        self.attempt = attempt
        self.results = results or {}  # name of each destination in `after` -> its "id", "url" and "json"
        self.traceparent = traceparent  # the parent for the handler's own spans, if tracing is on
        self.steps: dict[str, Any] = dict(steps or {})
        self.submitted: list[tuple[str, dict[str, Any]]] = []  # for tests: the form and data of each `submit`
        self.last_progress: JobProgress | None = None
        self._ask = _ask or self._answer_offline
        self._is_offline = _ask is None
        self._knows_steps = self._is_offline or steps is not None
        self._forebay_url: str | None = None  # the `url` of the `Worker` that runs this job
        self._is_running = False
        self._is_async: bool | None = None
        self._keeps_types = False  # true for a task; the steps of a `@worker.job` handler give JSON values
        self._unawaited = 0  # calls of step, submit and permit that have not been awaited yet
        self._used_names: set[str] = set()
        # (step name, form name) -> the submits made without a `key`, which are identified by their order instead.
        self._unnamed: dict[tuple[str, str], _Submits] = {}
        self._progress_lock = threading.Lock()
        self._reported: dict[str, Any] = {}
        self._unsent_progress: dict[str, Any] | None = None
        self._is_sending_progress = False

    def __repr__(self) -> str:
        return f"Job(key={self.key!r}, attempt={self.attempt})"

    def step(self, name: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call `function` and store its result. If an earlier run finished this step, return the stored result instead.

        The first run also gets the result as it was stored, so that every run sees the same value.
        """
        if not isinstance(name, str) or not name or not callable(function):
            raise TypeError('expected a name and a function, as in job.step("delete", lambda: delete(id))')
        return self._perform(self._step(name, partial(function, *args, **kwargs)))

    def submit(self, form: str, data: Mapping[str, Any], *, key: str | int | None = None) -> Any:
        """Store a submission to a form once, however often the job runs, and return the submission's id.

        Several submits to one form are identified by their `key` argument, or else by their order.
        """
        return self._perform(self._submit(form, data, key))

    def permit(self) -> Any:
        """Wait until the job's quota allows one more API call. The job's first call needs no permit."""
        return self._perform(self._request("permit"))

    def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Report how far the job is. This never waits, so it is not awaited, and a tight loop may call it."""
        if not (math.isfinite(done) and math.isfinite(total or 0)):
            raise ValueError("done and total must be numbers")
        text = None if message is None else message[:_MAX_PROGRESS_MESSAGE].encode(errors="replace").decode()
        self.last_progress = JobProgress(done, total, text)
        self._report(self.last_progress._asdict())

    def _report(self, members: dict[str, Any]) -> None:
        """Change members of the JSON object that Forebay keeps as this job's progress."""
        with self._progress_lock:
            self._reported = self._unsent_progress = self._reported | members
            was_sending, self._is_sending_progress = self._is_sending_progress, True
        if not was_sending:
            self._send_progress()

    def _send_progress(self, _: object = None) -> None:
        """Send the latest report, and look for a newer report once the supervisor has answered."""
        with self._progress_lock:
            latest, self._unsent_progress = self._unsent_progress, None
            self._is_sending_progress = latest is not None
            answer = self._ask("progress", as_json(latest)) if latest else None
        if answer:
            answer.add_done_callback(self._send_progress)

    @contextmanager
    def _running(self, *, is_async: bool) -> Iterator[None]:
        """Make this the current job while its handler runs."""
        is_outermost = not self._is_running  # a task can call another task as a function, within the same job
        if is_outermost:
            self._is_running, self._is_async = True, is_async
        entered_job, entered_kind = _current_job.set(self), _in_async_def.set(is_async)
        try:
            yield
        finally:
            _current_job.reset(entered_job)
            _in_async_def.reset(entered_kind)
            self._is_running = not is_outermost

    async def _step(self, name: str, function: Callable[[], Any]) -> Any:
        if name in self._used_names:
            raise Reject(f'two steps are named "{name}"; in a loop, put the item\'s id into the name')
        self._used_names.add(name)
        if not self._knows_steps:
            self.steps, self._knows_steps = await self._request("steps") | self.steps, True
        if name not in self.steps:
            entered = _current_step.set(name)
            try:
                result = function()
                if inspect.isawaitable(result):
                    if not self._awaits():
                        raise TypeError("only an `async def` handler can have an async step")
                    result = await result
            except BaseException:
                self._used_names.remove(name)  # the handler may catch this, and try the step again
                raise
            finally:
                _current_step.reset(entered)
            await self._keep(name, result)
        try:
            return load_step(self.steps[name])
        except ValueError as error:
            raise Reject(f'the step "{name}" has finished, but its result cannot be read: {error}') from None

    async def _keep(self, name: str, result: object) -> None:
        """Store a finished step's result.

        The step has already run, so it is recorded as finished even if its result cannot be stored.
        """
        self.steps[name], problem = dump_step(result, keeps_types=self._keeps_types)
        await self._request("step", name=name, result=self.steps[name])
        if problem:
            raise Reject(f'the step "{name}" has finished, but its result cannot be kept: {problem}')

    async def _submit(self, form: str, data: Mapping[str, Any], key: str | int | None) -> str:
        try:
            content = as_json(dict(data))
        except ValueError as error:
            raise Reject(f'the data for "{form}" cannot be submitted: {error}') from None
        return await self._follow_up({"form": form, "data": content}, key, awaits=self._awaits())

    async def _follow_up(self, request: dict[str, Any], key: str | int | None, *, awaits: bool) -> str:
        """Store a submission or a task once, however often this job runs, and return its id."""
        # Submits are numbered within each step, because a later run skips finished steps and the submits in them.
        form, step = request["form"], _current_step.get()
        submits = _Submits() if key is not None else self._unnamed.setdefault((step, form), _Submits())
        name = f"#{submits.count} {step}" if key is None else f"={key}"
        submits.count += 1
        reply = await _answer_to(self._ask("submit", request | {"key": name}), awaits)
        submits.has_changed |= reply["status"] == "changed"
        # A single submit may have different data in each run, such as a timestamp. With several submits, different
        # data may mean that their order has changed, and that a submission would be skipped.
        if submits.count > 1 and submits.has_changed:
            raise Reject(f'the submits to "{form}" differ from those of an earlier run; give each a key')
        return str(reply["id"])

    async def _request(self, kind: str, **content: Any) -> Any:
        return await _answer_to(self._ask(kind, content), self._awaits())

    def _perform(self, work: Coroutine[Any, Any, Any]) -> Any:
        """Return an awaitable for `work` in an `async def` handler.

        In a `def` handler, run `work` and return its result.
        """
        if self._awaits():
            self._unawaited += 1
            return self._finish(work)
        return run_blocking(work)

    async def _finish(self, work: Coroutine[Any, Any, Any]) -> Any:
        self._unawaited -= 1
        return await work

    def _awaits(self) -> bool:
        if _current_job.get() is self:
            return _in_async_def.get()
        if self._is_async is None:  # a test has passed this job to a function that is not a handler
            import asyncio

            return asyncio._get_running_loop() is not None
        return self._is_async

    def _answer_offline(self, kind: str, content: dict[str, Any]) -> "Future[Any]":
        answer: Future[Any] = Future()
        if kind == "submit":
            self.submitted.append((content["form"], content["data"]))
        answer.set_result({"id": str(uuid4()), "status": "received"})
        return answer


def run_blocking(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that blocks instead of suspending, and so needs no event loop.

    This lets a blocking method and its `async` twin share their code.
    """
    try:
        work.send(None)
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("a blocking call tried to await")


async def _answer_to(request: "Future[Any]", awaits: bool) -> Any:
    if not awaits:
        return request.result()
    import asyncio  # imported here because it is slow to import, and `def` handlers do not need it

    return await asyncio.wrap_future(request)

"""`Worker`, with which an application registers its tasks, its job handlers and its middleware."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, ParamSpec, TypeVar, Unpack, cast, overload

from forebay.worker.job import Job

if TYPE_CHECKING:
    from collections.abc import Coroutine

    from forebay.worker.settings import Settings
    from forebay.worker.task import Task, TaskDecorator

Function = TypeVar("Function", bound=Callable[[Job], Any])
P = ParamSpec("P")
R = TypeVar("R")

# Default concurrency. It is lower for threads, since each thread may hold its own database connection.
_THREADS = 16
_TASKS = 100
_MAX_CONCURRENCY = 10_000


class Handler(NamedTuple):
    function: Callable[[Job], Any]  # runs the job inside the worker's middleware
    is_async: bool
    concurrency: int
    settings: dict[str, Any] | None = None  # None if the daemon's file declares the job


class Worker:
    """The registry of an application's tasks and job handlers. `forebay work module:worker` runs them."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        concurrency: int | None = None,
        outbox: str = "forebay_outbox",
    ) -> None:
        """`url` and `token` default to FOREBAY_URL and FOREBAY_API_TOKEN, which are read when they are needed.

        `concurrency` limits each job's simultaneous runs in a process: by default 16, or 100 for `async def`.
        `outbox` is the table in which `using(connection=...)` enqueues.
        """
        self.handlers: dict[str, Handler] = {}
        self.outbox = outbox
        self._url, self._token = url, token
        self._concurrency = concurrency
        self._middleware: list[Callable[[Job], Any]] = []
        self._tasks: list[Task[..., Any, Any]] = []

    @property
    def url(self) -> str | None:
        return self._url or os.environ.get("FOREBAY_URL") or None

    @property
    def token(self) -> str | None:
        return self._token or os.environ.get("FOREBAY_API_TOKEN", "").strip() or None

    @overload
    def task(self, function: Callable[P, Coroutine[Any, Any, R]], /) -> Task[P, Coroutine[Any, Any, R], R]: ...
    @overload
    def task(self, function: Callable[P, R], /) -> Task[P, R, R]: ...
    @overload
    def task(self, /, *, name: str = ..., slots: int | None = ..., **settings: Unpack[Settings]) -> TaskDecorator: ...
    def task(
        self, function: Any = None, /, *, name: str = "", slots: int | None = None, **settings: Unpack[Settings]
    ) -> Any:
        """A decorator that makes a function a task, and declares its job with these `[jobs.NAME]` settings.

        The job has the function's name unless `name` is given. `slots` limits its simultaneous runs in a process.
        """
        from forebay.worker.task import Task  # imported here because it loads the client

        if function is not None and not callable(function):
            raise TypeError('give the name as a keyword, as in @worker.task(name="clean")')

        def register(function: Callable[..., Any]) -> Any:
            task: Task[..., Any, Any] = Task(self, function, name or function.__name__, settings)
            self.add(task.name, task.handler(), slots=slots, settings=task.settings)
            self._tasks.append(task)
            return task

        return register if function is None else register(function)

    def job(self, name: str, *, concurrency: int | None = None) -> Callable[[Function], Function]:
        """A decorator that registers the handler of `[jobs.NAME]`. Tests can still call the function directly."""
        if not isinstance(name, str):
            raise TypeError('give the job\'s name, as in @worker.job("clean")')
        self._slots(concurrency)

        def register(function: Function) -> Function:
            self.add(name, function, slots=concurrency)
            return cast(Function, functools.wraps(function)(as_handler(function)))

        return register

    def middleware(self, function: Function) -> Function:
        """A decorator for a function of the `Job` that yields once, or returns a context manager, around every job.

        The first middleware to be registered is the outermost.
        """
        if inspect.iscoroutinefunction(function):
            raise TypeError("middleware must yield once, or return a context manager")
        if inspect.isasyncgenfunction(function):
            self._middleware.append(asynccontextmanager(function))
        else:
            self._middleware.append(contextmanager(function) if inspect.isgeneratorfunction(function) else function)
        return function

    def add(
        self, name: str, function: Callable[[Job], Any], *, slots: int | None, settings: dict[str, Any] | None = None
    ) -> None:
        """Register a function of the `Job`. The decorators call this, as does the backend for Django."""
        if name in self.handlers:
            raise ValueError(f'the job "{name}" already has a handler')
        refuse_generator(function)
        is_async = inspect.iscoroutinefunction(function)
        run = functools.partial(self._await_job if is_async else self._run_job, name, function)
        at_once = self._slots(slots) or (_TASKS if is_async else _THREADS)
        self.handlers[name] = Handler(as_handler(run), is_async, at_once, settings)

    def warm_up(self) -> None:
        """Read the tasks' annotations now, or the first jobs would start late and bunch up beyond their rate."""
        for task in self._tasks:
            with suppress(TypeError):  # each job of that task is rejected with this error
                task._signature()

    def _slots(self, given: int | None) -> int | None:
        at_once = self._concurrency if given is None else given
        if at_once is not None and not 1 <= at_once <= _MAX_CONCURRENCY:
            raise ValueError(f"concurrency must be from 1 to {_MAX_CONCURRENCY:,}")
        return at_once

    def _run_job(self, name: str, function: Callable[[Job], Any], job: Job) -> Any:
        job.name, job._forebay_url = name, self.url
        with ExitStack() as stack:
            if _uses_django(job):
                from forebay.django.connections import checked_connections

                stack.enter_context(checked_connections())
            for middleware in self._middleware:
                if not hasattr(manager := middleware(job), "__enter__"):
                    raise TypeError(f"the middleware {middleware.__name__} gave no context manager for a `def` job")
                stack.enter_context(manager)
            return function(job)
        return None  # a middleware has suppressed the exception

    async def _await_job(self, name: str, function: Callable[[Job], Any], job: Job) -> Any:
        job.name, job._forebay_url = name, self.url
        if _uses_django(job):
            from forebay.django.connections import check_shared_connections

            await check_shared_connections()
        async with AsyncExitStack() as stack:
            for middleware in self._middleware:
                if hasattr(manager := middleware(job), "__aenter__"):
                    await stack.enter_async_context(manager)
                else:
                    stack.enter_context(manager)
            return await function(job)
        return None  # a middleware has suppressed the exception


def refuse_generator(function: Callable[..., Any]) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("a handler cannot yield: calling it would run none of its code")


def as_handler(function: Callable[[Job], Any]) -> Callable[[Job], Any]:
    """Wrap a function so that its job is the current job, and so that a forgotten `await` is an error."""

    def blocking(job: Job) -> Any:
        with job._running(is_async=False):
            result = function(job)
        if result is not None and inspect.isawaitable(result):
            raise TypeError("the handler returned an awaitable; the handler and its decorators must be `async def`")
        return result

    async def awaiting(job: Job) -> Any:
        with job._running(is_async=True):
            result = await function(job)
        if job._unawaited and not job._is_running:
            raise TypeError("in an `async def` handler, job.step, job.submit and job.permit must be awaited")
        return result

    return awaiting if inspect.iscoroutinefunction(function) else blocking


def _uses_django(job: Job) -> bool:
    """Whether to look after Django's database connections. A test's connections are left to the test."""
    return "django.db" in sys.modules and not job._is_offline and sys.modules["django.conf"].settings.configured

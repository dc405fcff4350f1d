"""`Worker`, with which an application registers a handler function for each job."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from forebay.worker.job import Job

Function = TypeVar("Function", bound=Callable[[Job], Any])

# Default concurrency. It is lower for threads, since each thread may hold its own database connection.
_THREADS = 16
_TASKS = 100
_MAX_CONCURRENCY = 10_000


class Handler(NamedTuple):
    function: Callable[[Job], Any]
    is_async: bool
    concurrency: int


class Worker:
    """The registry of an application's job handlers. `forebay work module:worker` runs them."""

    def __init__(self, *, concurrency: int | None = None) -> None:
        """`concurrency` limits each job's simultaneous runs in a process: by default 16, or 100 for `async def`."""
        self.handlers: dict[str, Handler] = {}
        self._concurrency = concurrency

    def job(self, name: str, *, concurrency: int | None = None) -> Callable[[Function], Function]:
        """A decorator that registers the handler of `[jobs.NAME]`. Tests can still call the function directly."""
        if not isinstance(name, str):
            raise TypeError('give the job\'s name, as in @worker.job("clean")')
        at_once = self._concurrency if concurrency is None else concurrency
        if at_once is not None and not 1 <= at_once <= _MAX_CONCURRENCY:
            raise ValueError(f"concurrency must be from 1 to {_MAX_CONCURRENCY:,}")

        def register(function: Function) -> Function:
            if name in self.handlers:
                raise ValueError(f'the job "{name}" already has a handler')
            is_async = inspect.iscoroutinefunction(function)
            if any(check(function) for check in (inspect.isgeneratorfunction, inspect.isasyncgenfunction)):
                raise TypeError("a handler cannot yield: calling it would run none of its code")
            handler = functools.wraps(function)(_awaiting(function) if is_async else _blocking(function))
            self.handlers[name] = Handler(handler, is_async, at_once or (_TASKS if is_async else _THREADS))
            return cast(Function, handler)

        return register


def _blocking(function: Callable[[Job], Any]) -> Callable[[Job], Any]:
    def handler(job: Job) -> Any:
        job._is_async = False
        result = function(job)
        if result is not None and inspect.isawaitable(result):
            raise TypeError("the handler returned an awaitable; the handler and its decorators must be `async def`")
        return result

    return handler


def _awaiting(function: Callable[[Job], Any]) -> Callable[[Job], Any]:
    async def handler(job: Job) -> Any:
        job._is_async = True
        result = await function(job)
        if job._unawaited:
            raise TypeError("in an `async def` handler, job.step, job.submit and job.permit must be awaited")
        return result

    return handler

"""`Task`, which `@worker.task` makes of a function."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Generic, Literal, ParamSpec, Protocol, Self, TypeVar, overload

from forebay.client.tasks import NewTask
from forebay.worker.enqueuing import Route
from forebay.worker.handle import Handle, client_of, resolved
from forebay.worker.handlers import Worker, as_handler, refuse_generator
from forebay.worker.job import Job, Reject, run_blocking, running_job
from forebay.worker.outcomes import LeftOut
from forebay.worker.settings import arguments_named_in, declaration
from forebay.worker.values import why_unkept

if TYPE_CHECKING:
    from forebay.worker.signature import Signature

P = ParamSpec("P")
R = TypeVar("R")  # what calling the function returns, which is a coroutine for an `async def`
V = TypeVar("V")  # the job's result


@dataclass(frozen=True, slots=True)
class _Options:
    run_at: datetime | None = None
    delay: timedelta | None = None
    lane: Literal["live", "bulk"] | None = None
    key: str | None = None
    unique: Literal["always", "pending"] = "always"
    connection: Any = None


@dataclass(frozen=True, slots=True)
class Prepared:
    """One call of a task, with checked arguments, for `enqueue_many`."""

    job: str
    data: dict[str, Any]
    options: _Options


Calls = Iterable[Prepared | Sequence[Any] | Mapping[str, Any]]


class Task(Generic[P, R, V]):
    """A function that workers can run. Calling the task runs the function here, as usual."""

    def __init__(self, worker: Worker, function: Callable[P, R], name: str, settings: Mapping[str, Any]) -> None:
        refuse_generator(function)
        functools.update_wrapper(self, function)
        self.name = name
        self.settings = declaration(name, settings)
        self._worker = worker
        self._function = function
        self._is_async = inspect.iscoroutinefunction(function)
        self._options = _Options()
        self._keyed_by = arguments_named_in(settings)
        if unknown := self._keyed_by - inspect.signature(function).parameters.keys():
            raise TypeError(f"{name}() has no parameter {min(unknown)!r}, which its settings name")
        # Annotations are read on first use, because they may name classes that the module defines later.
        self._signature = functools.cache(functools.partial(_signature_of, function, name))

    def __repr__(self) -> str:
        return f"<Task {self.name}>"

    def __reduce__(self) -> str:
        return self._function.__qualname__  # pickled by name, as a function is

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        call: Callable[[], Any] = functools.partial(self._function, *args, **kwargs)

        async def awaiting(_: Job) -> Any:
            return await call()

        handler = as_handler(awaiting if self._is_async else lambda _: call())
        result: R = handler(running_job() or _DirectCall(self._worker, self.name))
        return result

    def using(
        self,
        *,
        run_at: datetime | None = None,
        delay: timedelta | float | None = None,
        lane: Literal["live", "bulk"] | None = None,
        key: str | None = None,
        unique: Literal["always", "pending"] | None = None,
        connection: Any = None,
    ) -> Self:
        """A copy of this task that enqueues with these options.

        Calls with the same `key` are one job: for as long as that job is stored or, with `unique="pending"`, until it
        ends. With `connection`, the job is written to the outbox, in that connection's transaction.
        `connection=False` sends the job at once, even in a Django transaction.
        """
        if run_at is not None and (not isinstance(run_at, datetime) or run_at.utcoffset() is None):
            raise ValueError("run_at must be a datetime with a time zone")
        if lane not in (None, "live", "bulk") or unique not in (None, "always", "pending"):
            raise ValueError('lane must be "live" or "bulk", and unique must be "always" or "pending"')
        if key is not None and not (isinstance(key, str) and key):
            raise ValueError("key must be text, and not empty")
        delay = timedelta(seconds=delay) if isinstance(delay, int | float) else delay
        given: dict[str, Any] = {
            "run_at": run_at,
            "delay": delay,
            "lane": lane,
            "key": key,
            "unique": unique,
            "connection": connection,
        }
        changed = object.__new__(type(self))
        changed.__dict__.update(self.__dict__)
        changed._options = replace(self._options, **{name: each for name, each in given.items() if each is not None})
        if changed._options.run_at and changed._options.delay:
            raise ValueError("give run_at or delay, not both")
        return changed

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Handle[V]:
        """Store a job that calls the function with these arguments. A wrong argument raises `TypeError`."""
        return run_blocking(self._enqueue([self.prepare(*args, **kwargs)], None, awaits=False))[0]

    async def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Handle[V]:
        return (await self._enqueue([self.prepare(*args, **kwargs)], None, awaits=True))[0]

    def enqueue_many(self, calls: Calls) -> list[Handle[V]]:
        """Store a job for each call: a tuple of arguments, a dict of keyword arguments, or the result of `prepare`.

        Every call is checked before any is sent. The default lane is "bulk", so single tasks from `enqueue` run first.
        """
        return run_blocking(self._enqueue(list(map(self._prepared, calls)), "bulk", awaits=False))

    async def aenqueue_many(self, calls: Calls) -> list[Handle[V]]:
        return await self._enqueue(list(map(self._prepared, calls)), "bulk", awaits=True)

    def prepare(self, /, *args: P.args, **kwargs: P.kwargs) -> Prepared:
        """Build one call to pass to `enqueue_many`, without enqueueing it.

        Type checkers can check the call's arguments, and the call keeps the options that were set with `using`.
        """
        if self._options.unique == "pending" and self._options.key is None:
            raise ValueError('unique="pending" needs a key')
        return Prepared(self.name, self._signature().dump(args, kwargs, always=self._keyed_by), self._options)

    def handle(self, id: str) -> Handle[V]:
        """The handle of a job that was enqueued earlier, in any process."""
        return Handle(self._worker, self.name, id, self._load_result)

    def handler(self) -> Callable[[Job], Any]:
        """The function that a worker calls for each of this task's jobs."""

        def blocking(job: Job) -> Any:
            result = self._call_with(job)
            # A function that is not `async def` must not return an awaitable. An awaitable is passed on unchanged, so
            # that the wrapper in `forebay.worker.handlers` sees it and raises a TypeError that explains the mistake.
            return result if inspect.isawaitable(result) else self._dump_result(result)

        async def awaiting(job: Job) -> Any:
            return self._dump_result(await self._call_with(job))

        return awaiting if self._is_async else blocking

    def _call_with(self, job: Job) -> Any:
        job._keeps_types = True
        try:
            args, kwargs = self._signature().load(job.data)
        except TypeError as error:
            raise Reject(str(error)) from None
        return self._function(*args, **kwargs)

    def _dump_result(self, result: object) -> Any:
        try:
            return self._signature().result.dump(result)
        except Exception as error:  # the function has run, so the job must not be retried
            return LeftOut(why_unkept(error))

    def _load_result(self, data: Any) -> Any:
        return self._signature().result.load(data)

    def _prepared(self, call: Prepared | Sequence[Any] | Mapping[str, Any]) -> Prepared:
        prepare: Callable[..., Prepared] = self.prepare
        if isinstance(call, Prepared) and call.job == self.name:
            return call
        if self._options.key is not None:
            raise ValueError("one key would make these calls one job; pass task.using(key=...).prepare(...) for each")
        if isinstance(call, Mapping):
            return prepare(**call)
        if isinstance(call, tuple | list):
            return prepare(*call)
        raise TypeError(f"each call must be a tuple, a dict, or the result of {self.name}.prepare(...)")

    async def _enqueue(self, calls: list[Prepared], lane: Literal["bulk"] | None, *, awaits: bool) -> list[Handle[V]]:
        ours, tasks = self._options, []
        for call in calls:
            own = call.options
            if own.connection is not None and own.connection is not ours.connection:
                raise ValueError("give the connection to the task whose enqueue_many you call")
            timing = own if own.run_at or own.delay else ours
            run_at = datetime.now(UTC) + timing.delay if timing.delay else timing.run_at
            tasks.append(NewTask(call.data, own.key, own.unique, own.lane or ours.lane or lane, run_at))
        handles: list[Handle[V]] = [self.handle(each.id) for each in tasks]
        await Route(self._worker, self.name, self.settings, ours.connection).send(tasks, handles, awaits=awaits)
        return handles


class _DirectCall(Job):
    """The current job of a task that is called as a function. Its steps are not stored, but its submits are sent."""

    def __init__(self, worker: Worker, name: str) -> None:
        super().__init__(name=name)
        self._worker = worker
        self._keeps_types = True

    async def _follow_up(self, request: dict[str, Any], key: str | int | None, *, awaits: bool) -> str:
        result = await resolved(client_of(self._worker, awaits=awaits).submit(request["form"], request["data"]))
        return str(result.id)


class TaskDecorator(Protocol):
    @overload
    def __call__(self, function: Callable[P, Coroutine[Any, Any, V]], /) -> Task[P, Coroutine[Any, Any, V], V]: ...
    @overload
    def __call__(self, function: Callable[P, V], /) -> Task[P, V, V]: ...


def _signature_of(function: Callable[..., Any], name: str) -> Signature:
    from forebay.worker.signature import Signature  # imported here because it loads pydantic

    return Signature(function, name)

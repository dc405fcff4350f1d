"""`Job`, which a handler receives, and the exceptions that a handler can raise."""

import inspect
import math
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from datetime import timedelta
from typing import Any
from uuid import uuid4

from forebay.worker.values import as_json

# A function that sends Forebay a request about the job. Its arguments are the request's kind and content.
Ask = Callable[[str, dict[str, Any]], "Future[Any]"]

_current_step: ContextVar[str] = ContextVar("step", default="")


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


class Job:
    """One run of a job. In a test, create one yourself, as in `Job({"id": 7})`; it needs no server."""

    def __init__(
        self,
        data: Mapping[str, Any] | None = None,
        *,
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
        self.id = id or str(uuid4())  # the submission's id
        self.key = key or str(uuid4())  # the delivery's key, which is the same in every retry and replay
        self.attempt = attempt
        self.results = results or {}  # name of each destination in `after` -> its "id", "url" and "json"
        self.traceparent = traceparent  # the parent for the handler's own spans, if tracing is on
        self.steps: dict[str, Any] = dict(steps or {})
        self.submitted: list[tuple[str, dict[str, Any]]] = []  # for tests: the form and data of each `submit`
        self._ask = _ask or self._answer_offline
        self._knows_steps = _ask is None
        self._is_async: bool | None = None  # set by the `@worker.job` decorator
        self._unawaited = 0  # calls of step, submit and permit that have not been awaited yet
        self._used_names: set[str] = set()
        # (step name, form name) -> the statuses of the `submit` calls that had no `key` argument.
        self._unnamed: dict[tuple[str, str], list[str]] = {}

    def __repr__(self) -> str:
        return f"Job(key={self.key!r}, attempt={self.attempt})"

    def step(self, name: str, function: Callable[[], Any]) -> Any:
        """Call `function` and store its result. If an earlier run finished this step, return the stored result instead.

        The result is always converted to JSON and back, so a tuple comes back as a list.
        """
        return self._perform(self._step(name, function))

    def submit(self, form: str, data: Mapping[str, Any], *, key: str | int | None = None) -> Any:
        """Store a submission to a form once, however often the job runs, and return the submission's id.

        Several submits to one form are identified by their `key` argument, or else by their order.
        """
        return self._perform(self._submit(form, data, key))

    def permit(self) -> Any:
        """Wait until the job's quota allows one more API call. The job's first call needs no permit."""
        return self._perform(self._request("permit"))

    async def _step(self, name: str, function: Callable[[], Any]) -> Any:
        if not isinstance(name, str) or not name or not callable(function):
            raise TypeError('expected a name and a function, as in job.step("delete", lambda: delete(id))')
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
        return self.steps[name]

    async def _keep(self, name: str, result: object) -> None:
        """Store a finished step's result.

        The step has already run, so it is recorded as finished even if its result cannot be stored.
        """
        try:
            self.steps[name], problem = as_json(result), None
        except ValueError as error:
            self.steps[name], problem = None, error
        await self._request("step", name=name, result=self.steps[name])
        if problem:
            raise Reject(f'the step "{name}" has finished, but its result cannot be kept: {problem}')

    async def _submit(self, form: str, data: Mapping[str, Any], key: str | int | None) -> str:
        try:
            content = as_json(dict(data))
        except ValueError as error:
            raise Reject(f'the data for "{form}" cannot be submitted: {error}') from None
        # Submits are numbered within each step, because a later run skips finished steps and the submits in them.
        step = _current_step.get()
        statuses = [] if key is not None else self._unnamed.setdefault((step, form), [])
        statuses.append("")
        place = len(statuses) - 1
        name = f"#{place} {step}" if key is None else f"={key}"
        reply = await self._request("submit", form=form, data=content, key=name)
        statuses[place] = reply["status"]
        # A single submit may have different data in each run, such as a timestamp. With several submits, different
        # data may mean that their order has changed, and that a submission would be skipped.
        if len(statuses) > 1 and "changed" in statuses:
            raise Reject(f'the submits to "{form}" differ from those of an earlier run; give each a key')
        return str(reply["id"])

    async def _request(self, kind: str, **content: Any) -> Any:
        answer = self._ask(kind, content)
        if not self._awaits():
            return answer.result()
        import asyncio  # imported here because it is slow to import, and `def` handlers do not need it

        return await asyncio.wrap_future(answer)

    def _perform(self, work: Coroutine[Any, Any, Any]) -> Any:
        """Return an awaitable for `work` in an `async def` handler.

        In a `def` handler, run `work` and return its result.

        `work` never suspends in a `def` handler, so it needs no event loop.
        """
        if self._awaits():
            self._unawaited += 1
            return self._finish(work)
        try:
            work.send(None)
        except StopIteration as end:
            return end.value

    async def _finish(self, work: Coroutine[Any, Any, Any]) -> Any:
        self._unawaited -= 1
        return await work

    def _awaits(self) -> bool:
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

"""The client for asyncio."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping
from contextlib import closing
from datetime import datetime
from functools import cached_property
from typing import Any, Unpack

from forebay.client.calls import (
    Answer,
    BaseClient,
    Batches,
    BatchOptions,
    Call,
    OnProgress,
    Pause,
    Request,
    T,
    encode_options,
)
from forebay.client.connections import Connections
from forebay.client.model import Item, Progress, Result
from forebay.client.tasks import NewTask, TaskState

Items = Iterable[Item] | AsyncIterable[Item]

_CONNECTIONS = 100  # a limit, so that thousands of concurrent calls do not use up the file descriptors


class AsyncClient(BaseClient):
    """The asyncio version of `Client`. It keeps no connection between requests, so you need not close it."""

    async def submit(
        self, form: str, data: Mapping[str, Any], *, key: str | None = None, run_at: datetime | str | None = None
    ) -> Result:
        """Send one live submission. `key` is its idempotency key. A private form needs the client's token.

        Nothing is delivered before `run_at`, which must have a time zone, and also needs the token.
        """
        return await self._run(self._submit(form, data, key, run_at))

    async def send(self, form: str, items: Items, **options: Unpack[BatchOptions]) -> list[Result]:
        """Send any number of items in batches, and return a result for each item, in order."""
        return [result async for result in self.stream(form, items, **options)]

    async def stream(self, form: str, items: Items, **options: Unpack[BatchOptions]) -> AsyncIterator[Result]:
        """Like `send`, but yields the results as they arrive, and uses constant memory."""
        encoded = encode_options(**options)
        async for batch in self._batches(items):
            for result in await self._run(self._send_batch(form, batch, encoded)):
                yield result

    async def wait(
        self, batches: Batches, *, on_progress: OnProgress | None = None, timeout_s: float | None = None
    ) -> Progress:
        """Wait until every delivery has ended, in any state. `batches` is the results of `send`, or batch ids."""
        return await self._run(self._wait(batches, on_progress, timeout_s))

    async def submission(self, submission_id: str) -> dict[str, Any]:
        """Get the state of a submission and of its deliveries."""
        return await self._run(self._submission(submission_id))

    async def batch(self, batch_id: str) -> dict[str, Any]:
        """Get the number of a batch's deliveries in each state."""
        return await self._run(self._batch(batch_id))

    async def enqueue(
        self, job: str, tasks: Iterable[NewTask], *, settings: Mapping[str, Any] | None = None
    ) -> list[Result]:
        """Store tasks, and return a result for each task, in order. `settings` creates the job if it is unknown."""
        return await self._run(self._enqueue(job, tasks, settings))

    async def task(self, task_id: str, *, wait_s: float = 0) -> TaskState | None:
        """Get a task's state, after waiting up to `wait_s` for it to end. None if the task is not stored yet."""
        return await self._run(self._task(task_id, wait_s))

    async def cancel(self, task_id: str) -> TaskState | None:
        """Cancel a task that has not ended, and stop it if it is running. None if the task is not stored yet."""
        return await self._run(self._cancel(task_id))

    async def _batches(self, items: Items) -> AsyncIterator[list[bytes]]:
        batcher = self._batcher()
        async for item in items if isinstance(items, AsyncIterable) else _one_by_one(items):
            if full := batcher.add(item):
                yield full
        if batcher.rest:
            yield batcher.rest

    async def _run(self, call: Call[T]) -> T:
        answer: Answer = None
        while True:
            try:
                step = call.send(answer)
            except StopIteration as end:
                result: T = end.value
                return result
            answer = await (asyncio.sleep(step.seconds) if isinstance(step, Pause) else self._exchange(step))

    async def _exchange(self, request: Request) -> Answer:
        try:
            async with self._connection_slots:
                with closing(Connections(self._url, self._tls)) as connections:
                    return await connections.exchange(request, self._timeout_s)
        except OSError as error:
            return error

    @cached_property
    def _connection_slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(_CONNECTIONS)


async def _one_by_one(items: Iterable[Item]) -> AsyncIterator[Item]:
    for item in items:
        yield item

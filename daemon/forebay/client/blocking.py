"""The client for programs that do not use asyncio."""

import http.client
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from typing import Any, Unpack

from forebay.client.calls import (
    Answer,
    BaseClient,
    Batches,
    BatchOptions,
    Call,
    OnProgress,
    Pause,
    Reply,
    Request,
    T,
    encode_options,
)
from forebay.client.model import Item, Progress, Result
from forebay.client.tasks import NewTask, TaskState


class Client(BaseClient):
    """Sends submissions to Forebay, and reports on their deliveries."""

    def submit(
        self, form: str, data: Mapping[str, Any], *, key: str | None = None, run_at: datetime | str | None = None
    ) -> Result:
        """Send one live submission. `key` is its idempotency key. A private form needs the client's token.

        Nothing is delivered before `run_at`, which must have a time zone, and also needs the token.
        """
        return self._run(self._submit(form, data, key, run_at))

    def send(self, form: str, items: Iterable[Item], **options: Unpack[BatchOptions]) -> list[Result]:
        """Send any number of items in batches, and return a result for each item, in order."""
        return list(self.stream(form, items, **options))

    def stream(self, form: str, items: Iterable[Item], **options: Unpack[BatchOptions]) -> Iterator[Result]:
        """Like `send`, but yields the results and uses constant memory. Reads the next batch while sending a batch."""
        abandoned, encoded = threading.Event(), encode_options(**options)
        with ThreadPoolExecutor(1) as sender:
            try:
                previous: Future[list[Result]] | None = None
                for batch in self._batches(items):
                    results = previous.result() if previous else []
                    previous = sender.submit(self._run, self._send_batch(form, batch, encoded), abandoned)
                    yield from results
                yield from previous.result() if previous else []
            finally:
                abandoned.set()

    def wait(
        self, batches: Batches, *, on_progress: OnProgress | None = None, timeout_s: float | None = None
    ) -> Progress:
        """Wait until every delivery has ended, in any state. `batches` is the results of `send`, or batch ids."""
        return self._run(self._wait(batches, on_progress, timeout_s))

    def submission(self, submission_id: str) -> dict[str, Any]:
        """Get the state of a submission and of its deliveries."""
        return self._run(self._submission(submission_id))

    def batch(self, batch_id: str) -> dict[str, Any]:
        """Get the number of a batch's deliveries in each state."""
        return self._run(self._batch(batch_id))

    def enqueue(self, job: str, tasks: Iterable[NewTask], *, settings: Mapping[str, Any] | None = None) -> list[Result]:
        """Store tasks, and return a result for each task, in order. `settings` creates the job if it is unknown."""
        return self._run(self._enqueue(job, tasks, settings))

    def task(self, task_id: str, *, wait_s: float = 0) -> TaskState | None:
        """Get a task's state, after waiting up to `wait_s` for it to end. None if the task is not stored yet."""
        return self._run(self._task(task_id, wait_s))

    def cancel(self, task_id: str) -> TaskState | None:
        """Cancel a task that has not ended, and stop it if it is running. None if the task is not stored yet."""
        return self._run(self._cancel(task_id))

    def _batches(self, items: Iterable[Item]) -> Iterator[list[bytes]]:
        batcher = self._batcher()
        yield from filter(None, map(batcher.add, items))
        if batcher.rest:
            yield batcher.rest

    def _run(self, call: Call[T], abandoned: threading.Event | None = None) -> T:
        answer: Answer = None
        while True:
            try:
                step, answer = call.send(answer), None
            except StopIteration as end:
                result: T = end.value
                return result
            if not isinstance(step, Pause):
                answer = self._exchange(step)
            elif (abandoned or threading.Event()).wait(step.seconds):
                raise CancelledError

    def _exchange(self, request: Request) -> Answer:
        try:
            with closing(self._connection()) as connection:
                connection.request(*request)
                response = connection.getresponse()
                return Reply(response.status, response.getheader("Retry-After", ""), response.read())
        except (OSError, http.client.HTTPException) as error:
            return error

    def _connection(self) -> http.client.HTTPConnection:
        if self._url.scheme == "https":
            return http.client.HTTPSConnection(self._url.netloc, timeout=self._timeout_s, context=self._tls)
        return http.client.HTTPConnection(self._url.netloc, timeout=self._timeout_s)

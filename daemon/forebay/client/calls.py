"""The clients' logic, without I/O. Each call is a generator that yields the requests and pauses that it needs."""

import json
import math
import random
import ssl
import time
import uuid
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypedDict, TypeVar
from urllib.parse import quote, urlsplit

from forebay.client.encoding import encode
from forebay.client.model import Item, Progress, Refused, Result, Unreachable
from forebay.client.tasks import NewTask, TaskState

_RETRYABLE_STATUSES = (408, 429, 500, 502, 503, 504)
_MAX_WAIT_S = 300
_POLL_S = 0.3
_LONG_POLL_S = 25  # shorter than the idle timeouts of common proxies


class Request(NamedTuple):
    method: str
    path: str
    body: bytes | None
    headers: dict[str, str]


class Pause(NamedTuple):
    seconds: float


class Reply(NamedTuple):
    status: int
    retry_after: str
    body: bytes


T = TypeVar("T")
# What is sent into a call's generator: after a request, the reply or the network error; after a pause, None.
Answer = Reply | Exception | None
Call = Generator[Request | Pause, Answer, T]
Batches = str | Iterable[str | Result]
OnProgress = Callable[[Progress], object]


class BatchOptions(TypedDict, total=False):
    only: Sequence[str]  # deliver only to these destinations of the form
    overwrite: bool  # if False, only fields that are empty in the CRM are written
    on_finished: str | None  # a form that receives each batch's counts when the batch ends
    deadline: str | None  # the time in which each batch should finish, such as "2h"
    imported: Mapping[str, str] | None  # the `file` that the items come from, and `by` whom; audited as an import


def encode_options(
    only: Sequence[str] = (),
    overwrite: bool = True,
    on_finished: str | None = None,
    deadline: str | None = None,
    imported: Mapping[str, str] | None = None,
) -> bytes:
    """The JSON members that follow `items` in a batch's body. Options that have their default value are left out."""
    options = {
        "destinations": list(only) or None,
        "overwrite": None if overwrite else False,
        "on_finished": on_finished,
        "deadline": deadline,
        "import": imported and dict(imported),
    }
    return b"".join(b",%b:%b" % (encode(name), encode(each)) for name, each in options.items() if each is not None)


class Batcher:
    """Gathers items into batches that fit the limits."""

    def __init__(self, max_items: int, max_bytes: int) -> None:
        self._max_items, self._max_bytes = max_items, max_bytes
        self._size = 0
        self.rest: list[bytes] = []

    def add(self, item: Item | NewTask) -> list[bytes] | None:
        """Add an item. If the item does not fit in the current batch, return that batch and start a new batch."""
        text, full = encode(item.as_json()), None
        if self.rest and (len(self.rest) == self._max_items or self._size + len(text) > self._max_bytes):
            full, self.rest, self._size = self.rest, [], 0
        self.rest.append(bytes(memoryview(text)))  # copied, to free the 4 KB that orjson over-allocates
        self._size += len(text) + 1
        return full


class BaseClient:
    def __init__(
        self,
        url: str,
        token: str = "",
        *,
        tries: int = 8,
        timeout_s: float = 60,
        batch_items: int = 10_000,
        batch_bytes: int = 8 << 20,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("expected a URL that starts with https:// or http://")
        self._token, self._tls = token, tls
        self._tries, self._timeout_s = tries, timeout_s
        self._batch_items, self._batch_bytes = batch_items, batch_bytes

    def _batcher(self) -> Batcher:
        return Batcher(self._batch_items, self._batch_bytes)

    def _submit(
        self, form: str, data: Mapping[str, Any], key: str | None, run_at: datetime | str | None
    ) -> Call[Result]:
        path = f"/v1/forms/{quote(form)}/submissions" if self._token else f"/f/{quote(form)}"
        when = run_at.isoformat() if isinstance(run_at, datetime) else run_at
        timing = {} if when is None else {"Forebay-Run-At": when}
        reply = yield from self._request(path, encode(dict(data)), key, timing)
        return Result("duplicate" if reply["duplicate"] else "received", reply["id"])

    def _send_batch(self, form: str, batch: list[bytes], options: bytes) -> Call[list[Result]]:
        return self._send_list(f"/v1/forms/{quote(form)}/batches", "items", batch, options, {})

    def _enqueue(self, job: str, tasks: Iterable[NewTask], settings: Mapping[str, Any] | None) -> Call[list[Result]]:
        path = f"/v1/jobs/{quote(job, safe='')}/tasks"
        headers = {} if settings is None else {"Forebay-Settings": json.dumps(dict(settings))}
        batcher, results = self._batcher(), []
        for batch in filter(None, map(batcher.add, tasks)):
            results += yield from self._send_list(path, "tasks", batch, b"", headers)
        if batcher.rest:
            results += yield from self._send_list(path, "tasks", batcher.rest, b"", headers)
        return results

    def _send_list(
        self, path: str, member: str, batch: list[bytes], options: bytes, headers: Mapping[str, str]
    ) -> Call[list[Result]]:
        body = b'{"%b":[%b]%b}' % (member.encode(), b",".join(batch), options)
        try:
            reply = yield from self._request(path, body, None, headers)
        except Refused as refusal:
            if refusal.status != 413:
                raise
            if len(batch) == 1:
                return [Result("rejected", None, refusal.message)]
            # The server, or a proxy in front of it, has a lower size limit than this client. Split the batch.
            first = yield from self._send_list(path, member, batch[: len(batch) // 2], options, headers)
            return first + (yield from self._send_list(path, member, batch[len(batch) // 2 :], options, headers))
        return [Result(each["status"], each["id"], each["error"], reply.get("batch_id")) for each in reply[member]]

    def _task(self, task_id: str, wait_s: float) -> Call[TaskState | None]:
        deadline = time.monotonic() + wait_s
        while True:
            hold_s = max(min(deadline - time.monotonic(), _LONG_POLL_S, self._timeout_s / 2), 0)
            task = yield from self._task_request(f"{quote(task_id, safe='')}?wait={hold_s:.3f}")
            if (task and task.has_ended) or (left_s := deadline - time.monotonic()) <= 0:
                return task
            yield Pause(min(_POLL_S, left_s))  # an instance that is stopping answers at once

    def _cancel(self, task_id: str) -> Call[TaskState | None]:
        return self._task_request(f"{quote(task_id, safe='')}/cancel", b"{}")

    def _task_request(self, path: str, body: bytes | None = None) -> Call[TaskState | None]:
        try:
            return TaskState.from_json((yield from self._request(f"/v1/tasks/{path}", body)))
        except Refused as refusal:
            if refusal.code != "TASK_NOT_FOUND":
                raise
            return None

    def _submission(self, submission_id: str) -> Call[dict[str, Any]]:
        return self._request(f"/v1/submissions/{quote(submission_id)}")

    def _batch(self, batch_id: str) -> Call[dict[str, Any]]:
        return self._request(f"/v1/batches/{quote(batch_id)}")

    def _wait(self, batches: Batches, on_progress: OnProgress | None, timeout_s: float | None) -> Call[Progress]:
        deadline = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        unfinished, reported = _batch_ids(batches), None
        latest: dict[str, Progress] = {}
        while True:
            asked_at = time.monotonic()
            for batch_id in unfinished:
                batch = yield from self._batch(batch_id)
                latest[batch_id] = Progress({name: +Counter(n) for name, n in batch["destinations"].items()})
            # Counting a large batch loads the server, so poll less often when replies are slow.
            pause_s = max(_POLL_S, 10 * (time.monotonic() - asked_at))
            progress = _sum(latest.values())
            if on_progress and progress != reported:
                on_progress(reported := progress)
            if not (unfinished := [each for each in unfinished if latest[each].left]):
                return progress
            if (left_s := deadline - time.monotonic()) <= 0:
                raise TimeoutError(f"{progress.left:,} of {progress.total:,} deliveries have not ended")
            yield Pause(min(pause_s, left_s))

    def _request(
        self, path: str, body: bytes | None = None, key: str | None = None, extra_headers: Mapping[str, str] = {}
    ) -> Call[dict[str, Any]]:
        headers = {"Authorization": f"Bearer {self._token}"} if path.startswith("/v1/") else {}
        if body is not None:
            headers |= {
                "Content-Type": "application/json",
                "Idempotency-Key": str(key or uuid.uuid4()),
                **extra_headers,
            }
        request = Request("GET" if body is None else "POST", self._url.path.rstrip("/") + path, body, headers)
        tried = 0
        while True:
            tried += 1
            wait_s = min(2**tried / 8, 30) * random.uniform(0.5, 1)
            answer = yield request
            if not isinstance(answer, Reply):
                cause = str(answer) or type(answer).__name__
            elif answer.status not in _RETRYABLE_STATUSES:
                return _content(answer)
            else:
                cause = f"HTTP {answer.status}"
                wait_s = max(wait_s, int(answer.retry_after) if answer.retry_after.isdecimal() else 0)
            if tried >= self._tries or wait_s > _MAX_WAIT_S:
                raise Unreachable(f"Forebay at {self._url.netloc} cannot be reached ({cause})")
            yield Pause(wait_s)


def _content(reply: Reply) -> dict[str, Any]:
    try:
        content = json.loads(reply.body)
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise Refused(reply.status, "The reply is not one of Forebay's.")
    if reply.status not in (200, 202):
        match content:
            case {"errors": [{"code": str(code)}, *_]}:
                raise Refused(reply.status, str(content.get("error")), code)
        raise Refused(reply.status, str(content.get("error")))
    return content


def _batch_ids(batches: Batches) -> list[str]:
    ids: dict[str, None] = {}
    for each in [batches] if isinstance(batches, str | Result) else batches:
        if batch_id := each.batch_id if isinstance(each, Result) else each:
            ids[batch_id] = None
        elif not (isinstance(each, Result) and each.status == "rejected"):
            raise ValueError("expected batch ids or the results of `send`; what `submit` stores is in no batch")
    return list(ids)


def _sum(parts: Iterable[Progress]) -> Progress:
    destinations: dict[str, Counter[str]] = {}
    for part in parts:
        for name, states in part.destinations.items():
            destinations[name] = destinations.get(name, Counter()) + states
    return Progress(destinations)

"""One job's connection to Forebay, over the worker protocol. Runs and their outcomes survive a reconnect."""

import asyncio
import itertools
import json
import random
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from forebay.client.calls import Reply, Request
from forebay.client.connections import Connections
from forebay.model.errors import ConfigError
from forebay.worker.children import Child, Run
from forebay.worker.job import Reject

_HEARTBEAT_S = 1
_CONNECTION_TIMEOUT_S = 5  # reconnect if the connection stays silent, or does not open, for this long
_REQUEST_TIMEOUT_S = 15
_PROGRESS_GAP_S = 0.2  # a run reports its progress no more often than this
_QUIET_TRIES = 5
_MAX_FRAME = 4 << 20
_REQUESTS = {"steps": ("GET", "steps"), "step": ("POST", "steps"), "submit": ("POST", "submissions")}
_UNREACHABLE = (WebSocketException, OSError)


class _ConnectDirectly(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """Follow no redirect, because the token would go with the request."""
        return exc


class Session:
    def __init__(
        self,
        name: str,
        settings: dict[str, Any] | None,
        http: Connections,
        token: str,
        children: Collection[Child],
        say: Callable[[str], None],
    ) -> None:
        """`settings` declares the job, unless it is None."""
        self.name = name
        self.runs: dict[str, Run] = {}  # a run stays here until Forebay has recorded its outcome
        self.changed = asyncio.Event()  # set when there may be a message to send to Forebay
        self.was_welcomed = False
        self.refusal: str | None = None  # why Forebay refused the last connection, if a retry is unlikely to help
        self._http = http
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self._declaration = {} if settings is None else {"Forebay-Settings": json.dumps(settings)}
        self._children = children
        self._say = say
        self._id = str(uuid4())
        self._trouble: str | None = "not connected"
        self._is_draining = False
        self._outgoing: list[str] = []
        self._permits: dict[str, deque[asyncio.Future[Any]]] = {}
        self._progress: dict[str, Any] = {}  # run id -> the latest progress that has not been sent
        self._timeout_s = 0.0
        self._asked_for: int | None = None  # the number of jobs requested in the unanswered `take` message
        self._known_free: int | None = None  # the number of free slots that was last reported to Forebay

    async def run(self) -> None:
        """Keep a connection to Forebay open. Returns after `drain`, once Forebay has recorded every outcome."""
        for number in itertools.count(1):
            if self._is_draining and not self.runs:
                return
            is_starting = False
            try:
                await self._connect(number)
                trouble = "the connection closed"
            except ConfigError as error:
                trouble = self.refusal = str(error)
            except InvalidStatus as error:
                trouble = _describe_refusal(error)
                # A job that this connection has just declared needs a moment to start.
                is_starting = bool(self._declaration) and error.response.status_code == 503 and number <= _QUIET_TRIES
            except _UNREACHABLE as error:
                trouble = type(error).__name__
            if self._is_draining and not self.runs:
                return
            if trouble != self._trouble and not is_starting:
                self._say(f"{self.name}: cannot work ({trouble}); trying again")
                self._trouble = trouble
            await asyncio.sleep(random.uniform(0.1, 0.4) * (10 if self.refusal else 1))

    def drain(self) -> None:
        self._is_draining = True
        self.changed.set()

    def ended(self, run: Run, outcome: dict[str, Any]) -> None:
        for permit in self._permits.pop(run.id, ()):
            permit.cancel()
        if run.requests:  # report the outcome only after the run's steps are stored, so that a retry skips them
            asyncio.gather(*run.requests, return_exceptions=True).add_done_callback(lambda _: self.ended(run, outcome))
        elif run.id in self.runs:
            run.report = json.dumps({"type": "finish", "run": run.id, **outcome}, ensure_ascii=False)
            self._outgoing.append(run.report)
        self.changed.set()

    def ask(self, run: Run, kind: str, content: dict[str, Any]) -> asyncio.Future[Any]:
        if kind == "progress":
            self._progress[run.id] = content
            self.changed.set()
            return asyncio.create_task(asyncio.sleep(_PROGRESS_GAP_S))  # the run sends its next report after the answer
        if kind == "permit":
            permit = asyncio.get_running_loop().create_future()
            self._permits.setdefault(run.id, deque()).append(permit)
            self._outgoing.append(_permit(run.id))
            self.changed.set()
            return permit
        request = asyncio.create_task(self._request(run, kind, content))
        run.requests.add(request)
        request.add_done_callback(run.requests.discard)
        return request

    async def _request(self, run: Run, kind: str, content: dict[str, Any]) -> Any:
        """Make a step or submit request. These are idempotent, so retry for as long as Forebay is unavailable."""
        method, path = _REQUESTS[kind]
        body = json.dumps(content, ensure_ascii=False).encode() if content else None
        request = Request(method, f"{self._http.url.path}/v1/runs/{run.id}/{path}", body, self._headers)
        while run.id in self.runs:
            with suppress(OSError, json.JSONDecodeError):  # a reply that is not JSON comes from a proxy
                reply = await self._http.exchange(request, _REQUEST_TIMEOUT_S)
                if reply.status == HTTPStatus.OK:
                    answer = json.loads(reply.body)
                    return answer["steps"] if kind == "steps" else answer
                if reply.status == HTTPStatus.CONFLICT:
                    run.stop()  # another run has replaced this run, or the submission has been erased
                    raise Reject(_error_in(reply))
                if reply.status in (400, 413, 422):
                    raise Reject(_error_in(reply))
            await asyncio.sleep(random.uniform(0.1, 0.4))
        raise Reject("the job has ended")

    async def _connect(self, number: int) -> None:
        async with await self._open() as socket:
            self.refusal = None
            hello = {"type": "hello", "worker": self._id, "connection": number, "runs": list(self.runs)}
            await socket.send(json.dumps([hello]))
            writing = None
            try:
                while True:
                    async with asyncio.timeout(_CONNECTION_TIMEOUT_S):
                        frame = await socket.recv()
                    for message in json.loads(frame):
                        self._receive(message)
                        if message["type"] == "welcome":
                            writing = asyncio.create_task(self._write(socket))
                    self.changed.set()
            except ConnectionClosed:
                return
            except TimeoutError:
                socket.transport.abort()  # closing politely would wait for the unsent data
                raise
            finally:
                if writing:
                    writing.cancel()

    async def _open(self) -> ClientConnection:
        url = self._http.url.geturl()
        try:
            return await _ConnectDirectly(
                f"ws{url.removeprefix('http')}/v1/jobs/{quote(self.name, safe='')}/worker",
                additional_headers=self._headers | self._declaration,
                ssl=self._http.tls,
                proxy=None,
                compression=None,
                ping_interval=None,
                max_size=None,
                open_timeout=_CONNECTION_TIMEOUT_S,
                close_timeout=1,
            )
        except InvalidStatus as error:
            if error.response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                advice = "FOREBAY_API_TOKEN is not one of security.api_tokens, nor a worker's token"
                raise ConfigError(f"{advice} ({_describe_refusal(error)})") from None
            if error.response.status_code == HTTPStatus.NOT_FOUND:
                advice = f"Forebay at {url} has no [jobs.{self.name}], or that URL is wrong"
                raise ConfigError(f"{advice} ({_describe_refusal(error)})") from None
            if error.response.status_code in (HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY):
                raise ConfigError(f"cannot declare the job {self.name} ({_describe_refusal(error)})") from None
            raise

    async def _write(self, socket: ClientConnection) -> None:
        beat_at = 0.0
        with suppress(*_UNREACHABLE):
            while True:
                if self._asked_for is None:  # while a `take` request is unanswered, hold other messages back
                    if self._is_draining and not self.runs:
                        await socket.send('[{"type":"goodbye"}]')
                        return
                    free = 0 if self._is_draining else sum(child.free(self.name) for child in self._children)
                    if free != self._known_free:
                        self._asked_for = free
                        self._outgoing.append(f'{{"type":"take","count":{free}}}')
                    self._outgoing[:0] = itertools.starmap(_progress, self._progress.items())  # before any `finish`
                    self._progress.clear()
                    while self._outgoing:
                        await socket.send(self._next_frame())
                if time.monotonic() >= beat_at:
                    beat_at = time.monotonic() + _HEARTBEAT_S
                    await socket.send("[]")
                await self.changed.wait()  # the supervisor sets this event several times a second
                self.changed.clear()

    def _next_frame(self) -> str:
        sizes = itertools.accumulate(map(len, self._outgoing))
        count = max(1, sum(size <= _MAX_FRAME for size in sizes))
        messages, self._outgoing = self._outgoing[:count], self._outgoing[count:]
        return f"[{','.join(messages)}]"

    def _receive(self, message: dict[str, Any]) -> None:
        match message["type"]:
            case "welcome":
                self._say(f"{self.name}: connected")
                self.was_welcomed, self._trouble, self._timeout_s = True, None, message["timeout"]
                self._asked_for = self._known_free = None
                self._outgoing = [run.report for run in self.runs.values() if run.report]
                self._outgoing += [_permit(run_id) for run_id, waiting in self._permits.items() for _ in waiting]
            case "jobs":
                self._asked_for, self._known_free = None, (self._asked_for or 0) - len(message["jobs"])
                self._start(message["jobs"])
            case "wake":
                self._known_free = None
            case "permit" if waiting := self._permits.get(message["run"]):
                waiting.popleft().set_result(None)
            case "cancel" if cancelled := self.runs.get(message["run"]):
                cancelled.stop()
            case "release":
                for run_id in message["runs"]:
                    if run := self.runs.pop(run_id, None):
                        run.stop()
            case "error":
                raise ConfigError(message["message"])

    def _start(self, offers: list[dict[str, Any]]) -> None:
        """Give each job to the child process that has the most free slots."""
        deadline = time.monotonic() + self._timeout_s
        free = {child: child.free(self.name) for child in self._children}
        shares: dict[Child, list[tuple[Run, dict[str, Any]]]] = {}
        for offer in offers:
            run = self.runs[offer["run"]] = Run(offer["run"], self, deadline)
            if free and free[child := max(free, key=free.__getitem__)] > 0:
                free[child] -= 1
                shares.setdefault(child, []).append((run, offer))
            else:
                self.ended(run, {"outcome": "unstarted"})
        for child, share in shares.items():
            child.start(self.name, share)


def _permit(run_id: str) -> str:
    return json.dumps({"type": "permit", "run": run_id})


def _progress(run_id: str, progress: object) -> str:
    return json.dumps({"type": "progress", "run": run_id, "progress": progress})


def _describe_refusal(error: InvalidStatus) -> str:
    """Describe why Forebay refused a WebSocket handshake. Forebay explains this in the Forebay-Error header."""
    return ": ".join([f"HTTP {error.response.status_code}", *error.response.headers.get_all("Forebay-Error")])


def _error_in(reply: Reply) -> str:
    """The error message in a reply. A reply that has none comes from a proxy, and is described by its status."""
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(reply.body)["error"])
    return f"HTTP {reply.status}"

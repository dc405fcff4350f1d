"""The base class of simulated HTTP APIs, with quotas, latency and injected faults."""

import asyncio
import math
import socket
import ssl
import time
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote

import orjson
from aiohttp import web

from forebay.rehearsal.loopback import HOST, LoopbackServer, reset_connection
from forebay.rehearsal.meter import Meter, Quota


@dataclass(slots=True)
class Call:
    at: float  # time.monotonic() on arrival
    method: str
    path: str  # the path as the client sent it, including the query string
    headers: Mapping[str, str]  # header names are case-insensitive
    body: bytes
    status: int | None = None  # None until the call is answered
    acted: bool = False  # True if the API carried out the call, whatever reply the client received

    def json(self) -> Any:
        return orjson.loads(self.body)

    def form(self) -> dict[str, str]:
        return dict(parse_qsl(self.body.decode(errors="replace"), keep_blank_values=True))

    @property
    def route(self) -> str:
        """The path as the client sent it, without the query string."""
        return self.path.partition("?")[0]

    @property
    def segments(self) -> list[str]:
        return [unquote(segment) for segment in self.route.split("/")[1:]]

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.path.partition("?")[2], keep_blank_values=True))


@dataclass(frozen=True, slots=True)
class Reply:
    """An HTTP reply. When used as a fault, the simulator sends it without carrying out the call."""

    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass(frozen=True)
class ActThenReply:
    """A fault: carry out the call, then answer with `status` in place of the real reply."""

    status: int


@dataclass(frozen=True)
class Hang:
    """A fault: neither carry out the call nor answer it."""


@dataclass(frozen=True)
class Reset:
    """A fault: drop the connection without carrying out the call."""


@dataclass(frozen=True)
class ActThenDrop:
    """A fault: carry out the call, then drop the connection without answering."""


@dataclass(frozen=True)
class ActLate:
    """A fault: carry out the call only after `seconds`, even if the client has disconnected by then."""

    seconds: float


Fault = Reply | ActThenReply | Hang | Reset | ActThenDrop | ActLate


def json_reply(status: int, payload: object, headers: Mapping[str, str] | None = None) -> Reply:
    return Reply(status, {"Content-Type": "application/json", **(headers or {})}, orjson.dumps(payload))


class _HttpServer(web.Server):
    """An HTTP server that ends a call with the `Hang` fault when its client disconnects.

    Other calls keep running after a disconnect.
    """

    def __init__(self, handler: Callable[[web.BaseRequest], Any]) -> None:
        super().__init__(handler, access_log=None, max_line_size=32768)
        self.hanging: dict[web.RequestHandler, asyncio.Event] = {}

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        if client_gone := self.hanging.pop(handler, None):
            client_gone.set()


class Simulator(LoopbackServer[Call]):
    """A simulated HTTP API. Each call passes through `fault`, then the quotas, then `handle`.

    The faults `Reply`, `Hang` and `Reset` occur before the call reaches the API, so those calls use no quota.
    """

    def __init__(
        self,
        *,
        quotas: Sequence[Quota] = (),
        latency: float = 0,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
    ) -> None:
        super().__init__(port)
        self.quotas = quotas
        self.latency = latency
        self.fault: Callable[[Call], Fault | None] | None = None
        self.meter = Meter()
        self._tls = tls
        self._server: _HttpServer | None = None
        self._busy: dict[web.RequestHandler, asyncio.Task[Any]] = {}

    @property
    def url(self) -> str:
        return f"{'https' if self._tls else 'http'}://{HOST}:{self.port}"

    @abstractmethod
    def handle(self, call: Call) -> Reply:
        """Carry out a call that is within quota. A reply with a status of 400 or more means that nothing was done."""

    def admit(self, call: Call) -> Reply | None:
        """Count the call against the quotas and return None, or return the refusal if a quota is used up."""
        if self.quotas:
            wait, quota = max((self.meter.wait(quota, call.at), quota) for quota in self.quotas)
            if wait:
                return self.throttled(call, quota, wait)
        self.meter.count(call.at)
        return None

    def throttled(self, call: Call, quota: Quota, wait: float) -> Reply:
        return Reply(429, {"Retry-After": str(math.ceil(wait))})

    async def _listen(self, bound: socket.socket) -> asyncio.Server:
        self._server = self._server or _HttpServer(self._serve)
        loop = asyncio.get_running_loop()
        return await loop.create_server(self._server, sock=bound, ssl=self._tls, backlog=1024)

    async def _close_connections(self, *, patient: bool) -> None:
        if self._server is None:
            return
        for connection in self._server.connections:
            if not patient or connection not in self._busy or connection in self._server.hanging:
                connection.force_close()
        if not patient:
            for task in self._busy.values():
                task.cancel()
        if self._busy:
            await asyncio.wait(self._busy.values())

    async def _serve(self, request: web.BaseRequest) -> web.Response:
        reply = None
        if self.running and (task := asyncio.current_task()):
            self._busy[request.protocol] = task
            try:
                with suppress(ConnectionError):  # The client disconnected in mid-request.
                    reply = await self._receive(request)
            finally:
                del self._busy[request.protocol]
        if reply is None:
            reset_connection(request.transport)
            return web.Response()
        response = web.Response(status=reply.status, headers=reply.headers, body=reply.body)
        if not self.running:
            response.force_close()
        return response

    async def _receive(self, request: web.BaseRequest) -> Reply | None:
        body = await request.content.read()
        call = Call(time.monotonic(), request.method, request.raw_path, request.headers, body)
        self._begin(call)
        try:
            fault = self.fault(call) if self.fault else None
            if isinstance(fault, Hang):
                await self._hang(request)
                return None
            reply = await self._answer(call, fault)
            if self.latency:
                await asyncio.sleep(self.latency)
            call.status = reply.status if reply else None
            return reply
        finally:
            self._finish(call)

    async def _hang(self, request: web.BaseRequest) -> None:
        if self._server is not None and self.running and request.transport is not None:
            client_gone = self._server.hanging[request.protocol] = asyncio.Event()
            await client_gone.wait()

    async def _answer(self, call: Call, fault: Fault | None) -> Reply | None:
        if isinstance(fault, Reply):
            return fault
        if isinstance(fault, Reset):
            return None
        if refusal := self.admit(call):
            return refusal
        if isinstance(fault, ActLate):
            await asyncio.sleep(fault.seconds)
        reply = self.handle(call)
        call.acted = reply.status < 400
        self._wake_soon()
        if isinstance(fault, ActThenReply):
            return Reply(fault.status)
        return None if isinstance(fault, ActThenDrop) else reply

"""The HTTP listener, whose application can be replaced on a reload."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple, cast

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from forebay.config.settings import Server
from forebay.config.units import Address
from forebay.intake.http.app import SHORTCUTS
from forebay.model.errors import ForebayError

_BACKLOG = 4096
_READ_AHEAD = 16 << 10  # kept small, so that bodies are not buffered before the admission limits apply
# A request that is sent just as the server closes an idle connection fails, so the load balancer must close first.
# Cloudflare waits 15 minutes, Google Cloud 10 minutes, and nginx and AWS one minute.
_KEEPALIVE_S = 16 * 60
_LONGEST_HEADER = 32 << 10  # single sign-on cookies can exceed aiohttp's default of 8 KB


def _should_log(record: logging.LogRecord) -> bool:
    """Do not log malformed requests. They get a 400, and logging them would let anyone flood the log with errors."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


logging.getLogger("aiohttp.server").addFilter(_should_log)


class Sockets(NamedTuple):
    """The listening sockets."""

    public: list[socket.socket]
    admin: list[socket.socket]
    outlives_daemon: bool  # whether systemd holds the public sockets, so that visitors wait there during a restart

    def or_listening_on(self, server: Server) -> "Sockets":
        """Open the configured address for each listener that has no socket yet."""
        return self._replace(
            public=self.public or _listen_on(server.listen), admin=self.admin or _listen_on(server.admin_listen)
        )

    def close(self) -> None:
        for each in (*self.public, *self.admin):
            each.close()


def _listen_on(address: Address) -> list[socket.socket]:
    try:
        found = dict.fromkeys(socket.getaddrinfo(*address, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE))
        # `localhost` may also have an IPv6 address on a machine that has no IPv6.
        usable = [each for each in found if each[0] == socket.AF_INET or socket.has_dualstack_ipv6()] or found
        return [socket.create_server(where, family=family, backlog=_BACKLOG) for family, *_, where in usable]
    except OSError as error:
        raise ForebayError(f"cannot listen on {address}: {error.strerror}") from None


async def prepared(app: web.Application) -> web.AppRunner:
    runner = web.AppRunner(app)
    await runner.setup()
    return runner


class Listener:
    """`serve` replaces the application without closing connections. Open requests finish in the old application."""

    def __init__(self, runner: web.AppRunner) -> None:
        self.serve(runner)
        self._sites: list[web.BaseSite] = []
        self._websockets: set[asyncio.Transport] = set()

    def serve(self, runner: web.AppRunner) -> None:
        assert runner.server
        self._runner, self._server = runner, runner.server
        self._shortcuts = runner.app.get(SHORTCUTS, {})

    @asynccontextmanager
    async def listening(self, sockets: Sequence[socket.socket]) -> AsyncIterator[None]:
        server = web.Server(
            self._handle,
            request_factory=self._server.request_factory,  # equivalent for every application, so a reload keeps it
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=_KEEPALIVE_S,
            max_field_size=_LONGEST_HEADER,
            read_bufsize=_READ_AHEAD,
        )
        runner = web.ServerRunner(server, shutdown_timeout=1)
        await runner.setup()
        try:
            self._sites = [web.SockSite(runner, each, backlog=_BACKLOG) for each in sockets]
            for site in self._sites:
                await site.start()
            yield
        finally:
            await runner.cleanup()
            await self._runner.cleanup()

    async def stop_accepting(self) -> None:
        for site in self._sites:
            await site.stop()

    def hang_up_websockets(self) -> None:
        for transport in self._websockets:
            transport.close()

    def _handle(self, request: web.BaseRequest) -> Awaitable[web.StreamResponse]:
        shortcut = self._shortcuts.get(request.raw_path)
        if shortcut and request.method == "POST" and "Expect" not in request.headers:  # only the router handles Expect
            return shortcut(cast(web.Request, request))
        if request.method == "GET" and "Upgrade" in request.headers and request.transport:
            return self._handle_websocket(request, request.transport)
        return self._server.request_handler(request)

    async def _handle_websocket(self, request: web.BaseRequest, transport: asyncio.Transport) -> web.StreamResponse:
        self._websockets.add(transport)
        try:
            return await self._server.request_handler(request)
        finally:
            self._websockets.remove(transport)

"""Slow traffic reuses its connection, and no request meets a server that is closing an idle connection."""

import asyncio
import socket
import ssl
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress

import pytest
from yarl import URL

from forebay.connectors.net.transport import Request, Transport
from forebay.model.outcomes import Unclear

_LATENCY_S = 0.3


class Server:
    """Gives up a connection after `idle_s`. The client hears of that only `_LATENCY_S` later, as over a network."""

    def __init__(self, idle_s=None, *, one_at_a_time=False, forgets_after_s=None):
        self.idle_s, self.forgets_after_s = idle_s, forgets_after_s
        self.turn = asyncio.Lock() if one_at_a_time else nullcontext()
        self.answered_on, self.open = [], set()  # the connection of each answered request

    async def serve(self, reader, writer):
        clock = asyncio.get_running_loop().time
        self.open.add(writer)
        async with self.turn:
            with suppress(asyncio.IncompleteReadError, OSError):
                while True:
                    idle_since = clock()
                    try:
                        await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), self.idle_s)
                    except TimeoutError:
                        await asyncio.sleep(_LATENCY_S)
                        break
                    if self.forgets_after_s and clock() - idle_since > self.forgets_after_s:
                        break
                    self.answered_on.append(writer)
                    writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        self.open.remove(writer)
        writer.close()

    async def call_after(self, *gaps_s):
        for gap_s in gaps_s:
            await asyncio.sleep(gap_s)
            assert (await self.transport.call(Request("POST", self.url))).status == 204


@asynccontextmanager
async def serving(server, tls):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tls.cert, tls.key)
    async with AsyncExitStack() as stack:
        listener = await asyncio.start_server(server.serve, "127.0.0.1", 0, ssl=context)
        stack.callback(listener.close)
        server.url = URL(f"https://127.0.0.1:{listener.sockets[0].getsockname()[1]}/")
        server.transport = Transport(10, tls.ca)
        stack.push_async_callback(server.transport.aclose)
        yield server


async def steady_traffic_settles_on_one_connection(tls):
    async with serving(Server(), tls) as server:
        await server.call_after(*[0.8] * 9)
        assert len(set(server.answered_on[-4:])) == 1


async def no_call_meets_a_close(tls, idle_s):
    async with serving(Server(idle_s), tls) as server:
        await server.call_after(0, *[idle_s + _LATENCY_S / 2] * 3)
        assert len(server.answered_on) == 4


async def a_server_with_one_connection_at_a_time_is_not_blocked(tls):
    async with serving(Server(one_at_a_time=True), tls) as server:
        await server.call_after(0, 0.8, 0.8)


async def a_burst_leaves_few_connections_and_they_are_probed(tls):
    async with serving(Server(), tls) as server:
        await asyncio.gather(*(server.call_after(0) for _ in range(30)))
        await asyncio.sleep(3)
        [known] = server.transport._servers.values()
        sockets = [each.connection.transport.get_extra_info("socket") for each in known.idle._idle]
        assert len(server.open) == len(sockets) == 9
        assert all(each.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE) for each in sockets)


async def a_connection_that_fails_unannounced_is_not_resent_and_ends_the_reuse(tls):
    async with serving(Server(forgets_after_s=0.9), tls) as server:
        with pytest.raises(Unclear):
            await server.call_after(*[1] * 8)
        answered = len(server.answered_on)
        await server.call_after(*[1] * 4)
        assert len(server.answered_on) == answered + 4


@pytest.mark.timed
async def test_idle_connections(tls):
    """The cases mostly wait, so they run together."""
    await asyncio.gather(
        steady_traffic_settles_on_one_connection(tls),
        no_call_meets_a_close(tls, 1),
        no_call_meets_a_close(tls, 2.5),
        a_server_with_one_connection_at_a_time_is_not_blocked(tls),
        a_burst_leaves_few_connections_and_they_are_probed(tls),
        a_connection_that_fails_unannounced_is_not_resent_and_ends_the_reuse(tls),
    )

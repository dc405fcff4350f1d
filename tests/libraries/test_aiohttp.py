"""The parts of aiohttp that connectors/net/transport.py builds its calls from."""

import asyncio
import socket

import aiohttp
import pytest
from aiohttp.http import StreamWriter
from yarl import URL

from tests.harness.waiting import eventually

REPLY = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


class Wire:
    """A connection from aiohttp's pool, and the server's end of it as a plain socket."""

    def __init__(self, pool, listener):
        self.pool, self.listener = pool, listener
        self.origin = aiohttp.ClientRequest("GET", URL(f"http://127.0.0.1:{listener.getsockname()[1]}"))

    async def connect(self):
        return await self.pool.connect(self.origin, [], aiohttp.ClientTimeout())

    async def read(self):
        head, content = await self.connection.protocol.read()
        return head, await content.read()


@pytest.fixture
async def wire():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with aiohttp.TCPConnector() as pool, asyncio.timeout(30):
            wire = Wire(pool, listener)
            wire.connection = await wire.connect()
            wire.connection.protocol.set_response_params(read_until_eof=True)
            with listener.accept()[0] as wire.server:
                wire.server.settimeout(5)
                yield wire
            wire.connection.close()


@pytest.mark.parametrize("body", [b"", b"{}"])
async def test_headers_leave_only_with_the_body_and_neither_step_yields(wire, body):
    """The transport takes its quota between the two steps, and counts the call as sent from then on."""
    writer, yielded = StreamWriter(wire.connection.protocol, wire.origin.loop), []
    asyncio.get_running_loop().call_soon(yielded.append, True)

    await writer.write_headers("POST / HTTP/1.1", wire.origin.headers)
    wire.connection.transport.write(b"first ")
    await writer.write(body, drain=False)

    assert not yielded
    wire.connection.transport.write_eof()
    with wire.server.makefile("rb") as stream:
        sent = stream.read()
    assert sent.startswith(b"first POST / HTTP/1.1\r\nHost: 127.0.0.1:") and sent.endswith(b"\r\n\r\n" + body)


async def test_the_parser_hands_over_interim_replies_and_then_the_real_one(wire):
    wire.server.sendall(b"HTTP/1.1 103 Early Hints\r\n\r\n" + REPLY)

    replies = [await wire.read() for _ in range(2)]

    assert [(head.code, head.upgrade, body) for head, body in replies] == [(103, False, b""), (200, False, b"ok")]
    assert replies[1][0].headers["content-length"] == "2"


@pytest.mark.parametrize("notice", [b"", b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n"])
async def test_a_held_connection_is_used_again_and_shows_when_the_server_gives_it_up(wire, notice):
    protocol = wire.connection.protocol
    for _ in range(2):
        protocol.set_response_params(read_until_eof=True)
        wire.server.sendall(REPLY)
        assert (await wire.read())[1] == b"ok"
        assert protocol.is_connected() and not protocol.should_close

    wire.server.sendall(notice) if notice else wire.server.close()

    await eventually(lambda: protocol.should_close or not protocol.is_connected())


async def test_a_hang_up_is_an_error_and_is_not_retried(wire):
    wire.server.close()

    with pytest.raises(aiohttp.ClientError):
        await wire.read()

    wire.listener.setblocking(False)
    with pytest.raises(BlockingIOError):
        wire.listener.accept()

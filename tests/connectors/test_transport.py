"""The HTTP transport, against a server that answers byte for byte as it is told."""

import asyncio
import gzip
import re

import pytest
from yarl import URL

from forebay.connectors import base
from forebay.connectors.net.transport import Request, Transport
from forebay.model.outcomes import Failed, NotDone, Unclear, Withheld

BODY = b'{"id": 1}'
OK = b"HTTP/1.1 200 OK\r\n"
PLAIN = OK + b"Content-Length: 9\r\n\r\n" + BODY
ZIPPED = gzip.compress(BODY, mtime=0)


class Attempt(base.Attempt):
    """Its own permit."""

    def __init__(self, refusal=None):
        self.refusal = refusal

    async def permit(self):
        return self

    def use(self):
        if self.refusal:
            raise self.refusal

    def close(self, **_):
        pass


class Server:
    def __init__(self):
        self.answer, self.hangs_up, self.reads_bodies = PLAIN, False, True
        self.heads, self.writers = [], []

    async def serve(self, reader, writer):
        self.writers.append(writer)
        while head := await read_head(reader):
            self.heads.append(head.decode())
            if self.reads_bodies and (length := re.search(rb"Content-Length: (\d+)", head)):
                await reader.readexactly(int(length[1]))
            writer.write(self.answer)
            if self.hangs_up:
                writer.close()
            if not self.reads_bodies:
                return

    async def call(self, method="POST", body=b"{}", attempt=None, **request):
        return await self.transport.call(Request(method, self.url, body=body, **request), attempt or Attempt())


async def read_head(reader):
    try:
        return await reader.readuntil(b"\r\n\r\n")
    except asyncio.IncompleteReadError:
        return None


@pytest.fixture
async def server():
    server = Server()
    async with await asyncio.start_server(server.serve, "127.0.0.1", 0) as listener:
        server.url = URL(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/leads?a=b%20c")
        server.transport = Transport(5)
        yield server
        await server.transport.aclose()
        for writer in server.writers:
            writer.transport.abort()


@pytest.mark.parametrize(
    "answer",
    [
        PLAIN,
        OK + b'Transfer-Encoding: chunked\r\n\r\n4\r\n{"id\r\n5\r\n": 1}\r\n0\r\n\r\n',
        OK + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(ZIPPED) + ZIPPED,
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + PLAIN,
    ],
    ids=["plain", "chunked", "gzip", "interim"],
)
async def test_a_reply_is_read_whole_and_its_connection_used_again(server, answer):
    server.answer = answer
    replies = [await server.call() for _ in range(3)]
    assert [(reply.status, reply.body) for reply in replies] == [(200, BODY)] * 3
    assert len(server.writers) == 1


@pytest.mark.parametrize(
    ("answer", "body"),
    [(b"HTTP/1.0 200 OK\r\n\r\n" + BODY, BODY), (PLAIN[:-3], b""), (OK + b"Connection: close\r\n" + PLAIN[17:], BODY)],
    ids=["unframed", "cut short", "close"],
)
async def test_a_status_stands_when_the_server_hangs_up(server, answer, body):
    server.answer, server.hangs_up = answer, True
    replies = [await server.call() for _ in range(2)]
    assert [(reply.status, reply.body) for reply in replies] == [(200, body)] * 2


async def test_a_reply_with_no_body(server):
    server.answer = b"HTTP/1.1 204 No Content\r\n\r\n"
    assert [(await server.call()).status for _ in range(2)] == [204, 204]


@pytest.mark.parametrize("answer", [b"", b"220 this is a mail server\r\n\r\n"], ids=["nothing", "not HTTP"])
@pytest.mark.parametrize(("harmless", "outcome"), [(False, Unclear), (True, Failed)])
async def test_without_a_status_only_a_harmless_call_is_known_to_have_failed(server, answer, harmless, outcome):
    server.answer, server.hangs_up = answer, True
    with pytest.raises(NotDone) as stopped:
        await server.call("PUT", harmless=harmless)
    assert type(stopped.value) is outcome
    assert len(server.heads) == 1


async def test_a_refusal_that_comes_before_a_large_body_has_left(server):
    server.answer, server.reads_bodies = b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", False
    assert [(await server.call(body=b"x" * (32 << 20))).status for _ in range(2)] == [413, 413]
    assert len(server.writers) == 2


async def test_nothing_leaves_on_a_permit_that_is_refused(server):
    with pytest.raises(NotDone) as stopped:
        await server.call(attempt=Attempt(Withheld()))
    await server.call("GET", None)
    assert stopped.value == Withheld()
    assert [head.split()[0] for head in server.heads] == ["GET"]


async def test_what_a_request_says(server):
    await server.call(headers={"user-agent": "mine", "x-note": "Zoë"})
    await server.call("DELETE", None)
    await server.call("GET", None)
    post, delete, get = (head.lower().split("\r\n") for head in server.heads)
    assert post[0] == "post /leads?a=b%20c http/1.1"
    assert {f"host: {server.url.authority}", "content-length: 2", "x-note: zoë"} < set(post)
    assert [line for line in post if line.startswith("user-agent")] == ["user-agent: mine"]
    assert "content-length: 0" in delete
    assert not [line for line in get if line.startswith(("content-", "x-note"))]

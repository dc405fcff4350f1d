"""HTTP requests on asyncio, for `AsyncClient` and for workers. aiohttp would double the size of the light package."""

import asyncio
import ssl
import time
from collections import deque
from functools import cache
from urllib.parse import SplitResult

import h11

from forebay.client.calls import Reply, Request

_MAX_IDLE_S = 15  # a firewall may silently drop a connection that stays idle for longer
_READ_SIZE = 1 << 16


class Connections:
    """Connections to one server, which are reused until `close` is called."""

    def __init__(self, url: SplitResult, tls: ssl.SSLContext | None = None) -> None:
        self.url = url
        self.tls = (tls or _default_tls()) if url.scheme == "https" else None
        self._idle: deque[_Connection] = deque()

    async def exchange(self, request: Request, timeout_s: float) -> Reply:
        """Send a request, and read the whole reply. Raises `OSError`, which includes `TimeoutError`."""
        async with asyncio.timeout(timeout_s):
            connection = self._take_idle() or await self._open()
            try:
                reply = await connection.exchange(self.url.netloc.rpartition("@")[2], request)
            except BaseException:
                connection.close()
                raise
        if connection.prepare_for_reuse():
            self._idle.append(connection)
        else:
            connection.close()
        return reply

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _take_idle(self) -> "_Connection | None":
        while self._idle and self._idle[0].is_stale():
            self._idle.popleft().close()
        return self._idle.pop() if self._idle else None

    async def _open(self) -> "_Connection":
        port = self.url.port or (443 if self.tls else 80)
        return _Connection(*await asyncio.open_connection(self.url.hostname, port, ssl=self.tls))


class _Connection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._http = h11.Connection(h11.CLIENT)
        self._idle_since = 0.0

    async def exchange(self, host: str, request: Request) -> Reply:
        headers = {"Host": host, **request.headers}
        if request.body is not None:
            headers["Content-Length"] = str(len(request.body))
        try:
            encoded = [(name.encode(), value.encode().strip()) for name, value in headers.items()]
            head = h11.Request(method=request.method, target=request.path, headers=encoded)
        except h11.LocalProtocolError:  # h11's message would quote the header, which may be the token
            raise ValueError("the URL, the token or the key has a character that HTTP does not allow") from None
        events = head, h11.Data(data=request.body or b""), h11.EndOfMessage()
        # The reply is read while the body is still being sent, because a server may refuse a large body early.
        self._writer.write(b"".join(self._http.send(event) or b"" for event in events))
        try:
            return await self._receive()
        except h11.RemoteProtocolError:
            raise ConnectionError("the server closed the connection, or its reply is not HTTP") from None

    async def _receive(self) -> Reply:
        status, retry_after, body = 0, b"", bytearray()
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if isinstance(event, h11.Response):
                status, retry_after = event.status_code, dict(event.headers).get(b"retry-after", b"")
            elif isinstance(event, h11.Data):
                body += event.data
            elif event is h11.NEED_DATA:
                self._http.receive_data(await self._reader.read(_READ_SIZE))
        return Reply(status, retry_after.decode("latin-1"), bytes(body))

    def prepare_for_reuse(self) -> bool:
        if self._http.their_state is not h11.DONE or self._writer.transport.get_write_buffer_size():
            return False
        self._http.start_next_cycle()
        self._idle_since = time.monotonic()
        return True

    def is_stale(self) -> bool:
        return self._reader.at_eof() or self._writer.is_closing() or time.monotonic() > self._idle_since + _MAX_IDLE_S

    def close(self) -> None:
        self._writer.transport.abort()


@cache
def _default_tls() -> ssl.SSLContext:
    """The system's certificate authorities, which are slow to load."""
    return ssl.create_default_context()

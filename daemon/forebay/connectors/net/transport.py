"""The HTTP client for every outgoing call. It knows whether a request was sent, and never retries or redirects.

It uses aiohttp's connector, writer and parser directly. aiohttp's `ClientSession` silently repeats some requests,
and has no hook for the moment just before the first byte is sent, which is when a permit must be used.
"""

import asyncio
import codecs
import os
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, StreamWriter
from pydantic import SecretStr
from yarl import URL

from forebay import __version__
from forebay.connectors.attempt import Attempt, Permit
from forebay.connectors.net.exchanges import describe
from forebay.connectors.net.idle_connections import IdleConnections
from forebay.connectors.net.statuses import Reply, exhausted_for
from forebay.model.outcomes import Failed, Unclear
from forebay.model.tls import tls_context

# A server that handles one connection at a time answers no new connection while an idle one is open.
_BLOCKED_S = 1
_LONGEST_HEADER = 64 << 10
_MOST_HEADERS = 1000
_LONGEST_REPLY = 8 << 20
_GZIP_OR_ZLIB = 32
_UTF8_MARKS = re.compile(b"^(?:%b)+" % codecs.BOM_UTF8)
_UNMETERED = Attempt()
_UNTIMED = aiohttp.ClientTimeout()


@dataclass(slots=True)
class Request:
    method: str
    url: URL = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes | None = field(default=None, repr=False)
    harmless: bool = False  # True if the request changes nothing, and so is safe to repeat
    shown_path: str | None = field(default=None, repr=False)  # shown in place of a path that may hold a secret
    is_sign_in: bool = False  # True if the request carries credentials, and so must never be stored with a failure

    def describe(self, reply: Reply) -> dict[str, Any]:
        path = self.url.raw_path_qs if self.shown_path is None else self.shown_path
        return describe(self.method, path, self.headers, self.body, reply)


@dataclass(slots=True)
class _Call:
    """The progress of one call. Once a status has arrived, the call has a reply, even if the body is cut off."""

    permit: Permit
    reply: Reply
    sent: bool = False
    traceparent: str | None = None


class _Server(NamedTuple):
    origin: aiohttp.ClientRequest  # identifies the server to the connector, and holds the default headers
    idle: IdleConnections


class Transport:
    def __init__(self, timeout_s: float, ca_file: Path | None = None, *, longest_reply: int = _LONGEST_REPLY) -> None:
        self._timeout_s = timeout_s
        self._ca_file = ca_file
        self._longest_reply = longest_reply
        tls = tls_context(ca_file) if ca_file else True
        self._connector = aiohttp.TCPConnector(limit=0, ssl=tls)
        self._servers: dict[tuple[str, str], _Server] = {}

    async def aclose(self) -> None:
        for server in self._servers.values():
            server.idle.close()
        await self._connector.close()

    async def handshake(self, url: URL) -> str | None:
        try:
            async with asyncio.timeout(self._timeout_s):
                connection = await self._connector.connect(self._server(url).origin, [], _UNTIMED)
        except aiohttp.ClientHttpProxyError as error:
            raise OSError(f"the proxy answered HTTP {error.status}") from None
        secured = connection.transport and connection.transport.get_extra_info("ssl_object")
        version = str(secured.version()) if secured else None
        connection.close()
        return version

    async def call(self, request: Request, attempt: Attempt = _UNMETERED) -> Reply:
        """Send a request and return the reply. Raises `NotDone` if no reply comes.

        Reading stops once the body is longer than this transport's `longest_reply`.
        """
        call, timed_out = _Call(await attempt.permit(), Reply(0, {}, b"")), False
        if span := attempt.span and attempt.span.call(request.method, request.url.host, request.url.port):
            call.traceparent = span.traceparent
        try:
            async with asyncio.timeout(self._timeout_s):
                await self._exchange(request, call)
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            timed_out = isinstance(error, TimeoutError)
            call.reply.is_whole = False
            if not call.reply.status:
                outcome = Unclear if call.sent and not request.harmless else Failed
                raise outcome("timeout" if timed_out else type(error).__name__) from None
        finally:
            if span:
                span.end_call(call.reply.status)
            if attempt is not _UNMETERED:
                attempt.describe_last_call = None if request.is_sign_in else partial(request.describe, call.reply)
            call.permit.close(timed_out=timed_out and call.sent, exhausted_for_s=exhausted_for(call.reply.headers))
        return call.reply

    async def _exchange(self, request: Request, call: _Call) -> None:
        origin, idle = self._server(request.url)
        reused, unblock, is_reusable = idle.take(), None, False
        connection = reused.connection if reused else None
        try:
            if connection is None:
                if idle:
                    unblock = origin.loop.call_later(min(_BLOCKED_S, self._timeout_s / 2), idle.close_unsafe)
                connection = await self._connector.connect(origin, [], _UNTIMED)
            is_reusable = await self._send_and_read(origin, connection, request, call)
        finally:
            if unblock:
                unblock.cancel()
            if reused and call.sent and not call.reply.status:
                idle.note_unanswered(reused)
            if connection and is_reusable:
                idle.put(connection)
            elif connection:
                connection.close()

    async def _send_and_read(
        self, origin: aiohttp.ClientRequest, connection: Connection, request: Request, call: _Call
    ) -> bool:
        """Send the request, and read the reply into `call`. Returns whether the connection can be used again."""
        headers = origin.headers.copy()
        if call.traceparent:
            headers["traceparent"] = call.traceparent
        headers.update(request.headers)
        if request.body or request.method not in ("GET", "HEAD"):
            headers["Content-Length"] = str(len(request.body or b""))
        if (protocol := connection.protocol) is None or connection.closed:
            raise aiohttp.ServerDisconnectedError
        # With its defaults, the parser discards a whole reply, including its status, if a header is too long or the
        # compression is invalid.
        protocol.set_response_params(
            skip_payload=request.method == "HEAD",
            read_until_eof=True,
            auto_decompress=False,
            max_line_size=_LONGEST_HEADER,
            max_field_size=_LONGEST_HEADER,
            max_headers=_MOST_HEADERS,
        )
        writer = StreamWriter(protocol, origin.loop)
        # A proxy tunnels HTTPS. For plain HTTP, the proxy needs the whole URL in the request line.
        target = request.url.origin() if origin.proxy and not origin.is_ssl() else ""
        await writer.write_headers(f"{request.method} {target}{request.url.raw_path_qs} HTTP/1.1", headers)
        # The headers are only buffered so far, and no other task can run between this check and sending them.
        call.permit.use()
        call.sent = True
        await writer.write(request.body or b"", drain=False)
        await _read_into(call.reply, protocol, self._longest_reply)
        # An API may answer before it has read a large body. Reuse the connection only if the whole body was sent, or
        # the rest would be read as the next request.
        return protocol.transport is not None and not protocol.transport.get_write_buffer_size()

    def _server(self, url: URL) -> _Server:
        if (key := (url.scheme, url.raw_authority)) not in self._servers:
            headers = {"User-Agent": f"Forebay/{__version__}", "Accept-Encoding": "gzip"}
            proxy, sign_in = _proxy_for(url)
            headers |= sign_in if url.scheme == "http" else {}
            origin = aiohttp.ClientRequest(
                "GET", url.origin(), headers=headers, proxy=proxy, proxy_headers=sign_in or None
            )
            self._servers[key] = _Server(origin, IdleConnections())
        return self._servers[key]


def use_proxy(url: SecretStr | None) -> None:
    """Apply `server.outbound_proxy` to every call of this process, overriding the proxy environment variables."""
    if url:
        os.environ["https_proxy"] = os.environ["http_proxy"] = url.get_secret_value()


def _proxy_for(url: URL) -> tuple[URL | None, dict[str, str]]:
    """The proxy for a URL, if any, and the header that authenticates to that proxy."""
    if not (address := getproxies().get(url.scheme)) or proxy_bypass(url.host_port_subcomponent or ""):
        return None, {}
    proxy = URL(address if "://" in address else f"http://{address}")
    return proxy.origin(), {
        "Proxy-Authorization": aiohttp.encode_basic_auth(proxy.user, proxy.password or "")
    } if proxy.user else {}


async def _read_into(reply: Reply, protocol: ResponseHandler, longest: int) -> None:
    head, content = await protocol.read()
    while 100 <= head.code < 200 and not head.upgrade:
        head, content = await protocol.read()
    reply.status, reply.headers = head.code, head.headers
    body = bytearray()
    while len(body) <= longest and not content.at_eof():
        body += await content.readany()
    reply.body = bytes(body)
    if head.compression in ("gzip", "deflate"):
        with suppress(zlib.error):
            reply.body = zlib.decompressobj(zlib.MAX_WBITS | _GZIP_OR_ZLIB).decompress(body, longest + 1)
    reply.body = _without_byte_order_mark(reply.body)


def _without_byte_order_mark(body: bytes) -> bytes:
    """Strip byte-order marks, which JSON parsers refuse, and convert UTF-16 to UTF-8.

    Some servers send several marks.
    """
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", errors="replace").encode()
    return _UTF8_MARKS.sub(b"", body) if body.startswith(codecs.BOM_UTF8) else body

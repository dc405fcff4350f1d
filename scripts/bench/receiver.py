"""The API at the far end: a process that does as little as it can, since it shares the cores."""

import asyncio
import json
import re
import ssl
import sys
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, cast

import trustme
import uvloop

from forebay.local.base import HOST, Server, free_port, is_listening
from forebay.local.process import Process
from scripts.bench.errors import BenchError
from scripts.bench.waiting import await_count
from scripts.bench.web import fetch

HOOK = "hook"  # the path that the plain job delivers to

_CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
_WEBHOOK_ID = re.compile(rb"\r\nwebhook-id: *([^\r]+)", re.IGNORECASE)
_SENT_AT = re.compile(rb'"sent_at": ?"([\d.]+)"')
_REPLY = b"HTTP/1.1 %d Status\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%b\r\n%b"
_TAKEN = _REPLY % (200, 2, b"", b"{}")
_THROTTLED = _REPLY % (429, 2, b"Retry-After: 1\r\n", b"{}")
_REJECTED = _REPLY % (422, 2, b"", b"{}")


@dataclass
class Tally:
    distinct: int = 0
    doubled: int = 0
    last_arrival: float = 0  # time.monotonic(), which all processes on a machine share


@dataclass
class Log:
    """When calls to one path arrived."""

    taken: list[float] = field(default_factory=list)
    throttled: list[float] = field(default_factory=list)
    lags_ms: list[float] = field(default_factory=list)  # since the `sent_at` of each lead that has one


class Receiver(Server):
    def __init__(self, folder: Path) -> None:
        self._port, self._tls_port = free_port(), free_port()
        self.url, self.tls_url = f"http://{HOST}:{self._port}", f"https://{HOST}:{self._tls_port}"
        self.ca_file = folder / "receiver-ca.pem"  # written when the receiver starts

    def shape(self, path: str, *, per_second: int = 0, latency_s: float = 0, rejects: bool = False) -> None:
        """From now on the path answers this late, and with 429 past `per_second` calls in a sliding second."""
        self._ask("shape", path, per_second, latency_s, rejects)

    def tally(self) -> Tally:
        return Tally(**self._ask("tally"))

    def take_log(self, path: str = HOOK) -> Log:
        """What has arrived there since the last time of asking."""
        return Log(**self._ask("take_log", path))

    def await_all(self, expected: int) -> Tally:
        """Fails unless just this many distinct items arrive, each once."""
        await_count("items arrived", expected, lambda: self.tally().distinct)
        if (tally := self.checked_tally()).distinct != expected:
            raise BenchError(f"{tally.distinct:,} items arrived, but only {expected:,} were sent")
        return tally

    def checked_tally(self) -> Tally:
        if (tally := self.tally()).doubled:
            raise BenchError(f"{tally.doubled:,} items arrived twice")
        return tally

    def _ask(self, *question: object) -> Any:
        return json.loads(fetch(f"{self.url}/control", json.dumps(question).encode()))

    def _launch(self) -> Process:
        arguments = map(str, (self._port, self._tls_port, self.ca_file))
        process = Process("The receiver", [sys.executable, "-m", __name__, *arguments])
        process.wait_until(lambda: is_listening(self._port))
        return process


@dataclass
class _Route:
    window: deque[float] = field(default_factory=lambda: deque(maxlen=0))  # the last calls, as many as the quota
    latency_s: float = 0
    rejects: bool = False
    log: Log = field(default_factory=Log)


class _Api:
    def __init__(self) -> None:
        self.routes = defaultdict[str, _Route](_Route)
        self._tally = Tally()
        self._seen: set[bytes] = set()

    def deliver(self, route: _Route, key: bytes, body: bytes) -> bytes:
        now, window = time.monotonic(), route.window
        if route.rejects:
            return _REJECTED
        if len(window) == window.maxlen != 0 and now - window[0] < 1:
            route.log.throttled.append(now)
            return _THROTTLED
        window.append(now)
        route.log.taken.append(now)
        if sent_at := _SENT_AT.search(body):
            route.log.lags_ms.append((now - float(sent_at[1])) * 1000)
        if key in self._seen:
            self._tally.doubled += 1
        else:
            self._seen.add(key)
            self._tally.distinct += 1
            self._tally.last_arrival = now
        return _TAKEN

    def control(self, question: list[Any]) -> bytes:
        answer = {}
        match question:
            case ["tally"]:
                answer = vars(self._tally)
            case ["take_log", path]:
                answer, self.routes[path].log = vars(self.routes[path].log), Log()
            case ["shape", path, per_second, latency_s, rejects]:
                self.routes[path] = _Route(deque(maxlen=per_second), latency_s, rejects)
        body = json.dumps(answer).encode()
        return _REPLY % (200, len(body), b"", body)


class _Connection(asyncio.Protocol):
    def __init__(self, api: _Api) -> None:
        self._api = api
        self._buffer = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        while b"\r\n\r\n" in self._buffer:
            head, _, rest = self._buffer.partition(b"\r\n\r\n")
            length = int(header[1]) if (header := _CONTENT_LENGTH.search(head)) else 0
            if len(rest) < length:
                return
            self._buffer = rest[length:]
            self._answer(head, rest[:length])

    def _answer(self, head: bytes, body: bytes) -> None:
        path = head.split(b" ", 2)[1][1:].decode()
        if path == "control":
            self._send(self._api.control(json.loads(body)))
            return
        route, key = self._api.routes[path], _WEBHOOK_ID.search(head)
        reply = self._api.deliver(route, key[1], body) if key else _REJECTED
        if route.latency_s:
            asyncio.get_running_loop().call_later(route.latency_s, self._send, reply)
        else:
            self._send(reply)

    def _send(self, reply: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(reply)


async def _serve(port: int, tls_port: int, ca_file: str) -> None:
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert(HOST).configure_cert(tls)
    listen = partial(asyncio.get_running_loop().create_server, partial(_Connection, _Api()), HOST, backlog=4096)
    async with await listen(tls_port, ssl=tls), await listen(port) as server:
        await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]))

"""Keeps the idle connections to one server, and learns for how long they are safe to reuse.

If a server closes an idle connection just as a request is sent on it, the request's outcome is unclear. Servers wait
between a second and many minutes, and most do not say how long. So a connection is reused only well within an idle time
that an earlier connection to the same server has been seen to survive. Otherwise it stays open as such evidence.
"""

import asyncio
import math
import socket
from contextlib import suppress
from dataclasses import dataclass

from aiohttp.connector import Connection

_ALWAYS_SAFE_S = 0.4  # some servers close after one second, and the network's round trip uses part of that second
_TRUSTED_SHARE = 0.75
_LONGEST_IDLE_S = 300
_MOST_KEPT = 8  # after a burst, other connections are closed
_CHECK_EVERY_S = 0.5
# After the server has closed a connection, or a call on a long-idle connection has failed, the safe time does not rise
# again for this long. The servers behind one address may differ.
_AFTER_CLOSE_S, _AFTER_FAILURE_S = 600, 86400

# While a connection is idle, TCP probes keep a NAT or firewall from forgetting it, and close it if the server is gone.
_PROBES = (
    (getattr(socket, "TCP_KEEPIDLE", 0x10), 2),  # 0x10 is the same option on macOS
    (socket.TCP_KEEPINTVL, 1),
    (socket.TCP_KEEPCNT, 2),
)


@dataclass(slots=True)
class Idle:
    connection: Connection
    since: float
    survived_s: float = 0
    waited_s: float = 0  # the idle time, once the connection has been taken for reuse
    is_probed: bool = False

    @property
    def is_open(self) -> bool:
        protocol = self.connection.protocol
        return protocol is not None and protocol.is_connected() and not protocol.should_close

    def probe(self, *, on: bool) -> None:
        if (transport := self.connection.transport) and (tcp := transport.get_extra_info("socket")):
            with suppress(OSError):  # the connection has just closed
                for option, value in _PROBES if on else ():
                    tcp.setsockopt(socket.IPPROTO_TCP, option, value)
                tcp.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, on)


class IdleConnections:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._idle: list[Idle] = []  # the longest idle first
        self._survived_s = 0.0
        self._settled_until = -math.inf
        self._checked_at = -math.inf
        self._timer: asyncio.TimerHandle | None = None

    def __bool__(self) -> bool:
        return bool(self._idle)

    @property
    def safe_s(self) -> float:
        return max(_ALWAYS_SAFE_S, _TRUSTED_SHARE * self._survived_s - _ALWAYS_SAFE_S)

    def take(self) -> Idle | None:
        """Take the most recently used connection, if it is safe to reuse."""
        while self._idle and (waited_s := self._loop.time() - self._idle[-1].since) <= self.safe_s:
            if (idle := self._idle.pop()).is_open:
                idle.waited_s = waited_s
                if idle.is_probed:
                    idle.probe(on=False)  # a brief network fault must not end a call that waits for its reply
                return idle
            self._closed_by_server(idle)
        return None

    def put(self, connection: Connection) -> None:
        if not (idle := Idle(connection, self._loop.time())).is_open:
            connection.close()
            return
        self._idle.append(idle)
        self._timer = self._timer or self._loop.call_later(_CHECK_EVERY_S, self._check)

    def note_unanswered(self, reused: Idle) -> None:
        """Record that a call on a reused connection got no reply, since the connection's idle time may be the cause."""
        if reused.waited_s > _ALWAYS_SAFE_S:
            self._survived_s, self._settled_until = 0, self._loop.time() + _AFTER_FAILURE_S

    def close_unsafe(self) -> None:
        while self._idle and self._loop.time() - self._idle[0].since > self.safe_s:
            self._idle.pop(0).connection.close()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        while self._idle:
            self._idle.pop().connection.close()

    def _check(self) -> None:
        now, kept = self._loop.time(), []
        for position, idle in enumerate(self._idle):
            age_s, is_surplus = now - idle.since, 0 < position < len(self._idle) - _MOST_KEPT
            if not idle.is_open:
                self._closed_by_server(idle)
            elif age_s > (_ALWAYS_SAFE_S if is_surplus else _LONGEST_IDLE_S):
                idle.connection.close()
            else:
                # A busy event loop may not have read a close yet, so this only proves survival until the last check.
                idle.survived_s = max(self._checked_at - idle.since, 0)
                if age_s > _ALWAYS_SAFE_S and not idle.is_probed:
                    idle.is_probed = True
                    idle.probe(on=True)
                kept.append(idle)
        self._idle, self._checked_at = kept, now
        if now < self._settled_until:
            self.close_unsafe()
        elif kept:
            self._survived_s = max(self._survived_s, kept[0].survived_s)
        self._timer = self._loop.call_later(_CHECK_EVERY_S, self._check) if self._idle else None

    def _closed_by_server(self, idle: Idle) -> None:
        idle.connection.close()
        now = self._loop.time()
        if idle.survived_s < self._survived_s or now >= self._settled_until:
            self._survived_s, self._settled_until = idle.survived_s, max(self._settled_until, now + _AFTER_CLOSE_S)

"""The base class of simulated servers: it holds the port, logs the calls, and lets a test wait for calls."""

import asyncio
import socket
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, Self, TypeVar

HOST = "127.0.0.1"
WAKE_DELAY_S = 0.01

CallT = TypeVar("CallT")


def reset_connection(transport: asyncio.Transport | None) -> None:
    if transport is not None and not transport.is_closing():
        # SO_LINGER with a timeout of zero makes the close send a TCP reset, and not an orderly shutdown.
        no_linger = struct.pack("ii", 1, 0)
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
        transport.abort()


class LoopbackServer(ABC, Generic[CallT]):
    """A simulated server of any protocol. It logs its calls, and keeps its port reserved while it is stopped."""

    def __init__(self, port: int = 0) -> None:
        self.port = port
        self.calls: list[CallT] = []
        self.on_call: Callable[[CallT], None] | None = None
        self.in_flight = 0
        self.peak_in_flight = 0
        self._reserved: socket.socket | None = None
        self._listener: asyncio.Server | None = None
        self._watchers: set[asyncio.Event] = set()
        self._wake_pending = False

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._stop_listening()
        await self._close_connections(patient=False)
        if self._reserved is not None:
            self._reserved.close()
            self._reserved = None

    @property
    def running(self) -> bool:
        return self._listener is not None

    async def start(self) -> None:
        if not self.running:
            reserved, self._reserved = self._reserved or self._bind(), None
            self._listener = await self._listen(reserved)

    async def stop(self) -> None:
        """Refuse connections from now on; return when the calls in progress have finished."""
        self._stop_listening()
        await self._close_connections(patient=True)

    async def wait_until(self, predicate: Callable[[], object], timeout: float = 30) -> None:
        """Wait until `predicate()` is true, checking it again as calls arrive.

        Raises `TimeoutError` after `timeout`.
        """
        changed = asyncio.Event()
        self._watchers.add(changed)
        try:
            async with asyncio.timeout(timeout):
                while not predicate():
                    await changed.wait()
                    changed.clear()
        except TimeoutError:
            if not predicate():
                raise TimeoutError(f"still false after {timeout} s and {len(self.calls)} calls") from None
        finally:
            self._watchers.remove(changed)

    @abstractmethod
    async def _listen(self, bound: socket.socket) -> asyncio.Server: ...

    @abstractmethod
    async def _close_connections(self, *, patient: bool) -> None: ...

    def _bind(self) -> socket.socket:
        bound = socket.socket()
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            bound.bind((HOST, self.port))
        except OSError:
            bound.close()
            raise
        self.port = bound.getsockname()[1]
        return bound

    def _stop_listening(self) -> None:
        if self._listener is not None:
            self._listener.close()
            self._listener = None
            # A socket that is bound but not listening refuses connections and keeps the port.
            self._reserved = self._bind()

    def _begin(self, call: CallT) -> None:
        self.calls.append(call)
        self.in_flight += 1
        self.peak_in_flight = max(self.peak_in_flight, self.in_flight)
        self._wake_soon()

    def _finish(self, call: CallT) -> None:
        self.in_flight -= 1
        self._wake_soon()
        if self.on_call is not None:
            self.on_call(call)

    def _wake_soon(self) -> None:
        # Wake the `wait_until` callers once for a whole burst of calls, because their predicates often scan the whole
        # log.
        if self._watchers and not self._wake_pending:
            self._wake_pending = True
            asyncio.get_running_loop().call_later(WAKE_DELAY_S, self._wake)

    def _wake(self) -> None:
        self._wake_pending = False
        for watcher in self._watchers:
            watcher.set()

"""Connections from any instance to the one that owns a destination.

Instances do not know each other's addresses, so text between two of them travels sealed in PostgreSQL's notifications,
which are not stored. Like a socket, a tunnel delivers in order or breaks.
"""

import asyncio
import base64
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol

import orjson

from forebay.config import settings
from forebay.ledger.db.database import Database
from forebay.ledger.db.encryption import Keys
from forebay.tasks import Wakeup

_NOTIFY = "select pg_notify(channel, part) from unnest($1::text[], $2::text[]) as q (channel, part)"
_PART_SIZE = 7900  # a notification holds less than 8000 bytes
_TIMEOUT_S = 5
_FOR_EVER_S = 10**9
_OPEN_PATIENCE_S = 1
_LIVENESS_CHECK_S = 2


class End(Protocol):
    """One end of a connection, as the other end sees it."""

    def send(self, text: str) -> None: ...
    def close(self) -> None: ...


Acceptor = Callable[[End], End | None]  # is given the caller's end, and gives its own unless it refuses


class _Listener(Database):
    async def exchange(self, channels: list[str], hear: Callable[..., None], speak: Callable[[], Any]) -> None:
        """Listens, and sends what `speak` gives, on one connection. So while sending works, nothing has been missed."""
        async with self._connection(_FOR_EVER_S) as connection:
            async with asyncio.timeout(_TIMEOUT_S):
                for channel in channels:
                    await connection.add_listener(channel, hear)
            while True:
                await connection.execute(_NOTIFY, *await speak(), timeout=_TIMEOUT_S)


class _FarEnd:
    """Stands for an end in another instance."""

    def __init__(self, tunnels: "Tunnels", address: str, tunnel: str) -> None:
        self._tunnels = tunnels
        self._address = address
        self._tunnel = tunnel

    def send(self, text: str) -> None:
        if self._tunnel in self._tunnels._ends:
            self._tunnels._post(self._address, "text", self._tunnel, text)

    def close(self) -> None:
        if self._tunnels._ends.pop(self._tunnel, None):
            self._tunnels._post(self._address, "closed", self._tunnel)


class Tunnels:
    def __init__(self, config: settings.Database, keys: Keys) -> None:
        self._config = config
        self._keys = keys
        self._acceptors: dict[str, Acceptor] = {}  # for the destinations that this instance owns
        self._address: str | None = None  # its channel, while it listens
        self._ends: dict[str, End] = {}  # this instance's end of each tunnel
        self._opening: dict[str, tuple[End, asyncio.Future[End]]] = {}
        self._outgoing: defaultdict[str, list[tuple[str, ...]]] = defaultdict(list)
        self._posted = Wakeup()
        self._parts: list[str] = []

    @contextmanager
    def accepting(self, destination: str, acceptor: Acceptor) -> Iterator[None]:
        self._acceptors[destination] = acceptor
        try:
            yield
        finally:
            del self._acceptors[destination]

    async def open(self, destination: str, own: End) -> End | None:
        """The owner's end of a new connection. None if no owner takes it."""
        if (acceptor := self._acceptors.get(destination)) and (theirs := acceptor(own)):
            return theirs
        if not self._address:
            return None
        tunnel, accepted = secrets.token_hex(8), asyncio.Future[End]()
        self._opening[tunnel] = own, accepted
        self._post(self._everyone, "open", tunnel, destination)
        try:
            await asyncio.wait([accepted], timeout=_OPEN_PATIENCE_S)
        finally:
            self._opening.pop(tunnel, None)
        return accepted.result() if accepted.done() else None

    async def run(self) -> None:
        """Raises `LedgerAway` when its connection fails. Every tunnel then breaks, and the next has a new address."""
        listener = _Listener(self._config, lambda _: None, connections=1, timeout_s=_TIMEOUT_S)
        address = f"forebay_{secrets.token_hex(8)}"

        async def speak() -> tuple[list[str], list[str]]:
            self._address = address
            await self._posted.wait(_LIVENESS_CHECK_S)
            return self._notifications()

        await listener.open()
        try:
            await listener.exchange([self._everyone, address], self._hear, speak)
        finally:
            listener.close()
            ends, self._ends, self._address, self._parts = self._ends, {}, None, []
            self._outgoing.clear()
            for end in ends.values():
                end.close()

    @property
    def _everyone(self) -> str:
        """Channels belong to the database, which other deployments may share."""
        return f"forebay_{self._keys.hash('channel', self._config.schema_name.encode()).hex()}"

    def _post(self, address: str, *message: str) -> None:
        self._outgoing[address].append(message)
        self._posted.ring()

    def _notifications(self) -> tuple[list[str], list[str]]:
        """Those of one statement arrive together and in order. A dot ends each bundle."""
        channels: list[str] = []
        parts: list[str] = []
        for address, messages in self._outgoing.items():
            text = base64.b64encode(self._keys.seal(orjson.dumps([self._address, messages]), address)).decode() + "."
            for start in range(0, len(text), _PART_SIZE):
                channels.append(address)
                # PostgreSQL drops a notification that equals an earlier one, as two short last parts might.
                parts.append(f"{len(parts)} {text[start : start + _PART_SIZE]}")
        self._outgoing.clear()
        return channels, parts

    def _hear(self, _connection: object, _pid: int, channel: str, part: str) -> None:
        self._parts.append(part.partition(" ")[2])
        if part.endswith("."):
            text, self._parts = "".join(self._parts), []
            sender, messages = orjson.loads(self._keys.unseal(base64.b64decode(text[:-1]), channel))
            for message in messages if self._address else ():
                self._receive(sender, *message)

    def _receive(self, sender: str, kind: str, tunnel: str, text: str = "") -> None:
        if kind == "open":
            acceptor = self._acceptors.get(text) if sender != self._address else None
            if acceptor and (end := acceptor(_FarEnd(self, sender, tunnel))):
                self._ends[tunnel] = end
                self._post(sender, "accept", tunnel)
        elif kind == "accept" and tunnel in self._opening:
            self._ends[tunnel], accepted = self._opening.pop(tunnel)
            accepted.set_result(_FarEnd(self, sender, tunnel))
        elif kind == "closed":
            if closed := self._ends.pop(tunnel, None):
                closed.close()
        elif kind == "text" and tunnel in self._ends:
            self._ends[tunnel].send(text)
        else:
            self._post(sender, "closed", tunnel)


@cache
def tunnels_of(config: settings.Database, keys: Keys) -> Tunnels:
    """An instance has one, which its routes and its dispatchers share."""
    return Tunnels(config, keys)

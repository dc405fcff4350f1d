"""Two-way connections between Forebay's processes, carried by RabbitMQ.

Instances do not know each other's addresses, but they all reach the broker. Each process consumes from a temporary
queue of its own, its inbox. To open a tunnel, a process broadcasts the name of a service through a fanout exchange.
The instance that offers the service replies, and from then on the two publish to each other's inboxes.

A tunnel behaves like a TCP connection:
- It delivers in order, or it breaks. Messages are numbered, and a gap or a long silence closes the tunnel.
- It has flow control. A sender waits while a full window of its chunks is unread, so a slow reader makes neither
  the broker nor either process use more memory.

Every message is encrypted, and none is persistent. A service in the caller's own process is called directly, without
the broker.
"""

import asyncio
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from enum import IntEnum
from functools import partial
from typing import NamedTuple, Protocol

import orjson
from aiormq import Channel
from aiormq.abc import DeliveredMessage
from pamqp.common import FieldTable

from forebay.broker.link import Link, bounded, discard
from forebay.broker.topology import Topology
from forebay.model.errors import BrokerUnavailable, ForebayError, LedgerFault
from forebay.tasks import Supervisor, Wakeup

CHUNK_BYTES = 64 << 10
WINDOW_CHUNKS = 16
_KEEPALIVE_S = 1
_SILENCE_LIMIT_S = 10
_OPEN_TIMEOUT_S = 1
_UNUSED_INBOX_MS = 10_000
_ENCRYPTION_CONTEXT = "tunnel"


class Stream(Protocol):
    """One end of a two-way connection that carries strings."""

    async def send(self, text: str) -> None:
        """Send a string, waiting while the other end is behind with its reading.

        Does nothing once the connection ends.
        """

    async def receive(self) -> str | None:
        """Return the next string, or None once the connection has ended."""

    async def close(self) -> None: ...


# Serves one connection to its end.
Handler = Callable[[Stream], Awaitable[None]]


class Cipher(Protocol):
    def seal(self, plain: bytes, context: str, /) -> bytes: ...
    def unseal(self, sealed: bytes, context: str, /) -> bytes: ...


class NoAnswer(ForebayError):
    """No instance offers the service at the moment, or the connection ended before the reply."""


class _Kind(IntEnum):
    OPEN = 0  # broadcast; its payload is the name of a service
    CREDIT = 1  # has no payload; it also accepts a tunnel, and keeps an idle tunnel alive
    CHUNK = 2
    LAST_CHUNK = 3  # the last chunk of a string
    CLOSE = 4


class _Header(NamedTuple):
    kind: int
    reply_inbox: str
    sender: str  # the id of the end that sent the message
    recipient: str = ""
    number: int = 0  # counts the messages from this sender
    chunks_read: int = 0  # how many of the recipient's chunks the sender has read


class _TunnelEnd:
    """A `Stream` whose other end is in another process."""

    def __init__(self, inbox: str, publish: Callable[[str, _Header, bytes], None]) -> None:
        self.id = secrets.token_hex(8)
        self.is_closed = False
        self.peer: _Header | None = None  # the first message from the other end, which identifies that end
        self.readable = Wakeup()
        self._writable = Wakeup()
        self._sending = asyncio.Lock()
        self._inbox = inbox
        self._publish = publish
        self._unread: deque[tuple[bytes, bool]] = deque()  # (chunk, whether it is a string's last chunk)
        self._heard_at = time.monotonic()
        self._messages_sent = self._messages_received = 0
        self._chunks_sent = self._chunks_read_by_peer = 0
        self._chunks_read = self._chunks_reported_read = 0

    async def send(self, text: str) -> None:
        data = text.encode()
        async with self._sending:
            for start in range(0, len(data) or 1, CHUNK_BYTES):
                while self._chunks_sent - self._chunks_read_by_peer >= WINDOW_CHUNKS and not self.is_closed:
                    await self._writable.wait()
                end = start + CHUNK_BYTES
                self._chunks_sent += 1
                self.post(_Kind.CHUNK if end < len(data) else _Kind.LAST_CHUNK, data[start:end])

    async def receive(self) -> str | None:
        chunks, is_complete = [], False
        while not is_complete:
            while not self._unread:
                if self.is_closed:
                    return None
                await self.readable.wait()
            chunk, is_complete = self._unread.popleft()
            chunks.append(chunk)
            self._chunks_read += 1
            if self._chunks_read - self._chunks_reported_read >= WINDOW_CHUNKS // 2:
                self.post(_Kind.CREDIT)
        return b"".join(chunks).decode()

    async def close(self) -> None:
        self.shut()

    def shut(self) -> None:
        self.post(_Kind.CLOSE)
        self.is_closed = True
        self.readable.ring()
        self._writable.ring()

    def post(self, kind: _Kind, payload: bytes = b"") -> None:
        if self.peer and not self.is_closed:
            header = _Header(kind, self._inbox, self.id, self.peer.sender, self._messages_sent, self._chunks_read)
            self._messages_sent += 1
            self._chunks_reported_read = self._chunks_read
            self._publish(self.peer.reply_inbox, header, payload)

    def on_message(self, header: _Header, payload: bytes) -> None:
        self.peer = self.peer or header
        if self.is_closed or header.sender != self.peer.sender:  # if two instances accept a tunnel, the first counts
            return
        if header.kind == _Kind.CLOSE or header.number != self._messages_received:
            self.shut()
            return
        self._messages_received += 1
        self._heard_at, self._chunks_read_by_peer = time.monotonic(), header.chunks_read
        if header.kind in (_Kind.CHUNK, _Kind.LAST_CHUNK):
            self._unread.append((payload, header.kind == _Kind.LAST_CHUNK))
        self.readable.ring()
        self._writable.ring()

    def keep_alive(self) -> None:
        if time.monotonic() - self._heard_at > _SILENCE_LIMIT_S:
            self.shut()
        else:
            self.post(_Kind.CREDIT)


class Tunnels:
    """The services that this process offers, and its connections to any process's services."""

    def __init__(
        self, consuming: Link, publishing: Link, topology: Topology, cipher: Cipher, supervisor: Supervisor
    ) -> None:
        self._consuming = consuming
        self._publishing = publishing
        self._topology = topology
        self._cipher = cipher
        self._supervisor = supervisor
        self._services: dict[str, tuple[Handler, Callable[[], bool]]] = {}
        self._inbox: str | None = None  # None while the broker is unavailable
        self._failure = "not connected yet"
        self._ends: dict[str, _TunnelEnd] = {}
        self._handlers: set[asyncio.Task[None]] = set()
        self._outgoing: list[tuple[str, str, bytes]] = []  # exchange, routing key and body
        self._changed = Wakeup()

    @contextmanager
    def serving(self, service: str, handler: Handler, is_ready: Callable[[], bool] = lambda: True) -> Iterator[None]:
        """Offer a service. New connections are accepted only while `is_ready` returns true."""
        self._services[service] = handler, is_ready
        try:
            yield
        finally:
            del self._services[service]

    @asynccontextmanager
    async def connect(self, service: str) -> AsyncIterator[Handler]:
        """Yields a handler that joins one stream to the service. Raises `NoAnswer` or `BrokerUnavailable`."""
        if handler := self._local_handler(service):
            yield handler
            return
        if not self._inbox:
            raise BrokerUnavailable(self._failure)
        end = self._new_end(self._inbox)
        try:
            self._publish("", _Header(_Kind.OPEN, self._inbox, end.id), service.encode())
            await end.readable.wait(_OPEN_TIMEOUT_S)
            if not end.peer:
                raise NoAnswer("no instance has accepted the connection")
            yield partial(_relay, end)
        finally:
            self._remove(end)

    async def request(self, service: str, text: str) -> str:
        """Send one string to a service, and return its reply. Raises `NoAnswer` or `BrokerUnavailable`."""
        request = _Request(text)
        async with self.connect(service) as handler:
            await handler(request)
        if request.reply is None:
            raise NoAnswer("the connection ended before the reply")
        return request.reply

    async def run(self) -> None:
        """Send and receive tunnel messages until the broker fails, and then raise `BrokerUnavailable`.

        Every tunnel then breaks, and the inbox is replaced.
        """
        channels: list[Channel] = []
        try:
            await self._publishing.wait_unblocked()
            for link in (self._consuming, self._publishing):
                channels.append(await link.channel(Channel))
            await self._exchange_messages(*channels)
        except BrokerUnavailable as failure:
            self._failure = failure.args[0]
            raise
        finally:
            self._inbox = None
            for end in self._ends.values():
                end.shut()
            self._outgoing.clear()
            await asyncio.gather(*map(discard, channels))

    async def _exchange_messages(self, receiving: Channel, sending: Channel) -> None:
        inbox = self._topology.inbox(secrets.token_hex(8))
        with self._consuming.refusals.noting(f"declare {self._topology.tunnels}"):
            await bounded(self._consume(receiving, inbox))
        self._inbox, keepalive_at = inbox, 0.0
        for channel in (receiving, sending):
            channel.closing.add_done_callback(lambda _: self._changed.ring())
        # The broker cancels the consumer if someone deletes the inbox.
        while receiving.consumers and not (receiving.is_closed or sending.is_closed):
            if time.monotonic() >= keepalive_at:
                keepalive_at = time.monotonic() + _KEEPALIVE_S
                for end in self._ends.values():
                    end.keep_alive()
            if messages := self._outgoing:
                self._outgoing = []
                await bounded(_publish_all(sending, messages))
            await self._changed.wait(_KEEPALIVE_S)
        raise BrokerUnavailable("the connection closed")

    async def _consume(self, channel: Channel, inbox: str) -> None:
        """Declare this process's inbox and consume from it.

        The broker deletes the inbox with its consumer, and the exchange with the last inbox.
        """
        exchange = self._topology.tunnels
        # The inbox expires in case a step after its declaration is refused, and it never has a consumer.
        arguments: FieldTable = {"x-queue-type": "classic", "x-expires": _UNUSED_INBOX_MS}
        await channel.queue_declare(inbox, exclusive=True, auto_delete=True, arguments=arguments)
        await channel.exchange_declare(exchange, exchange_type="fanout", auto_delete=True)
        await channel.queue_bind(inbox, exchange)
        await channel.basic_consume(inbox, self._on_delivered, no_ack=True)

    def _publish(self, inbox: str, header: _Header, payload: bytes) -> None:
        """Encrypt a message and queue it for sending. With an empty `inbox`, the message goes to every process."""
        body = self._cipher.seal(orjson.dumps(list(header)) + b"\n" + payload, _ENCRYPTION_CONTEXT)
        self._outgoing.append(("" if inbox else self._topology.tunnels, inbox, body))
        self._changed.ring()

    async def _on_delivered(self, message: DeliveredMessage) -> None:
        with suppress(LedgerFault):  # ignore a message that was not encrypted with this deployment's data keys
            fields, _, payload = self._cipher.unseal(message.body, _ENCRYPTION_CONTEXT).partition(b"\n")
            header = _Header(*orjson.loads(fields))
            if end := self._ends.get(header.recipient):
                end.on_message(header, payload)
            elif header.kind == _Kind.OPEN:
                self._accept(header, payload.decode())

    def _accept(self, header: _Header, service: str) -> None:
        if self._inbox and (handler := self._local_handler(service)):
            end = self._new_end(self._inbox)
            end.peer = header
            end.post(_Kind.CREDIT)
            self._handlers.add(task := asyncio.create_task(self._serve(service, handler, end)))
            task.add_done_callback(self._handlers.discard)

    async def _serve(self, service: str, handler: Handler, end: _TunnelEnd) -> None:
        try:
            await handler(end)
        except Exception as error:
            self._supervisor.note_crash(service, error)
        finally:
            self._remove(end)

    def _local_handler(self, service: str) -> Handler | None:
        offered = self._services.get(service)
        return offered[0] if offered and offered[1]() else None

    def _new_end(self, inbox: str) -> _TunnelEnd:
        end = _TunnelEnd(inbox, self._publish)
        self._ends[end.id] = end
        return end

    def _remove(self, end: _TunnelEnd) -> None:
        end.shut()
        del self._ends[end.id]


class _Request:
    """A `Stream` that gives its reader one string, and keeps the reply."""

    def __init__(self, text: str) -> None:
        self.reply: str | None = None
        self._unread = [text]
        self._closed = asyncio.Event()

    async def send(self, text: str) -> None:
        self.reply = text
        self._closed.set()

    async def receive(self) -> str | None:
        if self._unread:
            return self._unread.pop()
        await self._closed.wait()
        return None

    async def close(self) -> None:
        self._closed.set()


async def _relay(first: Stream, second: Stream) -> None:
    """Copy strings in both directions, until either stream ends."""

    async def copy(source: Stream, target: Stream) -> None:
        while (text := await source.receive()) is not None:
            await target.send(text)
        await target.close()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(copy(first, second))
        tasks.create_task(copy(second, first))


async def _publish_all(channel: Channel, messages: list[tuple[str, str, bytes]]) -> None:
    for exchange, routing_key, body in messages:
        await channel.basic_publish(body, exchange=exchange, routing_key=routing_key, wait=False)

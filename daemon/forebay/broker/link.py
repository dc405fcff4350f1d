"""One supervised connection to RabbitMQ."""

import asyncio
import itertools
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, NamedTuple, NoReturn, TypeVar

import aio_pika
import structlog
from aio_pika.abc import AbstractChannel, AbstractConnection
from aiormq import Channel, ChannelAccessRefused, ChannelPreconditionFailed
from aiormq.abc import AbstractConnection as Wire
from aiormq.connection import TransportFactory
from yarl import URL

from forebay.config import settings
from forebay.model.clock import backoff
from forebay.model.errors import BrokerUnavailable
from forebay.model.tls import tls_context

log = structlog.get_logger()

_FIRST_GAP_S = 1
_LONGEST_GAP_S = 30


class BrokerRefused(BrokerUnavailable):
    def __str__(self) -> str:
        return f"RabbitMQ refuses: {self.args[0]}"


class _Refusal(NamedTuple):
    reason: str
    failures: int
    retry_at: float


class Refusals:
    """Actions that RabbitMQ refuses, as for missing rights. Each is logged, and retried with backoff."""

    def __init__(self) -> None:
        self._by_action: dict[str, _Refusal] = {}

    def reasons(self) -> list[str]:
        """The reasons for recent refusals. An action that has not been retried for a while is left out."""
        since = time.monotonic() - _LONGEST_GAP_S
        return sorted({each.reason for each in self._by_action.values() if each.retry_at > since})

    def wait_s(self, action: str) -> float:
        refusal = self._by_action.get(action)
        return max(refusal.retry_at - time.monotonic(), 0) if refusal else 0

    def require_due(self, action: str) -> None:
        if self.wait_s(action):
            raise BrokerRefused(self._by_action[action].reason)

    @contextmanager
    def noting(self, action: str) -> Iterator[None]:
        """Record whether the block is refused. During the backoff, raise the last refusal without running it."""
        self.require_due(action)
        try:
            yield
        except BrokerRefused as refused:
            if not self.wait_s(action):  # otherwise another task has just recorded the same refusal
                last = self._by_action.get(action)
                failures = last.failures + 1 if last else 1
                gap_s = backoff(failures, _FIRST_GAP_S, _LONGEST_GAP_S)
                self._by_action[action] = _Refusal(refused.args[0], failures, time.monotonic() + gap_s)
                log.warning("broker refuses", action=action, error=refused.args[0], retry_in_s=gap_s)
            raise
        if self._by_action.pop(action, None):
            log.info("broker no longer refuses", action=action)


T = TypeVar("T")
ChannelKind = TypeVar("ChannelKind", bound=Channel)

# Takes a new connection, and whether it follows an outage. Raises `BrokerUnavailable` to reject the connection.
Admit = Callable[[AbstractConnection, bool], Awaitable[None]]


_HEARTBEAT_S = 3  # the library drops a connection after 3 * (this + 1) seconds of silence
_RECONNECT_GAP_S = 0.5
_CLOSE_S = 1
_HIGHEST_CHANNEL = 65_535


async def bounded(call: Awaitable[T], timeout_s: float = 10) -> T:
    """Await a broker call with a timeout, and turn every failure into `BrokerUnavailable`.

    The call runs in a separate task, because the library reports some lost connections by cancelling the caller.
    """
    task = asyncio.ensure_future(call)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        finished, _ = await asyncio.wait([task], timeout=timeout_s)
    finally:
        task.cancel()
    if not finished:
        raise BrokerUnavailable("no answer in time")
    if task.cancelled():
        raise BrokerUnavailable("the connection closed")
    if error := task.exception():
        if isinstance(error, ChannelAccessRefused | ChannelPreconditionFailed):
            raise BrokerRefused(str(error)[:300])
        raise (
            error
            if isinstance(error, BrokerUnavailable)
            else BrokerUnavailable(f"{type(error).__name__}: {error}"[:300])
        )
    return task.result()


async def discard(resource: Channel | AbstractChannel | AbstractConnection) -> None:
    """Close a channel or a connection, and wait only briefly.

    A channel's close is never cancelled. The library would then send a second one, and the broker would answer that by
    closing the whole connection.
    """
    closing = asyncio.ensure_future(resource.close())
    closing.add_done_callback(lambda done: done.cancelled() or done.exception())
    with suppress(BrokerUnavailable):
        await bounded(closing if isinstance(resource, AbstractConnection) else asyncio.shield(closing), _CLOSE_S)


class Link:
    """A connection to RabbitMQ that reconnects, trying each node in turn. Callers must then open new channels."""

    def __init__(self, config: settings.Broker, purpose: str, refusals: Refusals | None = None) -> None:
        self.refusals = refusals or Refusals()
        self.tried = asyncio.Event()  # set once the link has connected, or has failed at every node
        self._purpose = purpose
        self._urls = [URL(url.get_secret_value()) for url in config.url]
        self._tls = tls_context(config.ca_file) if config.ca_file else None
        self._open: tuple[AbstractConnection, Wire] | None = None
        self._numbering = asyncio.Lock()
        self._last_error = ""

    @property
    def is_up(self) -> bool:
        return self._open is not None and not self._open[1].is_closed

    @property
    def connection(self) -> AbstractConnection:
        return self._connected()[0]

    @property
    def server_version(self) -> str:
        return str(self._connected()[1].server_properties.get("version", ""))

    @property
    def most_channels(self) -> int:
        """The broker's limit for one connection. The broker closes a connection that exceeds it."""
        return self._connected()[1].connection_tune.channel_max or _HIGHEST_CHANNEL

    async def run(self, admit: Admit | None = None) -> NoReturn:
        urls = itertools.cycle(self._urls)
        while True:
            url = next(urls)
            try:
                await self._stay_connected(url, admit)
            except BrokerUnavailable as outage:
                if not self._last_error:
                    log.warning(
                        "broker unavailable", link=self._purpose, node=url.host_port_subcomponent, error=outage.args[0]
                    )
                self._last_error = outage.args[0]
                if url is self._urls[-1] or isinstance(outage, BrokerRefused):
                    self.tried.set()
            await asyncio.sleep(max(_RECONNECT_GAP_S, self.refusals.wait_s(self._purpose)))

    async def channel(self, kind: type[ChannelKind], *, confirms: bool = False) -> ChannelKind:
        """Open a channel for messages. Its buffer is unbounded, so callers limit their group size or prefetch."""
        async with self._free_number() as (_, wire, number):
            channel = wire.channels[number] = kind(wire, number, publisher_confirms=confirms)
            await bounded(channel.open())
            return channel

    @asynccontextmanager
    async def scratch_channel(self) -> AsyncIterator[AbstractChannel]:
        """A throwaway channel for declaring, counting and purging, since an error in those closes the channel."""
        async with self._free_number() as (connection, _, number):
            channel = await bounded(_open_channel(connection, number))
        try:
            yield channel
        finally:
            await discard(channel)

    async def wait_unblocked(self) -> None:
        """Raise `BrokerUnavailable` if the broker blocks this connection, as it does when short of disk or memory."""
        await bounded(self._connected()[1].ready(), timeout_s=1)

    @asynccontextmanager
    async def _free_number(self) -> AsyncIterator[tuple[AbstractConnection, Wire, int]]:
        """Pick the lowest unused channel number. The library's own choice keeps rising, past the broker's limit."""
        async with self._numbering:
            connection, wire = self._connected()
            yield connection, wire, next(n for n in itertools.count(1) if n not in wire.channels)

    def _connected(self) -> tuple[AbstractConnection, Wire]:
        if self._open is None:
            raise BrokerUnavailable(self._last_error or "not connected yet")
        return self._open

    async def _stay_connected(self, url: URL, admit: Admit | None) -> NoReturn:
        url = url.with_query({"heartbeat": _HEARTBEAT_S, "name": f"forebay {self._purpose}", **url.query})
        connection, transport = aio_pika.Connection(url, ssl_context=self._tls), _Socket()
        connection.kwargs["transport_factory"] = transport
        try:
            await bounded(connection.connect(), timeout_s=5)
            if admit:
                with self.refusals.noting(self._purpose):
                    await admit(connection, bool(self._last_error))
            if connection.transport:
                wire = connection.transport.connection
                self._open, self._last_error = (connection, wire), ""
                self.tried.set()
                log.info("broker connected", link=self._purpose, node=url.host_port_subcomponent)
                await asyncio.wait([wire.closing])
            raise BrokerUnavailable("the connection closed")
        finally:
            self._open = None
            # If the close hangs, abort the socket. Cancelling the close would leave the library's tasks running.
            asyncio.get_running_loop().call_later(_CLOSE_S / 2, transport.abort)
            await discard(connection)


class _Socket(TransportFactory):
    """Opens the socket so that we can abort it. A normal close never ends if the broker has stopped reading."""

    _writer: asyncio.StreamWriter | None = None

    async def create(self, url: URL, **options: Any) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        tls = await options["ssl_context_provider"].get_context() if url.scheme == "amqps" else None
        reader, self._writer = await asyncio.open_connection(url.host, url.port, ssl=tls)
        return reader, self._writer

    def abort(self) -> None:
        if self._writer:
            self._writer.transport.abort()


async def _open_channel(connection: AbstractConnection, number: int) -> AbstractChannel:
    return await connection.channel(number, publisher_confirms=False)

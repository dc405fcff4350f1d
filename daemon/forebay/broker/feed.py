"""One consumer of one work queue, on a channel of its own."""

import asyncio
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import structlog

from forebay.broker import messages
from forebay.broker.channels import ReceivingChannel
from forebay.broker.link import Link, bounded, discard
from forebay.broker.topology import depth
from forebay.model.deliveries import Ticket
from forebay.model.errors import BrokerUnavailable
from forebay.tasks import Wakeup

log = structlog.get_logger()

# Acknowledgements are sent in groups: each costs the broker a disk write, and a delay does no harm.
_MAX_ACK_DELAY_S = 0.02
# After a consumer opens or acknowledges, messages may be in transit for this long while the queue looks empty.
_IN_TRANSIT_S = 2


@dataclass(slots=True, eq=False)
class Message:
    """One delivery taken from a broker message. A broker message may carry several deliveries."""

    ticket: Ticket
    queued_at: float | None  # None on a dead letter that an operator has moved into the work queue
    feed: "Feed"
    tag: int | None  # None if the scheduler handed the delivery over directly
    received_at: float


class Feed:
    """A consumer of one work queue.

    It can be opened only once, and closing it requeues every unacknowledged message.
    """

    def __init__(
        self,
        link: Link,
        queue: str,
        destination: str,
        on_message: Callable[[Message], None],
        opening: asyncio.Semaphore,
    ) -> None:
        """`opening` is shared by all feeds, and limits how many are being opened."""
        self._opening = opening
        self.destination = destination
        self._link = link
        self._queue = queue
        self._on_message = on_message
        self._channel: ReceivingChannel | None = None
        self._cancelled = False
        self._has_dropped = False
        self._held: dict[int, list[Message]] = {}  # the unfinished deliveries of each broker message, by its tag
        self._last_queued_at = 0.0
        self._asked_at = math.inf  # when the consumer last opened or acknowledged, which lets more messages come
        self._finished_tags: list[int] = []
        self._acknowledger: asyncio.Task[None] | None = None
        self._ack_group_size = 1
        self._ack_group_full = Wakeup()

    @property
    def is_open(self) -> bool:
        return self._channel is not None and not self._channel.is_closed and not self._cancelled

    @property
    def longest_held_s(self) -> float:
        return next((time.monotonic() - parts[0].received_at for parts in self._held.values()), 0)

    async def open(self, prefetch: int) -> None:
        self._ack_group_size = prefetch // 4
        await self._link.tried.wait()
        async with self._opening:
            await self._consume(prefetch)
        self._asked_at = time.monotonic()

    async def _consume(self, prefetch: int) -> None:
        await depth(self._link, self._queue)
        with self._link.refusals.noting(f"consume {self._queue}"):
            channel = self._channel = await self._link.channel(ReceivingChannel)
            channel.on_consumer_cancel_callbacks.add(self._on_cancelled)
            try:
                await bounded(channel.consume(self._queue, prefetch, self._on_delivered))
            except BrokerUnavailable:
                await self.close()
                raise

    async def close(self) -> None:
        if acknowledger := self._acknowledger:
            await asyncio.wait([acknowledger], timeout=1)
            acknowledger.cancel()  # on a lost connection, the acknowledgement would wait for ever
        if channel := self._channel:
            self._channel = None
            await discard(channel)

    def acknowledge(self, message: Message) -> None:
        if message.tag is None:
            return
        (parts := self._held[message.tag]).remove(message)
        if not parts:
            del self._held[message.tag]
            self._finish(message.tag)

    async def consumed_through(self) -> float:
        """The time up to which the queue has been consumed. Every earlier message has been handled, or was lost."""
        if self._is_quiet() and not await depth(self._link, self._queue) and self._is_quiet():
            return math.inf
        waiting = filter(None, (parts[0].queued_at for parts in self._held.values()))
        return min(waiting, default=self._last_queued_at)

    def _is_quiet(self) -> bool:
        return not self._held and time.monotonic() - self._asked_at > _IN_TRANSIT_S

    def _on_cancelled(self, _frame: object) -> None:
        log.warning("the broker cancelled a consumer", queue=self._queue)
        self._cancelled = True

    def _on_delivered(self, tag: int, body: bytes) -> None:
        if content := messages.read(body):
            self._last_queued_at = content.queued_at or self._last_queued_at
            now = time.monotonic()
            self._held[tag] = [Message(ticket, content.queued_at, self, tag, now) for ticket in content.tickets]
            for message in self._held[tag][:]:
                self._on_message(message)
        else:
            # Logged only once, because an upgrade can leave a whole backlog of messages in an older format.
            if not self._has_dropped:
                log.warning("dropping messages in an unknown format", queue=self._queue)
            self._has_dropped = True
            self._finish(tag)

    def _finish(self, tag: int) -> None:
        self._finished_tags.append(tag)
        self._asked_at = time.monotonic()
        if len(self._finished_tags) >= self._ack_group_size:
            self._ack_group_full.ring()
        if self._acknowledger is None:
            self._acknowledger = asyncio.create_task(self._acknowledge_finished())

    async def _acknowledge_finished(self) -> None:
        """Acknowledge finished messages in groups.

        One frame acknowledges every tag below the oldest unfinished message. Later tags are acknowledged one by one.
        """
        try:
            # Losing an acknowledgement is harmless: the message comes again, and is dropped as stale.
            while self._finished_tags and (channel := self._channel):
                await self._ack_group_full.wait(_MAX_ACK_DELAY_S)
                tags, self._finished_tags = self._finished_tags, []
                oldest_held = next(iter(self._held), math.inf)
                covered = max((tag for tag in tags if tag < oldest_held), default=0)
                await channel.acknowledge(covered, [tag for tag in tags if tag > covered])
        finally:
            self._acknowledger = None

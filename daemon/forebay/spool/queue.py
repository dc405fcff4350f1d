"""The queues of encrypted posts and opt-outs that PostgreSQL has not stored yet. Their messages are the only copy."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple, Self

from forebay.broker import Broker
from forebay.broker.channels import OutgoingMessage, ReceivingChannel
from forebay.broker.link import bounded, discard
from forebay.broker.prefix import Prefix
from forebay.broker.publisher import Publisher
from forebay.broker.topology import QueueCounts, depth, queue_counts
from forebay.model.errors import BrokerUnavailable
from forebay.tasks import Wakeup

# RabbitMQ saves a new quorum queue half a second late, and loses the queue's messages if it is killed before then.
_NEW_QUEUE_S = 1
_PREFETCH = 128


class SpoolQueue:
    def __init__(self, broker: Broker, prefix: Prefix, name: str) -> None:
        self._prefix = prefix
        self._spooling = broker.spooling
        self._consuming = broker.consuming
        self._name = name
        self._publisher = Publisher(broker.spooling, broker.topology)
        self._channel: ReceivingChannel | None = None
        self._delivered: list[tuple[int, bytes]] = []
        self._cancelled = False
        self._arrival = Wakeup()
        self._declared_at: float | None = None

    @property
    def is_connected(self) -> bool:
        return self._spooling.is_up and not self._prefix.is_foreign

    async def put(self, bodies: Sequence[bytes]) -> list[None]:
        """Publish messages to the spool. Returns once the broker has the messages on disk."""
        if self._declared_at is None:
            await self.waiting()
        await asyncio.sleep((self._declared_at or 0) + _NEW_QUEUE_S - time.monotonic())
        await self._spooling.wait_unblocked()
        await self._publisher.publish([OutgoingMessage(self._name, body) for body in bodies])
        return [None] * len(bodies)

    async def waiting(self) -> int:
        """How many messages no instance has taken. Raises `BrokerUnavailable` if `put` is known to fail."""
        return (await self.counts()).messages

    async def counts(self) -> QueueCounts:
        await self._spooling.wait_unblocked()
        await self._publisher.ready()
        counts = await queue_counts(self._spooling, self._name)
        self._declared_at = self._declared_at or time.monotonic()
        return counts

    async def is_empty(self) -> bool:
        """For the consumer: whether no message is waiting in the queue, or has been received and not yet removed.

        Any other consumer may hold messages. The broker keeps a dead instance's consumer until its heartbeat is missed.
        """
        messages, consumers = await queue_counts(self._consuming, self._name)
        return not messages and not self._delivered and consumers <= (self._channel is not None)

    async def peek(self, wait_s: float) -> list[bytes]:
        """Return the next messages, waiting up to `wait_s` for any. They stay in the queue until `remove` is called."""
        if self._channel is None or self._channel.is_closed or self._cancelled:
            await self._consume()
        if not self._delivered:
            await self._arrival.wait(wait_s)
        return [body for _, body in self._delivered]

    async def remove(self, count: int) -> None:
        if self._channel and count:
            last_tag = self._delivered[count - 1][0]
            del self._delivered[:count]
            await bounded(self._channel.acknowledge(last_tag, ()))

    async def stop_consuming(self) -> None:
        """Return the messages that were not removed to the queue, so that another instance can store them."""
        channel, self._channel, self._delivered = self._channel, None, []
        if channel:
            await discard(channel)

    def _on_cancelled(self, _frame: object) -> None:
        self._cancelled = True

    async def _consume(self) -> None:
        await self.stop_consuming()
        self._cancelled = False
        await depth(self._consuming, self._name)
        delivered = self._delivered  # late messages from a closed channel must not be added to the next channel's list

        def on_message(tag: int, body: bytes) -> None:
            delivered.append((tag, body))
            self._arrival.ring()

        with self._consuming.refusals.noting(f"consume {self._name}"):
            channel = self._channel = await self._consuming.channel(ReceivingChannel)
            channel.on_consumer_cancel_callbacks.add(self._on_cancelled)
            try:
                await bounded(channel.consume(self._name, _PREFETCH, on_message))
            except BrokerUnavailable:
                await self.stop_consuming()
                raise


class SpoolQueues(NamedTuple):
    """Opt-outs have their own queue, so that marketing waits only for opt-outs, and not for a backlog of posts."""

    posts: SpoolQueue
    opt_outs: SpoolQueue

    @classmethod
    def on(cls, broker: Broker, prefix: Prefix) -> Self:
        return cls(*(SpoolQueue(broker, prefix, name) for name in (broker.topology.spool, broker.topology.opt_outs)))

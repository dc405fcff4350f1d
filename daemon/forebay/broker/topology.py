"""The names and arguments of every queue.

A queue's arguments must never change, because the broker refuses to redeclare a queue with different arguments.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from aio_pika import ExchangeType
from aio_pika.abc import AbstractChannel, AbstractQueue, FieldValue
from aiormq import Channel

from forebay.broker.link import Link, bounded

# The delay queues. RabbitMQ expires only the message at the head of a queue, so each delay needs its own queue.
LADDER_S = (1, 5, 30, 300)
DEAD = "dead"

# By default RabbitMQ 4 drops a message after 20 requeues, and viewing it in the management UI counts as one.
# The limit is a huge number because -1 (unlimited in version 4) makes version 3 drop it on the first requeue.
_QUORUM: dict[str, FieldValue] = {"x-queue-type": "quorum", "x-delivery-limit": 2_000_000_000}


class Topology:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def queue(self, destination: str, kind: str) -> str:
        return f"{self._prefix}.{destination}.{kind}"

    def delay(self, seconds: int) -> str:
        """Return the name of the delay queue for `seconds`, which is also the name of its exchange."""
        return f"{self._prefix}.delay.{seconds}s"

    @property
    def spool(self) -> str:
        return f"{self._prefix}.spool"

    @property
    def opt_outs(self) -> str:
        """The spool's queue for opt-outs."""
        return f"{self._prefix}.opt-outs"

    @property
    def mark(self) -> str:
        return f"{self._prefix}.mark"

    @property
    def tunnels(self) -> str:
        """The exchange that reaches every process's inbox."""
        return f"{self._prefix}.tunnels"

    def inbox(self, random_id: str) -> str:
        return f"{self._prefix}.tunnels.{random_id}"

    async def declare_delay(self, link: Link, seconds: int) -> None:
        name = self.delay(seconds)
        async with declaring(link, name) as channel:
            exchange = await bounded(channel.declare_exchange(name, ExchangeType.FANOUT, durable=True))
            # An expired message is dead-lettered to the queue that its routing key names. Dead-lettering is
            # at-most-once on purpose: the sweeper replaces a lost message, whereas with at-least-once, one deleted
            # queue would stall every delay.
            expiry: dict[str, FieldValue] = {"x-message-ttl": seconds * 1000, "x-dead-letter-exchange": ""}
            if link.server_version.startswith("3.9."):
                # Use a classic queue: quorum queues never expire a message in RabbitMQ 3.9, which Ubuntu 22.04 ships.
                queue = await bounded(channel.declare_queue(f"{name}.classic", durable=True, arguments=expiry))
            else:
                queue = await declare(channel, name, expiry)
            await bounded(queue.bind(exchange))


@asynccontextmanager
async def declaring(link: Link, name: str) -> AsyncIterator[AbstractChannel]:
    with link.refusals.noting(f"declare {name}"):
        async with link.scratch_channel() as channel:
            yield channel


class QueueCounts(NamedTuple):
    messages: int  # without the messages that a consumer has received and not yet acknowledged
    consumers: int


async def queue_counts(link: Link, name: str) -> QueueCounts:
    """Count a queue's messages and consumers. Declares the queue if it does not exist."""
    async with declaring(link, name) as channel:
        result = (await declare(channel, name)).declaration_result
    return QueueCounts(result.message_count or 0, result.consumer_count or 0)


async def depth(link: Link, name: str) -> int:
    return (await queue_counts(link, name)).messages


class IdleCheck:
    """Asks whether a queue has no messages and no consumers. `depth` misses the messages that a consumer is working on.

    The check is frequent, so it keeps its channel open.
    """

    def __init__(self, link: Link, name: str) -> None:
        self._link = link
        self._name = name
        self._channel: Channel | None = None
        self._asking = asyncio.Lock()

    async def is_idle(self) -> bool:
        async with self._asking:
            with self._link.refusals.noting(f"declare {self._name}"):
                if self._channel is None or self._channel.is_closed:
                    self._channel = await self._link.channel(Channel)
                counts = await bounded(self._channel.queue_declare(self._name, durable=True, arguments=_QUORUM))
        return not (counts.message_count or counts.consumer_count)


async def declare(channel: AbstractChannel, name: str, extra: dict[str, FieldValue] | None = None) -> AbstractQueue:
    return await bounded(channel.declare_queue(name, durable=True, arguments=_QUORUM | (extra or {})))

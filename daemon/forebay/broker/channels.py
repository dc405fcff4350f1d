"""Faster AMQP channels.

aiormq creates a task or a future for each message, which costs more than handling the message does. These
subclasses avoid that by overriding its private methods; tests/libraries checks that those still exist.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

from aiormq import Channel
from aiormq.abc import ChannelFrame, ConfirmationFrameType
from pamqp.body import ContentBody
from pamqp.commands import Basic
from pamqp.frame import marshal
from pamqp.header import ContentHeader

from forebay.model.errors import BrokerUnavailable

_PERSISTENT = 2


class OutgoingMessage(NamedTuple):
    queue: str
    body: bytes
    exchange: str = ""


class _Channel(Channel):
    async def _body_after(self, frame: Basic.Deliver | Basic.Return) -> bytes:
        return (await self._read_content(frame, cast(ContentHeader, await self._get_frame()))).body


class SendingChannel(_Channel):
    """Publishes a group of messages in one write, then waits until the broker has confirmed them all."""

    _unconfirmed: set[int]
    _confirmed: asyncio.Future[None]

    async def publish(self, messages: Sequence[OutgoingMessage]) -> None:
        frames = b"".join(
            _publish_frames(self.number, exchange, queue, len(body))
            + _body_frames(self.number, body, self.max_content_size)
            for queue, body, exchange in messages
        )
        async with self.lock:
            self._unconfirmed = set(range(self.delivery_tag + 1, self.delivery_tag + len(messages) + 1))
            self._confirmed = self.create_future()
            self.delivery_tag += len(messages)
            await self.write_queue.put(ChannelFrame(frames, should_close=False))
            await self._confirmed

    async def _on_confirm_frame(self, frame: ConfirmationFrameType) -> None:
        if not isinstance(frame, Basic.Ack):
            self._fail("a message was refused")
        elif frame.multiple:
            self._unconfirmed = {tag for tag in self._unconfirmed if tag > frame.delivery_tag}
        else:
            self._unconfirmed.discard(frame.delivery_tag)
        if not self._unconfirmed and not self._confirmed.done():
            self._confirmed.set_result(None)

    async def _on_return_frame(self, frame: Basic.Return) -> None:
        """The broker returns a message that reached no queue, and then confirms it anyway, so fail on the return."""
        await self._body_after(frame)
        self._fail("a message found no queue")

    def _fail(self, cause: str) -> None:
        if not self._confirmed.done():
            self._confirmed.set_exception(BrokerUnavailable(cause))


@lru_cache(maxsize=4096)
def _publish_frames(channel: int, exchange: str, queue: str, size: int) -> bytes:
    method = Basic.Publish(exchange=exchange, routing_key=queue, mandatory=True)
    header = ContentHeader(body_size=size, properties=Basic.Properties(delivery_mode=_PERSISTENT))
    return marshal(method, channel) + marshal(header, channel)


def _body_frames(channel: int, body: bytes, most: int) -> bytes:
    if len(body) <= most:
        return marshal(ContentBody(body), channel)
    return b"".join(marshal(ContentBody(body[at : at + most]), channel) for at in range(0, len(body), most))


class ReceivingChannel(_Channel):
    """A channel with a single consumer."""

    _on_message: Callable[[int, bytes], None]

    async def consume(self, queue: str, prefetch: int, on_message: Callable[[int, bytes], None]) -> None:
        """Start consuming. `on_message` is called with each message's delivery tag and body."""
        self._on_message = on_message
        await self.basic_qos(prefetch_count=prefetch)
        await self.rpc(Basic.Consume(queue=queue, consumer_tag="forebay"))

    async def acknowledge(self, through: int, and_also: Iterable[int]) -> None:
        """Acknowledge every tag up to `through` (0 for none), and each tag in `and_also`."""
        frames = [Basic.Ack(through, multiple=True)] if through else []
        if not self.is_closed and not self._close_exception:
            await self.write_queue.put(ChannelFrame.marshall(self.number, [*frames, *map(Basic.Ack, and_also)]))

    async def _on_deliver_frame(self, frame: Basic.Deliver) -> None:
        self._on_message(frame.delivery_tag or 0, await self._body_after(frame))

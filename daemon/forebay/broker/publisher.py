"""Persistent, confirmed publishing."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext, suppress

from forebay.broker.channels import OutgoingMessage, SendingChannel
from forebay.broker.link import BrokerRefused, Link, bounded, discard
from forebay.broker.topology import Topology, depth
from forebay.model.errors import BrokerUnavailable

_PUBLISH = "publish"


class Publisher:
    def __init__(self, link: Link, topology: Topology, delays_s: Sequence[int] = ()) -> None:
        self._link = link
        self._topology = topology
        self._delays_s = delays_s
        self._channel: SendingChannel | None = None
        self._declared: set[str] = set()
        self._opening = asyncio.Lock()

    async def ready(self) -> SendingChannel:
        self._link.refusals.require_due(_PUBLISH)
        async with self._opening:
            if self._channel is None or self._channel.is_closed:
                await self._link.wait_unblocked()
                # The default exchange, whose name is empty, always exists.
                self._channel, self._declared = await self._link.channel(SendingChannel, confirms=True), {""}
            channel = self._channel
            for seconds in self._delays_s:
                if (name := self._topology.delay(seconds)) not in self._declared:
                    with suppress(BrokerRefused):
                        await self._topology.declare_delay(self._link, seconds)
                        self._declared.add(name)
            return channel

    async def publish(self, messages: Sequence[OutgoingMessage], *, skip_refused: bool = False) -> None:
        """Returns once the broker has confirmed every message. After `BrokerUnavailable`, some may still have arrived.

        With `skip_refused`, a message is left out if the broker refuses to declare its queue or exchange.
        """
        channel = await self.ready()
        declared = self._declared
        try:
            for queue in {message.queue for message in messages} - declared:
                with suppress(BrokerRefused) if skip_refused else nullcontext():
                    await depth(self._link, queue)  # this also declares the queue
                    declared.add(queue)
            if skip_refused:
                messages = [each for each in messages if each.queue in declared and each.exchange in declared]
            if messages:
                with self._link.refusals.noting(_PUBLISH):
                    await bounded(channel.publish(messages))
        except BrokerUnavailable:
            # A queue or an exchange may have been deleted; the next channel declares them again.
            self._channel = None
            await discard(channel)
            raise

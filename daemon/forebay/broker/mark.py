"""The *mark*: a copy of the ledger's position, kept in RabbitMQ as the only message in a queue.

The position is a counter that rises as deliveries are claimed. If the database's position is lower than the mark, the
database has been restored from a backup (see ledger/cluster/restores.py).
"""

import orjson
from aio_pika.abc import FieldValue

from forebay.broker.channels import OutgoingMessage, SendingChannel
from forebay.broker.link import Link, bounded, discard
from forebay.broker.topology import declare, declaring
from forebay.model.errors import BrokerUnavailable

_KEEP_NEWEST: dict[str, FieldValue] = {"x-max-length": 1}
_PUBLISH_S = 2  # an instance publishes the mark as it stops, and a stuck broker must not delay that for long


class Mark:
    def __init__(self, consuming: Link, publishing: Link, queue: str) -> None:
        self._consuming = consuming  # the broker does not block this connection when it is short of disk or memory
        self._publishing = publishing
        self._queue = queue
        self._channel: SendingChannel | None = None

    async def read(self, deployment: str) -> int:
        """Return the position stored in the mark, or 0 if this deployment has left no mark.

        While one instance reads the mark, another instance cannot see it.
        """
        async with declaring(self._consuming, self._queue) as channel:  # closing the channel puts the message back
            queue = await declare(channel, self._queue, _KEEP_NEWEST)
            message = await bounded(queue.get(fail=False, timeout=None))
        try:
            return int(orjson.loads(message.body)[deployment]) if message else 0
        except (ValueError, LookupError, TypeError):
            return 0

    async def write(self, deployment: str, position: int) -> None:
        try:
            await bounded(self._publish(orjson.dumps({deployment: position})), _PUBLISH_S)
        except BrokerUnavailable:
            channel, self._channel = self._channel, None  # the queue may have been deleted
            if channel:
                await discard(channel)
            raise

    async def _publish(self, body: bytes) -> None:
        if self._channel is None or self._channel.is_closed:
            await self._publishing.wait_unblocked()
            async with declaring(self._publishing, self._queue) as channel:
                await declare(channel, self._queue, _KEEP_NEWEST)
            self._channel = await self._publishing.channel(SendingChannel, confirms=True)
        await self._channel.publish([OutgoingMessage(self._queue, body)])

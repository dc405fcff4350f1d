"""Checks that the broker login has the rights that the daemon needs, by using them on a temporary queue."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from aio_pika import ExchangeType

from forebay.broker.channels import OutgoingMessage, SendingChannel
from forebay.broker.link import BrokerRefused, Link, bounded, discard
from forebay.broker.topology import declare
from forebay.model.errors import BrokerUnavailable

_EXPIRES_MS = 60_000  # if this process dies, the broker deletes the temporary queue


async def require_rights(link: Link, prefix: str) -> None:
    """Raises `BrokerRefused`, naming the first right that is missing."""
    names, name = f"names that start with '{prefix}.'", f"{prefix}.check.{secrets.token_hex(4)}"
    try:
        async with link.scratch_channel() as channel:
            with _needing(f"configure on {names}"):
                exchange = await bounded(channel.declare_exchange(name, ExchangeType.FANOUT))
            with _needing(f"configure on {names}, and room under the virtual host's max-queues"):
                queue = await declare(channel, name, {"x-expires": _EXPIRES_MS})
            with _needing(f"read and write on {names}"):
                await bounded(queue.bind(exchange))
                await bounded(queue.purge())
        with _needing("write on amq.default"):
            sending = await link.channel(SendingChannel, confirms=True)
            await bounded(sending.publish([OutgoingMessage(name, b"{}")]))
            await discard(sending)
    finally:
        with suppress(BrokerUnavailable):
            async with link.scratch_channel() as channel:
                await bounded(channel.exchange_delete(name))
                await bounded(channel.queue_delete(name))


@contextmanager
def _needing(right: str) -> Iterator[None]:
    try:
        yield
    except BrokerRefused as refused:
        raise BrokerRefused(f"the login needs {right} ({refused.args[0]})") from None

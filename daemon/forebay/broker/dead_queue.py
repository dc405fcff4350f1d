"""A destination's dead-letter queue: a copy of the ledger's dead deliveries, for operators to see in RabbitMQ's UI."""

from collections.abc import Mapping, Sequence
from typing import Any

from forebay.broker import messages
from forebay.broker.channels import OutgoingMessage
from forebay.broker.link import Link, bounded
from forebay.broker.publisher import Publisher
from forebay.broker.topology import declare, declaring

SHOWN = 10_000  # the most dead deliveries that a queue shows
_GROUP_SIZE = 200


class DeadQueue:
    def __init__(self, link: Link, publisher: Publisher, name: str) -> None:
        self._link = link
        self._publisher = publisher
        self._name = name
        self._shown: set[tuple[str, int]] = set()

    async def show(self, deliveries: Sequence[Mapping[str, Any]]) -> bool:
        """Make the queue hold exactly these deliveries, given newest first. False if it has a consumer."""
        wanted = {(each["key"], each["generation"]): each for each in reversed(deliveries)}
        async with declaring(self._link, self._name) as channel:
            queue = await declare(channel, self._name)
            if queue.declaration_result.consumer_count:
                return False  # an operator is moving messages out of the queue, so try again later
            # AMQP cannot delete a single message, so to remove any, purge the queue and refill it.
            if queue.declaration_result.message_count != len(self._shown) or not self._shown <= wanted.keys():
                await bounded(queue.purge())
                self._shown.clear()
        missing = [identity for identity in wanted if identity not in self._shown]
        for start in range(0, len(missing), _GROUP_SIZE):
            group = missing[start : start + _GROUP_SIZE]
            bodies = (messages.dead_letter(wanted[each]) for each in group)
            await self._publisher.publish([OutgoingMessage(self._name, body) for body in bodies])
            self._shown.update(group)
        return True

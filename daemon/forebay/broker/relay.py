"""The relay publishes a message for each pending delivery in the ledger."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol

import structlog

from forebay.broker import messages
from forebay.broker.channels import OutgoingMessage
from forebay.broker.publisher import Publisher
from forebay.broker.topology import LADDER_S, Topology
from forebay.model.deliveries import Posting, Ticket
from forebay.model.errors import BrokerUnavailable, Unavailable
from forebay.tasks import Wakeup
from forebay.telemetry import counters

log = structlog.get_logger()

# Large groups are faster, because the broker writes to disk before each confirm. But a live lead
# that just misses a group must wait until the whole group is published.
_GROUP_SIZE = 400
# During a spike the relay slows down to leave the CPU to intake, where visitors are waiting.
# This is still enough to fill any CRM's quota.
_GROUP_SIZE_IN_A_SPIKE = 50
# Passing a message through the broker costs about as much as making its API call. So in a backlog, several deliveries
# share one message.
_BACKLOG = 50
_SHARING_A_MESSAGE = 10
_POLL_S = 0.1  # polling finds deliveries that have become due, or that another process has stored


class Source(Protocol):
    filled: Wakeup

    async def take(self, limit: int, ladder: Sequence[int]) -> list[Posting]: ...
    async def put_back(self, tickets: Sequence[Ticket]) -> None: ...


class Relay:
    def __init__(
        self, source: Source, publisher: Publisher, topology: Topology, in_a_spike: Callable[[], bool]
    ) -> None:
        self._source = source
        self._publisher = publisher
        self._topology = topology
        self._in_a_spike = in_a_spike
        self._stopping = False

    async def run(self) -> None:
        while not self._stopping:
            in_a_spike = self._in_a_spike()
            with suppress(Unavailable):
                await self._relay_group(_GROUP_SIZE_IN_A_SPIKE if in_a_spike else _GROUP_SIZE)
            await (asyncio.sleep(_POLL_S) if in_a_spike else self._source.filled.wait(_POLL_S))

    def stop(self) -> None:
        """Stop after the current group. The deliveries of an interrupted group would have to wait for the sweeper."""
        self._stopping = True

    async def _relay_group(self, size: int) -> None:
        await self._publisher.ready()
        if not (postings := await self._source.take(size, LADDER_S)):
            return
        try:
            # A queue that cannot be declared must not delay the others. The sweeper replaces its messages later.
            await self._publisher.publish(list(self._messages(postings)), skip_refused=True)
        except BrokerUnavailable as outage:
            counters.faults["publish"] += len(postings)
            log.warning("publishing failed", messages=len(postings), error=outage.args[0])
            await self._source.put_back([posting.ticket for posting in postings])

    def _messages(self, postings: Sequence[Posting]) -> Iterator[OutgoingMessage]:
        alike = defaultdict(list)
        for each in postings:
            alike[each.destination, each.lane, each.delay_s, each.ticket.generation].append(each)
        for (destination, lane, delay_s, _), members in alike.items():
            queue, exchange = self._topology.queue(destination, lane), self._topology.delay(delay_s) if delay_s else ""
            size = _SHARING_A_MESSAGE if len(members) >= _BACKLOG else 1
            for at in range(0, len(members), size):
                yield OutgoingMessage(queue, messages.work(members[at : at + size]), exchange)

"""The daemon's connections to RabbitMQ, and the objects that use them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial

from forebay.broker.dead_queue import DeadQueue
from forebay.broker.feed import Feed, Message
from forebay.broker.link import Link, Refusals, bounded
from forebay.broker.mark import Mark
from forebay.broker.prefix import Prefix
from forebay.broker.publisher import Publisher
from forebay.broker.relay import Relay, Source
from forebay.broker.topology import DEAD, LADDER_S, IdleCheck, Topology, depth
from forebay.config import settings
from forebay.model.states import Lane
from forebay.tasks import Supervisor

_FEEDS_SHARE = 0.75  # of a connection's channels; the rest are for declaring queues, and for the spool and tunnels
# Creating a queue takes the broker several disk writes. Thousands of requests at once would time out.
_OPENING_AT_ONCE = 16


class Broker:
    """Publishes and consumes on separate connections.

    When RabbitMQ is short of disk or memory it blocks any connection that publishes. On a shared
    connection, that would block the consumers' acknowledgements too. The spool publishes on a
    third, which works before the ledger has been reached.

    Each consumer needs a channel, so hundreds of destinations need further connections for consuming.
    """

    def __init__(
        self, config: settings.Broker, storage_name: Callable[[str], str], start: Callable[[Link], None]
    ) -> None:
        """`start` connects a link in the background."""
        self._config = config
        self._start = start
        self._storage_name = storage_name  # maps a destination's configured name to the name used in its queue names
        self.refusals = Refusals()
        self.consuming = Link(config, "consuming", self.refusals)
        self.publishing = Link(config, "publishing", self.refusals)
        self.spooling = Link(config, "spooling", self.refusals)
        self.topology = Topology(config.prefix)
        self.mark = Mark(self.consuming, self.publishing, self.topology.mark)
        self._opt_outs = IdleCheck(self.consuming, self.topology.opt_outs)
        self._publisher = Publisher(self.publishing, self.topology, LADDER_S)
        self._feed_links = [self.consuming]
        self._feed_numbers: dict[str, int] = {}  # queue -> its place among all the queues consumed so far
        self._opening = asyncio.Semaphore(_OPENING_AT_ONCE)
        for link in (self.consuming, self.publishing, self.spooling):
            start(link)

    async def spooled(self) -> int:
        """The number of messages in the spool's queues."""
        return await depth(self.spooling, self.topology.spool) + await depth(self.spooling, self.topology.opt_outs)

    async def has_spooled_opt_outs(self) -> bool:
        """Whether any instance has accepted an opt-out that is not in the ledger yet.

        The drain consumes the queue only until it has stored the queue's opt-outs, so a consumer means unfinished work.
        """
        return not await self._opt_outs.is_idle()

    def relay(self, outbox: Source, in_a_spike: Callable[[], bool]) -> Relay:
        return Relay(outbox, self._publisher, self.topology, in_a_spike)

    def feed(self, destination: str, lane: Lane, on_message: Callable[[Message], None]) -> Feed:
        queue = self._queue(destination, lane)
        return Feed(self._link_for(queue), queue, destination, on_message, self._opening)

    def dead_queue(self, destination: str) -> DeadQueue:
        return DeadQueue(self.consuming, self._publisher, self._queue(destination, DEAD))

    async def delete_queues(self, storage_name: str) -> None:
        async with self.consuming.scratch_channel() as channel:
            for kind in (*Lane, DEAD):
                await bounded(channel.queue_delete(self.topology.queue(storage_name, kind)))

    async def delete_everything(self, destinations: Iterable[str], prefix: Prefix) -> None:
        """Delete every queue and exchange under the prefix. `forebay drill` uses this to clean up."""
        for destination in destinations:
            await self.delete_queues(destination)
        async with self.consuming.scratch_channel() as channel:
            for name in (self.topology.spool, self.topology.opt_outs, self.topology.mark):
                await bounded(channel.queue_delete(name))
            await prefix.release(channel)
            for delay in map(self.topology.delay, LADDER_S):
                await bounded(channel.queue_delete(delay))
                await bounded(channel.exchange_delete(delay))

    def _link_for(self, queue: str) -> Link:
        if not self.consuming.is_up:
            return self.consuming
        feeds_per_link = max(int(self.consuming.most_channels * _FEEDS_SHARE), 1)
        position = self._feed_numbers.setdefault(queue, len(self._feed_numbers)) // feeds_per_link
        while len(self._feed_links) <= position:
            self._feed_links.append(Link(self._config, f"consuming {len(self._feed_links) + 1}", self.refusals))
            self._start(self._feed_links[-1])
        return self._feed_links[position]

    def _queue(self, destination: str, kind: str) -> str:
        return self.topology.queue(self._storage_name(destination), kind)


@asynccontextmanager
async def open_broker(
    config: settings.Broker,
    supervisor: Supervisor | None = None,
    prefix: Prefix | None = None,
    storage_name: Callable[[str], str] = str,
) -> AsyncIterator[Broker]:
    """Connect in the background, because intake must work while the broker is down.

    With `prefix`, each connection is used only after checking that the prefix belongs to this deployment.
    """
    keep_running, tasks = (supervisor or Supervisor()).keep_running, list[asyncio.Task[None]]()

    async def run(link: Link) -> None:
        if prefix and link is not broker.spooling:
            await prefix.identified.wait()
        await link.run(prefix.admit if prefix else None)

    def start(link: Link) -> None:
        tasks.append(asyncio.create_task(keep_running("broker", partial(run, link))))

    broker = Broker(config, storage_name, start)
    try:
        yield broker
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

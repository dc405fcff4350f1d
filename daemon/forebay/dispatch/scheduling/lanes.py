"""Holds an integration's prefetched messages, and chooses which one to deliver next."""

import asyncio
import itertools
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import structlog

from forebay.broker import Broker
from forebay.broker.feed import Feed, Message
from forebay.config.integrations import Integration
from forebay.model.deliveries import Ticket
from forebay.model.errors import BrokerUnavailable
from forebay.model.states import Lane

log = structlog.get_logger()

_LIVE, _RETRY, _BULK = Lane.LIVE, Lane.RETRY, Lane.BULK
# The order in which lanes are served, as a cycle of ten picks. Each pick goes to the first lane in its tuple that has
# work. When all lanes have work, live gets eight picks, and retry and bulk get one each.
_PICKS = [
    *[(_LIVE, _RETRY, _BULK), (_LIVE, _BULK, _RETRY)] * 2,
    (_RETRY, _LIVE, _BULK),
    *[(_LIVE, _BULK, _RETRY), (_LIVE, _RETRY, _BULK)] * 2,
    (_BULK, _LIVE, _RETRY),
]

# RabbitMQ closes a channel that leaves a message unacknowledged for too long, so consumers are closed during a long
# wait.
_LONGEST_IDLE_HOLD_S = 2
_LONGEST_HOLD_S = 600
_LARGEST_PREFETCH = 65_535  # AMQP's limit


def prefetch_for(config: Integration) -> int:
    """Prefetch enough messages to keep every slot busy, but no more than the rate allows within one timeout."""
    calls = min(max(4 * config.concurrency, 128), 2 + config.paced_per_second * (config.timeout + 1))
    # A message is held until its call ends, so the calls in flight must not use up the prefetch.
    return min(min(int(calls) * config.deliveries_per_call, 2000) + config.concurrency, _LARGEST_PREFETCH)


class Lanes:
    def __init__(
        self, broker: Broker, per_call: Mapping[str, int], prefetch: int, on_message: Callable[[], None]
    ) -> None:
        """`per_call` gives, for each destination, how many deliveries fit in one call."""
        self._broker = broker
        self._per_call = per_call
        self._queues = list(itertools.product(per_call, Lane))
        self._prefetch = prefetch
        self._on_message = on_message
        self._waiting: dict[Lane, dict[Feed, deque[Message]]] = {lane: {} for lane in Lane}
        self._picked = 0
        self._taken_in_turn: Counter[tuple[str, Lane]] = Counter()
        self.feeds: dict[tuple[str, Lane], Feed] = {}
        self.moved: list[Message] = []  # dead letters that an operator has moved to a work queue in RabbitMQ's UI
        self.failing_since: float | None = None  # set while a queue cannot be consumed although the broker is up

    def with_work(self) -> list[Lane]:
        return [lane for lane, feeds in self._waiting.items() if feeds]

    def take(self, among: Collection[Lane], may_start: Callable[[str], bool]) -> tuple[Lane, Message] | None:
        """Take the next message to deliver from one of the lanes in `among`, or return None.

        Within a lane, destinations take turns, so that one destination's backlog does not delay another.

        A turn lasts for one call's worth of deliveries. Otherwise a destination that shares a quota with an unbatched
        destination would get one delivery for each of that destination's calls, and its batches would never fill.
        """
        for lane in _PICKS[self._picked % len(_PICKS)]:
            feeds = self._waiting[lane]
            for feed in feeds if lane in among else ():
                if may_start(feed.destination):
                    message, queue = feeds[feed].popleft(), (feed.destination, lane)
                    self._taken_in_turn[queue] += 1
                    if not feeds[feed] or self._taken_in_turn[queue] == self._per_call[feed.destination]:
                        self._picked, self._taken_in_turn[queue] = self._picked + 1, 0
                        if rest := feeds.pop(feed):
                            feeds[feed] = rest
                    return lane, message
        return None

    def put(self, lane: Lane, message: Message) -> None:
        if message.feed.is_open:
            if message.queued_at is None:
                self.moved.append(message)
            elif waiting := self._waiting[lane].get(message.feed):
                waiting.append(message)
            else:
                self._waiting[lane][message.feed] = deque([message])
            self._on_message()

    def is_idle(self, destination: str, lane: Lane) -> bool:
        """Whether this queue is being consumed, and none of its messages is waiting here."""
        feed = self.feeds.get((destination, lane))
        return feed is not None and feed.is_open and feed not in self._waiting[lane]

    def hand_over(self, destination: str, lane: Lane, ticket: Ticket) -> None:
        """Accept a delivery directly from the scheduler, with no broker message.

        If the delivery is dropped here, the relay publishes it to the broker shortly afterwards.
        """
        if feed := self.feeds.get((destination, lane)):
            self.put(lane, Message(ticket, math.inf, feed, None, time.monotonic()))

    async def tend(self, closed_for: Callable[[str, Lane], float]) -> None:
        """Open consumers for the queues whose deliveries can be sent soon, and close the other consumers."""
        now = time.monotonic()
        wanted = {queue for queue in self._queues if closed_for(*queue) <= _LONGEST_IDLE_HOLD_S}
        await self._close(
            [
                queue
                for queue, feed in self.feeds.items()
                if queue not in wanted or not feed.is_open or feed.longest_held_s > _LONGEST_HOLD_S
            ]
        )
        missing = [queue for queue in self._queues if queue in wanted and queue not in self.feeds]
        errors = []
        # Feeds open in order of request. Asking for the live lane alone puts every integration's live leads first.
        for is_live in (True, False) if missing else ():
            opening = (self._open(name, lane) for name, lane in missing if (lane is _LIVE) == is_live)
            errors += [error for error in await asyncio.gather(*opening) if error]
        if not errors or not self._broker.consuming.is_up:
            self.failing_since = None
        elif self.failing_since is None:
            self.failing_since = now
            log.warning("cannot consume", error=errors[0].args[0])

    async def close(self) -> None:
        await self._close(list(self.feeds))

    async def _open(self, destination: str, lane: Lane) -> BrokerUnavailable | None:
        feed = self.feeds[destination, lane] = self._broker.feed(destination, lane, partial(self.put, lane))
        try:
            await feed.open(self._prefetch)
        except BrokerUnavailable as error:
            return error
        return None

    async def _close(self, queues: Sequence[tuple[str, Lane]]) -> None:
        if queues:
            await asyncio.gather(*(self.feeds[queue].close() for queue in queues))
            for destination, lane in queues:
                self._waiting[lane].pop(self.feeds.pop((destination, lane)), None)

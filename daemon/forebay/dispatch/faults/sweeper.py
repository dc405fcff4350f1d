"""Periodically handles expired claims, overdue deliveries and lost messages, for the integrations owned here."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

import structlog

from forebay.dispatch.dispatcher import Dispatcher
from forebay.ledger import Ledger
from forebay.ledger.queue.claims import Claims
from forebay.ledger.queue.publishing import Publications
from forebay.model.errors import BrokerUnavailable

log = structlog.get_logger()

# A message counts as lost only when messages published this much later have already been consumed.
_GRACE_S = 5
# After a database outage, allow this long for real outcomes to be recorded before expired claims are marked unclear.
_RECOVERY_S = 2


class Sweeper:
    def __init__(self, ledger: Ledger, claims: Claims, dispatchers: Mapping[str, Dispatcher]) -> None:
        self._database = ledger.steady
        self._claims = claims
        self._publications = Publications(ledger)
        self._dispatchers = dispatchers

    async def sweep(self) -> None:
        owned = {
            name: each
            for each in self._dispatchers.values()
            if not each.limiter.is_stopping
            for name in each.destinations
        }
        if self._database.answering_for_s >= _RECOVERY_S:
            await self._end_expired_claims(owned)
        await self._expire_overdue(owned)
        await self._unblock(owned)
        await self._requeue_lost(owned)

    async def _end_expired_claims(self, owned: Mapping[str, Dispatcher]) -> None:
        claims = await self._claims.expired(list(owned))
        await asyncio.gather(*(owned[claim.destination].executor.presume_unclear(claim) for claim in claims))

    async def _expire_overdue(self, owned: Mapping[str, Dispatcher]) -> None:
        """Enforce `max_age` in the ledger, because a paused or stopped destination consumes no messages."""
        max_ages = {name: _max_age_s(dispatcher, name) for name, dispatcher in owned.items()}
        if count := await self._claims.expire_overdue(max_ages):
            log.warning("deliveries expired", count=count)

    async def _unblock(self, owned: Mapping[str, Dispatcher]) -> None:
        """Retry the deliveries that wait for a missing setting, if the configuration has changed since they stopped."""
        by_digest = defaultdict(list)
        for name, dispatcher in owned.items():
            by_digest[dispatcher.context.config.digest].append(name)
        for digest, destinations in by_digest.items():
            await self._claims.unblock(destinations, digest)

    async def _requeue_lost(self, owned: Mapping[str, Dispatcher]) -> None:
        """Publish a pending delivery again if later messages in its queue have been consumed, or the queue is empty."""
        for destination, lane, oldest, now in await self._publications.suspect_queues(list(owned), _GRACE_S):
            feed = owned[destination].lanes.feeds.get((destination, lane))
            if feed and feed.is_open:
                with suppress(BrokerUnavailable):
                    lost_before = min(await feed.consumed_through(), now) - _GRACE_S
                    if oldest < lost_before:
                        count = await self._publications.requeue_lost(destination, lane, lost_before)
                        log.warning("lost messages requeued", destination=destination, lane=lane, count=count)


def _max_age_s(dispatcher: Dispatcher, destination: str) -> float:
    """The age at which a delivery expires. Time outside the destination's `hours` does not count."""
    settings, zone, now = (
        dispatcher.destinations[destination],
        dispatcher.context.config.server.time_zone,
        time.time(),
    )
    return min(settings.hours.elapsed_s(settings.max_age, now, zone), now) if settings.hours else settings.max_age

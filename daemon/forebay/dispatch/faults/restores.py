"""Detects that the database was restored from a backup, before deliveries that it has forgotten are sent again."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from forebay.broker import Broker
from forebay.broker.link import BrokerRefused
from forebay.ledger import Ledger
from forebay.ledger.cluster.deployment import Deployment
from forebay.ledger.cluster.restores import History
from forebay.ledger.queue.claims import Claims
from forebay.model.errors import Unavailable
from forebay.tasks import repeat

log = structlog.get_logger()

_RETRY_S = 0.1
_MARK_EVERY_S = 0.5
_CHECK_GAP_S = 1  # deliveries may continue for this long after the last check that succeeded before an outage


class RestoreWatch:
    def __init__(self, ledger: Ledger, broker: Broker, claims: Claims) -> None:
        self._ledger = ledger
        self._history = History(ledger)
        self._broker = broker
        self._claims = claims
        self._claims_counted = 0
        self._is_mark_behind = False
        self._started_at = self._quiet_since = time.monotonic()
        self.has_read_mark = asyncio.Event()  # this instance consumes no message until then

    async def check(self) -> None:
        """Check whether the database has been restored from a backup. Call this before taking or renewing leases."""
        known, state = self._claims.position, await self._history.state()
        if state.is_from_dump or state.position < known:
            await self._examine(self._remembered_position, self._quiet_since)
        self._claims.position = max(self._claims.position, state.position)
        self._quiet_since = time.monotonic() + _CHECK_GAP_S

    async def run(self) -> None:
        """Compare the ledger with the mark in RabbitMQ once, and then keep the mark up to date."""
        while not self.has_read_mark.is_set():
            with suppress(Unavailable):
                if self._broker.consuming.is_up:
                    await self._examine(self._marked_position, self._started_at)
                    self.has_read_mark.set()
            await asyncio.sleep(_RETRY_S)
        await repeat(self.record_work, _MARK_EVERY_S)

    async def record_work(self, *, is_stopping: bool = False) -> None:
        """Raise the position (the counter that reveals a restore) if deliveries have been claimed.

        The ledger is updated before the copy in RabbitMQ, so that the copy is never ahead.
        """
        claims = self._claims.made
        has_worked = claims > self._claims_counted
        if (has_worked or is_stopping) and (
            position := await self._history.advance(
                self._claims.position, has_worked=has_worked, is_stopping=is_stopping
            )
        ):
            self._claims.position, self._claims_counted = max(self._claims.position, position), claims
            self._is_mark_behind |= has_worked
        if self._is_mark_behind:
            await self._broker.mark.write(Deployment(self._ledger).id, self._claims.position)
            self._is_mark_behind = False

    async def _remembered_position(self) -> int:
        return self._claims.position

    async def _marked_position(self) -> int:
        with suppress(BrokerRefused):  # `status` reports the refusal, which must not stop deliveries
            return await self._broker.mark.read(Deployment(self._ledger).id)
        return 0

    async def _examine(self, known_position: Callable[[], Awaitable[int]], quiet_since: float) -> None:
        verdict = await self._history.examine(known_position, lambda: time.monotonic() - quiet_since)
        self._claims.position = max(self._claims.position, verdict.position)
        if verdict.evidence:
            log.warning("database restored", evidence=verdict.evidence, made_unclear=verdict.made_unclear)

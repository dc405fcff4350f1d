"""Whether PostgreSQL takes posts and whether the spool does, as this instance last found."""

import asyncio
import time
from collections.abc import Callable

import structlog

from forebay.ledger import Ledger
from forebay.ledger.db.rights import try_writing
from forebay.ledger.submissions.store import QUICKLY_S
from forebay.model.errors import BrokerAway, ForebayError, LedgerAway, LedgerFault
from forebay.spool.queue import SpoolQueue

log = structlog.get_logger()

_SLOW_S = 2 * QUICKLY_S  # a trial this slow is a fault, and only one within QUICKLY_S ends it
_CALM_S = 3  # an outage is over after this long without a fault
_IDLE_LOOK_S = 5


class Watch:
    def __init__(self, ledger: Ledger, queue: SpoolQueue, on_calm: Callable[[], None]) -> None:
        self._ledger = ledger
        self._queue = queue
        self._on_calm = on_calm
        self._last_fault_at = 0.0
        self._looked_at = -float("inf")
        self._spool_works = True
        self.fault: str | None = None  # while there is one, posts go straight to the spool
        self.outage_since: float | None = None
        self.waiting = 0  # messages in the spool that no instance has taken
        if not ledger.keys.are_known:
            self.note_fault(LedgerAway("it has not been reached since this instance started"))

    @property
    def can_spool(self) -> bool:
        return self._queue.is_connected and self._spool_works

    def note_fault(self, error: ForebayError) -> None:
        self.fault, self._last_fault_at = error.args[0], time.monotonic()
        if self.outage_since is None:
            self.outage_since = self._last_fault_at
            log.warning("spooling posts", error=self.fault)

    async def try_database(self) -> None:
        """A server that is read-only or locked still answers, so this tries a write."""
        if not self._ledger.keys.are_known:
            return
        began = time.monotonic()
        slow = asyncio.get_running_loop().call_later(_SLOW_S, self.note_fault, LedgerAway("no answer in time"))
        try:
            await try_writing(self._ledger.steady)
        except (LedgerAway, LedgerFault) as error:
            self.note_fault(error)
            return
        finally:
            slow.cancel()
        if time.monotonic() - began < QUICKLY_S:
            self.fault = None
        if not self.fault and self.outage_since and time.monotonic() - self._last_fault_at > _CALM_S:
            self.outage_since = None
            log.info("no longer spooling posts")

    async def try_spool(self) -> None:
        is_idle = self._spool_works and not self.outage_since and not self.waiting
        if (is_idle and time.monotonic() - self._looked_at < _IDLE_LOOK_S) or not self._queue.is_connected:
            return
        self._looked_at = time.monotonic()
        try:
            self.waiting, self._spool_works = await self._queue.waiting(), True
        except BrokerAway:
            self._spool_works = False
            return
        if is_idle and not self.outage_since and not self.waiting:
            self._on_calm()

"""The health checks of PostgreSQL and of the spool, which decide where this instance stores posts."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from forebay.ledger import Ledger
from forebay.ledger.db.database import UpgradePending
from forebay.ledger.db.rights import try_writing
from forebay.ledger.queue.spool_hold import SpoolHold
from forebay.ledger.submissions.store import QUICKLY_S
from forebay.model.errors import BrokerUnavailable, ForebayError, LedgerFault, LedgerUnavailable
from forebay.spool.queue import SpoolQueues

log = structlog.get_logger()

_SLOW_S = 2 * QUICKLY_S  # a trial write this slow starts a fault, which ends only when one takes under QUICKLY_S
_FIRST_LOOK_S = 2  # a broker that is this slow to count the spool's messages does not delay the start any longer
_CALM_S = 3  # an outage counts as over after this many seconds without a fault
# While all is well, the checks run only this often.
_IDLE_DATABASE_CHECK_S = 2
_IDLE_SPOOL_CHECK_S = 5
# A small row may still fit into an existing page of a full disk. So during an outage, the trial write needs new pages.
_TRIAL_BYTES_IN_AN_OUTAGE = 32 << 10


class Watch:
    def __init__(self, ledger: Ledger, queues: SpoolQueues, on_calm: Callable[[], None]) -> None:
        """`on_calm` is called whenever there is no outage and the spool is found empty."""
        self._ledger = ledger
        self._queues = queues
        self._queue = queues.posts
        self._on_calm = on_calm
        self._last_fault_at = 0.0
        self._database_checked_at = self._spool_checked_at = -math.inf
        self._spool_works = True
        self.fault: str | None = None  # while there is a fault, posts go straight to the spool
        self.is_writable = True  # writes succeed, even if they are too slow for a visitor to wait for
        self.slow_writes = 0  # trial writes in a row that were slow but succeeded
        self.outage_since: float | None = None
        self.waiting = 0  # messages in the spool that no instance has taken
        if error := ledger.steady.blocked_by:
            self.note_fault(error)

    @property
    def can_spool(self) -> bool:
        return self._queue.is_connected and self._spool_works

    @property
    def upgrade_state(self) -> str | None:
        """What an upgrade is doing, if that is why this instance does not use the database."""
        error = self._ledger.steady.blocked_by
        return error.args[0] if isinstance(error, UpgradePending) else None

    def note_fault(self, error: ForebayError) -> None:
        self.fault, self.is_writable, self._last_fault_at = error.args[0], False, time.monotonic()
        self.slow_writes = 0
        if self.outage_since is None:
            self.outage_since = self._last_fault_at
            log.warning("spooling posts", error=self.fault)

    async def try_database(self) -> None:
        """Check PostgreSQL with a trial write, because a read-only, locked or full server still answers queries."""
        began = time.monotonic()
        if not self.outage_since and began - self._database_checked_at < _IDLE_DATABASE_CHECK_S:
            return
        self._database_checked_at = began
        slow = asyncio.get_running_loop().call_later(_SLOW_S, self._note_slow)
        try:
            await try_writing(self._ledger.steady, _TRIAL_BYTES_IN_AN_OUTAGE if self.outage_since else 0)
        except (LedgerUnavailable, LedgerFault) as error:
            self.note_fault(error)
            return
        finally:
            slow.cancel()
        is_quick = time.monotonic() - began < QUICKLY_S
        if is_quick and self.fault and not await self._begin_hold():
            return
        self.is_writable, self.slow_writes = True, 0 if is_quick else self.slow_writes + 1
        if is_quick:
            self.fault = None
        else:
            self._last_fault_at = time.monotonic()
        if not self.fault and self.outage_since and time.monotonic() - self._last_fault_at > _CALM_S:
            self.outage_since = None
            log.info("no longer spooling posts")

    async def hold_for_earlier_posts(self) -> None:
        """If the spool may hold posts, make newer order-sensitive deliveries wait for those posts.

        Call this before accepting the first post, because a previous process may have left posts in the spool. The
        broker does not count the posts that a consumer holds, even if that consumer's process has died.
        """
        with suppress(BrokerUnavailable, TimeoutError):
            if self.fault or not any(await asyncio.wait_for(self._queue.counts(), _FIRST_LOOK_S)):
                return
        await self._begin_hold()

    async def hold_if_spooling(self) -> None:
        """Call this before storing a batch. Batches are not spooled, so one may be stored before a fault has ended."""
        if self.fault:
            await SpoolHold(self._ledger).begin()

    async def _begin_hold(self) -> bool:
        """Make order-sensitive deliveries wait for the spool's posts. Returns False if the database write failed.

        Until this has succeeded, a post that is stored directly could be delivered before older spooled posts.
        """
        try:
            await SpoolHold(self._ledger).begin()
        except (LedgerUnavailable, LedgerFault) as error:
            self.note_fault(error)
            return False
        return True

    def _note_slow(self) -> None:
        if not self.fault:
            self.note_fault(LedgerUnavailable("no answer in time"))

    async def try_spool(self) -> None:
        is_idle = self._spool_works and not self.outage_since and not self.waiting
        if (
            is_idle and time.monotonic() - self._spool_checked_at < _IDLE_SPOOL_CHECK_S
        ) or not self._queue.is_connected:
            return
        self._spool_checked_at = time.monotonic()
        try:
            self.waiting, self._spool_works = sum([await each.waiting() for each in self._queues]), True
        except BrokerUnavailable:
            self._spool_works = False
            return
        if is_idle and not self.outage_since and not self.waiting:
            self._on_calm()

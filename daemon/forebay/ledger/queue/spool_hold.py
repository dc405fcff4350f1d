"""The hold that keeps newer posts from overtaking older posts that are still in the spool.

A hold begins when an instance returns to storing posts directly, when the drain stores a spooled post, and when
PostgreSQL restarts. While it lasts, order-sensitive deliveries wait unless they were received before `stored_until`.
"""

from datetime import datetime

from forebay.ledger import Ledger

# A post may wait a second for PostgreSQL before it is spooled, so the spool is in order of receipt only to within this.
_DISORDER = "interval '2 seconds'"
# A hold lapses if the drain makes no progress for this long, so that an unusable spool cannot stop deliveries.
_LAPSE = "interval '1 minute'"

_IS_ACTIVE = f"greatest(needed_at, pg_postmaster_start_time()) > greatest(ended_at, now() - {_LAPSE})"

# The time of receipt after which order-sensitive deliveries must wait. Null if there is no hold.
HELD_AFTER = f"(select stored_until from spool_hold where {_IS_ACTIVE})"

_ADVANCE = f"stored_until = greatest(stored_until, $1::timestamptz - {_DISORDER})"
_FOUND_EMPTY = f"""
    update spool_hold set {_ADVANCE}, ended_at = case when needed_at < $1 - {_DISORDER} then $1 else ended_at end
"""


class SpoolHold:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared

    async def begin(self) -> None:
        await self._database.fetch("update spool_hold set needed_at = clock_timestamp()")

    async def is_active(self) -> bool:
        return bool(await self._database.value(f"select {HELD_AFTER} is not null"))

    async def note_stored(self, newest_received_at: datetime) -> None:
        await self._database.fetch(
            f"update spool_hold set needed_at = clock_timestamp(), {_ADVANCE}", newest_received_at
        )

    async def note_empty(self, looked_after: datetime) -> None:
        """Record that the spool was found empty at some moment after `looked_after`, by the database's clock."""
        await self._database.fetch(_FOUND_EMPTY, looked_after)

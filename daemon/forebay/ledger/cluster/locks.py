"""Locks that expire after a set time, so that only one instance does each piece of periodic work."""

from datetime import datetime

from forebay.ledger import Ledger
from forebay.tasks import Action

_TAKE = """
    insert into timed_lock values ($1, now())
    on conflict (name) do update set taken_at = now()
        where timed_lock.taken_at <= now() - $2 * interval '1 second' or timed_lock.taken_at = $3
    returning taken_at
"""


class Locks:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared

    async def run_if_free(self, name: str, action: Action, for_s: float) -> None:
        """Run `action`, unless any instance has taken this lock within the last `for_s` seconds."""
        if await self.take(name, for_s):
            await action()

    async def take(self, name: str, for_s: float, held_since: datetime | None = None) -> datetime | None:
        """Take the lock for `for_s` seconds. Returns the time when it was taken, or None if someone else holds it.

        To keep the lock, call again before it expires, and pass the previous result as `held_since`.
        """
        taken_at: datetime | None = await self._database.value(_TAKE, name, for_s, held_since)
        return taken_at

"""Timed locks, so that periodic work is done by one instance and not by each."""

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
        """Does nothing if any instance has taken this lock within the last `for_s`."""
        if await self.take(name, for_s):
            await action()

    async def take(self, name: str, for_s: float, held_since: datetime | None = None) -> datetime | None:
        """None if it is another's. To keep the lock, pass the result as `held_since` before `for_s` is over."""
        taken_at: datetime | None = await self._database.value(_TAKE, name, for_s, held_since)
        return taken_at

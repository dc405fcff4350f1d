"""The facts that show whether the ledger has gone back in time, and so has forgotten deliveries that it made.

- Loading a dump inserts every row anew, which changes the row's `xmin`. A restart, a crash, a failover, `pg_upgrade`
  and `vacuum full` all keep `xmin`. The dump was taken while a daemon ran if it lists an instance that had not stopped.
- `position` rises after deliveries have been claimed. Instances remember it and RabbitMQ keeps a copy, so a position
  lower than theirs means that work has been forgotten, whatever the kind of restore.
"""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.queue import transitions
from forebay.ledger.queue.bulk import STOP_AFTER_RESTORE

_LONG_S = 3600  # the time limit for a statement that changes a whole backlog
_STAMP = "written_by = pg_current_xact_id()::xid"

_READ = """
    select position, xmin <> written_by, exists (select from instance where seen_at > stopped_at) from ledger_history
"""

# Raises the position. After a restore that has not been handled yet, it changes nothing, because that would destroy the
# evidence of the restore.
_ADVANCE = f"""
    update ledger_history
    set position = position + $2, stopped_at = case when $3 then now() else stopped_at end, {_STAMP}
    where xmin = written_by and position >= $1
    returning position
"""

_ACCEPT = f"""
    update ledger_history set position = $1, {_STAMP},
        restored_at = case when $2::bigint > 0 then now() else restored_at end,
        made_unclear = case when $2 > 0 then $2 else made_unclear end
"""


class State(NamedTuple):
    position: int
    is_from_dump: bool
    lists_running_instance: bool


class Verdict(NamedTuple):
    position: int
    evidence: str | None  # what shows that the ledger may have forgotten deliveries; None if nothing does
    made_unclear: int


class History:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    async def state(self) -> State:
        [row] = await self._ledger.steady.fetch(_READ)
        return State(*row)

    async def advance(self, known: int, *, has_worked: bool, is_stopping: bool) -> int | None:
        """Raise the ledger's position if `has_worked`, and return the position.

        Returns None if the ledger has been restored since it had the position `known`.
        """
        position: int | None = await self._ledger.shared.value(_ADVANCE, known, int(has_worked), is_stopping)
        return position

    async def examine(self, known_position: Callable[[], Awaitable[int]], quiet_s: Callable[[], float]) -> Verdict:
        """If the ledger has been restored, mark the deliveries that may have been sent since as unclear.

        `known_position` is called by one instance at a time. `quiet_s` gives how long ago any forgotten work must have
        ended. A delivery that was stored or fell due after that cannot have been sent.
        """
        async with self._ledger.shared.transaction(timeout_s=_LONG_S) as connection:
            [row] = await connection.fetch(f"{_READ} for update")
            state, known = State(*row), await known_position()
            evidence, made_unclear = _evidence(state, known), 0
            if evidence:
                made_unclear = int((await connection.execute(transitions.DOUBT_RESTORED, quiet_s())).split()[-1])
                await connection.execute(STOP_AFTER_RESTORE)
            if evidence or state.is_from_dump:
                await connection.execute(_ACCEPT, max(state.position, known), made_unclear)
        self._ledger.queued.ring()
        return Verdict(max(state.position, known), evidence, made_unclear)

    async def recent_restore(self) -> tuple[datetime, int] | None:
        """When a restore within the last day made deliveries unclear, and how many."""
        sql = "select restored_at, made_unclear from ledger_history where restored_at > now() - interval '1 day'"
        return next(((at, number) for at, number in await self._ledger.shared.fetch(sql)), None)


def _evidence(state: State, known_position: int) -> str | None:
    if state.position < known_position:
        return "deliveries were attempted after the state that the database now holds"
    if state.is_from_dump and state.lists_running_instance:
        return "the dump was taken while an instance was running, or after one was killed"
    return None

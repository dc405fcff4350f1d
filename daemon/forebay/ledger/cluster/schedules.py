"""Tracks which instance runs a schedule, and which of its ticks (scheduled times) are done.

All times come from the database's clock.
"""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any, NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.db.database import Connection

CLAIM_S = 15

_ENROL = "insert into schedule (name) values ($1) on conflict do nothing"
_LOOK = """
    select now(), done_until, paused, requested_at, last_tick, last_batch_id::text, failure, cron,
        coalesce(timezone, 'UTC'), (select intake from batch where id = last_batch_id)
    from schedule where name = $1
"""
# A requested run sets `done_until` itself, and the command that requested it is waiting for that change.
_SET_TIMETABLE = """
    update schedule set cron = $2, timezone = $3,
        done_until = case when $4 and requested_at is null then greatest(done_until, now()) else done_until end
    where name = $1 and (cron, timezone) is distinct from ($2, $3)
"""
_CLAIM = f"""
    update schedule set claim = $3, claimed_until = now() + interval '{CLAIM_S} seconds'
    where name = $1 and done_until = $2 and claimed_until < now() and (not paused or requested_at is not null)
    returning now()
"""
_HOLD = "update schedule set claimed_until = now() + $3 * interval '1 second' where name = $1 and claim = $2"
_FAIL = """
    update schedule set claim = null, claimed_until = now() + $3 * interval '1 second', failure = $4
    where name = $1 and claim = $2
"""
_FINISH = """
    update schedule set done_until = greatest(done_until, $3), claim = null, claimed_until = 'epoch', failure = null,
        requested_at = case when requested_at > $3 then requested_at end
    where name = $1 and claim = $2
    returning true
"""
_RECORD = "update schedule set last_tick = $2, last_batch_id = $3 where name = $1"
# A request to run now ends the backoff after a failed run, but does not interrupt a run that is in progress.
_REQUEST = """
    update schedule set requested_at = now(), failure = null,
        claimed_until = case when claim is null then 'epoch' else claimed_until end
    where name = $1
    returning requested_at
"""
# Clearing the claim stops a run that is in progress from storing its items.
_PAUSE = """
    update schedule set paused = true, requested_at = null, claim = null, claimed_until = 'epoch', failure = null
    where name = $1 and (not paused or requested_at is not null)
    returning true
"""
_RESUME = """
    update schedule set paused = false, done_until = case when requested_at is null then now() else done_until end
    where name = $1 and paused
    returning true
"""


class ScheduleState(NamedTuple):
    now: datetime
    done_until: datetime  # every tick up to this time has been run or skipped
    paused: bool
    requested_at: datetime | None
    last_tick: datetime | None
    last_batch_id: str | None
    failure: str | None
    cron: str | None  # None until an instance has recorded the schedule's timetable
    timezone: str
    last_intake: dict[str, Any] | None  # what became of the last run's items; see model/batches.py


class Run(NamedTuple):
    """One instance's claim to run every tick of a schedule up to `began_at`."""

    schedule: str
    token: int
    began_at: datetime


class Ticks:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared

    async def look(self, schedule: str) -> ScheduleState:
        """Return the schedule's state, creating it if necessary. A new schedule has no missed ticks."""
        while not (rows := await self._database.fetch(_LOOK, schedule)):
            await self._database.fetch(_ENROL, schedule)
        return ScheduleState(*rows[0])

    async def set_timetable(self, schedule: str, cron: str, timezone: str, *, skip_past_ticks: bool) -> None:
        await self._database.fetch(_SET_TIMETABLE, schedule, cron, timezone, skip_past_ticks)

    async def claim(self, schedule: str, done_until: datetime) -> Run | None:
        token = secrets.randbits(63)
        began_at = await self._database.value(_CLAIM, schedule, done_until, token)
        return Run(schedule, token, began_at) if began_at else None

    async def hold(self, run: Run, for_s: float = CLAIM_S) -> None:
        """Extend the run's claim, so that no other run of the schedule starts for `for_s` seconds."""
        await self._database.fetch(_HOLD, run.schedule, run.token, for_s)

    async def fail(self, run: Run, cause: str, retry_in_s: float) -> None:
        await self._database.fetch(_FAIL, run.schedule, run.token, retry_in_s, cause)

    async def request(self, schedule: str) -> datetime:
        """Request a run now. The run has finished once `done_until` reaches the returned time."""
        requested_at: datetime = await self._database.value(_REQUEST, schedule)
        return requested_at

    async def pause(self, schedule: str) -> bool:
        """Pause the schedule. Returns False if it was already paused."""
        return bool(await self._database.value(_PAUSE, schedule))

    async def resume(self, schedule: str) -> bool:
        """Resume the schedule, skipping the ticks that came during the pause. Return whether it was paused."""
        return bool(await self._database.value(_RESUME, schedule))

    @staticmethod
    async def record(transaction: Connection, run: Run, tick: datetime, batch_id: str | None) -> None:
        await transaction.execute(_RECORD, run.schedule, tick, batch_id)

    @asynccontextmanager
    async def finishing(self, run: Run) -> AsyncIterator[Connection | None]:
        """Open a transaction that marks the run's ticks as done. Yields None if another run has taken over."""
        async with self._database.transaction(timeout_s=600) as connection:
            yield connection if await connection.fetchval(_FINISH, *run) else None

"""Deletes data whose retention period has passed, a few rows at a time."""

import time
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta

from forebay.config.operations import Retention
from forebay.ledger import Ledger
from forebay.ledger.db.paging import pages
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.payloads import delete_attached_data
from forebay.model.ids import id_at

_PAGE_SIZE = 500

QUARANTINE = "the quarantine"  # takes the place of a destination's name in the `expiring` alert

# Whether an undelivered submission may be deleted. `place` is its destination or the quarantine, and `since` is the
# time when it got there. If $3 is a warning period, an alert that counted the submission must have been sent at least
# that long ago.
_MAY_BE_DELETED = """
    {since} < now() - $2::interval and ($3::interval is null or (
        select true from expiry_warning
        where place = {place} and raised_at > {since} + $2 - $3 and sent_at <= now() - $3 limit 1
    ) is true)
"""

# $1 and $2 are the retention periods for ended and for dead deliveries. A submission with no deliveries is in
# quarantine, or belongs to a form with no destinations. A submission that was marked as spam must meet both conditions.
_IS_EXPIRED = f"""
    coalesce(
        (select bool_and(case state when 'dead' then {_MAY_BE_DELETED.format(since="finished_at", place="destination")}
                         else (finished_at < now() - $1::interval) is true end)
         from delivery where submission_id = s.id),
        s.quarantine is not null or s.received_at < now() - $1
    ) and (s.quarantine is null or {_MAY_BE_DELETED.format(since="s.received_at", place=f"'{QUARANTINE}'")})
"""

# An id begins with its creation time, so the bound $4 skips the submissions that are too recent.
_PAGE = f"select id::text, {_IS_EXPIRED} from submission s where id < $4 and id > $5 order by s.id limit {_PAGE_SIZE}"

LOCK_WITH_DELIVERIES = """
    select (select count(*) from (select from submission where id = any ($1::uuid[]) for update) as s),
        (select count(*) from (select from delivery where submission_id = any ($1) for update) as d)
"""


def delete_submissions(where: str) -> str:
    """Return SQL that deletes the matching submissions with all their data, and returns their ids.

    The totals do not fall; the `purged.*` counters record how many rows were deleted. The exception is `dead`, which
    counts the deliveries that can be replayed. These changes are backdated, so that they do not appear in any rate.
    """
    return f"""
    with submissions as (
        delete from submission s where {where} returning id, form
    ), deliveries as (
        {transitions.delete("select id from submissions")}
    ), attempts as (
        delete from attempt where key = any (array(select key from deliveries))
    ), steps as (
        delete from step where key = any (array(select key from deliveries))
    ), {delete_attached_data("submissions")}, counted as (
        insert into tally_change (at, name, counter, n)
        select 'epoch', name, counter, sum(n) from (
            select form, 'purged.received', 1 from submissions
            union all select destination, 'purged.' || replace(state::text, 'dead', 'cancelled'), 1 from deliveries
            union all select destination, 'dead', -1 from deliveries where state = 'dead'
            union all select destination, 'cancelled', 1 from deliveries where state = 'dead'
        ) as changes (name, counter, n)
        group by name, counter
    )
    select id::text from submissions
    """


_PURGE = delete_submissions(f"id = any ($4::uuid[]) and {_IS_EXPIRED}")

# Deletes the aliases of submissions that identify no person. A person's aliases outlive their submissions, as CRM state
# does.
_PURGE_ALIASES = "delete from person_alias where person = any ($1::bytea[])"

_PURGE_BATCHES = f"""
    with page as (select id from batch where id < $1 and id > $2 order by id limit {_PAGE_SIZE}), emptied as (
        delete from batch b
        where id = any (array(select id from page))
            and (select true from submission where batch_id = b.id limit 1) is null
    )
    select id::text from page order by page.id desc limit 1
"""

_PURGE_AUDIT = f"""
    with entries as (
        delete from audit where at = any (array(
            select at from audit where at < now() - $1 * interval '1 second' order by at limit {_PAGE_SIZE}
        ))
        returning id
    ), scopes as (
        delete from audit_scope where entry_id = any (array(select id from entries))
    )
    select from entries
"""

_PURGE_BULK_OPERATIONS = "delete from bulk_operation where id < $1 and ended_at is not null"

_DEAD_FOR = """
    select q.destination, (
        select count(*) from delivery
        where state = 'dead' and destination = q.destination and finished_at < now() - $2 * interval '1 second'
    )
    from unnest($1::text[]) as q (destination)
"""

_QUARANTINED = """
    with held as not materialized (select received_at, quarantine from submission where quarantine is not null)
    select (select count(*) from held where received_at > now() - $1 * interval '1 second' and quarantine <> 'spam'),
        (select count(*) from held where received_at < now() - $2 * interval '1 second')
"""


class Purge:
    def __init__(self, ledger: Ledger, settings: Retention) -> None:
        self._database = ledger.shared
        self._destinations = ledger.names.destinations
        self._keys = ledger.keys
        self._settings = settings

    async def steps(self) -> AsyncIterator[int]:
        """Make one pass over the ledger. Yields the number of deleted submissions after each page."""
        kept = self._settings
        warning = timedelta(seconds=kept.warning) if kept.waits_for_alert else None
        periods = timedelta(seconds=kept.ended), timedelta(seconds=kept.dead), warning
        before = id_at(time.time() - self._settings.ended)
        async for rows in pages(self._database, _PAGE, *periods, before):
            expired = [submission_id for submission_id, is_expired in rows if is_expired]
            yield await self._purge(expired, periods) if expired else 0
        async for _ in pages(self._database, _PURGE_BATCHES, before):
            yield 0
        await self._database.fetch(_PURGE_BULK_OPERATIONS, id_at(time.time() - self._settings.audit))
        while await self._database.fetch(_PURGE_AUDIT, self._settings.audit):
            yield 0

    async def dead_soon_gone(self, destinations: Sequence[str]) -> dict[str, int]:
        stored = self._destinations.all_stored(destinations)
        return self._destinations.by_name(await self._database.fetch(_DEAD_FOR, stored, self._warned_after_s))

    async def quarantined(self, recent_s: float) -> tuple[int, int]:
        """How many submissions were quarantined on arrival recently, and how many will soon be deleted."""
        [(recent, soon_gone)] = await self._database.fetch(_QUARANTINED, recent_s, self._warned_after_s)
        return recent, soon_gone

    @property
    def _warned_after_s(self) -> float:
        return self._settings.dead - self._settings.warning

    async def _purge(self, ids: Sequence[str], periods: Sequence[timedelta | None]) -> int:
        """Delete the expired submissions among `ids`.

        Expiry is checked again under a lock, because an operator may just have replayed or released a submission.
        """
        async with self._database.transaction() as connection:
            await connection.execute(LOCK_WITH_DELIVERIES, ids)
            purged = await connection.fetch(_PURGE, *periods, ids)
            await connection.execute(_PURGE_ALIASES, [self._keys.submission(row[0]) for row in purged])
        return len(purged)

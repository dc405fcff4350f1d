"""Erasing a person. Each submission leaves an empty row, so that its idempotency key still stops a repeat."""

from collections.abc import Sequence
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.people.identities import FOUND_BY
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.selection import IS_LEAD

_BEGIN = "insert into erasure values ($1) on conflict (person) do update set asked_at = now() returning 1"
_LOCK = "select 1 from erasure where person = $1 for update"

# For their posts that are still in the spool, and their leads that are still to be fetched.
# A trigger remembers `person` itself, also for the previous release.
_REMEMBER = """
    insert into past_erasure select distinct unnest($1::bytea[]), now()
    on conflict (person) do update set asked_at = excluded.asked_at
"""

# All that was found is filed under one hash, by which any instance can finish the erasure.
_GATHER = f"""
    with sync_states as (
        delete from memo where person = any ($1) and person <> $3
    ), consents as (
        delete from consent_log where person = any ($1) and person <> $3 and kind = 'consent'
    )
    update submission set person = $3
    where id = any (array({FOUND_BY})) and (person is distinct from $3 and received_at <= now()) is true
"""

_THEIRS = """
    select id from submission
    where person = $1 and received_at <= (select asked_at from erasure where person = $1)
"""

# An opt-out that is on its way to a CRM needs the address until it has arrived.
_EMPTY = f"""
    with emptied as (
        update submission s set payload = '', quarantine = null
        where id = any (array({_THEIRS})) and ({IS_LEAD} or (
            select bool_and(finished_at is not null) from delivery where submission_id = s.id
        ))
        returning id
    )
    delete from upload where submission_id = any (array(select id from emptied))
"""

_CANCEL = transitions.cancel_erased(f"{_THEIRS} and payload = ''")

_DELIVERIES = f"""
    select destination, state::text,
        doubt_since is not null or exists (select from attempt where key = d.key and outcome = 'resent'),
        s.payload = '', {IS_LEAD}
    from submission s, lateral (select * from delivery where submission_id = s.id offset 0) as d
    where s.id = any (array({_THEIRS}))
"""

# The opt-out, and the record of it, stay.
_FINISH = f"""
    with unlinked as (
        update submission set person = null where id = any (array({_THEIRS}))
    ), sync_states as (
        delete from memo where person = $1
    ), consents as (
        delete from consent_log where person = $1 and kind = 'consent'
    )
    delete from erasure where person = $1
"""


class PersonsDelivery(NamedTuple):
    """One of the person's deliveries."""

    destination: str
    state: str
    in_doubt: bool  # it may have arrived, whatever its state
    emptied: bool
    is_lead: bool


class Erasure:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._destinations = ledger.names.destinations

    async def unfinished(self) -> list[bytes]:
        return [row[0] for row in await self._database.fetch("select person from erasure")]

    async def begin(self, person: bytes, hashes: Sequence[bytes], ids: Sequence[str]) -> None:
        """`person` then stands for the submissions with these hashes or ids. `advance` in the same transaction."""
        await self._database.fetch(_BEGIN, person)
        await self._database.fetch(_REMEMBER, hashes)
        await self._database.fetch(_GATHER, hashes, ids, person)

    async def advance(self, person: bytes) -> tuple[int, list[PersonsDelivery]]:
        """Erase all that can be now. Returns how many deliveries that cancelled, and how each stands."""
        async with self._database.transaction() as connection:
            if not await connection.fetch(_LOCK, person):
                return 0, []  # someone else has finished it
            await connection.execute(_EMPTY, person)
            cancelled = len(await connection.fetch(_CANCEL, person))
            rows = await connection.fetch(_DELIVERIES, person)
            deliveries = [PersonsDelivery(self._destinations.configured(name), *rest) for name, *rest in rows]
            if all(each.emptied and each.state in ("delivered", "cancelled") for each in deliveries):
                for statement in (*transitions.forget_what_came_back(_THEIRS), _FINISH):
                    await connection.execute(statement, person)
        return cancelled, deliveries

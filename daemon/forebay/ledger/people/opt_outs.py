"""Opt-outs and opt-ins, and which CRMs each opt-out has reached."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.selection import IS_LEAD
from forebay.model.contacts import ConsentStatus, OptOut
from forebay.model.states import State

_PATIENCE_S = 5

_STATUSES = """
    select person, lifted_at is null, shown_by
    from unnest($1::bytea[]) as q (wanted), lateral (select * from opt_out where person = wanted limit 1) as o
"""

# An opt-out is stored under the hash of each spelling of the e-mail address, because old rows may have any of those
# hashes. After an opt-in, a CRM still shows the old opt-out. So a CRM's report counts only if it describes a new
# opt-out. An opt-out that was spooled at the time $5 does not undo a later opt-in.
_OPT_OUT = """
    with changed as (
        insert into opt_out as o (person) select distinct unnest($4::bytea[]) order by 1
        on conflict (person) do update set lifted_at = null, synced = false, shown_by = '{}'
            where o.lifted_at is not null and ($3::timestamptz > o.lifted_at or $2 <> all (o.shown_by))
                and o.lifted_at < coalesce($5::timestamptz, 'infinity')
        returning person
    )
    insert into consent_log (person, kind, source, at)
    select $1, 'opt_out', $2, coalesce($5, now()) from changed limit 1 returning true
"""

_OPT_IN = """
    with changed as (
        update opt_out set lifted_at = now() where person = any ($3) and lifted_at is null returning person
    )
    insert into consent_log (person, kind, source) select $1, 'opt_in', $2 from changed limit 1 returning true
"""

_SHOW = "update opt_out set shown_by = shown_by || $2::text where person = any ($1) and $2 <> all (shown_by)"
_UNSHOW = "update opt_out set shown_by = array_remove(shown_by, $2) where person = any ($1)"

# The row stays locked until the transaction ends, so that two reports cannot both send the opt-out.
_BEGIN_SYNC = """
    update opt_out set synced = true where person = any ($1) and lifted_at is null and ($2 or not synced)
    returning shown_by, array(select scope from contact where person = any ($1)), array(
        select d.destination
        from submission s, lateral (select * from delivery where submission_id = s.id offset 0) as d
        where s.person = any ($1) and d.state = 'sending'
    )
"""

# The deliveries of the current opt-out. Deliveries from before the last opt-in belong to an earlier opt-out.
_DELIVERIES = f"""
    select d.key::text, d.destination, d.state::text
    from submission s, lateral (select * from delivery where submission_id = s.id offset 0) as d
    where s.person = any ($1) and not {IS_LEAD} and length(s.payload) > 0
        and s.received_at >= all (select at from consent_log where person = any ($1) and kind = 'opt_in')
    order by s.received_at
"""


class OptOutDelivery(NamedTuple):
    key: str
    destination: str
    state: State


class Reach(NamedTuple):
    """Which CRMs know a person, and which destinations have been sent the person's opt-out."""

    shown_by: Sequence[str]  # CRMs that already have the opt-out
    known_to: Sequence[str]  # CRMs that have been sent the person's data
    sending_to: Sequence[str]  # destinations with a call about the person in flight
    deliveries: Sequence[OptOutDelivery]  # the deliveries of this opt-out, oldest first


class OptOuts:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names
        self._keys = ledger.keys
        self._statuses = GroupCommit(self._read_statuses, patience_s=_PATIENCE_S)

    def status(self, email: str) -> asyncio.Future[ConsentStatus]:
        return self._statuses.submit(self._keys.all_person_hashes(email))

    async def opt_out(self, report: OptOut) -> bool:
        """Record the opt-out. Returns False if it was already known."""
        person, spellings = self._keys.person(report.email), self._keys.person_hashes(report.email)
        source = self._names.stored_scope(report.source)
        return bool(await self._database.value(_OPT_OUT, person, source, report.at, spellings, report.spooled_at))

    async def begin_sync(self, email: str, *, again: bool) -> Reach | None:
        """Lock a person's opt-out, mark it as forwarded, and return where it has been sent. Call this in a transaction.

        Returns None if there is no opt-out, or if it was forwarded before and `again` is false.
        """
        person = self._keys.person_hashes(email)
        for shown_by, known_to, sending_to in await self._database.fetch(_BEGIN_SYNC, person, again):
            rows = await self._database.fetch(_DELIVERIES, person)
            scope, destination = self._names.configured_scope, self._names.destinations.configured
            deliveries = [OptOutDelivery(key, destination(stored), State(state)) for key, stored, state in rows]
            return Reach([*map(scope, shown_by)], [*map(scope, known_to)], [*map(destination, sending_to)], deliveries)
        return None

    async def revive(self, delivery: OptOutDelivery) -> bool:
        """Queue the delivery again. Returns False if it is no longer dead or cancelled."""
        return bool(await self._database.fetch(transitions.REVIVE, [delivery.key]))

    async def opt_in(self, email: str, source: str) -> bool:
        """Cancel the person's opt-out. Returns False if the person had not opted out."""
        person, spellings = self._keys.person(email), self._keys.all_person_hashes(email)
        return bool(await self._database.value(_OPT_IN, person, source, spellings))

    async def shown(self, email: str, crm: str) -> None:
        await self._database.fetch(_SHOW, self._keys.person_hashes(email), self._names.stored_scope(crm))

    async def no_longer_shown(self, email: str, crm: str) -> None:
        await self._database.fetch(_UNSHOW, self._keys.all_person_hashes(email), self._names.stored_scope(crm))

    def unsubscribe_token(self, email: str) -> str:
        return self._keys.seal(email.encode(), "an unsubscribe link").hex()

    def unsubscriber(self, token: str) -> str:
        """Return the e-mail address in an unsubscribe link's token.

        Raises `ValueError` or `LedgerFault` unless this deployment made the token.
        """
        return self._keys.unseal(bytes.fromhex(token), "an unsubscribe link").decode()

    async def _read_statuses(self, people: list[list[bytes]]) -> list[ConsentStatus]:
        rows = await self._database.fetch(_STATUSES, [each for hashes in people for each in hashes])
        known = {
            person: (opted_out, [*map(self._names.configured_scope, shown_by)]) for person, opted_out, shown_by in rows
        }
        found = ([known[each] for each in hashes if each in known] for hashes in people)
        return [
            ConsentStatus(any(out for out, _ in each), tuple({name for _, shown_by in each for name in shown_by}))
            for each in found
        ]

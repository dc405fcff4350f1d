"""Finding submissions by any address or phone number in them, and indexing those that the previous release stored."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.people.contacts import ContactRecords
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission, seal_submission
from forebay.ledger.submissions.selection import IS_LEAD
from forebay.model.errors import LedgerFault
from forebay.model.submissions import Submission

_STEP = 200

# The ids of the submissions that hold any of the hashes in $1, and those in $2.
FOUND_BY = """
    select id from submission where person = any ($1::bytea[])
    union select submission_id from identity where hash = any ($1)
    union select unnest($2::uuid[])
"""

_FIND = f"""
    select id::text, form, received_at, {IS_LEAD} as is_lead, octet_length(payload) = 0 as erased
    from submission s where id = any (array({FOUND_BY})) order by received_at desc limit $3
"""

# Whoever holds this row takes the next step, so one who finds no work left knows that none is half done.
_LOCK = "select after, until from reindexing for update"
_WALK = f"""
    with page as (select id from submission where id > $1 and id <= $2 order by id limit {_STEP}), moved as (
        update reindexing set after = coalesce((select id from page order by id desc limit 1), until)
    )
    select id from page
"""
_TAKE_UNINDEXED = f"""
    delete from unindexed where id = any (array(select id from unindexed order by id limit {_STEP})) returning id
"""
_HAS_WORK = "select after < until or (select true from unindexed order by id limit 1) from reindexing"

_READ = f"""
    select {SUBMISSION_COLUMNS}, person from submission s
    where id = any ($1::uuid[]) and payload <> '' and not exists (select from erasure where person = s.person)
    order by s.id for update
"""
_ADD = "insert into identity select * from unnest($1::bytea[], $2::uuid[]) on conflict do nothing"
_REFILE = "update submission set person = $2, payload = $3 where id = $1"

# The old row stays for an instance of the previous release. An opt-in may have lifted the new one since.
_CARRY_OVER = """
    with consents as (update consent_log set person = $2 where person = $1 and submission_id = $3)
    insert into opt_out (person, shown_by, synced)
    select $2, shown_by, synced from opt_out where person = $1 and lifted_at is null
    on conflict do nothing
"""


class Identified(NamedTuple):
    email: str | None
    phone: str | None
    identities: Sequence[str]


class Identities:
    def __init__(self, ledger: Ledger, identify: Callable[[Submission], Identified]) -> None:
        self._ledger = ledger
        self._keys = ledger.keys
        self._identify = identify

    async def find(
        self, hashes: Sequence[bytes], ids: Sequence[str] = (), limit: int | None = None
    ) -> list[dict[str, Any]]:
        """Newest first. It misses what is not yet indexed, so `catch_up` first."""
        return self._ledger.names.rows(await self._ledger.shared.fetch(_FIND, hashes, ids, limit))

    async def catch_up(self, *, patience_s: float = math.inf, rest: float = 0) -> bool:
        """Index all that has been stored so far. False if time ran out.

        After each step it rests `rest` times as long as the step took.
        """
        if not await self._ledger.shared.value(_HAS_WORK):
            return True
        deadline = time.monotonic() + patience_s
        while (began := time.monotonic()) < deadline:
            if not await self._step():
                return True
            await asyncio.sleep(rest * (time.monotonic() - began))
        return False

    async def _step(self) -> bool:
        """Whether there may be more."""
        async with self._ledger.transaction() as ledger:
            [(after, until)] = await ledger.shared.fetch(_LOCK)
            walked = await ledger.shared.fetch(_WALK, after, until) if after < until else []
            ids = [row["id"] for row in walked or await ledger.shared.fetch(_TAKE_UNINDEXED)]
            found: list[tuple[bytes, str]] = []
            for row in await ledger.shared.fetch(_READ, ids):
                try:
                    stored = open_submission(self._ledger, row)
                except LedgerFault:
                    continue  # nobody can read it
                found += ((each, stored.id) for each in await self._index(ledger, stored, row["person"]))
                await asyncio.sleep(0)
            if found:
                await ledger.shared.fetch(_ADD, *zip(*found, strict=True))
        return bool(walked) or len(ids) == _STEP

    async def _index(self, ledger: Ledger, stored: Submission, old_person: bytes | None) -> set[bytes]:
        """Files the submission under its person, and returns its other hashes."""
        email, phone, identities = self._identify(stored)
        person, others = self._keys.index(email or phone, identities)
        if person and person != old_person:
            payload = seal_submission(self._keys, replace(stored, email=email, phone=phone))
            await ledger.shared.fetch(_REFILE, stored.id, person, payload)
            if old_person:
                await ledger.shared.fetch(_CARRY_OVER, old_person, person, stored.id)
                await ContactRecords(ledger).refile(old_person, person)
        return others

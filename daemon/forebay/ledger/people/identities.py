"""The index that finds submissions by any e-mail address or phone number in them.

`submission.person` is the hash of the sender's own e-mail address or phone number. The SQL table `identity` has the
hashes of all other e-mail addresses and phone numbers, and `person_alias` has further hashes under which a person's CRM
state is stored.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.db.paging import in_steps
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission, seal_submission
from forebay.ledger.submissions.selection import IS_LEAD
from forebay.model.errors import LedgerFault
from forebay.model.submissions import Submission

_PAYLOADS_AT_ONCE = 200
_PATIENCE_S = 5

_HOLDING = """
    select id::text from submission
    where id = any (array(
        select id from submission where person = any ($1::bytea[])
        union select submission_id from identity where hash = any ($1)
    )) and ($3::text[] is null or form = any ($3)) is true
    order by received_at desc limit $2
"""

_READ = f"""
    select {SUBMISSION_COLUMNS}, s.person, {IS_LEAD} as is_lead,
        array(select replaced_at from revision where submission_id = s.id order by replaced_at) as replaced_at,
        array(select payload from revision where submission_id = s.id order by replaced_at) as versions
    from submission s where id = any ($1::uuid[]) order by s.id
"""

# `resend` gives a delivery a new delivery key, and keeps the old delivery key as an alias of the submission.
_DELIVERY_KEYS = """
    select key::text from delivery where submission_id = any ($1::uuid[])
    union all select id::text from submission_alias where submission_id = any ($1)
"""

_LOCK = f"select {SUBMISSION_COLUMNS} from submission s where id = $1 and payload <> '' for update"

# SQL fragments that change the person of the submission $1 to $2. State that deliveries stored under the previous
# person will be erased when the new person is erased.
REFILE = """
    previous as (
        select person from submission where id = $1 and person is distinct from $2::bytea and person is not null
    ), aliased as (
        insert into person_alias select $2, person from previous where $2 is not null on conflict do nothing
    )
"""

_REFILE = f"""
    with {REFILE}, indexed as (
        insert into identity (hash, submission_id)
        select hash, $1 from (select person from previous union select unnest($4::bytea[])) as others (hash)
        on conflict do nothing
    )
    update submission set person = $2, payload = $3 where id = $1
"""

_ADD_ALIASES = (
    "insert into person_alias select * from unnest($1::bytea[], $2::bytea[]) order by 1, 2 on conflict do nothing"
)
_ALIASES = "select alias from person_alias where person = any ($1::bytea[])"


def follow_up_of(delivery_key: str) -> str:
    """Return the text under which the submissions made by a job (its follow-ups) are indexed.

    The text is indexed like an e-mail address, so that erasing the job's own submission also finds its follow-ups.
    """
    return f"follow-up of {delivery_key}"


class Indexed(NamedTuple):
    id: str
    person: bytes | None
    has_lead: bool  # False if the submission has been erased, or only carries an opt-out
    submission: Submission | None  # None if it has been erased or is damaged
    versions: dict[datetime, Submission]  # time of each edit -> the version that the edit replaced


class Identities:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._database = ledger.shared
        self._keys = ledger.keys
        self._aliases = GroupCommit(self._add_aliases, patience_s=_PATIENCE_S)

    async def ever_holding(
        self, hashes: Sequence[bytes], limit: int | None = None, forms: Sequence[str] | None = None
    ) -> list[str]:
        """The ids of the submissions that hold any of these hashes, or did so before an edit, newest first."""
        stored_forms = forms and self._ledger.names.forms.with_merged(forms)
        return [row[0] for row in await self._database.fetch(_HOLDING, hashes, limit, stored_forms)]

    async def follow_ups(self, ids: Sequence[str]) -> list[str]:
        """The ids of the submissions that these submissions' jobs have made."""
        delivery_keys = await self._database.fetch(_DELIVERY_KEYS, ids)
        return await self.ever_holding([self._keys.person(follow_up_of(row[0])) for row in delivery_keys])

    async def read(self, ids: Sequence[str], *, lock: bool) -> AsyncIterator[Indexed]:
        for page in in_steps(sorted(ids), _PAYLOADS_AT_ONCE):
            for row in await self._database.fetch(_READ + (" for update of s" if lock else ""), page):
                submission, versions = None, {}
                with suppress(LedgerFault):
                    submission = open_submission(self._ledger, row)
                    for at, payload in zip(row["replaced_at"], row["versions"], strict=True):
                        versions[at] = open_submission(self._ledger, dict(row) | {"payload": payload})
                has_lead = row["is_lead"] and bool(row["payload"])
                yield Indexed(row["submission_id"], row["person"], has_lead, submission, versions)

    async def refile(self, submission_id: str, identify: Callable[[Submission], Submission]) -> Submission | None:
        """Identify a submission's sender again, by calling `identify` on its latest data, and store the result.

        Returns None if the submission has been erased.
        """
        async with self._database.transaction() as connection:
            if not (row := await connection.fetchrow(_LOCK, submission_id)):
                return None
            refiled = identify(open_submission(self._ledger, row))
            person, others = self._keys.index(refiled.email or refiled.phone, [refiled.phone] if refiled.phone else [])
            await connection.execute(_REFILE, submission_id, person, seal_submission(self._keys, refiled), list(others))
        return refiled

    def add_alias(self, submission: Submission, alias: str) -> asyncio.Future[None]:
        """Record that state about the submission's person is stored under `alias`, such as a customer number."""
        person = submission.email or submission.phone
        owner = self._keys.person(person) if person else self._keys.submission(submission.id)
        return self._aliases.submit((owner, self._keys.person(alias)))

    async def aliases(self, hashes: Sequence[bytes]) -> list[bytes]:
        return [row[0] for row in await self._database.fetch(_ALIASES, hashes)]

    async def _add_aliases(self, pairs: list[tuple[bytes, bytes]]) -> list[None]:
        await self._database.fetch(_ADD_ALIASES, *zip(*pairs, strict=True))
        return [None] * len(pairs)

"""Replaces a submission's data after an edit, and keeps the earlier versions."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.people.identities import REFILE
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission, seal_submission
from forebay.ledger.submissions.selection import IS_LEAD
from forebay.model.states import State
from forebay.model.submissions import Submission

_LOCK = f"select {SUBMISSION_COLUMNS} from submission s where id = $1 and payload <> '' and {IS_LEAD} for update"
# Claims lock many deliveries in no fixed order, so waiting for a lock could deadlock. A locked row counts as `sending`.
_LOCK_DELIVERIES = """
    select d.destination, coalesce(locked.state, 'sending')::text, locked.doubt_since is not null
    from delivery d
        left join lateral (select * from delivery where key = d.key for update skip locked) as locked on true
    where d.submission_id = $1 order by d.destination
"""

# The hashes that the new data lacks stay in the index marked as former hashes, so that erasure finds the earlier
# version.
_REPLACE = f"""
    with kept as (
        insert into revision (submission_id, actor, payload) select id, $4, payload from submission where id = $1
    ), {REFILE}, indexed as (
        insert into identity (hash, submission_id, is_former)
        select hash, $1, hash <> all ($5::bytea[]) from (
            select unnest($5::bytea[])
            union select hash from identity where submission_id = $1
            union select person from previous
        ) as all_hashes (hash)
        on conflict (submission_id, hash) do update set is_former = excluded.is_former
    ), requeued as (
        {transitions.TAKE_UP_EDIT}
    )
    update submission set person = $2, payload = $3 where id = $1
"""

_EARLIER = """
    select s.id::text as submission_id, s.form, s.received_at, r.payload, r.replaced_at, r.actor
    from revision r, submission s where r.submission_id = $1 and s.id = $1 order by r.replaced_at
"""


class DeliveryState(NamedTuple):
    destination: str
    state: State
    in_doubt: bool


class Revisions:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._keys = ledger.keys
        self._ledger = ledger

    async def lock(self, submission_id: str) -> tuple[Submission | None, list[DeliveryState]]:
        """Lock a submission and its deliveries against erasure and claims until the transaction ends, and return them.

        The submission is None if it has been erased or is not a lead.
        """
        if not (rows := await self._database.fetch(_LOCK, submission_id)):
            return None, []
        deliveries = await self._database.fetch(_LOCK_DELIVERIES, submission_id)
        return open_submission(self._ledger, rows[0]), [
            DeliveryState(self._ledger.names.destinations.configured(name), State(state), in_doubt)
            for name, state, in_doubt in deliveries
        ]

    async def replace(self, corrected: Submission, identities: Sequence[str], actor: str) -> None:
        """Replace a submission's data, and keep the earlier version. Call `lock` first.

        The data's hash is unchanged, so a repeat of the original post is still a duplicate.
        """
        person, others = self._keys.index(corrected.email or corrected.phone, identities)
        payload = seal_submission(self._keys, corrected)
        await self._database.fetch(_REPLACE, corrected.id, person, payload, actor, list(others))

    async def edited_at(self, submission_id: str) -> datetime | None:
        """The time of the submission's latest edit."""
        sql = "select max(replaced_at) from revision where submission_id = $1"
        at: datetime | None = await self._database.value(sql, submission_id)
        return at

    async def earlier(self, submission_id: str) -> list[dict[str, Any]]:
        """The versions that edits have replaced, oldest first."""
        return [
            {"replaced_at": row["replaced_at"], "by": row["actor"], "data": open_submission(self._ledger, row).data}
            for row in await self._database.fetch(_EARLIER, submission_id)
        ]

"""Each person's encrypted sync state (what Forebay remembers about their CRM record), in the SQL table `contact`.

Reads and writes use group commit.
"""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.db.paging import BEFORE_EVERY_ID
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.ledger.submissions.selection import IS_LEAD
from forebay.model.contacts import SyncState, Write
from forebay.model.submissions import Submission

_PATIENCE_S = 5
_BEFORE_ALL = (datetime.min.replace(tzinfo=UTC), BEFORE_EVERY_ID)
_STATE_FIELDS = {each.name for each in fields(SyncState)}

_READ = """
    select m.stamp, m.sealed, array(select distinct outcome from attempt where key = q.key)
    from unnest($1::bytea[], $2::text[], $3::uuid[]) with ordinality as q (person, scope, key, position)
        left join lateral (select * from contact where person = q.person and scope = q.scope limit 1) as m on true
    order by position
"""

# Optimistic locking: each write gives the row a new random stamp ($3), and succeeds only if the row still has the stamp
# that was read ($5). The new stamp is accepted too, so that a statement whose reply was lost can be repeated.
_KEEP = """
    insert into contact as m (person, scope, stamp, sealed)
    select * from unnest($1::bytea[], $2::text[], $3::bigint[], $4::bytea[]) order by 1, 2
    on conflict (person, scope) do update set stamp = excluded.stamp, sealed = excluded.sealed
        where m.stamp = any ($3) or m.stamp = any ($5::bigint[])
    returning stamp
"""

_NEXT_SUBMISSION = f"""
    select position, {SUBMISSION_COLUMNS}
    from unnest($1::bytea[], $2::text[], $3::timestamptz[], $4::uuid[])
            with ordinality as q (person, destinations, received_at, id, position),
        lateral (
            select * from submission s
            where s.person = q.person and (s.received_at, s.id) > (q.received_at, q.id) and {IS_LEAD}
                and (octet_length(s.payload) > 0 and s.quarantine is null) is true
                and (select bool_or(destination = any (string_to_array(q.destinations, ' ')) and state <> 'cancelled')
                     from delivery where submission_id = s.id)
            order by s.received_at, s.id limit 1
        ) as s
"""


@dataclass(slots=True)
class StoredContact:
    """A person's sync state as it was read, with the history of the delivery that read it."""

    person: bytes
    scope: str  # the CRM or API that the state belongs to, written with permanent storage names
    stamp: int | None
    state: SyncState
    history: Sequence[str]  # the outcomes in the delivery's attempt log


class _Save(NamedTuple):
    person: bytes
    scope: str
    stamp: int
    sealed: bytes
    replaces: int | None


class ContactRecords:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names
        self._keys = ledger.keys
        self._ledger = ledger
        self._reads = GroupCommit(self._read_all, patience_s=_PATIENCE_S)
        self._searches = GroupCommit(self._search_all, patience_s=_PATIENCE_S)
        self._writes = GroupCommit(self._keep_all)

    def read(self, email: str, scope: str, delivery_key: str) -> asyncio.Future[StoredContact]:
        return self._reads.submit((self._keys.person(email), self._names.stored_scope(scope), delivery_key))

    async def save(self, stored: StoredContact) -> bool:
        """Write a person's sync state. Returns False if another instance has written the state since it was read.

        Waits while the database is unavailable.
        """
        sealed = self._keys.seal(orjson.dumps(asdict(stored.state)), _owner(stored.person, stored.scope))
        write = _Save(stored.person, stored.scope, secrets.randbits(63), sealed, stored.stamp)
        if kept := await self._writes.submit(write):
            stored.stamp = write.stamp
        return kept

    def next_submission(
        self, email: str, destinations: Sequence[str], after: Submission | None
    ) -> asyncio.Future[Submission | None]:
        """Find the person's oldest submission after `after` that has a delivery to any of these destinations."""
        cursor = (after.received_at, after.id) if after else _BEFORE_ALL
        return self._searches.submit(
            (self._keys.person(email), " ".join(self._names.destinations.all_stored(destinations)), *cursor)
        )

    async def remote_ids(self, people: Sequence[bytes]) -> dict[str, str]:
        """Return CRM name -> the id of these people's record in that CRM."""
        rows = await self._database.fetch("select person, scope, sealed from contact where person = any ($1)", people)
        states = [(scope, self._open(person, scope, sealed)) for person, scope, sealed in rows]
        return {self._names.configured_scope(scope): state.remote_id for scope, state in states if state.remote_id}

    async def _read_all(self, wanted: list[tuple[bytes, str, str]]) -> list[StoredContact]:
        rows = await self._database.fetch(_READ, *zip(*wanted, strict=True))
        return [
            StoredContact(person, scope, stamp, self._open(person, scope, sealed) if sealed else SyncState(), history)
            for (person, scope, _), (stamp, sealed, history) in zip(wanted, rows, strict=True)
        ]

    async def _keep_all(self, writes: list[_Save]) -> list[bool]:
        kept = {row[0] for row in await self._database.fetch(_KEEP, *zip(*writes, strict=True))}
        return [write.stamp in kept for write in writes]

    async def _search_all(self, wanted: list[tuple[Any, ...]]) -> list[Submission | None]:
        rows = await self._database.fetch(_NEXT_SUBMISSION, *zip(*wanted, strict=True))
        found = {row["position"]: open_submission(self._ledger, row) for row in rows}
        return [found.get(position) for position in range(1, len(wanted) + 1)]

    def _open(self, person: bytes, scope: str, sealed: bytes) -> SyncState:
        stored = orjson.loads(self._keys.unseal(sealed, _owner(person, scope)))
        stored["writes"] = {name: Write(**write) for name, write in stored.get("writes", {}).items()}
        # Rows that an upgrade had no need to rewrite still have empty fields that are no longer used.
        return SyncState(**{name: stored[name] for name in stored.keys() & _STATE_FIELDS})


def _owner(person: bytes, scope: str) -> str:
    """The associated data for encrypting a row. Changing this text would make stored rows unreadable."""
    return f"a memo for {scope} ({person.hex()})"

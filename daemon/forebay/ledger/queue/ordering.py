"""The order of deliveries at a destination that has `order_by`."""

import asyncio
from collections.abc import Callable

from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit
from forebay.ledger.queue import transitions
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.model.errors import LedgerFault
from forebay.model.outcomes import Rejected
from forebay.model.submissions import Submission

_DECLARE = """
    insert into ordered_destination as o values ($1, $2)
    on conflict (name) do update set digest = excluded.digest where o.digest <> excluded.digest
    returning true
"""

_UNKEYED = f"""
    select d.key::text, {SUBMISSION_COLUMNS}
    from (
        select key, submission_id from delivery
        where destination = $1 and order_key = '' and finished_at is null and submission_id <= $2
        order by submission_id limit 500
    ) as d, lateral (select * from submission where id = d.submission_id limit 1) as s
"""

# An item that was sent with a delay holds up nothing until it falls due.
_FIRST = """
    select (
        select submission_id::text from delivery
        where destination = $1 and order_key = q.order_key and finished_at is null and (first_due_at <= now()) is true
        order by submission_id limit 1
    )
    from unnest($2::bytea[]) with ordinality as q (order_key, position) order by position
"""


class Ordering:
    """For one destination. Its deliveries are stored with no key, so that intake renders no template."""

    def __init__(
        self, ledger: Ledger, destination: str, setting: str, value_of: Callable[[Submission, str], str]
    ) -> None:
        self._ledger = ledger
        self._name = destination
        self._setting = setting
        self._value_of = value_of
        self._is_declared = False
        self._firsts = GroupCommit(self._read_firsts)

    @property
    def _destination(self) -> str:
        return self._ledger.names.destinations.stored(self._name)

    def key_of(self, submission: Submission, key: str) -> bytes | None:
        """None if it waits for nothing. Values that differ only in letter case are kept in one order."""
        try:
            value = self._value_of(submission, key)
        except Rejected:
            return None
        return self._ledger.keys.hash("order", value.casefold().encode()) if value else None

    def first(self, order_key: bytes, received_by: str) -> asyncio.Future[str | None]:
        """The earliest submission with this key that has not ended here, among those up to `received_by` at least."""
        return self._firsts.submit((order_key, received_by))

    async def _read_firsts(self, wanted: list[tuple[bytes, str]]) -> list[str | None]:
        database, (order_keys, submission_ids) = self._ledger.shared, zip(*wanted, strict=True)
        if not self._is_declared:
            await self._declare()
        while rows := await database.fetch(_UNKEYED, self._destination, max(submission_ids)):
            await database.fetch(transitions.SET_ORDER, [row["key"] for row in rows], list(map(self._stored_key, rows)))
        return [row[0] for row in await database.fetch(_FIRST, self._destination, order_keys)]

    async def _declare(self) -> None:
        digest = self._ledger.keys.hash("order_by", self._setting.encode())
        async with self._ledger.shared.transaction(timeout_s=600) as connection:
            if await connection.fetchval(_DECLARE, self._destination, digest):
                await connection.execute(transitions.RESET_ORDER, self._destination)
        self._is_declared = True

    def _stored_key(self, row: Record) -> bytes | None:
        try:
            return self.key_of(open_submission(self._ledger, row), row["key"])
        except LedgerFault:
            return None

"""Isolating a delivery whose row PostgreSQL cannot read or write, so that the other deliveries continue.

Such a row cannot be marked itself, so its delivery key goes into the SQL table `damaged_delivery`. Statements skip the
row for a while, and then try it again. So the delivery continues by itself once the row has been repaired.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar
from uuid import UUID

from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.database import BadRow, Database

Row = TypeVar("Row")
Result = TypeVar("Result")
Write = Callable[[list[Row]], Awaitable[Sequence[Result]]]

# An SQL condition that skips damaged rows, for statements that search for deliveries. Run such a statement with
# `DamagedDeliveries.fetch`.
NOT_DAMAGED = "(key not in (select key from damaged_delivery where tried_at > now() - interval '20 seconds')) is true"
# A delivery that is still damaged fails again well within this time.
_IS_RECENT = "tried_at > now() - interval '2 minutes'"

_NOTE = f"""
    with forgotten as (delete from damaged_delivery where not {_IS_RECENT} and key <> $1)
    insert into damaged_delivery (key, error) values ($1, $2)
    on conflict (key) do update set error = excluded.error, tried_at = now()
"""

_FIRST_AND_LAST = """
    select (select key from delivery where key >= $1 order by key limit 1),
        (select key from delivery where key <= $2 order by key desc limit 1)
"""


class DamagedDeliveries:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._kept: dict[str, Callable[[], Awaitable[object]]] = {}  # failed writes, by delivery key

    async def fetch(self, database: Database, sql: str, *arguments: object) -> list[Record]:
        """Run a statement that contains `NOT_DAMAGED`. If a row makes it fail, mark that row as damaged and retry."""
        while True:
            try:
                return await database.fetch(sql, *arguments)
            except BadRow as error:
                if not (key := await self._find(sql, arguments)):
                    raise
                await self._note(key, error)

    def isolating(
        self, write: Write[Row, Result], key_of: Callable[[Row], str], *, keep: bool = False
    ) -> Write[Row, Result | None]:
        """Wrap a `GroupCommit`'s write function, so that a row that fails alone gives None and is marked as damaged.

        `GroupCommit` splits a failing group down to single rows. With `keep`, the failed row stays in memory until
        `write_kept` has written it.
        """

        async def write_or_isolate(rows: list[Row]) -> Sequence[Result | None]:
            try:
                return await write(rows)
            except BadRow as error:
                if len(rows) > 1:
                    raise
                await self._note(key_of(rows[0]), error)
                if keep:
                    self._kept.setdefault(key_of(rows[0]), partial(write, rows))
                return [None]

        return write_or_isolate

    async def write_kept(self) -> None:
        for key, write in list(self._kept.items()):
            with suppress(BadRow):
                await write()
                self._kept.pop(key, None)

    async def _note(self, key: str, error: BadRow) -> None:
        import structlog  # slow to import, and every command loads this module

        await self._database.fetch(_NOTE, key, str(error))
        structlog.get_logger().warning("a delivery is damaged, and is skipped", key=key, error=str(error))

    async def _find(self, sql: str, arguments: Sequence[object]) -> str | None:
        """Return the delivery key of a row that makes the statement fail, found by bisecting the range of UUIDs."""
        in_range = f"{NOT_DAMAGED} and key between ${len(arguments) + 1} and ${len(arguments) + 2}"
        fails = partial(self._fails, sql.replace(NOT_DAMAGED, in_range), *arguments)
        first, last = UUID(int=0), UUID("f" * 32)
        while True:
            [(first, last)] = await self._database.fetch(_FIRST_AND_LAST, first, last)
            if first is None or last is None or first.int > last.int:
                return None
            if first == last:
                # A statement that fails even for an empty range has another cause.
                is_cause = await fails(first, last) and not await fails(None, None)
                return str(first) if is_cause else None
            middle = (first.int + last.int) // 2
            if await fails(first, UUID(int=middle)):
                last = UUID(int=middle)
            else:
                first = UUID(int=middle + 1)

    async def _fails(self, sql: str, *arguments: object) -> bool:
        """Whether the statement fails. Its changes are rolled back.

        The statement is planned for these arguments, so that a small range of delivery keys uses the primary key.
        """
        try:
            async with self._database.transaction() as connection:
                await connection.execute("savepoint trial; set local plan_cache_mode = force_custom_plan")
                await connection.fetch(sql, *arguments)
                await connection.execute("rollback to trial")
        except BadRow:
            return True
        return False

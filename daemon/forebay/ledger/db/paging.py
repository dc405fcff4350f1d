"""Paging through large amounts of data, so that no statement runs long or locks many rows."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import TypeVar

from asyncpg import Record

from forebay.ledger.db.database import Database

T = TypeVar("T")

STEP = 5000
BEFORE_EVERY_ID = "00000000-0000-0000-0000-000000000000"
AFTER_EVERY_ID = "f" * 32


def in_steps(many: Sequence[T], size: int = STEP) -> Iterator[Sequence[T]]:
    return (many[start : start + size] for start in range(0, len(many), size))


async def pages(database: Database, sql: str, *arguments: object) -> AsyncIterator[list[Record]]:
    """Run `sql` repeatedly, and yield one page of rows each time.

    The query must sort by its first column, an id, and return only ids greater than its last parameter.
    """
    after = BEFORE_EVERY_ID
    while rows := await database.fetch(sql, *arguments, after):
        after = rows[-1][0]
        yield rows

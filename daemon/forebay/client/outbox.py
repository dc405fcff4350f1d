"""Writes to an outbox table in the application's own PostgreSQL, through the application's own connection.

A *connection* is a connection of psycopg, asyncpg or Django, or a session or connection of SQLAlchemy. Nothing here
commits, so a row belongs to the transaction that the connection has open.
"""

import inspect
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from forebay.client.encoding import encode
from forebay.worker.job import run_blocking

if TYPE_CHECKING:
    from sqlalchemy import MetaData, Table

TABLE = "forebay_outbox"

# `data` is json, because jsonb would reorder an object's members, and refuses some text.
_CREATE = """
    create table if not exists {table} (
        id bigint generated always as identity primary key,
        form text not null,
        data json not null,
        created_at timestamptz not null default clock_timestamp(),
        run_at timestamptz
    )
"""
_INDEX = 'create index if not exists "{name}_order" on {table} (created_at, id)'
_INSERT = """
    insert into {table} (form, data, created_at{run_at_column})
    select cast(:form as text), cast(data as json), clock_timestamp(){run_at} from unnest(cast(:rows as text[])) data
"""


def submit(
    connection: Any, form: str, data: Mapping[str, Any], *, run_at: datetime | None = None, table: str = TABLE
) -> None:
    """Submit to a form if, and only if, the connection's transaction commits."""
    run_blocking(insert(connection, table, form, [encode(dict(data)).decode()], run_at, awaits=False))


async def asubmit(
    connection: Any, form: str, data: Mapping[str, Any], *, run_at: datetime | None = None, table: str = TABLE
) -> None:
    await insert(connection, table, form, [encode(dict(data)).decode()], run_at, awaits=True)


def create_table(connection: Any, table: str = TABLE) -> None:
    """Create the outbox table, unless it exists."""
    run_blocking(_create_table(connection, table, awaits=False))


async def acreate_table(connection: Any, table: str = TABLE) -> None:
    await _create_table(connection, table, awaits=True)


def define_table(metadata: "MetaData", table: str = TABLE) -> "Table":
    """Add the outbox table to SQLAlchemy's metadata, so that `create_all` or Alembic creates it."""
    import sqlalchemy as sa

    schema, _, name = table.rpartition(".")
    return sa.Table(
        name,
        metadata,
        sa.Column("id", sa.BigInteger, sa.Identity(always=True), primary_key=True),
        sa.Column("form", sa.Text, nullable=False),
        sa.Column("data", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.clock_timestamp()),
        sa.Column("run_at", sa.DateTime(timezone=True)),
        sa.Index(f"{name}_order", "created_at", "id"),
        schema=schema or None,
    )


async def insert(
    connection: Any, table: str, form: str, rows: Sequence[str], run_at: datetime | None = None, *, awaits: bool
) -> None:
    """Insert rows of JSON text, in order, with one statement."""
    if run_at and run_at.utcoffset() is None:
        raise ValueError("run_at must have a time zone")
    # The column run_at is optional, so it is named only when it is needed.
    column, value = (", run_at", ", cast(:run_at as timestamptz)") if run_at else ("", "")
    sql = _INSERT.format(table=_quoted(table), run_at_column=column, run_at=value)
    await _execute(connection, sql, {"form": form, "rows": list(rows)} | ({"run_at": run_at} if run_at else {}), awaits)


async def _create_table(connection: Any, table: str, *, awaits: bool) -> None:
    for sql in (_CREATE, _INDEX):
        await _execute(connection, sql.format(table=_quoted(table), name=table.rpartition(".")[2]), {}, awaits)


async def _execute(connection: Any, sql: str, values: dict[str, Any], awaits: bool) -> None:
    """Run a statement whose parameters are written as `:name`."""
    is_async = inspect.iscoroutinefunction(getattr(connection, "execute", None))
    if is_async and not awaits:
        raise TypeError("this connection is asynchronous, so use the call that you await, such as aenqueue")
    if awaits and not is_async:
        raise TypeError("this connection blocks, so use the call that you do not await, such as enqueue")
    libraries = {each.__module__.partition(".")[0] for each in type(connection).__mro__}
    if "sqlalchemy" in libraries and hasattr(connection, "commit"):
        from sqlalchemy import text

        executed = connection.execute(text(sql), values)
    elif "asyncpg" in libraries and hasattr(connection, "transaction"):
        executed = connection.execute(
            re.sub(r":(\w+)", lambda m: f"${[*values].index(m[1]) + 1}", sql), *values.values()
        )
    elif not hasattr(connection, "cursor"):
        raise TypeError(f"expected a connection or a session, which has a transaction, not {type(connection).__name__}")
    elif is_async:
        executed = connection.execute(re.sub(r":(\w+)", r"%(\1)s", sql), values)
    else:
        with connection.cursor() as cursor:
            executed = cursor.execute(re.sub(r":(\w+)", r"%(\1)s", sql), values)
    if is_async:
        await executed


def _quoted(table: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)?", table):
        raise ValueError('expected a table\'s name such as "forebay_outbox" or "shop.outbox", without quotes')
    return ".".join(f'"{part}"' for part in table.split("."))

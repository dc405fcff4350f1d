"""An outbox table, in an application's own PostgreSQL.

No session state or prepared statement outlives a transaction, so the connection may go through a transaction pooler.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, NamedTuple

import asyncpg

from forebay.config.outboxes import Outbox
from forebay.model.tls import postgres_tls_context

_TIMEOUT_S = 10

# The timeouts stop a statement from waiting for a lock indefinitely.
# The time zone and date style are fixed because `created_at`, as text, is part of each row's idempotency key.
_BEGIN = f"""
    begin isolation level read committed;
    set local statement_timeout = '{_TIMEOUT_S - 1}s';
    set local idle_in_transaction_session_timeout = '15s';
    set local timezone = 'UTC';
    set local datestyle = 'ISO';
"""

_INSPECT = """
    select has_table_privilege(c.oid, 'delete') and has_table_privilege(c.oid, 'update'),
        exists (
            select from pg_index i join pg_attribute a on a.attrelid = c.oid and a.attnum = i.indkey[0]
            where i.indrelid = c.oid and i.indisprimary and i.indnkeyatts = 1 and a.attname = 'id'
        ),
        array(select attname::text from pg_attribute where attrelid = c.oid)
    from pg_class c where c.oid = $1::text::regclass
"""

# Whether `id` is an integer, and whether a complete B-tree index starts with `created_at` and `id`, in that order.
_SUPPORTS_ORDER = """
    select (
            select atttypid = any ('{int2, int4, int8}'::regtype[]) from pg_attribute
            where attrelid = c.oid and attname = 'id'
        ),
        exists (
            select from pg_index where indrelid = c.oid and indisvalid and indpred is null
                and pg_get_indexdef(indexrelid) ~ 'USING btree \\(created_at, id[,)]'
        )
    from pg_class c where c.oid = $1::text::regclass
"""
_NO_INDEX = "each poll reads the whole table; run `create index on {table} (created_at, id)`"
_NO_ORDER = "rows have no order, because id is not an integer; add the column created_at"

# Row-level security hides nothing only if, for each of select, update and delete, some permissive policy for this
# login is `using (true)`, and every restrictive policy is too.
_MAY_HIDE_ROWS = """
    select row_security_active($1::text) and exists (
        select from unnest(array['r', 'w', 'd']) command, lateral (
            select bool_or(polpermissive and allows_all) and bool_and(polpermissive or allows_all) as allows_all
            from pg_policy, lateral (select pg_get_expr(polqual, polrelid) = 'true' as allows_all) qual
            where polrelid = $1::text::regclass and polcmd::text in (command, '*') and polqual is not null
                and exists (select from unnest(polroles) role where role = 0 or pg_has_role(role, 'usage'))
        ) policies
        where policies.allows_all is not true
    )
"""
_HIDDEN_ROWS = (
    "row-level security can hide rows from this login; "
    "add a policy such as `create policy forebay on {table} to LOGIN using (true)`, or grant the login bypassrls"
)

# These exceptions' messages may quote a row or the URL's password, so only their type is reported.
_MAY_QUOTE_DATA = (asyncpg.DataError, asyncpg.RaiseError, ValueError)
_FAULTS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, ValueError)


class TableFault(Exception):
    """The table cannot be used right now. The message says why, and contains no row data."""


class Version(NamedTuple):
    """Identifies one version of a row. PostgreSQL changes `xmin` whenever the row is updated."""

    id: Any
    xmin: str


class Row(NamedTuple):
    version: Version
    created_at: str | None
    run_at: str | None  # in ISO 8601
    form: str | None
    data_json: str | None  # None if the data is over the size limit


class OrderProblem(NamedTuple):
    advice: str
    loses_order: bool  # if false, rows are read in the right order, but slowly


class Table:
    def __init__(self, settings: Outbox) -> None:
        self._settings = settings
        self._name = ".".join(f'"{part}"' for part in settings.table.split("."))
        self._connection: asyncpg.Connection[asyncpg.Record] | None = None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.terminate()
        self._connection = None

    async def versions(self, limit: int) -> list[Version]:
        """List the oldest rows. No position is kept, because a late commit can add an older row at any time."""
        async with self._transaction() as connection:
            order = _order(await self._inspect(connection))
            rows = await connection.fetch(f"select id, xmin::text from {self._name} t order by {order} limit {limit}")
        return [Version(*row) for row in rows]

    async def read(self, ids: Sequence[Any], *, largest: int) -> list[Row]:
        async with self._transaction() as connection:
            columns = await self._inspect(connection)
            select = f"""
                select id, xmin::text, {"created_at::text" if "created_at" in columns else "null"},
                    {"to_json(run_at) #>> '{}'" if "run_at" in columns else "null"}, form::text,
                    case when octet_length(data::text) > {largest} then null else coalesce(data::text, 'null') end
                from {self._name} t where id = any ($1) order by {_order(columns)}
            """
            return [Row(Version(id_, xmin), *rest) for id_, xmin, *rest in await connection.fetch(select, ids)]

    async def delete(self, versions: Sequence[Version]) -> int:
        """Delete rows, and return how many were deleted.

        A row is kept if it is locked, or has changed since it was read.
        """
        delete = f"""
            delete from {self._name} where id = any (array(
                select id from {self._name} where id = any ($1) and xmin::text = ($2::text[])[array_position($1, id)]
                for update skip locked
            )) returning 1
        """
        async with self._transaction() as connection:
            return len(await connection.fetch(delete, [each.id for each in versions], [each.xmin for each in versions]))

    async def check(self) -> None:
        """Raise `TableFault` unless this login can see, lock and delete every row of the table."""
        async with self._transaction() as connection:
            await self._inspect(connection)
            await connection.execute(f"select id, form, data from {self._name} limit 0")
            if await connection.fetchval(_MAY_HIDE_ROWS, self._name):
                raise TableFault(_HIDDEN_ROWS.format(table=self._name))

    async def order_problem(self) -> OrderProblem | None:
        """Return what the table needs so that its rows can be read in order without a full scan, or None."""
        async with self._transaction() as connection:
            has_time = "created_at" in await self._inspect(connection)
            [(has_integer_id, has_index)] = await connection.fetch(_SUPPORTS_ORDER, self._name)
        if has_time:
            return None if has_index else OrderProblem(_NO_INDEX.format(table=self._name), loses_order=False)
        return None if has_integer_id else OrderProblem(_NO_ORDER, loses_order=True)

    async def _inspect(self, connection: "asyncpg.Connection[asyncpg.Record]") -> set[str]:
        """Check the table's primary key and the login's rights. Return the names of the table's columns."""
        [(may_delete, has_key, columns)] = await connection.fetch(_INSPECT, self._name)
        if not has_key:
            raise TableFault("id must be the table's primary key")
        if not may_delete:
            raise TableFault("this login needs the rights to update and delete")
        return set(columns)

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator["asyncpg.Connection[asyncpg.Record]"]:
        try:
            connection = self._connection = self._connection or await self._connect()
            await connection.execute(_BEGIN)
            yield connection
            await connection.execute("commit")
        except BaseException as error:
            self.close()  # closing rolls back, and does not wait for a server that may have hung
            if not isinstance(error, _FAULTS):
                raise
            cause = "" if isinstance(error, _MAY_QUOTE_DATA) else str(error).partition("\n")[0]
            raise TableFault(cause or type(error).__name__) from None

    async def _connect(self) -> "asyncpg.Connection[asyncpg.Record]":
        url = self._settings.url.get_secret_value()
        return await asyncpg.connect(
            url,
            ssl=postgres_tls_context(url, self._settings.ca_file),
            timeout=_TIMEOUT_S,
            command_timeout=_TIMEOUT_S,
            statement_cache_size=0,
            server_settings={"application_name": "forebay outbox"},
        )


def _order(columns: set[str]) -> str:
    """Return the ORDER BY list for reading the table's oldest rows first.

    The alias `t` makes PostgreSQL sort by the column itself, and not by its text in the select list.
    """
    return "t.created_at, t.id" if "created_at" in columns else "t.id"


async def order_problem(settings: Outbox) -> OrderProblem | None:
    """Check that an outbox's rows can be read in order, for `forebay check --live`.

    A table that cannot be used at all is reported by `table_fault` instead.
    """
    with closing(Table(settings)) as table, suppress(TableFault):
        return await table.order_problem()
    return None


async def table_fault(settings: Outbox) -> str | None:
    """Why the outbox cannot be used, or None if it can. `forebay check --live` calls this."""
    with closing(Table(settings)) as table:
        try:
            await table.check()
        except TableFault as fault:
            return str(fault)
    return None

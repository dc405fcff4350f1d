"""An outbox table, in an application's own PostgreSQL.

Nothing here outlasts a transaction, not even a prepared statement, so a pooler may stand in between.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import asyncpg

from forebay.config.outboxes import Outbox
from forebay.model.tls import postgres_tls_context

_PATIENCE_S = 10

# With the timeouts, no statement is left waiting behind a lock. The time's format is fixed, since it is part of a key.
_BEGIN = f"""
    begin isolation level read committed;
    set local statement_timeout = '{_PATIENCE_S - 1}s';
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
        exists (select from pg_attribute where attrelid = c.oid and attname = 'created_at')
    from pg_class c where c.oid = $1::text::regclass
"""

# The messages of these may quote a row, or a URL's password.
_MAY_QUOTE_DATA = (asyncpg.DataError, asyncpg.RaiseError, ValueError)
_FAULTS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, ValueError)


class TableFault(Exception):
    """The table cannot be used right now. The message says why, and holds nothing of a row."""


class Version(NamedTuple):
    """A row, until it is next updated."""

    id: Any
    xmin: str


class Row(NamedTuple):
    version: Version
    created_at: str | None
    form: str | None
    data_json: str | None  # None if it is too large to be fetched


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
        """Always from the lowest id. Ids are drawn before the commit, so a lower one can appear at any time."""
        async with self._transaction() as connection:
            rows = await connection.fetch(f"select id, xmin::text from {self._name} order by id limit {limit}")
        return [Version(*row) for row in rows]

    async def read(self, ids: Sequence[Any], *, largest: int) -> list[Row]:
        async with self._transaction() as connection:
            [(may_delete, has_key, has_time)] = await connection.fetch(_INSPECT, self._name)
            if not has_key:
                raise TableFault("id must be the table's primary key")
            if not may_delete:
                raise TableFault("this login needs the rights to update and delete")
            select = f"""
                select id, xmin::text, {"created_at::text" if has_time else "null"}, form::text,
                    case when octet_length(data::text) > {largest} then null else coalesce(data::text, 'null') end
                from {self._name} where id = any ($1) order by id
            """
            return [Row(Version(id_, xmin), *rest) for id_, xmin, *rest in await connection.fetch(select, ids)]

    async def delete(self, versions: Sequence[Version]) -> int:
        """Returns how many went. A row that has changed since it was read stays, as does one that is locked."""
        delete = f"""
            delete from {self._name} where id = any (array(
                select id from {self._name} where id = any ($1) and xmin::text = ($2::text[])[array_position($1, id)]
                for update skip locked
            )) returning 1
        """
        async with self._transaction() as connection:
            return len(await connection.fetch(delete, [each.id for each in versions], [each.xmin for each in versions]))

    @asynccontextmanager
    async def _transaction(self) -> AsyncIterator["asyncpg.Connection[asyncpg.Record]"]:
        try:
            connection = self._connection = self._connection or await self._connect()
            await connection.execute(_BEGIN)
            yield connection
            await connection.execute("commit")
        except BaseException as error:
            self.close()  # which rolls back, without waiting for a server that may have hung
            if not isinstance(error, _FAULTS):
                raise
            cause = "" if isinstance(error, _MAY_QUOTE_DATA) else str(error).partition("\n")[0]
            raise TableFault(cause or type(error).__name__) from None

    async def _connect(self) -> "asyncpg.Connection[asyncpg.Record]":
        url = self._settings.url.get_secret_value()
        return await asyncpg.connect(
            url,
            ssl=postgres_tls_context(url, self._settings.ca_file),
            timeout=_PATIENCE_S,
            command_timeout=_PATIENCE_S,
            statement_cache_size=0,
            server_settings={"application_name": "forebay outbox"},
        )

"""Connection pools for PostgreSQL. The driver's errors are translated to Forebay's errors here."""

import asyncio
import copy
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import asyncpg
import orjson
from asyncpg import Record

from forebay.config import settings
from forebay.model.errors import ConfigError, LedgerFault, LedgerUnavailable
from forebay.model.tls import postgres_tls_context

_ROUNDS = 8  # under a pooler, two statements can reach the same session by chance, so the check is repeated


async def require_own_session(connection: "asyncpg.Connection[Any]", connect: Callable[[], Awaitable[Any]]) -> None:
    """Raises `ConfigError` if the connection goes through a pooler that shares sessions between clients."""
    if await _backend(connection) == connection.get_server_pid():
        return  # a direct connection: a pooler would have announced a made-up process id
    # Some poolers pin a client to one session after its first SET, so send a harmless SET first.
    await connection.execute("set client_encoding = 'utf8'")
    own, other = await _backend(connection), await connect()
    try:
        for _ in range(_ROUNDS):
            await other.execute("begin")
            is_shared = await _backend(other) == own or await _backend(connection) != own
            await other.execute("rollback")
            if is_shared:
                raise ConfigError(
                    "database.url leads to a pooler in transaction mode, which would pass Forebay's session settings "
                    "to its other clients; connect to PostgreSQL itself, or through a pool with pool_mode = session"
                )
    finally:
        other.terminate()


async def _backend(connection: "asyncpg.Connection[Any]") -> int:
    """The server's process id. COPY is the only way in which asyncpg reads a value without preparing a statement."""
    text = bytearray()

    async def collect(data: bytes) -> None:
        text.extend(data)

    await connection.copy_from_query("select pg_backend_pid()", output=collect)
    return int(text)


if TYPE_CHECKING:
    Connection: TypeAlias = asyncpg.pool.PoolConnectionProxy[Record]
else:
    Connection = asyncpg.Connection

# Called with the error when an outage begins, and with None when it ends.
Watcher = Callable[[LedgerUnavailable | None], None]

# Prepared statements are planned once, often while the tables are still empty. Unless `enable_seqscan` and
# `enable_bitmapscan` are off, such a plan reads a whole backlog for every row that it looks up.
# `client_connection_check_interval` ends a statement whose client has disconnected; servers on Windows refuse that
# setting.
_SESSION = """
    set application_name = 'forebay';
    set forebay.schema_version = '{version}';
    set search_path = "{schema}";
    set plan_cache_mode = force_generic_plan;
    set enable_seqscan = off;
    set enable_bitmapscan = off;
    set jit = off;
    set default_transaction_isolation = 'read committed';
    set idle_in_transaction_session_timeout = '5s';
    select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off';
    do $$ begin set client_connection_check_interval = '1s'; exception when invalid_parameter_value then end $$;
"""
# Errors that one row can cause, while the server goes on working for other rows.
_BAD_ROW = (
    asyncpg.DataError,
    asyncpg.IntegrityConstraintViolationError,
    asyncpg.ProgramLimitExceededError,
    asyncpg.InternalServerError,  # damaged data or a damaged index
    asyncpg.PostgresIOError,  # an unreadable disk block
    asyncpg.exceptions.PLPGSQLError,  # raised by a trigger
)
_AWAY = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)
_BAD_LOGIN = (
    asyncpg.InvalidAuthorizationSpecificationError,
    asyncpg.InvalidCatalogNameError,
    asyncpg.ClientConfigurationError,
    ssl.SSLCertVerificationError,
)
_NAME_MISMATCH = (62, 64)  # OpenSSL's codes for a certificate issued to another host name or IP address

# The short timeout exists to detect a dead connection. When the server has shown that it is alive but slow, statements
# get this timeout instead, until no statement has been slow for `_STAYS_SLOW_S`.
_SLOW_TIMEOUT_S = 30
_STAYS_SLOW_S = 60
_CANCEL_S = 2
_CONNECT_GAP_S = 0.1  # the least time between two attempts to connect, while attempts fail
_READ_ONLY_RECONNECT_S = 5
# An outage ends only after this long without a failure, because a locked or read-only server answers some statements.
_BACK_AFTER_S = 6


class LoginRefused(LedgerUnavailable):
    """The server answers, but the login, the database name or the certificate is wrong."""


class UpgradePending(LedgerUnavailable):
    """The schema is older than this release, and has not been migrated yet."""


class BadRow(LedgerFault):
    """PostgreSQL cannot read or write one of the rows that a statement touches. It may succeed without that row."""


class Database:
    def __init__(
        self, config: settings.Database, watcher: Watcher, *, connections: int, timeout_s: float, version: int
    ) -> None:
        """`version` is the schema version that this release expects."""
        self.schema = config.schema_name
        self.blocked_by: LedgerUnavailable | None = None  # while set, every statement raises this error
        self._version = version
        self._slow_until = 0.0
        self._timeout_s = timeout_s
        self._watcher = watcher
        self._bound_to: Connection | None = None
        self._away = False
        self._last_trouble_at = time.monotonic()
        self._recovering: set[asyncio.Task[None]] = set()
        self._next_connect_at: float | None = None
        self._replaced_at = 0.0
        self._has_own_sessions = False
        self._pool = asyncpg.create_pool(
            config.url.get_secret_value(),
            min_size=0,
            max_size=connections,
            ssl=postgres_tls_context(config.url.get_secret_value(), config.ca_file),
            timeout=5,
            connect=self._connect,
            reset=_keep_session,
        )

    async def open(self) -> None:
        await self._pool

    def close(self) -> None:
        for task in self._recovering:
            task.cancel()
        self._pool.terminate()

    @property
    def answering_for_s(self) -> float:
        return time.monotonic() - self._last_trouble_at

    async def fetch(self, sql: str, *arguments: object) -> list[Record]:
        """Run one statement, in its own transaction unless this object came from `bound`."""
        if self._bound_to is not None:
            return await self._bound_to.fetch(sql, *arguments)
        async with self._connection() as connection:
            return await connection.fetch(sql, *arguments)

    async def value(self, sql: str, *arguments: object) -> Any:
        rows = await self.fetch(sql, *arguments)
        return rows[0][0] if rows else None

    @asynccontextmanager
    async def transaction(
        self, *, timeout_s: float | None = None, even_if_blocked: bool = False
    ) -> AsyncIterator[Connection]:
        if self._bound_to is not None:
            yield self._bound_to
            return
        async with self._connection(timeout_s, even_if_blocked) as connection:
            await connection.execute("begin")
            yield connection
            await connection.execute("commit")

    @asynccontextmanager
    async def bound(self) -> AsyncIterator["Database"]:
        """Open a transaction, and yield a copy of this object that runs all statements and transactions inside it."""
        async with self.transaction() as connection:
            view = copy.copy(self)
            view._bound_to = connection
            yield view

    @asynccontextmanager
    async def _connection(
        self, timeout_s: float | None = None, even_if_blocked: bool = False
    ) -> AsyncIterator[Connection]:
        if self.blocked_by and not even_if_blocked:
            raise copy.copy(self.blocked_by)
        began = time.monotonic()
        try:
            async with asyncio.timeout(timeout_s or (_SLOW_TIMEOUT_S if began < self._slow_until else self._timeout_s)):
                connection = await self._pool.acquire()
                try:
                    yield connection
                except BaseException as error:
                    # Clean up in the background, because the server may have hung.
                    self._recovering.add(task := asyncio.create_task(self._recover(connection, error, began)))
                    task.add_done_callback(self._recovering.discard)
                    raise
                await self._pool.release(connection)
        except _BAD_ROW as error:
            # The driver's message is left out, because it may quote the row.
            raise BadRow(f"PostgreSQL cannot read or write a row: {type(error).__name__}") from None
        except asyncpg.SyntaxOrAccessError as error:
            raise LedgerFault(f"PostgreSQL refused a statement: {error}") from None
        except _AWAY as error:
            kind = LoginRefused if isinstance(error, _BAD_LOGIN) else LedgerUnavailable
            outage = kind(_describe(error))
            if not self._away:
                self._watcher(outage)
            self._away, self._last_trouble_at = True, time.monotonic()
            raise outage from None
        self._note_answer(began)
        if self._away and self.answering_for_s > _BACK_AFTER_S:
            self._away = False
            self._watcher(None)

    def _note_answer(self, asked_at: float) -> None:
        if (now := time.monotonic()) - asked_at >= self._timeout_s:
            self._slow_until = now + _STAYS_SLOW_S

    async def _recover(self, connection: Connection, error: BaseException, began: float) -> None:
        """Return a connection to the pool once its statement is cancelled and its transaction rolled back.

        Closing the connection instead would let the pool open another, while the statement still waited in the server.
        """
        if isinstance(error, asyncpg.ReadOnlySQLTransactionError):
            await self._look_for_a_primary()
        try:
            async with asyncio.timeout(_CANCEL_S):
                with suppress(asyncpg.InFailedSQLTransactionError):
                    await connection.execute("select")  # the driver first cancels the interrupted statement, and waits
                if connection.is_in_transaction():
                    await connection.execute("rollback")
            self._note_answer(began)
        except _AWAY:
            with suppress(asyncpg.InterfaceError):  # the pool may already have dropped the connection
                connection.terminate()
        finally:
            with suppress(*_AWAY):
                await self._pool.release(connection, timeout=_CANCEL_S)

    async def _look_for_a_primary(self) -> None:
        """Replace the pool's connections: after a failover, only a new connection reaches the writable server."""
        if time.monotonic() - self._replaced_at > _READ_ONLY_RECONNECT_S:
            self._replaced_at = time.monotonic()
            await self._pool.expire_connections()

    async def _connect(self, *arguments: Any, **options: Any) -> "asyncpg.Connection[Record]":
        if self._next_connect_at is not None:
            self._next_connect_at = max(self._next_connect_at + _CONNECT_GAP_S, time.monotonic())
            await asyncio.sleep(self._next_connect_at - time.monotonic())
        connect = partial(asyncpg.connect, *arguments, **options)
        try:
            connection: asyncpg.Connection[Record] = await connect()
        except _AWAY:
            self._next_connect_at = self._next_connect_at or time.monotonic()
            raise
        self._next_connect_at = None
        try:
            if not self._has_own_sessions:
                await require_own_session(connection, connect)
                self._has_own_sessions = True
            await self._prepare(connection)
        except BaseException:
            connection.terminate()
            raise
        return connection

    async def _prepare(self, connection: "asyncpg.Connection[Record]") -> None:
        await connection.execute(_SESSION.format(schema=self.schema, version=self._version))
        await connection.set_type_codec(
            "jsonb",
            schema="pg_catalog",
            encoder=lambda value: orjson.dumps(value).decode(),
            decoder=orjson.loads,
        )


def _describe(error: Exception) -> str:
    text = str(error).partition("\n")[0] or type(error).__name__
    if getattr(error, "verify_code", None) in _NAME_MISMATCH:
        text += "; if the certificate names no host, as on Cloud SQL, set ca_file and add ?sslmode=verify-ca to the URL"
    return text


async def _keep_session(_connection: object) -> None:
    """Do nothing. This replaces the pool's reset, which would undo the session's settings and add a round trip."""


def columns(rows: Iterable[Sequence[object]], *, as_text: int) -> list[Sequence[object]]:
    """Transpose rows into one array for each column, for use with SQL's `unnest`.

    asyncpg encodes array items slowly, so each of the first `as_text` columns becomes one string (an array literal),
    which the statement must cast. Those columns must hold only ids, names, numbers and booleans, which JSON writes as
    PostgreSQL does. Any other column that is all null becomes an empty array.
    """
    every = list(zip(*rows, strict=True))
    return [
        *(f"{{{orjson.dumps(each).decode()[1:-1]}}}" for each in every[:as_text]),
        *(() if each.count(None) == len(each) else each for each in every[as_text:]),
    ]

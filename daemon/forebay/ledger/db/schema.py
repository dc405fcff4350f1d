"""Applies the numbered migrations. The `migrations` package says how to write one."""

import asyncio
import importlib
import pkgutil
from importlib.resources import files

import asyncpg

from forebay.config.settings import Config
from forebay.ledger.db import migrations
from forebay.ledger.db.database import Connection, Database
from forebay.ledger.db.encryption import unlock
from forebay.model.errors import ForebayError

_LOCK = "select pg_advisory_xact_lock(hashtext('forebay.' || $1))"
_TABLES = """
    select string_agg(oid::regclass::text, ', ') from pg_class
    where relnamespace = (select oid from pg_namespace where nspname = current_schema()) and relkind = 'r'
"""
_LOCK_TIMEOUT = "100ms"  # well under the time after which PostgreSQL looks for a deadlock
_LOCK_GAP_S = 0.1


def _scripts() -> dict[int, str]:
    """The text of each SQL migration, by version."""
    found = (file for file in files(migrations).iterdir() if file.name.endswith(".sql"))
    return {int(file.name.partition("_")[0]): file.read_text("utf-8") for file in found}


def _modules() -> dict[int, str]:
    """The module name of each Python migration, by version."""
    names = (module.name for module in pkgutil.iter_modules(migrations.__path__))
    return {int(name.partition("_")[0]): f"{migrations.__name__}.{name}" for name in names}


def versions() -> set[int]:
    return _scripts().keys() | _modules().keys()


async def migrate(connection: Connection, config: Config) -> None:
    """Bring the schema up to date, in the caller's transaction. A lock lets one instance do so at a time."""
    schema = config.database.schema_name
    await connection.execute(_LOCK, schema)
    # `if not exists` would still ask for the right to create schemas, which a careful owner withholds.
    if not await connection.fetchval("select exists (select from pg_namespace where nspname = $1)", schema):
        await connection.execute(f'create schema "{schema}"')
    await connection.execute("create table if not exists migration (version integer primary key)")
    if missing := await _missing(connection):
        await _lock_every_table(connection)
    # A Python migration may compute for a long time between two statements.
    await connection.execute("set local idle_in_transaction_session_timeout = 0")
    scripts, modules = _scripts(), _modules()
    for version in missing:
        if version in scripts:
            await connection.execute(scripts[version])
        if version in modules:
            keys = await unlock(connection, config.security.secret_key, enrol=True)
            await importlib.import_module(modules[version]).migrate(connection, keys, config)
        await connection.execute("insert into migration values ($1)", version)


async def require_current(connection: Connection, schema: str) -> None:
    if await connection.fetchval("select to_regclass('migration') is null") or await _missing(connection):
        raise ForebayError(f'the schema "{schema}" is missing or out of date; `forebay serve` sets it up')


async def exists(database: Database) -> bool:
    return bool(await database.value("select to_regclass('migration') is not null"))


async def drop(database: Database) -> None:
    await database.fetch(f'drop schema if exists "{database.schema}" cascade')


async def _lock_every_table(connection: Connection) -> None:
    """All or none. Running instances lock tables in any order, so taking them as they are needed would deadlock."""
    tables = await connection.fetchval(_TABLES)
    # This lock keeps out no instance. Waiting for it ends any autovacuum, which the short waits below would not.
    await connection.execute(f"lock table {tables} in share update exclusive mode; savepoint locking")
    lock = f"set local lock_timeout = '{_LOCK_TIMEOUT}'; lock table {tables}"
    while True:
        try:
            await connection.execute(f"{lock}; set local lock_timeout to default")
            return
        except (asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError):
            await connection.execute("rollback to locking")
            await asyncio.sleep(_LOCK_GAP_S)


async def _missing(connection: Connection) -> list[int]:
    applied = {row["version"] for row in await connection.fetch("select version from migration")}
    return sorted(versions() - applied)

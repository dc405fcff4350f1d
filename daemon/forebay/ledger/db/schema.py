"""Applies the numbered migrations, and keeps two releases from sharing a schema.

The `migrations` package says how to write a migration.
"""

import importlib
import pkgutil
from importlib.resources import files

from forebay.config.settings import Config
from forebay.ledger.db import migrations
from forebay.ledger.db.database import Connection, Database
from forebay.ledger.db.encryption import unlock
from forebay.model.errors import ConfigError, ForebayError

_LOCK = "select pg_advisory_xact_lock(hashtext('forebay.' || $1))"
_TABLES = """
    select oid::regclass::text from pg_class
    where relnamespace = (select oid from pg_namespace where nspname = current_schema()) and relkind = 'r'
"""

# A trigger that refuses writes from older releases. An older instance that was frozen or cut off during the migration
# may come back at any time, and must change nothing.
_FENCE = """
    create trigger fence before insert or update or delete on {table} for each statement
        when (current_setting('application_name') = 'forebay'
            and current_setting('forebay.schema_version', true) is distinct from '{version}')
        execute function refuse_write();
"""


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
    # `if not exists` would still need the right to create schemas, which the login may not have.
    if not await connection.fetchval("select exists (select from pg_namespace where nspname = $1)", schema):
        await connection.execute(f'create schema "{schema}"')
    await connection.execute("create table if not exists migration (version integer primary key)")
    if not (missing := await missing_versions(connection)):
        return
    tables = await _tables(connection)
    await connection.execute(f"lock table {', '.join(tables)}")
    await connection.execute("".join(f"drop trigger if exists fence on {table};" for table in tables))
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
    latest = max(versions())
    await connection.execute("".join(_FENCE.format(table=each, version=latest) for each in await _tables(connection)))


async def require_current(connection: Connection, schema: str) -> None:
    if await missing_versions(connection):
        raise ForebayError(f'the schema "{schema}" is missing or out of date; `forebay serve` sets it up')


async def missing_versions(connection: Connection) -> list[int]:
    """The migrations that have not been applied. Raises `ConfigError` if the schema is newer than this release."""
    known, applied = versions(), set()
    if await connection.fetchval("select to_regclass('migration') is not null"):
        applied = {row["version"] for row in await connection.fetch("select version from migration")}
    if applied - known:
        raise ConfigError(
            f"a newer release of Forebay has upgraded this schema to version {max(applied)}, "
            f"and this release knows only version {max(known)}; install the newer release here"
        )
    return sorted(known - applied)


async def exists(database: Database) -> bool:
    return bool(await database.value("select to_regclass('migration') is not null"))


async def drop(database: Database) -> None:
    await database.fetch(f'drop schema if exists "{database.schema}" cascade')


async def _tables(connection: Connection) -> list[str]:
    return [name for (name,) in await connection.fetch(_TABLES)]

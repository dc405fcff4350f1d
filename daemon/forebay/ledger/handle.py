"""The truth about every submission and delivery: all SQL, migrations and encryption."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NoReturn

from forebay.config.settings import Config
from forebay.ledger.db import schema
from forebay.ledger.db.database import Database, Watcher
from forebay.ledger.db.encryption import Keys, unlock
from forebay.ledger.names import StorageNames
from forebay.model.errors import LedgerAway
from forebay.tasks import Wakeup


class LateKeys(Keys):
    """The data keys, which are in the database. Until they have been read from it, any use raises `LedgerAway`."""

    def __init__(self) -> None:
        self.are_known = False

    def adopt(self, keys: Keys) -> None:
        vars(self).update(vars(keys), are_known=True)

    if not TYPE_CHECKING:  # or any misspelt name would pass the type check

        def __getattr__(self, _name: str) -> NoReturn:
            raise LedgerAway("it has not been reached since this instance started")


@dataclass(frozen=True)
class Ledger:
    """The connections and keys from which each store in this package is made."""

    # A connection for each loop that must never wait: storing posts, relaying, claiming, recording, holding leases
    # and answering health checks.
    steady: Database
    shared: Database  # for everything else
    keys: LateKeys
    queued: Wakeup = field(default_factory=Wakeup)  # tells this process's relay that there is work to publish
    names: StorageNames = field(default_factory=StorageNames)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["Ledger"]:
        """A ledger whose stores commit together or not at all. What they write through `steady` is not part of it."""
        async with self.shared.bound() as shared:
            yield replace(self, shared=shared)
        self.queued.ring()  # the relay could not see new work before the commit


@asynccontextmanager
async def open_ledger(config: Config, *, migrate: bool = False) -> AsyncIterator[Ledger]:
    async with unopened_ledger(config) as ledger:
        await set_up(ledger, config, migrate=migrate)
        yield ledger


@asynccontextmanager
async def unopened_ledger(config: Config, watcher: Watcher = lambda _: None) -> AsyncIterator[Ledger]:
    """A ledger that has not yet connected, and is of no use until `set_up` has succeeded."""
    steady = Database(config.database, watcher, connections=6, timeout_s=5)
    shared = Database(config.database, watcher, connections=5, timeout_s=30)
    await steady.open()
    await shared.open()
    try:
        yield Ledger(steady, shared, LateKeys())
    finally:
        steady.close()
        shared.close()


async def set_up(ledger: Ledger, config: Config, *, migrate: bool) -> None:
    async with ledger.shared.transaction(timeout_s=3600) as connection:
        if migrate:
            await schema.migrate(connection, config)
        else:
            await schema.require_current(connection, ledger.shared.schema)
        keys = await unlock(connection, config.security.secret_key, enrol=migrate)
        await ledger.names.load(connection, config, save=migrate)
    ledger.keys.adopt(keys)

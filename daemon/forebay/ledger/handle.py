"""The `Ledger`, which holds the database connections and data keys, and the functions that open it."""

from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NoReturn, Protocol

from forebay.config.settings import Config
from forebay.ledger.db import schema
from forebay.ledger.db.database import Database, Watcher
from forebay.ledger.db.encryption import Keys, unlock
from forebay.ledger.spikes import Spikes
from forebay.ledger.storage_names import StorageNames
from forebay.model.deliveries import Place
from forebay.model.errors import LedgerUnavailable
from forebay.model.submissions import Submission
from forebay.tasks import Wakeup

NOT_REACHED = "this instance has not opened the database since it started"


class LateKeys(Keys):
    """The data keys, which are stored in the database. Until they are read, any use raises `LedgerUnavailable`."""

    def __init__(self) -> None:
        self.are_known = False

    def adopt(self, keys: Keys) -> None:
        vars(self).update(vars(keys), are_known=True)

    if not TYPE_CHECKING:  # with this method visible, any misspelt attribute would pass the type check

        def __getattr__(self, _name: str) -> NoReturn:
            raise LedgerUnavailable(NOT_REACHED)


class Rule(Protocol):
    """Says where a destination's new deliveries start. See dispatch/scheduling/rules.py."""

    def place(self, submission: Submission, key: str, due_in_s: float) -> Place: ...


@dataclass(frozen=True)
class Ledger:
    """The connections and data keys that every query in this package uses."""

    # This pool has a connection for each loop that must never wait for a connection: storing posts, publishing to the
    # broker, claiming, recording outcomes, renewing leases and checking health.
    steady: Database
    shared: Database  # the pool for all other queries
    keys: LateKeys
    queued: Wakeup = field(default_factory=Wakeup)  # wakes the relay, which publishes deliveries to RabbitMQ
    gated: Wakeup = field(default_factory=Wakeup)  # wakes the scheduler to recheck waiting deliveries
    recorded: Wakeup = field(default_factory=Wakeup)  # wakes the requests that wait for a task to end
    spikes: Spikes = field(default_factory=Spikes)
    rules: dict[str, Rule] = field(default_factory=dict)  # by destination; only the daemon fills this in
    names: StorageNames = field(default_factory=StorageNames)
    # How long the last two heartbeat writes took. Leases are lengthened when both were slow.
    heartbeats_s: deque[float] = field(default_factory=lambda: deque([0.0, 0.0], maxlen=2))

    def block(self, error: LedgerUnavailable | None) -> None:
        """Make every statement raise this error, so that none runs on a schema of another version."""
        self.steady.blocked_by = self.shared.blocked_by = error

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["Ledger"]:
        """A ledger whose `shared` statements all run in one transaction. Statements on `steady` stay outside it."""
        async with self.shared.bound() as shared:
            yield replace(self, shared=shared)
        self.queued.ring()  # wake the relay, which could not see new deliveries before the commit


@asynccontextmanager
async def open_ledger(config: Config, *, migrate: bool = False) -> AsyncIterator[Ledger]:
    async with unopened_ledger(config) as ledger:
        await set_up(ledger, config, migrate=migrate)
        yield ledger


@asynccontextmanager
async def unopened_ledger(config: Config, watcher: Watcher = lambda _: None) -> AsyncIterator[Ledger]:
    """A ledger that has not yet connected, and cannot be used until `set_up` has succeeded."""
    version = max(schema.versions())
    steady = Database(config.database, watcher, connections=6, timeout_s=5, version=version)
    shared = Database(config.database, watcher, connections=5, timeout_s=30, version=version)
    await steady.open()
    await shared.open()
    try:
        yield Ledger(steady, shared, LateKeys())
    finally:
        steady.close()
        shared.close()


async def set_up(ledger: Ledger, config: Config, *, migrate: bool) -> None:
    async with ledger.shared.transaction(timeout_s=3600, even_if_blocked=True) as connection:
        if migrate:
            await schema.migrate(connection, config)
        else:
            await schema.require_current(connection, ledger.shared.schema)
        keys = await unlock(connection, config.security.secret_key, enrol=migrate)
        await ledger.names.load(connection, config, save=migrate)
    ledger.keys.adopt(keys)
    ledger.block(None)

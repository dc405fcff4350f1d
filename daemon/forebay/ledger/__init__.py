"""The truth about every submission and delivery: all SQL, migrations and encryption."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from forebay.config.settings import Config
from forebay.ledger import schema
from forebay.ledger.archive import Archive
from forebay.ledger.claims import Claims
from forebay.ledger.cluster import Cluster
from forebay.ledger.controls import Controls
from forebay.ledger.crosscheck import Crosscheck
from forebay.ledger.database import Database, Watcher
from forebay.ledger.errands import Errands
from forebay.ledger.keys import Keys, unlock
from forebay.ledger.opt_outs import OptOuts
from forebay.ledger.outbox import Outbox
from forebay.ledger.people import People
from forebay.ledger.quarantine import Quarantine
from forebay.ledger.quotas import Quotas
from forebay.ledger.reports import Reports
from forebay.ledger.submissions import Submissions
from forebay.ledger.ticks import Ticks
from forebay.ledger.uploads import Uploads
from forebay.ledger.vault import Vault


class Ledger:
    """`steady` has a connection for each loop that must never wait: storing posts, relaying, claiming,
    recording, holding leases and answering health checks. The rest take turns on `shared`.
    """

    def __init__(self, config: Config, steady: Database, shared: Database, keys: Keys) -> None:
        self._steady = steady
        self.shared = shared
        self.keys = keys
        self.outbox = Outbox(steady, shared)
        self.submissions = Submissions(
            steady, shared, keys, patience_s=config.limits.database_wait, on_stored=self.outbox.filled.ring
        )
        self.claims = Claims(steady, shared, keys, on_requeued=self.outbox.filled.ring)
        self.cluster = Cluster(steady, shared)
        self.quotas = Quotas(shared)
        self.vault = Vault(shared, keys)
        self.controls = Controls(shared, keys)
        self.reports = Reports(shared)
        self.people = People(shared, keys)
        self.opt_outs = OptOuts(shared, keys, on_queued=self.outbox.filled.ring)
        self.errands = Errands(shared, keys)
        self.crosscheck = Crosscheck(shared, keys)
        self.archive = Archive(shared, keys)
        self.quarantine = Quarantine(shared, on_released=self.outbox.filled.ring)
        self.ticks = Ticks(shared)
        self.uploads = Uploads(shared, keys)

    async def ping(self) -> None:
        await self._steady.fetch("select")

    async def drop_schema(self) -> None:
        async with self.shared.transaction() as connection:
            await schema.drop(connection, self.shared.schema)

    @property
    def steady_for_s(self) -> float:
        """How long the database has been answering."""
        return time.monotonic() - self._steady.last_trouble_at


@asynccontextmanager
async def open_ledger(
    config: Config, *, migrate: bool = False, watcher: Watcher = lambda _: None
) -> AsyncIterator[Ledger]:
    steady = Database(config.database, watcher, connections=6, timeout_s=5)
    shared = Database(config.database, watcher, connections=5, timeout_s=30)
    await steady.open()
    await shared.open()
    try:
        async with shared.transaction(timeout_s=3600) as connection:
            await (schema.migrate if migrate else schema.require_current)(connection, shared.schema)
            keys = await unlock(connection, config.security.secret_key, enrol=migrate)
        yield Ledger(config, steady, shared, keys)
    finally:
        steady.close()
        shared.close()

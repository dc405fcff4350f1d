"""Setting up the ledger, which includes any upgrade of its schema, and claiming the broker's prefix.

Either may have to wait. The daemon starts without them, and spools posts until they are done.
"""

import asyncio
import os
from contextlib import suppress

import structlog

from forebay.broker import Broker
from forebay.broker.prefix import TAKE_OVER, Owner, Prefix
from forebay.config.settings import Config
from forebay.ledger import Ledger, set_up
from forebay.ledger.cluster.deployment import Deployment
from forebay.ledger.db.database import LoginRefused, UpgradePending
from forebay.ledger.handle import NOT_REACHED
from forebay.model.errors import ConfigError, LedgerUnavailable
from forebay.spool.format import SpoolKeys
from forebay.tasks import Action

log = structlog.get_logger()

_DATABASE_PATIENCE_S = 5
_BROKER_PATIENCE_S = 3
_RETRY_S = 0.5
_LAST_REQUESTS_S = 2  # an instance that is stopping answers its last requests after it has left the cluster


class Startup:
    """Sets up the database and the broker in the background, so that an unavailable server does not delay the start.

    An error that shows a wrong configuration stops the daemon.
    """

    def __init__(self, config: Config, ledger: Ledger, stop: asyncio.Event) -> None:
        self._config = config
        self._ledger = ledger
        self._stop = stop
        self._tried = asyncio.Event()
        self._is_starting = True
        self.spool_keys = SpoolKeys(config.security.secret_key)
        self.prefix = Prefix(config.broker.prefix, self.spool_keys.ids)
        ledger.block(LedgerUnavailable(NOT_REACHED))
        self._setting_up = asyncio.create_task(self._set_up())
        self._setting_up.add_done_callback(self._on_ended)

    @property
    def is_done(self) -> bool:
        return self.prefix.owner is not None

    async def try_database(self) -> None:
        await _wait(self._tried, _DATABASE_PATIENCE_S)
        self._is_starting = False
        self.raise_any_fault()

    async def try_broker(self, broker: Broker) -> None:
        await _wait(broker.spooling.tried, _BROKER_PATIENCE_S)
        if self.prefix.is_foreign and self.is_done:
            raise ConfigError(self.prefix.refusal)
        if self.prefix.is_foreign:
            raise LedgerUnavailable(
                "and broker.prefix is not known to go with this secret_key, so no post can be spooled"
            )

    async def once_done(self, run: Action) -> None:
        """Call `run` when the set-up is done. It is never called if the daemon stops first."""
        await asyncio.wait([self._setting_up])
        if self.is_done:
            await run()

    async def remember_prefix(self) -> None:
        await self.prefix.claimed.wait()
        while True:
            with suppress(LedgerUnavailable):
                return await Deployment(self._ledger).note_held(self._config.broker.prefix)
            await asyncio.sleep(_RETRY_S)

    def cancel(self) -> None:
        self._setting_up.cancel()

    def raise_any_fault(self) -> None:
        if self._setting_up.done() and not self._setting_up.cancelled():
            self._setting_up.result()

    async def _set_up(self) -> None:
        deployment, prefix = Deployment(self._ledger), self._config.broker.prefix
        while not self.is_done:
            try:
                is_upgrade = await self._wait_for_older_instances(deployment)
                await set_up(self._ledger, self._config, migrate=True)
                if is_upgrade:
                    log.info("schema migrated")
                await self.spool_keys.enrol(self._ledger)
                is_new = not await deployment.has_held(prefix)
                self.prefix.identify(Owner(deployment.id, is_new, takes_over=os.environ.get(TAKE_OVER) == prefix))
            except LedgerUnavailable as outage:
                if isinstance(outage, LoginRefused) and self._is_starting:
                    raise
                self._tried.set()
                await asyncio.sleep(_RETRY_S)

    async def _wait_for_older_instances(self, deployment: Deployment) -> bool:
        """Wait until no instance of an older release is running. Returns whether the schema needs a migration."""
        logged = None
        while older := await deployment.older_instances(self._config.security.secret_key):
            self._ledger.block(UpgradePending("the upgrade is waiting for older instances to stop"))
            self._tried.set()
            if older != logged:
                log.warning("waiting for older instances to stop", instances=older)
                logged = older
            await asyncio.sleep(_RETRY_S)
        if older is None:
            return False
        self._ledger.block(UpgradePending("the upgrade is migrating the schema"))
        if logged:
            await asyncio.sleep(_LAST_REQUESTS_S)
        log.info("migrating the schema")
        return True

    def _on_ended(self, task: asyncio.Task[None]) -> None:
        self._tried.set()
        if not task.cancelled() and task.exception():
            self._stop.set()


async def _wait(event: asyncio.Event, at_most_s: float) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), at_most_s)

"""Taking, renewing and releasing integrations' leases, for a daemon or for a command."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import structlog

from forebay.config.settings import Config
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.limits.rate import RetryBudget
from forebay.ledger import Ledger
from forebay.ledger.cluster.leases import Cluster
from forebay.ledger.cluster.quotas import Quotas
from forebay.model.clock import SYSTEM_CLOCK, Clock
from forebay.model.errors import LedgerUnavailable

log = structlog.get_logger()

# Each instance publishes a score for each integration, and the highest score gets the lease. The score is the number
# of the integration's destinations that the instance knows, plus this amount if it can consume from their queues.
CAN_CONSUME = 1_000_000


class Leases:
    """The leases that this process holds. Each has a limiter, which stops all calls once the lease may have expired."""

    def __init__(self, config: Config, ledger: Ledger, holder: str, clock: Clock = SYSTEM_CLOCK) -> None:
        self.held: dict[str, Limiter] = {}
        self.budget = RetryBudget(config.retries.budget)
        self._config = config
        self._cluster = Cluster(ledger)
        self._quotas = Quotas(ledger)
        self._holder = holder
        self._clock = clock

    def adopt(self, config: Config) -> None:
        """Use a reloaded configuration for new leases. Leases that are already held keep their limiters."""
        if config.retries != self._config.retries:
            self.budget = RetryBudget(config.retries.budget)
            for limiter in self.held.values():
                limiter.budget = self.budget
        self._config = config

    async def acquire(self, integrations: Sequence[str]) -> list[Limiter]:
        """Take the leases that are free. Their limiters use the configuration that was current when this call began."""
        config, deadline, taken = self._config, self._cluster.deadline(self._clock.now()), []
        for grant in await self._cluster.acquire(self._holder, integrations):
            name = grant.lease.integration
            settings, destinations = config.integrations[name], config.destinations_of(name)
            limiter = self.held[name] = Limiter(settings, destinations, grant, self._quotas, self.budget, self._clock)
            limiter.lease_renewed(deadline, grant.orders)
            taken.append(limiter)
        return taken

    async def renew(self, details: Mapping[str, dict[str, Any]]) -> None:
        """Renew every held lease.

        `details` is integration name -> entries to add to that integration's status report.
        """
        if not (held := dict(self.held)):
            return
        deadline = self._cluster.deadline(self._clock.now())
        reports = [
            (each.lease, each.handover().cooldown_s, each.report() | details.get(name, {}))
            for name, each in held.items()
        ]
        orders = await self._cluster.renew(self._holder, reports)
        for name, limiter in held.items():
            if name in orders:
                limiter.lease_renewed(deadline, orders[name])
            elif not limiter.is_stopping:
                log.warning("lease lost", integration=name)
                limiter.stop()

    async def release(self, limiter: Limiter) -> None:
        limiter.stop()
        try:
            await limiter.close()
            with suppress(LedgerUnavailable):  # without the database, the lease expires instead
                await self._cluster.release(limiter.lease, limiter.handover())
        finally:
            del self.held[limiter.lease.integration]

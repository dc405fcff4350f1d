"""Only the holder of an integration's lease may call its API. A command asks the holder, or becomes it."""

import asyncio
import os
import socket
from contextlib import aclosing
from typing import Any

from forebay import connectors
from forebay.config.settings import Config
from forebay.dispatch.background import Background
from forebay.dispatch.budget import RetryBudget
from forebay.dispatch.errands import Errands
from forebay.dispatch.gate import Gate
from forebay.dispatch.people import People
from forebay.errors import ForebayError
from forebay.ledger import Ledger
from forebay.ledger.cluster import Grant, lease_deadline
from forebay.tasks import repeat

_LOOK_S = 0.05
_RENEW_S = 1


async def ask_owner(config: Config, ledger: Ledger, integration: str, request: dict[str, Any]) -> dict[str, Any]:
    errand_id, name = await ledger.errands.ask(integration, request), f"{socket.gethostname()}-{os.getpid()}-command"
    while (answer := await ledger.errands.collect(errand_id)) is None:
        if integration in await ledger.cluster.holders():
            await asyncio.sleep(_LOOK_S)
            continue
        await ledger.cluster.enrol([integration])  # no daemon may have known it yet
        for grant in await ledger.cluster.acquire(name, [integration]):
            await _run_as_owner(config, ledger, name, grant)
    if "error" in answer:
        raise ForebayError(answer["error"])
    return answer


async def _run_as_owner(config: Config, ledger: Ledger, holder: str, grant: Grant) -> None:
    """For one errand only, so that a daemon which starts meanwhile does not wait long."""
    name = grant.lease.integration
    gate = Gate(config.integrations[name], grant, ledger.quotas, RetryBudget(config.retries.budget))

    async def renew() -> None:
        deadline = lease_deadline()
        if await ledger.cluster.renew(holder, [(grant.lease, gate.handover().cooldown_s, {})]):
            gate.lease_deadline = deadline

    await renew()
    renewing = asyncio.create_task(repeat(renew, _RENEW_S))
    try:
        async with aclosing(connectors.connect(config, name, ledger.vault)) as connector:
            await Errands(People(config, ledger), connector, Background(gate, lambda: False)).run_next()
    finally:
        renewing.cancel()
        await gate.close()
        await ledger.cluster.release(grant.lease, gate.handover())

"""Only the holder of an integration's lease may call its API. A command asks the holder, or becomes it."""

import asyncio
import os
import socket
from contextlib import aclosing
from typing import Any

from forebay.config.settings import Config
from forebay.connectors.registry import Connectors
from forebay.contacts.store import ContactStore
from forebay.dispatch.leases import Leases
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.owner_requests import RequestRunner
from forebay.dispatch.reads import Reader
from forebay.ledger import Ledger
from forebay.ledger.cluster.leases import Cluster
from forebay.ledger.cluster.owner_requests import OwnerRequests
from forebay.ledger.cluster.vault import StoredSecrets
from forebay.model.errors import ForebayError
from forebay.tasks import repeat

_POLL_S = 0.05
_RENEW_S = 1


async def ask_owner(config: Config, ledger: Ledger, integration: str, request: dict[str, Any]) -> dict[str, Any]:
    requests, cluster = OwnerRequests(ledger), Cluster(ledger)
    leases = Leases(config, ledger, f"{socket.gethostname()}-{os.getpid()}-command")
    request_id = await requests.ask(integration, request)
    while (answer := await requests.collect(request_id)) is None:
        if integration in await cluster.holders():
            await asyncio.sleep(_POLL_S)
            continue
        await cluster.enrol([integration])  # no daemon may have known it yet
        for limiter in await leases.acquire([integration]):
            await _run_as_owner(config, ledger, leases, limiter)
    if "error" in answer:
        raise ForebayError(answer["error"])
    return answer


async def _run_as_owner(config: Config, ledger: Ledger, leases: Leases, limiter: Limiter) -> None:
    """For one request only, so that a daemon which starts meanwhile does not wait long."""
    renewing = asyncio.create_task(repeat(lambda: leases.renew({}), _RENEW_S))
    try:
        async with aclosing(Connectors(config, limiter.lease.integration, StoredSecrets(ledger))) as connectors:
            contacts, reader = ContactStore(config, ledger), Reader(limiter, lambda: False)
            await RequestRunner(ledger, OwnerRequests(ledger), contacts, connectors, reader).run_next()
    finally:
        renewing.cancel()
        await leases.release(limiter)

"""Reads of an integration's API for `reconcile`, `check --live` and schedules.

Only an integration's owner may call its API, because the owner counts the quota. So a command or a schedule sends its
request to the owner through a tunnel (broker/tunnels.py). A request changes nothing, so it is simply sent again if the
owner changes or the tunnel breaks.
"""

import asyncio
import base64
import os
import socket
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import structlog
from yarl import URL

from forebay.broker.link import Link
from forebay.broker.topology import Topology
from forebay.broker.tunnels import NoAnswer, Tunnels
from forebay.config.destinations import Destination
from forebay.config.load import validate
from forebay.config.settings import Config
from forebay.connectors.attempt import Attempt
from forebay.connectors.base import Check, Delivery, Discrepancy
from forebay.connectors.net.pages import Page, PageRequest
from forebay.connectors.registry import Connectors, connector_class
from forebay.contacts.store import ContactStore
from forebay.dispatch.guards import with_contact
from forebay.dispatch.leases import CAN_CONSUME, Leases
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.reads import Read, Reader
from forebay.ledger import Ledger
from forebay.ledger.cluster.leases import Cluster
from forebay.ledger.cluster.vault import StoredSecrets
from forebay.ledger.reports.reconciliation import ReconciliationQueries
from forebay.model.errors import BrokerUnavailable, ForebayError, Unavailable
from forebay.model.outcomes import Done, NotDone
from forebay.tasks import Supervisor, repeat

log = structlog.get_logger()

Json = dict[str, Any]

_RETRY_S = 0.1
_RENEW_S = 1
# How long to keep trying to reach an owner. This outlasts a dead owner's lease, and the time that an instance
# takes to notice a frozen broker.
_UNREACHABLE_LIMIT_S = 15
_INTERRUPT_AFTER_S = 3
_PAGE_TIMEOUT_S = 300


def requests_service(integration: str) -> str:
    return f"{integration}: owner requests"


class Owners:
    """Sends requests to whichever instance owns an integration."""

    def __init__(self, config: Config, tunnels: Tunnels) -> None:
        self._config = config
        self._tunnels = tunnels

    async def ask(self, integration: str, request: Json) -> Json:
        """Returns the answer. Raises `ForebayError` if the request fails, or if the owner stays unreachable."""
        first_failed_at = None
        while True:
            try:
                if (reply := await self._try_once(integration, orjson.dumps(request).decode())) is not None:
                    break
                first_failed_at = None
            except (NoAnswer, BrokerUnavailable) as error:
                first_failed_at = first_failed_at or time.monotonic()
                self._on_unreachable(integration, error, time.monotonic() - first_failed_at)
            await asyncio.sleep(_RETRY_S)
        answer: Json = orjson.loads(reply)
        if "error" in answer:
            raise ForebayError(answer["error"])
        return answer

    async def fetch_page(self, integration: str, request: PageRequest) -> Page:
        try:
            async with asyncio.timeout(_PAGE_TIMEOUT_S):
                page = await self.ask(integration, {"page": request._asdict()})
        except TimeoutError:
            raise ForebayError(f"no instance has fetched the page from {integration}") from None
        page["url"], page["body"] = URL(page["url"], encoded=True), base64.b64decode(page["body"])
        return Page(**page)

    async def _try_once(self, integration: str, request: str) -> str | None:
        """Send the request once. Returns None if the caller should wait and try again, although nothing has failed."""
        return await self._tunnels.request(requests_service(integration), request)

    def _on_unreachable(self, integration: str, error: ForebayError, for_s: float) -> None:
        # An owner that is handing over accepts no request until its calls in flight have ended.
        handover_s = self._config.integrations[integration].timeout if isinstance(error, NoAnswer) else 0
        if for_s > _UNREACHABLE_LIMIT_S + handover_s:
            raise ForebayError(f"cannot reach the instance that owns {integration}: {error}") from None


class _CommandOwners(Owners):
    """Sends a command's requests. If necessary, the command takes the integration's lease and runs a request itself.

    The command does so if the lease is free, or if the owner has lost the broker and so has nothing to deliver. A
    command therefore works with no daemon running, and during a broker outage.
    """

    def __init__(self, config: Config, ledger: Ledger, tunnels: Tunnels, may_interrupt: bool) -> None:
        super().__init__(config, tunnels)
        self._may_interrupt = may_interrupt
        self._interrupting: set[str] = set()
        self._ledger = ledger
        self._cluster = Cluster(ledger)

    async def _try_once(self, integration: str, request: str) -> str | None:
        cluster, own_name = self._cluster, f"{socket.gethostname()}-{os.getpid()}-command-{integration}"
        if holder := (await cluster.holders()).get(integration):
            score = (await cluster.offers()).get(holder, {}).get(integration)
            if score is None:
                # The holder is another command, or an instance that is slow, stopping or dead. Unless the holder
                # answers, wait for its lease to end.
                with suppress(NoAnswer, BrokerUnavailable):
                    return await super()._try_once(integration, request)
                return None
            bid = 2 * CAN_CONSUME if integration in self._interrupting else CAN_CONSUME - 1
            if score > bid:
                await cluster.leave(own_name)
                return await super()._try_once(integration, request)
            # Publish a higher score than the holder's, as another instance would. The holder then hands over.
            await cluster.join(own_name, self._config.digests())
            await cluster.check_in(own_name, {integration: bid}, False, {})
            return None
        await cluster.enrol([integration])  # in case no daemon has run with this integration yet
        leases = Leases(self._config, self._ledger, own_name)
        acquired = await leases.acquire([integration])
        await cluster.leave(own_name)
        return await self._run_as_owner(leases, acquired[0], request) if acquired else None

    def _on_unreachable(self, integration: str, error: ForebayError, for_s: float) -> None:
        if self._may_interrupt and for_s > _INTERRUPT_AFTER_S:
            self._interrupting.add(integration)
        else:
            super()._on_unreachable(integration, error, for_s)

    async def _run_as_owner(self, leases: Leases, limiter: Limiter, request: str) -> str | None:
        """Run one request in this process, then release the lease, so that a daemon need not wait long for it."""
        config, ledger = self._config, self._ledger
        renewing = asyncio.create_task(repeat(lambda: leases.renew({}), _RENEW_S))
        try:
            async with aclosing(Connectors(config, limiter.lease.integration, StoredSecrets(ledger))) as connectors:
                reader = Reader(limiter, lambda: False)
                return await RequestRunner(ledger, ContactStore(config, ledger), connectors, reader).answer(request)
        finally:
            renewing.cancel()
            await leases.release(limiter)


@asynccontextmanager
async def owners_for_command(config: Config, ledger: Ledger, *, may_interrupt: bool = False) -> AsyncIterator[Owners]:
    """Yield the `Owners` for a command. The broker is connected in the background, since the command may not need it.

    With `may_interrupt`, the command also takes the lease from a working owner that it cannot reach. That owner's
    deliveries wait meanwhile, so use it only for short requests.
    """
    link = Link(config.broker, "command")
    tunnels = Tunnels(link, link, Topology(config.broker.prefix), ledger.keys, Supervisor())
    tasks = [asyncio.create_task(repeat(tunnels.run, _RETRY_S)), asyncio.create_task(link.run())]
    try:
        yield _CommandOwners(config, ledger, tunnels, may_interrupt)
    finally:
        for task in tasks:
            task.cancel()
            await asyncio.wait([task])


class RequestRunner:
    """The owner's side: runs a request within the integration's limits."""

    def __init__(self, ledger: Ledger, contacts: ContactStore, connectors: Connectors, reader: Reader) -> None:
        self._integration = reader.limiter.lease.integration
        self._config = contacts.config
        self._ledger = ledger
        self._contacts = contacts
        self._connectors = connectors
        self._reader = reader

    async def answer(self, request: str) -> str | None:
        """Run a request and return its answer.

        Returns None if a handover or a database outage interrupted the request. The sender then repeats the request.
        """
        try:
            answer = await self._run(orjson.loads(request))
        except Unavailable:
            return None
        except ForebayError as error:
            answer = {"error": str(error)}
        except Exception as error:
            log.exception("an owner request crashed", integration=self._integration)
            answer = {"error": f"internal error: {type(error).__name__}"}
        limiter = self._reader.limiter
        return orjson.dumps(answer).decode() if limiter.has_lease and not limiter.is_stopping else None

    def _run(self, request: Json) -> Awaitable[Json]:
        match request:
            case {"page": page}:
                return self._get_page(PageRequest(**page))
            case {"tables": tables, "path": path}:
                return self._check(tables, Path(path))
            case _:
                return self._inspect(request["destination"], request["keys"])

    async def _get_page(self, request: PageRequest) -> Json:
        settings, connector = self._config.integrations[self._integration], self._connectors.own
        if "http" in settings.other_types:
            connector = connector_class("http").on_account(settings, *connector.account())
        if isinstance(page := await self._reader.read(partial(connector.get_page, request)), NotDone):
            raise ForebayError(page.cause)
        return page._asdict() | {"url": str(page.url), "body": base64.b64encode(page.body).decode()}

    async def _check(self, tables: Json, path: Path) -> Json:
        """Run `check --live` for this integration with the sender's configuration, which may be newer than this one."""
        config, name = validate(tables, path), self._integration
        destinations = config.destinations_of(name)
        async with aclosing(Connectors(config, name, StoredSecrets(self._ledger))) as senders_connectors:
            is_unchanged = (config.integrations[name], destinations) == (
                self._config.integrations[name],
                self._config.destinations_of(name),
            )
            connectors = self._connectors if is_unchanged else senders_connectors
            checks = await check_integration(connectors, destinations, self._reader.read_now)
        return {"checks": [list(check) for check in checks]}

    async def _inspect(self, destination: str, keys: list[str]) -> Json:
        if not (settings := self._config.destinations_of(self._integration).get(destination)):
            raise ForebayError("the instance that owns the integration does not have this destination")
        submissions = await ReconciliationQueries(self._ledger).submissions(keys)

        def inspect(key: str, attempt: Attempt) -> Awaitable[list[Discrepancy]]:
            delivery = Delivery(key, destination, settings, submissions[key], attempt)
            return with_contact(self._contacts, delivery, self._connectors.of(settings).inspect)

        results = await asyncio.gather(*(self._reader.read(partial(inspect, key)) for key in submissions))
        findings, unchecked = [], {}
        for key, result in zip(submissions, results, strict=True):
            if isinstance(result, NotDone):
                unchecked[key] = result.cause
            else:
                findings += [[key, *finding] for finding in result]
        return {"findings": findings, "unchecked": unchecked}


async def check_integration(
    connectors: Connectors, destinations: Mapping[str, Destination], run: Callable[[Read[Any]], Awaitable[Any]]
) -> list[Check]:
    """Test the connection, the credentials and the mapped fields. Writes nothing to the API."""
    try:
        version = await connectors.own.handshake()
    except OSError as error:
        return [Check("connection", False, str(error) or "timeout")]
    checks = [Check("connection", True, version or "without TLS")]
    if (signed_in := await run(connectors.own.sign_in)) is None:
        return [*checks, Check("credentials", None, "set probe_path to try them")]
    checks.append(Check("credentials", isinstance(signed_in, Done), signed_in.cause))
    for name, settings in destinations.items() if checks[-1].ok else ():
        match await run(partial(connectors.of(settings).mapping_faults, settings)):
            case NotDone() as outcome:
                checks.append(Check(f"fields of {name}", False, outcome.cause))
            case list(faults):
                checks.append(Check(f"fields of {name}", not faults, "; ".join(faults)))
    return checks

"""An integration's owner runs the reads that `reconcile`, `check --live` and schedules ask of it."""

import asyncio
import base64
from collections.abc import Awaitable, Callable, Mapping
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import Any

import structlog
from yarl import URL

from forebay.config.destinations import Destination
from forebay.config.load import validate
from forebay.connectors.base import Attempt, Check, Delivery, Finding
from forebay.connectors.net.pages import Page, PageRequest
from forebay.connectors.registry import Connectors, connector_class
from forebay.contacts.store import ContactStore
from forebay.dispatch.guards import with_contact
from forebay.dispatch.reads import Read, Reader
from forebay.ledger import Ledger
from forebay.ledger.cluster.owner_requests import OwnerRequests
from forebay.ledger.cluster.vault import StoredSecrets
from forebay.ledger.reports.reconciliation import ReconciliationQueries
from forebay.model.errors import Away, ForebayError
from forebay.model.outcomes import Done, NotDone

log = structlog.get_logger()

Json = dict[str, Any]


class Owners:
    """Sends requests to whichever instance owns an integration."""

    def __init__(self, requests: OwnerRequests) -> None:
        self._requests = requests

    async def fetch_page(self, integration: str, request: PageRequest) -> Page:
        request_id = await self._requests.ask(integration, {"page": request._asdict()})
        try:
            async with asyncio.timeout(300):
                while (answer := await self._requests.collect(request_id)) is None:
                    await asyncio.sleep(0.05)
        except TimeoutError:
            raise ForebayError(f"no instance has fetched the page from {integration}") from None
        if "error" in answer:
            raise ForebayError(answer["error"])
        url = URL(answer["url"], encoded=True)
        return Page(url, base64.b64decode(answer["body"]), answer["next_link"], answer["status"])


class RequestRunner:
    def __init__(
        self, ledger: Ledger, requests: OwnerRequests, contacts: ContactStore, connectors: Connectors, reader: Reader
    ) -> None:
        self._integration = reader.limiter.lease.integration
        self._config = contacts.config
        self._ledger = ledger
        self._requests = requests
        self._contacts = contacts
        self._connectors = connectors
        self._reader = reader

    async def run_next(self) -> None:
        if not (asked := await self._requests.next_for(self._integration)):
            return
        request_id, request = asked
        try:
            answer = await self._run(request)
        except Away:
            raise
        except ForebayError as error:
            answer = {"error": str(error)}
        except Exception as error:
            log.exception("an owner request crashed", integration=self._integration)
            answer = {"error": f"internal error: {type(error).__name__}"}
        # A request that a handover has cut short is left unanswered, for the next owner to run.
        if self._reader.limiter.has_lease and not self._reader.limiter.is_stopping:
            await self._requests.answer(request_id, answer)

    def _run(self, request: Json) -> Awaitable[Json]:
        if "page" in request:
            return self._get_page(**request)
        return self._check(**request) if "tables" in request else self._inspect(**request)

    async def _get_page(self, page: Json) -> Json:
        settings, connector = self._config.integrations[self._integration], self._connectors.own
        if "http" in settings.other_types:
            connector = connector_class("http").on_account(settings, *connector.account())
        if isinstance(got := await self._reader.read(partial(connector.get_page, PageRequest(**page))), NotDone):
            raise ForebayError(got.cause)
        return got._asdict() | {"url": str(got.url), "body": base64.b64encode(got.body).decode()}

    async def _check(self, tables: Json, path: str) -> Json:
        """It is the asker's file that is checked, which may be newer than this instance's."""
        config, name = validate(tables, Path(path)), self._integration
        destinations = config.destinations_of(name)
        async with aclosing(Connectors(config, name, StoredSecrets(self._ledger))) as theirs:
            is_ours = (config.integrations[name], destinations) == (
                self._config.integrations[name],
                self._config.destinations_of(name),
            )
            connectors = self._connectors if is_ours else theirs
            checks = await check_integration(connectors, destinations, self._reader.read_now)
        return {"checks": [list(check) for check in checks]}

    async def _inspect(self, destination: str, keys: list[str]) -> Json:
        if not (settings := self._config.destinations_of(self._integration).get(destination)):
            raise ForebayError("the instance that owns its integration does not know it")
        submissions = await ReconciliationQueries(self._ledger).submissions(keys)

        def inspect(key: str, attempt: Attempt) -> Awaitable[list[Finding]]:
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
    """Tries the connection, the credentials and the mapped fields, and writes nothing."""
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

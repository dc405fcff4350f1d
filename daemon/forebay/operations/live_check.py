"""`check --live`: tries the database, the broker, every outbox and every integration."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from forebay.broker import open_broker
from forebay.broker.prefix import Owner, Prefix
from forebay.broker.rights import require_rights
from forebay.config.load import read, validate
from forebay.config.settings import Config
from forebay.connectors.attempt import Attempt
from forebay.connectors.base import Check
from forebay.connectors.offline import NoVault
from forebay.connectors.registry import Connectors
from forebay.dispatch.owner_requests import Owners, check_integration, owners_for_command
from forebay.dispatch.reads import Read
from forebay.intake.outboxes.table import order_problem, table_fault
from forebay.ledger import set_up, unopened_ledger
from forebay.ledger.cluster.deployment import Deployment
from forebay.ledger.db import schema
from forebay.ledger.db.rights import missing_rights
from forebay.model.errors import BrokerUnavailable, ConfigError, ForebayError, LedgerFault, Unavailable

_BROKER_TIMEOUT_S = 5
_OWNER_TIMEOUT_S = 120


async def check_live(path: Path) -> list[Check]:
    tables = read(path)
    config = validate(tables, path)
    check_one: Callable[[str], Awaitable[list[Check]]]
    owner: Owner | None = None
    async with unopened_ledger(config) as ledger, AsyncExitStack() as stack:
        try:
            missing = await missing_rights(ledger.shared)
            database = Check("database", not missing, f"the login needs {'; '.join(missing)}" if missing else "")
            if not missing:
                await set_up(ledger, config, migrate=False)
                deployment = Deployment(ledger)
                owner = Owner(deployment.id, is_new=not await deployment.has_held(config.broker.prefix))
        except (Unavailable, ConfigError, LedgerFault) as error:
            database, check_one = Check("database", False, str(error)), _cannot_ask
        except ForebayError as not_set_up:
            database, check_one = Check("database", True, str(not_set_up)), lambda name: _directly(config, name)
            owner = None if await schema.exists(ledger.shared) else Owner("none", is_new=True)
        else:
            check_one = _cannot_ask
            if not missing:
                owners = await stack.enter_async_context(owners_for_command(config, ledger, may_interrupt=True))
                check_one = partial(_through_owner, owners, {"tables": tables, "path": str(path.absolute())})
        broker, *results = await asyncio.gather(_broker(config, owner), *map(check_one, config.integrations))
    faults = await asyncio.gather(*map(table_fault, config.outboxes.values()))
    by_integration = zip(config.integrations, results, strict=True)
    return [
        database,
        *broker,
        *(Check(f"outbox {name}", not fault, fault or "") for name, fault in zip(config.outboxes, faults, strict=True)),
        *await _outbox_order(config),
        *(c._replace(name=f"{name}: {c.name}") for name, checks in by_integration for c in checks),
    ]


async def _outbox_order(config: Config) -> list[Check]:
    """Advice for each outbox that needs it. The check fails only if a destination would get rows out of order."""
    needs_order = any(each.ordering for each in config.destinations.values())
    problems = await asyncio.gather(*map(order_problem, config.outboxes.values()))
    return [
        Check(f"outbox {name}: order", not (needs_order and problem.loses_order), problem.advice)
        for name, problem in zip(config.outboxes, problems, strict=True)
        if problem
    ]


async def _broker(config: Config, owner: Owner | None) -> list[Check]:
    """Check the broker. If `owner` is None, skip the check that the queue prefix belongs to this deployment."""
    async with open_broker(config.broker) as broker:
        link = broker.consuming
        with suppress(TimeoutError):
            await asyncio.wait_for(link.tried.wait(), _BROKER_TIMEOUT_S)
        if not link.is_up:
            return [Check("broker", False, "no connection; check its address, credentials and certificate")]
        try:
            await require_rights(link, config.broker.prefix)
            if owner:
                await Prefix(config.broker.prefix, ()).check(link.connection, owner)
        except BrokerUnavailable as outage:
            return [Check("broker", False, outage.args[0])]
    return [Check("broker", True)]


async def _cannot_ask(integration: str) -> list[Check]:
    return [Check("connection", None, "not tried without the database, which holds its quota")]


async def _through_owner(owners: Owners, request: dict[str, Any], integration: str) -> list[Check]:
    try:
        async with asyncio.timeout(_OWNER_TIMEOUT_S):
            return [Check(*check) for check in (await owners.ask(integration, request))["checks"]]
    except (ForebayError, TimeoutError) as error:
        return [Check("connection", False, str(error) or "the instance that owns it has not answered")]


async def _directly(config: Config, integration: str) -> list[Check]:
    """Check an integration by calling its API without a lease.

    That is safe before the first `serve`, when no leases exist and no daemon uses the quota.
    """

    async def run(read: Read[Any]) -> Any:
        attempt = Attempt()
        return await attempt.run(read(attempt))

    async with aclosing(Connectors(config, integration, NoVault())) as connectors:
        return await check_integration(connectors, config.destinations_of(integration), run)

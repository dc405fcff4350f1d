"""The status as operators see it."""

import asyncio
from contextlib import suppress

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.db.rights import try_writing
from forebay.ledger.reports.alerts import AlertBook
from forebay.ledger.reports.samples import Samples
from forebay.model.errors import BrokerAway, LedgerAway, LedgerFault
from forebay.model.reports import Sample
from forebay.operations.context import Context, Role, requires
from forebay.operations.declaration import operation
from forebay.operations.formatting import count
from forebay.operations.status.diagnosis import diagnose, verdict
from forebay.operations.status.report import Status, status
from forebay.operations.status.warnings import warnings

_WRITE_TIMEOUT_S = 2
_BROKER_TIMEOUT_S = 5


@operation(Role.VIEWER, route="GET /status", operation_id="getStatus")
async def overview(context: Context) -> Status:
    """Show each destination's backlog, what limits it, when it will clear, and any problems."""
    fault = await _write_fault(context.ledger)
    report = await status(context.config, context.ledger)
    report |= {"alerts": await AlertBook(context.ledger).firing(), "database_fault": fault}
    for name, each in report["destinations"].items():
        is_in_use = each["integration"] or name in report["unconfigured"]
        account = report["integrations"].get(each["integration"], {})
        each["diagnosis"] = diagnose(name, each, account) if is_in_use else None
    is_alerting = not all(each["is_clearing"] for each in report["alerts"])
    is_amiss = any(each.text not in report["renaming"] for each in warnings(report))
    tone, headline = verdict(report, has_warnings=is_alerting or is_amiss)
    return report | {"verdict": {"tone": tone, "headline": headline}}


async def _write_fault(ledger: Ledger) -> str | None:
    try:
        with suppress(LedgerFault):  # a login that may only read says nothing of the daemon's
            await asyncio.wait_for(try_writing(ledger.shared), _WRITE_TIMEOUT_S)
    except TimeoutError:
        return "a write gets no answer in time"
    except LedgerAway as away:
        return str(away.args[0])
    return None


@requires(Role.VIEWER)
async def recent_samples(context: Context, span_s: float) -> dict[str, list[Sample]]:
    """By destination, oldest first."""
    return await Samples(context.ledger).recent(span_s)


async def describe_spool(config: Config) -> str:
    from forebay.broker import open_broker  # slow to import, and needed only while PostgreSQL is unavailable

    try:
        async with open_broker(config.broker) as broker, asyncio.timeout(_BROKER_TIMEOUT_S):
            await broker.spooling.tried.wait()
            waiting = await broker.spooled()
    except (BrokerAway, TimeoutError):
        return "The spool in RabbitMQ cannot be reached from here either, so posts may be getting 503."
    return f"The spool holds {count(waiting, 'message', 'messages')}; running instances put posts there meanwhile."

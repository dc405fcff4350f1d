"""The status as operators see it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.db.rights import try_writing
from forebay.ledger.reports.alerts import firing_alerts
from forebay.ledger.reports.periods import Bar, Periods
from forebay.ledger.reports.queries import Row
from forebay.model.errors import BrokerUnavailable, LedgerFault, LedgerUnavailable
from forebay.model.findings import Finding, Severity
from forebay.operations.context import Context, Role, requires
from forebay.operations.declaration import operation
from forebay.operations.formatting import count
from forebay.operations.status.findings import examine, verdict
from forebay.operations.status.report import Status, status

_WRITE_TIMEOUT_S = 2
_BROKER_TIMEOUT_S = 5


@operation(Role.VIEWER, route="GET /status", operation_id="getStatus")
async def overview(context: Context) -> Status:
    """Show each destination's backlog, what limits it, when it will clear, and any problems."""
    fault = await _write_fault(context.ledger)
    report = await status(context.config, context.ledger)
    findings, states = await examine(context.config, context.ledger, report, fault)
    for name, each in report["destinations"].items():
        each["diagnosis"] = states.get(name)
    severity, headline = verdict(findings, report)
    return report | {
        "alerts": await firing_alerts(context.ledger),
        "database_fault": fault,
        "findings": findings,
        "verdict": {"tone": severity, "headline": headline},
    }


def with_alerts(report: Status) -> list[tuple[Finding, Row | None]]:
    """Pairs each finding with its alert, if that is firing.

    An instance with another configuration may fire an alert that matches no finding. That alert is listed too.
    """
    alerts = {(each["name"], each["subject"]): each for each in report["alerts"] if not each["is_clearing"]}
    paired = [(each, alerts.pop((each.alert, each.subject), None)) for each in report["findings"]]
    return paired + [(Finding(each["subject"], Severity.WARN, each["summary"]), each) for each in alerts.values()]


async def _write_fault(ledger: Ledger) -> str | None:
    try:
        with suppress(LedgerFault):  # this login may be read-only while the daemon's is not
            await asyncio.wait_for(try_writing(ledger.shared), _WRITE_TIMEOUT_S)
    except TimeoutError:
        return "a write gets no answer in time"
    except LedgerUnavailable as outage:
        return str(outage.args[0])
    return None


@requires(Role.VIEWER)
async def recent_events(context: Context, starts: Sequence[datetime], destination: str | None) -> list[Bar]:
    """What happened at one destination, or at all, in the periods that begin at `starts`."""
    return await Periods(context.ledger).bars(starts, destination)


async def describe_spool(config: Config) -> str:
    from forebay.broker import open_broker  # slow to import, and needed only while PostgreSQL is unavailable

    try:
        async with open_broker(config.broker) as broker, asyncio.timeout(_BROKER_TIMEOUT_S):
            await broker.spooling.tried.wait()
            waiting = await broker.spooled()
    except (BrokerUnavailable, TimeoutError):
        return "The spool in RabbitMQ cannot be reached from here either, so posts may be getting 503."
    return (
        f"The spool holds {count(waiting, 'message', 'messages')}; running instances store posts there in the meantime."
    )

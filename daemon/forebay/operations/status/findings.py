"""Finds every current problem. To report a new kind of problem, yield a `Finding` here or in `diagnosis.py`."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from forebay.config.settings import Config
from forebay.config.units import format_duration
from forebay.ledger import Ledger
from forebay.ledger.cluster.restores import History
from forebay.ledger.queue.bulk import BulkOperations
from forebay.ledger.reports.activity import schedule_progress
from forebay.ledger.reports.queries import Reports
from forebay.ledger.reports.reconciliation import Mismatches
from forebay.ledger.submissions.retention import QUARANTINE, Purge
from forebay.model.findings import Finding, Link, Severity
from forebay.operations.bulk import report_of
from forebay.operations.formatting import ago, count, roughly
from forebay.operations.status.deadlines import threatened_deadlines
from forebay.operations.status.declared import findings_of_declared_jobs
from forebay.operations.status.diagnosis import DestinationCheck, deliveries_link
from forebay.operations.status.forms import form_findings
from forebay.operations.status.page_faults import page_faults
from forebay.operations.status.report import Status, status

BAD, WARN, GOOD = Severity

_LONG_COOLDOWN_S = 300
_SCHEDULE_LATE_S = 1800
_QUIET_AFTER = timedelta(hours=1)
_QUARANTINE_LINK = Link("See the quarantine", "/quarantine")


class Examination(NamedTuple):
    findings: list[Finding]  # the worst first
    states: dict[str, Finding]  # for each destination that is in use, the finding that is shown as its state


async def current_findings(config: Config, ledger: Ledger) -> list[Finding]:
    return (await examine(config, ledger, await status(config, ledger))).findings


async def examine(config: Config, ledger: Ledger, report: Status, database_fault: str | None = None) -> Examination:
    states, by_kind = {}, dict[tuple[str, str], Finding]()
    for name, row in report["destinations"].items():
        if row["integration"] or name in report["unconfigured"]:
            account = report["integrations"].get(row["integration"], {})
            states[name], problems = DestinationCheck(name, row, account, config.alerts.window).run()
            for each in problems:
                # Destinations that share an integration's problem share one finding, and so one alert.
                first = by_kind.setdefault((each.subject, each.label), replace(each, destinations=()))
                merged = replace(first, destinations=(*first.destinations, name), alert=first.alert or each.alert)
                by_kind[each.subject, each.label] = merged
    of_forms = [each async for each in form_findings(config, ledger, report)]
    for each in of_forms:  # a destination that lacks a field is not "keeping up"
        states |= {
            name: each for name in each.destinations if each.label and name in states and states[name].severity is GOOD
        }
    findings = [
        *_of_database(report, database_fault),
        *map(_naming_its_destinations, by_kind.values()),
        *of_forms,
        *_of_instances(report),
        *_of_intake(report),
        *_of_integrations(report),
        *findings_of_declared_jobs(report["declared_jobs"]),
        *(Finding("configuration", WARN, text) for text in report["stranded"]),
        *(Finding("configuration", GOOD, text) for text in report["renaming"]),
        *[each async for each in _of_restores(ledger)],
        *[each async for each in _of_bulk_operations(ledger)],
        *[each async for each in _of_left_out_values(config, ledger)],
        *[each async for each in _of_mismatches(config, ledger)],
        *[each async for each in _of_retention(config, ledger, report)],
        *[each async for each in page_faults(ledger)],
        *[each async for each in _of_schedules(config, ledger)],
        *[each async for each in threatened_deadlines(config, ledger, report)],
    ]
    return Examination(sorted(findings, key=lambda each: list(Severity).index(each.severity)), states)


def _naming_its_destinations(finding: Finding) -> Finding:
    """Tables and lists show destinations, so a finding about an integration says which destinations it concerns."""
    if finding.destinations == (finding.subject,):
        return finding
    return replace(finding, text=f"{finding.text} This concerns {', '.join(finding.destinations)}.")


def verdict(findings: Sequence[Finding], report: Status) -> tuple[Severity, str]:
    """The overall severity, and the status's first line."""
    if worst := next((each for each in findings if each.headline), None):
        names = dict.fromkeys(
            name for each in findings if each.headline == worst.headline for name in each.destinations
        )
        return worst.severity, f"{worst.headline} at {', '.join(names)}" if names else worst.headline
    if any(each.severity is not GOOD for each in findings):
        return WARN, "Something needs attention"
    latest = max(filter(None, (each["last_delivered_at"] for each in report["destinations"].values())), default=None)
    if not latest:
        return GOOD, "Nothing has been delivered yet"
    if datetime.now(UTC) - latest > _QUIET_AFTER:
        return GOOD, f"Nothing is held up; the last delivery was {ago(latest)}"
    return GOOD, "Leads are flowing"


def _of_database(report: Status, fault: str | None) -> Iterator[Finding]:
    if fault:
        # Instances cannot write their reports either, so the list of instances and the spool's depth are unknown.
        # Each instance sends the `database_away` alert itself, because the alerts table cannot be written.
        text = f"PostgreSQL is not accepting writes ({fault}), so delivery has stopped or is slow."
        yield Finding("postgresql", BAD, text, headline="Delivery has stopped or is slow")
        return
    if not report["instances"]:
        yield Finding("instances", WARN, "No instance is running.")
    if damaged := report["damaged_deliveries"]:
        key, error = next(iter(damaged.items()))
        text = f"PostgreSQL cannot read or write {count(len(damaged))}, such as {key} ({error})."
        advice = "Each is skipped and retried. Repair the row or its index; PostgreSQL's log has the details."
        yield Finding("postgresql", WARN, text, advice, "delivery_damaged")
    if waiting := report["spool"]["waiting"]:
        yield Finding("spool", WARN, f"The spool holds {count(waiting, 'message', 'messages')}.")


def _of_instances(report: Status) -> Iterator[Finding]:
    instances = report["instances"]
    if cut_off := [each["id"] for each in instances if not each["broker_ok"] and not each["broker_refusals"]]:
        text = f"{', '.join(cut_off)} cannot reach RabbitMQ. Submissions are still accepted."
        yield Finding("rabbitmq", WARN, text, alert="broker_away")
    if refusals := sorted({reason for each in instances for reason in each["broker_refusals"]}):
        others = f", and {len(refusals) - 1} more" if len(refusals) > 1 else ""
        text = f"Deliveries may be waiting because of a refusal in RabbitMQ: {refusals[0]}{others}."
        yield Finding("rabbitmq", WARN, text, alert="broker_refuses")
    for each in instances:
        if refusal := each["reload_refused"]:
            text = f"{each['id']} refused to reload, and keeps its previous configuration: {refusal}"
            yield Finding(each["id"], WARN, text)
        for task, crash in each["crashes"].items():
            text = f"{task} has crashed {count(crash['count'], 'time', 'times')} on {each['id']} ({crash['error']})."
            advice = "The task is restarted each time, and the log has the traceback."
            yield Finding(task, WARN, text, advice, "task_crashed")
    for name, tables in report["drift"].items():
        yield Finding(name, WARN, f"{name} differs from this configuration in: {', '.join(tables)}")


def _of_intake(report: Status) -> Iterator[Finding]:
    if kept := report["spool"]["kept"]:
        text = f"{count(sum(kept.values()), 'spooled post', 'spooled posts')} cannot be stored: {'; '.join(kept)}."
        yield Finding("spool", WARN, text, "Each is kept, and retried every minute.", "spool_stuck")
    for name, each in report["outboxes"].items():
        if each["fault"]:
            text = f"The outbox {name} cannot be used ({each['fault']}). Its rows wait in their table."
            yield Finding(name, WARN, text, alert="outbox_stuck")
        elif first := each["first"]:
            rows = count(each["set_aside"], "row", "rows")
            text = f"The outbox {name} has {rows} set aside. Row {first['id']}: {first['cause']}"
            yield Finding(name, WARN, text, alert="outbox_stuck")


def _of_integrations(report: Status) -> Iterator[Finding]:
    for name, each in report["integrations"].items():
        if each["cooldown_s"] > _LONG_COOLDOWN_S:
            text = f"{name} has asked for a pause, with {roughly(each['cooldown_s'])} left."
            yield Finding(name, WARN, text, f"`forebay resume {name}` ends it.", "long_cooldown", integration=name)


async def _of_restores(ledger: Ledger) -> AsyncIterator[Finding]:
    if restore := await History(ledger).recent_restore():
        deliveries = count(restore[1], "pending delivery", "pending deliveries")
        text = f"A restore of the database was noticed {ago(restore[0])}, so {deliveries} became unclear."
        advice = "Each is checked at its destination, or held. Repeat any erasures and opt-outs made since the backup."
        yield Finding("postgresql", WARN, text, advice)


async def _of_bulk_operations(ledger: Ledger) -> AsyncIterator[Finding]:
    for each in await BulkOperations(ledger).unfinished():
        if each.matched > 1:
            report, link = report_of(each), Link(f"See the {each.kind}", f"/bulk-operations/{each.id}")
            text = f"A {each.kind} to {each.destination} has not finished. {report['progress']}"
            yield Finding(each.destination, GOOD, text, report["outlook"], destinations=(each.destination,), link=link)


async def _of_left_out_values(config: Config, ledger: Ledger) -> AsyncIterator[Finding]:
    for name, fields in (await Reports(ledger).left_out(list(config.destinations), config.alerts.window)).items():
        if fields:
            text = f"Leads have reached {name} with something cut or left out: {', '.join(fields)}."
            integration, link = config.destinations[name].integration, Link(f"See {name}", f"/destinations/{name}")
            yield Finding(name, WARN, text, alert="left_out", destinations=(name,), integration=integration, link=link)


async def _of_mismatches(config: Config, ledger: Ledger) -> AsyncIterator[Finding]:
    for name, kinds in (await Mismatches(ledger).counts()).items():
        if name in config.destinations:
            found = ", ".join(f"{number:,} {kind.replace('_', ' ')}" for kind, number in kinds.items())
            yield Finding(
                name,
                WARN,
                f"A scheduled reconcile found that {name} differs from what was delivered: {found}.",
                "`forebay mismatch list` shows each delivery. Repair or dismiss it.",
                "mismatch",
                destinations=(name,),
                integration=config.destinations[name].integration,
                link=Link("See the mismatches", "/mismatches"),
            )


async def _of_retention(config: Config, ledger: Ledger, report: Status) -> AsyncIterator[Finding]:
    settings, purge, warning = config.alerts, Purge(ledger, config.retention), format_duration(config.retention.warning)
    recent, expiring_in_quarantine = await purge.quarantined(settings.window)
    if recent >= settings.quarantine_growth:
        text = f"Quarantine grew by {recent:,} in {format_duration(settings.window)}."
        yield Finding("forms", WARN, text, "Real leads may be among them.", "quarantine", link=_QUARANTINE_LINK)
    if not config.retention.waits_for_alert:
        fate = f"will be deleted within {warning}"
    elif settings.channels:
        fate = f"will be deleted {warning} after an alert first counted them"
    else:
        fate = "would soon be deleted, but are kept until [alerts] has a channel or retention.dead is set"
    dead = await purge.dead_soon_gone(list(report["destinations"]))
    places = [(name, number, deliveries_link(name, "dead")) for name, number in dead.items()]
    for place, number, link in (*places, (QUARANTINE, expiring_in_quarantine, _QUARANTINE_LINK)):
        if number:
            state = "never delivered" if place == QUARANTINE else "never delivered or never confirmed"
            yield Finding(place, WARN, f"{number:,} {state}, in {place}, {fate}.", alert="expiring", link=link)


async def _of_schedules(config: Config, ledger: Ledger) -> AsyncIterator[Finding]:
    for name, now, done_until in await schedule_progress(ledger, list(config.schedules)):
        if (late_s := (now - config.schedules[name].next_tick(done_until)).total_seconds()) > _SCHEDULE_LATE_S:
            text = f"{name} was due {roughly(late_s)} ago and has not finished."
            advice, link = "`forebay schedule list` shows why.", Link("See the schedules", "/schedules")
            yield Finding(name, WARN, text, advice, "schedule_late", link=link)

"""What is wrong right now. Summaries hold counts and configured names, and nothing that a visitor sent."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from forebay.config.operations import Owners
from forebay.config.settings import Config
from forebay.config.units import format_duration
from forebay.ledger import Ledger
from forebay.ledger.cluster.schedules import Ticks
from forebay.ledger.reports.alerts import Condition
from forebay.ledger.reports.queries import Reports
from forebay.ledger.submissions.retention import QUARANTINE, Purge
from forebay.operations.formatting import count, pace, roughly
from forebay.operations.status.deadlines import threatened_deadlines
from forebay.operations.status.diagnosis import no_worker, outage
from forebay.operations.status.outboxes import outbox_troubles
from forebay.operations.status.report import Status, status
from forebay.operations.status.warnings import broker_refusal, crashed_tasks, kept_posts, long_cooldowns

# These fire without waiting for `alerts.hold`, since they do not pass by themselves.
AT_ONCE = ("dead_letters", "left_out", "quarantine", "expiring", "deadline_out_of_reach")

_OUTRUN_BY = 1.1
_SCHEDULE_PATIENCE_S = 1800


async def conditions(config: Config, ledger: Ledger) -> list[Condition]:
    report, owners = await status(config, ledger), config.alerts.owners
    return [
        *_of_flow(report, owners),
        *await _of_dead_letters(config, ledger, report),
        *await _of_left_out(config, ledger),
        *await _of_storage(config, ledger, report),
        *await _of_schedules(config, ledger),
        *(
            Condition("deadline_out_of_reach" if is_certain else "deadline_at_risk", batch_id, summary, owners.on_call)
            for batch_id, is_certain, summary in await threatened_deadlines(config, ledger, report)
        ),
    ]


def _of_flow(report: Status, owners: Owners) -> Iterator[Condition]:
    if cut_off := [each["id"] for each in report["instances"] if not each["broker_ok"] and not each["broker_refusals"]]:
        summary = f"RabbitMQ cannot be reached from {', '.join(cut_off)}. Submissions are still accepted."
        yield Condition("broker_away", "rabbitmq", summary, owners.on_call)
    if refusal := broker_refusal(report):
        yield Condition("broker_refuses", "rabbitmq", refusal, owners.on_call)
    if kept := kept_posts(report):
        yield Condition("spool_stuck", "spool", kept, owners.on_call)
    for name, summary in outbox_troubles(report).items():
        yield Condition("outbox_stuck", name, summary, owners.on_call)
    for task, summary in crashed_tasks(report).items():
        yield Condition("task_crashed", task, summary, owners.on_call)
    yield from _of_stoppages(report, owners)
    for name, summary in long_cooldowns(report).items():
        yield Condition("long_cooldown", name, summary, owners.of("integration", name))
    for name, each in report["destinations"].items():
        if (target_s := each["target_s"]) and each["oldest_age_s"] > target_s:
            limit = report["integrations"].get(each["integration"], {}).get("limited_by")
            summary = (
                f"{name} has {count(each['backlog'])} waiting, the oldest for {roughly(each['oldest_age_s'])}; "
                f"its target is {format_duration(target_s)}{f' ({limit.label})' if limit else ''}."
            )
            yield Condition("late", name, summary, owners.on_call)
        arrival, service = each["arrival_per_s"], each["service_per_s"]
        if each["eta_s"] is None and arrival > _OUTRUN_BY * service > 0:
            summary = f"{name} is getting {pace(arrival)} and delivering {pace(service)}."
            yield Condition("outrun", name, summary, owners.on_call)


def _of_stoppages(report: Status, owners: Owners) -> Iterable[Condition]:
    """An integration whose destinations are all stopped has one alert for them."""
    found = {}
    for name, each in report["destinations"].items():
        if not each["backlog"] or not (account := report["integrations"].get(each["integration"])):
            continue
        whole = each["integration"] if account.get("breaker") == "open" else name
        for alert, subject, diagnose in (("breaker_open", whole, outage), ("no_worker", name, no_worker)):
            if it := diagnose(name, each, account):
                owner = owners.of("integration", each["integration"])
                found[alert, subject] = Condition(alert, subject, f"{it.detail} {it.advice}", owner)
    return found.values()


async def _of_dead_letters(config: Config, ledger: Ledger, report: Status) -> list[Condition]:
    """Old dead letters do not keep the alert firing, or they would hide new ones."""
    recently, found = datetime.now(UTC) - timedelta(seconds=config.alerts.window), []
    for name, (number, latest) in (await Reports(ledger).dead_marks(list(report["destinations"]))).items():
        if latest and latest > recently:
            summary = f"{name} has new dead letters, {number:,} in all. See `forebay dead {name}`."
            owner = config.alerts.owners.of("integration", report["destinations"][name]["integration"])
            found.append(Condition("dead_letters", name, summary, owner))
    return found


async def _of_left_out(config: Config, ledger: Ledger) -> list[Condition]:
    found = []
    for name, fields in (await Reports(ledger).left_out(list(config.destinations), config.alerts.window)).items():
        if fields:
            summary = f"Leads have reached {name} with something cut or left out: {', '.join(fields)}."
            owner = config.alerts.owners.of("integration", config.destinations[name].integration)
            found.append(Condition("left_out", name, summary, owner))
    return found


async def _of_storage(config: Config, ledger: Ledger, report: Status) -> list[Condition]:
    settings, purge, found = config.alerts, Purge(ledger, config.retention), []
    owner, warning = settings.owners.of("privacy"), format_duration(config.retention.warning)
    recent, held_soon_gone = await purge.quarantined(settings.window)
    if recent >= settings.quarantine_growth:
        summary = f"Quarantine grew by {recent:,} in {format_duration(settings.window)}. Real leads may be among them."
        found.append(Condition("quarantine", "forms", summary, owner))
    if not config.retention.waits_for_alert:
        fate = f"will be deleted within {warning}"
    elif settings.channels:
        fate = f"will be deleted {warning} after they were first counted here"
    else:
        fate = "would soon be deleted, but are kept until [alerts] has a channel or retention.dead is set"
    dead_soon_gone = await purge.dead_soon_gone(list(report["destinations"]))
    for place, number in (*dead_soon_gone.items(), (QUARANTINE, held_soon_gone)):
        if number:
            summary = f"{number:,} never delivered, in {place}, {fate}."
            found.append(Condition("expiring", place, summary, owner))
    return found


async def _of_schedules(config: Config, ledger: Ledger) -> list[Condition]:
    found = []
    for name, schedule in config.schedules.items():
        state = await Ticks(ledger).look(name)
        late_s = (state.now - schedule.next_tick(state.done_until)).total_seconds()
        if late_s > _SCHEDULE_PATIENCE_S and not state.paused:
            summary = f'{name} was due {roughly(late_s)} ago and has not finished. The log says why: "schedule failed".'
            found.append(Condition("schedule_late", name, summary, config.alerts.owners.on_call))
    return found

"""What is wrong besides what each destination's diagnosis tells."""

from collections.abc import Iterator
from typing import NamedTuple

from forebay.ledger.reports.queries import Row
from forebay.operations.formatting import count, roughly
from forebay.operations.status.outboxes import outbox_troubles

_LONG_COOLDOWN_S = 300


class Notice(NamedTuple):
    text: str
    destination: str | None = None  # with `state`, the deliveries that are worth a look
    state: str | None = None


def warnings(report: Row) -> list[Notice]:
    return [*map(Notice, _of_the_whole(report)), *_of_destinations(report)]


def _of_the_whole(report: Row) -> Iterator[str]:
    if fault := report.get("database_fault"):
        # Instances cannot check in then, so nothing is known of them.
        yield f"PostgreSQL takes no writes ({fault}), so delivery has stopped."
    elif not report["instances"]:
        yield "No instance is running."
    if (waiting := report["spool"]["waiting"]) and not fault:
        yield f"The spool holds {count(waiting, 'message', 'messages')}."
    for each in report["instances"]:
        if not each["broker_ok"] and not each["broker_refusals"]:
            yield f"{each['id']} cannot reach RabbitMQ."
        if each["reload_refused"]:
            yield f"{each['id']} refused to reload, and runs on as before: {each['reload_refused']}"
    yield from filter(None, [broker_refusal(report), kept_posts(report)])
    for sentences in (outbox_troubles(report), crashed_tasks(report), long_cooldowns(report)):
        yield from sentences.values()
    for name, tables in report["drift"].items():
        yield f"{name} differs from this configuration in: {', '.join(tables)}"


def _of_destinations(report: Row) -> Iterator[Notice]:
    for name, each in report["destinations"].items():
        if each["blocked"]:
            text = f"{count(each['blocked'])} to {name}: waiting for {each['blocked_by']}, which is dead."
            yield Notice(text, each["blocked_by"], "dead")
        for reason, number in each["needs_setting"].items():
            yield Notice(f"{count(number)} to {name}: {reason}. Delivery continues after a reload.", name, "pending")
    for text in (*report["stranded"], *report["renaming"]):
        yield Notice(text)


def broker_refusal(report: Row) -> str | None:
    if not (reasons := sorted({reason for each in report["instances"] for reason in each["broker_refusals"]})):
        return None
    others = f", and {len(reasons) - 1} more" if len(reasons) > 1 else ""
    return f"Deliveries may be waiting because of a refusal in RabbitMQ: {reasons[0]}{others}."


def kept_posts(report: Row) -> str | None:
    if not (kept := report["spool"]["kept"]):
        return None
    posts = count(sum(kept.values()), "spooled post", "spooled posts")
    return f"{posts} cannot be stored: {'; '.join(kept)}. Each is kept, and tried again every minute."


def crashed_tasks(report: Row) -> dict[str, str]:
    """A sentence for each background task that has crashed lately, by its name."""
    return {
        task: f"{task} has crashed {count(crash['count'], 'time', 'times')} on {each['id']} ({crash['error']}). "
        "It is restarted each time, and the log has the traceback."
        for each in report["instances"]
        for task, crash in each["crashes"].items()
    }


def long_cooldowns(report: Row) -> dict[str, str]:
    return {
        name: f"{name} has asked for a pause, with {roughly(each['cooldown_s'])} left. `forebay resume {name}` ends it."
        for name, each in report["integrations"].items()
        if each["cooldown_s"] > _LONG_COOLDOWN_S
    }

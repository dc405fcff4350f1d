"""Says what deliveries wait for: one delivery in `show` and the API, and a destination's backlog in the status."""

import time
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime

from forebay.config.routing import ancestors, blockers
from forebay.config.settings import Config
from forebay.config.units import format_duration
from forebay.ledger import Ledger
from forebay.ledger.reports.queries import Reports, Row
from forebay.ledger.reports.waits import Oldest, Waits, behind_dead
from forebay.model.states import Gate, Lane, State
from forebay.operations.formatting import moment

_PARTITION_ID_BYTES = 4
# Once its delay is over, a delivery at one of these gates waits only for the scheduler, or for a retry's backoff.
_REASONS_ONCE_DUE = {Gate.SCHEDULED: "new", Gate.DUE: "retry"}


def opens_at(config: Config, name: str) -> datetime | None:
    """The destination's next opening, if it is outside its `hours` now."""
    if not (settings := config.destinations.get(name)) or not settings.hours:
        return None
    start, _ = settings.hours.next_period(now := time.time(), config.server.time_zone)
    return datetime.fromtimestamp(start, UTC) if start > now else None


async def submission_with_waits(config: Config, ledger: Ledger, id_or_key: str, *, with_faults: bool) -> Row | None:
    """A submission whose deliveries each have `waiting_for`. `with_faults` adds pauses and outages, for operators."""
    reports = Reports(ledger)
    if not (submission := await reports.submission(id_or_key)):
        return None
    states = {each["destination"]: each["state"] for each in submission["deliveries"]}
    leases = {each["integration"]: each for each in await reports.leases()} if with_faults else None
    for delivery in submission["deliveries"]:
        if delivery["state"] == State.PENDING:
            name = delivery["destination"]
            delivery["waiting_for"] = (
                _own_reason(config, delivery, states)
                or (leases is not None and _fault(config, name, leases))
                or _turn(delivery)
            )
        del delivery["gate"], delivery["falls_due_at"]
    return submission


def _own_reason(config: Config, delivery: Row, states: Mapping[str, str]) -> str | None:
    """Why the delivery would wait even if its destination were healthy and had no backlog."""
    name, gate = delivery["destination"], delivery["gate"]
    settings = config.destinations.get(name)
    if gate == Gate.SETTING:
        return str(delivery["waiting_for"])
    if gate == Gate.AFTER and settings and (reason := _predecessor(config, name, states)):
        return reason
    if at := delivery["falls_due_at"]:
        delay = f"; {name} has a delay of {format_duration(settings.delay)}" if settings and settings.delay else ""
        return f"waiting until {moment(at)}{delay}"
    if at := opens_at(config, name):
        return f"waiting for the hours of {name}, which begin at {moment(at)}"
    return "waiting for an earlier delivery with the same order_by value" if gate == Gate.ORDER else None


def _predecessor(config: Config, name: str, states: Mapping[str, str]) -> str | None:
    after = config.destinations[name].after
    if dead := [each for each in blockers(name, config.destinations) if states.get(each) == State.DEAD]:
        return f"waiting for {dead[0]}, which is dead"
    if missing := [each for each in after if each not in states]:
        return f"waiting for {missing[0]}, which has no delivery of this submission"
    unfinished = [each for each in after if states[each] in (State.PENDING, State.SENDING)]
    return f"waiting for {' and '.join(unfinished)}" if unfinished else None


def _fault(config: Config, name: str, leases: Mapping[str, Row]) -> str | None:
    """Why every delivery to the destination is waiting, whatever its due time. None if nothing stops them all."""
    if not (destination := config.destinations.get(name)):
        return f"waiting for {name} to be configured again"
    integration, lease = destination.integration, leases.get(destination.integration)
    if integration != name:
        integration = f"{name}'s integration {integration}"
    if lease and lease["paused"]:
        return f"waiting for {integration} to be resumed"
    if not lease or not lease["owner"]:
        return f"waiting for an instance that runs {integration}"
    if outage := lease["report"].get("outages", {}).get(name):
        return f"waiting for {name} to work again: {outage['cause']}"
    if (workers := lease["report"].get("jobs", {}).get(name)) and not workers["connected"]:
        return "waiting for a worker"
    return f"waiting for the pause that {integration} asked for" if lease["cooldown_s"] else None


def _turn(delivery: Row) -> str | None:
    """Describe the wait of a delivery at a gate that opens by itself. None if the delivery is simply queued."""
    if delivery["gate"] == Gate.DUE and delivery["due_at"]:
        return f"waiting until {moment(delivery['due_at'])}, for its next attempt"
    if delivery["gate"] in (Gate.DUE, Gate.PARTITION):
        return "waiting for its partition's turn"
    return "waiting to be scheduled" if delivery["gate"] else None


async def backlog_of(
    config: Config, ledger: Ledger, name: str, waits: Waits, totals: Mapping[tuple[str, str], int]
) -> Row:
    """The part of a destination's status that describes its waiting deliveries.

    Outside its `hours` nothing is due, as during a `delay`. It then has no backlog, and so fires no backlog alert.
    """
    pending, sending = (totals.get((name, state), 0) for state in (State.PENDING, State.SENDING))
    opening = opens_at(config, name)
    ages_s = dict.fromkeys(Lane, 0.0)
    for each in [] if opening else waits.oldest:
        ages_s[each.lane] = max(ages_s[each.lane], _age_s(config, name, each, waits))
    reasons = Counter({"time": waits.not_due, "hours": sum(waits.lanes.values()) if opening else 0})
    blocked, blocked_by = 0, None
    if not opening:
        for gate, number in waits.gates.items():
            reasons[_REASONS_ONCE_DUE.get(gate, gate)] += number
        earlier = blockers(name, config.destinations) if reasons[Gate.AFTER] and name in config.destinations else []
        if dead := {each: totals[each, State.DEAD] for each in earlier if totals.get((each, State.DEAD))}:
            blocked, blocked_by = await behind_dead(ledger, name, dead)
    return {
        "backlog": sending + (0 if opening else max(pending - waits.not_due, 0)),
        "scheduled": pending if opening else waits.not_due,
        "oldest_age_s": round(max(ages_s.values()), 3),
        "lanes": {
            lane.value: {"depth": 0 if opening else waits.lanes[lane], "oldest_age_s": round(ages_s[lane], 6)}
            for lane in Lane
        },
        "waiting_for": {str(reason): number for reason, number in reasons.most_common() if number},
        "opens_at": opening,
        "blocked": min(blocked, reasons[Gate.AFTER]),
        "blocked_by": blocked_by,
        "needs_setting": waits.settings,
        "partitions": [
            {"id": each.key[:_PARTITION_ID_BYTES].hex(), "waiting": each.waiting, "submission": each.submission_id}
            for each in waits.partitions
        ],
    }


def _age_s(config: Config, name: str, oldest: Oldest, waits: Waits) -> float:
    """The part of a delivery's age that counts toward `target`.

    A delivery that waits for an earlier destination is also excused that destination's `delay` and closed hours.
    """
    if name not in config.destinations:
        return oldest.age_s
    follows = oldest.is_at_gate and waits.gates[Gate.AFTER]
    earlier = [config.destinations[each] for each in ancestors(name, config.destinations)] if follows else []
    now, age_s = time.time(), max(oldest.age_s - sum(each.delay for each in earlier), 0)
    hours = [each.hours for each in (config.destinations[name], *earlier) if each.hours]
    return min((each.open_s(now - age_s, now, config.server.time_zone) for each in hours), default=age_s)

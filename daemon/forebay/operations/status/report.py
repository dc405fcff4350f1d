"""The status report. It is built from counters and indexes, and never scans history."""

import math
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from forebay.config.integrations import Integration
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.reports.activity import Latest, failing_deliveries, latest_activity, recent_deaths
from forebay.ledger.reports.queries import Reports, Row
from forebay.ledger.reports.waits import waits_at
from forebay.model.outcomes import Scope
from forebay.model.states import State
from forebay.operations.status.bottleneck import TOO_SLOW_TO_MEASURE, limited_by
from forebay.operations.status.declared import declared_jobs
from forebay.operations.status.forecast import Flow, arrival_per_s, delivered_share, service_rates, times_to_clear
from forebay.operations.status.renames import rename_notices
from forebay.operations.status.waiting import backlog_of

Status = dict[str, Any]

_BEHIND_S = 1


async def status(config: Config, ledger: Ledger) -> Status:
    """Build the status report. There is no role check, because the daemon's metrics and alerts also read it."""
    reports = Reports(ledger)
    totals, instances = await reports.totals(), await reports.instances()
    destinations, latest = await _destinations(config, ledger, totals), await latest_activity(ledger)
    await _add_activity(ledger, destinations, latest)
    cut_off = {each["id"] for each in instances if not each["broker_ok"]}
    integrations = {}
    for lease in await reports.leases():
        name, settings = lease["integration"], config.integrations.get(lease["integration"])
        if lease["owner"] or settings:
            served = {each: destinations[each] for each in config.destinations_of(name)}
            state = integrations[name] = await _integration(lease, settings, reports)
            for destination, outage in state.pop("outages", {}).items():
                if destination in served:
                    affected = served.values() if outage["scope"] == Scope.ACCOUNT else [served[destination]]
                    served[destination]["outage"] = outage | {"since": _outage_start(outage, affected)}
            behind = any(each["oldest_age_s"] > _BEHIND_S for each in served.values())
            state["limited_by"] = limited_by(state, settings, broker_ok=lease["owner"] not in cut_off, behind=behind)
            if settings and not state["limited_by"].stops_all:
                _forecast({name: each for name, each in served.items() if not each["outage"]}, state, settings, config)
    forms = {name: n for (name, counter), n in totals.items() if counter == "received" and not name.startswith("_")}
    internal = internal_forms(config, totals)
    return {
        "submissions": sum(n for name, n in forms.items() if name not in internal),
        "forms": dict.fromkeys(config.forms, 0) | forms,
        "received": {
            name: {"today": today, "last_at": at}
            for name in dict.fromkeys([*config.forms, *forms])
            if name not in internal
            for today, at in [latest.get((name, "received"), Latest())]
        },
        "quarantined": sum(n for (_, counter), n in totals.items() if counter == "quarantined"),
        "destinations": destinations,
        "integrations": integrations,
        "instances": [
            {key: each[key] for key in ("id", "version", "broker_ok", "crashes")}
            | {"broker_refusals": each["broker"].get("refusals", [])}
            | {"reload_refused": each["broker"].get("reload_refused")}
            for each in instances
        ],
        "spool": {
            "waiting": max((each["broker"].get("spooled", 0) for each in instances), default=0),
            "kept": await reports.stuck_spooled_posts(),
        },
        "damaged_deliveries": await reports.damaged_deliveries(),
        "outboxes": _outboxes(instances),
        "declared_jobs": await declared_jobs(config, ledger),
        "unconfigured": [name for name, each in destinations.items() if not each["integration"] and _undelivered(each)],
        **await rename_notices(config, ledger, destinations),
        "drift": _drift(config, instances),
    }


def known_destinations(config: Config, totals: Mapping[tuple[str, str], int]) -> list[str]:
    """The configured destinations, and removed destinations that still have counters in the ledger."""
    return sorted({*config.destinations, *(name for name, counter in totals if counter in list(State))})


def internal_forms(config: Config, totals: Mapping[tuple[str, str], int]) -> list[str]:
    """Return the forms that hold no leads.

    These are Forebay's own forms (named with a leading underscore), and the forms that store a webhook's lead ids until
    the leads are fetched.
    """
    own = [name for name, counter in totals if counter == "received" and name.startswith("_")]
    notified = (form.webhook.notifications_of(name) for name, form in config.forms.items() if form.webhook)
    return [*own, *filter(None, notified)]


async def _destinations(config: Config, ledger: Ledger, totals: Mapping[tuple[str, str], int]) -> dict[str, Row]:
    names = known_destinations(config, totals)
    waits, movements = await waits_at(ledger, names), await Reports(ledger).movements()
    backlogs = {name: await backlog_of(config, ledger, name, waits[name], totals) for name in names}
    service: dict[str, float] = {}
    for sharing in map(config.destinations_of, config.integrations):
        oldest_s = max((backlogs[name]["oldest_age_s"] for name in sharing), default=0)
        service |= service_rates({name: movements.get(name, []) for name in sharing}, oldest_s)
    destinations = {}
    for name in names:
        settings, moved = config.destinations.get(name), movements.get(name, [])
        destinations[name] = {
            **{state.value: totals.get((name, state), 0) for state in State},
            **backlogs[name],
            "eta_s": None if backlogs[name]["backlog"] else 0,
            "outage": None,
            "left_out": totals.get((name, "left_out"), 0),
            "arrival_per_s": round(arrival_per_s(moved), 3),
            "service_per_s": round(service.get(name, 0), 3),
            "delivered_per_s": round(service.get(name, 0) * delivered_share(moved), 3),
            "integration": settings and settings.integration,
            "target_s": settings and settings.target,
        }
    return destinations


async def _add_activity(
    ledger: Ledger, destinations: Mapping[str, Row], latest: Mapping[tuple[str, str], Latest]
) -> None:
    for name, each in destinations.items():
        each["delivered_today"], each["last_delivered_at"] = latest.get((name, State.DELIVERED), Latest())
        each["died_today"] = min(latest.get((name, State.DEAD), Latest()).today, each[State.DEAD])  # some may be purged

    def last_delivered(having: str) -> dict[str, datetime | None]:
        return {name: each["last_delivered_at"] for name, each in destinations.items() if each[having]}

    failing = await failing_deliveries(ledger, last_delivered("backlog"))
    deaths = await recent_deaths(ledger, last_delivered("dead"))
    for name, each in destinations.items():
        each |= {"failing": failing.get(name), "deaths": deaths.get(name)}


def _outage_start(outage: Row, affected: Iterable[Row]) -> datetime:
    """Return when an outage began, which is the time of its first failure.

    The breaker's own time is not enough: it opens only later, and opens again after each restart.
    """
    opened_at = datetime.now(UTC) - timedelta(seconds=outage["open_for_s"])
    failures = [each["failing"]["unbroken_since"] for each in affected if each["failing"]]
    return min([opened_at, *filter(None, failures)])


async def _integration(lease: Row, settings: Integration | None, reports: Reports) -> Row:
    state = {"owner": lease["owner"], "paused": lease["paused"], "cooldown_s": round(lease["cooldown_s"], 1)}
    state |= lease["report"]
    quotas = state["quotas"] = []
    if settings and settings.paced_rates:
        tightest = min(settings.paced_rates, key=lambda rate: rate.per_second)
        used = state.get("calls_per_s", 0) / tightest.per_second
        quotas.append({"rate": str(tightest), "used": min(round(used, 3), 1)})
    for rate in settings.counted_rates if settings else ():
        reserved = await reports.calls_reserved(lease["integration"], rate.window_s)
        quotas.append({"rate": str(rate), "used": min(reserved / rate.calls, 1)})
    return state


def _forecast(destinations: Mapping[str, Row], state: Row, settings: Integration, config: Config) -> None:
    waiting = [each for each in destinations.values() if each["backlog"]]
    if (per_s := state.get("rate_per_s")) and per_s < TOO_SLOW_TO_MEASURE:
        for each in waiting:
            each["service_per_s"] = per_s / settings.calls_for(len(waiting))
    # Deliveries that wait for a dead delivery never clear without an operator, so they are left out of the forecast.
    flows = {
        name: Flow(max(each["backlog"] - each["blocked"], 0), each["arrival_per_s"], each["service_per_s"])
        for name, each in destinations.items()
        if each["backlog"] > each["blocked"] or not each["backlog"]
    }
    used = {quota["rate"]: quota["used"] for quota in state["quotas"]}
    for name, eta_s in times_to_clear(flows).items():
        calls = settings.calls_for(flows[name].backlog)
        for rate in settings.counted_rates:
            # A backlog that exceeds a long quota, such as a daily one, must wait for that quota's next windows.
            if (windows := math.ceil(used[str(rate)] + calls / rate.calls) - 1) > 0:
                eta_s = max(eta_s or 0, windows * rate.window_s)
        partition_rate, partitions = config.destinations[name].partition_rate, destinations[name]["partitions"]
        if partition_rate and partitions and (eta_s is not None or partition_rate.per_second < TOO_SLOW_TO_MEASURE):
            # The current speed will not last, because the largest partition ends up being sent alone, at its own rate.
            eta_s = max(eta_s or 0, min(partitions[0]["waiting"], flows[name].backlog) / partition_rate.per_second)
        destinations[name]["eta_s"] = eta_s and round(eta_s, 1)


def _outboxes(instances: Sequence[Row]) -> dict[str, Row]:
    """Return outbox name -> its status. If instances report differently on an outbox, the worst report is kept."""
    reports = [pair for each in instances for pair in each["broker"].get("outboxes", {}).items()]
    return dict(sorted(reports, key=lambda pair: (pair[0], bool(pair[1]["fault"]), pair[1]["set_aside"])))


def _undelivered(counts: Mapping[str, int]) -> int:
    return counts[State.PENDING] + counts[State.SENDING] + counts[State.DEAD]


def _drift(config: Config, instances: Sequence[Row]) -> dict[str, list[str]]:
    """Return instance id -> the configuration sections in which that running instance differs from `config`."""
    own = config.digests()
    differences = {
        each["id"]: sorted({name for name, _ in own.items() ^ each["digests"].items()}) for each in instances
    }
    return {instance: tables for instance, tables in differences.items() if tables}

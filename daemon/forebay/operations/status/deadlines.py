"""When a batch will end, and whether that is before its deadline."""

import math
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from forebay.config.integrations import Integration
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.reports.queries import Row
from forebay.ledger.submissions.batches import Batches, Remaining
from forebay.model.findings import Finding, Link, Severity
from forebay.operations.formatting import count, roughly
from forebay.operations.status.report import Status, status

_LONGEST_FORECAST_S = 100 * 365 * 86_400  # keeps the forecast within the range of a datetime


class Forecast(NamedTuple):
    soonest_s: float  # the least time that the quotas and the items' delays allow
    likely_s: float | None  # at the current speed; None if neither a speed nor a quota is known


def forecast(config: Config, report: Status, remaining: Sequence[Remaining]) -> Forecast:
    sharing = defaultdict(list)
    for each in remaining:
        if destination := config.destinations.get(each.destination):
            sharing[destination.integration].append(each)
    soonest_s = likely_s = max((each.delayed_s for each in remaining), default=0)
    is_known = True
    for name, parts in sharing.items():
        settings, deliveries = config.integrations[name], sum(each.deliveries + each.ahead for each in parts)
        used = {each["rate"]: each["used"] for each in report["integrations"].get(name, {}).get("quotas", ())}
        per_s = sum(report["destinations"][each.destination]["service_per_s"] for each in parts)
        soonest_s = max(soonest_s, _quota_time_s(settings, deliveries, {}))
        likely_s = max(likely_s, _quota_time_s(settings, deliveries, used), deliveries / per_s if per_s else 0)
        is_known &= bool(per_s or settings.rate or all(each.delayed_s for each in parts))
    return Forecast(soonest_s, likely_s if is_known else None)


def _quota_time_s(settings: Integration, deliveries: int, used: dict[str, float]) -> float:
    """Return the least time in which the quotas allow this many deliveries.

    `used` is rate -> the share of that long quota that is already spent.
    """
    calls = settings.calls_for(deliveries)
    waits_s = (
        (math.ceil(used.get(str(rate), 0) + calls / rate.calls) - 1) * rate.window_s for rate in settings.counted_rates
    )
    return max([(calls - 1) / settings.paced_per_second, *waits_s])


async def expected_end(config: Config, ledger: Ledger, batch: Row) -> datetime | None:
    """The forecast end time. None unless the batch has a deadline and has not ended."""
    if not batch["deadline"] or batch["finished_at"]:
        return None
    remaining = await Batches(ledger, config.destinations).remaining(batch["id"])
    likely_s = forecast(config, await status(config, ledger), remaining).likely_s
    return None if likely_s is None else datetime.now(UTC) + timedelta(seconds=min(likely_s, _LONGEST_FORECAST_S))


async def _time_for_everything_s(config: Config, batches: Batches, report: Status) -> float:
    """An upper bound for any batch's forecast: the time until every unfinished delivery has ended."""
    unfinished = {name: row["pending"] + row["sending"] for name, row in report["destinations"].items()}
    longest_s = 0.0
    for sharing in map(config.destinations_of, config.integrations):
        deliveries = sum(unfinished[name] for name in sharing)
        for name in filter(unfinished.get, sharing):
            everything = Remaining(name, deliveries, 0, await batches.longest_delay_s(name))
            soonest_s, likely_s = forecast(config, report, [everything])
            longest_s = max(longest_s, soonest_s, likely_s or 0)
    return longest_s


async def threatened_deadlines(config: Config, ledger: Ledger, report: Status) -> AsyncIterator[Finding]:
    batches = Batches(ledger, config.destinations)
    if not (deadlines := await batches.deadlines()):
        return
    everything_s = await _time_for_everything_s(config, batches, report)
    for deadline in deadlines:
        left_s = (deadline.at - deadline.now).total_seconds()
        # Counting a batch's items is slow, and needless if there is time for the whole backlog.
        if left_s > everything_s or not (remaining := await batches.remaining(deadline.batch_id)):
            continue
        soonest_s, likely_s = forecast(config, report, remaining)
        if left_s < 0:
            problem = f"its deadline passed {roughly(-left_s)} ago"
        elif soonest_s > left_s:
            problem = f"its quotas and delays need {roughly(soonest_s)}, but its deadline is in {roughly(left_s)}"
        elif likely_s and likely_s > left_s:
            problem = f"at the current speed they need {roughly(likely_s)}, but its deadline is in {roughly(left_s)}"
        else:
            continue
        left = count(sum(each.deliveries for each in remaining))
        text = f"Batch {deadline.batch_id} to {deadline.form} has {left} left; {problem}."
        alert = "deadline_out_of_reach" if soonest_s > left_s else "deadline_at_risk"
        link = Link("See the batch", f"/batches/{deadline.batch_id}")
        yield Finding(deadline.batch_id, Severity.WARN, text, alert=alert, link=link)

"""Arrival and service rates, and the time to clear a backlog."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from forebay.ledger.reports.queries import Movement

_INTERVAL_S = 4
_INTERVALS = 5
_SHORTEST_BUSY_S = 5


class Flow(NamedTuple):
    backlog: float
    arrival_per_s: float
    service_per_s: float


def arrival_per_s(movements: Sequence[Movement]) -> float:
    """The sustained arrival rate. Using a median ignores a batch or a burst, which already counts as backlog."""
    return _sustained((each.age_s, each.arrived) for each in movements)


def service_rates(movements: Mapping[str, Sequence[Movement]], oldest_age_s: float) -> dict[str, float]:
    """The rates of destinations that share an integration, over the same time span, so they add up to its rate.

    With a backlog, the span covers only the time in which deliveries were waiting, since idle time hides capacity.
    """
    if not oldest_age_s:
        return {name: _sustained((m.age_s, m.finished) for m in moved) for name, moved in movements.items()}
    busy_s = max(oldest_age_s, _SHORTEST_BUSY_S)
    finishes = {name: [m for m in moved if m.finished and m.age_s <= busy_s] for name, moved in movements.items()}
    span_s = max([1, *(m.age_s for moved in finishes.values() for m in moved)])
    return {name: sum(m.finished for m in moved) / span_s for name, moved in finishes.items()}


def delivered_share(movements: Sequence[Movement]) -> float:
    """The share of recently ended deliveries that were delivered. The rest died or were suppressed."""
    return sum(each.delivered for each in movements) / max(sum(each.finished for each in movements), 1)


def times_to_clear(flows: Mapping[str, Flow]) -> dict[str, float | None]:
    """Seconds until each backlog is gone, or None if it never will be.

    The destinations share an integration, so when one has cleared, the others get its spare capacity.
    """
    etas: dict[str, float | None] = dict.fromkeys(flows)
    waiting, spare_per_s, elapsed_s = {}, 0.0, 0.0
    for name, flow in flows.items():
        if flow.backlog <= flow.service_per_s:  # at most a second of work, so not a real backlog
            etas[name] = flow.backlog / flow.service_per_s if flow.backlog else 0
            spare_per_s += max(_gain(flow), 0)
        else:
            waiting[name] = flow
    while waiting:
        share = spare_per_s / len(waiting)
        waiting = {name: each._replace(service_per_s=each.service_per_s + share) for name, each in waiting.items()}
        if not (needed_s := {name: each.backlog / _gain(each) for name, each in waiting.items() if _gain(each) > 0}):
            break
        first, step_s = min(needed_s.items(), key=lambda each: each[1])
        etas[first] = elapsed_s = elapsed_s + step_s
        spare_per_s = _gain(waiting.pop(first))
        waiting = {name: each._replace(backlog=each.backlog - step_s * _gain(each)) for name, each in waiting.items()}
    return etas


def _sustained(counts_by_age: Iterable[tuple[float, int]]) -> float:
    intervals = [0] * _INTERVALS
    for age_s, number in counts_by_age:
        if (n := int(max(age_s, 0) // _INTERVAL_S)) < _INTERVALS:
            intervals[n] += number
    return max(median(intervals), 0) / _INTERVAL_S


def _gain(flow: Flow) -> float:
    return flow.service_per_s - flow.arrival_per_s

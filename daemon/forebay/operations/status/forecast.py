"""How fast work comes and goes, and when a backlog will be gone."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from forebay.ledger.reports.queries import Movement

_STRETCH_S = 4
_STRETCHES = 5
_SHORTEST_BUSY_S = 5


class Flow(NamedTuple):
    backlog: float
    arrival_per_s: float
    service_per_s: float


def arrival_per_s(movements: Sequence[Movement]) -> float:
    """The sustained rate. A median leaves out a batch or a burst, which is in the backlog and will not recur."""
    return _sustained((each.age_s, each.arrived) for each in movements)


def service_rates(movements: Mapping[str, Sequence[Movement]], oldest_age_s: float) -> dict[str, float]:
    """Of destinations that share an integration, over one span, so that they add up to its rate.

    With a backlog, that span is the time in which work has been waiting: idle time says nothing of capacity.
    """
    if not oldest_age_s:
        return {name: _sustained((m.age_s, m.finished) for m in moved) for name, moved in movements.items()}
    busy_s = max(oldest_age_s, _SHORTEST_BUSY_S)
    finishes = {name: [m for m in moved if m.finished and m.age_s <= busy_s] for name, moved in movements.items()}
    span_s = max([1, *(m.age_s for moved in finishes.values() for m in moved)])
    return {name: sum(m.finished for m in moved) / span_s for name, moved in finishes.items()}


def delivered_share(movements: Sequence[Movement]) -> float:
    """Of the deliveries that have just ended. The rest died or were suppressed."""
    return sum(each.delivered for each in movements) / max(sum(each.finished for each in movements), 1)


def times_to_clear(flows: Mapping[str, Flow]) -> dict[str, float | None]:
    """For destinations that share an integration: what one no longer needs goes to the others. None is never."""
    etas: dict[str, float | None] = dict.fromkeys(flows)
    waiting, spare_per_s, elapsed_s = {}, 0.0, 0.0
    for name, flow in flows.items():
        if flow.backlog <= flow.service_per_s:  # only what is passing through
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
    stretches = [0] * _STRETCHES
    for age_s, number in counts_by_age:
        if (n := int(max(age_s, 0) // _STRETCH_S)) < _STRETCHES:
            stretches[n] += number
    return max(median(stretches), 0) / _STRETCH_S


def _gain(flow: Flow) -> float:
    return flow.service_per_s - flow.arrival_per_s

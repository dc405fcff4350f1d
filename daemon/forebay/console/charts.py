"""The geometry of the charts, in a box 100 wide and 100 high."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from forebay.model.reports import SAMPLE_S, Sample

SPAN_S = 3600

_SPANS_S = (60, 120, 300, 600, 900, 1800, SPAN_S)
_MOST_POINTS = 120

Points = Sequence[tuple[float, float]]


class Line(NamedTuple):
    name: str
    points: str
    area: str


class Chart(NamedTuple):
    title: str
    lines: list[Line]
    top: float
    span_s: float


def charts(destinations: Iterable[Sequence[Sample]]) -> list[Chart]:
    """The rate chart and the backlog chart, over as much of the last hour as has samples."""
    arrivals: dict[float, float] = defaultdict(float)
    deliveries, backlog = arrivals.copy(), arrivals.copy()
    destinations = [samples for samples in destinations if samples]
    oldest_s = max((-samples[0].at_s for samples in destinations), default=0)
    span_s = next((span for span in _SPANS_S if span >= oldest_s), SPAN_S)
    step_s = max(SAMPLE_S, span_s / _MOST_POINTS)
    for samples in destinations:
        thinned = {sample.at_s // step_s: sample for sample in samples}.values()
        for before, after in itertools.pairwise(thinned):
            arrivals[after.at_s] += (after.arrived - before.arrived) / (after.at_s - before.at_s)
            deliveries[after.at_s] += (after.delivered - before.delivered) / (after.at_s - before.at_s)
        for sample in thinned:
            backlog[sample.at_s] += sample.backlog
    rates, unit = {"arrivals": arrivals, "deliveries": deliveries}, "second"
    if max([0, *arrivals.values(), *deliveries.values()]) < 1:
        rates, unit = {name: _each_minute(per_s) for name, per_s in rates.items()}, "minute"
    return [
        _chart(f"Per {unit}", rates, span_s),
        _chart("Waiting", {"backlog": backlog}, span_s),
    ]


def _each_minute(per_s: dict[float, float]) -> dict[float, float]:
    """Converts rates to counts over the preceding minute, because a quiet form shows only blips per second."""
    counts = [(end, per_s[end] * (end - start)) for start, end in itertools.pairwise(sorted(per_s))]
    return {at_s: sum(n for end, n in counts if at_s - 60 < end <= at_s) for at_s, _ in counts}


def _chart(title: str, series: dict[str, dict[float, float]], span_s: float) -> Chart:
    top = _round_up(max((value for values in series.values() for value in values.values()), default=0))
    lines = []
    for name, values in series.items():
        points = [(100 + 100 * at_s / span_s, 100 - 100 * value / top) for at_s, value in sorted(values.items())]
        floor = [(points[-1][0], 100.0), (points[0][0], 100.0)] if points else []
        lines.append(Line(name, _written(points), _written(points + floor)))
    return Chart(title, lines, top, span_s)


def _round_up(value: float) -> int:
    """Rounds up to an even, round number, so that the axis's middle label is whole too."""
    magnitude: int = 10 ** math.floor(math.log10(max(value, 1)))
    return next(top for step in (1, 2, 3, 4, 6, 8, 10) if (top := step * magnitude) >= value and top % 2 == 0)


def _written(points: Points) -> str:
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in points)

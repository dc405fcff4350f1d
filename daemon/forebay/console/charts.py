"""The charts: their ranges of time, and their bars' heights as percentages."""

import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from aiohttp import web

from forebay.console.views import CONTEXT
from forebay.model.local_time import day_start, zone
from forebay.operations.actions.overview import recent_events

_DAY_S = 86400


class Range(NamedTuple):
    bars: int
    bar_s: int
    bar_name: str
    label: str  # the `strftime` format of a bar's start

    def starts(self) -> list[datetime]:
        """When each bar begins. Bars are fixed to the local clock, so a bar that has ended never changes."""
        if self.bar_s < 1800:
            last = int(time.time()) // self.bar_s
            return [datetime.fromtimestamp(n * self.bar_s, zone()) for n in range(last - self.bars + 1, last + 1)]
        days = range(math.ceil(self.bars * self.bar_s / _DAY_S) + 1)
        starts = {
            (day_start(ago) + timedelta(seconds=offset_s)).astimezone(UTC)
            for ago in days
            for offset_s in range(0, _DAY_S, self.bar_s)
        }
        return [each.astimezone(zone()) for each in sorted(starts) if each <= datetime.now(UTC)][-self.bars :]


RANGES = {
    "10m": Range(60, 10, "10 seconds", "%H:%M:%S"),
    "1h": Range(60, 60, "minute", "%H:%M"),
    "24h": Range(48, 1800, "half hour", "%a %H:%M"),
    "7d": Range(56, 3 * 3600, "3 hours", "%a %-d %b %H:%M"),
    "30d": Range(30, _DAY_S, "day", "%a %-d %b"),
}


class Chart(NamedTuple):
    title: str
    series: dict[str, Sequence[int]]
    top: int

    @classmethod
    def of(cls, title: str, **series: Sequence[int]) -> "Chart":
        return cls(title, series, _round_up(max(max(values) for values in series.values())))


class Charts(NamedTuple):
    ranges: Sequence[str]
    chosen: str
    labels: list[str]
    charts: list[Chart]


async def charts_for(request: web.Request, destination: str | None = None) -> Charts:
    """The charts of one destination, or of all, over the range that the query names."""
    if not (chosen := RANGES.get(name := request.query.get("range", "1h"))):
        raise web.HTTPBadRequest(reason=f"A chart's range is one of {', '.join(RANGES)}")
    bars = await recent_events(request[CONTEXT], chosen.starts(), destination)
    starts, queued, sent, failed, waiting = zip(*bars, strict=True)
    charts = [
        Chart.of(f"Deliveries per {chosen.bar_name}", queued=queued, delivered=sent, failures=failed),
        Chart.of("Deliveries waiting", waiting=waiting),
    ]
    return Charts(list(RANGES), name, [each.strftime(chosen.label) for each in starts], charts)


def _round_up(value: float) -> int:
    """Rounds up to an even, round number, so that the axis's middle label is whole too."""
    magnitude: int = 10 ** math.floor(math.log10(max(value, 1)))
    return next(top for step in (1, 2, 3, 4, 6, 8, 10) if (top := step * magnitude) >= value and top % 2 == 0)

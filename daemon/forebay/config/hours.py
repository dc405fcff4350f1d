"""Opening hours, such as "Mon-Fri 09:00-17:00": the times of the week at which a destination takes deliveries."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Self

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_PERIOD = re.compile(r"[\s,;]*([a-z][a-z\s,-]*?)?\s*(\d{1,2}):([0-5]\d)\s*-\s*(\d{1,2}):([0-5]\d)[\s,;]*")
_DAY_MINUTES = 24 * 60
_LONGEST_LOOK_BACK_DAYS = 400
_EXAMPLE = 'expected days and times, such as "Mon-Fri 09:00-17:00, Sat 10:00-14:00"'


@dataclass(frozen=True)
class Hours:
    """A weekly timetable of opening hours. The methods take and return Unix times."""

    # For each day from Monday on: the periods, in minutes since midnight. They are sorted and do not overlap.
    week: tuple[tuple[tuple[int, int], ...], ...]
    text: str  # as it was written

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse opening hours.

        A period with no days applies to every day. A period that ends before it starts runs past midnight.
        """
        rest, open_minutes = re.sub("[\u2010-\u2015]", "-", text.lower()), set[int]()
        while rest or not open_minutes:
            if not (period := _PERIOD.match(rest)):
                raise ValueError(_EXAMPLE)
            start, end = (int(period[n]) * 60 + int(period[n + 1]) for n in (2, 4))
            if start >= _DAY_MINUTES or end > _DAY_MINUTES or start == end:
                raise ValueError(f'"{period[0].strip(" ,;")}" is not a period of a day')
            for day in _days(period[1] or "mon-sun"):
                minutes = range(start, end if end > start else end + _DAY_MINUTES)
                open_minutes.update((day * _DAY_MINUTES + each) % (7 * _DAY_MINUTES) for each in minutes)
            rest = rest[period.end() :]
        return cls(tuple(_periods(open_minutes, day) for day in range(7)), text)

    def next_period(self, now: float, zone: tzinfo) -> tuple[float, float]:
        """The start and the end of the period that contains `now`, or else of the next period."""
        today = datetime.fromtimestamp(now, zone).date()
        periods = (each for days in itertools.count() for each in self._on(today + timedelta(days), zone))
        return next((start, end) for start, end in periods if end > now)

    def open_s(self, since: float, now: float, zone: tzinfo) -> float:
        """How much of the time between `since` and `now` was within the hours."""
        periods = itertools.takewhile(lambda each: each[1] > since, self._before(now, zone))
        return sum(end - max(start, since) for start, end in periods)

    def elapsed_s(self, open_s: float, now: float, zone: tzinfo) -> float:
        """How far back from `now` one must go to find this much time within the hours. The inverse of `open_s`."""
        for start, end in self._before(now, zone):
            if open_s <= end - start:
                return now - end + open_s
            open_s -= end - start
        return math.inf

    def _before(self, now: float, zone: tzinfo) -> Iterator[tuple[float, float]]:
        """The periods before `now`, latest first."""
        today = datetime.fromtimestamp(now, zone).date()
        for days in range(_LONGEST_LOOK_BACK_DAYS):
            for start, end in reversed(self._on(today - timedelta(days), zone)):
                if start < now:
                    yield start, min(end, now)

    def _on(self, day: date, zone: tzinfo) -> list[tuple[float, float]]:
        midnight = datetime.combine(day, time(), zone)
        times = (
            [(midnight + timedelta(minutes=each)).timestamp() for each in period] for period in self.week[day.weekday()]
        )
        return [(start, end) for start, end in times if start < end]  # a change of the clocks can remove a period


def _days(text: str) -> Iterator[int]:
    for span in re.split(r"[\s,]+", re.sub(r"\s*-\s*", "-", text).strip(" ,")):
        ends = [_day(each) for each in span.split("-", 1)]
        yield from ((ends[0] + n) % 7 for n in range((ends[-1] - ends[0]) % 7 + 1))


def _day(name: str) -> int:
    for number, day in enumerate(_DAYS):
        if len(name) >= 3 and day.startswith(name):
            return number
    raise ValueError(f'"{name}" is not a day; {_EXAMPLE}')


def _periods(open_minutes: set[int], day: int) -> tuple[tuple[int, int], ...]:
    runs = itertools.groupby(range(_DAY_MINUTES), lambda minute: day * _DAY_MINUTES + minute in open_minutes)
    return tuple((minutes[0], minutes[-1] + 1) for is_open, run in runs if is_open and (minutes := list(run)))

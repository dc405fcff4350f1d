"""Counts calls in sliding time windows, as an API does when it enforces a quota."""

from bisect import bisect_right
from collections.abc import Iterable

Quota = tuple[int, float]  # (the most calls allowed, the window's length in seconds)


def peak(times: Iterable[float], window: float) -> int:
    """Return the largest number of `times` that fall within any period of `window` seconds."""
    ordered = sorted(times)
    return max((n - bisect_right(ordered, at - window) for n, at in enumerate(ordered, 1)), default=0)


class Meter:
    """Counts calls in sliding windows."""

    def __init__(self) -> None:
        self._times: list[float] = []

    def count(self, now: float) -> None:
        self._times.append(now)

    def remaining(self, quota: Quota, now: float) -> int:
        calls, seconds = quota
        return max(0, calls - (len(self._times) - bisect_right(self._times, now - seconds)))

    def wait(self, quota: Quota, now: float) -> float:
        """Return the seconds until the quota allows another call, or 0 if it allows a call now."""
        calls, seconds = quota
        if len(self._times) < calls:
            return 0
        return max(0, self._times[-calls] + seconds - now) if calls else seconds

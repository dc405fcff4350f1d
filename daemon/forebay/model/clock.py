"""A clock that tests can replace, and the exponential backoff between retries."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple


class Clock(NamedTuple):
    now: Callable[[], float]  # monotonic, for durations
    unix: Callable[[], float]  # Unix time, for timestamps that are stored


SYSTEM_CLOCK = Clock(time.monotonic, time.time)


def backoff(failures: int, first_s: float, longest_s: float, factor: float = 2) -> float:
    """The wait after this many failures in a row: `first_s` after the first, then growing up to `longest_s`."""
    try:
        return min(first_s * math.pow(factor, max(failures - 1, 0)), longest_s)
    except OverflowError:
        return longest_s

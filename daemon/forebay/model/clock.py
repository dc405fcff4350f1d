"""The time, as limits and policies read it, so that a test can run them without waiting."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Clock(NamedTuple):
    now: Callable[[], float]  # for durations; it never goes back
    unix: Callable[[], float]  # for times that are stored


SYSTEM_CLOCK = Clock(time.monotonic, time.time)

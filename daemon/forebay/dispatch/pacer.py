"""Spreads an integration's calls evenly, inside every one of its short windows."""

import math
import time

from aiolimiter import AsyncLimiter

from forebay.config.delivery import Integration
from forebay.dispatch.window import Window

# The limiter's burst makes up for time that the event loop lost. A larger one would leave a longer
# gap at the end of each window, in which a live lead would wait.
_LONGEST_BURST_S = 0.2


class Pacer:
    """The limiter alone would let its burst through on top of the quota; the windows do not."""

    def __init__(self, config: Integration, quiet_s: float) -> None:
        rates = config.paced_rates
        self.windows = [Window(rate) for rate in rates]
        self.last_call_at = time.monotonic() - quiet_s
        self._burst_s = min([_LONGEST_BURST_S, *(rate.window_s / 10 for rate in rates)])
        self._set_pace(config.paced_per_second)
        for window in self.windows:
            window.assume_busy_until(self.last_call_at, self.per_second, math.ceil(self._burst))

    def delay(self, now: float, ahead: int = 0) -> float:
        """About how long a call would wait, behind `ahead` others."""
        interval_s = 1 / self.per_second
        return max(self.last_call_at + interval_s - now, self.window_wait(now)) + ahead * interval_s

    def window_wait(self, now: float) -> float:
        return max([window.wait(now) for window in self.windows], default=0)

    async def pace(self, per_second: float) -> None:
        """Wait for the next call's moment."""
        if abs(per_second - self.per_second) > 0.01 * min(per_second, self.per_second):
            self._set_pace(per_second)
            if self._limiter:  # its rate is fixed, and a new one would start with a whole burst
                await self._limiter.acquire(self._burst - 1)
        if self._limiter:
            await self._limiter.acquire()

    def _set_pace(self, per_second: float) -> None:
        self.per_second = per_second
        self._burst = 1 + per_second * self._burst_s
        self._limiter = AsyncLimiter(self._burst, self._burst / per_second) if per_second < math.inf else None

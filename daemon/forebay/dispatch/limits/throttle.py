"""Reacts to an API's 429 replies: how long to pause the whole integration, and how far to lower its rate.

With `partition_by`, a 429 pauses only one partition (such as a tenant). See `Partition.cool_down` for that case.
"""

import math
from collections import deque

from forebay.model.clock import backoff

_LONGEST_GUESSED_WAIT_S = 60  # for a 429 without Retry-After
_FEWEST_CALLS_TO_JUDGE = 5  # with fewer accepted calls between two 429s, the rate is not changed
_REFUSALS_BEFORE_LOWERING_AGAIN = 20


class Throttle:
    """The first 429 only starts a cooldown. Another 429 soon afterwards lowers the rate to about what the API accepted.

    The lowered rate then rises again, slowly at first. Some APIs refuse a share of all calls at any rate, and lowering
    the rate would never end. So if the API refuses a rate that is below one it has sustained, the configured rate is
    restored.
    """

    def __init__(self, configured_per_second: float, window_s: float, cooldown_until: float) -> None:
        self.cooldown_until = cooldown_until
        self._configured = configured_per_second
        # The time in which a lowered rate rises by a tenth. It is long, because every overshoot costs a cooldown.
        self._recovery_s = max(20, 6 * window_s)
        self._lowered_to = math.inf
        self._sustained = 0.0  # the calls a second that the API accepted before the rate was lowered
        self._refused_at = -math.inf
        self._refusals_in_a_row = self._refusals_to_ignore = 0
        self._calls: deque[float] = deque(maxlen=2000)  # the send times of the calls since the last refusal

    def per_second(self, now: float) -> float:
        if not self._recently_refused(now):
            return self._configured
        calm_s = max(0, now - self.cooldown_until)
        return min(self._configured, self._lowered_to * (1 + 0.1 * (calm_s / self._recovery_s) ** 3))

    def called(self, at: float) -> None:
        self._calls.append(at)

    def refused(self, sent_at: float, now: float, wait_s: float | None) -> bool:
        """Record a 429.

        Returns False if the refused call was sent before the previous 429, and so starts no new cooldown.
        """
        is_new = sent_at > self._refused_at
        if is_new:
            accepted = [at for at in self._calls if at < sent_at]
            self._refusals_in_a_row = 1 if accepted else self._refusals_in_a_row + 1
        wait_s = wait_s or backoff(self._refusals_in_a_row, 1, _LONGEST_GUESSED_WAIT_S)
        if is_new:
            self._lowered_to = self._new_rate(accepted, sent_at, wait_s) if self._recently_refused(now) else math.inf
            self._refused_at = now
            self._calls.clear()
        self.cooldown_until = max(self.cooldown_until, now + wait_s)
        return is_new

    def exhausted(self, now: float, for_s: float) -> None:
        """Handle a reply whose headers say that no quota is left for `for_s` seconds.

        A correct `rate` is expected to use the whole quota, so this pauses only without a `rate` or after a recent 429.
        """
        if self._configured == math.inf or self._recently_refused(now):
            self.cooldown_until = max(self.cooldown_until, now + for_s)

    def lift(self, now: float) -> None:
        self.cooldown_until, self._refusals_in_a_row = min(self.cooldown_until, now), 0

    def _new_rate(self, accepted: list[float], now: float, wait_s: float) -> float:
        """The rate to use after a repeated 429. Infinity means the configured rate."""
        current, is_lowered = self.per_second(now), self._lowered_to < math.inf
        if is_lowered and current < self._sustained:
            self._refusals_to_ignore = _REFUSALS_BEFORE_LOWERING_AGAIN
        if self._refusals_to_ignore:
            self._refusals_to_ignore -= 1
            return math.inf
        if len(accepted) < _FEWEST_CALLS_TO_JUDGE:
            return current if is_lowered else math.inf
        # The highest average rate that the API accepted, over any period that ends with this cooldown.
        sustained = max(count / (now - at + wait_s) for count, at in enumerate(reversed(accepted), 1))
        if not is_lowered:
            self._sustained = sustained
        return min(0.9 * current, 1.1 * sustained)

    def _recently_refused(self, now: float) -> bool:
        return now - self._refused_at < 10 * self._recovery_s

"""What the API's own refusals say: how long to wait, and what its real quota is."""

import math
from collections import deque
from dataclasses import dataclass

from forebay.config.destinations import Destination
from forebay.model.outcomes import Deferred, Done, Outcome, Throttled

_LONGEST_GUESSED_WAIT_S = 60
_FEWEST_CALLS_TO_JUDGE = 5
_REFUSALS_BEFORE_LOWERING_AGAIN = 20


@dataclass
class _Stretches:
    """Totals over the stretches from one refusal to the next, in which older ones count for less."""

    count: float = 0
    calls: float = 0
    seconds: float = 0

    def add(self, calls: int, seconds: float) -> None:
        self.count, self.calls, self.seconds = (
            0.8 * self.count + 1,
            0.8 * self.calls + calls,
            0.8 * self.seconds + seconds,
        )

    def are_worse_than(self, other: "_Stretches") -> bool:
        """Whether clearly fewer calls get through, and refusals are hardly rarer. One stretch is too few to say."""
        return (
            self.count > 1
            and self.calls / self.seconds < 0.85 * other.calls / other.seconds
            and self.calls / self.count < 4 * other.calls / other.count
        )


class Throttle:
    """One run of 429s only starts a cooldown. A second soon after lowers the rate to what the API let
    through; it then creeps back up, and faster the longer all goes well. Some APIs refuse a share of
    calls at any rate. There a lower rate only gets fewer calls through, and so it is given up.
    """

    def __init__(self, configured_per_second: float, window_s: float, cooldown_until: float) -> None:
        self.cooldown_until = cooldown_until
        self._configured = configured_per_second
        # The time in which a lowered rate regains a tenth. Each overshoot costs a cooldown.
        self._creep_s = max(20, 6 * window_s)
        self._lowered_to = math.inf
        self._refused_at = -math.inf
        self._guessed_wait_s = 1.0
        self._unlowered, self._lowered = _Stretches(), _Stretches()
        self._refusals_to_ignore = 0
        self._calls: deque[float] = deque(maxlen=2000)  # since the last refusal

    def per_second(self, now: float) -> float:
        if not self._recently_refused(now):
            return self._configured
        calm_s = max(0, now - self.cooldown_until)
        return min(self._configured, self._lowered_to * (1 + 0.1 * (calm_s / self._creep_s) ** 3))

    def called(self, at: float) -> None:
        self._calls.append(at)

    def refused(self, sent_at: float, now: float, wait_s: float | None) -> bool:
        """Whether this began a new cooldown, as opposed to coming from a call made before the last."""
        is_new = sent_at > self._refused_at
        if is_new:
            accepted = [at for at in self._calls if at < sent_at]
            self._guessed_wait_s = 1 if accepted else min(2 * self._guessed_wait_s, _LONGEST_GUESSED_WAIT_S)
        wait_s = wait_s or self._guessed_wait_s
        if is_new:
            self._lowered_to = self._new_rate(accepted, sent_at, wait_s) if self._recently_refused(now) else math.inf
            self._refused_at = now
            self._calls.clear()
        self.cooldown_until = max(self.cooldown_until, now + wait_s)
        return is_new

    def exhausted(self, now: float, for_s: float) -> None:
        """The API says that no quota is left. A right configured rate is expected to leave none."""
        if self._configured == math.inf or self._recently_refused(now):
            self.cooldown_until = max(self.cooldown_until, now + for_s)

    def lift(self, now: float) -> None:
        self.cooldown_until, self._guessed_wait_s = min(self.cooldown_until, now), 1

    def _new_rate(self, accepted: list[float], now: float, wait_s: float) -> float:
        is_lowered = self._lowered_to < math.inf
        (self._lowered if is_lowered else self._unlowered).add(len(accepted), now - min(accepted, default=now) + wait_s)
        if not is_lowered:
            self._lowered = _Stretches()
        elif self._lowered.are_worse_than(self._unlowered):
            self._refusals_to_ignore = _REFUSALS_BEFORE_LOWERING_AGAIN
        if self._refusals_to_ignore:
            self._refusals_to_ignore -= 1
            return math.inf
        current = self.per_second(now)
        if len(accepted) < _FEWEST_CALLS_TO_JUDGE:
            return current if is_lowered else math.inf
        # The best rate that the API bore over any stretch up to now, this wait included.
        borne = max(count / (now - at + wait_s) for count, at in enumerate(reversed(accepted), 1))
        return min(0.9 * current, 1.1 * borne)

    def _recently_refused(self, now: float) -> bool:
        return now - self._refused_at < 10 * self._creep_s


_FREE_STRIKES = 1  # at an API that throttles at random, one in a row means nothing

_REMEMBERED = 10_000


class ThrottleBackoff:
    """For a delivery that keeps getting 429 while others succeed, as under a limit for each record.

    Each 429 stops the whole integration for a while, so such a delivery is tried ever more rarely.
    """

    def __init__(self) -> None:
        self._delivered = 0
        self._refused: dict[str, tuple[int, int]] = {}  # its strikes, and `_delivered` at its last refusal

    def review(self, key: str, outcome: Outcome, destination: Destination) -> Outcome:
        if isinstance(outcome, Done):
            self._delivered += 1
            self._refused.pop(key, None)
        if not isinstance(outcome, Throttled):
            return outcome
        strikes, delivered_then = self._refused.pop(key, (0, self._delivered))
        singled_out = self._delivered > delivered_then
        self._refused[key] = (strikes := strikes + singled_out), self._delivered
        if len(self._refused) > _REMEMBERED:
            del self._refused[next(iter(self._refused))]
        if not singled_out or strikes <= _FREE_STRIKES:
            return outcome
        wait_s = min(destination.backoff * 4 ** min(strikes - _FREE_STRIKES - 1, 20), destination.max_backoff)
        return Deferred(outcome.cause, outcome.status, max(wait_s, outcome.wait_s or 0))

"""Rates: a sliding window counted as the receiver counts it, and the pacer and retry budget built on it."""

import math
from bisect import bisect_left, insort
from heapq import heappop, heappush

from aiolimiter import AsyncLimiter

from forebay.config.integrations import Integration
from forebay.config.units import Rate

# Of the quota, at most this much goes on a fixed margin, and this much on calls that may have arrived late.
_MARGIN = 0.01
_LATENESS_SHARE = 0.015
_LONGEST_MARGIN_S = 0.5
# Unused, that share is saved up, until it could cover this much lateness in every call of a window.
_SAVED_FOR_A_STALL_S = 0.25
# A receiver has stalled when replies are overdue for as long as this many calls take, within these bounds.
_MISSED_REPLIES = 8
_SHORTEST_STALL_S = 0.2
_SURE_STALL_S = 0.75
_LONGEST_STALL_S = 5  # after this, its calls are taken to hang


class Window:
    """A call counts from when it arrives, which is some time between its sending and its reply.

    So a call whose reply is slower than the fastest ever seen is kept that much longer. That is exact
    when the network or the receiver stalls. An API that is merely uneven would lose much of its
    quota to it, and so the time given to lateness is rationed. A stall, in which no call at all is
    answered, is not: every call that it held counts from its end.
    """

    def __init__(self, rate: Rate) -> None:
        self._expiries: list[float] = []
        self._reserved = 0
        self._unjudged: list[tuple[float, float]] = []  # when each was sent, and how long it took
        self._unanswered: list[float] = []  # when each was sent, oldest first
        self._answered_at = self._stall_ended_at = -math.inf
        self._answers = 0
        self._fastest_s = math.inf
        self.resize(rate)
        self._ration_s = self._largest_ration_s

    def resize(self, rate: Rate) -> None:
        self._rate = rate
        self._margin_s = min(_MARGIN * rate.window_s, _LONGEST_MARGIN_S)
        self._stall_s = min(max(_MISSED_REPLIES / rate.per_second, _SHORTEST_STALL_S), _SURE_STALL_S)
        self._largest_ration_s = rate.calls * max(_SAVED_FOR_A_STALL_S, 5 * rate.window_s * _LATENESS_SHARE)

    def assume_busy_until(self, moment: float, per_second: float, burst: int) -> None:
        """Count the most that an owner with this pace can have sent up to `moment`."""
        times = (moment - max(0, n - burst) / per_second for n in range(self._rate.calls, 0, -1))
        self._expiries = [self._expiry(at) for at in times]

    def wait(self, now: float) -> float:
        """How long until there is room for a call."""
        self._judge_lateness(now)
        room = self._rate.calls - self._reserved
        if room <= 0:
            return self._margin_s  # not known until a reserved call leaves
        return max(0, self._expiries[-room] - now) if len(self._expiries) >= room else 0

    def reserve(self) -> None:
        """Hold a place for a call that is still connecting."""
        self._reserved += 1

    def unreserve(self) -> None:
        self._reserved -= 1

    def sent(self, at: float) -> None:
        self.unreserve()
        self._unanswered.append(at)
        insort(self._expiries, self._expiry(at))
        if len(self._expiries) > 2 * self._rate.calls:
            del self._expiries[: bisect_left(self._expiries, at)]

    def answered(self, sent_at: float, now: float | None) -> None:
        """`now` is None for a call that timed out, which says nothing of when it arrived."""
        if now is not None:
            if self._silence_s(sent_at, now) > self._stall_s:
                self._end_stall(now - self._usual_s)
            self._answers, self._answered_at = self._answers + 1, now
            self._fastest_s = min(self._fastest_s, now - sent_at)
            counted_from = max(sent_at, self._stall_ended_at)
            heappush(self._unjudged, (counted_from, now - counted_from))
        self._unanswered.remove(sent_at)

    def is_backed_up(self, now: float, ahead: int) -> bool:
        """Whether a stalled receiver holds a whole window's calls, which will all arrive together."""
        if not self._unanswered or len(self._unanswered) + self._reserved + ahead + 1 < self._rate.calls:
            return False
        return self._stall_s < self._silence_s(self._unanswered[0], now) < _LONGEST_STALL_S

    @property
    def _usual_s(self) -> float:
        return self._fastest_s if self._answers else 0

    def _silence_s(self, sent_at: float, now: float) -> float:
        """For how long this call's reply has been overdue while no other came."""
        # Before the first reply, an API that is merely slow must not be taken for one that has stalled.
        return now - max(self._answered_at, sent_at + (self._fastest_s if self._answers else _SURE_STALL_S))

    def _end_stall(self, at: float) -> None:
        for sent_at in self._unanswered:
            self._postpone(self._expiry(max(sent_at, self._stall_ended_at)), self._expiry(max(sent_at, at)))
        self._stall_ended_at = at

    def _judge_lateness(self, now: float) -> None:
        """Half a window after each call, so that a stall at the very start is not taken for the usual speed."""
        while self._unjudged and self._unjudged[0][0] <= now - self._rate.window_s / 2:
            sent_at, took_s = heappop(self._unjudged)
            usual_s = self._fastest_s if self._answers > 1 else 0
            self._ration_s = min(self._ration_s + _LATENESS_SHARE * self._rate.window_s, self._largest_ration_s)
            if (late_s := min(took_s - usual_s - self._margin_s / 2, self._ration_s)) > 0:
                self._ration_s -= late_s
                self._postpone(self._expiry(sent_at), self._expiry(sent_at) + late_s)

    def _postpone(self, expiry: float, until: float) -> None:
        index = bisect_left(self._expiries, expiry)
        if self._expiries[index : index + 1] == [expiry]:
            del self._expiries[index]
        insort(self._expiries, until)

    def _expiry(self, sent_at: float) -> float:
        return sent_at + self._rate.window_s + self._margin_s


# The limiter's burst makes up for time that the event loop lost. A larger one would leave a longer
# gap at the end of each window, in which a live lead would wait.
_LONGEST_BURST_S = 0.2


class Pacer:
    """Spreads calls evenly. aiolimiter alone would let its burst through on top of the quota; the windows do not."""

    def __init__(self, config: Integration, last_call_at: float) -> None:
        rates = config.paced_rates
        self.windows = [Window(rate) for rate in rates]
        self.last_call_at = last_call_at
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

    def is_backed_up(self, now: float, ahead: int) -> bool:
        return bool(self.windows) and any(window.is_backed_up(now, ahead) for window in self.windows)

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


class RetryBudget:
    """This instance's share of the systemwide retry budget."""

    def __init__(self, budget: Rate) -> None:
        self._budget = self._share = budget
        self._last_slot = 0.0
        self.window = Window(budget)

    def divide_among(self, instances: int) -> None:
        calls, window_s = self._budget
        self._share = Rate(max(1, calls // instances), window_s * max(1, instances / calls))
        self.window.resize(self._share)

    def deferral(self, now: float) -> float:
        """How long a retry must wait, or 0. Each gets a later slot of its own, so that few return at once."""
        if not (wait_s := self.window.wait(now)):
            return 0
        self._last_slot = max(self._last_slot + 1 / self._share.per_second, now + wait_s)
        return self._last_slot - now

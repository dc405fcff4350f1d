"""A sliding window that counts calls as the receiver does, and the pacer and retry budget that use the window."""

import math
from bisect import bisect_left, bisect_right, insort
from heapq import heappop, heappush

from aiolimiter import AsyncLimiter

from forebay.config.integrations import Integration
from forebay.config.units import Rate

# Each call stays in the window longer by this share of the window's length, to absorb network jitter.
_MARGIN = 0.01
_LONGEST_MARGIN_S = 0.5
# A call with a slow reply stays in the window longer (see `Window`). At most this share of the quota is lost to that
# rule.
_LATENESS_SHARE = 0.015
# The allowance for slow replies accumulates while unused, up to this many seconds for each call in the window.
_SAVED_LATENESS_S = 0.25
# The API counts as stalled if no reply arrives in the time that it takes to send this many calls. The next two
# constants are the lower and upper bounds of that time.
_MISSED_REPLIES = 8
_SHORTEST_STALL_S = 0.2
_SURE_STALL_S = 0.75
_LONGEST_STALL_S = 5  # after this long, unanswered calls are assumed to hang, and no longer block new calls


class Window:
    """Counts calls against one rate. The receiver counts a call on arrival, some time between its send and its reply.

    Two rules allow for calls that arrive late:

    - Lateness. A call whose reply is slower than the fastest reply so far stays in the window that much longer. An API
      whose latency merely varies would lose much of its quota to this rule, so the total extra time has an allowance.
    - Stalls. If no call at all is answered for a while, the receiver may take all the unanswered calls at once. They
      are counted from the end of the stall, whatever the allowance.
    """

    def __init__(self, rate: Rate) -> None:
        self._expiries: list[float] = []  # the sorted times at which calls leave the window
        self._reserved = 0
        self._answered: list[tuple[float, float]] = []  # a heap of answered calls: (send time, duration)
        self._unanswered: list[float] = []  # send times, oldest first
        self._answered_at = self._stall_ended_at = -math.inf
        self._answers = 0
        self._fastest_s = math.inf
        self.resize(rate)
        self._allowance_s = self._largest_allowance_s

    def resize(self, rate: Rate) -> None:
        self._rate = rate
        self._margin_s = min(_MARGIN * rate.window_s, _LONGEST_MARGIN_S)
        self._stall_s = min(max(_MISSED_REPLIES / rate.per_second, _SHORTEST_STALL_S), _SURE_STALL_S)
        self._largest_allowance_s = rate.calls * max(_SAVED_LATENESS_S, 5 * rate.window_s * _LATENESS_SHARE)

    def assume_busy_until(self, moment: float, per_second: float, burst: int) -> None:
        """Fill the window with the most calls that the previous owner can have sent, at this pace, up to `moment`."""
        times = (moment - max(0, n - burst) / per_second for n in range(self._rate.calls, 0, -1))
        self._expiries = [self._expiry(at) for at in times]

    def wait(self, now: float) -> float:
        """Return the seconds until the window has room for another call."""
        self._apply_lateness(now)
        room = self._rate.calls - self._reserved
        if room <= 0:
            return self._margin_s  # the real wait is unknown until a reserved call is sent
        return max(0, self._expiries[-room] - now) if len(self._expiries) >= room else 0

    def room(self, now: float) -> int:
        """How many calls could be sent now."""
        return self._rate.calls - self._reserved - (len(self._expiries) - bisect_right(self._expiries, now))

    def reserve(self) -> None:
        """Reserve room in the window for a call that is still connecting, and so has no send time yet."""
        self._reserved += 1

    def unreserve(self) -> None:
        self._reserved -= 1

    def sent(self, at: float) -> None:
        self.unreserve()
        self._unanswered.append(at)
        insort(self._expiries, self._expiry(at))
        if len(self._expiries) > 2 * self._rate.calls:
            del self._expiries[: bisect_left(self._expiries, at)]

    def arrived(self, sent_at: float, now: float) -> None:
        """The receiver has confirmed the arrival of a call. Treat the call as sent at `now`, whatever the allowance."""
        self._postpone(self._expiry(max(sent_at, self._stall_ended_at)), self._expiry(now))
        self._unanswered.remove(sent_at)
        self._unanswered.append(now)

    def answered(self, sent_at: float, now: float | None) -> None:
        """Record that the call sent at `sent_at` has ended.

        `now` is None for a call that timed out, since a timeout does not show when the call reached the API.
        """
        if now is not None:
            if self._silence_s(sent_at, now) > self._stall_s:
                self._end_stall(now - self._usual_s)
            self._answers, self._answered_at = self._answers + 1, now
            self._fastest_s = min(self._fastest_s, now - sent_at)
            counted_from = max(sent_at, self._stall_ended_at)
            heappush(self._answered, (counted_from, now - counted_from))
        self._unanswered.remove(sent_at)

    def is_backed_up(self, now: float, ahead: int) -> bool:
        """Whether the receiver has stalled with so many calls unanswered that one more could exceed the rate."""
        if not self._unanswered or len(self._unanswered) + self._reserved + ahead + 1 < self._rate.calls:
            return False
        return self._stall_s < self._silence_s(self._unanswered[0], now) < _LONGEST_STALL_S

    @property
    def _usual_s(self) -> float:
        return self._fastest_s if self._answers else 0

    def _silence_s(self, sent_at: float, now: float) -> float:
        """How long this call's reply has been overdue with no reply to any other call."""
        # The API's latency is unknown before its first reply, so allow extra time before assuming a stall.
        return now - max(self._answered_at, sent_at + (self._fastest_s if self._answers else _SURE_STALL_S))

    def _end_stall(self, at: float) -> None:
        for sent_at in self._unanswered:
            self._postpone(self._expiry(max(sent_at, self._stall_ended_at)), self._expiry(max(sent_at, at)))
        self._stall_ended_at = at

    def _apply_lateness(self, now: float) -> None:
        """Keep slow calls in the window longer. Waits half a window after each call, to learn the usual latency."""
        while self._answered and self._answered[0][0] <= now - self._rate.window_s / 2:
            sent_at, took_s = heappop(self._answered)
            usual_s = self._fastest_s if self._answers > 1 else 0
            self._allowance_s = min(
                self._allowance_s + _LATENESS_SHARE * self._rate.window_s, self._largest_allowance_s
            )
            if (late_s := min(took_s - usual_s - self._margin_s / 2, self._allowance_s)) > 0:
                self._allowance_s -= late_s
                self._postpone(self._expiry(sent_at), self._expiry(sent_at) + late_s)

    def _postpone(self, expiry: float, until: float) -> None:
        index = bisect_left(self._expiries, expiry)
        if self._expiries[index : index + 1] == [expiry]:
            del self._expiries[index]
        insort(self._expiries, until)

    def _expiry(self, sent_at: float) -> float:
        return sent_at + self._rate.window_s + self._margin_s


# The pacer allows a short burst, to catch up after the event loop was busy. A longer burst would leave a longer gap at
# the end of each window, during which a live lead would have to wait.
_LONGEST_BURST_S = 0.2


class Pacer:
    """Spreads calls evenly with aiolimiter. The windows stop aiolimiter's bursts from exceeding the quota."""

    def __init__(self, config: Integration, last_call_at: float) -> None:
        rates = config.paced_rates
        self.windows = [Window(rate) for rate in rates]
        self.last_call_at = last_call_at
        self._burst_s = min([_LONGEST_BURST_S, *(rate.window_s / 10 for rate in rates)])
        self._set_pace(config.paced_per_second)
        for window in self.windows:
            window.assume_busy_until(self.last_call_at, self.per_second, math.ceil(self._burst))

    def delay(self, now: float, ahead: int = 0) -> float:
        """Estimate how long a call would wait behind `ahead` other calls."""
        interval_s = 1 / self.per_second
        return max(self.last_call_at + interval_s - now, self.window_wait(now)) + ahead * interval_s

    def window_wait(self, now: float) -> float:
        return max([window.wait(now) for window in self.windows], default=0)

    def is_backed_up(self, now: float, ahead: int) -> bool:
        return bool(self.windows) and any(window.is_backed_up(now, ahead) for window in self.windows)

    async def pace(self, per_second: float) -> None:
        """Wait until the next call is due at this pace."""
        if abs(per_second - self.per_second) > 0.01 * min(per_second, self.per_second):
            self._set_pace(per_second)
            if self._limiter:  # a new AsyncLimiter would allow a whole burst at once, so use that burst up
                await self._limiter.acquire(self._burst - 1)
        if self._limiter:
            await self._limiter.acquire()

    def _set_pace(self, per_second: float) -> None:
        self.per_second = per_second
        self._burst = 1 + per_second * self._burst_s
        self._limiter = AsyncLimiter(self._burst, self._burst / per_second) if per_second < math.inf else None


class RetryBudget:
    """This instance's share of the limit on how many retries the whole deployment may make."""

    def __init__(self, budget: Rate) -> None:
        self._budget = self._share = budget
        self._last_deferred_to = 0.0
        self.window = Window(budget)

    def divide_among(self, instances: int) -> None:
        calls, window_s = self._budget
        self._share = Rate(max(1, calls // instances), window_s * max(1, instances / calls))
        self.window.resize(self._share)

    def deferral(self, now: float) -> float:
        """How long a retry must wait, or 0. Deferred retries are spaced out, so that they do not all return at once."""
        if not (wait_s := self.window.wait(now)):
            return 0
        self._last_deferred_to = max(self._last_deferred_to + 1 / self._share.per_second, now + wait_s)
        return self._last_deferred_to - now

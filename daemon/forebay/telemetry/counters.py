"""This process's counters and histograms, which /metrics reports."""

from collections import Counter, deque
from functools import cached_property
from typing import TYPE_CHECKING

from forebay.model.deliveries import Transition
from forebay.model.outcomes import Deferred, Withheld
from forebay.model.states import State

if TYPE_CHECKING:
    from prometheus_client import Histogram

_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 21600, 86400)
_RECENT_S = 10


class Histograms(dict[str, "Histogram"]):
    """Label value -> a histogram of seconds. A look-up in this dict is faster than `Histogram.labels`."""

    def __init__(self, name: str, meaning: str, label: str) -> None:
        self._definition = f"forebay_{name}", meaning, [label]

    @cached_property
    def metric(self) -> "Histogram":
        # The library is slow to import, and CLI commands import this module but use no histogram.
        from prometheus_client import Histogram, disable_created_metrics

        disable_created_metrics()  # type: ignore[no-untyped-call]
        return Histogram(*self._definition, buckets=_BUCKETS_S, registry=None)

    def __missing__(self, value: str) -> "Histogram":
        return self.setdefault(value, self.metric.labels(value))


class CallRate:
    """An integration's calls per second, averaged over the readings taken in the last ten seconds."""

    def __init__(self, integration: str) -> None:
        self._times = calls[integration]
        self._made = 0  # counted here too, because reading the histogram is slow
        self._readings: deque[tuple[float, float]] = deque()

    def count(self, took_s: float) -> None:
        self._made += 1
        self._times.observe(took_s)

    def per_second(self, now: float) -> float:
        self._readings.append((now, self._made))
        while self._readings[0][0] < now - _RECENT_S:
            self._readings.popleft()
        then, made_then = self._readings[0]
        return round((self._made - made_then) / max(now - then, 1), 3)


calls = Histograms("call_seconds", "Time of one call to an API.", "integration")
completions = Histograms(
    "completion_seconds", "Time from when a delivery was due until it was delivered.", "destination"
)
attempts: Counter[tuple[str, str]] = Counter()  # by destination and outcome
retries: Counter[str] = Counter()  # by destination
refusals: Counter[int] = Counter()  # by HTTP status
duplicates: Counter[str] = Counter()  # "submission" for a repeated post or item, "message" for a stale broker message
faults: Counter[str] = Counter()  # "publish": failed publishes; "budget": retries deferred by the retry budget


def count_attempt(transition: Transition, took_s: float) -> None:
    claim, outcome = transition.claim, transition.outcome
    attempts[claim.destination, outcome.name] += 1
    if claim.attempts and not isinstance(outcome, Deferred | Withheld):
        retries[claim.destination] += 1
    if transition.state is State.DELIVERED:
        completions[claim.destination].observe(max(claim.age_s, 0) + took_s)

"""Tracks a destination's consecutive failures, to distinguish an outage from deliveries that contain bad data."""

import math
from dataclasses import dataclass, replace
from typing import Any

from forebay.config.destinations import Destination
from forebay.model.clock import backoff
from forebay.model.deliveries import Claim
from forebay.model.outcomes import NotDone, Scope

# How many consecutive failures mean an outage, when the replies do not say whose fault they are.
_OUTAGE_RUN = 5
_COSTLY_RUN = 3  # the same threshold, when each failure needs an operator to resolve it
# A busy API that fails at random often fails a few times in a row, so just after a success it takes this many
# consecutive failures to mean an outage.
_RUN_AFTER_SUCCESS = 16
RECENT_S = 2

_TOLERANCE_DECAY = 0.75  # each success multiplies the tolerance (see `Failures`) by this factor
_TOLERANCE_LASTS_S = 300
_MOST_REMEMBERED = 10_000


@dataclass(slots=True)
class Failure:
    """One delivery's latest failure, within the destination's current run of consecutive failures."""

    claim: Claim  # `claim.attempts` is the count from before this run, which is restored after an outage
    outcome: NotDone
    at: float
    # True if the delivery itself is at fault: it got the same status both before and after another delivery succeeded.
    is_own: bool
    count: int  # how often the delivery has failed in this run
    is_refunded: bool = False


class Failures:
    """The run of failures at one destination since its last success.

    The run length that means an outage is multiplied by a tolerance. A success that ends a run of N failed deliveries
    raises the tolerance to N + 1, so a large block of bad rows opens the breaker only a few times. Each further
    success lowers the tolerance. After a real outage, the retries of the failed deliveries bring it back to 1.
    """

    def __init__(self) -> None:
        self._run: dict[str, Failure] = {}  # by delivery key, oldest first
        self._evidence: dict[str, float] = {}  # Delivery key -> send time, for the failures that suggest an outage.
        self._count = 0  # failures in the run, including retries
        # Delivery key -> HTTP status, for the deliveries that failed in an earlier run.
        self._earlier_statuses: dict[str, int | None] = {}
        self._tolerance = 1.0
        self._last_success_sent_at = -math.inf

    def failed(self, claim: Claim, outcome: NotDone, sent_at: float, now: float) -> Failure:
        if now - self._last_success_sent_at > _TOLERANCE_LASTS_S:
            self._tolerance = 1
        self._count += 1
        before_run = replace(claim, attempts=self.attempts_before_run(claim), submission=None)
        previous = self._run.pop(claim.key, None)
        is_own = claim.key in self._earlier_statuses and self._earlier_statuses[claim.key] == outcome.status
        failure = Failure(before_run, _without_exchange(outcome), now, is_own, previous.count + 1 if previous else 1)
        remember(self._run, claim.key, failure)
        # A call that hangs fails late. Its failure does not suggest an outage if a later call has succeeded.
        if not is_own and sent_at > self._last_success_sent_at:
            remember(self._evidence, claim.key, sent_at)
        return failure

    def succeeded(self, key: str, sent_at: float) -> None:
        """Record a success. This ends the run, except for failures that happened after the successful call was sent."""
        self._last_success_sent_at = max(self._last_success_sent_at, sent_at)
        self._tolerance = max(1, self._tolerance * _TOLERANCE_DECAY)
        if self._run:
            for ended in [each for each, failure in self._run.items() if failure.at <= sent_at]:
                remember(self._earlier_statuses, ended, self._run.pop(ended).outcome.status)
            later = {each: at for each, at in self._evidence.items() if at > sent_at}
            self._tolerance = max(self._tolerance, 1 + len(self._evidence.keys() - later.keys() - {key}))
            self._evidence, self._count = later, len(later)
        self._earlier_statuses.pop(key, None)

    def attempts_before_run(self, claim: Claim) -> int:
        earlier = self._run.get(claim.key)
        return min(claim.attempts, earlier.claim.attempts) if earlier else claim.attempts

    def is_outage(self, outcome: NotDone, now: float, *, costly: bool, is_last_attempt: bool) -> bool:
        """Whether the run, which has just grown by `outcome`, is long enough to open the breaker without a probe."""
        deliveries = len(self._evidence)
        if outcome.scope is not Scope.UNKNOWN:
            return deliveries >= int(self._tolerance)
        if costly:
            return deliveries >= _COSTLY_RUN
        # Retries count toward the run, because a quiet form may have only two leads.
        is_long = self._has_reached(_OUTAGE_RUN, now - self._last_success_sent_at)
        return deliveries > 1 and (is_long or is_last_attempt)

    def should_probe(self, since_success_s: float, *, is_last_attempt: bool) -> bool:
        """Whether to send a probe, because the run of failures is too short to prove an outage by itself."""
        return is_last_attempt or self._has_reached(2, since_success_s)

    def to_refund(self) -> list[Failure]:
        """The failures whose attempts should be given back, now that an outage explains them. Each is returned once."""
        failures = [each for each in self._run.values() if not each.is_refunded]
        for each in failures:
            each.is_refunded = True
        return failures

    def backing_off(self, destination: Destination, now: float) -> set[str]:
        """The delivery keys of the deliveries that failed too recently to be used for a trial.

        A delivery whose own data may be the cause backs off as an ordinary retry does. A delivery whose reply blamed
        the destination or the account does not, so that it is sent promptly once that fault is fixed.
        """
        return {
            key
            for key, each in self._run.items()
            if each.count
            and each.outcome.scope is Scope.UNKNOWN
            and now < each.at + backoff(each.count, destination.backoff, destination.max_backoff)
        }

    def restart_backoff(self) -> None:
        for failure in self._run.values():
            failure.count = 0

    def _has_reached(self, length: int, since_success_s: float) -> bool:
        shortest = _RUN_AFTER_SUCCESS if since_success_s < RECENT_S else 0
        return self._count >= max(shortest, length * int(self._tolerance))


def _without_exchange(outcome: NotDone) -> NotDone:
    """Copy an outcome without its request and reply, which are too large to keep for thousands of failures."""
    copy = replace(outcome, exchange=None)
    copy.scope = outcome.scope
    return copy


def remember(known: dict[str, Any], key: str, value: object) -> None:
    """Add an entry, and drop the oldest entry if the dictionary is full."""
    known[key] = value
    if len(known) > _MOST_REMEMBERED:
        del known[next(iter(known))]

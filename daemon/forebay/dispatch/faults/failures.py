"""Tells a destination's outage from deliveries that fail for reasons of their own."""

import math
from dataclasses import dataclass, replace
from typing import Any

from forebay.model.deliveries import Claim
from forebay.model.outcomes import NotDone, Scope

_RUN = 5  # different deliveries that fail in a row, where the reply does not say whose fault it is
_COSTLY_RUN = 3
_LONG_RUN = 16
_TOLERANCE_RISE = 4
_TOLERANCE_DECAY = 0.98  # for each success
_TOLERANCE_LASTS_S = 300
_REMEMBERED = 10_000


@dataclass(slots=True)
class Failure:
    claim: Claim  # with the attempts that it had before this run of failures
    outcome: NotDone
    at: float
    is_own: bool  # it failed in the same way before another delivery succeeded, so it is to blame itself
    is_refunded: bool = False


class Failures:
    """One destination's failures since its last success.

    How long a run must be to count as an outage is multiplied by a tolerance. That rises when a success shows a run
    to have been the deliveries' own, so that a block of bad rows is got through, and falls as deliveries succeed.
    """

    def __init__(self) -> None:
        self._run: dict[str, Failure] = {}  # by key, oldest first
        self._evidence: dict[str, float] = {}  # those that point to an outage, with when each was sent
        self._count = 0  # retries included
        self._explained: dict[str, int | None] = {}  # failures that a success has followed, with their statuses
        self._victims: set[str] = set()  # of the last outage
        self._tolerance = 1.0
        self._last_success_sent_at = self._failed_at = -math.inf

    def failed(self, claim: Claim, outcome: NotDone, sent_at: float, now: float) -> Failure:
        if now - self._failed_at > _TOLERANCE_LASTS_S:
            self._tolerance = 1
        self._failed_at, self._count = now, self._count + 1
        attempts = self.attempts_before_run(claim)
        self._run.pop(claim.key, None)
        is_own = claim.key in self._explained and self._explained[claim.key] == outcome.status
        failure = Failure(replace(claim, attempts=attempts, submission=None), _without_exchange(outcome), now, is_own)
        _remember(self._run, claim.key, failure)
        # A call that hangs fails late. It is no sign of an outage if one sent after it has succeeded.
        if not is_own and sent_at > self._last_success_sent_at:
            _remember(self._evidence, claim.key, sent_at)
        return failure

    def attempts_before_run(self, claim: Claim) -> int:
        earlier = self._run.get(claim.key)
        return min(claim.attempts, earlier.claim.attempts) if earlier else claim.attempts

    def are_an_outage(self, outcome: NotDone, *, costly: bool, is_last_attempt: bool) -> bool:
        different = len(self._evidence)
        if outcome.scope is not Scope.UNKNOWN:
            return different >= int(self._tolerance)
        if costly:
            return different >= _COSTLY_RUN
        # A quiet form has few leads, so there their retries make up the run.
        return different >= 2 and (self._count >= _RUN * self._tolerance or is_last_attempt)

    def are_worth_a_probe(self, *, lately_succeeded: bool, is_last_attempt: bool) -> bool:
        """At each doubling of the run, so that probes stay a small share of the calls."""
        shortest = _LONG_RUN if lately_succeeded else 2
        return is_last_attempt or (self._count >= shortest and self._count.bit_count() == 1)

    def to_refund(self) -> list[Failure]:
        """The failures that an outage now explains. Each is returned once."""
        failures = [each for each in self._run.values() if not each.is_refunded]
        for each in failures:
            each.is_refunded = True
        return failures

    def succeeded(self, key: str, sent_at: float) -> None:
        self._last_success_sent_at = max(self._last_success_sent_at, sent_at)
        self._tolerance = 1 + (self._tolerance - 1) * _TOLERANCE_DECAY
        if self._run:
            ended = self._end_run(sent_at)
            self._tolerance = max(self._tolerance, 1 + _TOLERANCE_RISE * ended / _RUN)
        self._explained.pop(key, None)
        if key in self._victims:  # so that outage was real, and says nothing of the next
            self._tolerance, self._victims = 1, set()

    def outage_ended(self, key: str, sent_at: float) -> None:
        """It may have been a block of bad rows. The tolerance rises until one of those that failed succeeds."""
        self._victims = set(self._run)
        self._end_run(math.inf)
        self._tolerance = min(self._tolerance * _TOLERANCE_RISE, _REMEMBERED / _RUN)
        self.succeeded(key, sent_at)

    def _end_run(self, success_sent_at: float) -> int:
        """Returns how much evidence the success has refuted."""
        for key in [key for key, failure in self._run.items() if failure.at <= success_sent_at]:
            _remember(self._explained, key, self._run.pop(key).outcome.status)
        before = len(self._evidence)
        self._evidence = {key: at for key, at in self._evidence.items() if at > success_sent_at}
        self._count = len(self._evidence)
        return before - self._count


def _without_exchange(outcome: NotDone) -> NotDone:
    """Thousands are remembered, and an exchange is large."""
    copy = replace(outcome, exchange=None)
    copy.scope = outcome.scope
    return copy


def _remember(known: dict[str, Any], key: str, value: object) -> None:
    known[key] = value
    if len(known) > _REMEMBERED:
        del known[next(iter(known))]

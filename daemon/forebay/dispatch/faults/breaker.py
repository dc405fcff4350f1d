"""A breaker for each destination and one for the account, and when to try an open one again."""

import math
from collections.abc import Iterable
from typing import Any

import structlog

from forebay.dispatch.faults.failures import Failures
from forebay.model.outcomes import NotDone, Scope

log = structlog.get_logger()

_FIRST_GAP_S = 1
_LONGEST_PROBE_GAP_S = 30
_LONGEST_TRIAL_GAP_S = 5
_LONGEST_COSTLY_GAP_S = 900
# A probe may fail while deliveries would work, so one delivery is tried this often whatever the probe says.
_TRIAL_AT_LEAST_EVERY_S = 60
# Many healthy APIs answer a request for their root with one of these.
_USUAL_AT_THE_ROOT = (401, 403, 500)


class Breaker:
    """While it is open, only probes and trials go. A trial is one real delivery, and its success closes the breaker.

    A failure is costly if it leaves the delivery held for a person.
    """

    def __init__(self) -> None:
        self.failure: NotDone | None = None  # what opened it, or what the latest trial met; None while it is closed
        self.opened_at = self.due_at = self._last_trial_at = -math.inf
        self.trials = self._probes = self._costly_trials = 0
        self.probe_passed = self._is_costly = False

    @property
    def is_open(self) -> bool:
        return self.failure is not None

    def open(self, failure: NotDone, now: float, *, costly: bool) -> None:
        self.failure, self._is_costly, self.probe_passed = failure, costly, False
        self.opened_at, self._last_trial_at, self.due_at = now, now, now + _FIRST_GAP_S
        self.trials = self._probes = self._costly_trials = 0

    def close(self) -> None:
        self.failure = None

    def try_at_once(self) -> None:
        self.due_at = self._last_trial_at = -math.inf

    def is_trial_overdue(self, now: float) -> bool:
        """Whether a trial goes although the probe still fails."""
        if self._is_costly:
            return now - self._last_trial_at >= _LONGEST_COSTLY_GAP_S
        may_mislead = not self.trials and self.failure is not None and self.failure.status in _USUAL_AT_THE_ROOT
        return may_mislead or now - self._last_trial_at >= _TRIAL_AT_LEAST_EVERY_S

    def probe_failed(self, now: float) -> None:
        self._probes += 1
        self.due_at = now + _grown(2, self._probes, _LONGEST_PROBE_GAP_S)

    def trial_failed(self, failure: NotDone, now: float, *, costly: bool, sharing: int) -> None:
        """`sharing` is how many breakers are open at this API. Together they call it no more often than one would."""
        self.trials, self._costly_trials, self._last_trial_at = self.trials + 1, self._costly_trials + costly, now
        if not self.probe_passed:
            self.probe_failed(now)
        elif costly:
            self.due_at = now + _grown(4, self._costly_trials, _LONGEST_COSTLY_GAP_S)
        else:
            self.due_at = now + _grown(1.5, self.trials, _LONGEST_TRIAL_GAP_S * sharing)
        # A probe that has passed says nothing new about the same failure, and is repeated only to save a lead.
        self.probe_passed &= not costly and self.failure is not None and failure.status == self.failure.status
        self.failure, self._is_costly = failure, costly


class Breakers:
    """Those of one integration."""

    def __init__(self, integration: str, destinations: Iterable[str]) -> None:
        self._integration = integration
        self.account = Breaker()
        self.of = {name: Breaker() for name in destinations}
        self.failures = {name: Failures() for name in self.of}
        self.succeeded_at = -math.inf  # when a delivery last did, at any destination

    @property
    def all_open(self) -> bool:
        return self.account.is_open or (bool(self.of) and all(each.is_open for each in self.of.values()))

    @property
    def open_count(self) -> int:
        return sum(each.is_open for each in self.of.values())

    def exempt(self, destination: str) -> None:
        """For one whose calls Forebay does not make: they say nothing of the account, nor the account of them."""
        self.of.pop(destination, None)

    def stop(self, destination: str | None) -> bool:
        """Whether they stop a call to this destination or, without one, a read of the account."""
        if destination is None:
            return self.all_open
        own = self.of.get(destination)
        return own is not None and (self.account.failure is not None or own.failure is not None)

    def succeeded(self, destination: str, key: str, sent_at: float, now: float) -> None:
        """The API took or refused a delivery on its merits. That says nothing of the time after `sent_at`."""
        self.succeeded_at, breaker = now, self.of[destination]
        if self.account.is_open and sent_at > self.account.opened_at:
            self.account.close()
            for each in self.of.values():
                each.due_at = now
        if not breaker.is_open:
            self.failures[destination].succeeded(key, sent_at)
        elif sent_at > breaker.opened_at:
            breaker.close()
            self.failures[destination].outage_ended(key, sent_at)
            log.info("breaker closed", integration=self._integration, destination=destination)

    def open(self, destination: str, failure: NotDone, now: float, *, costly: bool) -> None:
        """A fault of the account stops every destination, until a delivery to any of them shows otherwise."""
        if self.of[destination].is_open:
            return
        self.of[destination].open(failure, now, costly=costly)
        if failure.scope is Scope.ACCOUNT and not self.account.is_open:
            self.account.open(failure, now, costly=costly)
        log.warning("breaker open", integration=self._integration, destination=destination, cause=failure.cause)

    def try_at_once(self) -> None:
        for breaker in (self.account, *self.of.values()):
            breaker.try_at_once()

    def report(self, now: float) -> dict[str, dict[str, Any]]:
        """For each destination that is stopped: whose fault it is, what the API said, and for how long."""
        stopping = {name: self.account if self.account.is_open else own for name, own in self.of.items()}
        return {
            name: {
                "scope": Scope.ACCOUNT if breaker is self.account else Scope.DESTINATION,
                "cause": breaker.failure.cause,
                "open_for_s": round(now - breaker.opened_at, 1),
            }
            for name, breaker in stopping.items()
            if breaker.failure
        }


def _grown(factor: float, times: int, longest_s: float) -> float:
    return min(_FIRST_GAP_S * factor ** min(times, 30), longest_s)

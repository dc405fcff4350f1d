"""Circuit breakers for each destination and for the account, and the schedule of their probes and trials.

A probe is a harmless read. A trial is one real delivery. A failure is "costly" if an operator must then resolve the
delivery by hand, because the outcome is unclear and cannot be checked.
"""

import math
from collections.abc import Iterable
from typing import Any

import structlog

from forebay.dispatch.faults.failures import Failures
from forebay.model.clock import backoff
from forebay.model.outcomes import NotDone, Scope

log = structlog.get_logger()

_LONGEST_PROBE_GAP_S = 30
_LONGEST_TRIAL_GAP_S = 5
_LONGEST_COSTLY_GAP_S = 900
# A probe may fail although deliveries would succeed, so a trial is made this often even while the probe fails.
_GAP_WHILE_PROBE_FAILS_S = 60
# Many healthy APIs answer `HEAD /` with one of these statuses, so such a probe does not delay the first trial.
_USUAL_AT_THE_ROOT = (401, 403, 500)


class Breaker:
    """While the breaker is open, only probes and trials are sent. A successful trial closes the breaker."""

    def __init__(self) -> None:
        self.failure: NotDone | None = None  # None while closed; else the latest failure, at opening or in a trial
        self.opened_at = self.probe_due_at = self.last_trial_at = -math.inf
        self.probe_fails = self._is_costly = False
        self._probes = self._trials = self._costly_trials = 0
        self._trial_gap_s = 1.0

    @property
    def is_open(self) -> bool:
        return self.failure is not None

    @property
    def trial_due_at(self) -> float:
        probe_may_mislead = not self._trials and self.failure and self.failure.status in _USUAL_AT_THE_ROOT
        if self.probe_fails and self._is_costly:
            return self.last_trial_at + _LONGEST_COSTLY_GAP_S
        if self.probe_fails and not probe_may_mislead:
            return self.last_trial_at + _GAP_WHILE_PROBE_FAILS_S
        return self.last_trial_at + self._trial_gap_s

    def open(self, failure: NotDone, now: float, *, costly: bool) -> None:
        self.failure, self._is_costly, self.probe_fails = failure, costly, False
        self._probes = self._trials = self._costly_trials = 0
        self.opened_at = self.last_trial_at = now
        self._trial_gap_s, self.probe_due_at = 1, now + 1

    def close(self) -> None:
        self.failure = None

    def try_at_once(self) -> None:
        self.probe_due_at = self.last_trial_at = -math.inf

    def probed(self, now: float, *, fails: bool) -> None:
        self._probes, self.probe_fails = self._probes + 1, fails
        self.probe_due_at = now + backoff(self._probes, 2, _LONGEST_PROBE_GAP_S)

    def trial_failed(self, failure: NotDone, now: float, *, costly: bool, sharing: int) -> None:
        """Record a failed trial, and schedule the next trial.

        `sharing` is the number of open breakers at this API. Together they send trials as often as one breaker would.
        """
        self.failure, self._is_costly, self.last_trial_at = failure, costly, now
        self._trials, self._costly_trials = self._trials + 1, self._costly_trials + costly
        if costly:
            self._trial_gap_s = backoff(self._costly_trials, 4, _LONGEST_COSTLY_GAP_S, factor=4)
        else:
            self._trial_gap_s = backoff(self._trials, 2, _LONGEST_TRIAL_GAP_S * sharing)


class Breakers:
    """The breakers of one integration."""

    def __init__(self, integration: str, destinations: Iterable[str]) -> None:
        self._integration = integration
        self.account = Breaker()
        self.of = {name: Breaker() for name in destinations}
        self.failures = {name: Failures() for name in self.of}
        self.succeeded_at = -math.inf  # when a delivery last succeeded, at any of the destinations

    @property
    def all_open(self) -> bool:
        return self.account.is_open or (bool(self.of) and all(each.is_open for each in self.of.values()))

    @property
    def open_count(self) -> int:
        return sum(each.is_open for each in self.of.values())

    def exempt(self, destination: str) -> None:
        """Remove a job's breaker. A worker makes the job's calls, so they are independent of the account's health."""
        self.of.pop(destination, None)

    def stop(self, destination: str | None) -> bool:
        """Whether a breaker stops calls to this destination. With None, whether reads of the account are stopped."""
        if destination is None:
            return self.all_open
        own = self.of.get(destination)
        return own is not None and (self.account.failure is not None or own.failure is not None)

    def succeeded(self, destination: str, key: str, sent_at: float, now: float) -> None:
        """Record that the API accepted a delivery, or rejected only its data.

        This closes only the breakers that opened before the call was sent, at `sent_at`.
        """
        self.succeeded_at, breaker = now, self.of[destination]
        if self.account.is_open and sent_at > self.account.opened_at:
            self.account.close()
            for each in self.of.values():
                each.probe_due_at = now
        if breaker.is_open and sent_at > breaker.opened_at:
            breaker.close()
            # Count the success as sent now, so that it also clears the failures of calls that were in flight during the
            # trial.
            sent_at = now
            log.info("breaker closed", integration=self._integration, destination=destination)
        if not breaker.is_open:
            self.failures[destination].succeeded(key, sent_at)

    def open(self, destination: str, failure: NotDone, now: float, *, costly: bool) -> None:
        """Open a destination's breaker.

        If the failure is the account's fault, every destination stops until a delivery to any destination succeeds.
        """
        if self.of[destination].is_open:
            return
        self.of[destination].open(failure, now, costly=costly)
        if failure.scope is Scope.ACCOUNT and not self.account.is_open:
            self.account.open(failure, now, costly=costly)
        log.warning("breaker open", integration=self._integration, destination=destination, cause=failure.cause)

    def try_at_once(self) -> None:
        for breaker in (self.account, *self.of.values()):
            breaker.try_at_once()
        self.restart_backoff()

    def restart_backoff(self) -> None:
        """Let every failed delivery be a trial again, because the API may have recovered."""
        for failures in self.failures.values():
            failures.restart_backoff()

    def report(self, now: float) -> dict[str, dict[str, Any]]:
        """For each stopped destination: whose fault the outage is, its cause, and how long it has lasted."""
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

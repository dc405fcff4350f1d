"""Decides whose fault a failed attempt is, opens breakers, and chooses the delivery's next state."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from http import HTTPStatus
from random import Random

from forebay.config.destinations import Destination
from forebay.dispatch.faults.failures import RECENT_S, Failure, remember
from forebay.dispatch.faults.probe import Probe
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.policy import decide, is_costly, may_be_outage
from forebay.ledger.queue.claims import Claims
from forebay.model.clock import backoff
from forebay.model.deliveries import Claim, Transition
from forebay.model.outcomes import Deferred, Done, NotDone, Outcome, Rejected, Throttled, Unclear
from forebay.model.states import State


class Judge:
    """Applies the outcome table in `policy.py`, with what one integration's other deliveries and probes have shown."""

    def __init__(self, limiter: Limiter, probe: Probe, claims: Claims, destinations: Mapping[str, Destination]) -> None:
        self._limiter = limiter
        self._breakers = limiter.breakers
        self._probe = probe
        self._claims = claims
        self._destinations = destinations
        self._throttled = _ThrottledDeliveries()
        self._chance = Random()

    async def attempt_ended(self, claim: Claim, outcome: Outcome, sent_at: float | None) -> Transition:
        """Update the breakers, and return the delivery's next state. `sent_at` is None if no call was made."""
        breakers, name, now = self._breakers, claim.destination, self._limiter.now()
        if name in breakers.of:
            if isinstance(outcome, NotDone) and may_be_outage(outcome):
                return await self._failed(claim, outcome, sent_at or now)
            if breakers.stop(name):  # the delivery may have been claimed just before its attempts were refunded
                claim.attempts = breakers.failures[name].attempts_before_run(claim)
            if isinstance(outcome, (Done, Rejected)) and sent_at is not None:
                breakers.succeeded(name, claim.key, sent_at, now)
        return self.decide(claim, self._throttled.review(claim.key, outcome, self._destinations[name]))

    def decide(self, claim: Claim, outcome: Outcome, *, is_own: bool = False) -> Transition:
        """The delivery's next state, without any effect on the breakers."""
        settings, outage = self._destinations[claim.destination], self._breakers.stop(claim.destination)
        return decide(claim, outcome, settings, outage=outage, is_own=is_own, chance=self._chance)

    async def _failed(self, claim: Claim, outcome: NotDone, sent_at: float) -> Transition:
        name, settings = claim.destination, self._destinations[claim.destination]
        is_down = False
        if isinstance(outcome, Unclear) and outcome.status == HTTPStatus.BAD_GATEWAY and not settings.can_verify:
            # If the API was already down when its gateway got the call, the call had no effect, so treat it as a plain
            # failure.
            if await self._probe.shows_already_down(outcome, sent_at):
                outcome = outcome.as_failed()
            is_down = bool(await self._probe.confirms(outcome, since=sent_at))
        failure = self._breakers.failures[name].failed(claim, outcome, sent_at, self._limiter.now())
        if not self._breakers.stop(name) and (is_down or await self._is_outage(claim, outcome)):
            self._limiter.open_breaker(name, outcome, costly=is_costly(outcome, settings))
        if not self._breakers.stop(name):
            return self.decide(claim, outcome, is_own=failure.is_own)
        transition = self.decide(replace(claim, attempts=failure.claim.attempts), outcome)
        await self._refund_others(failure)
        return transition

    async def _is_outage(self, claim: Claim, outcome: NotDone) -> bool:
        """Whether the run of failures is long enough to mean an outage, or the probe fails in the same way."""
        settings, failures = self._destinations[claim.destination], self._breakers.failures[claim.destination]
        now, is_last = self._limiter.now(), claim.attempts + 1 >= settings.max_attempts
        if failures.is_outage(outcome, now, costly=is_costly(outcome, settings), is_last_attempt=is_last):
            return True
        if not failures.should_probe(now - self._breakers.succeeded_at, is_last_attempt=is_last):
            return False
        return bool(await self._probe.confirms(outcome, since=now - RECENT_S))

    async def _refund_others(self, latest: Failure) -> None:
        """Give attempts back to deliveries that failed before the breaker opened, and revive any that died."""
        failures = self._breakers.failures[latest.claim.destination].to_refund()
        transitions = (self.decide(each.claim, each.outcome) for each in failures if each is not latest)
        await asyncio.gather(*(self._claims.record(each) for each in transitions if each.state is State.PENDING))


class _ThrottledDeliveries:
    """Defers a delivery that keeps getting 429 while others succeed, as happens under a limit for each record.

    Every 429 pauses the whole integration, so retrying such a delivery immediately would delay all the others.
    """

    def __init__(self) -> None:
        self._successes = 0
        # Delivery key -> (its number of strikes, the value of `_successes` at its last 429). A strike is a 429 that
        # came after another delivery succeeded.
        self._refused: dict[str, tuple[int, int]] = {}

    def review(self, key: str, outcome: Outcome, destination: Destination) -> Outcome:
        if isinstance(outcome, Done):
            self._successes += 1
            self._refused.pop(key, None)
        if not isinstance(outcome, Throttled):
            return outcome
        strikes, successes_before = self._refused.pop(key, (0, self._successes))
        is_strike = self._successes > successes_before
        strikes += is_strike
        remember(self._refused, key, (strikes, self._successes))
        if not is_strike or strikes == 1:  # an API that throttles at random can cause a single strike
            return outcome
        wait_s = backoff(strikes - 1, destination.backoff, destination.max_backoff, factor=4)
        return Deferred(outcome.cause, outcome.status, max(wait_s, outcome.wait_s or 0))

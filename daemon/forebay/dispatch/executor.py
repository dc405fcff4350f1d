"""Takes one delivery from its claim to its recorded outcome."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from http import HTTPStatus
from random import Random
from typing import Any, cast

import structlog

from forebay.config.destinations import Destination
from forebay.config.load import FILLED_IN
from forebay.connectors.base import Attempt, Delivery
from forebay.connectors.net.exchanges import secrets_in, without
from forebay.connectors.registry import Connectors
from forebay.connectors.remote import RemoteConnector
from forebay.contacts.filters import filtered_out
from forebay.dispatch.context import DispatchContext
from forebay.dispatch.faults.probe import Probe
from forebay.dispatch.guards import with_contact
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.limits.throttle import ThrottleBackoff
from forebay.dispatch.policy import decide, is_costly, limit_reached, may_be_outage
from forebay.model.deliveries import Claim, Ticket, Transition
from forebay.model.outcomes import (
    Abandoned,
    Absent,
    Deferred,
    Detached,
    Done,
    Forbidden,
    NeedsSetting,
    NotDone,
    Outcome,
    Rejected,
    Suppressed,
    Throttled,
    Unclear,
    Withheld,
)
from forebay.model.states import Reason, State
from forebay.telemetry import counters, logs, tracing

log = structlog.get_logger()

_LATELY_S = 2


class Executor:
    def __init__(self, context: DispatchContext, limiter: Limiter, connectors: Connectors, probe: Probe) -> None:
        self.context = context  # a reload replaces it with one in which its own destinations are the same
        self._probe = probe
        self._destinations = context.config.destinations
        self._claims = context.claims
        self._limiter = limiter
        self._connectors = connectors
        self._secrets = sorted({*secrets_in(limiter.config), *FILLED_IN}, key=len, reverse=True)
        self._throttle_backoff = ThrottleBackoff()
        self._chance = Random()
        self._claimed: dict[int, tuple[Claim, float]] = {}  # by token, with when each was last renewed
        self.has_taken_over = False  # whether it has adopted the calls that workers were making for the last owner
        self.urgent = False  # whether the latest delivery was nearing its target

    async def deliver(
        self, ticket: Ticket, destination: str, attempt: LimitedAttempt, has_message: Callable[[], bool]
    ) -> Transition | None:
        """None if the ticket was stale, or the call was left to the next owner."""
        limiter = self._limiter
        claim = await self._claims.claim(ticket, destination, limiter.lease, limiter.config.visibility_s)
        if claim is None:
            counters.duplicates["message"] += 1
            return None
        settings = self._destinations[destination]
        self._claimed[claim.token] = claim, limiter.now()
        self.urgent = claim.age_s > settings.target / 2
        attempt.is_retry = claim.attempts > 0
        return await self._complete(claim, attempt, self._send(claim, settings, attempt), has_message)

    def adopt(self, claim: Claim) -> bool:
        """Keep alive a claim that was made earlier, until `resume` ends it. False if it is in hand already."""
        return self._claimed.setdefault(claim.token, (claim, -math.inf))[0] is claim

    async def resume(self, claim: Claim, attempt: LimitedAttempt, call: Awaitable[Done]) -> None:
        claim.doubt_s = None  # any doubt was cleared before its call began
        await self._complete(claim, attempt, call, lambda: False, is_resumed=True)

    async def _complete(
        self,
        claim: Claim,
        attempt: LimitedAttempt,
        call: Awaitable[Done],
        has_message: Callable[[], bool],
        *,
        is_resumed: bool = False,
    ) -> Transition | None:
        limiter, destination = self._limiter, claim.destination
        settings, began, recorded = self._destinations[destination], limiter.now(), False
        if tracing.tracer:
            attempt.span = tracing.tracer.attempt(claim, limiter.lease.integration)
        config = self.context.config  # a reload during the attempt must not be mistaken for this configuration
        outcome = transition = None
        try:
            outcome = await attempt.run(call)
            if isinstance(outcome, Detached):
                return None
            if isinstance(outcome, NotDone) and outcome.exchange:
                outcome.exchange = without(self._secrets, outcome.exchange)
            if claim.doubt_s is not None:
                claim.doubt_s += limiter.now() - began
            transition = await self._judge(claim, outcome, attempt)
            transition.keeps_result = destination in self.context.sequencer.followers
            if isinstance(outcome, NeedsSetting):
                transition.config_digest = config.digest
            transition.duration_s = attempt.spent_s
            transition.keeps_message &= has_message()
            # The last owner may yet record what really happened.
            transition.presumed = is_resumed and isinstance(outcome, (Withheld, Unclear))
            await self._claims.record(transition)
            recorded = True
        finally:
            if attempt.span:
                attempt.span.end(outcome, transition)
            del self._claimed[claim.token]
            self.context.sequencer.release(claim.key)
            if settings.runs_remotely:
                cast("RemoteConnector[Any]", self._connectors.of(settings)).ended(claim, recorded=recorded)
        _log(transition)
        counters.count_attempt(transition, limiter.now() - began)
        if destination in self.context.sequencer.involved and claim.submission:
            await self.context.sequencer.attempt_ended(transition, claim.submission)
        return transition

    async def _judge(self, claim: Claim, outcome: Outcome, attempt: Attempt) -> Transition:
        breakers, destination = self._limiter.breakers, claim.destination
        if destination in breakers.of:
            if isinstance(outcome, NotDone) and may_be_outage(outcome):
                return await self._failed(claim, outcome, attempt)
            if breakers.stop(destination):  # it may have been claimed just before its refund
                claim.attempts = breakers.failures[destination].attempts_before_run(claim)
            if isinstance(outcome, (Done, Rejected)) and attempt.sent_at is not None:
                breakers.succeeded(destination, claim.key, attempt.sent_at, self._limiter.now())
        return self._decide(claim, self._throttle_backoff.review(claim.key, outcome, self._destinations[destination]))

    async def presume_unclear(self, claim: Claim) -> None:
        """End a claim that has expired. Its holder may have made the call."""
        may_be_running = self._destinations[claim.destination].runs_remotely and not self.has_taken_over
        if claim.token not in self._claimed and not may_be_running:
            transition = self._decide(claim, Unclear("the claim expired"))
            transition.presumed = True
            await self._claims.record(transition)
            _log(transition)

    async def renew_claims(self) -> None:
        now, visibility_s = self._limiter.now(), self._limiter.config.visibility_s
        if ageing := [claim for claim, renewed_at in self._claimed.values() if now - renewed_at > visibility_s / 3]:
            await self._claims.renew(ageing, visibility_s)
            self._claimed |= {claim.token: (claim, now) for claim in ageing if claim.token in self._claimed}

    async def _send(self, claim: Claim, settings: Destination, attempt: Attempt) -> Done:
        """Clears the claim's doubt once it is known, or agreed, that sending again is safe."""
        if claim.submission is None:
            raise Rejected("the stored data cannot be read")
        delivery = Delivery(claim.key, claim.destination, settings, claim.submission, attempt, claim)
        if claim.doubt_s is not None and not settings.keeps_own_doubts:
            await self.context.sequencer.read_results(claim, claim.submission)
            if found := await self._look_for(delivery, claim.doubt_s):
                return found
            claim.doubt_s = None
        if limit := limit_reached(claim.attempts, claim.age_s, settings):
            raise Abandoned(reason=limit)
        claim.doubt_s = None
        connector = self._connectors.of(settings)
        if claim.destination in self.context.sequencer.involved:
            # One that will not be sent in any case need not wait, unless its condition reads what it waits for.
            if not settings.results_in_condition and (reason := filtered_out(claim.submission, claim.key, settings)):
                raise Suppressed(reason)
            await self.context.sequencer.require_turn(claim, claim.submission)
        if claim.submission.is_opt_out:
            return await with_contact(self.context.contacts, delivery, connector.send_opt_out)
        await self.context.guards.check(delivery)
        done = await with_contact(self.context.contacts, delivery, connector.send)
        if form := settings.submits_to:
            done.remote_id = await self.context.submit(form, done.result, claim.submission.received_at)
        return done

    async def _look_for(self, delivery: Delivery[Destination], doubt_s: float) -> Done | None:
        """Checks whether an unclear send happened. None means that it may be sent again."""
        settings = delivery.settings
        try:
            if not settings.can_verify:
                raise Rejected("it cannot be checked")
            return await self._connectors.of(settings).verify(delivery)
        except Absent as absent:
            if doubt_s < settings.settle:  # the first call may still land, or the API's search may lag
                raise Deferred(absent.cause, absent.status, settings.settle - doubt_s) from None
        except Unclear as unclear:  # a check changes nothing
            raise unclear.as_failed() from None
        except Rejected as rejection:
            if isinstance(rejection, Forbidden):
                raise
            if settings.when_unclear == "hold":
                raise Abandoned(f"check: {rejection.cause}", rejection.status, reason=Reason.UNCLEAR) from None
        return None

    async def _failed(self, claim: Claim, outcome: NotDone, attempt: Attempt) -> Transition:
        """Works out whose fault a failure is, and opens a breaker if it is not the delivery's own."""
        limiter, name, settings = self._limiter, claim.destination, self._destinations[claim.destination]
        breakers, failures = limiter.breakers, limiter.breakers.failures[name]
        sent_at = attempt.sent_at or limiter.now()
        is_down = False
        if isinstance(outcome, Unclear) and outcome.status == HTTPStatus.BAD_GATEWAY and not settings.can_verify:
            if await self._probe.shows_already_down(outcome, sent_at):
                outcome = outcome.as_failed()
            is_down = bool(await self._probe.meets(outcome, sent_at))
        now, costly = limiter.now(), is_costly(outcome, settings)
        failure, is_last = failures.failed(claim, outcome, sent_at, now), claim.attempts + 1 >= settings.max_attempts
        if not breakers.stop(name) and (
            is_down
            or failures.are_an_outage(outcome, costly=costly, is_last_attempt=is_last)
            or (
                failures.are_worth_a_probe(
                    lately_succeeded=now - breakers.succeeded_at < _LATELY_S, is_last_attempt=is_last
                )
                and await self._probe.meets(outcome, now - _LATELY_S)
            )
        ):
            limiter.open_breaker(name, outcome, costly=costly)
        if not breakers.stop(name):
            return self._decide(claim, outcome, is_own=failure.is_own)
        # Failures from before the outage was recognised get their attempts back, and the dead among them revive.
        again = (self._decide(each.claim, each.outcome) for each in failures.to_refund() if each is not failure)
        transition = self._decide(replace(claim, attempts=failure.claim.attempts), outcome)
        await asyncio.gather(*(self._claims.record(each) for each in again if each.state is State.PENDING))
        return transition

    def _decide(self, claim: Claim, outcome: Outcome, *, is_own: bool = False) -> Transition:
        settings, outage = self._destinations[claim.destination], self._limiter.breakers.stop(claim.destination)
        return decide(claim, outcome, settings, outage=outage, is_own=is_own, chance=self._chance)


def _log(transition: Transition) -> None:
    # The ledger is the record. At these rates, a line for each success would drown the journal.
    routine = isinstance(transition.outcome, (Done, Withheld, Deferred, Throttled))
    if routine and not logs.is_debugging():
        return
    write = log.debug if routine else log.warning if transition.state is State.DEAD else log.info
    write(
        "attempt",
        key=transition.claim.key,
        destination=transition.claim.destination,
        outcome=transition.outcome.name,
        cause=transition.outcome.cause,
        state=transition.state,
        reason=transition.reason,
        attempts=transition.attempts,
    )

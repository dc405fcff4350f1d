"""Runs one attempt at a delivery: claims it, sends it, and records the outcome."""

import math
import time
from collections.abc import Awaitable, Callable

import structlog

from forebay.config.destinations import Destination
from forebay.config.load import FILLED_IN
from forebay.connectors.attempt import Attempt
from forebay.connectors.base import Delivery
from forebay.connectors.net.exchanges import secrets_in, without
from forebay.connectors.registry import Connectors
from forebay.contacts.identity import with_current_names
from forebay.dispatch.context import DispatchContext
from forebay.dispatch.faults.judge import Judge
from forebay.dispatch.faults.probe import Probe
from forebay.dispatch.guards import with_contact
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.policy import limit_reached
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
    Throttled,
    Unclear,
    Withheld,
)
from forebay.model.states import Reason, State
from forebay.telemetry import counters, logs, tracing

log = structlog.get_logger()

_SPOOL_WAIT_S = 0.5


class Executor:
    def __init__(self, context: DispatchContext, limiter: Limiter, connectors: Connectors, probe: Probe) -> None:
        self.context = context  # replaced by a reload, but only if this integration's settings are unchanged
        self._destinations = context.config.destinations
        self._claims = context.claims
        self._limiter = limiter
        self._connectors = connectors
        self._judge = Judge(limiter, probe, context.claims, self._destinations)
        self._secrets = sorted({*secrets_in(limiter.config), *FILLED_IN}, key=len, reverse=True)
        self._claimed: dict[int, tuple[Claim, float]] = {}  # claim token -> (claim, time of its last renewal)

    async def deliver(
        self, ticket: Ticket, destination: str, attempt: LimitedAttempt, has_message: Callable[[], bool]
    ) -> Transition | None:
        """Claim, send and record a delivery. None if the ticket was stale, or the next owner will record the call."""
        limiter = self._limiter
        claim = await self._claims.claim(ticket, destination, limiter.lease, limiter.config.visibility_s)
        if claim is None:
            counters.duplicates["message"] += 1
            return None
        self._claimed[claim.token] = claim, limiter.now()
        attempt.is_retry = claim.attempts > 0
        return await self._run_and_record(claim, attempt, self._send(claim, attempt), has_message)

    def adopt(self, claim: Claim) -> bool:
        """Start renewing a previous owner's claim, until `resume` ends it. False if the claim is already held here."""
        return self._claimed.setdefault(claim.token, (claim, -math.inf))[0] is claim

    async def resume(self, claim: Claim, attempt: LimitedAttempt, call: Awaitable[Done]) -> None:
        """Wait for the call of an adopted claim, and record its outcome."""
        claim.doubt_s = None  # the previous owner resolved any earlier unclear outcome before it began this call
        await self._run_and_record(claim, attempt, call, lambda: False, is_resumed=True)

    async def renew_claims(self) -> None:
        now, visibility_s = self._limiter.now(), self._limiter.config.visibility_s
        if ageing := [claim for claim, renewed_at in self._claimed.values() if now - renewed_at > visibility_s / 3]:
            await self._claims.renew(ageing, visibility_s)
            self._claimed |= {claim.token: (claim, now) for claim in ageing if claim.token in self._claimed}

    async def presume_unclear(self, claim: Claim) -> None:
        """Record an expired claim as unclear, because the instance that held the claim may have made the call."""
        may_be_running = self._connectors.of(self._destinations[claim.destination]).has_unadopted_calls
        if claim.token not in self._claimed and not may_be_running:
            transition = self._judge.decide(claim, Unclear("the claim expired"))
            transition.presumed = True
            await self._claims.record(transition)
            _log(transition)

    async def _send(self, claim: Claim, attempt: Attempt) -> Done:
        """The stages of one attempt. Any stage can end the attempt by raising an outcome."""
        if claim.submission is None:
            raise Rejected("the stored data cannot be read")
        settings = self._destinations[claim.destination]
        claim.submission = with_current_names(claim.submission, self.context.config.forms.get(claim.submission.form))
        delivery = Delivery(claim.key, claim.destination, settings, claim.submission, attempt, claim)
        if claim.doubt_s is not None:
            await self.context.predecessors.read(claim.destination, claim.submission)
            if found := await self._check_unclear_send(delivery, claim.doubt_s):
                return found
            claim.doubt_s = None
        if claim.is_quarantined:
            await self._claims.stop_spam(claim)
            raise Deferred("it was in quarantine")  # this outcome applies only if a release kept the delivery open
        if claim.is_ahead_of_spool and (settings.ordering or settings.crm) and not claim.submission.is_opt_out:
            raise Deferred("older posts may still be in the spool", wait_s=_SPOOL_WAIT_S)
        if hours := settings.hours:  # only time within the destination's `hours` counts toward `max_age`
            now = time.time()
            claim.age_s = hours.open_s(now - claim.age_s, now, self.context.config.server.time_zone)
        if limit := limit_reached(claim.attempts, claim.age_s, settings):
            raise Abandoned(reason=limit)
        if settings.after:
            # A delivery that will be suppressed anyway need not wait, unless its `when` reads a predecessor's result.
            if not settings.results_in_condition:
                await self.context.guards.require_wanted(delivery)
            await self.context.predecessors.require(claim.destination, claim.submission)
        connector = self._connectors.of(settings)
        if claim.submission.is_opt_out:
            return await with_contact(self.context.contacts, delivery, connector.send_opt_out)
        await self.context.guards.check(delivery)
        done = await with_contact(self.context.contacts, delivery, connector.send)
        if form := settings.submits_to:
            done.remote_id = await self.context.submit(form, done.result, claim.submission.received_at)
        return done

    async def _check_unclear_send(self, delivery: Delivery[Destination], doubt_s: float) -> Done | None:
        """Ask the destination whether an unclear send took effect. None means that the delivery may be sent again."""
        settings = delivery.settings
        try:
            if not settings.can_verify:
                raise Rejected("it cannot be checked")
            return await with_contact(self.context.contacts, delivery, self._connectors.of(settings).verify)
        except Absent as absent:
            if doubt_s < settings.settle:  # the first call may still take effect, or the API's search may lag
                raise Deferred(absent.cause, absent.status, settings.settle - doubt_s) from None
        except Unclear as unclear:  # a check only reads, so it is safe to repeat
            raise unclear.as_failed() from None
        except Rejected as rejection:
            if isinstance(rejection, Forbidden):
                raise
            if settings.when_unclear == "hold":
                raise Abandoned(f"check: {rejection.cause}", rejection.status, reason=Reason.UNCLEAR) from None
        return None

    async def _run_and_record(
        self,
        claim: Claim,
        attempt: LimitedAttempt,
        call: Awaitable[Done],
        has_message: Callable[[], bool],
        *,
        is_resumed: bool = False,
    ) -> Transition | None:
        limiter, began, recorded = self._limiter, self._limiter.now(), False
        if tracing.tracer:
            attempt.span = tracing.tracer.attempt(claim, limiter.lease.integration)
        attempt.claimed(claim)
        config = self.context.config  # a reload during the attempt must not be mistaken for this configuration
        outcome = transition = None
        try:
            outcome = await attempt.run(call)
            if isinstance(outcome, Detached):
                return None
            outcome = attempt.for_partition(outcome)
            transition = await self._next_state(claim, outcome, attempt, began)
            transition.keeps_message &= has_message()
            if isinstance(outcome, NeedsSetting):
                transition.config_digest = config.digest
            # The previous owner may still record the real outcome, which then replaces this one.
            transition.presumed = is_resumed and isinstance(outcome, (Withheld, Unclear))
            await self._claims.record(transition)
            recorded = True
        finally:
            if attempt.span:
                attempt.span.end(outcome, transition)
            self._release(claim, recorded=recorded)
        _log(transition)
        counters.count_attempt(transition, limiter.now() - began)
        return transition

    async def _next_state(self, claim: Claim, outcome: Outcome, attempt: Attempt, began: float) -> Transition:
        if isinstance(outcome, NotDone) and outcome.exchange:
            outcome.exchange = without(self._secrets, outcome.exchange)
        if claim.doubt_s is not None:
            claim.doubt_s += self._limiter.now() - began
        transition = await self._judge.attempt_ended(claim, outcome, attempt.sent_at)
        transition.keeps_result = claim.destination in self.context.predecessors.followed or (
            isinstance(outcome, Done)
            and outcome.result is not None
            and self._destinations[claim.destination].runs_remotely
        )
        transition.duration_s = attempt.spent_s
        return transition

    def _release(self, claim: Claim, *, recorded: bool) -> None:
        del self._claimed[claim.token]
        self._connectors.of(self._destinations[claim.destination]).attempt_ended(claim, recorded=recorded)


def _log(transition: Transition) -> None:
    # Routine outcomes are logged only when debugging: thousands a second would flood the log.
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

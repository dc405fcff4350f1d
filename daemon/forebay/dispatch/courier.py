"""Takes one delivery from its claim to its recorded outcome."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from random import Random

import structlog

from forebay import counters
from forebay.config.delivery import Destination
from forebay.dispatch.attempt import attempt
from forebay.dispatch.breaker import Failure
from forebay.dispatch.clearance import Clearance
from forebay.dispatch.gate import Gate, Turn
from forebay.dispatch.outcasts import Outcasts
from forebay.dispatch.policy import OUTAGE_SIGNS, settle
from forebay.ledger.claims import Claims
from forebay.model import (
    Claim,
    Deferred,
    Done,
    Outcome,
    Rejected,
    Settlement,
    State,
    Throttled,
    Ticket,
    Unclear,
    Withheld,
)

log = structlog.get_logger()


class Courier:
    def __init__(
        self, destinations: Mapping[str, Destination], claims: Claims, clearance: Clearance, gate: Gate
    ) -> None:
        self._lease = gate.lease
        self._destinations = destinations
        self._claims = claims
        self._clearance = clearance
        self._gate = gate
        self._outcasts = Outcasts()
        self._chance = Random()
        self._in_hand: dict[int, tuple[Claim, float]] = {}  # by token, with when each was last renewed
        self.urgent = False  # whether the latest delivery was nearing its target

    async def deliver(
        self, ticket: Ticket, destination: str, turn: Turn, message_in_hand: Callable[[], bool]
    ) -> Settlement | None:
        """None if the ticket was stale."""
        claim = await self._claims.claim(ticket, destination, self._lease, self._gate.config.visibility_s)
        if claim is None:
            counters.duplicates["message"] += 1
            return None
        settings, began = self._destinations[destination], time.monotonic()
        self._in_hand[claim.token] = claim, began
        self.urgent = claim.age_s > settings.target / 2
        turn.is_retry = claim.attempts > 0
        try:
            outcome = await attempt(claim, settings, self._clearance, turn)
            turn.close()
            if claim.doubt_s is not None:
                claim.doubt_s += time.monotonic() - began
            explained = self._learn_from(claim, outcome, turn)
            settled = self._settle(claim, self._outcasts.review(claim.key, outcome, settings))
            settled.duration_s = turn.spent_s
            settled.keeps_message &= message_in_hand()
            recorded = self._claims.record(settled)
            await (asyncio.gather(recorded, *self._refund(explained)) if explained else recorded)
        finally:
            del self._in_hand[claim.token]
        _log(settled)
        counters.count_attempt(settled, time.monotonic() - began)
        if settled.state in (State.DELIVERED, State.SUPPRESSED) and claim.submission:
            for follower in self._clearance.followers.get(destination, ()):
                await self._claims.wake(claim.submission.id, follower)
        return settled

    async def presume_unclear(self, claim: Claim) -> None:
        """Settle a claim that has expired. Its holder may have made the call."""
        if claim.token not in self._in_hand:
            settled = self._settle(claim, Unclear("the claim expired"))
            settled.presumed = True
            await self._claims.record(settled)
            _log(settled)

    async def renew_claims(self) -> None:
        now, visibility_s = time.monotonic(), self._gate.config.visibility_s
        if ageing := [claim for claim, renewed_at in self._in_hand.values() if now - renewed_at > visibility_s / 3]:
            await self._claims.renew(ageing, visibility_s)
            self._in_hand |= {claim.token: (claim, now) for claim in ageing if claim.token in self._in_hand}

    def _learn_from(self, claim: Claim, outcome: Outcome, turn: Turn) -> list[Failure]:
        """What one delivery's outcome says about the whole integration."""
        breaker = self._gate.breaker
        was_open, explained = breaker.is_open, []
        if isinstance(outcome, Throttled):
            self._gate.heed(outcome, turn)
        elif isinstance(outcome, OUTAGE_SIGNS):
            explained = breaker.failed(claim, outcome, time.monotonic())
        elif isinstance(outcome, (Done, Rejected)) and turn.sent_at is not None:
            breaker.succeeded(turn.sent_at)
        if breaker.is_open and not was_open:
            self._gate.workers.restart()
            log.warning("breaker open", integration=self._lease.integration, cause=outcome.cause)
        elif was_open and not breaker.is_open:
            log.info("breaker closed", integration=self._lease.integration)
        return explained

    def _refund(self, failures: list[Failure]) -> list[asyncio.Future[None]]:
        """Settle again, as part of an outage, what failed before it was recognised as one."""
        again = (self._settle(failure.claim, failure.outcome) for failure in failures)
        return [self._claims.record(settled) for settled in again if settled.state is State.PENDING]

    def _settle(self, claim: Claim, outcome: Outcome) -> Settlement:
        settings = self._destinations[claim.destination]
        return settle(claim, outcome, settings, outage=self._gate.breaker.is_open, chance=self._chance)


def _log(settled: Settlement) -> None:
    # The ledger is the record. At these rates, a line for each success would drown the journal.
    routine = isinstance(settled.outcome, (Done, Withheld, Deferred, Throttled))
    if routine and not log.is_enabled_for(logging.DEBUG):
        return
    write = log.debug if routine else log.warning if settled.state is State.DEAD else log.info
    write(
        "attempt",
        key=settled.claim.key,
        destination=settled.claim.destination,
        outcome=settled.outcome.name,
        cause=settled.outcome.cause,
        state=settled.state,
        reason=settled.reason,
        attempts=settled.attempts,
    )

"""The outcome table: what follows each way that an attempt can end."""

from random import Random

from forebay.config.destinations import Destination
from forebay.model.deliveries import Claim, Transition
from forebay.model.outcomes import (
    Abandoned,
    Deferred,
    Done,
    Failed,
    NeedsSetting,
    NotDone,
    Outcome,
    Scope,
    Suppressed,
    Throttled,
    Unauthorized,
    Unclear,
    Withheld,
)
from forebay.model.states import Lane, Reason, State

# A delivery that is waiting out someone else's fault is tried again after a quarter of its age, or at most this long.
_LONGEST_WAIT_IN_AN_OUTAGE_S = 30
_LONGEST_WAIT_FOR_A_MENDING_S = 300


def may_be_outage(outcome: NotDone) -> bool:
    """Whether other deliveries might meet the same."""
    return outcome.scope not in (None, Scope.DELIVERY)


def is_costly(outcome: NotDone, destination: Destination) -> bool:
    """Whether it leaves the delivery held for a person."""
    return isinstance(outcome, Unclear) and not destination.can_verify and destination.when_unclear == "hold"


def backoff_s(attempts: int, destination: Destination, chance: Random) -> float:
    """Jitter survives at the cap, so that a long outage does not line the retries up."""
    ceiling_s = min(destination.max_backoff, destination.backoff * 2 ** min(max(attempts - 1, 0), 40))
    return chance.uniform(ceiling_s / 2, ceiling_s)


def limit_reached(attempts: int, age_s: float, destination: Destination) -> Reason | None:
    if attempts >= destination.max_attempts:
        return Reason.ATTEMPTS
    return Reason.EXPIRED if age_s >= destination.max_age else None


def decide(
    claim: Claim, outcome: Outcome, destination: Destination, *, outage: bool, is_own: bool = False, chance: Random
) -> Transition:
    """`outage` is whether a breaker is open, and `is_own` whether other deliveries have shown this one to be at fault.

    A failure that is someone else's costs no attempt and kills nothing.
    """
    then = Transition(claim, outcome, State.PENDING, claim.lane, claim.attempts, claim.doubt_s)
    match outcome:
        case Done():
            then.attempts += claim.doubt_s is None  # a check that finds it is no new attempt
            then.state, then.doubt_s = State.DELIVERED, None
        case Suppressed():
            then.state, then.reason = State.SUPPRESSED, outcome.cause
        case Throttled() | Withheld():
            then.keeps_message = True
        case Deferred() | NeedsSetting():
            then.wait_s = outcome.wait_s or 0
        case Abandoned():
            _kill(then, outcome.reason)
        case NotDone():
            # Credentials that other deliveries get through with are good, so a 401 can be a delivery's own.
            is_theirs = outcome.scope in (Scope.DESTINATION, Scope.ACCOUNT)
            is_theirs &= not (is_own and isinstance(outcome, Unauthorized))
            excused = is_theirs or (outage and may_be_outage(outcome))
            then.attempts += not excused
            _decide_failure(then, outcome, destination, excused, chance)
            if excused and then.state is State.PENDING:
                longest_s = _LONGEST_WAIT_IN_AN_OUTAGE_S if outage else _LONGEST_WAIT_FOR_A_MENDING_S
                then.wait_s = max(min(max(then.wait_s, claim.age_s / 4), longest_s), outcome.wait_s or 0)
    return then


def _decide_failure(
    then: Transition, outcome: NotDone, destination: Destination, excused: bool, chance: Random
) -> None:
    limit = None if excused else limit_reached(then.attempts, then.claim.age_s, destination)
    match outcome:
        case Unclear() if destination.can_verify:
            then.doubt_s = 0
            _retry(then, destination, chance, outcome.wait_s)  # past any limit, it is still checked
        case Unclear() if destination.when_unclear == "hold":
            then.doubt_s = 0
            _kill(then, Reason.UNCLEAR)
        case Unclear() | Failed() if limit:
            _kill(then, limit)
        case Unclear() | Failed():
            _retry(then, destination, chance, outcome.wait_s)
            if not outcome.backs_off:
                then.wait_s = outcome.wait_s or 0
        case _ if excused:
            _retry(then, destination, chance, None)
        case _:
            _kill(then, Reason.UNAUTHORIZED if isinstance(outcome, Unauthorized) else Reason.REJECTED)


def _retry(then: Transition, destination: Destination, chance: Random, at_least_s: float | None) -> None:
    then.wait_s = max(backoff_s(then.attempts, destination, chance), at_least_s or 0)
    if then.lane is Lane.LIVE:
        then.lane = Lane.RETRY


def _kill(then: Transition, reason: Reason) -> None:
    # Whatever stopped it, a delivery that may have happened must not be replayed without a decision.
    then.state, then.reason = State.DEAD, reason if then.doubt_s is None else Reason.UNCLEAR

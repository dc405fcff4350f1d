"""The outcome table: a delivery's next state for each way that an attempt can end."""

from random import Random

from forebay.config.destinations import Destination
from forebay.model.clock import backoff
from forebay.model.deliveries import Claim, Transition
from forebay.model.outcomes import (
    Abandoned,
    Blocked,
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
from forebay.model.states import Gate, Lane, Reason, State

# A delivery whose failure is not its own fault waits a quarter of its age, up to one of these limits. The first limit
# is short so that the delivery is sent soon after its breaker closes. The open breaker stops the delivery until then.
_LONGEST_WAIT_IN_AN_OUTAGE_S = 30
_LONGEST_WAIT_FOR_A_FIX_S = 300


def may_be_outage(outcome: NotDone) -> bool:
    """Whether other deliveries might fail for the same reason."""
    return outcome.scope not in (None, Scope.DELIVERY)


def is_costly(outcome: NotDone, destination: Destination) -> bool:
    """Whether an operator must resolve this outcome by hand, because it is unclear and cannot be checked."""
    return isinstance(outcome, Unclear) and not destination.can_verify and destination.when_unclear == "hold"


def backoff_s(attempts: int, destination: Destination, chance: Random) -> float:
    """The wait before a retry. Jitter applies at `max_backoff` too, to keep retries spread out in a long outage."""
    ceiling_s = backoff(attempts, destination.backoff, destination.max_backoff)
    return chance.uniform(ceiling_s / 2, ceiling_s)


def limit_reached(attempts: int, age_s: float, destination: Destination) -> Reason | None:
    if attempts >= destination.max_attempts:
        return Reason.ATTEMPTS
    return Reason.EXPIRED if age_s >= destination.max_age else None


def decide(
    claim: Claim, outcome: Outcome, destination: Destination, *, outage: bool, is_own: bool = False, chance: Random
) -> Transition:
    """Choose a delivery's next state from its attempt's outcome.

    `outage` means that a breaker is open. `is_own` means that other deliveries succeed while this one fails.

    A failure that is not the delivery's own fault is "excused": it uses no attempt, and never makes the delivery dead.
    The one exception is an unclear send that cannot be checked, which is still held for an operator.
    """
    transition = Transition(claim, outcome, State.PENDING, claim.lane, claim.attempts, claim.doubt_s)
    match outcome:
        case Done():
            transition.attempts += claim.doubt_s is None  # finding an earlier send by a check is not a new attempt
            transition.state, transition.doubt_s = State.DELIVERED, None
        case Suppressed():
            transition.state, transition.reason = State.SUPPRESSED, outcome.cause
        case Throttled() | Withheld():
            transition.keeps_message = True
        case NeedsSetting():
            transition.gate = Gate.SETTING
        case Blocked():
            transition.gate = Gate.AFTER
        case Deferred():
            transition.wait_s = outcome.wait_s or 0
        case Abandoned():
            _kill(transition, outcome.reason)
        case NotDone():
            # If other deliveries succeed with the same credentials, a repeated 401 is this delivery's own fault, not
            # the account's.
            is_shared_fault = outcome.scope in (Scope.DESTINATION, Scope.ACCOUNT)
            is_shared_fault &= not (is_own and isinstance(outcome, Unauthorized))
            excused = is_shared_fault or (outage and may_be_outage(outcome))
            transition.attempts += not excused
            _decide_failure(transition, outcome, destination, excused, chance)
            if excused and transition.state is State.PENDING:
                longest_s = _LONGEST_WAIT_IN_AN_OUTAGE_S if outage else _LONGEST_WAIT_FOR_A_FIX_S
                transition.wait_s = max(min(max(transition.wait_s, claim.age_s / 4), longest_s), outcome.wait_s or 0)
    return transition


def _decide_failure(
    transition: Transition, outcome: NotDone, destination: Destination, excused: bool, chance: Random
) -> None:
    limit = None if excused else limit_reached(transition.attempts, transition.claim.age_s, destination)
    match outcome:
        case Unclear() if destination.can_verify:
            transition.doubt_s = 0
            # A retry first looks the delivery up at the destination, and that check runs even after the last attempt.
            _retry(transition, destination, chance, outcome.wait_s)
        case Unclear() if destination.when_unclear == "hold":
            transition.doubt_s = 0
            _kill(transition, Reason.UNCLEAR)
        case Unclear() | Failed() if limit:
            _kill(transition, limit)
        case Unclear() | Failed():
            _retry(transition, destination, chance, outcome.wait_s)
            if not outcome.backs_off:
                transition.wait_s = outcome.wait_s or 0
        case _ if excused:
            _retry(transition, destination, chance, None)
        case _:
            _kill(transition, Reason.UNAUTHORIZED if isinstance(outcome, Unauthorized) else Reason.REJECTED)


def _retry(transition: Transition, destination: Destination, chance: Random, at_least_s: float | None) -> None:
    transition.wait_s = max(backoff_s(transition.attempts, destination, chance), at_least_s or 0)
    if transition.lane is Lane.LIVE:
        transition.lane = Lane.RETRY


def _kill(transition: Transition, reason: Reason) -> None:
    # A delivery that may have taken effect always gets the reason `unclear`, so that a plain replay skips it.
    transition.state, transition.reason = State.DEAD, reason if transition.doubt_s is None else Reason.UNCLEAR

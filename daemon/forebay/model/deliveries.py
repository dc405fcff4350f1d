"""A delivery, from its broker message to its recorded outcome."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from forebay.model.outcomes import Outcome
from forebay.model.states import Gate, Lane, State
from forebay.model.submissions import Submission

_RUN_ID = re.compile(r"([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.([0-9]{1,19})")


@dataclass(slots=True)
class Ticket:
    """A broker message's content: a delivery's key, and its generation, which rises each time it is queued again."""

    key: str
    generation: int


@dataclass(slots=True)
class Posting:
    """A delivery that the relay is about to publish."""

    ticket: Ticket
    destination: str  # its storage name
    lane: Lane
    delay_s: int
    queued_at: float  # when it reaches its work queue, by the database's clock


class Place(NamedTuple):
    """Where a new delivery starts, according to its destination's rule."""

    delay_s: float = 0
    gate: Gate | None = None
    order_key: bytes | None = None
    partition_key: bytes | None = None
    rule_digest: str | None = None


@dataclass(slots=True)
class Lease:
    integration: str
    epoch: int


@dataclass(slots=True)
class Claim:
    """The right to make one attempt at a delivery, and to record how it went."""

    key: str
    token: int
    destination: str
    lane: Lane
    attempts: int
    age_s: float
    doubt_s: float | None  # time since a send whose outcome is still unknown
    submission: Submission | None  # None if the stored submission cannot be read
    partition_key: bytes | None = None
    is_ahead_of_spool: bool = False  # posts that were received before this one may still be in the spool


class RunId(NamedTuple):
    """Identifies a claim to the worker that runs the job."""

    key: str
    token: int

    def __str__(self) -> str:
        return f"{self.key}.{self.token}"

    @staticmethod
    def parse(text: str) -> "RunId | None":
        parts = _RUN_ID.fullmatch(text)
        return RunId(parts[1], int(parts[2])) if parts and int(parts[2]) < 2**63 else None


@dataclass(slots=True)
class Transition:
    """The next state of a claimed delivery, decided from its attempt's outcome."""

    claim: Claim
    outcome: Outcome
    state: State
    lane: Lane
    attempts: int
    doubt_s: float | None
    reason: str | None = None
    wait_s: float = 0
    duration_s: float = 0
    keeps_message: bool = False  # the dispatcher still holds the broker message, so no new message is needed
    keeps_result: bool = False  # whether anything will read the outcome's `result`
    gate: Gate | None = None  # where the delivery waits next, if it is blocked
    config_digest: str | None = None  # at the gate `SETTING`: the configuration under which it could not go
    presumed: bool = False  # assumed because the claim expired; the real outcome may still replace it

"""Plain data for each stage of a delivery, from its broker message to its recorded outcome."""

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
    """A delivery whose message is about to be published to RabbitMQ."""

    ticket: Ticket
    destination: str  # the destination's permanent storage name
    lane: Lane
    delay_s: int
    queued_at: float  # when the message reaches its work queue, by the database's clock


class Place(NamedTuple):
    """A new delivery's delay and first gate, as computed from its destination's scheduling settings."""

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
    doubt_s: float | None  # seconds since an earlier send whose outcome is still unknown, or None
    submission: Submission | None  # None if the stored submission cannot be read
    partition_key: bytes | None = None
    is_ahead_of_spool: bool = False  # posts that were received before this one may still be in the spool
    is_quarantined: bool = False  # the submission has been marked as spam
    has_steps: bool = True  # an earlier run of the job may have stored finished steps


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
    config_digest: str | None = None  # at the gate `SETTING`: the digest of the configuration that lacked the setting
    presumed: bool = False  # assumed because the claim expired; the real outcome may still replace it

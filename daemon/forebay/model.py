"""Submissions, deliveries and outcomes: plain data, no I/O."""

import random
import time
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import Any

from forebay import exact_json


class State(StrEnum):
    PENDING = "pending"
    SENDING = "sending"
    DELIVERED = "delivered"
    SUPPRESSED = "suppressed"
    DEAD = "dead"
    CANCELLED = "cancelled"


class Lane(StrEnum):
    LIVE = "live"
    RETRY = "retry"  # retries of live work; bulk work stays bulk
    BULK = "bulk"


class Reason(StrEnum):
    """Why a delivery is dead."""

    REJECTED = "rejected"
    UNAUTHORIZED = "unauthorized"
    ATTEMPTS = "attempts"
    EXPIRED = "expired"
    UNCLEAR = "unclear"


_last_tick = 0


def new_id() -> str:
    """A version 7 UUID, above any that this process has made. So a batch's ids keep its items' order."""
    global _last_tick
    _last_tick = max(_last_tick + 1, time.time_ns() * 4096 // 1_000_000)
    at, bits = f"{_last_tick:015x}", f"{random.getrandbits(64):016x}"
    return f"{at[:8]}-{at[8:12]}-7{at[12:]}-a{bits[:3]}-{bits[4:]}"


@dataclass(slots=True)
class Upload:
    """A file that came with a submission. Its name and type are the visitor's word."""

    id: str
    name: str = field(repr=False)
    content_type: str
    content: bytes = field(repr=False)


@dataclass(slots=True)
class Entry:
    """A valid submission on its way into the ledger."""

    form: str
    data_json: bytes = field(repr=False)
    email: str | None = field(repr=False)
    destinations: tuple[str, ...]
    lane: Lane
    # The client's idempotency key, and the data in the form in which repeats are compared.
    key: str | None = field(default=None, repr=False)
    comparable: bytes = field(default=b"", repr=False)
    delay_s: float = 0
    uploads: tuple[Upload, ...] = ()
    quarantine: str | None = None  # why it is held for a person instead of being delivered
    click: bytes | None = field(default=None, repr=False)  # the same for both halves of a double click


class Verdict(StrEnum):
    RECEIVED = "received"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"  # a known key with different data


@dataclass(slots=True)
class Receipt:
    id: str
    verdict: Verdict


@dataclass
class Submission:
    id: str
    form: str
    received_at: datetime
    email: str | None = field(repr=False)
    data_json: bytes = field(repr=False)
    has_uploads: bool = False

    @cached_property
    def data(self) -> dict[str, Any]:
        fields: dict[str, Any] = exact_json.loads(self.data_json)
        return fields


@dataclass(slots=True)
class Ticket:
    """What a broker message says: which delivery, and as of which requeue."""

    key: str
    generation: int


@dataclass(slots=True)
class Posting:
    """A delivery that the relay is about to publish."""

    ticket: Ticket
    destination: str
    lane: Lane
    delay_s: int
    queued_at: float  # when it reaches its work queue, by the database's clock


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
    submission: Submission | None  # None if what is stored cannot be read


@dataclass(slots=True)
class Outcome:
    """How an attempt ended. `cause` goes into logs, so it holds no URL, reply body or field value."""

    cause: str = ""
    status: int | None = None

    @property
    def name(self) -> str:
        return type(self).__name__.lower()


@dataclass(slots=True)
class Done(Outcome):
    remote_id: str | None = field(default=None, repr=False)


@dataclass(slots=True)
class Throttled(Outcome):
    """The whole integration must wait."""

    wait_s: float | None = None


@dataclass(slots=True)
class Failed(Outcome):
    """It did not happen, and may work later."""

    wait_s: float | None = None


@dataclass(slots=True)
class Unclear(Outcome):
    """It may have happened."""

    wait_s: float | None = None


class Rejected(Outcome):
    """It did not happen, and never will as it stands."""


class Forbidden(Rejected):
    """Rejected in a way that would hit every delivery if the account is to blame."""


class Unauthorized(Outcome):
    pass


class Suppressed(Outcome):
    pass


class Absent(Outcome):
    """A check found no trace of an unclear send."""


class Withheld(Outcome):
    """The integration closed before the call left. The delivery keeps its place."""


@dataclass(slots=True)
class Deferred(Outcome):
    """It is too early for this delivery."""

    wait_s: float = 0


@dataclass(slots=True)
class Abandoned(Outcome):
    """A limit forbids another call."""

    reason: Reason = Reason.EXPIRED


class Interrupted(Exception):
    """Ends an attempt early, from however deep, with this outcome."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass(slots=True)
class Settlement:
    """What becomes of a claimed delivery."""

    claim: Claim
    outcome: Outcome
    state: State
    lane: Lane
    attempts: int
    doubt_s: float | None
    reason: str | None = None
    wait_s: float = 0
    duration_s: float = 0
    keeps_message: bool = False  # its broker message is still in hand, so none need be published
    presumed: bool = False  # made up for a claim that expired; the real outcome may yet replace it

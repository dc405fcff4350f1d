"""What a connector is given, and what it must do. It returns outcomes, and knows no SQL or AMQP."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from forebay.config.templates import Variables
from forebay.model import Absent, Done, Interrupted, Outcome, Rejected, Submission, Upload
from forebay.people import OPT_OUT_FORM, Memo


class Permit(Protocol):
    """Leave to make one call."""

    def use(self) -> None:
        """Call this just before the first byte leaves. Raises `Interrupted` if it must not."""

    def close(self, *, timed_out: bool = False, exhausted_for_s: float | None = None) -> None:
        """Always call this. `exhausted_for_s` is how long the reply says that the quota stays empty."""


class Turn(Protocol):
    """One attempt's access to its integration."""

    sent_at: float | None  # of its latest call
    spent_s: float

    async def permit(self) -> Permit:
        """Wait for quota. Raises `Interrupted` if the integration closes first."""

    def close(self) -> None:
        """Say that no permit is about to be asked for."""


class Vault(Protocol):
    async def get(self, name: str) -> str | None: ...
    async def put(self, name: str, secret: str) -> None: ...


class Person(Protocol):
    """Whom a delivery to a directory is about. No other delivery there touches them meanwhile."""

    email: str
    memo: Memo
    opted_out: bool
    opted_back_in: bool  # since an opt-out that the directory may still show
    is_replay: bool
    is_retry: bool
    was_unclear: bool  # whether any earlier attempt at this delivery was

    async def keep(self) -> None:
        """Make the memo durable."""

    async def first_submission(self) -> Submission: ...

    async def saw(self, *, opted_out: bool) -> None:
        """Report what the directory shows."""


@dataclass(slots=True)
class Job:
    key: str
    destination: str
    submission: Submission
    person: Person | None = None
    unsubscribe_url: str = ""
    uploads: Sequence[Upload] = ()

    @property
    def is_opt_out(self) -> bool:
        return self.submission.form == OPT_OUT_FORM

    def variables(self) -> Variables:
        return Variables(self.submission, self.key, unsubscribe_url=self.unsubscribe_url)


class Mismatch(StrEnum):
    MISSING = "missing"
    DUPLICATED = "duplicated"
    FIRST_CONVERSION = "first_conversion"
    CONSENT = "consent"


class Finding(NamedTuple):
    kind: Mismatch
    detail: str  # like an outcome's cause, it holds no field value


class Check(NamedTuple):
    name: str
    ok: bool | None  # None if it could not be made
    detail: str = ""


class Connector(ABC):
    """One integration's API. A method may return its outcome, or raise it as `Interrupted`."""

    @abstractmethod
    async def send(self, job: Job, turn: Turn) -> Outcome: ...

    async def verify(self, job: Job, turn: Turn) -> Outcome:
        """Did an unclear send happen? `Done`, `Absent`, or whatever kept it from finding out."""
        return Rejected("it cannot be checked")

    async def inspect(self, job: Job, turn: Turn) -> list[Finding]:
        """How the destination differs from what a finished delivery should have left there."""
        match outcome := await self.verify(job, turn):
            case Done():
                return []
            case Absent():
                return [Finding(Mismatch.MISSING, outcome.cause)]
        raise Interrupted(outcome)

    @abstractmethod
    async def probe(self, turn: Turn) -> Outcome | None:
        """A read that shows whether the API is back, or None if it has no such thing."""

    @abstractmethod
    async def handshake(self) -> str | None:
        """Connect, and return the version of TLS, if any. Raises `OSError`."""

    async def sign_in(self, turn: Turn) -> Outcome | None:
        """Try the credentials without writing anything; None if that cannot be done."""
        return await self.probe(turn)

    async def unknown_fields(self, destination: str, turn: Turn) -> list[str] | None:
        """The mapped fields that cannot be written; None if the API has no fields to ask about."""
        return None

    @abstractmethod
    def preview(self, job: Job) -> dict[str, Any]:
        """What `send` would send, without credentials."""

    @abstractmethod
    async def aclose(self) -> None: ...

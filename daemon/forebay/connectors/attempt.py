"""What the engine gives to code that calls an API: an attempt, a permit for each call, and a store for secrets."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import structlog

from forebay.model.errors import LedgerAway
from forebay.model.outcomes import Deferred, Failed, NotDone, Unclear

if TYPE_CHECKING:
    from forebay.telemetry.spans import Span

log = structlog.get_logger()

T = TypeVar("T")


class Permit:
    """Permission to make one call."""

    def use(self) -> None:
        """Call this just before the first byte leaves. Raises `NotDone` if the call must not go after all."""

    def close(self, *, timed_out: bool = False, exhausted_for_s: float | None = None) -> None:
        """Always call this. `exhausted_for_s` is how long the reply says that the quota stays empty."""


class Attempt:
    """One try at a delivery or a read, which asks for a permit before each call.

    This base class grants every permit, for calls that no quota covers. An integration's limiter makes the others.
    """

    sent_at: float | None = None  # of its latest call
    spent_s = 0.0
    describe_last_call: Callable[[], dict[str, Any]] | None = None  # builds the exchange kept with a failure
    span: "Span | None" = None  # if it is being traced

    async def permit(self) -> Permit:
        """Wait for quota. Raises `NotDone` if the integration closes first."""
        return Permit()

    def close(self) -> None:
        """Say that no permit is about to be asked for."""

    def has_room_for_batch(self, members: int) -> bool:
        """Whether `concurrency` allows a call for this many deliveries, which may be too few to hold a whole worker."""
        return True

    def count_batch(self, members: int, *, in_flight: bool) -> None:
        """Told when such a call starts, and when it ends."""

    def ended(self, outcome: NotDone) -> None:
        """Told how it ended, unless it succeeded."""

    async def run(self, work: Awaitable[T]) -> T | NotDone:
        """The one place where an attempt ends. Whatever a connector raises, on any reply, becomes an outcome."""
        try:
            return await work
        except NotDone as outcome:
            self.ended(outcome)
            return self._with_exchange(outcome.with_traceback(None))  # its frames would keep the lead in memory
        except LedgerAway:
            return Deferred("database away", wait_s=1)
        except Exception as error:
            log.exception("an attempt crashed")
            cause = f"internal error: {type(error).__name__}"
            return self._with_exchange(Failed(cause) if self.sent_at is None else Unclear(cause))
        finally:
            self.close()

    def _with_exchange(self, outcome: NotDone) -> NotDone:
        if outcome.scope and outcome.exchange is None and self.describe_last_call:
            outcome.exchange = self.describe_last_call()
        return outcome


class Vault(Protocol):
    async def get(self, name: str) -> str | None: ...
    async def put(self, name: str, secret: str) -> None: ...

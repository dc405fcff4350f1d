"""What the engine gives to code that calls an API: an attempt, a permit for each call, and a store for secrets."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import structlog

from forebay.model.errors import LedgerUnavailable
from forebay.model.outcomes import Deferred, Failed, NotDone, Unclear

if TYPE_CHECKING:
    from forebay.telemetry.spans import Span

log = structlog.get_logger()

T = TypeVar("T")


class Permit:
    """Permission from the rate limiter to make one API call."""

    def use(self) -> None:
        """Mark the permit as used, just before the first byte is sent.

        Raises `NotDone` if the call is no longer allowed.
        """

    def await_arrival(self) -> bool:
        """Keep the call's place in the rate until `arrived` is called. Returns False if there is no rate."""
        return False

    def arrived(self) -> None:
        """Count the call from now, because only now is it known to have reached the process that handles it."""

    def close(self, *, timed_out: bool = False, exhausted_for_s: float | None = None) -> None:
        """Release the permit. Call this when the API call ends, even if the request was never sent.

        `exhausted_for_s` is how long the quota stays empty, if the reply's rate-limit headers say so.
        """


class Attempt:
    """One try at a delivery or a read. The connector asks the attempt for a permit before each API call.

    This base class grants every permit, for calls that no quota covers. Deliveries get a subclass that enforces the
    integration's limits.
    """

    sent_at: float | None = None  # when the latest call was sent
    spent_s = 0.0
    partition_key: bytes | None = None  # set if the delivery's destination has `partition_by`
    describe_last_call: Callable[[], dict[str, Any]] | None = None  # builds the request and reply stored with a failure
    span: "Span | None" = None  # set only when tracing is on

    async def permit(self) -> Permit:
        """Wait for quota. Raises `NotDone` if the integration is paused or stopped first."""
        return Permit()

    def release_pacing_slot(self) -> None:
        """Tell the rate limiter that this attempt will not ask for a permit soon, so another delivery can start."""

    def has_room_for_batch(self, members: int) -> bool:
        """Whether the `concurrency` limit allows one more batch call. A partly filled batch counts as a whole call."""
        return True

    def count_batch(self, members: int, *, in_flight: bool) -> None:
        """Record that a batch call for `members` deliveries has started (`in_flight`) or ended."""

    def ended(self, outcome: NotDone) -> None:
        """Called with the attempt's outcome, unless the attempt succeeded."""

    async def run(self, work: Awaitable[T]) -> T | NotDone:
        """Run a connector's coroutine, and turn any exception that it raises into an outcome."""
        try:
            return await work
        except NotDone as outcome:
            self.ended(outcome)
            # The traceback is dropped because it would keep the lead's data in memory.
            return self._with_exchange(outcome.with_traceback(None))
        except LedgerUnavailable:
            return Deferred("database unavailable", wait_s=1)
        except Exception as error:
            log.exception("an attempt crashed")
            cause = f"internal error: {type(error).__name__}"
            return self._with_exchange(Failed(cause) if self.sent_at is None else Unclear(cause))
        finally:
            self.release_pacing_slot()

    def _with_exchange(self, outcome: NotDone) -> NotDone:
        if outcome.scope and outcome.exchange is None and self.describe_last_call:
            outcome.exchange = self.describe_last_call()
        return outcome


class Vault(Protocol):
    async def get(self, name: str) -> str | None: ...
    async def put(self, name: str, secret: str) -> None: ...

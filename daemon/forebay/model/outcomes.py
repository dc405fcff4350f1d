"""How an attempt can end. Success is returned as `Done`, and every other outcome is raised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Self, cast

from forebay.model.states import Reason

# Causes of a `Done` that made no write.
FOUND_BY_A_CHECK = "found by a check"
ALREADY_THERE = "it was there already"


class Scope(StrEnum):
    """What a failure applies to: one delivery, a whole destination, or the whole account."""

    DELIVERY = "delivery"
    DESTINATION = "destination"  # a wrong path, mapping, sender or list
    ACCOUNT = "account"  # wrong credentials, or a limit of the plan
    UNKNOWN = "unknown"  # the circuit breaker finds out the scope by trying other deliveries


@dataclass
class Outcome:
    """How one attempt ended. `cause` goes into logs, so it must hold no URL, reply body or field value."""

    name: ClassVar[str]  # the outcome's name in the attempt log and in metrics

    cause: str = ""
    status: int | None = None

    def __init_subclass__(cls) -> None:
        # A connector's own subclass keeps the name of its parent outcome.
        if cls.__module__ == __name__ and "name" not in vars(cls):
            cls.name = cls.__name__.lower()


@dataclass
class Done(Outcome):
    remote_id: str | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)  # the record's page in the destination's web application
    result: Any = field(default=None, repr=False)  # any JSON value; later destinations read it through `after`
    # The destination's fields that were truncated or not written, each with the reason. A reason never quotes a value.
    left_out: Mapping[str, str] = field(default_factory=dict)
    kept: Sequence[str] = ()  # fields in which the destination's own value was kept, since it may be newer


@dataclass
class NotDone(Outcome, Exception):
    wait_s: float | None = None  # how long to wait before the next try, if that is known
    # What was sent and what came back. This may contain lead data, so it is stored encrypted and never logged.
    exchange: dict[str, Any] | None = field(default=None, repr=False, compare=False)
    # Set for the outcomes that are failures. Each class has a default scope, which `blaming` overrides.
    scope = cast(Scope | None, None)
    backs_off: ClassVar[bool] = True  # if False, a retry waits exactly `wait_s`, with no backoff

    def blaming(self, scope: Scope) -> Self:
        self.scope = scope
        return self

    def as_failed(self) -> "Failed":
        """Convert to `Failed`, for a call that is known to have changed nothing and so is safe to repeat."""
        return Failed(self.cause, self.status, self.wait_s, self.exchange)


class Throttled(NotDone):
    """The API asked Forebay to slow down, so the whole integration must wait."""


class Failed(NotDone):
    """The call had no effect, and a retry may succeed."""

    scope = Scope.UNKNOWN


class Unclear(NotDone):
    """The call may or may not have taken effect."""

    scope = Scope.UNKNOWN


class Rejected(NotDone):
    """The call had no effect, and repeating it unchanged cannot succeed."""

    scope = Scope.DELIVERY


class Forbidden(Rejected):
    """The call was refused for a reason that an operator must fix, so the delivery waits."""

    scope = Scope.DESTINATION


class Unauthorized(NotDone):
    """The credentials were refused."""

    scope = Scope.ACCOUNT


class Suppressed(NotDone):
    """The delivery must not be sent. `cause` is the reason that operators see."""


class Absent(NotDone):
    """A check at the destination showed that an earlier, unclear call had no effect."""


class Withheld(NotDone):
    """The integration stopped taking calls before this call was sent. The delivery keeps its place in its queue."""


class Detached(NotDone):
    """The call continues in a worker. The claim stays, and the integration's next owner records the outcome."""


class Deferred(NotDone):
    """The delivery cannot be attempted yet, and is postponed."""


class Blocked(Deferred):
    """The delivery must wait for a delivery in its `after` setting, and is woken when that delivery ends."""

    name = "deferred"


class NeedsSetting(NotDone):
    """The submission has more than one reasonable reading, so the delivery waits until the configuration changes.

    `cause` tells the operator which setting to add. It may name fields, but it must not quote their values.
    """

    name = "needs_setting"


@dataclass
class Abandoned(NotDone):
    """The delivery has reached a limit, such as its maximum age, so no further call is made."""

    reason: Reason = Reason.EXPIRED

"""How an attempt can end. Success is returned as `Done`, and every other outcome is raised."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar, Self, cast

from forebay.model.states import Reason


class Scope(StrEnum):
    """Whose fault a failure is."""

    DELIVERY = "delivery"
    DESTINATION = "destination"  # its path, mapping, sender or list
    ACCOUNT = "account"  # its credentials or plan
    UNKNOWN = "unknown"  # the breaker finds out by trying other deliveries


@dataclass
class Outcome:
    """`cause` goes into logs, so it holds no URL, reply body or field value."""

    name: ClassVar[str]  # as the attempt log and the metrics spell it

    cause: str = ""
    status: int | None = None

    def __init_subclass__(cls) -> None:
        # A connector's own subclass goes by the name of the outcome that it refines.
        if cls.__module__ == __name__ and "name" not in vars(cls):
            cls.name = cls.__name__.lower()


@dataclass
class Done(Outcome):
    remote_id: str | None = field(default=None, repr=False)
    url: str | None = field(default=None, repr=False)  # where people can see the record
    result: Any = field(default=None, repr=False)  # any JSON value, for the destinations that come after this one
    # Why each of these fields, by the destination's names, was cut or not written. Like `cause`, it holds no value.
    left_out: Mapping[str, str] = field(default_factory=dict)
    kept: Sequence[str] = ()  # fields in which the destination's own value was kept, since it may be newer


@dataclass
class NotDone(Outcome, Exception):
    wait_s: float | None = None  # how long to wait before the next try, if that is known
    # What was sent and what came back. It may quote the lead, so it is stored sealed and never logged.
    exchange: dict[str, Any] | None = field(default=None, repr=False, compare=False)
    # Set for the outcomes that are failures. Each class has its usual one, and `blaming` gives it another.
    scope = cast(Scope | None, None)
    backs_off: ClassVar[bool] = True  # if not, a retry waits for `wait_s` exactly

    def blaming(self, scope: Scope) -> Self:
        self.scope = scope
        return self

    def as_failed(self) -> "Failed":
        """The same reply, from a call that is known to have changed nothing, and so can simply be made again."""
        return Failed(self.cause, self.status, self.wait_s, self.exchange)


class Throttled(NotDone):
    """The whole integration must wait."""


class Failed(NotDone):
    """It did not happen, and may work later."""

    scope = Scope.UNKNOWN


class Unclear(NotDone):
    """It may have happened."""

    scope = Scope.UNKNOWN


class Rejected(NotDone):
    """It did not happen, and never will as it stands."""

    scope = Scope.DELIVERY


class Forbidden(Rejected):
    """Refused for something that an operator must mend, so the delivery waits."""

    scope = Scope.DESTINATION


class Unauthorized(NotDone):
    """The credentials were refused."""

    scope = Scope.ACCOUNT


class Suppressed(NotDone):
    """It must not be sent. `cause` is the reason that operators see."""


class Absent(NotDone):
    """A check found no trace of an unclear send."""


class Withheld(NotDone):
    """The integration closed before the call left. The delivery keeps its place in its queue."""


class Detached(NotDone):
    """The call goes on in another process. The claim stays, and the next owner records how it ends."""


class Deferred(NotDone):
    """It is too early for this delivery."""


class NeedsSetting(NotDone):
    """The submission has more than one reasonable reading, so the delivery waits until the configuration changes.

    `cause` tells the operator which setting to add. It may name fields, but it must not quote their values.
    """

    name = "needs_setting"


@dataclass
class Abandoned(NotDone):
    """A limit forbids another call."""

    reason: Reason = Reason.EXPIRED

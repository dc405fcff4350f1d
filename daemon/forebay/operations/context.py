"""Who is acting, what they may do, and the record of what they did."""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Concatenate, ParamSpec, TypeVar

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.db.paging import in_steps
from forebay.ledger.reports.access import AuditLog
from forebay.model.errors import ForebayError
from forebay.model.ids import new_id
from forebay.operations.formatting import count

P = ParamSpec("P")
T = TypeVar("T")


class Role(IntEnum):
    """Each may do all that the ones before it may."""

    SUBMITTER = 1  # hands in submissions and opt-outs
    VIEWER = 2  # sees how things stand, but no field's value
    OPERATOR = 3  # reveals a submission, and steers deliveries
    ADMIN = 4  # takes data out, erases it, and lifts opt-outs


class NotAllowed(ForebayError):
    """The actor's role is too low. Nothing was done."""


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    by_proxy: bool = False  # named by the single sign-on proxy, and so has no session to end
    is_application: bool = False  # holds one of `security.api_tokens`

    def may(self, role: Role) -> bool:
        return self.role >= role


@dataclass(frozen=True)
class Context:
    """What every operation is given first."""

    config: Config
    ledger: Ledger
    actor: Actor

    def require(self, role: Role) -> None:
        if not self.actor.may(role):
            raise NotAllowed(f"this needs the role {role.name.lower()}, not {self.actor.role.name.lower()}")

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["Context"]:
        """A change and its audit entry are made through this, so that neither is stored without the other."""
        async with self.ledger.transaction() as ledger:
            yield replace(self, ledger=ledger)

    async def audit(self, action: str, subject: str, entry_id: str | None = None) -> None:
        """`subject` holds names, ids and counts; never an address or a field."""
        await AuditLog(self.ledger).write(self.actor.name, action, subject, entry_id)


Operation = Callable[Concatenate[Context, P], Coroutine[Any, Any, T]]


def requires(role: Role) -> Callable[[Operation[P, T]], Operation[P, T]]:
    def decorate(operation: Operation[P, T]) -> Operation[P, T]:
        @functools.wraps(operation)
        async def checked(context: Context, /, *args: P.args, **kwargs: P.kwargs) -> T:
            context.require(role)
            return await operation(context, *args, **kwargs)

        return checked

    return decorate


class AuditedSteps:
    """Work that may be too large for one transaction. It has one audit entry, which each step brings up to date.

    The entry names a single delivery or submission by its id, and counts several. If nothing changes, there is none.
    """

    def __init__(self, context: Context, action: str, one: str, many: str, detail: str = "") -> None:
        self._context = context
        self._action = action
        self._nouns = one, many
        self._detail = detail
        self._entry_id = new_id()
        self.total = 0

    async def apply(
        self, items: Sequence[T], change: Callable[[Ledger, Sequence[T]], Awaitable[Sequence[str]]]
    ) -> list[str]:
        """`change` does one step, and returns the ids of what it changed. This returns them all."""
        changed: list[str] = []
        for step in in_steps(items):
            async with self._context.transaction() as transaction:
                ids = await change(transaction.ledger, step)
                await self._add(transaction, ids)
            changed += ids
        return changed

    async def record(self, ids: Sequence[str]) -> None:
        """For a step that only reads. Call it before what was read is handed over."""
        await self._add(self._context, ids)

    async def _add(self, context: Context, ids: Sequence[str]) -> None:
        if ids:
            self.total += len(ids)
            what = ids[0] if self.total == 1 else count(self.total, *self._nouns)
            await context.audit(self._action, f"{what} {self._detail}".strip(), self._entry_id)


def on_deliveries(context: Context, action: str, destination: str | None = None) -> AuditedSteps:
    return AuditedSteps(context, action, "delivery", "deliveries", f"at {destination}" if destination else "")


def on_submissions(context: Context, action: str, detail: str = "") -> AuditedSteps:
    return AuditedSteps(context, action, "submission", "submissions", detail)

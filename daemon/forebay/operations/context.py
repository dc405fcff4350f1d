"""The actor who runs an operation, the roles, and writing to the audit log."""

import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.db.paging import in_steps
from forebay.ledger.reports.access import write_audit_entry
from forebay.model.errors import ForebayError
from forebay.model.ids import new_id
from forebay.operations.formatting import count

P = ParamSpec("P")
T = TypeVar("T")


class Role(IntEnum):
    """Each role includes the rights of the roles before it."""

    SUBMITTER = 1  # sends submissions and opt-outs
    VIEWER = 2  # sees status and history, but no field's value
    OPERATOR = 3  # views the values in a submission's fields, and controls deliveries
    ADMIN = 4  # exports and erases data, and lifts opt-outs


class NotAllowed(ForebayError):
    """The actor's role is too low. Nothing was done."""


class NotFound(ForebayError):
    """No submission, delivery or batch has the given id."""


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    by_proxy: bool = False  # identified by the single sign-on proxy, so there is no session to end
    is_application: bool = False  # True for a holder of one of `security.api_tokens`

    def may(self, role: Role) -> bool:
        return self.role >= role


class Audit(NamedTuple):
    """The format strings of an audit entry. The subject holds names, ids and counts, and never lead data."""

    action: str
    subject: str = "{what}"


@dataclass(frozen=True)
class Context:
    """The first parameter of every operation."""

    config: Config
    ledger: Ledger
    actor: Actor
    # `@operation` sets these two fields: the declared audit entry, and the arguments of the call.
    entry: Audit | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def require(self, role: Role) -> None:
        if not self.actor.may(role):
            raise NotAllowed(f"this needs the role {role.name.lower()}, not {self.actor.role.name.lower()}")

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["Context"]:
        """Make a change and write its audit entry through the yielded context, so that both commit together."""
        async with self.ledger.transaction() as ledger:
            yield replace(self, ledger=ledger)

    async def audit(self, action: str, subject: str, entry_id: str | None = None) -> None:
        """Writes an audit entry, or updates the entry with that id. `subject` must not hold lead data."""
        await write_audit_entry(self.ledger, self.actor.name, action, subject, entry_id)

    async def record(self, entry_id: str | None = None, **facts: object) -> None:
        """Writes the audit entry that the running operation declares, formatted with its arguments and `facts`."""
        assert self.entry, "the operation declares no audit entry"
        action, subject = (text.format_map({**self.arguments, **facts}).strip() for text in self.entry)
        await self.audit(action, subject, entry_id)


Action = Callable[Concatenate[Context, P], Coroutine[Any, Any, T]]


def requires(role: Role) -> Callable[[Action[P, T]], Action[P, T]]:
    """Checks the role for a function that has no command, route or audit entry of its own."""

    def decorate(operation: Action[P, T]) -> Action[P, T]:
        @functools.wraps(operation)
        async def checked(context: Context, /, *args: P.args, **kwargs: P.kwargs) -> T:
            context.require(role)
            return await operation(context, *args, **kwargs)

        return checked

    return decorate


class ChunkedChange:
    """A change that may be too large for one transaction. Each chunk's transaction updates the same audit entry.

    In that entry, `{what}` is the id of a single delivery or submission, or a count of several. If nothing changes, no
    entry is written.
    """

    def __init__(self, context: Context, one: str, many: str, **facts: object) -> None:
        self._context = context
        self._nouns = one, many
        self._facts = facts
        self._entry_id = new_id()
        self.total = 0

    async def apply(
        self, items: Sequence[T], change: Callable[[Ledger, Sequence[T]], Awaitable[Sequence[str]]]
    ) -> list[str]:
        """`change` handles one chunk, and returns the ids that it changed. Returns all the changed ids."""
        changed: list[str] = []
        for chunk in in_steps(items):
            async with self._context.transaction() as transaction:
                ids = await change(transaction.ledger, chunk)
                await self._add(transaction, ids)
            changed += ids
        return changed

    async def record(self, ids: Sequence[str]) -> None:
        """Audits a chunk that was only read. Call this before returning the chunk's data."""
        await self._add(self._context, ids)

    async def _add(self, context: Context, ids: Sequence[str]) -> None:
        if ids:
            self.total += len(ids)
            what = ids[0] if self.total == 1 else count(self.total, *self._nouns)
            await context.record(self._entry_id, what=what, **self._facts)


def on_deliveries(context: Context, **facts: object) -> ChunkedChange:
    return ChunkedChange(context, "delivery", "deliveries", **facts)


def on_submissions(context: Context, **facts: object) -> ChunkedChange:
    return ChunkedChange(context, "submission", "submissions", **facts)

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
from forebay.ledger.submissions.selection import Selection
from forebay.model.errors import ForebayError
from forebay.model.ids import new_id
from forebay.operations.formatting import count

P = ParamSpec("P")
T = TypeVar("T")


class Role(IntEnum):
    """From `SUBMITTER` upwards, each role includes the rights of the roles before it."""

    WORKER = 0  # runs jobs, and nothing else; the only other role that may run jobs is `ADMIN`
    SUBMITTER = 1  # sends submissions and opt-outs
    VIEWER = 2  # sees status and history, but no field's value
    READER = 3  # also sees the values in a submission's fields, and changes nothing
    OPERATOR = 4  # controls deliveries, and edits submissions
    ADMIN = 5  # exports and erases data, and lifts opt-outs

    def includes(self, other: "Role") -> bool:
        return self in (Role.WORKER, Role.ADMIN) if other is Role.WORKER else self >= other


class NotAllowed(ForebayError):
    """The actor's role or forms do not allow the operation. Nothing was done."""


class NotFound(ForebayError):
    """No submission, delivery or batch has the given id, or none that the actor may see."""


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    by_proxy: bool = False  # identified by the single sign-on proxy, so there is no session to end
    is_application: bool = False  # True for a holder of one of `security.api_tokens`
    forms: tuple[str, ...] | None = None  # the only forms that the actor may see and act on; None for all

    def may(self, role: Role) -> bool:
        return self.role.includes(role)

    def sees(self, form: str) -> bool:
        return self.forms is None or form in self.forms

    def admit(self, role: Role, *, scoped: bool) -> None:
        """The check before every operation and route. `scoped` says that the work keeps to the actor's forms."""
        if not self.may(role):
            raise NotAllowed(f"this needs the role {role.name.lower()}, not {self.role.name.lower()}")
        if self.forms is not None and not scoped:
            raise NotAllowed(f"this concerns every form, and {self.name} is limited to {', '.join(self.forms)}")

    def require_form(self, form: str) -> None:
        if not self.sees(form):
            raise NotAllowed(f"{self.name} is limited to {', '.join(self.forms or ())}")

    def scope(self, selection: Selection) -> Selection:
        """Limit a selection to the actor's forms. Raises `NotAllowed` if the selection names another form."""
        for form in selection.forms or ():
            self.require_form(form)
        return selection if self.forms is None else replace(selection, allowed_forms=self.forms)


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
        """Check the role alone, for an option that needs more than its operation does."""
        self.actor.admit(role, scoped=True)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator["Context"]:
        """Make a change and write its audit entry through the yielded context, so that both commit together."""
        async with self.ledger.transaction() as ledger:
            yield replace(self, ledger=ledger)

    async def audit(self, action: str, subject: str, entry_id: str | None = None, about: Sequence[str] = ()) -> None:
        """Writes an audit entry, or updates the entry with that id. `subject` must not hold lead data.

        `about` holds submission ids or delivery keys. The entry appears in the audit trail of each such submission.
        """
        await write_audit_entry(self.ledger, self.actor.name, action, subject, entry_id, about)

    async def record(self, entry_id: str | None = None, about: Sequence[str] = (), **facts: object) -> None:
        """Writes the audit entry that the running operation declares, formatted with its arguments and `facts`."""
        assert self.entry, "the operation declares no audit entry"
        action, subject = (text.format_map({**self.arguments, **facts}).strip() for text in self.entry)
        await self.audit(action, subject, entry_id, about)


Action = Callable[Concatenate[Context, P], Coroutine[Any, Any, T]]


def requires(role: Role, *, scoped: bool = False) -> Callable[[Action[P, T]], Action[P, T]]:
    """Admits only actors with the role. `@operation` adds a command, a route and an audit entry to this check.

    An actor who is limited to some forms is refused, unless the function is `scoped`. Each `Selection` that a scoped
    function is given has been limited to those forms. The function must check whatever else it reads or changes, with
    `Actor.sees`, `require_form` or `scope`.
    """

    def decorate(operation: Action[P, T]) -> Action[P, T]:
        @functools.wraps(operation)
        async def checked(context: Context, /, *args: Any, **kwargs: Any) -> T:
            context.actor.admit(role, scoped=scoped)

            def limited(value: Any) -> Any:
                return context.actor.scope(value) if isinstance(value, Selection) else value

            return await operation(context, *map(limited, args), **{name: limited(v) for name, v in kwargs.items()})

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
            await context.record(self._entry_id, ids, what=what, **self._facts)


def on_deliveries(context: Context, **facts: object) -> ChunkedChange:
    return ChunkedChange(context, "delivery", "deliveries", **facts)


def on_submissions(context: Context, **facts: object) -> ChunkedChange:
    return ChunkedChange(context, "submission", "submissions", **facts)

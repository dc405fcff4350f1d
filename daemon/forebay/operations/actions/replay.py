"""Sending deliveries again: a small first batch, and the rest only if that batch is delivered."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from forebay.config.destinations import Destination
from forebay.connectors.base import Delivery
from forebay.connectors.offline import preview
from forebay.contacts.filters import filtered_out
from forebay.ledger import Ledger
from forebay.ledger.queue.controls import Controls
from forebay.ledger.submissions.selection import Selection
from forebay.model import exact_json
from forebay.model.deliveries import Ticket
from forebay.model.outcomes import NotDone
from forebay.model.states import Reason, State
from forebay.operations.actions.history import DeadGroup, members_of
from forebay.operations.arguments import DryRun, Filters, Name, Time, duration
from forebay.operations.context import Audit, Context, Role, on_deliveries
from forebay.operations.declaration import Cli, Result, operation
from forebay.operations.formatting import count
from forebay.operations.names import require_forms, require_name

FIRST_BATCH = 10

_FIRST_BATCH_TIMEOUT_S = 120
_PREVIEWS = 3
_POLL_S = 0.2
_MASK = "***"
_REPLAYED = Audit("replayed", "{what} at {destination}")
_RESENT = Audit("resent", "{what} at {destination}")

Limit = Annotated[int | None, Field(ge=1, description="Send at most this many, oldest first.")]
First = Annotated[int, Field(ge=0, description="The size of the first batch, which is waited for.")]
Timeout = Annotated[
    float,
    Field(gt=0, le=3600, description="How long the first batch may take."),
    Cli("--timeout", type=duration, default=f"{_FIRST_BATCH_TIMEOUT_S}s"),
]


@dataclass
class Progress:
    """How far a replay has come."""

    verb: ClassVar[str] = "replay"
    verb_past: ClassVar[str] = "replayed"
    died: ClassVar[str] = "died again"

    matched: int
    skipped_unclear: int = 0
    queued: int = 0
    states: Counter[State] = field(default_factory=Counter)
    stopped: str | None = None  # why the remaining deliveries were not queued

    @property
    def waiting(self) -> int:
        return self.states[State.PENDING] + self.states[State.SENDING]

    def so_far(self) -> str:
        return f"{self.verb_past.capitalize()} {self.queued:,} of {count(self.matched)}"

    def result(self, previews: list[dict[str, Any]] | None = None) -> Result:
        """Build the operation's result. `previews` is given only for a dry run."""
        if previews is not None:
            lines = [f"Would {self.verb} {count(self.matched)}."]
        else:
            states = ", ".join(f"{number:,} {state}" for state, number in self.states.items())
            lines = [f"{self.so_far()}{f': {states}' if states else ''}."]
        if self.stopped:
            lines.append(f"Stopped: {self.stopped}")
        if self.skipped_unclear:
            lines.append(
                f"Left out {self.skipped_unclear:,} unclear, which may have been delivered. "
                "Use `forebay resolve`, or --reason unclear."
            )
        report = {self.verb_past if name == "queued" else name: value for name, value in vars(self).items()}
        return Result(report | {"requests": previews or []}, "\n".join(lines))


class _ResendProgress(Progress):
    verb, verb_past, died = "resend", "resent", "died"


@dataclass(frozen=True)
class Watcher:
    """How the caller follows a replay or a resend."""

    on_progress: Callable[[Progress], None] = lambda _: None
    until_all_end: bool = False  # otherwise the operation returns once every delivery is queued


_UNWATCHED = Watcher()


@operation(Role.OPERATOR, route="POST /destinations/{name}/replay", audit=_REPLAYED)
async def replay(
    context: Context,
    destination: Name,
    selection: Filters,
    reasons: Annotated[Sequence[Reason | Literal["suppressed"]], Cli("--reason")] = (),
    limit: Limit = None,
    first: First = FIRST_BATCH,
    timeout_s: Timeout = _FIRST_BATCH_TIMEOUT_S,
    dry_run: DryRun = False,
    *,
    watcher: Watcher = _UNWATCHED,
) -> Result:
    """Send dead deliveries again: a small batch first, and the rest only if that succeeds.

    Unclear and suppressed deliveries are left out unless they are named as a reason.
    """
    sender, select = _Sender(context, destination, watcher), Controls(context.ledger).select
    await require_forms(context.config, context.ledger, selection.forms)
    wanted = reasons or [reason for reason in Reason if reason is not Reason.UNCLEAR]
    tickets = await select(destination, selection, [State.DEAD], wanted)
    if "suppressed" in wanted:
        tickets += await select(destination, selection, [State.SUPPRESSED])
    skipped = [] if reasons else await select(destination, selection, [State.DEAD], [Reason.UNCLEAR])
    progress = Progress(len(tickets := tickets[:limit]), len(skipped))
    if dry_run:
        return progress.result(await sender.previews(tickets))
    return await sender.send(tickets, sender.replay, progress, first, timeout_s)


@operation(Role.OPERATOR, audit=_REPLAYED)
async def replay_group(context: Context, group: DeadGroup, *, watcher: Watcher = _UNWATCHED) -> Result:
    """Replay a group of dead deliveries that the console has listed."""
    sender, tickets = _Sender(context, group.destination, watcher), await members_of(context, group)
    return await sender.send(tickets, sender.replay, Progress(len(tickets)))


@operation(Role.OPERATOR, route="POST /destinations/{name}/resend", audit=_RESENT)
async def resend(
    context: Context,
    destination: Name,
    selection: Filters,
    delivered_before: Annotated[
        Time | None, Field(description="Only those last delivered before then, so that a repeat sends none twice.")
    ] = None,
    limit: Limit = None,
    first: First = FIRST_BATCH,
    timeout_s: Timeout = _FIRST_BATCH_TIMEOUT_S,
    dry_run: DryRun = False,
    *,
    watcher: Watcher = _UNWATCHED,
) -> Result:
    """Send delivered submissions again, under new keys: a small batch first, and the rest if that succeeds.

    A CRM's record is corrected. Anything else, such as a mail, happens a second time.
    """
    sender = _Sender(context, destination, watcher)
    await require_forms(context.config, context.ledger, selection.forms)
    tickets = (await Controls(context.ledger).delivered(destination, selection, delivered_before))[:limit]
    progress = _ResendProgress(len(tickets))
    if dry_run:
        return progress.result(await sender.previews(tickets))
    return await sender.send(tickets, sender.resend, progress, first, timeout_s)


@operation(Role.OPERATOR, audit=_RESENT)
async def resend_one(context: Context, destination: str, key: str) -> Result:
    """Resend a delivery only if `key` is still its current key, so that a second click sends nothing."""
    sender = _Sender(context, destination, _UNWATCHED)
    found = await Controls(context.ledger).delivered(destination, Selection(ids=[key]), None)
    tickets = [each for each in found if each.key == key]
    return await sender.send(tickets, sender.resend, _ResendProgress(len(tickets)), first=0)


class _Sender:
    def __init__(self, context: Context, destination: str, watcher: Watcher) -> None:
        require_name("destination", destination, context.config.destinations)
        self._context = context
        self._destination = destination
        self._settings: Destination = context.config.destinations[destination]
        self._watcher = watcher

    async def replay(self, ledger: Ledger, tickets: Sequence[Ticket]) -> list[str]:
        return await Controls(ledger).replay(tickets, unclear_too=True, check_first=self._settings.can_verify)

    async def resend(self, ledger: Ledger, tickets: Sequence[Ticket]) -> list[str]:
        """Queue the deliveries again under new delivery keys, so that the destination does not drop them as repeats."""
        return await Controls(ledger).resend(tickets)

    async def send(
        self,
        tickets: Sequence[Ticket],
        requeue: Callable[[Ledger, Sequence[Ticket]], Awaitable[list[str]]],
        progress: Progress,
        first: int = FIRST_BATCH,
        timeout_s: float = _FIRST_BATCH_TIMEOUT_S,
    ) -> Result:
        change = on_deliveries(self._context, destination=self._destination)
        self._watcher.on_progress(progress)
        # If a whole batch is suppressed again, the API has not been tried, so a batch of twice the size follows.
        while first and tickets and not progress.states[State.DELIVERED]:
            keys, tickets = await change.apply(tickets[:first], requeue), tickets[first:]
            await self._follow(keys, progress, deadline=time.monotonic() + timeout_s)
            if progress.states[State.DEAD]:
                progress.stopped = f"some of the first batch {progress.died}; see `forebay dead`"
            elif progress.waiting:
                progress.stopped = "the first batch is still waiting; is the daemon running, and the API up?"
            if progress.stopped:
                subject = f"at {self._destination}: {progress.so_far()}. Stopped: {progress.stopped}"
                await self._context.audit(f"stopped a {progress.verb}", subject)
                return progress.result()
            first *= 2
        keys = await change.apply(tickets, requeue)
        await self._follow(keys, progress, deadline=float("inf") if self._watcher.until_all_end else 0)
        return progress.result()

    async def _follow(self, keys: Sequence[str], progress: Progress, deadline: float) -> None:
        progress.queued += len(keys)
        before = progress.states
        while True:
            began = time.monotonic()
            progress.states = before + Counter(await Controls(self._context.ledger).states(keys))
            self._watcher.on_progress(progress)
            if not progress.waiting or time.monotonic() >= deadline:
                return
            await asyncio.sleep(max(_POLL_S, 10 * (time.monotonic() - began)))

    async def previews(self, tickets: Sequence[Ticket]) -> list[dict[str, Any]]:
        return [await self._preview(ticket) for ticket in tickets[:_PREVIEWS]]

    async def _preview(self, ticket: Ticket) -> dict[str, Any]:
        """The request that the current configuration makes for one delivery, with the lead's values masked."""
        config, submission = self._context.config, await Controls(self._context.ledger).submission_of(ticket.key)
        delivery, problem = Delivery(ticket.key, self._destination, self._settings, submission), "unsent"
        data_json = exact_json.dumps(_mask(submission.data))
        about = {name: _mask(getattr(submission, name)) for name in ("email", "phone", "source")}
        masked = replace(submission, data_json=data_json, **about)
        try:
            if reason := filtered_out(submission, ticket.key, self._settings):
                return {"key": ticket.key, problem: reason}
            await preview(config, delivery)
            problem = "cannot be shown masked"
            return {"key": ticket.key, **await preview(config, replace(delivery, submission=masked))}
        except NotDone as outcome:
            return {"key": ticket.key, problem: outcome.cause}


def _mask(value: Any) -> Any:
    """Mask the lead's values for a preview.

    The structure is kept, and empty values and e-mail addresses stay recognisable, because the request depends on them.
    """
    match value:
        case dict():
            return {name: _mask(member) for name, member in value.items()}
        case list():
            return [_mask(member) for member in value]
        case str() if "@" in value:
            return f"{_MASK}@{_MASK}"
        case _:
            return value if value in (None, "") else _MASK

"""Sending deliveries again: a few first, and the rest only if those went well."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, ClassVar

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
from forebay.operations.context import Context, Role, on_deliveries
from forebay.operations.formatting import count
from forebay.operations.names import require_name

SUPPRESSED = "suppressed"
REASONS = (*Reason, SUPPRESSED)

PREVIEWS = 3
TRIAL = 10
TRIAL_TIMEOUT_S = 120

_POLL_S = 0.2
_MASK = "***"


@dataclass
class Progress:
    verb: ClassVar[str] = "replay"
    verb_past: ClassVar[str] = "replayed"
    died: ClassVar[str] = "died again"

    matched: int
    skipped_unclear: int
    replayed: int = 0
    states: Counter[State] = field(default_factory=Counter)
    stopped: str | None = None  # why the rest was left as it was

    @property
    def waiting(self) -> int:
        return self.states[State.PENDING] + self.states[State.SENDING]

    def so_far(self) -> str:
        return f"{self.verb_past.capitalize()} {self.replayed:,} of {count(self.matched)}"

    def summary(self) -> str:
        return f"{self.so_far()}.{f' Stopped: {self.stopped}' if self.stopped else ''}"

    def report(self) -> dict[str, Any]:
        return {self.verb_past if name == "replayed" else name: value for name, value in vars(self).items()}


class ResendProgress(Progress):
    verb, verb_past, died = "resend", "resent", "died"


class Replay:
    """For dead or suppressed deliveries. They keep their keys."""

    def __init__(self, context: Context, destination: str) -> None:
        context.require(Role.OPERATOR)
        require_name("destination", destination, context.config.destinations)
        self._context = context
        self._config = context.config
        self._ledger = context.ledger
        self._destination = destination
        self._settings = context.config.destinations[destination]
        self._steps = on_deliveries(context, "replayed", destination)

    async def select(
        self, selection: Selection, reasons: Sequence[str], limit: int | None
    ) -> tuple[list[Ticket], Progress]:
        """Unclear deliveries may have happened, so they are left out unless named among the `reasons`."""
        select = Controls(self._ledger).select
        wanted = reasons or [reason for reason in Reason if reason is not Reason.UNCLEAR]
        tickets = await select(self._destination, selection, [State.DEAD], wanted)
        if SUPPRESSED in wanted:
            tickets += await select(self._destination, selection, [State.SUPPRESSED])
        skipped = [] if reasons else await select(self._destination, selection, [State.DEAD], [Reason.UNCLEAR])
        return tickets[:limit], Progress(len(tickets[:limit]), len(skipped))

    async def run(
        self,
        tickets: Sequence[Ticket],
        progress: Progress,
        *,
        trial: int = TRIAL,
        trial_timeout_s: float = TRIAL_TIMEOUT_S,
        wait: bool = False,
        on_progress: Callable[[Progress], None] = lambda _: None,
    ) -> None:
        remaining = list(tickets)
        # A trial in which every delivery is suppressed again has not tried the API.
        while trial and remaining and not progress.states[State.DELIVERED]:
            keys, remaining = await self._requeue(remaining[:trial], progress), remaining[trial:]
            await self._follow(keys, progress, on_progress, deadline=time.monotonic() + trial_timeout_s)
            if progress.states[State.DEAD]:
                progress.stopped = f"some of the first batch {progress.died}; see `forebay dead`"
            elif progress.waiting:
                progress.stopped = "the first batch is still waiting; is the daemon running, and the API up?"
            if progress.stopped:
                await self._context.audit(f"stopped a {progress.verb}", f"at {self._destination}: {progress.summary()}")
                return
            trial *= 2
        keys = await self._requeue(remaining, progress)
        await self._follow(keys, progress, on_progress, deadline=float("inf") if wait else 0)

    async def preview(self, ticket: Ticket) -> dict[str, Any]:
        """The request that today's configuration makes of one delivery, with its values masked."""
        submission = await Controls(self._ledger).submission_of(ticket.key)
        delivery, problem = Delivery(ticket.key, self._destination, self._settings, submission), "unsent"
        data_json = exact_json.dumps(_mask(submission.data))
        about = {name: _mask(getattr(submission, name)) for name in ("email", "phone", "source")}
        masked = replace(submission, data_json=data_json, **about)
        try:
            if reason := filtered_out(submission, ticket.key, self._settings):
                return {"key": ticket.key, problem: reason}
            await preview(self._config, delivery)
            problem = "cannot be shown masked"
            return {"key": ticket.key, **await preview(self._config, replace(delivery, submission=masked))}
        except NotDone as outcome:
            return {"key": ticket.key, problem: outcome.cause}

    async def _requeue(self, tickets: Sequence[Ticket], progress: Progress) -> list[str]:
        keys = await self._steps.apply(tickets, self._requeue_step)
        progress.replayed += len(keys)
        return keys

    async def _requeue_step(self, ledger: Ledger, tickets: Sequence[Ticket]) -> list[str]:
        return await Controls(ledger).replay(tickets, unclear_too=True, check_first=self._settings.can_verify)

    async def _follow(
        self,
        keys: Sequence[str],
        progress: Progress,
        on_progress: Callable[[Progress], None],
        deadline: float,
    ) -> None:
        before = progress.states
        while True:
            began = time.monotonic()
            progress.states = before + Counter(await Controls(self._ledger).states(keys))
            on_progress(progress)
            if not progress.waiting or time.monotonic() >= deadline:
                return
            await asyncio.sleep(max(_POLL_S, 10 * (time.monotonic() - began)))


class Resend(Replay):
    """For delivered ones. Each gets a new key, so that the destination does not take it for a repeat."""

    def __init__(self, context: Context, destination: str, delivered_before: datetime | None = None) -> None:
        super().__init__(context, destination)
        self._delivered_before = delivered_before
        self._steps = on_deliveries(context, "resent", destination)

    async def select(
        self, selection: Selection, reasons: Sequence[str], limit: int | None
    ) -> tuple[list[Ticket], Progress]:
        tickets = await Controls(self._ledger).delivered(self._destination, selection, self._delivered_before)
        return tickets[:limit], ResendProgress(len(tickets[:limit]), 0)

    async def _requeue_step(self, ledger: Ledger, tickets: Sequence[Ticket]) -> list[str]:
        return await Controls(ledger).resend(tickets)


def _mask(value: Any) -> Any:
    """Keeps the shape, and which values are empty or addresses, since what is sent depends on those."""
    match value:
        case dict():
            return {name: _mask(member) for name, member in value.items()}
        case list():
            return [_mask(member) for member in value]
        case str() if "@" in value:
            return f"{_MASK}@{_MASK}"
        case _:
            return value if value in (None, "") else _MASK

"""Starting a replay or a resend. Each is stored, and `operations/bulk.py` carries it out."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from forebay.ledger.queue.bulk import BulkOperation, BulkOperations, Kind
from forebay.ledger.queue.controls import Controls
from forebay.ledger.submissions.selection import Selection
from forebay.model.deliveries import Ticket
from forebay.model.states import Reason, State
from forebay.operations import bulk
from forebay.operations.actions.bulk import FIRST_BATCH, First, result_of
from forebay.operations.actions.history import DeadGroup, members_of
from forebay.operations.actions.preview import previews_of
from forebay.operations.arguments import DryRun, Filters, Name, Time, duration
from forebay.operations.context import Context, Role
from forebay.operations.declaration import Cli, Result, operation
from forebay.operations.formatting import count
from forebay.operations.names import require_forms, require_name

_FIRST_BATCH_TIMEOUT_S = 120
_PREVIEWS = 3

Limit = Annotated[int | None, Field(ge=1, description="Send at most this many, oldest first.")]
Timeout = Annotated[
    float,
    Field(gt=0, le=3600, description="How long to wait for the first batch. The operation continues afterwards."),
    Cli("--timeout", type=duration, default=f"{_FIRST_BATCH_TIMEOUT_S}s"),
]
OnProgress = Callable[[Result], None]
# "suppressed" stands for every suppressed delivery, and each of the others for one reason for suppression.
Suppression = Literal["suppressed", "when", "no_consent", "after"]


@operation(Role.OPERATOR, scoped=True, route="POST /destinations/{name}/replay")
async def replay(
    context: Context,
    destination: Name,
    selection: Filters,
    reasons: Annotated[
        Sequence[Reason | Suppression], Cli("--reason", help="Only deliveries that ended for this reason.")
    ] = (),
    limit: Limit = None,
    first: First = FIRST_BATCH,
    timeout_s: Timeout = _FIRST_BATCH_TIMEOUT_S,
    dry_run: DryRun = False,
    *,
    on_progress: OnProgress | None = None,
) -> Result:
    """Send dead deliveries again: a small batch first, and the rest only if that succeeds.

    Unclear and suppressed deliveries are left out unless they are named as a reason.
    """
    await _require_names(context, destination, selection)
    select = Controls(context.ledger).select
    wanted = reasons or [reason for reason in Reason if reason is not Reason.UNCLEAR]
    tickets = await select(destination, selection, [State.DEAD], wanted)
    if suppressions := [each for each in wanted if each not in list(Reason)]:
        only = None if "suppressed" in suppressions else suppressions
        tickets += await select(destination, selection, [State.SUPPRESSED], only)
    unclear = 0 if reasons else len(await select(destination, selection, [State.DEAD], [Reason.UNCLEAR]))
    note = f"Left out {unclear:,} unclear, which may have been delivered. Use `forebay resolve`, or --reason unclear."
    request = _Request(context, "replay", destination, selection, tickets[:limit])
    result = await (request.dry_run() if dry_run else request.start(first, timeout_s, on_progress))
    return _with_note(result, "skipped_unclear", unclear, note)


@operation(Role.OPERATOR, scoped=True)
async def replay_group(context: Context, group: DeadGroup, timeout_s: float) -> Result:
    """Replay a group of dead deliveries that the console has listed."""
    await _require_names(context, group.destination, selection := context.actor.scope(Selection()))
    request = _Request(context, "replay", group.destination, selection, await members_of(context, group))
    return await request.start(FIRST_BATCH, timeout_s)


@operation(Role.OPERATOR, scoped=True, route="POST /destinations/{name}/resend")
async def resend(
    context: Context,
    destination: Name,
    selection: Filters,
    delivered_before: Annotated[
        Time | None, Field(description="Only deliveries that were last delivered before this time.")
    ] = None,
    limit: Limit = None,
    first: First = FIRST_BATCH,
    timeout_s: Timeout = _FIRST_BATCH_TIMEOUT_S,
    dry_run: DryRun = False,
    *,
    on_progress: OnProgress | None = None,
) -> Result:
    """Send delivered submissions again, under new keys: a small batch first, and the rest if that succeeds.

    A CRM's record is corrected. Anything else, such as a mail, happens a second time. Deliveries that an unfinished
    resend has already sent are left out, unless their ids are given.
    """
    await _require_names(context, destination, selection)
    matching = await Controls(context.ledger).delivered(destination, selection, delivered_before)
    sent = set() if selection.ids else await BulkOperations(context.ledger).already_resent(destination)
    tickets = [each for each in matching if each.key not in sent]
    left_out = len(matching) - len(tickets)
    note = f"Left out {left_out:,} that an unfinished resend has already sent. To send those again, cancel it first."
    request = _Request(context, "resend", destination, selection, tickets, at_most=limit)
    result = await (request.dry_run() if dry_run else request.start(first, timeout_s, on_progress))
    return _with_note(result, "already_resent", left_out, note)


@operation(Role.OPERATOR, scoped=True)
async def resend_one(context: Context, destination: str, key: str) -> Result:
    """Resend a delivery only if `key` is still its current key, so that a second click sends nothing."""
    await _require_names(context, destination, selection := context.actor.scope(Selection(ids=[key])))
    found = await Controls(context.ledger).delivered(destination, selection, None)
    tickets = [each for each in found if each.key == key]
    return await _Request(context, "resend", destination, selection, tickets).start(first=0, timeout_s=0)


async def _require_names(context: Context, destination: str, selection: Selection) -> None:
    require_name("destination", destination, context.config.destinations)
    await require_forms(context.config, context.ledger, selection.forms)


def _with_note(result: Result, name: str, number: int, note: str) -> Result:
    """Add the number of deliveries that were left out and, unless it is 0, the reason."""
    summary = f"{result.summary()}\n{note}" if number else result.summary()
    return Result(result | {name: number}, summary, page=result.page)


class _Request:
    """The deliveries that an operator has selected."""

    def __init__(
        self,
        context: Context,
        kind: Kind,
        destination: str,
        selection: Selection,
        tickets: Sequence[Ticket],
        at_most: int | None = None,
    ) -> None:
        self._context = context
        self._tickets = tickets
        self._is_by_id = bool(selection.ids)
        self._matched = len(tickets[:at_most])
        self._operation = BulkOperation(
            kind,
            destination,
            selection.forms or selection.allowed_forms,
            context.actor.name,
            matched=len(tickets),
            first_batch=0,
            at_most=self._matched if at_most else None,
            check_first=context.config.destinations[destination].can_verify,
        )

    async def dry_run(self) -> Result:
        planned, keys = self._operation, [each.key for each in self._tickets[: min(_PREVIEWS, self._matched)]]
        previews = await previews_of(self._context, planned.destination, keys, is_resend=planned.kind == "resend")
        return Result(self._unstored() | {"requests": previews}, f"Would {planned.kind} {count(self._matched)}.")

    async def start(self, first: int, timeout_s: float, on_progress: OnProgress | None = None) -> Result:
        """Store the bulk operation, and wait until its trial batch has ended and the remaining deliveries are queued.

        `first` is the size of the trial batch. The wait ends early after `timeout_s`, or if the operation is held,
        stopped or cancelled. With `on_progress`, unless the wait timed out, keep waiting without a time limit until the
        operation has ended or needs an operator.
        """
        planned, ledger = self._operation, self._context.ledger
        if not self._tickets:
            return Result(self._unstored(), f"{bulk.so_far(planned)}.")
        planned.first_batch = first
        await BulkOperations(ledger).create(planned, self._tickets, is_by_id=self._is_by_id)
        now = await bulk.follow(ledger, planned.id, bulk.has_queued_all_it_may, timeout_s)
        if on_progress and bulk.has_queued_all_it_may(now):

            def has_ended(latest: BulkOperation) -> bool:
                on_progress(result_of(latest))
                return bulk.is_at_rest(latest)

            now = await bulk.follow(ledger, planned.id, has_ended, math.inf)
        result = result_of(now, await bulk.paused_integrations(self._context.config, ledger))
        return Result(result | self._counts(result["queued"]), result.summary(), page=result.page)

    def _unstored(self) -> dict[str, Any]:
        return bulk.report_of(self._operation) | {"id": None, "state": None, "is_on_trial": False} | self._counts(0)

    def _counts(self, queued: int) -> dict[str, Any]:
        return {"matched": self._matched, bulk.PAST[self._operation.kind]: queued, "requests": []}

"""Looking through what is held as possible spam, and releasing or discarding it."""

from forebay.ledger.reports.queries import Row
from forebay.ledger.submissions.quarantine import Quarantine
from forebay.ledger.submissions.selection import Selection
from forebay.operations.context import Context, Role, on_submissions, requires


@requires(Role.VIEWER)
async def held(
    context: Context, selection: Selection, reason: str | None = None, limit: int | None = None
) -> list[Row]:
    """Newest first."""
    return await Quarantine(context.ledger).held(selection, reason=reason, limit=limit)


@requires(Role.OPERATOR)
async def release(context: Context, selection: Selection, reason: str | None = None) -> int:
    """Those that are not named by their ids may be many, so they go in the bulk lane."""
    released = await on_submissions(context, "released").apply(
        await _oldest_first(context, selection, reason),
        lambda ledger, step: Quarantine(ledger).release(step, context.config.forms, bulk=selection.ids is None),
    )
    return len(released)


@requires(Role.OPERATOR)
async def discard(context: Context, selection: Selection, reason: str | None = None) -> int:
    discarded = await on_submissions(context, "discarded").apply(
        await _oldest_first(context, selection, reason), lambda ledger, step: Quarantine(ledger).discard(step)
    )
    return len(discarded)


async def _oldest_first(context: Context, selection: Selection, reason: str | None) -> list[str]:
    return [row["id"] for row in reversed(await held(context, selection, reason))]

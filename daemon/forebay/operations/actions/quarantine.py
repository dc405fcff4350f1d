"""Listing the submissions that are held as possible spam, and releasing or discarding them."""

from typing import Annotated

from pydantic import Field

from forebay.ledger.reports.queries import Row
from forebay.ledger.submissions.quarantine import Quarantine
from forebay.ledger.submissions.selection import Selection
from forebay.model.reports import QUARANTINE_REASONS
from forebay.operations.arguments import Filters, PageSize, Text
from forebay.operations.context import Audit, Context, Role, on_submissions
from forebay.operations.declaration import BadArguments, Cli, Listing, Result, operation
from forebay.operations.formatting import count
from forebay.operations.names import require_forms, require_name

WhyHeld = Annotated[Text | None, Field(description="Only those held for this reason."), Cli(choices=QUARANTINE_REASONS)]
Everything = Annotated[bool, Field(alias="all", description="Select every held submission that matches the filters.")]


@operation(
    Role.VIEWER,
    scoped=True,
    command="quarantine",
    listing=Listing("submissions", ("id", "form", "received_at", "reason"), "Nothing is in quarantine."),
)
async def held(context: Context, selection: Filters, reason: WhyHeld = None, limit: PageSize = 50) -> list[Row]:
    """List the newest submissions held as possible spam. `export --quarantined` shows their fields."""
    return await _newest_first(context, selection, reason, limit)


@operation(Role.OPERATOR, scoped=True, route="POST /quarantine/release", audit=Audit("released"))
async def release(
    context: Context, selection: Filters, reason: WhyHeld = None, everything: Everything = False
) -> Result:
    """Deliver quarantined submissions."""
    is_bulk = selection.ids is None  # a filter may match many submissions, which must not delay live leads
    released = await on_submissions(context).apply(
        await _chosen(context, selection, reason, everything),
        lambda ledger, chunk: Quarantine(ledger).release(chunk, context.config.forms, bulk=is_bulk),
    )
    return Result({"released": len(released)}, f"Released {count(len(released), 'submission', 'submissions')}.")


@operation(Role.OPERATOR, scoped=True, route="POST /quarantine/discard", audit=Audit("discarded"))
async def discard(
    context: Context, selection: Filters, reason: WhyHeld = None, everything: Everything = False
) -> Result:
    """Delete quarantined submissions and their files. This cannot be undone."""
    discarded = await on_submissions(context).apply(
        await _chosen(context, selection, reason, everything), lambda ledger, chunk: Quarantine(ledger).discard(chunk)
    )
    return Result({"discarded": len(discarded)}, f"Discarded {count(len(discarded), 'submission', 'submissions')}.")


async def _chosen(context: Context, selection: Selection, reason: str | None, everything: bool) -> list[str]:
    """The ids of the matching submissions, oldest first."""
    if selection == Selection() and not (reason or everything):
        raise BadArguments('Say which submissions: give a filter, or "all": true')
    return [row["id"] for row in reversed(await _newest_first(context, selection, reason, None))]


async def _newest_first(context: Context, selection: Selection, reason: str | None, limit: int | None) -> list[Row]:
    await require_forms(context.config, context.ledger, selection.forms)
    if reason:
        require_name("reason for quarantine", reason, QUARANTINE_REASONS)
    return await Quarantine(context.ledger).held(selection, reason=reason, limit=limit)

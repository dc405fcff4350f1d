"""List, repair or dismiss what a scheduled reconcile has found."""

from typing import Annotated, Any

from pydantic import Field

from forebay.connectors.base import Mismatch
from forebay.ledger.reports.reconciliation import Mismatches
from forebay.operations.actions.reconcile import repair
from forebay.operations.arguments import Ids, PageSize
from forebay.operations.context import Audit, Context, Role, on_deliveries
from forebay.operations.declaration import BadArguments, Cli, Listing, Result, operation
from forebay.operations.formatting import count

Chosen = Annotated[Ids | None, Field(description="Submission ids or delivery keys."), Cli(positional=True)]
Everything = Annotated[bool, Field(alias="all", description="Select every mismatch.")]


@operation(
    Role.VIEWER,
    command="mismatch list",
    route="GET /mismatches",
    operation_id="listMismatches",
    listing=Listing("mismatches", ("found_at", "destination", "kind", "id", "detail"), "There is no mismatch."),
)
async def mismatches(context: Context, limit: PageSize = 50) -> list[dict[str, Any]]:
    """List the mismatches that are not yet fixed or dismissed, newest first."""
    return await Mismatches(context.ledger).newest(limit=limit)


@operation(Role.OPERATOR, command="mismatch repair", route="POST /mismatches/repair")
async def repair_mismatches(context: Context, ids: Chosen = None, everything: Everything = False) -> Result:
    """Send the deliveries that are missing at their destinations again."""
    chosen = await _chosen(context, ids, everything)
    repaired = await repair(context, [each["key"] for each in chosen if each["kind"] == Mismatch.MISSING])
    return Result({"repaired": repaired}, f"Queued {count(repaired)} again.")


@operation(
    Role.OPERATOR,
    command="mismatch dismiss",
    route="POST /mismatches/dismiss",
    audit=Audit("dismissed", "the mismatch of {what}"),
)
async def dismiss_mismatches(context: Context, ids: Chosen = None, everything: Everything = False) -> Result:
    """Accept mismatches, such as records that were deleted on purpose. They are not checked or reported again."""
    keys = sorted({each["key"] for each in await _chosen(context, ids, everything)})
    dismissed = await on_deliveries(context).apply(keys, lambda ledger, chunk: Mismatches(ledger).dismiss(chunk))
    return Result({"dismissed": len(dismissed)}, f"Dismissed the mismatches of {count(len(dismissed))}.")


async def _chosen(context: Context, ids: Ids | None, everything: bool) -> list[dict[str, Any]]:
    if bool(ids) == everything:
        raise BadArguments("give either ids or all")
    return await Mismatches(context.ledger).newest(ids or None)

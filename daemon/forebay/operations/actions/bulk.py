"""List replays and resends, and continue or cancel one that has not finished."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from forebay.ledger.queue.bulk import BulkOperation, BulkOperations, BulkState
from forebay.model.errors import ForebayError
from forebay.operations import bulk
from forebay.operations.arguments import Id, PageSize
from forebay.operations.context import Actor, Audit, Context, NotFound, Role
from forebay.operations.declaration import Cli, Listing, Result, operation

FIRST_BATCH = 10

OperationId = Annotated[Id, Field(alias="id"), Cli(positional=True, metavar="ID")]
First = Annotated[
    int, Field(ge=0, le=10**9, description="How many deliveries to send and wait for before sending the rest.")
]

_COLUMNS = ("id", "kind", "destination", "began_at", "state", "matched", "queued", "left")


@operation(
    Role.VIEWER,
    scoped=True,
    command="bulk list",
    route="GET /bulk-operations",
    operation_id="listBulkOperations",
    listing=Listing("operations", _COLUMNS, "There has been no replay or resend of several deliveries."),
)
async def bulk_operations(context: Context, limit: PageSize = 50) -> list[dict[str, Any]]:
    """List replays and resends: the unfinished ones first, and then the newest."""
    store = BulkOperations(context.ledger)
    found = [*await store.unfinished(), *await store.recently_ended(limit)]
    paused = await bulk.paused_integrations(context.config, context.ledger)
    return [bulk.report_of(each, paused) for each in found if _may_see(context.actor, each)][:limit]


@operation(
    Role.VIEWER, scoped=True, command="bulk show", route="GET /bulk-operations/{id}", operation_id="showBulkOperation"
)
async def bulk_operation(context: Context, operation_id: OperationId) -> Result:
    """Show the progress of a replay or a resend."""
    return await _result(context, await _find(context, operation_id))


@operation(
    Role.OPERATOR,
    scoped=True,
    command="bulk continue",
    route="POST /bulk-operations/{id}/continue",
    operation_id="continueBulkOperation",
    audit=Audit("continued a {kind}", "at {destination}: {progress}"),
)
async def continue_bulk(context: Context, operation_id: OperationId, first: First = FIRST_BATCH) -> Result:
    """Send the rest of a replay or a resend that has stopped, or has reached its limit.

    If no first batch has succeeded yet, another small batch is tried first, unless its size is set to 0.
    """
    await _find(context, operation_id)
    async with context.transaction() as transaction, bulk.locked(transaction.ledger, operation_id) as (_, found):
        if found.ended_at or found.state is BulkState.CANCELLING:
            raise ForebayError(f"this {found.kind} is {found.state}, so it cannot be continued")
        if found.state is BulkState.STOPPED:
            found.first_batch, found.ended_before = first, found.ended.copy()
        elif not first:
            found.first_batch = 0
        found.state, found.stopped, found.at_most = BulkState.RUNNING, None, None
        await transaction.record(kind=found.kind, destination=found.destination, progress=bulk.so_far(found))
    return await _result(context, await bulk.advance(context.ledger, operation_id))


@operation(
    Role.OPERATOR,
    scoped=True,
    command="bulk cancel",
    route="POST /bulk-operations/{id}/cancel",
    operation_id="cancelBulkOperation",
    audit=Audit("cancelled a {kind}", "at {destination}"),
)
async def cancel_bulk(context: Context, operation_id: OperationId) -> Result:
    """Stop a replay or a resend. Deliveries that it has not sent yet return to their earlier state.

    A call in flight is not stopped.
    """
    await _find(context, operation_id)
    async with context.transaction() as transaction, bulk.locked(transaction.ledger, operation_id) as (_, found):
        if found.state is BulkState.FINISHED:
            raise ForebayError(f"this {found.kind} had already finished, so nothing was cancelled")
        if found.state not in (BulkState.CANCELLING, BulkState.CANCELLED):
            found.state, found.stopped = BulkState.CANCELLING, None
            await transaction.record(found.cancellation_id, kind=found.kind, destination=found.destination)
    return await _result(context, await bulk.advance(context.ledger, operation_id))


async def _result(context: Context, found: BulkOperation) -> Result:
    return result_of(found, await bulk.paused_integrations(context.config, context.ledger))


def result_of(found: BulkOperation, paused: Mapping[str, str] = {}) -> Result:
    report = bulk.report_of(found, paused)
    return Result(report, f"{report['progress']} {report['outlook']}".strip(), page=f"/bulk-operations/{found.id}")


async def _find(context: Context, operation_id: str) -> BulkOperation:
    found = await BulkOperations(context.ledger).get(operation_id)
    if not found or not _may_see(context.actor, found):
        raise NotFound(f"no replay or resend has the id {operation_id}")
    return found


def _may_see(actor: Actor, found: BulkOperation) -> bool:
    return actor.forms is None or (found.forms is not None and all(map(actor.sees, found.forms)))

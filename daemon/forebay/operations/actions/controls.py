"""Operations that pause an integration, and that cancel, resolve or backfill deliveries."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from forebay.ledger import Ledger
from forebay.ledger.cluster.leases import Cluster
from forebay.ledger.db.paging import in_steps
from forebay.ledger.queue.controls import Controls
from forebay.ledger.reports.queries import Reports
from forebay.ledger.submissions.selection import Selection
from forebay.model.deliveries import Ticket
from forebay.model.errors import ConfigError, ForebayError
from forebay.model.states import State
from forebay.operations.actions.history import DeadGroup, members_of
from forebay.operations.arguments import DryRun, Filters, Ids, Name, Text
from forebay.operations.context import Audit, Context, Role, on_deliveries
from forebay.operations.declaration import BadArguments, Cli, Result, operation
from forebay.operations.formatting import count
from forebay.operations.names import destinations_meant, require_forms, require_name
from forebay.operations.status.renames import require_no_sign_of_a_rename, require_settled_names

Decision = Literal["delivered", "resend", "cancelled"]

DeliveryIds = Annotated[Ids, Cli(positional=True, metavar="KEY...")]
WhichDestination = Annotated[
    Text | None, Field(description="The destination whose delivery is meant, if you give a submission's id.")
]

_POLL_S = 0.1
_CANCELLED = Audit("cancelled", "{what} at {destination}")


@operation(
    Role.OPERATOR,
    command="pause",
    route="POST /integrations/{name}/pause",
    button=True,
    audit=Audit("paused", "{integration}"),
)
async def pause_integration(context: Context, integration: Name) -> Result:
    """Stop calling an integration, and wait until no call is in flight.

    Submissions are still accepted, and their age still counts toward max_age.
    """
    confirmed = await _set_paused(context, integration, True)
    problem = "" if confirmed else f"the pause is stored, but the owner of {integration} has not confirmed it"
    return Result(
        {"paused": True, "confirmed": confirmed},
        f"Paused {integration}.{_concerns(context, integration)}",
        problem=problem,
    )


@operation(
    Role.OPERATOR,
    command="resume",
    route="POST /integrations/{name}/resume",
    button=True,
    audit=Audit("resumed", "{integration}"),
)
async def resume_integration(context: Context, integration: Name) -> Result:
    """Call an integration again: end its pause or its cooldown, and try any open breaker at once."""
    confirmed = await _set_paused(context, integration, False)
    summary = f"Resumed {integration}." if confirmed else f"Resumed {integration}, but its owner has not confirmed it."
    return Result({"paused": False, "confirmed": confirmed}, summary + _concerns(context, integration))


def _concerns(context: Context, integration: str) -> str:
    names = list(context.config.destinations_of(integration))
    return "" if names in ([], [integration]) else f" This concerns {', '.join(names)}."


async def _set_paused(context: Context, integration: str, paused: bool) -> bool:
    """Pause or resume an integration. Returns whether its owner, if it has one, confirmed the change in time."""
    require_name("integration", integration, context.config.integrations)
    async with context.transaction() as transaction:
        if await Cluster(transaction.ledger).set_paused(integration, paused):
            await transaction.record()
    with suppress(TimeoutError):
        async with asyncio.timeout(context.config.integrations[integration].visibility_s):
            while not await _is_in_effect(context.ledger, integration, paused):
                await asyncio.sleep(_POLL_S)
            return True
    return False


async def _is_in_effect(ledger: Ledger, integration: str, paused: bool) -> bool:
    [lease] = [each for each in await Reports(ledger).leases() if each["integration"] == integration]
    report = lease["report"]
    return not lease["owner"] or (report.get("halted") == paused and not (paused and report["in_flight"]))


@operation(Role.OPERATOR, scoped=True, command="cancel", route="POST /destinations/{name}/cancel", audit=_CANCELLED)
async def cancel(
    context: Context,
    selection: Filters,
    destination: Annotated[Text | None, Field(alias="name"), Cli(positional=True)] = None,
    everything: Annotated[bool, Field(alias="all", description="Cancel the destination's whole backlog.")] = False,
    state: Annotated[
        Literal["pending", "dead"],
        Cli("--dead", flag_value="dead", help="Cancel dead deliveries instead of pending ones."),
    ] = "pending",
    dry_run: DryRun = False,
) -> Result:
    """Withdraw pending or dead deliveries, to one destination or to all. This cannot be undone.

    Opt-outs are not cancelled unless their ids are given. A call in flight is not stopped.
    """
    if selection == Selection() and not (everything and destination):
        raise BadArguments('Say which deliveries: give a filter, or a destination with --all ("all": true in the API)')
    await require_forms(context.config, context.ledger, selection.forms)
    names = await destinations_meant(context.config, context.ledger, destination)
    tickets = {name: await Controls(context.ledger).select(name, selection, [State(state)]) for name in names}
    return await _cancel(context, tickets, named=bool(selection.ids), dry_run=dry_run)


@operation(Role.OPERATOR, scoped=True, audit=_CANCELLED)
async def cancel_group(context: Context, group: DeadGroup) -> Result:
    """Cancel a group of dead deliveries that the console has listed."""
    return await _cancel(context, {group.destination: await members_of(context, group)}, named=False, dry_run=False)


async def _cancel(context: Context, by_destination: dict[str, list[Ticket]], *, named: bool, dry_run: bool) -> Result:
    cancelled = opt_outs_left = 0
    for destination, tickets in by_destination.items():
        left = 0 if named else sum([await Controls(context.ledger).count_opt_outs(each) for each in in_steps(tickets)])
        opt_outs_left += left
        if dry_run:
            cancelled += len(tickets) - left
        else:
            change = on_deliveries(context, destination=destination)
            await change.apply(tickets, lambda ledger, chunk: Controls(ledger).cancel(chunk, named=named))
            cancelled += change.total
    summary = f"{'Would cancel' if dry_run else 'Cancelled'} {count(cancelled)}."
    if opt_outs_left:
        opt_outs = count(opt_outs_left, "opt-out", "opt-outs")
        summary += f" {'Would leave' if dry_run else 'Left'} {opt_outs}: an opt-out is cancelled only by its own id."
    return Result({"cancelled": cancelled, "opt_outs_left": opt_outs_left, "dry_run": dry_run}, summary)


@operation(Role.OPERATOR, scoped=True, route="POST /deliveries/resolve", audit=Audit("resolved as {decision}"))
async def resolve(
    context: Context,
    ids: DeliveryIds,
    decision: Annotated[
        Decision,
        Field(description="Use delivered if the destination has it, resend if it does not, or cancelled to drop it."),
        Cli("--as", required=False),
    ],
    destination: WhichDestination = None,
    record_id: Annotated[
        Text | None, Field(description="The id of one delivered record, which templates read as results.NAME.id.")
    ] = None,
) -> Result:
    """Decide on dead deliveries by hand, such as those held as unclear.

    A record's id can also be added to a delivery that has already been resolved as delivered.
    """
    if record_id and (decision != "delivered" or len(ids) > 1):
        raise BadArguments("A record's id can be given only for one delivery that is resolved as delivered")
    tickets, controls = [], Controls(context.ledger)
    for each in ids:
        selection = context.actor.scope(Selection(ids=[each]))
        found = await controls.select(destination, selection, [State.DEAD])
        if record_id and not found:
            delivered = await controls.select(destination, selection, [State.DELIVERED])
            marked = await controls.marked_by_hand(delivered)
            found = [ticket for ticket in delivered if ticket.key in marked]
        match found:
            case []:
                raise ForebayError(f"{each} names no dead delivery; nothing was changed")
            case [ticket]:
                tickets.append(ticket)
            case _:
                raise ConfigError(f"{each} is dead at several destinations; give a delivery's key, or --destination")

    async def decide(ledger: Ledger, chunk: Sequence[Ticket]) -> list[str]:
        match decision:
            case "delivered":
                if record_id:  # marking a delivery anew makes the deliveries that wait for its id look again
                    await Controls(ledger).unmark_delivered([each.key for each in chunk])
                return await Controls(ledger).mark_delivered(chunk, record_id)
            case "resend":
                return await Controls(ledger).replay(chunk, unclear_too=True, check_first=False)
            case "cancelled":
                return await Controls(ledger).cancel(chunk, named=True)

    resolved = len(await on_deliveries(context).apply(tickets, decide))
    return Result({"resolved": resolved}, f"Resolved {count(resolved)} as {decision}.")


@operation(Role.OPERATOR, scoped=True, route="POST /deliveries/unresolve", audit=Audit("unresolved"))
async def unresolve(context: Context, ids: DeliveryIds, destination: WhichDestination = None) -> Result:
    """Undo marking deliveries as delivered. They are dead again, with their earlier reasons."""
    keys = []
    for each in ids:
        delivered = await Controls(context.ledger).select(
            destination, context.actor.scope(Selection(ids=[each])), [State.DELIVERED]
        )
        match await Controls(context.ledger).marked_by_hand(delivered):
            case []:
                raise ForebayError(f"{each} names no delivery that was marked as delivered; nothing was changed")
            case [key]:
                keys.append(key)
            case _:
                raise ConfigError(f"{each} was marked at several destinations; give a delivery's key, or --destination")
    undone = await on_deliveries(context).apply(keys, lambda ledger, chunk: Controls(ledger).unmark_delivered(chunk))
    return Result({"unresolved": len(undone)}, f"Dead again: {count(len(undone))}.")


@operation(
    Role.OPERATOR,
    scoped=True,
    route="POST /destinations/{name}/backfill",
    audit=Audit("backfilled", "{what} at {destination}"),
)
async def backfill(
    context: Context,
    destination: Name,
    selection: Filters,
    dry_run: DryRun = False,
    even_if_renamed: Annotated[
        bool, Field(description="Continue even if the destination looks like a renamed one."), Cli("--yes")
    ] = False,
) -> Result:
    """Deliver stored submissions to a newly added destination. Running it twice creates no duplicates."""
    require_name("destination", destination, context.config.destinations)
    forms = [name for name, form in context.config.forms.items() if destination in form.destinations]
    if not forms:
        raise ConfigError(f'no form lists the destination "{destination}"')
    for name in selection.forms or ():
        require_name(f"form for {destination} named", name, forms)
    await require_settled_names(context.ledger)
    pages = partial(Controls(context.ledger).lacking, destination, replace(selection, forms=selection.forms or forms))
    if dry_run:
        number = sum([len(ids) async for ids in pages()])
        return Result({"queued": number, "dry_run": True}, f"Would queue {count(number)} to {destination}.")
    if not even_if_renamed:
        gone = set(await destinations_meant(context.config, context.ledger, None)) - context.config.destinations.keys()
        await require_no_sign_of_a_rename(context.ledger, destination, gone, pages())
    change = on_deliveries(context)
    async for ids in pages():
        await change.apply(ids, lambda ledger, chunk: Controls(ledger).backfill(destination, chunk))
    return Result({"queued": change.total, "dry_run": False}, f"Queued {count(change.total)} to {destination}.")

"""Pausing, cancelling, resolving by hand and backfilling."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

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
from forebay.operations.context import Context, Role, on_deliveries, requires
from forebay.operations.formatting import count
from forebay.operations.names import destinations_meant, require_name
from forebay.operations.status.renames import require_no_sign_of_a_rename, require_settled_names

Decision = Literal["delivered", "resend", "cancelled"]

_POLL_S = 0.1


@dataclass
class Cancelled:
    deliveries: int = 0
    opt_outs_left: int = 0

    def summary(self, *, dry_run: bool = False) -> str:
        text = f"{'Would cancel' if dry_run else 'Cancelled'} {count(self.deliveries)}."
        if self.opt_outs_left:
            left = count(self.opt_outs_left, "opt-out", "opt-outs")
            text += f" {'Would leave' if dry_run else 'Left'} {left}: an opt-out is cancelled only by its own id."
        return text


@requires(Role.OPERATOR)
async def set_paused(context: Context, integration: str, paused: bool) -> bool:
    """Returns whether the integration's owner, if it has one, has confirmed it with no call in flight."""
    require_name("integration", integration, context.config.integrations)
    async with context.transaction() as transaction:
        if await Cluster(transaction.ledger).set_paused(integration, paused):
            await transaction.audit("paused" if paused else "resumed", integration)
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


@requires(Role.OPERATOR)
async def cancel(
    context: Context, destination: str | None, selection: Selection, state: State, *, dry_run: bool = False
) -> Cancelled:
    """A delivery whose call is in flight cannot be cancelled."""
    result = Cancelled()
    for name in await destinations_meant(context.config, context.ledger, destination):
        tickets = await Controls(context.ledger).select(name, selection, [state])
        part = await _cancel(context, name, tickets, named=bool(selection.ids), dry_run=dry_run)
        result.deliveries += part.deliveries
        result.opt_outs_left += part.opt_outs_left
    return result


@requires(Role.OPERATOR)
async def cancel_group(context: Context, group: DeadGroup) -> Cancelled:
    return await _cancel(context, group.destination, await members_of(context, group), named=False, dry_run=False)


async def _cancel(
    context: Context, destination: str, tickets: Sequence[Ticket], *, named: bool, dry_run: bool
) -> Cancelled:
    left = 0 if named else sum([await Controls(context.ledger).count_opt_outs(step) for step in in_steps(tickets)])
    if dry_run:
        return Cancelled(len(tickets) - left, left)
    keys = await on_deliveries(context, "cancelled", destination).apply(
        tickets, lambda ledger, step: Controls(ledger).cancel(step, named=named)
    )
    return Cancelled(len(keys), left)


@requires(Role.OPERATOR)
async def resolve(context: Context, ids: Sequence[str], destination: str | None, decision: Decision) -> int:
    """Record what a person has found out, or decided, about dead deliveries."""
    tickets = []
    for each in ids:
        match await Controls(context.ledger).select(destination, Selection(ids=[each]), [State.DEAD]):
            case []:
                raise ForebayError(f"{each} names no dead delivery; nothing was changed")
            case [ticket]:
                tickets.append(ticket)
            case _:
                raise ConfigError(f"{each} is dead at several destinations; give a delivery's key, or --destination")

    async def decide(ledger: Ledger, step: Sequence[Ticket]) -> list[str]:
        match decision:
            case "delivered":
                return await Controls(ledger).mark_delivered(step)
            case "resend":
                return await Controls(ledger).replay(step, unclear_too=True, check_first=False)
            case "cancelled":
                return await Controls(ledger).cancel(step, named=True)

    return len(await on_deliveries(context, f"resolved as {decision}").apply(tickets, decide))


@requires(Role.OPERATOR)
async def backfill(
    context: Context, destination: str, selection: Selection, *, dry_run: bool = False, even_if_renamed: bool = False
) -> int:
    """Deliver stored submissions to a destination that was added to their form after they came.

    Raises `LooksRenamed` if some went to a destination that is gone, unless this is a dry run or `even_if_renamed`.
    """
    require_name("destination", destination, context.config.destinations)
    forms = [name for name, form in context.config.forms.items() if destination in form.destinations]
    if not forms:
        raise ConfigError(f'no form lists the destination "{destination}"')
    for name in selection.forms or ():
        require_name(f"form for {destination} named", name, forms)
    await require_settled_names(context.config, context.ledger)
    pages = partial(Controls(context.ledger).lacking, destination, replace(selection, forms=selection.forms or forms))
    if dry_run:
        return sum([len(ids) async for ids in pages()])
    if not even_if_renamed:
        gone = set(await destinations_meant(context.config, context.ledger, None)) - context.config.destinations.keys()
        await require_no_sign_of_a_rename(context.ledger, destination, gone, pages())
    steps = on_deliveries(context, "backfilled", destination)
    async for ids in pages():
        await steps.apply(ids, lambda ledger, step: Controls(ledger).backfill(destination, step))
    return steps.total

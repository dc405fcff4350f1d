"""Listing schedules, running one now, and pausing one."""

import asyncio

from forebay.ledger.cluster.schedules import Ticks
from forebay.ledger.reports.queries import Reports, Row
from forebay.model.errors import ForebayError
from forebay.operations.context import Context, Role, requires
from forebay.operations.names import require_name

_POLL_S = 0.1


@requires(Role.VIEWER)
async def schedules(context: Context) -> dict[str, Row]:
    found = {}
    for name, schedule in context.config.schedules.items():
        state = await Ticks(context.ledger).look(name)
        found[name] = {
            "form": schedule.form,
            "paused": state.paused,
            "next_tick": None if state.paused else schedule.next_tick(state.done_until),
            "last_tick": state.last_tick,
            "last_batch_id": state.last_batch_id,
            "failure": state.failure,
        }
    return found


@requires(Role.OPERATOR)
async def set_schedule_paused(context: Context, name: str, paused: bool) -> None:
    await _enrol(context, name)
    async with context.transaction() as transaction:
        ticks = Ticks(transaction.ledger)
        if await (ticks.pause(name) if paused else ticks.resume(name)):
            await transaction.audit("paused" if paused else "resumed", f"schedule {name}")


@requires(Role.OPERATOR)
async def run_schedule(context: Context, name: str) -> str | None:
    """Has an instance run it, even if it is paused, and waits for that. Returns the batch's id, if it made one."""
    await _enrol(context, name)
    await _require_an_instance(context, name, "nothing was done")
    async with context.transaction() as transaction:
        requested_at = await Ticks(transaction.ledger).request(name)
        await transaction.audit("ran", f"schedule {name}")
    while (state := await Ticks(context.ledger).look(name)).done_until < requested_at:
        if state.failure:
            raise ForebayError(f"{name} failed: {state.failure}. It is tried again until it works, or is paused.")
        if not state.requested_at:
            raise ForebayError(f"{name} was paused before it had run")
        await _require_an_instance(context, name, "it runs when one starts")
        await asyncio.sleep(_POLL_S)
    return state.last_batch_id


async def _enrol(context: Context, name: str) -> None:
    """No instance may have known it yet."""
    require_name("schedule", name, context.config.schedules)
    await Ticks(context.ledger).look(name)


async def _require_an_instance(context: Context, name: str, consequence: str) -> None:
    if not any(f"schedules.{name}" in each["digests"] for each in await Reports(context.ledger).instances()):
        raise ForebayError(f"no running instance has the schedule {name}; {consequence}")

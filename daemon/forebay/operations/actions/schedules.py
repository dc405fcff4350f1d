"""List schedules, run one now, or pause one."""

import asyncio
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from forebay.ledger.cluster.schedules import ScheduleState, Ticks
from forebay.ledger.reports.queries import Reports
from forebay.model.errors import ForebayError
from forebay.model.local_time import zone
from forebay.operations.arguments import Name
from forebay.operations.context import Audit, Context, Role
from forebay.operations.declaration import Result, Table, operation
from forebay.operations.names import require_name

_POLL_S = 0.1


@operation(Role.VIEWER, scoped=True, command="schedule list", route="GET /schedules", operation_id="listSchedules")
async def schedules(context: Context) -> Result:
    """Show each schedule's next tick and last run."""
    found, rows = {}, []
    for name, schedule in context.config.schedules.items():
        if not context.actor.sees(schedule.form or ""):
            continue
        state = await Ticks(context.ledger).look(name)
        next_tick = None if state.paused else schedule.next_tick(state.done_until)
        found[name] = {
            "form": schedule.form,
            "paused": state.paused,
            "next_tick": next_tick,
            "last_tick": state.last_tick,
            "last_batch_id": state.last_batch_id,
            "last_items": state.last_intake and _items(state.last_intake),
            "last_outcome": (outcome := _outcome(state)),
            "failure": state.failure,
        }
        last = _local(state.last_tick), outcome, state.last_batch_id
        rows.append([name, _local(next_tick) or "paused", *last, state.failure])
    return Result(found, table=Table(["schedule", "next", "last", "items", "batch", "failing"], rows))


def _items(intake: Mapping[str, Any]) -> dict[str, int]:
    return {"received": intake["received"], "skipped": intake["duplicates"], "rejected": intake["rejected"]}


def _outcome(state: ScheduleState) -> str | None:
    """What became of the last run's items, such as "2 submitted, 1 skipped". None if that is not known."""
    if not state.last_intake:
        return "no items" if state.last_tick and not state.last_batch_id else None
    counts = zip(_items(state.last_intake).values(), ("submitted", "skipped", "rejected"), strict=True)
    return ", ".join(f"{number:,} {fate}" for number, fate in counts if number) or "no items"


def _local(at: datetime | None) -> str | None:
    return f"{at.astimezone(zone()):%Y-%m-%d %H:%M:%S %Z}" if at else None


@operation(
    Role.OPERATOR,
    scoped=True,
    command="schedule pause",
    route="POST /schedules/{name}/pause",
    button=True,
    audit=Audit("paused", "schedule {name}"),
)
async def pause_schedule(context: Context, name: Name) -> Result:
    """Skip a schedule's ticks. Items that it has already submitted are still delivered."""
    await _enrol(context, name)
    async with context.transaction() as transaction:
        if await Ticks(transaction.ledger).pause(name):
            await transaction.record()
    return Result({"paused": True}, f"Paused {name}.")


@operation(
    Role.OPERATOR,
    scoped=True,
    command="schedule resume",
    route="POST /schedules/{name}/resume",
    button=True,
    audit=Audit("resumed", "schedule {name}"),
)
async def resume_schedule(context: Context, name: Name) -> Result:
    """Run a paused schedule again, from its next tick."""
    await _enrol(context, name)
    async with context.transaction() as transaction:
        if await Ticks(transaction.ledger).resume(name):
            await transaction.record()
    return Result({"paused": False}, f"Resumed {name}.")


@operation(
    Role.OPERATOR,
    scoped=True,
    command="schedule run",
    route="POST /schedules/{name}/run",
    button=True,
    audit=Audit("ran", "schedule {name}"),
)
async def run_schedule(context: Context, name: Name) -> Result:
    """Run a schedule now, even if it is paused, and wait until its items are stored."""
    await _enrol(context, name)
    await _require_an_instance(context, name, "nothing was done")
    async with context.transaction() as transaction:
        requested_at = await Ticks(transaction.ledger).request(name)
        await transaction.record()
    while (state := await Ticks(context.ledger).look(name)).done_until < requested_at:
        if state.failure:
            raise ForebayError(f"{name} failed: {state.failure}. It is tried again until it works, or is paused.")
        if not state.requested_at:
            raise ForebayError(f"{name} was paused before it had run")
        await _require_an_instance(context, name, "it runs when one starts")
        await asyncio.sleep(_POLL_S)
    if not (batch_id := state.last_batch_id) or not state.last_intake:
        return Result({"batch_id": None, "received": 0, "skipped": 0, "rejected": 0}, f"Ran {name}: no items.")
    items = _items(state.last_intake)
    if items["received"] or not any(items.values()):
        summary = f"Ran {name}: batch {batch_id}, with {_outcome(state)}."
    else:
        summary = f"{name} submitted nothing: {_outcome(state)}."
    if items["skipped"]:
        summary += " An item is skipped while its earlier delivery is pending, or is held as unclear."
    if items["rejected"]:
        summary += f" The first rejection: {state.last_intake['failures'][0]['error']}"
    is_partial = bool(items["skipped"] or items["rejected"])
    return Result({"batch_id": batch_id, **items}, summary, page=f"/batches/{batch_id}", is_partial=is_partial)


async def _enrol(context: Context, name: str) -> None:
    """Creates the schedule's row, in case no instance has done so yet."""
    require_name("schedule", name, context.config.schedules)
    context.actor.require_form(context.config.schedules[name].form or "")
    await Ticks(context.ledger).look(name)


async def _require_an_instance(context: Context, name: str, consequence: str) -> None:
    if not any(f"schedules.{name}" in each["digests"] for each in await Reports(context.ledger).instances()):
        raise ForebayError(f"no running instance has the schedule {name}; {consequence}")

"""Carries out stored replays and resends: a small trial batch first, and the rest only if that batch is delivered.

Each step is one transaction that holds the operation's lock, so any instance or command may take the next step, and
may be stopped at any point. Every instance does so periodically. A caller that waits for an operation does so too,
which makes the operation prompt, and lets a command queue deliveries while no instance runs.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.queue.bulk import BulkOperation, BulkOperations, BulkState
from forebay.ledger.reports.access import add_to_audit_entry, write_audit_entry
from forebay.ledger.reports.queries import Reports
from forebay.model.errors import ForebayError
from forebay.model.states import State
from forebay.operations.formatting import count

PAST = {"replay": "replayed", "resend": "resent"}

_POLL_S = 0.1
# Counting reads each of an operation's items. So after a count, rest for this many times as long as the count took.
_REST = 10
# An operation that waits for an operator is only checked for items that have become stale.
_IDLE_REST, _IDLE_POLL_S = 100, 2


async def advance_due(ledger: Ledger) -> None:
    for operation_id in await BulkOperations(ledger).due():
        await advance(ledger, operation_id)


async def follow(
    ledger: Ledger, operation_id: str, until: Callable[[BulkOperation], bool], timeout_s: float
) -> BulkOperation:
    """Advance an operation until the condition holds or the time is up, and return the operation as it then is."""
    deadline, store = time.monotonic() + timeout_s, BulkOperations(ledger)
    operation = await advance(ledger, operation_id)
    while not until(operation) and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_S)
        is_due = operation_id in await store.due()
        operation = await advance(ledger, operation_id) if is_due else _existing(await store.get(operation_id))
    return operation


def has_queued_all_it_may(operation: BulkOperation) -> bool:
    return operation.state is not BulkState.RUNNING or not (operation.unqueued or operation.first_batch)


def is_at_rest(operation: BulkOperation) -> bool:
    """Whether nothing more will happen without an operator."""
    is_idle = operation.state in (BulkState.HELD, BulkState.STOPPED) and not operation.in_flight
    return is_idle or operation.ended_at is not None


async def advance(ledger: Ledger, operation_id: str) -> BulkOperation:
    """Do everything that the operation can do now."""
    await _withdraw_if_cancelled(ledger, operation_id)
    began = time.monotonic()
    await _count(ledger, operation_id)
    counting_s, has_more = time.monotonic() - began, True
    while has_more:
        async with locked(ledger, operation_id) as (transaction, operation):
            has_more = await _step(transaction, operation)
    if not operation.ended_at:
        rest, least_s = (_IDLE_REST, _IDLE_POLL_S) if is_at_rest(operation) else (_REST, _POLL_S)
        await BulkOperations(ledger).check_again_in(operation_id, max(least_s, rest * counting_s))
    return operation


@asynccontextmanager
async def locked(ledger: Ledger, operation_id: str) -> AsyncIterator[tuple[Ledger, BulkOperation]]:
    """Open a transaction that locks the operation, and saves any change to the operation at its end."""
    async with ledger.transaction() as transaction:
        store = BulkOperations(transaction)
        operation = _existing(await store.lock(operation_id))
        before = repr(operation)
        yield transaction, operation
        if repr(operation) != before:
            await store.save(operation)


def _existing(operation: BulkOperation | None) -> BulkOperation:
    if operation is None:
        raise ForebayError("the bulk operation is no longer in the database")
    return operation


async def _withdraw_if_cancelled(ledger: Ledger, operation_id: str) -> None:
    after: int | None = 0
    while after is not None:
        async with locked(ledger, operation_id) as (transaction, operation):
            if operation.state is not BulkState.CANCELLING:
                return
            after, ids = await BulkOperations(transaction).withdraw(operation, after)
            await add_to_audit_entry(transaction, operation.cancellation_id, ids)


async def _count(ledger: Ledger, operation_id: str) -> None:
    after: int | None = 0
    while after is not None:
        async with locked(ledger, operation_id) as (transaction, operation):
            after = await BulkOperations(transaction).count_ended(operation, after)
    # Stale items are skipped when their turn comes. But an idle operation should finish if all its items are stale.
    after = 0 if operation.state in (BulkState.HELD, BulkState.STOPPED) else None
    while after is not None:
        async with locked(ledger, operation_id) as (transaction, operation):
            after = await BulkOperations(transaction).skip_stale(operation, after)


async def _step(ledger: Ledger, operation: BulkOperation) -> bool:
    """Take the operation's next step, if it has one. Returns whether another step may follow at once."""
    is_cancelled = operation.state is BulkState.CANCELLING
    if operation.ended_at:
        return False
    if not operation.in_flight and (is_cancelled or not operation.unqueued):
        if not await BulkOperations(ledger).drop_items(operation):
            return True
        operation.state = BulkState.CANCELLED if is_cancelled else BulkState.FINISHED
        operation.ended_at, operation.stopped = datetime.now(UTC), None
        return False
    if operation.state is not BulkState.RUNNING:
        return False
    if operation.first_batch:
        if operation.in_flight:
            return False
        trial = operation.ended - operation.ended_before
        if trial[State.DEAD]:
            died = "died again" if operation.kind == "replay" else "died"
            await _stop(ledger, operation, f"some of the first batch {died}; see `forebay dead`")
            return False
        if trial[State.DELIVERED]:
            operation.first_batch = 0
        elif trial[State.CANCELLED]:
            await _stop(ledger, operation, "the first batch was cancelled")
            return False
    if not operation.unqueued:
        return False
    allowed = operation.unqueued if operation.at_most is None else operation.at_most - operation.queued
    if allowed <= 0:
        operation.state = BulkState.HELD
        return False
    number = min(operation.first_batch or allowed, allowed)
    if keys := await BulkOperations(ledger).queue(operation, number):
        subject = f"{keys[0] if operation.queued == 1 else count(operation.queued)} at {operation.destination}"
        await write_audit_entry(ledger, operation.actor, PAST[operation.kind], subject, operation.id, keys)
        # If the whole batch is suppressed again, the API has not been tried, so a batch of twice the size follows.
        operation.first_batch = min(2 * operation.first_batch, operation.matched)
    return True


async def _stop(ledger: Ledger, operation: BulkOperation, why: str) -> None:
    operation.state, operation.stopped = BulkState.STOPPED, why
    subject = f"at {operation.destination}: {so_far(operation)}. Stopped: {operation.stopped}"
    await write_audit_entry(ledger, operation.actor, f"stopped a {operation.kind}", subject)


def so_far(operation: BulkOperation) -> str:
    sent = operation.queued - operation.withdrawn
    return f"{PAST[operation.kind].capitalize()} {sent:,} of {count(operation.matched)}"


async def paused_integrations(config: Config, ledger: Ledger) -> dict[str, str]:
    """Return destination -> its integration, for the destinations whose integration is paused."""
    paused = {each["integration"] for each in await Reports(ledger).leases() if each["paused"]}
    return {name: each.integration for name, each in config.destinations.items() if each.integration in paused}


def report_of(operation: BulkOperation, paused: Mapping[str, str] = {}) -> dict[str, Any]:
    """An operation as the API and the console show it. `progress` and `outlook` are sentences for people."""
    states = +operation.ended + Counter({str(State.PENDING): operation.in_flight})
    counts = ", ".join(f"{number:,} {state}" for state, number in states.items())
    shown = ("id", "kind", "destination", "actor", "began_at", "ended_at", "state", "stopped", "matched", "skipped")
    return {name: getattr(operation, name) for name in (*shown, "withdrawn", "not_written")} | {
        "queued": operation.queued - operation.withdrawn,
        "left": operation.unqueued + operation.withdrawn,
        "states": states,
        "is_on_trial": not has_queued_all_it_may(operation),
        "progress": f"{so_far(operation)}{f': {counts}' if counts else ''}.",
        "outlook": " ".join(_outlook(operation, paused.get(operation.destination))),
    }


def _outlook(operation: BulkOperation, paused_integration: str | None) -> Iterator[str]:
    left = operation.unqueued + operation.withdrawn
    match operation.state:
        case BulkState.RUNNING if operation.first_batch and operation.unqueued:
            is_limited = operation.at_most is not None and operation.at_most <= operation.queued
            fate = "wait until you continue" if is_limited else "follow if that batch is delivered"
            yield f"The first batch has not ended yet. The other {left:,} {fate}."
        case BulkState.HELD:
            yield f"The other {left:,} wait until you continue."
        case BulkState.STOPPED:
            yield f"Stopped: {operation.stopped}."
        case BulkState.CANCELLING | BulkState.CANCELLED:
            yield f"Cancelled: {count(left)} will not be {PAST[operation.kind]}."
            if operation.in_flight:
                yield f"Waiting for {count(operation.in_flight)} whose call had begun."
    if paused_integration and operation.in_flight:
        yield f"{paused_integration} is paused, so nothing is sent until it is resumed."
    if operation.skipped:
        yield f"Another action dealt with {count(operation.skipped)} first."
    if operation.not_written:
        yield f"For {count(operation.not_written)}, {operation.destination} kept some or all of its own values."

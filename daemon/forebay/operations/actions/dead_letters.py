"""Dead deliveries in groups, with their senders and their destinations' replies."""

from collections import defaultdict
from typing import NamedTuple

from forebay.ledger.reports.queries import Row
from forebay.operations.actions.history import dead
from forebay.operations.actions.inbox import add_gists
from forebay.operations.context import Audit, Context, Role
from forebay.operations.declaration import operation
from forebay.operations.objections import with_objections

MOST_READ = 1000  # each may cost a disk read, and its reply must be decrypted and parsed

_MOST_GROUPS = 25
_ROWS_IN_ALL, _MOST_ROWS = 150, 50


class Group(NamedTuple):
    destination: str
    reason: str
    cause: str
    objection: str
    size: int
    newest: list[Row]


class DeadLetters(NamedTuple):
    groups: list[Group]  # the largest first
    left_out: int  # deliveries in further groups
    is_cut: bool  # whether there are older dead deliveries than those that were read


@operation(Role.VIEWER, scoped=True, audit=Audit("read dead letters"))
async def dead_letters(context: Context, destination: str | None) -> DeadLetters:
    """Group the newest dead deliveries. For a reader, each listed one has its sender and its last `exchange`."""
    rows, may_read = await dead(context, destination, None, MOST_READ), context.actor.may(Role.READER)
    alike = defaultdict(list)
    async for row, objection, exchange in with_objections(context.ledger, rows):
        key = row["destination"], row["reason"], row["cause"] or "", objection
        alike[key].append(row | {"exchange": exchange if may_read else {}})
    largest = sorted(alike, key=lambda key: -len(alike[key]))[:_MOST_GROUPS]
    listed = min(_MOST_ROWS, _ROWS_IN_ALL // max(len(largest), 1))
    groups = [Group(*key, len(alike[key]), alike[key][:listed]) for key in largest]
    if may_read:
        await add_gists(context, [row for group in groups for row in group.newest], "submission_id")
    return DeadLetters(groups, len(rows) - sum(each.size for each in groups), len(rows) == MOST_READ)

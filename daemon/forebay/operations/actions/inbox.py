"""Listing the newest submissions, with their deliveries' states."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from forebay.ledger.reports.inbox import Inbox
from forebay.ledger.reports.queries import Reports, Row
from forebay.ledger.submissions.archive import Archive
from forebay.model.errors import ConfigError
from forebay.model.ids import time_of
from forebay.model.reports import STATES, InboxFilter
from forebay.operations.arguments import LONGEST_PAGE, Id, PageSize, Text, Time
from forebay.operations.context import Audit, Context, Role
from forebay.operations.declaration import BuiltFrom, operation
from forebay.operations.formatting import count
from forebay.operations.names import require_name
from forebay.operations.status.report import internal_forms, known_destinations


@dataclass
class InboxPage:
    submissions: list[Row]  # newest first
    next: str | None  # the `before` of the next page; None at the end
    searched_to: datetime | None  # if time ran out before the page was full, the oldest time that was searched


def _inbox_filter(
    form: Text | None = None,
    destination: Text | None = None,
    state: Annotated[Text | None, Field(description="A delivery's state, or quarantined.")] = None,
    reason: Annotated[Text | None, Field(description="Why the submission is quarantined.")] = None,
    batch_id: Id | None = None,
    since: Time | None = None,
    until: Time | None = None,
) -> InboxFilter:
    return InboxFilter(form, destination, state, reason, batch_id, since, until)


@operation(Role.VIEWER, route="GET /submissions", operation_id="listSubmissions", audit=Audit("listed senders"))
async def inbox(
    context: Context,
    wanted: Annotated[InboxFilter, BuiltFrom(_inbox_filter)],
    before: Annotated[Id | None, Field(description="The previous page's `next`.")] = None,
    limit: PageSize = 50,
    reveal: Annotated[
        bool, Field(description="Adds each `sender` and honeypot value (`trap`). Needs a reader, and is audited.")
    ] = False,
) -> InboxPage:
    """List submissions, newest first. The quarantine is state=quarantined."""
    if reveal:
        context.require(Role.READER)
    totals = await Reports(context.ledger).totals()
    forms = {*context.config.forms, *(name for name, counter in totals if counter == "received")}
    for kind, name, known in (
        ("form", wanted.form, forms),
        ("destination", wanted.destination, known_destinations(context.config, totals)),
        ("state", wanted.state, STATES),
    ):
        if name is not None:
            require_name(kind, name, known)
    if not 1 <= limit <= LONGEST_PAGE:
        raise ConfigError(f"a page holds from 1 to {LONGEST_PAGE} submissions")
    # Opt-outs, and webhook notifications that hold only a lead's id, are not leads. Hide them, unless a filter could be
    # looking for them.
    hidden = [] if wanted.form or wanted.destination or wanted.state else internal_forms(context.config, totals)
    rows, cursor = await Inbox(context.ledger, totals).find(wanted, hidden, before, limit)
    if reveal:
        await _add_senders(context, rows)
    searched_to = datetime.fromtimestamp(time_of(cursor), UTC) if cursor and len(rows) < limit else None
    return InboxPage(rows, cursor, searched_to)


async def _add_senders(context: Context, rows: list[Row]) -> None:
    stored = await Archive(context.ledger).several([row["id"] for row in rows])
    for row in rows:
        one = stored.get(row["id"])
        row |= {"sender": one and (one.email or one.phone), "trap": one and one.trap}
    if shown := [row["id"] for row in rows if row["sender"] or row["trap"]]:
        # The entry lists every id, so that searching the audit log for a submission finds everyone who saw its sender.
        await context.record(what=f"{count(len(shown), 'submission', 'submissions')}: {' '.join(shown)}")

"""The newest submissions, with where each of their deliveries stands."""

from dataclasses import dataclass
from datetime import UTC, datetime

from forebay.ledger.reports.inbox import Inbox
from forebay.ledger.reports.queries import Reports, Row
from forebay.ledger.submissions.archive import Archive
from forebay.model.errors import ConfigError
from forebay.model.ids import time_of
from forebay.model.reports import STATES, InboxFilter
from forebay.operations.context import Context, Role, requires
from forebay.operations.formatting import count
from forebay.operations.names import require_name
from forebay.operations.status.report import internal_forms, known_destinations

LONGEST_PAGE = 200


@dataclass
class InboxPage:
    submissions: list[Row]  # newest first
    next: str | None  # the `before` of the next page; None at the end
    searched_to: datetime | None  # if time ran out before the page was full, how far back the search had come


@requires(Role.VIEWER)
async def inbox(
    context: Context, wanted: InboxFilter, before: str | None = None, limit: int = 50, reveal: bool = False
) -> InboxPage:
    """With `reveal`, which is for operators, each row has its `sender`, and as `trap` what its honeypot caught."""
    if reveal:
        context.require(Role.OPERATOR)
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
    # Opt-outs and notifications are not leads, but their deliveries count, and so a filter finds them.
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
        # Each id is written out, so that the log can say who has seen any one of them.
        await context.audit("listed senders", f"{count(len(shown), 'submission', 'submissions')}: {' '.join(shown)}")

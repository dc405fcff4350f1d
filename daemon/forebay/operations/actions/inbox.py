"""Listing, counting and searching submissions, with their deliveries' states."""

import time
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, NamedTuple

from pydantic import Field

from forebay.config.settings import Config
from forebay.contacts.gist import Gist, gist_of
from forebay.contacts.search import hashes_to_search
from forebay.ledger import Ledger
from forebay.ledger.people.identities import Identities
from forebay.ledger.reports.inbox import Inbox, summaries
from forebay.ledger.reports.periods import Periods
from forebay.ledger.reports.queries import Reports, Row
from forebay.ledger.submissions.archive import Archive
from forebay.model.errors import ConfigError
from forebay.model.ids import time_of
from forebay.model.local_time import day_start
from forebay.model.reports import QUARANTINED, STATES, InboxFilter
from forebay.operations.arguments import LONGEST_PAGE, Id, PageSize, Text, Time
from forebay.operations.context import Audit, Context, Role, requires
from forebay.operations.declaration import BuiltFrom, operation
from forebay.operations.formatting import count
from forebay.operations.names import require_name
from forebay.operations.status.report import internal_forms, known_destinations

_MOST_COUNTED = 1000  # where no counter has the answer
_BRIEFLY_S = 0.01  # the time for a look-up that only adds a detail to a page
_LISTED = Audit("listed senders")

Before = Annotated[Id | None, Field(description="The previous page's `next`.")]
Reveal = Annotated[
    bool,
    Field(
        description="Adds each `name`, `sender`, `message` and honeypot value (`trap`). Needs a reader, and is audited."
    ),
]


@dataclass
class InboxPage:
    submissions: list[Row]  # newest first
    next: str | None  # the `before` of the next page; None at the end
    searched_to: datetime | None  # if time ran out before the page was full, the oldest time that was searched


class Count(NamedTuple):
    n: int
    is_exact: bool = True  # otherwise there may be more


def _inbox_filter(
    form: Text | None = None,
    destination: Text | None = None,
    state: Annotated[Text | None, Field(description="A delivery's state, or quarantined.")] = None,
    reason: Annotated[Text | None, Field(description="Why the submission is quarantined.")] = None,
    batch_id: Id | None = None,
    since: Time | None = None,
    until: Time | None = None,
    only_leads: Annotated[bool, Field(description="Leave out the quarantine and scheduled runs.")] = False,
) -> InboxFilter:
    return InboxFilter(form, destination, state, reason, batch_id, since, until, only_leads)


Wanted = Annotated[InboxFilter, BuiltFrom(_inbox_filter)]


@operation(Role.VIEWER, scoped=True, route="GET /submissions", operation_id="listSubmissions", audit=_LISTED)
async def inbox(
    context: Context,
    wanted: Wanted,
    before: Before = None,
    limit: PageSize = 50,
    reveal: Reveal = False,
    *,
    newer: bool = False,
) -> InboxPage:
    """List submissions, newest first. The quarantine is state=quarantined."""
    if reveal:
        context.require(Role.READER)
    if not 1 <= limit <= LONGEST_PAGE:
        raise ConfigError(f"a page holds from 1 to {LONGEST_PAGE} submissions")
    matches = await open_inbox(context, wanted)
    if wanted.text:  # finding nothing tells something about the leads too
        await context.audit("searched the text", f"of {wanted.form or 'every form'}")
    ids, cursor = await matches.find(before, limit, newer=newer)
    rows = await summaries(context.ledger, ids)
    if reveal:
        await add_gists(context, rows)
    searched_to = datetime.fromtimestamp(time_of(cursor), UTC) if cursor and len(ids) < limit else None
    return InboxPage(rows, cursor, searched_to)


# The two searches are POSTs although they only read, because proxies would log their text in a URL.
@operation(Role.READER, scoped=True, route="POST /submissions/search", operation_id="searchText")
async def search_text(
    context: Context,
    text: Annotated[Text, Field(description="Words that must all be in the values. Quotes join words into a phrase.")],
    wanted: Wanted,
    before: Before = None,
    limit: PageSize = 50,
) -> InboxPage:
    """Search submissions' values, newest first. A page may be short or empty; continue while it has a `next`."""
    return await inbox(context, replace(wanted, text=text), before, limit, reveal=True)


@operation(Role.VIEWER, scoped=True, route="POST /people/search", operation_id="search", audit=_LISTED)
async def submissions_of(
    context: Context,
    who: Annotated[Text, Field(description="An e-mail address or a phone number.")],
    limit: PageSize = 50,
    reveal: Reveal = False,
) -> Row:
    """Find the submissions that hold an address or a number, or did before an edit, newest first."""
    if reveal:
        context.require(Role.READER)
    hashes = hashes_to_search(context.config, context.ledger, who)
    rows = await summaries(
        context.ledger, await Identities(context.ledger).ever_holding(hashes, limit, context.actor.forms)
    )
    if reveal:
        await add_gists(context, rows)
    return {"submissions": rows, "is_complete": True}


@requires(Role.READER, scoped=True)
async def add_gists(context: Context, rows: list[Row], id_column: str = "id") -> None:
    """Add the sender and the message's start to each row, and write the running operation's audit entry."""
    stored = await Archive(context.ledger).several([row[id_column] for row in rows])
    shown = {each.id: each for each in stored.values() if context.actor.sees(each.form)}
    for row in rows:
        one = shown.get(row[id_column])
        row |= (gist_of(one) if one else Gist(None, None, None))._asdict() | {"trap": one and one.trap}
    if shown:
        # The entry lists every id, so that searching the audit log for a submission finds everyone who saw its sender.
        await context.record(what=f"{count(len(shown), 'submission', 'submissions')}: {' '.join(shown)}")


@requires(Role.VIEWER, scoped=True)
async def neighbours(context: Context, wanted: InboxFilter, submission_id: str) -> list[tuple[str | None, str | None]]:
    """The next newer match and the next older one. Each is (its id, None), or else (None, where to search on)."""
    matches, found = await open_inbox(context, wanted), []
    for newer in (True, False):
        ids, cursor = await matches.find(submission_id, 1, newer=newer, time_limit_s=_BRIEFLY_S)
        found.append((ids[0], None) if ids else (None, cursor))
    return list(found)


@requires(Role.VIEWER, scoped=True)
async def counts(context: Context, wanted: InboxFilter) -> dict[str, Count]:
    """How many submissions match the filters other than time: in `all`, `today` and `yesterday`.

    A count that would slow the page is left out.
    """
    yesterday, today = day_start(1), day_start()
    timeless = replace(wanted, since=None, until=None, text=None)
    matches = await open_inbox(context, timeless)
    found = {}
    if timeless == InboxFilter(wanted.form, only_leads=True) and not _has_runs(context.config, matches.forms):
        kept = matches.total("received") - matches.total("purged.received") - matches.total(QUARANTINED)
        days = zip(("yesterday", "today"), await Periods(context.ledger).net(yesterday, today), strict=True)
        # Retention may be shorter than two days.
        found = {day: Count(min(sum(net[form, "leads"] for form in matches.forms), kept)) for day, net in days}
        found["all"] = Count(kept)
    elif timeless == InboxFilter(wanted.form, state=QUARANTINED):
        found["all"] = Count(matches.total(QUARANTINED))
    deadline = time.monotonic() + 2 * _BRIEFLY_S
    for name, since, until in (("all", None, None), ("today", today, None), ("yesterday", yesterday, today)):
        if name not in found and time.monotonic() < deadline:
            ids, cursor = await matches.between(since, until).find(None, _MOST_COUNTED, time_limit_s=_BRIEFLY_S)
            found[name] = Count(len(ids), is_exact=not cursor)
            if name == "all" and not cursor:
                days_ago = Counter(
                    (time_of(each) < today.timestamp()) + (time_of(each) < yesterday.timestamp()) for each in ids
                )
                found |= {"today": Count(days_ago[0]), "yesterday": Count(days_ago[1])}
    return found


@requires(Role.VIEWER, scoped=True)
async def open_inbox(context: Context, wanted: InboxFilter) -> Inbox:
    """Check the filters, and decide which forms they cover for this actor."""
    if wanted.text:
        context.require(Role.READER)
    config, totals = context.config, await Reports(context.ledger).totals()
    forms = set(
        filter(context.actor.sees, {*config.forms, *(name for name, counter in totals if counter == "received")})
    )
    if wanted.form:
        context.actor.require_form(wanted.form)
    for kind, name, known in (
        ("form", wanted.form, forms),
        ("destination", wanted.destination, known_destinations(config, totals)),
        ("state", wanted.state, STATES),
    ):
        if name is not None:
            require_name(kind, name, known)
    if wanted.form:
        forms = {wanted.form}
        if wanted.form in scheduled_forms(config):
            wanted = replace(wanted, only_leads=False)
    elif not (wanted.destination or wanted.state):
        # Opt-outs, and webhook notifications that hold only a lead's id, are not leads. Hide them, unless a filter
        # could be looking for them.
        forms -= {*internal_forms(config, totals), *(scheduled_forms(config) if wanted.only_leads else ())}
    return Inbox(context.ledger, totals, wanted, sorted(forms))


def scheduled_forms(config: Config) -> set[str]:
    """The forms that schedules submit to, and that no visitor or webhook can."""
    named = {name for each in config.schedules.values() for name in (each.form, each.on_finished) if name}
    return {name for name in named if not (config.forms[name].public or config.forms[name].webhook)}


async def forms_without_leads(config: Config, ledger: Ledger) -> list[str]:
    """The forms that hold tasks, scheduled runs or Forebay's own submissions."""
    totals = await Reports(ledger).totals()
    of_jobs = (name for name, form in config.forms.items() if name in config.jobs and form.verbatim)
    return [*internal_forms(config, totals), *of_jobs, *scheduled_forms(config)]


def _has_runs(config: Config, forms: list[str]) -> bool:
    return any(each.form in forms for each in config.schedules.values())

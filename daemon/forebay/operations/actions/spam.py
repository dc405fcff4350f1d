"""Moving spam that got through to quarantine."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from forebay.intake.entries import sharing_the_loop
from forebay.ledger import Ledger
from forebay.ledger.db.paging import in_steps
from forebay.ledger.reports.queries import Row
from forebay.ledger.submissions.archive import Archive
from forebay.ledger.submissions.selection import Selection
from forebay.ledger.submissions.spam import Spam
from forebay.model.answers import as_text
from forebay.model.outcomes import NotDone
from forebay.operations.actions.inbox import forms_without_leads
from forebay.operations.arguments import DryRun, Filters
from forebay.operations.context import Audit, Context, Role, on_submissions
from forebay.operations.declaration import BadArguments, operation
from forebay.operations.formatting import count, printable
from forebay.operations.names import require_forms
from forebay.templates.render import Condition, Variables

RECORD_HEADINGS = ("destination", "submission", "arrived", "record", "link")

_PAYLOADS_AT_ONCE = 200
_LONGEST_SAMPLE = 200

Expression = Annotated[
    str | None,
    Field(max_length=2000, description='Only submissions for which this is true, such as "data.name is linking".'),
]


@dataclass
class Marked:
    dry_run: bool
    ids: list[str] = field(default_factory=list)  # every selected submission, oldest first
    marked: int = 0  # how many of the selected submissions were not already marked as spam
    stopped: int = 0  # deliveries that were cancelled
    undecided: int = 0  # submissions that were left alone, because the expression could not be evaluated
    problem: str | None = None  # the expression's error for the first undecided submission
    records: list[Row] = field(default_factory=list)  # each delivery that has arrived, or may have

    def summary(self) -> str:
        moved, stopped = ("Would move", "stop") if self.dry_run else ("Moved", "stopped")
        submissions = count(self.marked, "submission", "submissions")
        lines = [f"{moved} {submissions} to quarantine, and {stopped} {count(self.stopped)}."]
        if earlier := len(self.ids) - self.marked:
            lines.append(f"Already marked as spam: {earlier:,}.")
        if self.undecided:
            lines.append(f"Left out {self.undecided:,}, for which the expression has no clear answer ({self.problem}).")
        for is_certain, label in ((True, "Already delivered"), (False, "May have been delivered")):
            if totals := Counter(each["destination"] for each in self.records if each["is_certain"] is is_certain):
                lines.append(f"{label}: {', '.join(f'{n:,} to {name}' for name, n in totals.items())}.")
        if any(each["id"] for each in self.records):
            lines.append("Check each record before you delete it: the spam may have updated a real person's record.")
        return "\n".join(lines)

    def record_rows(self) -> Iterator[list[str | None]]:
        for each in self.records:
            arrived = "yes" if each["is_certain"] else "perhaps"
            texts = (each["id"] and printable(each["id"]), each["url"] and printable(each["url"]))
            yield [each["destination"], each["submission_id"], arrived, *texts]


@operation(Role.OPERATOR, scoped=True, route="POST /quarantine/spam", audit=Audit("marked as spam"))
async def spam(
    context: Context,
    selection: Filters,
    when: Expression = None,
    limit: Annotated[int | None, Field(ge=1, description="Select at most this many, oldest first.")] = None,
    dry_run: DryRun = False,
) -> Marked:
    """Move submissions to quarantine, stop their open deliveries, and list the records that they have already made.

    Nothing is deleted at a destination. `release` undoes this, and sends only what was stopped.
    """
    if selection == Selection() and not when:
        raise BadArguments("Say which submissions to select, with a filter, an expression or their ids")
    await require_forms(context.config, context.ledger, selection.forms)
    result, condition = Marked(dry_run), _condition(when)
    without = [] if selection.forms or selection.batch_id else await forms_without_leads(context.config, context.ledger)
    async for ids in Spam(context.ledger).candidates(selection, without):
        result.ids += await _matching(context.ledger, ids, condition, result) if condition else ids
        if limit and len(result.ids) >= limit:
            del result.ids[limit:]
            break

    async def mark(ledger: Ledger, chunk: Sequence[str]) -> list[str]:
        marked, stopped = await Spam(ledger).mark(chunk)
        result.marked, result.stopped = result.marked + len(marked), result.stopped + stopped
        return marked

    if not dry_run:
        await on_submissions(context).apply(result.ids, mark)
    for chunk in in_steps(result.ids):
        if dry_run:
            marked, stopped = await Spam(context.ledger).dry_run(chunk)
            result.marked, result.stopped = result.marked + marked, result.stopped + stopped
        result.records += (each._asdict() for each in await Spam(context.ledger).arrivals(chunk))
    result.records.sort(key=lambda each: each["destination"])
    if dry_run or not result.marked:  # an expression and the records' ids both disclose values
        await context.audit("searched for spam", count(len(result.ids), "submission", "submissions"))
    return result


@operation(Role.READER, scoped=True, audit=Audit("revealed"))
async def samples(context: Context, ids: Sequence[str]) -> list[Row]:
    """Show the sender and the first values of some submissions, newest first, so that a person can judge them."""
    found = [each for each in (await Archive(context.ledger).several(ids)).values() if context.actor.sees(each.form)]
    await on_submissions(context).record([each.id for each in found])
    return [
        {
            "id": each.id,
            "received_at": each.received_at,
            "sender": each.email or each.phone,
            "text": " · ".join(as_text(value) for value in each.data.values() if value != each.email)[:_LONGEST_SAMPLE],
        }
        for each in reversed(found)
    ]


def _condition(expression: str | None) -> Condition | None:
    try:
        return Condition("when", expression) if expression else None
    except ValueError as error:
        raise BadArguments(str(error)) from None


async def _matching(ledger: Ledger, ids: Sequence[str], condition: Condition, result: Marked) -> list[str]:
    matching = []
    for chunk in in_steps(ids, _PAYLOADS_AT_ONCE):
        async for each in sharing_the_loop((await Archive(ledger).several(chunk)).values()):
            try:
                if condition.holds(Variables(each, "")):
                    matching.append(each.id)
            except NotDone as outcome:
                result.undecided, result.problem = result.undecided + 1, result.problem or outcome.cause
    return matching

"""Looking up submissions, batches and dead deliveries. Only the operations for readers return a lead's values."""

from datetime import datetime
from typing import Annotated, NamedTuple

from pydantic import Field

from forebay.contacts.gist import gist_of
from forebay.ledger.queue.results import Replies
from forebay.ledger.reports.queries import Reports, Row
from forebay.ledger.submissions.archive import Archive
from forebay.ledger.submissions.payloads import Uploads
from forebay.ledger.submissions.revisions import Revisions
from forebay.model.deliveries import Ticket
from forebay.model.errors import ConfigError
from forebay.model.outcomes import ALREADY_THERE, FOUND_BY_A_CHECK
from forebay.model.states import Reason, State
from forebay.model.submissions import Upload
from forebay.operations.arguments import Id, PageSize, SubmissionId, Text
from forebay.operations.context import Audit, Context, NotFound, Role, requires
from forebay.operations.declaration import Cli, Listing, operation
from forebay.operations.names import destinations_meant
from forebay.operations.objections import with_objections
from forebay.operations.status.waiting import submission_with_waits


class DeadGroup(NamedTuple):
    """Dead deliveries that the console listed together, because they have the same cause and objection."""

    destination: str
    reason: str
    cause: str
    # The time when the newest listed delivery died. Later deaths are excluded, because the operator has not seen them.
    until: str
    limit: int  # how many of the destination's newest dead deliveries to search
    objection: str | None = None  # from `with_objections`; None for any


@operation(Role.VIEWER, scoped=True, route="GET /submissions/{id}", operation_id="showSubmission")
async def show(context: Context, id_or_key: SubmissionId) -> Row:
    """Show one submission's deliveries and their attempts, by its id or a delivery's key."""
    submission = await submission_with_waits(context.config, context.ledger, id_or_key, with_faults=True)
    if not submission or not context.actor.sees(submission["form"]):
        raise NotFound(f"no submission or delivery has the id {id_or_key}")
    deliveries = {delivery["key"]: delivery for delivery in submission["deliveries"]}
    for delivery in deliveries.values():
        delivery["history"] = []
    for attempt in await Reports(context.ledger).attempts(list(deliveries)):
        deliveries[attempt.pop("key")]["history"].append(attempt)
    edited_at = await Revisions(context.ledger).edited_at(submission["id"])
    for delivery in deliveries.values():
        delivery["correction"] = _correction(delivery, edited_at)
    return submission


def _correction(delivery: Row, edited_at: datetime | None) -> str | None:
    """A warning if the delivery has been delivered, but its destination does not have the submission's latest edit."""
    if not edited_at or delivery["state"] != State.DELIVERED:
        return None
    # If a check or a person confirmed the delivery, the values were sent earlier, by the call that was unclear.
    calls = (each for each in delivery["history"] if each["outcome"] in ("done", "unclear"))
    sent_at = max((each["at"] for each in calls if each["cause"] != FOUND_BY_A_CHECK), default=delivery["finished_at"])
    if sent_at < edited_at:
        return f"The edit has not been sent: {delivery['destination']} has the earlier values. Resend to correct that."
    return (why := not_written(delivery)) and f"The edit was sent, but {why}."


def not_written(delivery: Row) -> str | None:
    """What a delivered delivery did not write, and why. None if the destination took every value."""
    destination, kept = delivery["destination"], delivery["kept"]
    if kept == ["record"]:
        cause = next(each["cause"] for each in reversed(delivery["history"]) if each["outcome"] == "done")
        why = (
            "has no `update` request" if cause == ALREADY_THERE else "may hold newer values, as from a later submission"
        )
        return f"nothing was written: {destination} {why}. Correct the record there"
    if kept:
        why = "a later submission or a person has set, or that record the first conversion"
        return f"{destination} kept its own {', '.join(kept)}. Forebay does not overwrite values that {why}"
    return None


@requires(Role.VIEWER, scoped=True)
async def field_names(context: Context, submission_id: str) -> list[str]:
    stored = await Archive(context.ledger).one(submission_id)
    return list(stored.data) if stored and context.actor.sees(stored.form) else []


@operation(
    Role.READER,
    scoped=True,
    route="POST /submissions/{id}/reveal",
    operation_id="revealSubmission",
    audit=Audit("revealed"),
)
async def reveal(context: Context, id_or_key: SubmissionId, *, entry_id: str | None = None) -> Row:
    """Show one submission with its values and its destinations' replies. Erased data is empty."""
    submission = await show(context, id_or_key)
    if not (stored := await Archive(context.ledger).one(submission["id"])):
        return submission | {"data": {}}
    await context.record(entry_id, what=stored.id)
    about = {
        "source": stored.source,
        "trap": stored.trap,
        "has_uploads": stored.has_uploads,
        **gist_of(stored)._asdict(),
    }
    return await with_replies(context, submission) | {"data": stored.data} | about


@requires(Role.READER, scoped=True)
async def with_replies(context: Context, submission: Row) -> Row:
    """Adds results, failed attempts' requests and replies, and earlier versions. The caller must audit the access."""
    context.actor.require_form(submission["form"])
    replies = Replies(context.ledger)
    results, exchanges = await replies.results(submission["id"]), await replies.exchanges(submission["id"])
    for delivery in submission["deliveries"]:
        delivery["result"] = results.get(delivery["key"])
        for step in delivery["history"]:
            step |= exchanges.get((delivery["key"], step["at"], step["outcome"]), {})
    return submission | {"earlier_versions": await Revisions(context.ledger).earlier(submission["id"])}


@operation(Role.READER, scoped=True, audit=Audit("downloaded a file"))
async def uploaded_file(context: Context, submission_id: str, upload_id: str) -> Upload:
    """One of a submission's files, for as long as the submission is kept."""
    submission = await show(context, submission_id)
    if not (
        upload := next(
            (each for each in await Uploads(context.ledger).of(submission["id"]) if each.id == upload_id), None
        )
    ):
        raise NotFound("the submission has no such file")
    await context.record(what=submission["id"])
    return upload


@operation(Role.VIEWER, scoped=True, route="GET /batches", operation_id="listBatches", listing=Listing("batches"))
async def batches(
    context: Context,
    limit: PageSize = 50,
    before: Annotated[Id | None, Field(description="The id of the previous page's last batch.")] = None,
) -> list[Row]:
    """List batches, newest first."""
    return await Reports(context.ledger).batches(limit, before, context.actor.forms)


@operation(Role.VIEWER, scoped=True, route="GET /batches/{id}", operation_id="showBatch")
async def batch(context: Context, batch_id: Annotated[Id, Field(alias="id")]) -> Row:
    """Show a batch's counts by destination and state."""
    if not (found := await Reports(context.ledger).batch(batch_id)) or not context.actor.sees(found["form"]):
        raise NotFound(f"no batch has the id {batch_id}")
    return found


@operation(
    Role.VIEWER,
    scoped=True,
    command="dead",
    route="GET /dead",
    operation_id="listDead",
    listing=Listing(
        "deliveries", ("key", "destination", "died_at", "reason", "attempts", "cause"), "No dead deliveries."
    ),
)
async def dead(
    context: Context,
    destination: Annotated[Text | None, Cli(positional=True)] = None,
    reason: Annotated[Reason | None, Cli(help="Only deliveries that are dead for this reason.")] = None,
    limit: Annotated[int, Field(ge=1, le=10_000)] = 1000,
) -> list[Row]:
    """List dead deliveries, newest first."""
    names = await destinations_meant(context.config, context.ledger, destination)
    return await Reports(context.ledger).dead(names, reason=reason, limit=limit, forms=context.actor.forms)


@requires(Role.VIEWER, scoped=True)
async def members_of(context: Context, group: DeadGroup) -> list[Ticket]:
    """Return the group's deliveries, oldest first.

    Raises `ConfigError` for a group with unclear outcomes: each of those may have arrived, and must be decided alone.
    """
    if group.reason == Reason.UNCLEAR or group.reason not in list(Reason):
        raise ConfigError("these deliveries cannot be replayed or cancelled together")
    rows = await dead(context, group.destination, Reason(group.reason), group.limit)
    rows = [
        each for each in rows if (each["cause"] or "") == group.cause and each["died_at"].isoformat() <= group.until
    ]
    if group.objection is not None:
        rows = [
            each async for each, objection, _ in with_objections(context.ledger, rows) if objection == group.objection
        ]
    return [Ticket(each["key"], each["generation"]) for each in reversed(rows)]

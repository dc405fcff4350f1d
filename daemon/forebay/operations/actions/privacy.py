"""Erasing a person, and exporting all that is stored about them."""

import asyncio
import base64
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import orjson
from pydantic import Field

from forebay.contacts.erasure import begin_erasure
from forebay.contacts.search import Found, Search, Wanted
from forebay.ledger.people.consent_log import ConsentLog
from forebay.ledger.people.contacts import ContactRecords
from forebay.ledger.people.erasure import Erasure, PersonsDelivery
from forebay.ledger.people.identities import Identities
from forebay.ledger.people.opt_outs import OptOuts
from forebay.ledger.reports.queries import Row
from forebay.ledger.submissions.payloads import Uploads
from forebay.model.ids import new_id
from forebay.model.states import State
from forebay.operations.actions.history import show, with_replies
from forebay.operations.arguments import DryRun, Id, Ids, Text
from forebay.operations.context import Context, Role
from forebay.operations.declaration import BadArguments, Cli, operation
from forebay.operations.formatting import count, printable

_POLL_S = 0.2
_MOST_LISTED = 20

Who = Annotated[
    Text | None,
    Field(description="An e-mail address or a phone number."),
    Cli(positional=True, metavar="[ADDRESS|PHONE]"),
]
SubmissionIds = Annotated[Ids | None, Field(description="Select submissions by id instead of by person."), Cli("--id")]
OneSubmission = Annotated[Id | None, Field(description="Instead, one submission.")]


@dataclass
class Erased:
    submissions: int
    cancelled: int
    still_held_by: list[str]  # destinations and CRMs that were sent the person's data
    may_be_held_by: list[str]
    opted_out: bool
    waiting_for: list[str]  # destinations with a call in flight, or with an opt-out still to deliver
    ids: list[str]  # of the submissions that were erased wholly
    mentions: list[Row]  # other submissions, each with the `fields` that were erased from it
    dry_run: bool

    def summary(self) -> str:
        erased, cancelled = ("Would erase", "cancel") if self.dry_run else ("Erased", "cancelled")
        submissions = count(self.submissions, "submission", "submissions")
        lines = [f"{erased} {submissions}, and {cancelled} {count(self.cancelled)}."]
        if self.dry_run:
            lines += _listed(self.ids)
        if self.mentions:
            others = count(len(self.mentions), "other submission", "other submissions")
            lines.append(f"{erased} only the fields that name the person in {others}:")
            lines += _listed([f"{each['id']}: {', '.join(each['fields'])}" for each in self.mentions])
        for names, sentence in (
            (
                [each["id"] for each in self.mentions if each["may_be_theirs"]],
                "No setting says who sent {}. If this person did, erase it with --id.",
            ),
            (self.still_held_by, "Still held by: {}. Erase the person there too."),
            (self.may_be_held_by, "May be held by: {}."),
            (self.waiting_for, "A call or an opt-out is still on its way to {}; the daemon erases the rest after it."),
        ):
            if names:
                lines.append(sentence.format(", ".join(names)))
        if self.opted_out:
            lines.append("Their opt-out is kept, as a hash.")
        return "\n".join(map(printable, lines))


def _listed(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - _MOST_LISTED} more; --json lists them all"] if len(lines) > _MOST_LISTED else []
    return [f"  {line}" for line in lines[:_MOST_LISTED] + more]


@operation(Role.ADMIN, route="POST /people/erase")
async def erase(
    context: Context,
    who: Who = None,
    ids: SubmissionIds = None,
    id: OneSubmission = None,
    dry_run: DryRun = False,
    *,
    patience_s: float = 20,
) -> Erased:
    """Erase a person's data, and cancel what has not been delivered. Their opt-out is kept."""
    wanted = await _wanted(context, who, ids, id)
    crms = await _remote_ids(context, wanted)
    if dry_run:
        found = await Search(context.ledger, context.config.forms).find(wanted)
        deliveries = await Erasure(context.ledger).deliveries([each.id for each in found.own])
        unsent = (State.PENDING, State.DEAD, State.SUPPRESSED)
        cancelled, waiting = sum(each.is_lead and each.state in unsent for each in deliveries), set[str]()
    else:
        found, cancelled, deliveries, waiting = await _erase(context, wanted, patience_s)
    sent = [each for each in deliveries if each.is_lead]
    holders = {each.destination for each in sent if each.state == State.DELIVERED} | crms.keys()
    sent += await Erasure(context.ledger).deliveries([each.cleaned.id for each in found.mentions])
    unsure = {each.destination for each in sent if each.in_doubt or each.state in (State.SENDING, State.DELIVERED)}
    ids = [each.id for each in found.own if each.has_lead]
    mentions = [
        {"id": each.cleaned.id, "fields": list(each.fields), "may_be_theirs": each.may_be_theirs}
        for each in found.mentions
    ]
    opted_out = await _opted_out(context, wanted)
    held = sorted(holders), sorted(unsure - holders)
    return Erased(len(ids), cancelled, *held, opted_out, sorted(waiting), ids, mentions, dry_run)


async def _erase(
    context: Context, wanted: Wanted, patience_s: float
) -> tuple[Found, int, list[PersonsDelivery], set[str]]:
    """Returns what was found, the number of cancelled deliveries, all deliveries, and the destinations still awaited.

    If a call in flight outlasts `patience_s`, the daemon finishes the erasure.
    """
    audit_id = new_id()

    async def audit(transaction: Context) -> None:
        submissions = count(sum(each.has_lead for each in found.own), "submission", "submissions")
        mentions = f"; fields of {len(found.mentions)} more" if found.mentions else ""
        action = "erased a submission" if wanted.ids else "erased a person"
        about = [*(each.id for each in found.own), *(each.cleaned.id for each in found.mentions)]
        await transaction.audit(action, f"{submissions}; {count(cancelled)} cancelled{mentions}", audit_id, about)

    deadline = time.monotonic() + patience_s
    async with context.transaction() as transaction:
        erasure_hash, found = await begin_erasure(transaction.ledger, context.config.forms, wanted)
        cancelled, deliveries = await Erasure(transaction.ledger).advance(erasure_hash)
        await audit(transaction)
    waiting = _unended(deliveries)
    while waiting and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_S)
        async with context.transaction() as transaction:
            more, latest = await Erasure(transaction.ledger).advance(erasure_hash)
            cancelled += more
            if more:
                await audit(transaction)
        deliveries, waiting = latest or deliveries, _unended(latest)
    return found, cancelled, deliveries, waiting


async def _wanted(context: Context, who: str | None, ids: Sequence[str] | None, one_id: str | None) -> Wanted:
    named = [*(ids or ()), *filter(None, [one_id])]
    if (who is None) == (not named):
        raise BadArguments("give either an e-mail address or a phone number, or a submission's id")
    if who is not None:
        return Wanted.person(context.config, context.ledger, who)
    return Wanted(ids=list({(await show(context, each))["id"] for each in named}))


async def _remote_ids(context: Context, wanted: Wanted) -> dict[str, str]:
    records, aliases = ContactRecords(context.ledger), await Identities(context.ledger).aliases(wanted.hashes)
    return await records.remote_ids(aliases) | await records.remote_ids(wanted.hashes)


async def _opted_out(context: Context, wanted: Wanted) -> bool:
    return wanted.identity is not None and (await OptOuts(context.ledger).status(wanted.identity)).opted_out


def _unended(deliveries: list[PersonsDelivery]) -> set[str]:
    return {each.destination for each in deliveries if each.state in (State.PENDING, State.SENDING)}


@operation(Role.ADMIN, route="POST /people/export")
async def export_person(context: Context, who: Who = None, ids: SubmissionIds = None, id: OneSubmission = None) -> Row:
    """Export, as JSON, all that is stored about one person."""
    ledger, submissions = context.ledger, []
    wanted = await _wanted(context, who, ids, id)
    found = await Search(ledger, context.config.forms).find(wanted)
    for own in found.own:
        if stored := own.submission:
            uploads = [
                {"name": each.name, "type": each.content_type, "base64": base64.b64encode(each.content).decode()}
                for each in await Uploads(ledger).of(stored.id)
            ]
            content = {"data": orjson.Fragment(stored.data_json), "source": stored.source or {}, "uploads": uploads}
            submissions.append(await with_replies(context, await show(context, stored.id)) | content)
    identity = wanted.identity or ""
    held = {
        "email": identity if "@" in identity else None,
        "phone": identity if identity and "@" not in identity else None,
        "opted_out": await _opted_out(context, wanted),
        "consents": await ConsentLog(ledger).history(identity, with_proof=True) if identity else [],
        "remote_ids": await _remote_ids(context, wanted),
        "submissions": submissions,
        "mentions": [
            {"id": other.id, "form": other.form, "received_at": other.received_at, "fields": fields}
            for fields, other, _ in found.mentions
        ],
    }
    about = [*(str(each["id"]) for each in submissions), *(other.id for _, other, _ in found.mentions)]
    await context.audit("exported a person", count(len(submissions), "submission", "submissions"), about=about)
    return held

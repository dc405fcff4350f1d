"""Erasing a person, and telling all that is held about them."""

import asyncio
import base64
import time
from dataclasses import dataclass

import orjson

from forebay.contacts.search import Wanted, index_of
from forebay.ledger.people.contacts import ContactRecords
from forebay.ledger.people.erasure import Erasure, PersonsDelivery
from forebay.ledger.people.opt_outs import OptOuts
from forebay.ledger.reports.queries import Row
from forebay.ledger.submissions.archive import Archive
from forebay.ledger.submissions.uploads import Uploads
from forebay.model.ids import new_id
from forebay.model.states import State
from forebay.operations.actions.history import show, with_replies
from forebay.operations.context import Context, Role, requires
from forebay.operations.formatting import count

_POLL_S = 0.2


@dataclass
class Erased:
    submissions: int
    cancelled: int
    still_held_by: list[str]  # destinations and directories that were sent the person's data
    may_be_held_by: list[str]
    opted_out: bool
    waiting_for: list[str]  # destinations with a call in flight, or an opt-out still to hear of


@requires(Role.ADMIN)
async def erase(context: Context, who: str, patience_s: float, *, by_id: bool = False) -> Erased:
    """`who` is an address or a number, or a submission's id. The daemon finishes what outlasts `patience_s`."""
    ledger = context.ledger
    wanted, found = await _find(context, who, by_id)
    submissions = sum(each["is_lead"] and not each["erased"] for each in found)
    directories = await ContactRecords(ledger).remote_ids(wanted.hashes)
    entry_id, cancelled = new_id(), 0

    async def advance(*, begin: bool = False) -> list[PersonsDelivery]:
        nonlocal cancelled
        async with context.transaction() as transaction:
            erasure = Erasure(transaction.ledger)
            if begin:
                await erasure.begin(wanted.key, wanted.hashes, wanted.ids)
            more, deliveries = await erasure.advance(wanted.key)
            cancelled += more
            if begin or more:
                subject = f"{count(submissions, 'submission', 'submissions')}; {count(cancelled)} cancelled"
                await transaction.audit("erased a submission" if by_id else "erased a person", subject, entry_id)
        return deliveries

    deadline = time.monotonic() + patience_s
    deliveries = await advance(begin=True)
    waiting = _unended(deliveries)
    while waiting and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_S)
        latest = await advance()
        deliveries, waiting = latest or deliveries, _unended(latest)
    sent = [each for each in deliveries if each.is_lead]
    holders = {each.destination for each in sent if each.state == State.DELIVERED} | directories.keys()
    unsure = {each.destination for each in sent if each.in_doubt or each.state == State.SENDING} - holders
    opted_out = await _opted_out(context, wanted)
    return Erased(submissions, cancelled, sorted(holders), sorted(unsure), opted_out, sorted(waiting))


async def _find(context: Context, who: str, by_id: bool) -> tuple[Wanted, list[Row]]:
    """Newest first. Just after an upgrade, this first finishes the index, however long that takes."""
    index = index_of(context.config, context.ledger)
    if by_id:
        wanted = Wanted.submission(context.ledger, (await show(context, who))["id"])
    else:
        wanted = Wanted.person(context.config, context.ledger, who)
        await index.catch_up()
    return wanted, await index.find(wanted.hashes, wanted.ids)


async def _opted_out(context: Context, wanted: Wanted) -> bool:
    return wanted.identity is not None and (await OptOuts(context.ledger).status(wanted.identity)).opted_out


def _unended(deliveries: list[PersonsDelivery]) -> set[str]:
    return {each.destination for each in deliveries if each.state in (State.PENDING, State.SENDING)}


@requires(Role.ADMIN)
async def export_person(context: Context, who: str, *, by_id: bool = False) -> Row:
    ledger, submissions = context.ledger, []
    wanted, found = await _find(context, who, by_id)
    for row in reversed(found):
        if stored := await Archive(ledger).one(row["id"]):
            uploads = [
                {"name": each.name, "type": each.content_type, "base64": base64.b64encode(each.content).decode()}
                for each in await Uploads(ledger).of(stored.id)
            ]
            fields = {"data": orjson.Fragment(stored.data_json), "source": stored.source or {}, "uploads": uploads}
            submissions.append(await with_replies(context, await show(context, stored.id)) | fields)
    identity = wanted.identity or ""
    held = {
        "email": identity if "@" in identity else None,
        "phone": identity if identity and "@" not in identity else None,
        "opted_out": await _opted_out(context, wanted),
        "consents": await OptOuts(ledger).history(identity) if identity else [],
        "remote_ids": await ContactRecords(ledger).remote_ids(wanted.hashes),
        "submissions": submissions,
    }
    await context.audit("exported a person", count(len(submissions), "submission", "submissions"))
    return held

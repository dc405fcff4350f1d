"""Erasing a person, and telling all that is held about them."""

import asyncio
import base64
import time
from dataclasses import dataclass

import orjson

from forebay.ledger import Ledger
from forebay.ledger.erasure import Erasure, Trace
from forebay.ledger.reports import Row
from forebay.model import State
from forebay.operations.history import show
from forebay.people import OPT_OUT_FORM

_POLL_S = 0.2


@dataclass
class Erased:
    submissions: int
    cancelled: int
    still_held_by: list[str]  # destinations and directories that were sent the person's data
    may_be_held_by: list[str]
    opted_out: bool
    waiting_for: list[str]  # destinations with a call in flight, or an opt-out still to hear of


async def erase(ledger: Ledger, email: str, patience_s: float) -> Erased:
    """What has not ended within `patience_s` is finished by the daemon."""
    erasure, person = Erasure(ledger.shared), ledger.keys.person(email)
    submissions = [each for each in await ledger.reports.submissions_of(person) if each["form"] != OPT_OUT_FORM]
    directories = await ledger.people.remote_ids(email)
    deadline = time.monotonic() + patience_s
    cancelled, traces = await erasure.advance(person, begin=True)
    waiting = _unended(traces)
    while waiting and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_S)
        more, latest = await erasure.advance(person)
        cancelled, traces, waiting = cancelled + more, latest or traces, _unended(latest)
    sent = [each for each in traces if each.form != OPT_OUT_FORM]
    holders = {each.destination for each in sent if each.state == State.DELIVERED} | directories.keys()
    unsure = {each.destination for each in sent if each.in_doubt or each.state == State.SENDING} - holders
    opted_out = (await ledger.opt_outs.standing(email)).opted_out
    return Erased(len(submissions), cancelled, sorted(holders), sorted(unsure), opted_out, sorted(waiting))


def _unended(traces: list[Trace]) -> set[str]:
    return {each.destination for each in traces if each.state in (State.PENDING, State.SENDING)}


async def export_person(ledger: Ledger, email: str) -> Row:
    submissions = []
    for row in reversed(await ledger.reports.submissions_of(ledger.keys.person(email))):
        if stored := await ledger.archive.one(row["id"]):
            uploads = [
                {"name": each.name, "type": each.content_type, "base64": base64.b64encode(each.content).decode()}
                for each in await ledger.uploads.of(stored.id)
            ]
            fields = {"data": orjson.Fragment(stored.data_json), "uploads": uploads}
            submissions.append(await show(ledger, stored.id) | fields)
    return {
        "email": email,
        "opted_out": (await ledger.opt_outs.standing(email)).opted_out,
        "consents": await ledger.opt_outs.history(email),
        "remote_ids": await ledger.people.remote_ids(email),
        "submissions": submissions,
    }

"""The console's buttons. Each runs one operation, and returns to its page with a message about the result."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import cast

from aiohttp import web

from forebay.broker.dead_queue import SHOWN
from forebay.console.bulk import WATCHED_S, report_bulk
from forebay.console.views import CONTEXT, form_of, go_back, id_from, selection_in
from forebay.model.states import Reason, State
from forebay.operations.actions import quarantine
from forebay.operations.actions.controls import Decision, cancel_group, resolve, unresolve
from forebay.operations.actions.history import DeadGroup, not_written, show
from forebay.operations.actions.replay import replay, replay_group, resend_one
from forebay.operations.arguments import selection
from forebay.operations.context import Context
from forebay.operations.declaration import Operation, operations

_POLL_S = 0.1


def routes() -> list[web.RouteDef]:
    return [
        *(web.post(each.path, partial(_run_declared, each)) for each in operations() if each.button),
        web.post("/deliveries/{id}/undo", _undo),
        web.post("/deliveries/{id}/{decision:delivered|resend|cancelled}", _resolve),
        web.post("/deliveries/{id}/replay", _replay_one),
        web.post("/deliveries/{id}/again", _resend_one),
        web.post("/dead/replay", _replay_group),
        web.post("/dead/cancel", _cancel_group),
        web.post("/quarantine/{action:release|discard}", _decide_on_held),
        web.post("/quarantine/{id}/{action:release|discard}", _decide_on_held),
    ]


async def _run_declared(operation: Operation, request: web.Request) -> web.Response:
    """Run the operation behind a button. The variable parts of the URL's path are its arguments, in order."""
    result = await operation.run(request[CONTEXT], *request.match_info.values())
    if problem := result.problem:
        return go_back(await form_of(request), f"{problem[0].upper()}{problem[1:]}.", tone="warn")
    return go_back(await form_of(request), result.summary(), see=result.page, tone="warn" if result.is_partial else "")


async def _resolve(request: web.Request) -> web.Response:
    form, key = await form_of(request), id_from(request.match_info["id"])
    decision, page = cast(Decision, request.match_info["decision"]), f"/submissions/{key}"
    if not (await resolve(request[CONTEXT], [key], decision))["resolved"]:
        return go_back(form, "The delivery was no longer dead, so nothing was changed.", see=page, tone="warn")
    if decision == "resend":
        return await _report_outcome(request[CONTEXT], form, key)
    return go_back(form, f"Marked the delivery as {decision}.", see=page, undo=key if decision == "delivered" else "")


async def _undo(request: web.Request) -> web.Response:
    key = id_from(request.match_info["id"])
    await unresolve(request[CONTEXT], [key])
    return go_back(await form_of(request), "Undone. The delivery is dead again.", see=f"/submissions/{key}")


async def _replay_group(request: web.Request) -> web.Response:
    form = await form_of(request)
    return report_bulk(form, await replay_group(request[CONTEXT], _group_in(form), WATCHED_S))


async def _cancel_group(request: web.Request) -> web.Response:
    form = await form_of(request)
    return go_back(form, (await cancel_group(request[CONTEXT], _group_in(form))).summary())


async def _decide_on_held(request: web.Request) -> web.Response:
    """Release or discard quarantined submissions, chosen by the URL's path, by checkboxes, or by the filters."""
    form, is_release, one = (
        await form_of(request),
        request.match_info["action"] == "release",
        request.match_info.get("id"),
    )
    ids = [id_from(one)] if one else [id_from(name) for name, value in form.items() if value == "ticked"]
    everything, decide = bool(form.get("all")), quarantine.release if is_release else quarantine.discard
    chosen = replace(selection_in(form), ids=None if everything else ids)
    result = await decide(request[CONTEXT], chosen, form.get("reason") or None, everything)
    if not result["released" if is_release else "discarded"]:
        if not ids and not everything:
            return go_back(form, "No submission was ticked.", tone="warn")
        why = "it is not in quarantine, or its form was removed" if is_release else "it is not in quarantine"
        return go_back(
            form, f"The submission could not be {'released' if is_release else 'discarded'}: {why}.", tone="warn"
        )
    if is_release:
        return go_back(form, result.summary(), see=f"/submissions/{ids[0]}" if len(ids) == 1 else "")
    was_on_its_page = form.get("back", "").startswith("/submissions/")
    return go_back({"back": "/quarantine"} if was_on_its_page else form, result.summary())


async def _replay_one(request: web.Request) -> web.Response:
    form, key = await form_of(request), id_from(request.match_info["id"])
    destination, is_suppressed = form.get("destination", ""), form.get("reason") == "suppressed"
    result = await replay(
        request[CONTEXT], destination, selection([key]), ["suppressed"] if is_suppressed else [], first=0
    )
    if not result["replayed"]:
        return go_back(form, "Replayed 0: the delivery was no longer dead.", see=f"/submissions/{key}", tone="warn")
    return await _report_outcome(request[CONTEXT], form, key, destination)


async def _resend_one(request: web.Request) -> web.Response:
    form, key = await form_of(request), id_from(request.match_info["id"])
    destination = form.get("destination", "")
    if not (await resend_one(request[CONTEXT], destination, key))["resent"]:
        return go_back(form, "Resent 0: the delivery had already been resent or erased.", tone="warn")
    return await _report_outcome(request[CONTEXT], form, key, destination)


async def _report_outcome(context: Context, form: Mapping[str, str], key: str, destination: str = "") -> web.Response:
    """Reports on a delivery that was just queued again, once it has been tried or a few seconds have passed.

    A resent delivery has a new key, so its old key finds the submission, and `destination` picks the delivery.
    """
    deadline = time.monotonic() + WATCHED_S
    while True:
        submission = await show(context, key)
        deliveries = submission["deliveries"]
        [delivery] = (each for each in deliveries if each["key"] == key or each["destination"] == destination)
        if delivery["finished_at"] or delivery["attempts"] or time.monotonic() > deadline:
            break
        await asyncio.sleep(_POLL_S)
    cause = delivery["history"][-1]["cause"] or delivery["reason"]
    if delivery["state"] == State.DELIVERED and (kept := not_written(delivery)):
        message, tone = f"It was sent again, but {kept}.", "warn"
    elif delivery["state"] == State.DELIVERED:
        message, tone = "It was sent again, and delivered.", "good"
    elif delivery["reason"] == Reason.UNCLEAR:
        message, tone = f"It was tried again, and may have arrived: {cause}.", "warn"
    elif delivery["state"] == State.DEAD:
        message, tone = f"It was tried again, and is not delivered ({delivery['reason']}): {cause}.", "bad"
    elif delivery["finished_at"]:
        message, tone = f"It was not sent, but {delivery['state']}: {cause}.", "warn"
    else:
        why = delivery["waiting_for"] or cause
        message, tone = f"It was queued again, but had not been confirmed yet{f' ({why})' if why else ''}.", "warn"
    return go_back(form, message, see=f"/submissions/{submission['id']}", tone=tone)


def _group_in(form: Mapping[str, str]) -> DeadGroup:
    destination, reason, cause, until = (form.get(name, "") for name in ("destination", "reason", "cause", "until"))
    return DeadGroup(destination, reason, cause, until, SHOWN, form.get("objection"))

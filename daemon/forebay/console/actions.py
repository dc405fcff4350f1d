"""The console's buttons. Each runs one operation, and returns to its page with a message about the result."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, cast

import structlog
from aiohttp import web

from forebay.broker.dead_queue import SHOWN
from forebay.console.views import CONTEXT, form_of, go_back, id_from, link, render, selection_in, time_in
from forebay.model.errors import ForebayError
from forebay.model.states import State
from forebay.operations.actions import quarantine
from forebay.operations.actions.controls import Decision, cancel_group, resolve, unresolve
from forebay.operations.actions.history import DeadGroup, show
from forebay.operations.actions.replay import FIRST_BATCH, Progress, Watcher, replay, replay_group, resend, resend_one
from forebay.operations.arguments import selection
from forebay.operations.context import Context, Role
from forebay.operations.declaration import Operation, Result, operations
from forebay.operations.names import require_name

_WATCHED_S = 3
_POLL_S = 0.1


def routes() -> list[web.RouteDef]:
    return [
        *(web.post(each.path, partial(_run_declared, each)) for each in operations() if each.button),
        web.post("/deliveries/{id}/undo", _undo),
        web.post("/deliveries/{id}/{decision:delivered|resend|cancelled}", _resolve),
        web.post("/deliveries/{id}/replay", _replay_one),
        web.post("/deliveries/{id}/again", _resend_one),
        web.post("/dead/cancel", _cancel_group),
        web.post("/quarantine/{action:release|discard}", _decide_on_held),
        web.post("/quarantine/{id}/{action:release|discard}", _decide_on_held),
        web.get("/destinations/{name}/resend", _resend_dry_run),
    ]


async def _run_declared(operation: Operation, request: web.Request) -> web.Response:
    """Run the operation behind a button. The variable parts of the URL's path are its arguments, in order."""
    result = await operation.run(request[CONTEXT], *request.match_info.values())
    if problem := result.problem:
        return go_back(await form_of(request), f"{problem[0].upper()}{problem[1:]}.", tone="warn")
    return go_back(await form_of(request), result.summary(), see=result.page)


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


async def _resend_dry_run(request: web.Request) -> web.Response:
    context, name, began = request[CONTEXT], request.match_info["name"], time_in(request.query, "began")
    chosen = selection_in(request.query)
    context.require(Role.OPERATOR)
    require_name("destination", name, context.config.destinations)
    result = await resend(context, name, chosen, _cutoff_in(request.query), dry_run=True) if began else None
    return render(
        request,
        "resend",
        name=name,
        forms=[form for form, each in context.config.forms.items() if name in each.destinations],
        selection=chosen,
        fixed=time_in(request.query, "fixed"),
        began=began or datetime.now(UTC),
        matched=result["matched"] if result else None,
        previews=result["requests"] if result else [],
        trial=FIRST_BATCH,
    )


class BackgroundReplays:
    """Replays and resends of many deliveries, which continue after the reply to the button's request."""

    def __init__(self) -> None:
        self._running: dict[str, asyncio.Task[Result]] = {}  # by destination

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/dead/replay", self._replay_group), web.post("/destinations/{name}/resend", self._resend)]

    async def close(self, _app: web.Application) -> None:
        """Cancel the running replays. Deliveries that a replay has not queued yet stay unchanged."""
        for task in self._running.values():
            task.cancel()

    async def _replay_group(self, request: web.Request) -> web.Response:
        group = _group_in(await form_of(request))
        return await self._start(request, group.destination, partial(replay_group, request[CONTEXT], group))

    async def _resend(self, request: web.Request) -> web.Response:
        form, name = await form_of(request), request.match_info["name"]
        if not form.get("began"):
            raise web.HTTPBadRequest(reason="Begin with a dry run")
        limit = None if form.get("all") else FIRST_BATCH
        send = partial(resend, request[CONTEXT], name, selection_in(form), _cutoff_in(form), limit)
        return await self._start(request, name, send)

    async def _start(
        self, request: web.Request, destination: str, send: Callable[..., Coroutine[Any, Any, Result]]
    ) -> web.Response:
        request[CONTEXT].require(Role.OPERATOR)
        form, progress = await form_of(request), asyncio.get_running_loop().create_future()
        if destination in self._running and not self._running[destination].done():
            raise web.HTTPConflict(reason="A replay of this destination is still running")

        def on_progress(now: Progress) -> None:
            if not progress.done():
                progress.set_result(now)  # the operation keeps this object up to date

        task = self._running[destination] = asyncio.create_task(send(watcher=Watcher(on_progress)))
        task.add_done_callback(_log_failure)
        await asyncio.wait([task, progress], return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([task], timeout=_WATCHED_S)
        if not task.done():
            now = progress.result()
            rest = " The rest follows if they arrive; see the audit log." if now.queued < now.matched else ""
            message = f"{now.so_far()} so far, and those had not all arrived yet.{rest}"
            return go_back(form, message, see=link("/audit", subject=f"at {destination}"))
        if (result := task.result())["stopped"]:
            return go_back(form, result.summary(), see=link("/dead", destination=destination), tone="bad")
        return go_back(form, result.summary(), see=f"/destinations/{destination}")


def _log_failure(task: asyncio.Task[Result]) -> None:
    if not task.cancelled() and (error := task.exception()) and not isinstance(error, ForebayError):
        structlog.get_logger().error("replay crashed", exc_info=error)


async def _report_outcome(context: Context, form: Mapping[str, str], key: str, destination: str = "") -> web.Response:
    """Reports on a delivery that was just queued again, once it has been tried or a few seconds have passed.

    A resent delivery has a new key, so its old key finds the submission, and `destination` picks the delivery.
    """
    deadline = time.monotonic() + _WATCHED_S
    while True:
        submission = await show(context, key)
        deliveries = submission["deliveries"]
        [delivery] = (each for each in deliveries if each["key"] == key or each["destination"] == destination)
        if delivery["finished_at"] or delivery["attempts"] or time.monotonic() > deadline:
            break
        await asyncio.sleep(_POLL_S)
    cause = delivery["history"][-1]["cause"] or delivery["reason"]
    if delivery["state"] == State.DELIVERED:
        message, tone = "It was sent again, and delivered.", "good"
    elif delivery["state"] == State.DEAD:
        message, tone = f"It was tried again, and is not delivered ({delivery['reason']}): {cause}.", "bad"
    elif delivery["finished_at"]:
        message, tone = f"It was not sent, but {delivery['state']}: {cause}.", "warn"
    else:
        why = delivery["waiting_for"] or cause
        message, tone = f"It was queued again, but had not arrived yet{f' ({why})' if why else ''}.", "warn"
    return go_back(form, message, see=f"/submissions/{submission['id']}", tone=tone)


def _cutoff_in(form: Mapping[str, str]) -> datetime | None:
    """Return the time before which a delivery must have been delivered to be resent.

    `began` is carried from one page to the next, so a delivery that was resent meanwhile no longer matches.
    """
    return min(filter(None, [time_in(form, "began"), time_in(form, "fixed")]), default=None)


def _group_in(form: Mapping[str, str]) -> DeadGroup:
    destination, reason, cause, until = (form.get(name, "") for name in ("destination", "reason", "cause", "until"))
    return DeadGroup(destination, reason, cause, until, SHOWN)

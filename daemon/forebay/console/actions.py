"""What the buttons do: each calls one operation, and says what came of it."""

from dataclasses import replace
from typing import cast

from aiohttp import web

from forebay.console import editing
from forebay.console.replays import Replays, group_in, tell_result
from forebay.console.views import CONTEXT, form_of, go_back, id_from, selection_in
from forebay.operations.actions import quarantine
from forebay.operations.actions.controls import Decision, cancel_group, resolve, set_paused
from forebay.operations.actions.corrections import unresolve
from forebay.operations.actions.schedules import run_schedule, set_schedule_paused
from forebay.operations.formatting import count


class Actions:
    def __init__(self) -> None:
        self._replays = Replays()
        self.close = self._replays.close

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/integrations/{name}/{action:pause|resume}", self._pause),
            web.post("/deliveries/{id}/undo", self._undo),
            web.post("/deliveries/{id}/{decision:delivered|resend|cancelled}", self._resolve),
            web.post("/dead/cancel", self._cancel_group),
            web.post("/quarantine/{action:release|discard}", self._decide_on_held),
            web.post("/quarantine/{id}/{action:release|discard}", self._decide_on_held),
            web.post("/schedules/{name}/{action:pause|resume}", self._pause_schedule),
            web.post("/schedules/{name}/run", self._run_schedule),
            web.post("/submissions/{id}/edit", editing.save),
            *self._replays.routes(),
        ]

    async def _pause(self, request: web.Request) -> web.Response:
        name, action = request.match_info["name"], request.match_info["action"]
        if await set_paused(request[CONTEXT], name, action == "pause"):
            return go_back(await form_of(request), f"You {action}d {name}.")
        return go_back(await form_of(request), f"Stored, but the owner of {name} did not confirm it.", tone="warn")

    async def _resolve(self, request: web.Request) -> web.Response:
        form, key = await form_of(request), id_from(request.match_info["id"])
        decision, page = cast(Decision, request.match_info["decision"]), f"/submissions/{key}"
        if not await resolve(request[CONTEXT], [key], None, decision):
            return go_back(form, "It was no longer dead, so nothing was changed.", see=page, tone="warn")
        if decision == "resend":
            return await tell_result(request[CONTEXT], form, key)
        return go_back(form, f"You marked it as {decision}.", see=page, undo=key if decision == "delivered" else "")

    async def _undo(self, request: web.Request) -> web.Response:
        key = id_from(request.match_info["id"])
        await unresolve(request[CONTEXT], [key])
        return go_back(await form_of(request), "You took that back, and it was dead again.", see=f"/submissions/{key}")

    async def _cancel_group(self, request: web.Request) -> web.Response:
        form = await form_of(request)
        return go_back(form, (await cancel_group(request[CONTEXT], group_in(form))).summary())

    async def _decide_on_held(self, request: web.Request) -> web.Response:
        """On the one in the path, on those ticked, or on all that the filters match."""
        form, action, one = await form_of(request), request.match_info["action"], request.match_info.get("id")
        ids = [id_from(one)] if one else [id_from(name) for name, value in form.items() if value == "ticked"]
        selection = replace(selection_in(form), ids=None if form.get("all") else ids)
        is_release = action == "release"
        decide, past = (quarantine.release, "Released") if is_release else (quarantine.discard, "Discarded")
        if not (number := await decide(request[CONTEXT], selection, form.get("reason") or None)):
            if not ids and not form.get("all"):
                return go_back(form, "None was ticked.", tone="warn")
            why = "It could not be released: it is not held, or its form is gone." if is_release else "It is not held."
            return go_back(form, why, tone="warn")
        news = f"{past} {count(number, 'submission', 'submissions')}."
        if is_release:
            return go_back(form, news, see=f"/submissions/{ids[0]}" if len(ids) == 1 else "")
        was_on_its_page = form.get("back", "").startswith("/submissions/")
        return go_back({"back": "/quarantine"} if was_on_its_page else form, news)

    async def _pause_schedule(self, request: web.Request) -> web.Response:
        name, action = request.match_info["name"], request.match_info["action"]
        await set_schedule_paused(request[CONTEXT], name, action == "pause")
        return go_back(await form_of(request), f"You {action}d the schedule {name}.")

    async def _run_schedule(self, request: web.Request) -> web.Response:
        form, name = await form_of(request), request.match_info["name"]
        if batch_id := await run_schedule(request[CONTEXT], name):
            return go_back(form, f"Ran {name}.", see=f"/batches/{batch_id}")
        return go_back(form, f"Ran {name}, which had no items.")

"""Sending deliveries again, and telling what really came of it."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from aiohttp import web

from forebay.broker.dead_queue import SHOWN
from forebay.console.views import CONTEXT, form_of, go_back, id_from, link, render, selection_in, time_in
from forebay.ledger.submissions.selection import Selection
from forebay.model.deliveries import Ticket
from forebay.model.errors import Away
from forebay.model.states import State
from forebay.operations.actions.history import DeadGroup, members_of, show
from forebay.operations.actions.replay import PREVIEWS, SUPPRESSED, TRIAL, Progress, Replay, Resend
from forebay.operations.context import Context

_WATCHED_S = 3
_POLL_S = 0.1


class Replays:
    def __init__(self) -> None:
        self._running: dict[str, asyncio.Task[None]] = {}  # by destination

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/deliveries/{id}/replay", self._replay_one),
            web.post("/dead/replay", self._replay_group),
            web.post("/deliveries/{id}/again", self._resend_one),
            web.get("/destinations/{name}/resend", self._dry_run),
            web.post("/destinations/{name}/resend", self._resend_many),
        ]

    async def close(self, _app: web.Application) -> None:
        """What a replay had not reached stays as it was."""
        for replay in self._running.values():
            replay.cancel()

    async def _replay_one(self, request: web.Request) -> web.Response:
        form, key = await form_of(request), id_from(request.match_info["id"])
        replay = Replay(request[CONTEXT], form.get("destination", ""))
        reasons = [SUPPRESSED] if form.get("reason") == SUPPRESSED else []
        tickets, progress = await replay.select(Selection(ids=[key]), reasons, None)
        await replay.run(tickets, progress, trial=0)
        if not progress.replayed:
            return go_back(form, "Replayed 0, as it was no longer dead.", see=f"/submissions/{key}", tone="warn")
        return await tell_result(request[CONTEXT], form, tickets[0].key)

    async def _resend_one(self, request: web.Request) -> web.Response:
        form, key = await form_of(request), id_from(request.match_info["id"])
        destination = form.get("destination", "")
        resend = Resend(request[CONTEXT], destination)
        tickets, progress = await resend.select(Selection(ids=[key]), (), None)
        # The form names the key that its page showed. Any other is that of a resend that has been made since.
        await resend.run([each for each in tickets if each.key == key], progress, trial=0)
        if not progress.replayed:
            return go_back(form, "Resent 0, as it had been resent or erased meanwhile.", tone="warn")
        return await tell_result(request[CONTEXT], form, key, destination)

    async def _dry_run(self, request: web.Request) -> web.Response:
        context, name, began = request[CONTEXT], request.match_info["name"], time_in(request.query, "began")
        resend, selection = Resend(context, name, _cutoff_in(request.query)), selection_in(request.query)
        tickets, _ = await resend.select(selection, (), None) if began else ([], None)
        return render(
            request,
            "resend",
            name=name,
            forms=[form for form, each in context.config.forms.items() if name in each.destinations],
            selection=selection,
            fixed=time_in(request.query, "fixed"),
            began=began or datetime.now(UTC),
            matched=len(tickets) if began else None,
            previews=[await resend.preview(each) for each in tickets[:PREVIEWS]],
            trial=TRIAL,
        )

    async def _resend_many(self, request: web.Request) -> web.Response:
        form, name = await form_of(request), request.match_info["name"]
        resend = Resend(request[CONTEXT], name, _cutoff_in(form))
        if not form.get("began"):
            raise web.HTTPBadRequest(reason="Begin with a dry run")
        tickets, progress = await resend.select(selection_in(form), (), None if form.get("all") else TRIAL)
        return await self._run_in_background(form, name, resend, tickets, progress)

    async def _replay_group(self, request: web.Request) -> web.Response:
        form = await form_of(request)
        group = group_in(form)
        replay, tickets = Replay(request[CONTEXT], group.destination), await members_of(request[CONTEXT], group)
        return await self._run_in_background(form, group.destination, replay, tickets, Progress(len(tickets), 0))

    async def _run_in_background(
        self, form: Mapping[str, str], destination: str, replay: Replay, tickets: Sequence[Ticket], progress: Progress
    ) -> web.Response:
        if destination in self._running and not self._running[destination].done():
            raise web.HTTPConflict(reason="A replay of this destination is still under way")

        async def run() -> None:
            with suppress(Away):
                await replay.run(tickets, progress)

        task = self._running[destination] = asyncio.create_task(run())
        finished, _ = await asyncio.wait([task], timeout=_WATCHED_S)
        if not finished:
            rest = " The rest follows if they arrive; the audit log will say." * (progress.replayed < progress.matched)
            news = f"{progress.so_far()} so far, and those had not all arrived yet.{rest}"
            return go_back(form, news, see=link("/audit", subject=f"at {destination}"))
        if progress.stopped:
            return go_back(form, progress.summary(), see=link("/dead", destination=destination), tone="bad")
        states = ", ".join(f"{number:,} {state}" for state, number in progress.states.items())
        news = f"{progress.so_far()}: {states or 'none was left'}."
        return go_back(form, news, see=f"/destinations/{destination}")


async def tell_result(context: Context, form: Mapping[str, str], key: str, destination: str = "") -> web.Response:
    """Of a delivery that has just been queued again, once it has been tried or a few seconds have passed.

    A resend has a new key, so it is found by its old one and its `destination`.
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
        news, tone = "It was sent again, and delivered.", "good"
    elif delivery["state"] == State.DEAD:
        news, tone = f"It was tried again, and is not delivered ({delivery['reason']}): {cause}.", "bad"
    elif delivery["finished_at"]:
        news, tone = f"It was not sent, but {delivery['state']}: {cause}.", "warn"
    else:
        why = delivery["waiting_for"] or cause
        news, tone = f"It was queued again, but had not arrived yet{f' ({why})' if why else ''}.", "warn"
    return go_back(form, news, see=f"/submissions/{submission['id']}", tone=tone)


def _cutoff_in(form: Mapping[str, str]) -> datetime | None:
    """`began` stays the same from step to step, so that what one step has resent no longer matches."""
    return min(filter(None, [time_in(form, "began"), time_in(form, "fixed")]), default=None)


def group_in(form: Mapping[str, str]) -> DeadGroup:
    destination, reason, cause, until = (form.get(name, "") for name in ("destination", "reason", "cause", "until"))
    return DeadGroup(destination, reason, cause, until, SHOWN)

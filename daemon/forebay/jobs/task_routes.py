"""The routes with which an application enqueues tasks, reads their results and cancels them."""

import asyncio
import math
import time
from contextlib import nullcontext, suppress
from typing import Any
from uuid import UUID

import orjson
from aiohttp import web

from forebay.api.auth import ACTOR, Guard
from forebay.intake.batches import item_result
from forebay.intake.declared_jobs import DeclaredJobs
from forebay.intake.entries import sharing_the_loop
from forebay.intake.http.context import AppContext
from forebay.intake.http.refusal import Refusal, refuse
from forebay.intake.http.responses import json_response
from forebay.intake.tasks import job_form, task_entry, tasks_in
from forebay.ledger.submissions.tasks import Task, Tasks
from forebay.model import exact_json
from forebay.model.states import State
from forebay.model.submissions import Entry
from forebay.operations.context import Actor, Context, Role

SETTINGS = "Forebay-Settings"
LONGEST_WAIT_S = 50

_DRAIN_CHECK_S = 1
_PROGRAMS = (Role.WORKER, Role.SUBMITTER)


def declared_settings(request: web.Request) -> Any:
    """The job's settings that came with a request, or None if the sender does not declare the job."""
    if (text := request.headers.get(SETTINGS)) is None:
        return None
    with suppress(ValueError):
        return orjson.loads(text)
    raise refuse(422, "INVALID_SETTINGS", f"{SETTINGS} must be a JSON object, in ASCII.")


class TaskRoutes:
    def __init__(self, context: AppContext, jobs: DeclaredJobs) -> None:
        self._context = context
        self._jobs = jobs
        self._tasks = Tasks(context.ledger, context.config.limits.database_wait)
        self._large_bodies = asyncio.Semaphore(2)  # parsed tasks take many times the memory of their JSON

    def routes(self, guard: Guard) -> list[web.RouteDef]:
        return [
            web.post("/v1/jobs/{name}/tasks", guard(_PROGRAMS, self._enqueue, scoped=True)),
            web.get("/v1/tasks/{id}", guard(_PROGRAMS, self._get, scoped=True)),
            web.post("/v1/tasks/{id}/cancel", guard(_PROGRAMS, self._cancel, scoped=True)),
        ]

    async def _enqueue(self, request: web.Request) -> web.Response:
        context, name, actor = self._context, request.match_info["name"], request[ACTOR]
        actor.require_form(name)
        body = await context.admission.read_body(request, "batch_size")
        if (settings := declared_settings(request)) is not None:
            await self._jobs.create(name, settings, actor.name)
        elif name not in self._jobs.config.jobs:
            await self._jobs.catch_up()
        form, limits = job_form(self._jobs.config, name), context.config.limits
        async with self._large_bodies if len(body) > limits.submission_size else nullcontext():
            checked: list[Entry | str] = []
            async for task in sharing_the_loop(tasks_in(body, limits)):
                try:
                    checked.append(task_entry(name, form, limits, task))
                except Refusal as refusal:
                    checked.append(str(refusal))
            entries = [each for each in checked if isinstance(each, Entry)]
            if len(entries) == 1:
                receipts = iter([await context.spool.store(entries[0])])
            else:
                receipts = iter(await context.submissions.store_batch(None, entries))
        results = [item_result(next(receipts) if isinstance(each, Entry) else each) for each in checked]
        return json_response({"tasks": results}, 202)

    async def _get(self, request: web.Request) -> web.Response:
        task_id, actor, deadline = _id(request), request[ACTOR], time.monotonic() + _wait_s(request)
        _require_of_people(actor, Role.READER)
        task = await self._read(task_id)
        if time.monotonic() < deadline and (not task or self._allowed(task, actor)["finished_at"] is None):
            while (left_s := deadline - time.monotonic()) > 0 and not self._context.admission.draining:
                if await self._tasks.wait(task_id, min(left_s, _DRAIN_CHECK_S)) or not request.transport:
                    break
            task = await self._read(task_id)
        return await self._reply(self._allowed(task, actor), actor)

    async def _cancel(self, request: web.Request) -> web.Response:
        task_id, actor = _id(request), request[ACTOR]
        _require_of_people(actor, Role.OPERATOR)
        task = self._allowed(await self._read(task_id), actor)
        if task["key"] and task["state"] in (State.PENDING, State.SENDING):
            async with self._acting(actor).transaction() as transaction:
                if await Tasks(transaction.ledger, 0).cancel(task["key"]):
                    await transaction.audit("cancelled", f"{task['key']} at {task['job']}", about=[task["id"]])
            task = self._allowed(await self._tasks.read(task_id), actor)
        return await self._reply(task, actor)

    async def _read(self, task_id: str) -> Task | None:
        task = await self._tasks.read(task_id)
        if task and task["job"] not in self._jobs.config.forms:  # another instance may have just declared the job
            await self._jobs.catch_up()
        return task

    def _allowed(self, task: Task | None, actor: Actor) -> Task:
        if not task or task["job"] not in self._jobs.config.jobs or not actor.sees(task["job"]):
            raise _not_found()
        return task

    async def _reply(self, task: Task, actor: Actor) -> web.Response:
        if not _is_program(actor):
            await self._acting(actor).audit("revealed", task["id"], about=[task["id"]])
        form = self._jobs.config.forms.get(task["job"])
        # A form that visitors post to holds leads, which an application's token may not read.
        shown = task if form and form.verbatim else task | {"data": None}
        body = exact_json.dumps(shown)
        return web.Response(body=body, content_type="application/json", headers={"Cache-Control": "no-store"})

    def _acting(self, actor: Actor) -> Context:
        return Context(self._context.config, self._context.ledger, actor)


def _is_program(actor: Actor) -> bool:
    return actor.is_application or actor.role in _PROGRAMS


def _require_of_people(actor: Actor, role: Role) -> None:
    """A program knows only the ids of its own tasks. A person can list every id, and so needs the usual role."""
    if not _is_program(actor):
        actor.admit(role, scoped=True)


def _id(request: web.Request) -> str:
    with suppress(ValueError):
        return str(UUID(request.match_info["id"]))
    raise _not_found()


def _wait_s(request: web.Request) -> float:
    with suppress(ValueError):
        if 0 <= (wait_s := float(request.query.get("wait", 0))) < math.inf:
            return min(wait_s, LONGEST_WAIT_S)
    raise refuse(400, "INVALID_WAIT", "wait must be a number of seconds.", "wait")


def _not_found() -> Refusal:
    return refuse(404, "TASK_NOT_FOUND", "No stored task has that id.")

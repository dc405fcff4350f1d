"""The routes that workers call: a WebSocket to their job's owner, and their runs' steps and follow-up submissions."""

import asyncio
import hashlib
from contextlib import AsyncExitStack, suppress
from typing import Any

from aiohttp import WSMsgType, web

from forebay.api.auth import ACTOR, Guard
from forebay.broker.tunnels import NoAnswer, Tunnels
from forebay.config.previous_names import present_name
from forebay.contacts.erasure import FollowUps
from forebay.intake.batches import item_entry
from forebay.intake.declared_jobs import DeclaredJobs
from forebay.intake.entries import own_key
from forebay.intake.forms.visitors import visitor_address
from forebay.intake.http.bodies import refusing_bad_json
from forebay.intake.http.context import AppContext
from forebay.intake.http.refusal import Refusal, refuse, unavailable
from forebay.intake.http.responses import json_response
from forebay.intake.tasks import apply_options, job_form
from forebay.jobs.protocol import workers_service
from forebay.jobs.settings import WorkerDestination
from forebay.jobs.task_routes import declared_settings
from forebay.ledger.queue.steps import RESERVED, FinishedSteps, Progress
from forebay.model import exact_json
from forebay.model.deliveries import RunId
from forebay.model.errors import BrokerUnavailable
from forebay.model.states import Lane
from forebay.model.submissions import Entry, Verdict
from forebay.operations.context import Actor, Context, Role

_MAX_FRAME = 16 << 20
_MAX_STEP = 2 << 20  # the size limit of a step as JSON; it fits a result of 1 MB and the step's name
_DRAIN_CHECK_S = 0.5
_SOCKET_TIMEOUT_S = 60


class _WorkerSocket:
    """A worker's WebSocket, as a `Stream`."""

    def __init__(self, request: web.Request) -> None:
        self._transport = request.transport
        self.response = web.WebSocketResponse(
            max_msg_size=_MAX_FRAME + 1, compress=False, timeout=1, receive_timeout=_SOCKET_TIMEOUT_S
        )

    async def send(self, text: str) -> None:
        try:
            async with asyncio.timeout(_SOCKET_TIMEOUT_S):
                await self.response.send_str(text)
        except TimeoutError:  # the worker has stopped reading
            if self._transport:
                self._transport.abort()
        except ConnectionError:
            pass

    async def receive(self) -> str | None:
        with suppress(ConnectionError, TimeoutError):
            if (frame := await self.response.receive()).type is WSMsgType.TEXT:
                return str(frame.data)
        return None

    async def close(self) -> None:
        await self.response.close(drain=False)


class WorkerRoutes:
    def __init__(self, context: AppContext, jobs: DeclaredJobs, tunnels: Tunnels) -> None:
        self._jobs = jobs
        self._context = context
        self._tunnels = tunnels
        self._steps = FinishedSteps(context.ledger, context.config.limits.database_wait)
        self._follow_ups = FollowUps(context.ledger, context.config.forms, context.config.limits.database_wait)

    def routes(self, guard: Guard) -> list[web.RouteDef]:
        """The workers' routes. A run's id holds a random token, so only that run's worker can name the run."""
        return [
            web.get("/v1/jobs/{name}/worker", guard(Role.WORKER, self._connect, scoped=True), allow_head=False),
            web.get("/v1/runs/{run}/steps", guard(Role.WORKER, self._get_steps, scoped=True)),
            web.post("/v1/runs/{run}/steps", guard(Role.WORKER, self._post_step, scoped=True)),
            web.post("/v1/runs/{run}/submissions", guard(Role.WORKER, self._post_submission, scoped=True)),
        ]

    async def _connect(self, request: web.Request) -> web.StreamResponse:
        name, actor, socket = request.match_info["name"], request[ACTOR], _WorkerSocket(request)
        actor.require_form(name)
        settings = declared_settings(request)
        if settings is None:
            if name not in self._jobs.config.destinations:
                await self._jobs.catch_up()
            if not isinstance(self._jobs.config.destinations.get(name), WorkerDestination):
                raise refuse(404, "JOB_NOT_FOUND", "There is no such job.")
        if not socket.response.can_prepare(request):
            raise refuse(400, "NOT_A_WEBSOCKET", "Workers connect by WebSocket; a proxy must pass the upgrade on.")
        if self._context.admission.draining:
            raise unavailable("This instance is stopping.")
        try:
            async with AsyncExitStack() as stack:
                if settings is not None:
                    await stack.enter_async_context(self._jobs.holding(name, settings, actor.name))
                owner = await stack.enter_async_context(self._tunnels.connect(workers_service(name)))
                await self._audit_connection(request, name)
                with suppress(ConnectionError):
                    await socket.response.prepare(request)
                    closing = asyncio.create_task(self._close_when_draining(socket))
                    try:
                        await owner(socket)
                    finally:
                        closing.cancel()
        except NoAnswer:
            raise unavailable("No instance is ready to run this job.") from None
        except BrokerUnavailable:
            raise unavailable("This instance does not own the job, and needs RabbitMQ to reach its owner.") from None
        return socket.response

    async def _audit_connection(self, request: web.Request, job: str) -> None:
        """A worker receives the data of any of the job's tasks, so its connection is audited in place of each task."""
        config = self._context.config
        address = visitor_address(request, config.server.trusted_proxies) or "an unknown address"
        await Context(config, self._context.ledger, request[ACTOR]).audit("connected a worker", f"{job} from {address}")

    async def _close_when_draining(self, socket: _WorkerSocket) -> None:
        while not self._context.admission.draining:
            await asyncio.sleep(_DRAIN_CHECK_S)
        await socket.close()

    async def _get_steps(self, request: web.Request) -> web.Response:
        steps = (await self._progress(_run(request))).steps
        return _reply({"steps": {name: each for name, each in steps.items() if not name.startswith(RESERVED)}})

    async def _post_step(self, request: web.Request) -> web.Response:
        run, step = _run(request), await self._body(request, "name")
        if step["name"].startswith(RESERVED) or len(exact_json.dumps(step)) > _MAX_STEP:
            raise refuse(400, "INVALID_STEP", "A step needs a printable name, and a result of 1 MB at most.")
        if not await self._steps.keep(run, step["name"], step.get("result")):
            raise _ended()
        return json_response({})

    async def _post_submission(self, request: web.Request) -> web.Response:
        """Store a follow-up, and note it as a step.

        The step stops a replayed job from submitting the follow-up again, even after retention has deleted it.
        """
        run, body = _run(request), await self._body(request, "form", "key")
        name = f"{RESERVED}{body['form']}\0{body['key']}"
        lane, steps = await self._progress(run, name)
        entry = await self._follow_up(request[ACTOR], run, body)
        digest = hashlib.sha256(entry.comparable).hexdigest()
        if earlier := steps.get(name):
            return json_response({"id": earlier["id"], "status": "duplicate" if earlier["of"] == digest else "changed"})
        entry.lane = Lane.BULK if lane is Lane.BULK else entry.lane
        apply_options(entry, body.get("task") or {}, self._context.config.limits)
        if (receipt := await self._follow_ups.store(entry, run.key)) is None:  # the job has been erased
            raise _ended()
        if receipt.verdict is Verdict.CONFLICT:
            return json_response({"id": receipt.id, "status": "changed"})
        await self._steps.keep(run, name, {"id": receipt.id, "of": digest})
        return json_response({"id": receipt.id, "status": receipt.verdict})

    async def _follow_up(self, actor: Actor, run: RunId, body: dict[str, Any]) -> Entry:
        """Build a follow-up's entry. If the follow-up is a task with settings, declare its job first."""
        name, task = present_name(body["form"], self._jobs.config.forms), body.get("task")
        actor.require_form(name)
        if not isinstance(task, dict | None):
            raise refuse(400, "INVALID_TASK", "task must be an object.")
        try:
            if task and (settings := task.pop("settings", None)) is not None:
                await self._jobs.create(name, settings, actor.name)
            form = self._jobs.config.forms.get(name) if task is None else job_form(self._jobs.config, name)
        except Refusal as refusal:  # on this route, 404 and 409 concern the run
            raise refusal if refusal.status == 503 else Refusal(422, refusal.problems) from None
        if not form:
            raise refuse(400, "FORM_NOT_FOUND", f"There is no form named {body['form'][:70]!a}.")
        key = own_key("job", run.key, body["key"])
        entry = item_entry(name, form, self._context.config.limits, {"data": body.get("data")}, key)
        entry.lane = Lane(form.lane)
        return entry

    async def _progress(self, run: RunId, only: str | None = None) -> Progress:
        if not (progress := await self._steps.read(run, only)):
            raise _ended()
        return progress

    async def _body(self, request: web.Request, *texts: str) -> dict[str, Any]:
        """Read a request's JSON body. `texts` names the members of the body that must be strings."""
        content = await self._context.admission.read_body(request, "batch_size")
        with refusing_bad_json(self._context.config.limits):
            body = exact_json.loads(content)
        with suppress(TypeError):  # raised for a lone surrogate, or nesting too deep to serialise
            if isinstance(body, dict) and all(isinstance(body.get(key), str) for key in texts):
                exact_json.dumps([body])
                return body
        raise refuse(400, "INVALID_BODY", f"The body must be a JSON object with text for {' and '.join(texts)}.")


def _run(request: web.Request) -> RunId:
    if not (run := RunId.parse(request.match_info["run"])):
        raise refuse(404, "NOT_FOUND", "Nothing has that id.")
    return run


def _ended() -> Refusal:
    return refuse(409, "RUN_ENDED", "The job has been cancelled, or another run has taken this one's place.")


def _reply(content: object) -> web.Response:
    return web.Response(body=exact_json.dumps(content), content_type="application/json")

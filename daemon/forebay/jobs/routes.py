"""The routes that workers call: a WebSocket to their job's owner, and their runs' steps and follow-up submissions."""

import asyncio
import hashlib
from contextlib import suppress
from typing import Any

from aiohttp import WSMsgType, web

from forebay.api.auth import Guard
from forebay.broker.tunnels import NoAnswer, Tunnels
from forebay.config.previous_names import present_name
from forebay.contacts.erasure import FollowUps
from forebay.intake.batches import item_entry
from forebay.intake.entries import own_key
from forebay.intake.http.bodies import refusing_bad_json
from forebay.intake.http.context import AppContext
from forebay.intake.http.refusal import Refusal, refuse, unavailable
from forebay.intake.http.responses import json_response
from forebay.jobs.protocol import workers_service
from forebay.jobs.settings import WorkerDestination
from forebay.ledger.queue.steps import FinishedSteps, Progress
from forebay.model import exact_json
from forebay.model.deliveries import RunId
from forebay.model.errors import BrokerUnavailable
from forebay.model.states import Lane
from forebay.model.submissions import Verdict
from forebay.operations.context import Role

_MAX_FRAME = 16 << 20
_MAX_STEP = 2 << 20  # a result of 1 MB, with room to spare for the step's name
_DRAIN_CHECK_S = 0.5
_SOCKET_TIMEOUT_S = 60
# Each follow-up submission is also stored as a step, whose name has this prefix. The step stops a replayed job from
# submitting it again, even after retention has deleted the submission.
_FOLLOW_UP = "\0"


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
    def __init__(self, context: AppContext, tunnels: Tunnels) -> None:
        self._context = context
        self._tunnels = tunnels
        self._steps = FinishedSteps(context.ledger, context.config.limits.database_wait)
        self._follow_ups = FollowUps(context.ledger, context.config.forms, context.config.limits.database_wait)

    def routes(self, guard: Guard) -> list[web.RouteDef]:
        """The workers' routes. They need the admin role, because workers read every job's data with no audit entry."""
        return [
            web.get("/v1/jobs/{name}/worker", guard(Role.ADMIN, self._connect), allow_head=False),
            web.get("/v1/runs/{run}/steps", guard(Role.ADMIN, self._get_steps)),
            web.post("/v1/runs/{run}/steps", guard(Role.ADMIN, self._post_step)),
            web.post("/v1/runs/{run}/submissions", guard(Role.ADMIN, self._post_submission)),
        ]

    async def _connect(self, request: web.Request) -> web.StreamResponse:
        name, socket = request.match_info["name"], _WorkerSocket(request)
        if not isinstance(self._context.config.destinations.get(name), WorkerDestination):
            raise refuse(404, "JOB_NOT_FOUND", "There is no such job.")
        if not socket.response.can_prepare(request):
            raise refuse(400, "NOT_A_WEBSOCKET", "Workers connect by WebSocket; a proxy must pass the upgrade on.")
        if self._context.admission.draining:
            raise unavailable("This instance is stopping.")
        try:
            async with self._tunnels.connect(workers_service(name)) as owner:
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

    async def _close_when_draining(self, socket: _WorkerSocket) -> None:
        while not self._context.admission.draining:
            await asyncio.sleep(_DRAIN_CHECK_S)
        await socket.close()

    async def _get_steps(self, request: web.Request) -> web.Response:
        steps = (await self._progress(_run(request))).steps
        return _reply({"steps": {name: each for name, each in steps.items() if not name.startswith(_FOLLOW_UP)}})

    async def _post_step(self, request: web.Request) -> web.Response:
        run, step = _run(request), await self._body(request, "name")
        if step["name"].startswith(_FOLLOW_UP) or len(exact_json.dumps(step)) > _MAX_STEP:
            raise refuse(400, "INVALID_STEP", "A step needs a printable name, and a result of 1 MB at most.")
        if not await self._steps.keep(run, step["name"], step.get("result")):
            raise _ended()
        return json_response({})

    async def _post_submission(self, request: web.Request) -> web.Response:
        config, run, body = self._context.config, _run(request), await self._body(request, "form", "key")
        form_name = present_name(body["form"], config.forms)
        if not (form := config.forms.get(form_name)):
            raise refuse(400, "FORM_NOT_FOUND", f"There is no form named {body['form'][:70]!a}.")
        key = own_key("job", run.key, body["key"])
        entry = item_entry(form_name, form, config.limits, {"data": body.get("data")}, key)
        name, digest = f"{_FOLLOW_UP}{body['form']}\0{body['key']}", hashlib.sha256(entry.comparable).hexdigest()
        lane, steps = await self._progress(run, name)
        if earlier := steps.get(name):
            return json_response({"id": earlier["id"], "status": "duplicate" if earlier["of"] == digest else "changed"})
        entry.lane = Lane.BULK if lane is Lane.BULK else Lane(form.lane)
        if (receipt := await self._follow_ups.store(entry, run.key)) is None:  # the job has been erased
            raise _ended()
        if receipt.verdict is Verdict.CONFLICT:
            return json_response({"id": receipt.id, "status": "changed"})
        await self._steps.keep(run, name, {"id": receipt.id, "of": digest})
        return json_response({"id": receipt.id, "status": receipt.verdict})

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

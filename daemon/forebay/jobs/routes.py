"""What workers call: a connection to their job's owner, and their runs' steps and follow-ups."""

import asyncio
import hashlib
from collections import deque
from contextlib import suppress
from typing import Any

from aiohttp import WSMsgType, web

from forebay.api.auth import Guard
from forebay.config.renames import present_name
from forebay.intake.batches import item_entry
from forebay.intake.entries import own_key
from forebay.intake.http.bodies import refusing_bad_json
from forebay.intake.http.context import AppContext
from forebay.intake.http.refusal import Refusal, refuse, unavailable
from forebay.intake.http.responses import json_response
from forebay.jobs.tunnels import Tunnels
from forebay.ledger.queue.steps import FinishedSteps, Progress
from forebay.model import exact_json
from forebay.model.deliveries import RunId
from forebay.model.states import Lane
from forebay.model.submissions import Verdict
from forebay.operations.context import Role
from forebay.tasks import Wakeup

_LARGEST_FRAME = 16 << 20
_LARGEST_STEP = 2 << 20  # a result of 1 MB, with room to spare for the step's name
_DRAIN_CHECK_S = 0.5
_LONGEST_SILENCE_S = 60
# A follow-up is kept as a step too, since its own record may be deleted before its job is replayed.
_FOLLOW_UP = "\0"


class _Socket:
    """The worker's `End` of its connection to the owner."""

    def __init__(self) -> None:
        self.response = web.WebSocketResponse(
            max_msg_size=_LARGEST_FRAME, compress=False, timeout=1, receive_timeout=_LONGEST_SILENCE_S
        )
        self.is_closed = False
        self.changed = Wakeup()
        self._frames: deque[str] = deque()

    def send(self, text: str) -> None:
        self._frames.append(text)
        self.changed.ring()

    def close(self) -> None:
        self.is_closed = True
        self.changed.ring()

    async def flush(self) -> None:
        while self._frames:
            await self.response.send_str(self._frames.popleft())


class WorkerRoutes:
    def __init__(self, context: AppContext, tunnels: Tunnels) -> None:
        self._context = context
        self._tunnels = tunnels
        self._steps = FinishedSteps(context.ledger, context.config.limits.database_wait)

    def routes(self, guard: Guard) -> list[web.RouteDef]:
        """A worker reads the data of every job, with no entry in the audit log, so no lesser user may be one."""
        return [
            web.get("/v1/jobs/{name}/worker", guard(Role.ADMIN, self._connect), allow_head=False),
            web.get("/v1/runs/{run}/steps", guard(Role.ADMIN, self._get_steps)),
            web.post("/v1/runs/{run}/steps", guard(Role.ADMIN, self._post_step)),
            web.post("/v1/runs/{run}/submissions", guard(Role.ADMIN, self._post_submission)),
        ]

    async def _connect(self, request: web.Request) -> web.StreamResponse:
        name, socket = request.match_info["name"], _Socket()
        if not (destination := self._context.config.destinations.get(name)) or not destination.runs_remotely:
            raise refuse(404, "JOB_NOT_FOUND", "There is no such job.")
        if not socket.response.can_prepare(request):
            raise refuse(400, "NOT_A_WEBSOCKET", "Workers connect by WebSocket; a proxy must pass the upgrade on.")
        if self._context.admission.draining or not (owner := await self._tunnels.open(name, socket)):
            raise unavailable("No instance is ready to run this job.")
        try:
            with suppress(ConnectionError, TimeoutError):
                await socket.response.prepare(request)
                writing = asyncio.create_task(self._write(socket))
                try:
                    async for frame in socket.response:
                        if frame.type is not WSMsgType.TEXT:
                            break
                        owner.send(frame.data)
                        await socket.flush()  # the answer need not wait for the event loop's next turn
                finally:
                    writing.cancel()
        finally:
            owner.close()
        return socket.response

    async def _write(self, socket: _Socket) -> None:
        with suppress(ConnectionError):
            while not socket.is_closed and not self._context.admission.draining:
                await socket.changed.wait(_DRAIN_CHECK_S)
                await socket.flush()
            await socket.flush()
        await socket.response.close()

    async def _get_steps(self, request: web.Request) -> web.Response:
        steps = (await self._progress(_run(request))).steps
        return _reply({"steps": {name: each for name, each in steps.items() if not name.startswith(_FOLLOW_UP)}})

    async def _post_step(self, request: web.Request) -> web.Response:
        run, step = _run(request), await self._body(request, "name")
        if step["name"].startswith(_FOLLOW_UP) or len(exact_json.dumps(step)) > _LARGEST_STEP:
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
        receipt = await self._context.submissions.store(entry)
        if receipt.verdict is Verdict.CONFLICT:
            return json_response({"id": receipt.id, "status": "changed"})
        await self._steps.keep(run, name, {"id": receipt.id, "of": digest})
        return json_response({"id": receipt.id, "status": receipt.verdict})

    async def _progress(self, run: RunId, only: str | None = None) -> Progress:
        if not (progress := await self._steps.read(run, only)):
            raise _ended()
        return progress

    async def _body(self, request: web.Request, *texts: str) -> dict[str, Any]:
        """`texts` are the keys that must hold a string."""
        content = await self._context.admission.read_body(request, "batch_size")
        with refusing_bad_json(self._context.config.limits):
            body = exact_json.loads(content)
        with suppress(TypeError):  # half of a surrogate pair, or nesting too deep to write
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

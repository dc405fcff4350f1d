"""A worker that speaks the protocol by hand, so that a test decides each message."""

import asyncio
import json
from uuid import uuid4

import aiohttp

from tests.harness.site import API_TOKEN
from tests.harness.waiting import eventually


class HandWorker:
    """Like a real worker, it connects again whenever its connection ends, and sends its settings each time."""

    def __init__(self, site, job, settings=None, *, token=API_TOKEN, url=None):
        self.timeout = None  # from the latest welcome
        self.messages = []
        self._site, self._url, self._id, self._runs = (
            site,
            f"{url or site.url}/v1/jobs/{job}/worker",
            str(uuid4()),
            set(),
        )
        self._headers = {"Authorization": f"Bearer {token}"}
        self._headers |= {} if settings is None else {"Forebay-Settings": json.dumps(settings)}
        self._socket, self._connections, self._jobs = None, 0, []

    async def __aenter__(self):
        self._task = asyncio.create_task(self._stay_connected())
        await eventually(lambda: self._socket is not None or (self._task.done() and self._task.result()))
        return self

    async def __aexit__(self, *_):
        self._task.cancel()
        await asyncio.wait([self._task])

    async def send(self, kind, **members):
        await eventually(lambda: self._socket is not None)
        await self._socket.send_json([{"type": kind, **members}])

    async def take(self):
        async def ask():
            if not self._jobs:
                await self.send("take", count=1)
            return self._jobs

        await eventually(ask, every=0.2)
        await self.send("take", count=0)
        return self._jobs.pop(0)

    async def finish(self, job, outcome="done", **members):
        await self.send("finish", run=job["run"], outcome=outcome, **members)
        await eventually(lambda: job["run"] not in self._runs)

    async def _stay_connected(self):
        while True:
            try:
                async with self._site.http.ws_connect(self._url, headers=self._headers) as socket:
                    await self._converse(socket)
            except aiohttp.WSServerHandshakeError as refusal:
                if refusal.status != 503:
                    raise
            except (aiohttp.ClientError, OSError):
                pass
            self._socket = None
            await asyncio.sleep(0.1)

    async def _converse(self, socket):
        self._connections += 1
        await socket.send_json(
            [{"type": "hello", "worker": self._id, "connection": self._connections, "runs": [*self._runs]}]
        )
        while True:
            try:
                frame = await socket.receive(timeout=0.5)
            except TimeoutError:
                await socket.send_str("[]")
                continue
            if frame.type is not aiohttp.WSMsgType.TEXT:
                return
            for message in frame.json():
                self.messages.append(message)
                if message["type"] == "welcome":
                    self._socket, self.timeout = socket, message["timeout"]
                elif message["type"] == "jobs":
                    self._jobs += message["jobs"]
                    self._runs |= {each["run"] for each in message["jobs"]}
                elif message["type"] == "release":
                    self._runs -= set(message["runs"])

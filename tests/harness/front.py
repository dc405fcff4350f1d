"""One daemon that all of a module's tests share, and the ways to post to it."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlencode

import pytest_asyncio

from forebay.model import exact_json
from forebay.rehearsal.http_api import HttpApi
from tests.harness.site import BEARER, Site

BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}
JSON = {"Content-Type": "application/json"}
URLENCODED = {"Content-Type": "application/x-www-form-urlencoded"}
BOUNDARY = "----boundary7MA4YWxkTrZu0gW"
MULTIPART = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
PUBLIC_URL = "https://forms.example.com"


def form(name, *lines, public=True):
    return "\n".join([f"[forms.{name}]", 'destinations = ["hook"]', f"public = {json.dumps(public)}", *lines, ""])


def multipart(pairs):
    """As a browser writes it. A value is text, or a file's name and content."""

    def quoted(name):
        return name.replace('"', "%22").replace("\r", "%0D").replace("\n", "%0A")

    parts = []
    for name, value in pairs:
        head = f'--{BOUNDARY}\r\nContent-Disposition: form-data; name="{quoted(name)}"'
        if isinstance(value, tuple):
            head += f'; filename="{quoted(value[0])}"\r\nContent-Type: text/html'
        parts += [head.encode(), b"", value[1] if isinstance(value, tuple) else value.encode()]
    return b"\r\n".join([*parts, f"--{BOUNDARY}--\r\n".encode()])


ENCODINGS = {
    "urlencoded": lambda pairs: (urlencode(pairs).encode(), URLENCODED),
    "multipart": lambda pairs: (multipart(pairs), MULTIPART),
    "json": lambda pairs: (("{" + ",".join(f"{json.dumps(k)}:{json.dumps(v)}" for k, v in pairs) + "}").encode(), JSON),
}


@dataclass
class Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes

    def __getitem__(self, name):
        return json.loads(self.body)[name]

    @property
    def codes(self):
        return [error["code"] for error in self["errors"]]


class Front:
    """`api` receives the destination `hook`; `other` is for anything else that a test needs, at `{other}`."""

    def __init__(self, site, api, other):
        self.site, self.api, self.other = site, api, other

    async def start(self, tables):
        text = f"""{tables.replace("{other}", self.other.url)}
            [integrations.acme]
            type = "http"
            base_url = "{self.api.url}"
            [destinations.hook]
            integration = "acme"
        """
        self.instance = await self.site.start(text, server=f'public_url = "{PUBLIC_URL}"')

    async def request(self, method, path, body=None, headers=None, *, instance=None):
        url = (instance or self.instance).url + path.removeprefix(PUBLIC_URL)
        async with self.site.http.request(method, url, data=body, headers=headers, allow_redirects=False) as reply:
            return Answer(reply.status, reply.headers, await reply.read())

    async def post(self, body, headers=None, *, form="contact", instance=None):
        return await self.request("POST", f"/f/{form}", body, headers, instance=instance)

    async def batch(self, document, headers=None, *, form="contact", instance=None):
        body = document if isinstance(document, bytes) else json.dumps(document)
        headers = BEARER | JSON | (headers or {})
        return await self.request("POST", f"/v1/forms/{form}/batches", body, headers, instance=instance)

    @asynccontextmanager
    async def open_transaction(self):
        """For holding a lock that the daemon needs."""
        async with (await self.site.ledger()).shared.transaction() as connection:
            await connection.execute("set local idle_in_transaction_session_timeout = 0")
            yield connection

    def calls_with(self, text):
        return [call for call in self.api.calls if text.encode() in call.body]

    async def arrival(self, text):
        """The one request at the receiver that holds this text, such as a submission's id."""
        await self.api.wait_until(lambda: self.calls_with(text))
        [call] = self.calls_with(text)
        return call

    async def data(self, text):
        return exact_json.loads((await self.arrival(text)).body)["data"]

    async def arrivals(self, text):
        """How many hold this text, once nothing is left to deliver."""
        await self.site.settled()
        return len(self.calls_with(text))

    async def quarantine(self, submission_id):
        return (await self.site.get(f"/v1/submissions/{submission_id}"))["quarantine"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def front(request, tmp_path_factory, postgres, rabbitmq):
    """One daemon for all of a module's tests, configured by the module's `TABLES`."""
    for server in (postgres, rabbitmq):
        await asyncio.to_thread(server.start)
    async with AsyncExitStack() as stack:
        api, other = await stack.enter_async_context(HttpApi()), await stack.enter_async_context(HttpApi())
        site = await stack.enter_async_context(Site(tmp_path_factory.mktemp("site"), postgres, rabbitmq))
        front = Front(site, api, other)
        await front.start(request.module.TABLES)
        yield front

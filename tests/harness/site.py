"""One deployment of Forebay: real daemon processes, reached through HTTP and the command line."""

import asyncio
import json
import os
import secrets
import textwrap
from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

import aiohttp
import asyncpg

from forebay.config.load import load
from forebay.ledger import open_ledger
from forebay.model.errors import LedgerUnavailable
from forebay.operations.status.declared import current_config
from forebay.operations.status.report import status
from scripts.servers import free_port
from scripts.servers.daemon import Daemon
from tests.harness.forked import FOREBAY, popen
from tests.harness.management import Management
from tests.harness.waiting import eventually

API_TOKEN = "api-token-for-the-tests"
ADMIN_TOKEN = "admin-token-for-the-tests"
SECRET_KEY = "a secret key that only the tests ever use"
BEARER = {"Authorization": f"Bearer {API_TOKEN}"}


def one_hook(api, *, form="", integration="", destination=""):
    """The form `contact`, whose destination `hook` is on the integration `acme`; with any extra lines of TOML."""
    return f"""
        [forms.contact]
        destinations = ["hook"]
        public = true
        {form}
        [integrations.acme]
        type = "http"
        base_url = "{api.url}"
        {integration}
        [destinations.hook]
        integration = "acme"
        {destination}
    """


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


async def forebay(*arguments, env=None, cwd=None):
    with TemporaryFile() as out, TemporaryFile() as err:
        options = {"env": os.environ | (env or {}), "cwd": cwd, "stdout": out, "stderr": err}
        process = await asyncio.to_thread(popen, [FOREBAY, *map(str, arguments)], **options)
        try:
            code = await asyncio.to_thread(process.wait)
        finally:
            process.kill()
        out.seek(0)
        err.seek(0)
        return Ran(code, out.read().decode(), err.read().decode())


class Instance:
    def __init__(self, folder, text, variables, program):
        folder.mkdir()
        port, admin_port = free_port(), free_port()
        self.config, self.log_file = folder / "config.toml", folder / "forebay.log"
        self.config.write_text(
            f'[server]\nlisten = "127.0.0.1:{port}"\nadmin_listen = "127.0.0.1:{admin_port}"\n{text}'
        )
        self.name = folder.name  # a configuration can read it as ${WHO}
        self.process = Daemon(
            self.config, port, variables={"WHO": self.name} | variables, program=program, log=self.log_file, popen=popen
        )
        self.url, self.admin_url = self.process.url, f"http://127.0.0.1:{admin_port}"

    async def start(self):
        await asyncio.to_thread(self.process.start)

    async def stop(self):
        """SIGTERM. Returns the exit code."""
        await asyncio.to_thread(self.process.stop)
        return self.process.exit_code

    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def events(self, name):
        return [event for event in map(json.loads, self.log().splitlines()) if event["event"] == name]


class Site:
    def __init__(self, folder, postgres, rabbitmq):
        self.folder = folder
        self.postgres = postgres
        self.rabbitmq = rabbitmq
        self.name = f"t{secrets.token_hex(4)}"
        self.instances = []
        self.program = None  # what to run in place of the installed `forebay`
        self.variables = {}
        self.expects_errors = False  # in the daemon's log
        self._text = ""
        self._stack = AsyncExitStack()
        self._ledger = None

    async def __aenter__(self):
        self._stack.push_async_callback(self._drop_schema)
        # No connection is reused, so that a restart between two posts needs no care.
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, force_close=True))
        self._stack.push_async_callback(self.http.close)
        self.management = Management(self.http, self.rabbitmq, self.name)
        return self

    async def __aexit__(self, *_):
        async with self._stack:
            for instance in self.instances:
                instance.process.kill()
                print(f"--- {instance.log_file}\n{instance.log()[-6000:]}")
            if self.rabbitmq.running:
                await self.management.delete_all()
        errors = [line for each in self.instances for line in each.log().splitlines() if '"level": "error"' in line]
        assert self.expects_errors or not errors, "the daemon logged an error"

    async def _drop_schema(self):
        """Every new connection reads the server's catalogue, so schemas that were left behind slow later tests down."""
        with suppress(OSError, asyncpg.PostgresError):  # a fault test may leave the server stopped, or a table locked
            connection = await asyncpg.connect(self.postgres.url, ssl=False, server_settings={"lock_timeout": "1s"})
            try:
                await connection.execute(f'drop schema if exists "{self.name}" cascade')
            finally:
                connection.terminate()

    def prepare(self, text=None, *, server="", database=None, broker=None, secret_key=SECRET_KEY, variables=None):
        """Another instance, not started. Without `text`, it has the same tables as the last."""
        self._text = text or self._text
        shared = f"""
            {server}
            [database]
            schema = "{self.name}"
            {database or f'url = "{self.postgres.url}"'}
            [broker]
            prefix = "{self.name}"
            {broker or f'url = "{self.rabbitmq.url}"'}
            [security]
            secret_key = {json.dumps(secret_key)}
            api_tokens = ["{API_TOKEN}"]
            admin_token = "{ADMIN_TOKEN}"
        """
        folder = self.folder / f"instance{len(self.instances)}"
        text = textwrap.dedent(shared) + textwrap.dedent(self._text)
        self.instances.append(Instance(folder, text, self.variables | (variables or {}), self.program))
        return self.instances[-1]

    async def start(self, text=None, **settings):
        instance = self.prepare(text, **settings)
        await instance.start()
        return instance

    @property
    def url(self):
        return next(each.url for each in self.instances if each.process.running)

    async def post(self, data, *, form="contact", headers=None):
        """Post a form that must be accepted, and return its submission's id."""
        async with self.http.post(f"{self.url}/f/{form}", data=data, headers=headers) as reply:
            assert reply.status == 202, await reply.text()
            return (await reply.json())["id"]

    async def post_many(self, count, *, form="contact", at_once=32):
        numbers, ids = iter(range(count)), []

        async def visitor(http):
            for n in numbers:
                async with http.post(f"{url}/f/{form}", data={"email": f"lead{n}@example.com"}) as reply:
                    assert reply.status == 202, await reply.text()
                    ids.append((await reply.json())["id"])

        url = self.url
        async with aiohttp.ClientSession() as http:
            await asyncio.gather(*(visitor(http) for _ in range(at_once)))
        return ids

    async def batch(self, items, *, form="contact", headers=None):
        """`items` is a list of items, or how many to make up."""
        items = [{"data": {"n": n}} for n in range(items)] if isinstance(items, int) else items
        url = f"{self.url}/v1/forms/{form}/batches"
        async with self.http.post(url, json={"items": items}, headers=BEARER | (headers or {})) as reply:
            assert reply.status == 202, await reply.text()
            return await reply.json()

    async def get(self, path):
        async with self.http.get(f"{self.url}{path}", headers=BEARER) as reply:
            assert reply.status == 200, await reply.text()
            return await reply.json()

    async def delivery(self, submission_id, destination="hook"):
        deliveries = (await self.get(f"/v1/submissions/{submission_id}"))["deliveries"]
        return next(each for each in deliveries if each["destination"] == destination)

    async def outcome(self, submission_id, destination="hook", timeout=30):
        """The delivery, once it has ended."""

        async def ended():
            delivery = await self.delivery(submission_id, destination)
            return delivery["state"] not in ("pending", "sending") and delivery

        return await eventually(ended, timeout)

    async def cli(self, *arguments, code=0):
        ran = await forebay(*arguments, "--config", self.instances[-1].config)
        assert ran.code == code, ran.out + ran.err
        return ran

    def dump(self):
        return self.postgres.dump(self.name)

    async def ledger(self):
        if self._ledger is None:
            self._ledger = await self._stack.enter_async_context(open_ledger(load(self.instances[0].config)))
        return self._ledger

    async def status(self):
        """What `forebay status --json` prints, without the cost of a process for each look."""

        async def answer():
            try:
                config, ledger = load(self.instances[-1].config), await self.ledger()
                async with ledger.shared.transaction() as transaction:
                    ledger.names.adopt(config)
                    await ledger.names.load(transaction, config, save=False)
                return await status(await current_config(config, ledger), ledger)
            except LedgerUnavailable:
                return None

        return await eventually(answer)

    async def until(self, holds, timeout=30):
        """The first status of which `holds` is true."""

        async def look():
            report = await self.status()
            self.last_status = report
            with suppress(KeyError):  # an integration is listed only once an instance has taken it
                return holds(report) and report

        try:
            return await eventually(look, timeout, every=0.1)
        except AssertionError:
            raise AssertionError(f"after {timeout} s, the status is {self.last_status}") from None

    async def settled(self, timeout=60):
        """Wait until every delivery has ended, and return how many are in each state."""
        return states(await self.until(lambda report: not states(report).keys() & {"pending", "sending"}, timeout))

    async def owner(self, integration="acme", timeout=30):
        """The running instance that holds the integration's lease, once one does."""

        async def look():
            holder = (await self.status())["integrations"].get(integration, {}).get("owner") or ""
            return next((i for i in self.instances if i.process.running and f"-{i.process.pid}-" in holder), None)

        return await eventually(look, timeout, every=0.1)


def states(report):
    names = ("pending", "sending", "delivered", "suppressed", "dead", "cancelled")
    return dict(sum((Counter({n: each[n] for n in names}) for each in report["destinations"].values()), Counter()))

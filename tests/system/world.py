"""One run's deployment, receivers and record, and the means to act on them."""

import asyncio
import json
import re
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
import asyncpg

from tests.harness.editing import hang_up
from tests.harness.proxy import Proxy
from tests.harness.site import ADMIN_TOKEN, API_TOKEN, FOREBAY
from tests.harness.waiting import eventually
from tests.system.evidence import DRAIN_S, Act, Evidence
from tests.system.features import QUOTAS
from tests.system.receiver import Receiver, Stalls

OUTBOX = """
    create schema {0};
    create table {0}.outbox (
        id uuid primary key default gen_random_uuid(), form text not null, data jsonb not null,
        created_at timestamptz not null default clock_timestamp()
    );
    create index on {0}.outbox (created_at, id)
"""


def first_name(name):
    return name.removesuffix("_renamed")


class World:
    def __init__(self, site, workers, stack, plan):
        self.site, self.plan, self._workers, self._stack = site, plan, workers, stack
        self.evidence = Evidence(plan.destinations, QUOTAS)
        self.rejected = set()  # the (destination, n) pairs that the receivers answer with 422
        self.receivers = {name: Receiver(self.rejected) for name in (*QUOTAS, "job")}
        self.stalls = Stalls()
        self.cuts = Counter()  # how many faults are holding each proxy closed
        # Each lock keeps apart the steps that the test itself cannot do at the same time.
        self.processes, self.postgres, self.operator = asyncio.Lock(), asyncio.Lock(), asyncio.Lock()
        self.worker = self._application = None
        self._requests = 0

    @property
    def is_release(self):
        """Whether the run is against the latest release, which lacks some operations."""
        return self.site.program is not None

    async def start(self, instances):
        site, enter = self.site, self._stack.enter_async_context
        self.database, self.broker = await enter(Proxy(site.postgres)), await enter(Proxy(site.rabbitmq))
        for each in self.receivers.values():
            await enter(each)
        self._stack.callback(asyncio.create_task(self.stalls.watch()).cancel)
        if self.plan.outbox:
            self.plan.outbox["table"] = f"{site.name}_app.outbox"
            await (await self.application()).execute(OUTBOX.format(f"{site.name}_app"))
        site.variables["APP_DATABASE_URL"] = site.postgres.url
        servers = {"database": f'url = "{self.database.url}"', "broker": f'url = "{self.broker.url}"'}
        for _ in range(instances):
            await site.start(self._tables(), **servers)
        if "job" in self.plan.destinations:
            self.start_worker()

    def start_worker(self):
        self.worker = self.launch_worker("typed_app:worker" if "job_as_a_task" in self.plan.features else "app:worker")

    def launch_worker(self, target):
        program = self.site.program or FOREBAY
        variables = {"RECEIVER_PORT": str(self.receivers["job"].port)}
        command = (program, "work", target, "--url", self.site.instances[-1].url)
        return self._workers.launch(*command, cwd=Path(__file__).parent, variables=variables)

    async def application(self):
        """The connection of the application that has the outbox."""
        if self._application is None or self._application.is_closed():
            self._application = await asyncpg.connect(self.site.postgres.url)
            self._stack.callback(self._application.terminate)
        return self._application

    def _tables(self):
        return self.plan.toml({name: each.url for name, each in self.receivers.items()})

    async def reload(self):
        """Give each instance the plan as it is now. The caller holds `processes`."""
        for instance in self.site.instances:
            head = re.split(r"(?m)^(?=\[forms\.)", instance.config.read_text())[0]
            instance.config.write_text(head + self._tables())
        for instance in self.site.instances:
            answer = await hang_up(instance)
            assert answer["event"] == "reloaded", answer

    @contextmanager
    def recording(self, name, **details):
        """Record an action or a fault. It counts as confirmed unless the block says otherwise."""
        self.evidence.acts.append(act := Act(name, time.monotonic(), **{"is_confirmed": True} | details))
        yield act
        act.ended = time.monotonic()

    def note(self, name, **details):
        with self.recording(name, **details):
            pass

    async def request(self, method, path, body=None, headers=None):
        """Ask the instances in turn. Returns the status and the text; the status is None if no reply came."""
        self._requests += 1
        instance = self.site.instances[self._requests % len(self.site.instances)]
        url, token = (instance.admin_url, ADMIN_TOKEN) if path.startswith("/v1/admin") else (instance.url, API_TOKEN)
        headers = {"Authorization": f"Bearer {token}"} | (headers or {})
        with suppress(aiohttp.ClientError):
            async with self.site.http.request(method, url + path, json=body, headers=headers) as reply:
                text = await reply.text()
                # 409: an operator's request came at a bad time. 404: an id is still in the spool.
                expected = (200, 404, 409, 503) if path.startswith(("/v1/admin", "/v1/tasks")) else (202, 503)
                assert reply.status in expected, f"{method} {path}: {reply.status} {text}"
                return reply.status, text
        return None, ""

    async def admin(self, path, body=None):
        """One try at a management request. None if it did not succeed."""
        status, text = await self.request("GET" if body is None else "POST", f"/v1/admin{path}", body)
        return json.loads(text) if status == 200 else None

    async def insist(self, path, body=None):
        """Repeat a management request until it succeeds, and return its text."""

        async def attempt():
            status, text = await self.request("GET" if body is None else "POST", f"/v1/admin{path}", body)
            return status == 200 and [text]

        return (await until_it_succeeds(attempt))[0]

    async def listing(self):
        """Every submission, with its deliveries by destination."""
        submissions, query = [], ""
        while True:
            page = json.loads(await self.insist(f"/submissions?limit=200{query}"))
            submissions += map(_by_first_names, page["submissions"])
            if not page["next"]:
                return submissions
            query = f"&before={page['next']}"

    async def numbers(self):
        """The `n` of each submission that has not been erased, by id."""
        rows = map(json.loads, (await self.insist("/export", {"format": "jsonl"})).splitlines())
        return {row["id"]: row["data"].get("n") for row in rows}

    async def show(self, submission_id):
        return _by_first_names(json.loads(await self.insist(f"/submissions/{submission_id}")))

    async def gather_evidence(self):
        evidence, numbers = self.evidence, await self.numbers()
        for each in await self.listing():
            evidence.submissions.append(await self.show(each["id"]) | {"n": numbers.get(each["id"])})
        arrivals = (each for receiver in self.receivers.values() for each in receiver.arrivals(self.stalls))
        evidence.arrivals = sorted(arrivals, key=lambda each: each.at)
        for name in QUOTAS:
            evidence.calls[name] = [(self.stalls.earliest(call.at), call.at) for call in self.receivers[name].calls]
        if not self.is_release:
            evidence.report = json.loads(await self.insist("/report", {"forms": [self.plan.name("contact")]}))
            evidence.report["destinations"] = {first_name(k): v for k, v in evidence.report["destinations"].items()}
        return evidence


def _by_first_names(submission):
    deliveries = {first_name(each["destination"]): each for each in submission["deliveries"]}
    return submission | {"form": first_name(submission["form"]), "deliveries": deliveries}


async def until_it_succeeds(attempt):
    return await eventually(attempt, DRAIN_S, every=0.3)

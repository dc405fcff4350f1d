"""Runs the drill: a spike of submissions during outages, then a killed instance, then other kinds of API failure."""

import asyncio
import itertools
import math
import os
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import aiohttp
from pydantic import SecretStr
from yarl import URL

from forebay.broker import open_broker
from forebay.broker.prefix import Prefix
from forebay.config.load import load
from forebay.config.settings import Config
from forebay.ledger import Ledger, open_ledger
from forebay.ledger.cluster.leases import Cluster
from forebay.ledger.db import schema
from forebay.ledger.reports.queries import Reports
from forebay.model.errors import BrokerUnavailable, ConfigError, LedgerUnavailable
from forebay.model.states import State
from forebay.rehearsal.drill.api_faults import API_FAULTS, ApiFault
from forebay.rehearsal.drill.instance import Instance
from forebay.rehearsal.drill.proxy import Proxy
from forebay.rehearsal.drill.scratch import DATABASE_URL, scratch_tables, server_urls
from forebay.rehearsal.drill.stand_ins import stand_in_for
from forebay.rehearsal.drill.verdict import Lead, Verdict
from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.loopback import HOST
from forebay.spool.format import SpoolKeys

_VISITORS = 32
_POLL_S = 0.05
_BROKER_PATIENCE_S = 10
_LEADS_PER_FAULT = 5
_FAULT_S = 2
_STRIKE_PATIENCE_S = 10


def fitting_spike(config: Config) -> int:
    """Choose the spike's size: as many submissions as the slowest quota delivers in about 15 s, from 6 to 2,000."""
    calls = Counter(
        config.destinations[name].integration for each in config.forms.values() for name in each.destinations
    )
    rounds = (
        (15 * rate.per_second if rate in config.integrations[name].paced_rates else rate.calls / 2) / count
        for name, count in calls.items()
        for rate in config.integrations[name].rate
    )
    return int(max(6, min(2000, len(config.forms) * min(rounds, default=math.inf))))


class Drill:
    """One run of the drill, used as an async context manager.

    Entering starts the simulators, and leaving removes everything that the drill created.
    """

    def __init__(self, config: Config, say: Callable[[str], None]) -> None:
        if not config.forms:
            raise ConfigError("there is no form to drill")
        self._config = config
        self._say = say
        self._stack = AsyncExitStack()
        self._leads: dict[str, Lead] = {}  # submission id -> lead
        self._numbers = itertools.count()
        self._proxy: Proxy | None = None
        self.stand_ins = {name: stand_in_for(each) for name, each in config.integrations.items()}

    async def __aenter__(self) -> Self:
        for each in self.stand_ins.values():
            await self._stack.enter_async_context(each.server)
        self.tables = scratch_tables(self._config, self.stand_ins)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def run(self, submissions: int, outage_s: float, timeout_s: float) -> Verdict:
        ledger, instances = await self._deploy()
        apis = [each.server for each in self.stand_ins.values() if isinstance(each.server, HttpApi)]
        per_fault = min(submissions // (2 * len(API_FAULTS)), _LEADS_PER_FAULT) if apis else 0
        verdict, leads = Verdict(sent=submissions, accepted=0), self._leads
        await asyncio.gather(*(each.server.stop() for each in self.stand_ins.values()))
        await self._post_a_spike(instances, submissions - per_fault * len(API_FAULTS), outage_s)
        try:
            async with asyncio.timeout(timeout_s):
                await self._until_stored(ledger)
                self._say("The APIs are back.")
                await asyncio.gather(*(each.server.start() for each in self.stand_ins.values()))
                back_at = time.monotonic()
                instances.remove(await self._kill_an_owner(ledger, instances))
                await _until(ledger, lambda unsettled: not unsettled)
                verdict.recovered_in_s = round(time.monotonic() - back_at, 1)
                for fault in [kind() for kind in API_FAULTS if per_fault]:
                    await self._strike(apis, fault, self._post(instances, per_fault))
                    verdict.left_unclear += fault.left_unclear
                    await self._until_stored(ledger)
                    await _until(ledger, lambda unsettled: not unsettled)
        except TimeoutError:
            verdict.failures.append(f"the backlog had not cleared after {timeout_s:g} s")

        verdict.sent, verdict.accepted = next(self._numbers), len(leads)
        if verdict.accepted < verdict.sent:
            verdict.failures.append(f"{verdict.sent - verdict.accepted} submissions were refused")
        destinations = list(self._config.destinations)
        dead = await Reports(ledger).dead(destinations, limit=submissions * len(destinations))
        verdict.count_deliveries(self._config, self.stand_ins, leads, [d for d in dead if d["submission_id"] in leads])
        verdict.count_calls(self._config, self.stand_ins)
        return verdict

    async def _deploy(self) -> tuple[Ledger, list[Instance]]:
        stack, folder = self._stack, Path(self._stack.enter_context(TemporaryDirectory(prefix="forebay-drill-")))
        os.environ.update(server_urls(self._config))
        instances = [Instance(folder / f"{n}.toml", self.tables) for n in range(2)]
        scratch = load(instances[0].path)
        broker = await stack.enter_async_context(open_broker(scratch.broker))
        prefix = Prefix(scratch.broker.prefix, SpoolKeys(scratch.security.secret_key).ids)
        clear_broker = partial(broker.delete_everything, scratch.destinations, prefix)
        await _patiently(clear_broker)  # This first call also checks that the broker is reachable.
        ledger = await stack.enter_async_context(open_ledger(scratch, migrate=True))
        stack.push_async_callback(schema.drop, ledger.shared)
        stack.push_async_callback(_patiently, clear_broker)
        os.environ[DATABASE_URL] = await self._through_a_proxy(scratch)
        for instance in instances:
            await stack.enter_async_context(instance)
        return ledger, instances

    async def _through_a_proxy(self, scratch: Config) -> str:
        """Return the database URL for the drill's instances: a proxy's URL if a proxy works, or else the direct URL."""
        direct = scratch.database.url.get_secret_value()
        with suppress(ValueError, LedgerUnavailable):
            url = URL(direct)
            if url.host and "," not in url.host:
                proxy = await self._stack.enter_async_context(Proxy(url.host, url.port or 5432))
                proxied = str(url.with_host(HOST).with_port(proxy.port))
                database = scratch.database.model_copy(update={"url": SecretStr(proxied)})
                async with open_ledger(scratch.model_copy(update={"database": database})):
                    self._proxy = proxy
                    return proxied
        self._say("PostgreSQL's outage is left out: a proxy needs one TCP address, and no check of its host's name.")
        return direct

    async def _post_a_spike(self, instances: Sequence[Instance], count: int, outage_s: float) -> None:
        self._say(f"Every API is down. Posting {count:,} submissions to two instances.")
        await self._post(instances, count // 2)
        if self._proxy:
            self._say("Halfway through, the instances lose PostgreSQL.")
            self._proxy.refusing = True
            self._proxy.cut()
        await asyncio.gather(self._post(instances, count - count // 2), asyncio.sleep(outage_s))
        if self._proxy:
            self._say("PostgreSQL is back.")
            self._proxy.refusing = False

    async def _strike(self, apis: Sequence[HttpApi], fault: ApiFault, posting: Awaitable[None]) -> None:
        self._say(fault.description)
        before = [api.fault for api in apis]
        for api in apis:
            api.fault = fault
        await posting
        deadline = time.monotonic() + _STRIKE_PATIENCE_S
        while not fault.struck and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_S)
        if not fault.struck:
            self._say("No call met that fault.")
        await asyncio.sleep(_FAULT_S)
        for api, earlier in zip(apis, before, strict=True):
            api.fault = earlier

    async def _until_stored(self, ledger: Ledger) -> None:
        while True:
            totals = await Reports(ledger).totals()
            if sum(totals.get((form, "received"), 0) for form in self._config.forms) >= len(self._leads):
                return
            await asyncio.sleep(_POLL_S)

    async def _post(self, instances: Sequence[Instance], count: int) -> None:
        forms, numbers, accepted = list(self._config.forms), itertools.islice(self._numbers, count), self._leads

        async def visitor(http: aiohttp.ClientSession, url: str) -> None:
            for n in numbers:
                lead = Lead(forms[n % len(forms)], f"lead{n}@example.com")
                fields = {"email": lead.email, "name": f"Lead {n}"}
                with suppress(aiohttp.ClientError):
                    async with http.post(f"{url}/f/{lead.form}", data=fields, raise_for_status=True) as reply:
                        accepted[(await reply.json())["id"]] = lead

        async with aiohttp.ClientSession() as http:
            await asyncio.gather(*(visitor(http, instances[n % len(instances)].url) for n in range(_VISITORS)))

    async def _kill_an_owner(self, ledger: Ledger, instances: Sequence[Instance]) -> Instance:
        """Wait until two thirds of the backlog is left, then kill the instance that owns the busiest destination."""
        backlog = (await _until(ledger, lambda _: True)).total()
        if left := await _until(ledger, lambda unsettled: unsettled.total() <= backlog * 2 / 3):
            [(destination, _)] = left.most_common(1)
            owner = (await Cluster(ledger).holders()).get(self._config.destinations[destination].integration)
        else:
            owner = None
        self._say("Killing an instance. Its calls in flight are settled when their claims expire.")
        victim = next((each for each in instances if each.id == owner), instances[0])
        await victim.kill()
        return victim


async def _until(ledger: Ledger, holds: Callable[[Counter[str]], bool]) -> Counter[str]:
    """Poll each destination's count of pending and sending deliveries, until `holds(counts)` is true."""
    while True:
        unsettled: Counter[str] = Counter()
        for (destination, state), count in (await Reports(ledger).totals()).items():
            if count and state in (State.PENDING, State.SENDING):
                unsettled[destination] += count
        if holds(unsettled):
            return unsettled
        await asyncio.sleep(_POLL_S)


async def _patiently(use_broker: Callable[[], Awaitable[None]]) -> None:
    deadline = time.monotonic() + _BROKER_PATIENCE_S
    while True:
        try:
            return await use_broker()
        except BrokerUnavailable:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(_POLL_S)

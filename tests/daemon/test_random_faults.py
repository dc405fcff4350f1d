"""Every kind of fault, in a seeded order, under steady load."""

import asyncio
import os
import random
import signal
from contextlib import AsyncExitStack

import pytest

from forebay.rehearsal.drill.api_faults import GatewayFailsAfterTheApiActed, KeyIsRevoked, OneDestinationTimesOut
from forebay.rehearsal.simulator import ActThenDrop, ActThenReply, Reply, Reset
from tests.harness.database_faults import locked, read_only, slow, stopped
from tests.harness.load import SteadyLoad
from tests.harness.proxy import Proxy
from tests.harness.receiver import busiest
from tests.harness.scene import CONCURRENCY, assert_accounted_for, more_calls, two_hooks
from tests.intake.test_crowds import stall

CUT_CONNECTIONS = """
    select pg_terminate_backend(pid) from pg_stat_activity
    where application_name = 'forebay' and pid <> pg_backend_pid()
"""


class Faults:
    def __init__(self, site, api, chance):
        self.site, self.api, self.chance = site, api, chance
        self.may_be_held = 0

    async def kill(self):
        victim = await self.site.owner()
        victim.process.kill()
        self.may_be_held += CONCURRENCY
        await victim.start()

    async def restart(self):
        victim = self.chance.choice(self.site.instances)
        assert await victim.stop() == 0
        await victim.start()

    async def freeze(self):
        victim = await self.site.owner()
        os.kill(victim.process.pid, signal.SIGSTOP)
        self.may_be_held += CONCURRENCY
        await asyncio.sleep(self.chance.uniform(0.2, 1))  # the fault's length
        os.kill(victim.process.pid, signal.SIGCONT)

    async def crash_database(self):
        await asyncio.to_thread(self.site.postgres.stop, "immediate")
        await asyncio.to_thread(self.site.postgres.start)

    async def kill_while_the_database_is_down(self):
        victim = await self.site.owner()
        async with stopped(self.site, "immediate"):
            await self._pass_time()
            victim.process.kill()
            self.may_be_held += CONCURRENCY
            await victim.start()
            await self._pass_time()

    async def make_database_read_only(self):
        async with read_only(self.site):
            await self._pass_time()

    async def lock_database(self):
        table, mode = self.chance.choice([("delivery", "share"), ("submission", "access exclusive")])
        async with locked(self.site, table, mode):
            await self._pass_time()

    async def slow_database(self):
        async with slow(self.site):
            await self._pass_time()

    async def refuse_declarations(self):
        limit = "vhost-limits/%2F/max-queues"
        await self.site.management.request("PUT", limit, {"value": 0})
        try:
            await self.site.management.delete(self.chance.choice(["plain.live", "checked.live"]))
            await self._pass_time()
        finally:
            await self.site.management.request("DELETE", limit)

    async def stall_bodies(self):
        victim = self.chance.choice(self.site.instances)
        async with AsyncExitStack() as stack:
            for _ in range(600):
                await stall(stack, victim)
            await self._pass_time()

    async def time_out_at_one_destination(self):
        await self._strike(OneDestinationTimesOut())

    async def fail_at_the_gateway(self):
        await self._strike(GatewayFailsAfterTheApiActed())

    async def revoke_key(self):
        await self._strike(KeyIsRevoked())

    async def _strike(self, fault):
        self.api.fault = fault
        await self.api.wait_until(lambda: fault.struck, 60)
        await self._pass_time()
        self.api.fault = None
        self.may_be_held += fault.left_unclear

    async def _pass_time(self):
        await asyncio.sleep(self.chance.uniform(1, 4))  # the fault's length

    async def cut_database(self):
        await self.site.status()
        await (await self.site.ledger()).shared.fetch(CUT_CONNECTIONS)

    async def cut_broker(self):
        await asyncio.to_thread(self.site.rabbitmq.ctl, "close_all_connections", "a fault")

    async def lose_queue(self):
        harm = self.chance.choice([self.site.management.purge, self.site.management.delete])
        await harm(self.chance.choice(["plain.live", "checked.live", "plain.retry", "checked.retry", "delay.1s"]))

    async def upset_api(self):
        upsets = [Reply(503), Reply(429, {"Retry-After": "1"}), Reset(), ActThenDrop(), ActThenReply(504)]
        chosen = [self.chance.choice(upsets) for _ in range(4)]
        self.may_be_held += len(chosen)
        self.api.fault = lambda call: chosen.pop() if chosen else None


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_a_seeded_run_of_faults(site, api, stack):
    seed = int(os.environ.get("FAULT_SEED", 1))
    api.latency, faults = 0.05, Faults(site, api, random.Random(seed))
    order = [getattr(faults, name) for name in vars(Faults) if not name.startswith("_")] * 2
    faults.chance.shuffle(order)
    site.proxy = await stack.enter_async_context(Proxy(site.postgres))
    for _ in range(3):
        await site.start(two_hooks(api), database=f'url = "{site.proxy.url}"')

    async with SteadyLoad(site, per_second=15) as load:
        for fault in order:
            await more_calls(api, faults.chance.randrange(5, 60))
            print(fault.__name__)
            await fault()

    held = await assert_accounted_for(site, api, load.ids, held_at_most=faults.may_be_held)
    print(f"{len(order)} faults, {len(load.ids)} leads, {len(held)} held; replies: {dict(load.replies)}")
    assert busiest(api.calls, 1) <= 100

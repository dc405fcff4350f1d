"""PostgreSQL goes away: every post is still accepted, and calls in flight are recorded afterwards, not repeated."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.harness.load import SteadyLoad
from tests.harness.proxy import Proxy
from tests.harness.receiver import assert_each_once
from tests.harness.scene import assert_accounted_for, more_calls, stored_ids, two_hooks
from tests.harness.site import one_hook


@asynccontextmanager
async def crashed_database(site, api, instances):
    """Crash PostgreSQL under load with calls in flight. After the block, restart it and count every lead."""
    api.latency = 0.3
    for _ in range(instances):
        await site.start(two_hooks(api))

    async with SteadyLoad(site, per_second=12) as load:
        await api.wait_until(lambda: len(api.calls) > 30 and api.in_flight >= 4)
        await asyncio.to_thread(site.postgres.stop, "immediate")
        yield load
        await asyncio.to_thread(site.postgres.start)
        await more_calls(api, 50)

    await assert_accounted_for(site, api, load.ids)
    assert (await site.status())["submissions"] == len(load.ids)


@pytest.mark.slow
async def test_a_short_crash(site, api):
    async with crashed_database(site, api, instances=1) as load:
        await api.wait_until(lambda: api.in_flight == 0)  # these calls ended with nowhere to record them

    assert set(load.replies) == {202}


@pytest.mark.slow
@pytest.mark.parametrize("instances", [1, 2])
async def test_a_crash_that_outlasts_every_lease_and_claim(site, api, instances):
    async with crashed_database(site, api, instances) as load:
        await load.more(12 * 12)
        async with site.http.get(f"{site.url}/readyz") as reply:
            assert reply.status == 200

    assert set(load.replies) == {202}


@pytest.mark.slow
async def test_connections_cut_after_statements_have_committed(site, api, stack):
    api.latency = 0.05
    proxy = await stack.enter_async_context(Proxy(site.postgres))
    await site.start(two_hooks(api, ""), database=f'url = "{proxy.url}"')

    async with SteadyLoad(site, per_second=40) as load:
        for _ in range(8):
            await more_calls(api, 30)
            proxy.losing_replies = True
            await asyncio.sleep(0.15)  # the fault's length: long enough for each loop to lose a reply
            proxy.cut()
            proxy.losing_replies = False

    await assert_accounted_for(site, api, load.ids)
    assert set(load.replies) == {202}
    assert (await site.status())["submissions"] == len(load.ids)


async def test_a_database_that_hangs_costs_no_visitor(site, api, stack):
    proxy = await stack.enter_async_context(Proxy(site.postgres))
    await site.start(one_hook(api), database=f'url = "{proxy.url}"')
    ids = [await site.post({"n": "1"})]
    await site.outcome(ids[0])

    proxy.silent = True
    ids.append(await asyncio.wait_for(site.post({"n": "2"}), 5))
    proxy.silent = False
    proxy.cut()

    ids.append(await site.post({"n": "3"}))
    await stored_ids(site, ids)
    assert await site.settled() == {"delivered": 3}
    assert_each_once(api, ids)


@pytest.mark.slow
async def test_an_outcome_that_comes_late_replaces_the_verdict_of_unclear(site, api, stack):
    api.latency = 1
    proxy = await stack.enter_async_context(Proxy(site.postgres))
    await site.start(two_hooks(api), database=f'url = "{site.postgres.url}"')
    await site.instances[0].stop()
    await site.start(database=f'url = "{proxy.url}"')
    await site.owner()
    await site.instances[0].start()
    submission = await site.post({"n": "1"})
    await api.wait_until(lambda: api.in_flight == 2)

    proxy.refusing = True
    proxy.cut()
    assert (await site.outcome(submission, "plain"))["reason"] == "unclear"
    proxy.refusing = False

    await site.until(lambda status: status["destinations"]["plain"]["delivered"] == 1)
    await assert_accounted_for(site, api, [submission])

"""Several instances: sharing integrations, and losing members."""

import asyncio
import os
import random
import signal
import time
from collections import Counter

import pytest

from forebay.rehearsal.simulator import Reply
from tests.harness.load import SteadyLoad
from tests.harness.proxy import Proxy
from tests.harness.receiver import assert_each_once, busiest, script
from tests.harness.scene import CONCURRENCY, assert_accounted_for, longest_pause, more_calls, two_hooks
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

NAMED = 'rate = "100/s"\nheaders = { X-Instance = "${WHO}" }'
# Those of the instance that has just been killed: any left by the one before have expired.
FRESH_CLAIMS = "select count(*) from delivery where state = 'sending' and claimed_until > now()"


def calls_by(api, instance, since=0):
    return [call for call in api.calls if call.headers["X-Instance"] == instance.name and call.at > since]


async def test_instances_that_start_together_migrate_once_and_share_the_integrations(site, api):
    tables = "".join(f'[integrations.i{n}]\ntype = "http"\nbase_url = "{api.url}"\n' for n in range(6))
    first, second, third = (site.prepare(tables) for _ in range(3))

    def spread(*shares):
        def holds(status):
            owners = Counter(each["owner"] for each in status["integrations"].values())
            return None not in owners and sorted(owners.values()) == list(shares)

        return site.until(holds)

    await asyncio.gather(first.start(), second.start())
    await spread(3, 3)
    await third.start()
    await spread(2, 2, 2)
    assert await first.stop() == 0
    await spread(3, 3)


async def kill_and_await_takeover(site, api, owner):
    """Returns how long it took until another instance made a call."""
    owner.process.kill()
    killed_at = time.monotonic()
    assert await (await site.ledger()).shared.value(FRESH_CLAIMS) <= CONCURRENCY
    await eventually(lambda: api.calls[-1].headers["X-Instance"] != owner.name, 20)
    return time.monotonic() - killed_at


@pytest.mark.slow
async def test_the_owner_is_killed_with_calls_in_flight(site, api):
    api.latency = 0.2
    for _ in range(2):
        await site.start(two_hooks(api, NAMED))
    owner = await site.owner()

    async with SteadyLoad(site, per_second=5) as load:
        await more_calls(api, 10)
        await api.wait_until(lambda: {call.route for call in api.calls if not call.status} == {"/checked", "/plain"})
        takeover_s = await kill_and_await_takeover(site, api, owner)

    assert await assert_accounted_for(site, api, load.ids, held_at_most=CONCURRENCY)
    assert takeover_s < 15


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_twenty_kills_of_the_owner(site, api):
    api.latency, chance = 0.05, random.Random(20)
    for _ in range(3):
        await site.start(two_hooks(api, NAMED))
    takeovers = []

    async with SteadyLoad(site, per_second=15) as load:
        for _ in range(20):
            owner = await site.owner()
            await more_calls(api, chance.randrange(40, 200))
            await asyncio.sleep(chance.uniform(0, 0.05))  # a moment between two calls, not just after one
            takeovers.append(await kill_and_await_takeover(site, api, owner))
            await owner.start()

    held = await assert_accounted_for(site, api, load.ids, held_at_most=20 * CONCURRENCY, timeout=180)
    print(f"takeovers {min(takeovers):.1f} to {max(takeovers):.1f} s; {len(held)} held of {len(load.ids)}")
    assert held, "no kill met a call in flight"
    assert max(takeovers) < 15
    assert busiest(api.calls, 1) <= 100


@pytest.mark.slow
async def test_an_owner_that_was_frozen_past_its_lease_sends_nothing_stale(site, api):
    for _ in range(2):
        await site.start(two_hooks(api, NAMED.replace("100/s", "40/s")))
    owner = await site.owner()
    ids = await site.post_many(100)
    await more_calls(api, 60)

    def freeze(_call):
        # Just after a call, when others are claimed and waiting for their moment.
        os.kill(owner.process.pid, signal.SIGSTOP)
        api.on_call = None

    api.on_call = freeze
    await site.settled()
    assert any(event["cause"] == "the claim expired" for each in site.instances for event in each.events("attempt"))

    woken_at = time.monotonic()
    os.kill(owner.process.pid, signal.SIGCONT)
    await eventually(lambda: owner.events("integration released"))

    await assert_accounted_for(site, api, ids, held_at_most=CONCURRENCY)
    assert not calls_by(api, owner, since=woken_at)


@pytest.mark.slow
@pytest.mark.timed
async def test_a_rolling_restart_leaves_nothing_unclear_and_barely_pauses(site, api):
    api.latency = 0.45
    instances = [await site.start(two_hooks(api, 'rate = "15/s"')) for _ in range(3)]

    async with SteadyLoad(site, per_second=7) as load:
        await more_calls(api, 20)
        while instances:
            owner = await site.owner()
            instance = owner if owner in instances else instances[0]
            instances.remove(instance)
            assert await instance.stop() == 0
            await instance.start()
            await more_calls(api, 20)
        under_load = api.calls[:]

    await assert_accounted_for(site, api, load.ids)
    print(f"longest pause {longest_pause(under_load):.2f} s")
    assert sum(len(each.events("integration taken")) for each in site.instances) >= 3
    assert longest_pause(under_load) < 2
    assert busiest(api.calls, 1) <= 15


@pytest.mark.parametrize("silently", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_an_owner_cut_off_from_the_broker_yields_to_a_peer(site, api, stack, silently):
    proxy = await stack.enter_async_context(Proxy(site.rabbitmq))
    owner = await site.start(two_hooks(api, NAMED), broker=f'url = "{proxy.url}"')
    await site.owner()
    peer = await site.start()

    async with SteadyLoad(site, per_second=20) as load:
        await api.wait_until(lambda: len(calls_by(api, owner)) > 20)
        proxy.silent, proxy.refusing = silently, True
        if not silently:
            proxy.cut()
        await api.wait_until(lambda: len(calls_by(api, peer)) > 20)

    await assert_accounted_for(site, api, load.ids)
    assert set(load.replies) == {202}
    assert await owner.stop() == 0


@pytest.mark.slow
async def test_a_new_owner_inherits_the_cooldown_and_gets_no_fresh_burst(site, api):
    api.fault = script(Reply(429, {"Retry-After": "4"}))
    for _ in range(2):
        await site.start(one_hook(api, integration='rate = "4/4s"'))
    ids = await site.post_many(9)
    await site.until(lambda status: status["integrations"]["acme"]["cooldown_s"])

    first = await site.owner()
    await first.stop()
    await first.start()
    await api.wait_until(lambda: len(api.writes) == 5)
    await (await site.owner()).stop()

    assert await site.settled() == {"delivered": 9}
    assert api.calls[1].at - api.calls[0].at >= 4
    assert busiest(api.calls, 4) <= 4
    assert_each_once(api, ids)


async def test_a_destination_that_an_instance_lacks_keeps_its_backlog_and_is_named(site, api):
    newer_tables = one_hook(api) + '[forms.quote]\ndestinations = ["extra"]\npublic = true\n'
    newer_tables += '[destinations.extra]\nintegration = "acme"'
    newer = await site.start(newer_tables)
    older = await site.start(one_hook(api))
    await site.cli("pause", "acme")
    submission = await site.post({"n": "1"}, form="quote")

    async with site.http.post(f"{older.url}/f/quote", data={"n": "2"}) as reply:
        assert (reply.status, "Retry-After" in reply.headers) == (503, True)
    report = (await site.cli("status", "--json", code=1)).json()
    assert list(report["drift"].values()) == [["destinations.extra", "forms.quote"]]

    await newer.stop()
    await site.cli("resume", "acme")
    await site.outcome(await site.post({"n": "3"}))
    assert (await site.status())["destinations"]["extra"]["pending"] == 1
    assert "extra is not in this configuration" in (await site.cli("status", code=1)).out

    await newer.start()
    assert (await site.outcome(submission, "extra"))["state"] == "delivered"
    assert await site.owner() is newer

"""Replies that do not come from the API itself, or that come after it has acted."""

import asyncio
from collections import Counter

import pytest

from forebay.rehearsal.simulator import ActThenReply, Reply
from tests.dispatch.test_whose_fault import failing, outage
from tests.harness.gateway import Gateway
from tests.harness.load import SteadyLoad
from tests.harness.receiver import assert_each_once, writes
from tests.harness.site import one_hook, states
from tests.harness.waiting import eventually


@pytest.mark.slow
@pytest.mark.parametrize("status", [502, 303, 302])
async def test_a_lead_that_the_api_took_is_not_sent_again_whatever_came_back(site, api, status):
    api.fault = failing(ActThenReply(status))
    await site.start(one_hook(api))
    ids = await site.post_many(30)
    await site.until(outage)
    api.fault = None
    await site.settled()

    replay = (await site.cli("replay", "hook", "--json")).json()

    assert (replay["replayed"], replay["skipped_unclear"]) == (0, sum(call.status == status for call in api.calls))
    assert_each_once(api, ids)


@pytest.mark.parametrize("leads", [2, 30])
async def test_none_is_held_when_the_api_was_down_before_the_leads_came(site, api, leads):
    api.fault = lambda call: Reply(502)
    await site.start(one_hook(api))
    ids = await site.post_many(leads)
    await site.until(outage)
    api.fault = None

    assert await site.settled() == {"delivered": leads}
    assert_each_once(api, ids)


async def test_the_reply_of_a_gateway_whose_api_was_down_is_kept(site, api):
    api.fault = lambda call: Reply(502, body=b"no live upstreams")
    await site.start(one_hook(api))
    lead = await site.post({"n": "1"})
    await site.until(outage)
    api.fault = None
    await site.settled()

    assert "no live upstreams" in (await site.cli("show", lead, "--reveal")).out


async def test_a_502_just_after_a_success_is_unclear_although_the_probe_fails_too(site, api):
    await site.start(one_hook(api))
    await site.outcome(await site.post({"n": "1"}))
    api.fault = lambda call: ActThenReply(502)

    assert (await site.outcome(await site.post({"n": "2"})))["reason"] == "unclear"
    assert len(writes(api)) == 2


@pytest.mark.system
async def test_behind_nginx_an_api_that_is_killed_under_load_gets_no_lead_twice(site, stack, tmp_path):
    gateway = stack.enter_context(Gateway(tmp_path))
    await site.start(one_hook(gateway))
    async with SteadyLoad(site, per_second=100) as load:
        await site.until(outage)
        assert "dead" not in states(await site.status()), "the API was down before these came"
        for _ in range(3):
            await asyncio.to_thread(gateway.start_api)
            target = gateway.acted.total() + 200
            await eventually(lambda target=target: gateway.acted.total() >= target)
            gateway.kill_api()
            await site.until(outage)
        await asyncio.to_thread(gateway.start_api)
    await site.settled()

    dead = (await site.cli("dead", "--json")).json()
    held = {row["submission_id"] for row in dead if row["reason"] == "unclear"}
    print(f"{len(load.ids)} leads; {len(held)} held, of which the API had taken {len(held & gateway.acted.keys())}")
    assert gateway.acted == Counter(gateway.acted.keys())
    assert gateway.acted.keys() | held == set(load.ids)
    assert held & gateway.acted.keys(), "no kill met a call in flight"
    assert len(dead) == len(held) <= 3 * (16 + 2)

"""Quotas, lanes and slots under a backlog."""

import asyncio
import time

import pytest

from forebay.rehearsal.simulator import Reply
from tests.harness.load import SteadyLoad
from tests.harness.receiver import assert_each_once, busiest, quota_used, received, script
from tests.harness.scene import more_calls
from tests.harness.site import one_hook, states

CLAIM_IS_LIVE = "select claimed_until > now() from delivery where state = 'sending'"


def acme(status):
    return status["integrations"]["acme"]


@pytest.mark.slow
async def test_the_rate_adapts_to_a_real_quota_a_quarter_of_the_configured_one(site, api):
    api.quotas = [(25, 1)]
    await site.start(one_hook(api, integration='rate = "100/s"'))
    ids = await site.post_many(1500)

    assert await site.settled(timeout=120) == {"delivered": 1500}

    settled = [call for call in api.calls if call.at > api.calls[0].at + 10]
    refused = sum(call.status == 429 for call in settled) / len(settled)
    used = quota_used([call for call in settled if call.acted], 25, 1)
    print(f"{refused:.2%} refused; {used:.1%} of the real quota used")
    assert refused < 0.02
    assert used > 0.8
    assert_each_once(api, ids)


async def test_with_no_rate_configured_the_limit_headers_are_heeded(site, api):
    api.fault = script(Reply(200, {"RateLimit": "limit=40; remaining=0; reset=1.5"}))
    await site.start(one_hook(api))
    await site.outcome(await site.post({"n": "1"}))
    await site.outcome(await site.post({"n": "2"}))
    assert api.calls[1].at - api.calls[0].at >= 1.5


@pytest.mark.slow
@pytest.mark.timed
async def test_live_posts_pass_a_large_batch_which_still_advances(site, api):
    await site.start(one_hook(api, integration='rate = "20/s"'))
    for _ in range(2):
        await site.batch(10_000)
    await more_calls(api, 20)
    before = len(api.calls)

    async with SteadyLoad(site, per_second=10) as load:
        await load.more(80)
    await api.wait_until(lambda: received(api).keys() >= set(load.ids))

    waits = [call.at - load.posted_at[id_] for call in api.calls if (id_ := call.json()["id"]) in load.posted_at]
    print(f"slowest live post {max(waits):.2f} s")
    assert max(waits) < 1
    assert len(api.calls) - before - len(waits) >= 60
    assert busiest(api.calls, 1) <= 20
    assert not api.doubled


@pytest.mark.slow
async def test_bulk_keeps_a_tenth_under_a_flood_of_live_posts(site, api):
    await site.start(one_hook(api, integration='rate = "100/s"'))
    await site.cli("pause", "acme")
    await site.batch(200)
    live = set(await site.post_many(400))
    await site.management.wait_for_depth("hook.live", 400)

    await site.cli("resume", "acme")

    await api.wait_until(lambda: len(api.calls) >= 350)
    assert 28 <= sum(call.json()["id"] not in live for call in api.calls[50:350]) <= 32


async def test_one_destinations_backlog_does_not_hold_up_another_on_its_integration(site, api):
    other = '[forms.other]\ndestinations = ["other"]\npublic = true\n[destinations.other]\nintegration = "acme"'
    await site.start(one_hook(api, integration='rate = "10/s"') + other)
    await site.post_many(300)
    await more_calls(api, 5)

    lead = await site.post({"n": "1"}, form="other")
    before = len(api.calls)

    await api.wait_until(lambda: lead in received(api))
    assert len(api.calls) - before < 30, "a prefetch of 128 was ahead of it"


@pytest.mark.slow
@pytest.mark.timed
async def test_several_rates_hold_at_once_and_a_daily_one_survives_restarts(site, api):
    instance = await site.start(one_hook(api, integration='rate = ["50/s", "60/2s", "200/day"]'))
    await site.batch(300)
    await api.wait_until(lambda: len(api.writes) >= 60)
    assert await instance.stop() == 0
    await instance.start()
    await site.until(lambda status: states(status).get("delivered") == 180)

    live = await site.post_many(30)
    await site.until(lambda status: states(status) == {"delivered": 200, "pending": 130})
    instance.process.kill()
    await instance.start()
    await site.owner()
    await site.until(lambda status: acme(status).get("quota_spent"))

    assert len(api.calls) == 200
    assert len(received(api).keys() & set(live)) == 20
    assert busiest(api.calls, 2) <= 60


@pytest.mark.slow
async def test_slots_follow_the_backlog_and_do_not_rise_during_a_cooldown(site, api):
    api.latency = 0.1
    await site.start(one_hook(api, integration="min_concurrency = 2\nconcurrency = 32"))
    assert acme(await site.until(lambda status: "workers" in acme(status)))["workers"] == 2

    ids = await site.post_many(1200)
    await site.until(lambda status: acme(status)["workers"] == 32)
    await site.settled()
    assert api.peak_in_flight == 32
    await site.until(lambda status: acme(status)["workers"] == 2)

    ids += await site.post_many(1200)
    await site.until(lambda status: acme(status)["workers"] == 32)
    api.fault = script(Reply(429, {"Retry-After": "4"}))
    seen = [acme(await site.until(lambda status: acme(status)["cooldown_s"]))["workers"]]
    await site.until(lambda status: not acme(status)["cooldown_s"] or seen.append(acme(status)["workers"]))
    assert seen == sorted(seen, reverse=True)
    assert len(seen) > 5 and seen[0] == 16

    await site.settled()
    assert_each_once(api, ids)


@pytest.mark.slow
async def test_a_claim_is_renewed_while_its_job_waits_for_quota(site, api):
    """The check takes this window's only call, so the send waits for the next, well past the claim's first expiry."""
    api.fault = script(Reply(503))
    integration = 'rate = "1/7s"\ntimeout = "1s"\nvisibility = "4500ms"'
    await site.start(one_hook(api, integration=integration, destination='verify_path = "/{{ key }}"\nsettle = "1s"'))
    submission = await site.post({"n": "1"})
    await api.wait_until(lambda: len(api.calls) == 2)

    ledger, looks = await site.ledger(), []
    while len(api.calls) == 2:
        looks += [(time.monotonic(), *row) for row in await ledger.shared.fetch(CLAIM_IS_LIVE)]
        await asyncio.sleep(0.1)

    assert looks[-1][0] - looks[0][0] > 5
    assert all(is_live for _, is_live in looks)
    assert (await site.outcome(submission))["state"] == "delivered"

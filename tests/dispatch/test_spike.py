"""The main job: every post arrives once, as fast as the quota allows and no faster."""

import asyncio

import pytest

from forebay.ledger.queue.publishing import Publications
from forebay.ledger.submissions.store import Submissions
from forebay.model.states import Lane
from forebay.model.submissions import Entry
from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Reply
from tests.harness.receiver import assert_each_once, busiest, quota_used
from tests.harness.site import one_hook, states


@pytest.mark.slow
async def test_a_spike_during_an_outage_loses_and_doubles_nothing(site, api, stack):
    crm = await stack.enter_async_context(HttpApi(quotas=[(500, 1)]))
    crm.fault = lambda call: Reply(503)
    await site.start(f"""
        [forms.contact]
        destinations = ["healthy", "crm"]
        public = true
        [integrations.healthy]
        type = "http"
        base_url = "{api.url}"
        [integrations.crm]
        type = "http"
        base_url = "{crm.url}"
        rate = "500/s"
        [destinations.healthy]
        integration = "healthy"
        [destinations.crm]
        integration = "crm"
    """)

    ids = await site.post_many(2500)
    await site.until(lambda status: status["integrations"]["crm"].get("breaker") == "open")
    refusals = len(crm.calls)
    await crm.wait_until(lambda: len(crm.calls) > refusals and not crm.in_flight)  # so no call meets the stop
    await crm.stop()
    ids += await site.post_many(2500)

    await api.wait_until(lambda: len(api.writes) == 5000, timeout=90)
    assert_each_once(api, ids)
    [instance] = site.instances
    await site.until(lambda _: any(e["cause"] == "ClientConnectorError" for e in instance.events("attempt")), 60)
    assert not crm.writes

    crm.fault = None
    await crm.start()
    assert await site.settled(timeout=120) == {"delivered": 10_000}
    assert len(set(ids)) == 5000
    assert_each_once(crm, ids)
    assert_each_once(api, ids)
    assert busiest(crm.calls, 1) <= 500


async def test_a_spike_at_one_form_does_not_hold_up_a_lead_from_another(site, api):
    instance = await site.start(one_hook(api))
    assert await instance.stop() == 0
    ledger = await site.ledger()
    submissions = Submissions(ledger)

    def store(form):
        return submissions.store(Entry(form, b"{}", None, (form,), Lane.LIVE))

    await asyncio.gather(*(store("busy") for _ in range(1000)))
    await store("quiet")

    assert [posting.destination for posting in await Publications(ledger).take(2, ())] == ["quiet", "busy"]


@pytest.mark.slow
@pytest.mark.timed
async def test_two_destinations_share_one_quota_and_fill_it(site, api):
    await site.start(f"""
        [forms.contact]
        destinations = ["leads", "notes"]
        public = true
        [integrations.acme]
        type = "http"
        base_url = "{api.url}"
        rate = "100/2s"
        [destinations.leads]
        integration = "acme"
        path = "/leads"
        [destinations.notes]
        integration = "acme"
        path = "/notes"
    """)
    await site.management.wait_for_queues(["notes.live", "leads.live", "delay.300s"])

    await site.post_many(300)

    await api.wait_until(lambda: len(api.writes) == 600, timeout=60)
    assert busiest(api.calls, 2) <= 100
    assert quota_used(api.calls[100:], 100, 2) >= 0.95
    assert quota_used(api.calls, 100, 2) >= 0.95
    assert not api.doubled


async def test_sigterm_in_mid_flow_leaves_nothing_unclear_and_repeats_nothing(site, api):
    api.latency = 0.3
    instance = await site.start(one_hook(api))
    ids = await site.post_many(300)
    await api.wait_until(lambda: len(api.writes) >= 40 and api.in_flight >= 8)

    assert await instance.stop() == 0
    stopped = states(await site.status())
    assert stopped == {"delivered": len(api.writes), "pending": 300 - len(api.writes)}

    api.latency = 0
    await instance.start()
    assert await site.settled() == {"delivered": 300}
    assert_each_once(api, ids)


async def test_a_drain_answers_the_post_that_is_still_uploading(site, api):
    instance = await site.start(one_hook(api))
    reader, writer = await asyncio.open_connection(*instance.url.removeprefix("http://").split(":"))
    writer.write(
        b"POST /f/contact HTTP/1.1\r\nHost: x\r\nContent-Type: application/x-www-form-urlencoded\r\n"
        b"Expect: 100-continue\r\nContent-Length: 8\r\n\r\n"
    )
    await reader.readuntil(b"100 Continue\r\n\r\n")

    stopping = asyncio.create_task(instance.stop())
    await site.until(lambda status: not status["instances"])
    async with site.http.get(f"{instance.admin_url}/readyz") as reply:
        assert reply.status == 503
    writer.write(b"name=Ana")

    assert b" 202 " in await reader.readline()
    assert await stopping == 0
    assert (await site.status())["submissions"] == 1
    writer.close()


@pytest.mark.timed
async def test_a_short_delay_does_not_wait_behind_a_long_one(site, api):
    await site.start(one_hook(api))
    await site.outcome(await site.post({"n": "warm"}))

    began = asyncio.get_running_loop().time()
    delays = ("6d", "5m", "30s", "6500ms", "2s")
    await site.batch([{"data": {"delay": delay}, "delay": delay} for delay in delays])

    await api.wait_until(lambda: len(api.calls) == 3, timeout=20)
    short, longer = api.calls[1:]
    assert (short.json()["data"], longer.json()["data"]) == ({"delay": "2s"}, {"delay": "6500ms"})
    assert 2 <= short.at - began < 6.5 <= longer.at - began
    await site.management.wait_for_depth("delay.300s", 1)
    assert states(await site.status())["pending"] == 3

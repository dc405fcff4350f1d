"""Outages, with default settings: nothing is killed by one, few leads are held, and other destinations go on."""

import asyncio
import itertools
import re
import time

import pytest

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Hang, Reply
from tests.dispatch.test_api_faults import by_key, one_hook_each
from tests.harness.load import SteadyLoad
from tests.harness.receiver import assert_each_once, received, writes
from tests.harness.site import one_hook, states

SIBLING = """
    [forms.other]
    destinations = ["other"]
    public = true

    [destinations.other]
    integration = "acme"
    path = "/other"
"""


def failing(fault, route="/"):
    """Strikes the writes to one path. The rest of the API works."""
    return lambda call: fault if (call.method, call.route) == ("POST", route) else None


def outage(status, destination="hook"):
    return status["destinations"][destination]["outage"]


@pytest.mark.parametrize("outage_s", [4, pytest.param(20, marks=pytest.mark.slow)])
@pytest.mark.parametrize("probe", ["", 'probe_path = "/health"'])
@pytest.mark.timed
async def test_writes_that_get_504_hold_only_a_few_leads_and_spare_the_sibling(site, api, probe, outage_s):
    api.fault = failing(Reply(504))
    await site.start(one_hook(api, integration=probe).replace('["hook"]', '["hook", "other"]') + SIBLING)
    await site.outcome(await site.post({"n": "first"}, form="other"), "other")  # start-up is not being timed

    async with SteadyLoad(site, per_second=100 / outage_s) as load:
        await load.more(99)
        api.fault = None
    ended = await site.settled(timeout=120)

    print(f"{ended['dead']} held")
    assert ended["dead"] == sum(call.status == 504 for call in api.calls) <= 8
    assert ended["delivered"] + ended["dead"] == 2 * len(load.ids) + 1
    arrivals = {call.json()["id"]: call.at for call in writes(api) if call.route == "/other"}
    assert max(arrivals[id_] - at for id_, at in load.posted_at.items()) < 1
    assert not api.doubled


@pytest.mark.slow
@pytest.mark.parametrize("fault", [Reply(504), Hang(), Reply(403)], ids=["504", "hang", "403"])
@pytest.mark.timed
async def test_a_live_lead_passes_a_bulk_job_that_is_failing_at_a_sibling(site, api, fault):
    api.fault = failing(fault)
    await site.start(one_hook(api) + SIBLING)
    await site.batch(2000)
    await api.wait_until(lambda: len(api.calls) >= (15 if fault == Hang() else 3))

    async with SteadyLoad(site, per_second=4, form="other") as load:
        await load.more(12)
    await api.wait_until(lambda: received(api).keys() == set(load.ids))

    slowest_s = max(call.at - load.posted_at[call.json()["id"]] for call in writes(api) if call.acted)
    print(f"slowest live lead {slowest_s:.2f} s")
    assert slowest_s < 1
    assert api.peak_in_flight <= 16


@pytest.mark.slow
@pytest.mark.parametrize("leads", [2, 25])
async def test_outages_that_are_over_do_not_let_a_revoked_key_kill(site, api, leads):
    await site.start(one_hook(api))
    ids = []
    for status in (503, 503, 503, 401):
        api.fault = lambda call, status=status: Reply(status)
        ids += await site.post_many(leads)
        cause = f"HTTP {status}"
        report = await site.until(lambda report, cause=cause: (outage(report) or {}).get("cause") == cause)
        assert (outage(report)["scope"] == "account") == (status == 401)
        assert "dead" not in states(report)
        api.fault = None
        assert await site.settled() == {"delivered": len(ids)}
        await site.until(lambda report: not outage(report))

    assert_each_once(api, ids)
    assert {(await site.delivery(each))["attempts"] for each in ids} == {1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("leads", "fault"),
    [(1, lambda call: Reply(503)), (1, failing(Reply(401))), (2, failing(Reply(500))), (2, lambda call: Reply(403))],
    ids=["one lead, all down", "one lead, 401", "two leads, their path down", "two leads, all 403"],
)
async def test_the_fewest_leads_outlast_their_attempts(site, api, leads, fault):
    api.fault = fault
    await site.start(one_hook(api, destination='max_attempts = 2\nbackoff = "100ms"'))
    ids = await site.post_many(leads)
    await site.until(lambda report: outage(report) and states(report) == {"pending": leads})
    calls = len(api.calls)
    await api.wait_until(lambda: len(api.calls) >= calls + 2)
    api.fault = None

    assert await site.settled() == {"delivered": leads}
    assert_each_once(api, ids)


@pytest.mark.slow
@pytest.mark.timeout(420)
async def test_two_leads_that_always_get_500_back_off_and_a_new_lead_goes_at_once(site, api):
    api.fault = lambda call: Reply(500) if b"poison" in call.body else None
    await site.start(one_hook(api))
    for n in range(2):
        await site.post({"poison": n})
    await site.until(outage)

    await api.wait_until(lambda: min(map(len, by_key(api.calls).values())) == 7, timeout=240)

    for calls in by_key(api.calls).values():
        gaps = [later.at - earlier.at for earlier, later in itertools.pairwise(calls)]
        assert all(gap >= 2**n for n, gap in enumerate(gaps)), gaps  # the least that backoff with jitter can be
        assert gaps[-1] >= 64
    await asyncio.sleep(6)  # the form is quiet for longer than the gap between two trials
    posted_at = time.monotonic()
    good = await site.post({"n": "new"})
    assert (await site.outcome(good))["state"] == "delivered"
    assert next(call for call in api.calls if call.acted).at - posted_at < 2

    api.fault = None
    assert await site.settled(timeout=40) == {"delivered": 3}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("leads", "fault", "ended_by"),
    [
        (1, lambda call: Reply(503), "the probe"),
        (2, lambda call: Reply(503 if call.method == "HEAD" else 500), "the probe"),
        (2, failing(Reply(500)), "resume"),
        (2, failing(Reply(500)), "a lead"),
    ],
    ids=["the probe", "a probe with another status", "resume", "a lead"],
)
async def test_leads_that_are_backing_off_go_promptly_when_the_outage_ends(site, api, leads, fault, ended_by):
    api.fault = fault
    await site.start(one_hook(api, destination='backoff = "1h"\nmax_attempts = 1'))
    ids = await site.post_many(leads)
    await site.until(lambda report: outage(report) and states(report) == {"pending": leads})
    calls = len(api.calls)
    await api.wait_until(lambda: len(api.calls) >= calls + 2, timeout=60)
    assert len(writes(api)) == leads, "only probes may be sent while the leads are backing off"

    api.fault = None
    if ended_by == "resume":
        await site.cli("resume", "acme")
    elif ended_by == "a lead":
        ids.append(await site.post({"n": "new"}))

    assert await site.settled(timeout=45) == {"delivered": len(ids)}
    assert_each_once(api, ids)


async def test_a_401_is_a_leads_own_once_another_has_succeeded(site, api):
    api.fault = lambda call: Reply(401) if b"poison" in call.body else None
    await site.start(one_hook(api))
    bad = await site.post({"poison": "1"})
    await site.until(outage)
    good = await site.post_many(2)

    assert (await site.outcome(bad))["reason"] == "unauthorized"
    assert await site.settled() == {"delivered": 2, "dead": 1}
    assert_each_once(api, good)


async def test_a_401_at_one_destination_holds_its_leads_while_its_sibling_delivers(site, api):
    api.fault = failing(Reply(401))
    await site.start(one_hook(api).replace('["hook"]', '["hook", "other"]') + SIBLING)
    await site.post_many(10)
    await site.until(lambda report: states(report) == {"delivered": 10, "pending": 10} and outage(report))
    await site.until(lambda report: not outage(report, "other") and outage(report)["scope"] == "destination")
    assert re.search(r"hook .*(refusing deliveries|refuses the credentials): HTTP 401", (await site.cli("status")).out)
    api.fault = None

    assert await site.settled() == {"delivered": 20}
    assert not api.doubled


async def test_leads_that_a_403_ended_come_back_when_it_proves_to_be_an_outage(site, api):
    api.fault = failing(Reply(403))
    await site.start(one_hook(api))
    ids = []
    for n in range(4):
        ids.append(await site.post({"n": n}))
        assert (await site.outcome(ids[-1]))["reason"] == "rejected"
    ids.append(await site.post({"n": "fifth"}))
    await site.until(lambda report: states(report) == {"pending": 5})
    api.fault = None

    assert await site.settled() == {"delivered": 5}
    assert_each_once(api, ids)


@pytest.mark.slow
async def test_no_lead_is_spent_while_the_probe_meets_the_same_failure_and_then_one_goes_first(site, api):
    api.fault = lambda call: Reply(504)
    await site.start(one_hook(api, destination='path = "/leads"'))
    ids = [await site.post({"n": n}) for n in range(2)]
    await site.until(outage)
    ids += await site.post_many(30)
    calls = len(api.calls)
    await api.wait_until(lambda: len(api.calls) == calls + 2)
    api.fault, api.latency = None, 0.2

    assert await site.settled() == {"delivered": 30, "dead": 2}
    *probes, first, second = api.calls[calls : calls + 5]
    assert {(call.method, call.path) for call in probes} == {("HEAD", "/")}
    assert first.acted and second.at >= first.at + api.latency


async def test_an_api_whose_root_always_refuses_is_still_found_to_be_back(site, api):
    api.fault = lambda call: Reply(403)
    await site.start(one_hook(api))
    ids = await site.post_many(20)
    await site.until(outage)
    api.fault = lambda call: Reply(403) if call.method == "HEAD" else None
    await site.cli("resume", "acme")

    assert await site.settled(timeout=15) == {"delivered": 20}
    assert_each_once(api, ids)


async def test_two_bad_leads_do_not_stop_the_others_at_an_api_whose_root_always_refuses(site, api):
    api.fault = lambda call: Reply(403) if call.method == "HEAD" or b"poison" in call.body else None
    await site.start(one_hook(api, integration="concurrency = 1"))
    await site.batch([{"data": {"row": row}} for row in ("poison", "poison", "good", "good", "good")])

    assert await site.settled(timeout=20) == {"delivered": 3, "dead": 2}
    assert any(call.method == "HEAD" for call in api.calls)


@pytest.mark.timeout(240)
@pytest.mark.parametrize("status", [403, pytest.param(500, marks=pytest.mark.slow)])
async def test_good_rows_between_two_blocks_of_bad_ones_arrive(site, api, status):
    api.fault = lambda call: Reply(status) if b"bad" in call.body.partition(b'"data"')[2] else None
    await site.start(one_hook(api))
    began = time.monotonic()
    batch = await site.batch([{"data": {"row": "good" if 1000 <= n < 1500 else "bad", "n": n}} for n in range(2500)])

    await api.wait_until(lambda: len(api.writes) == 500, timeout=180)

    print(f"all 500 in {time.monotonic() - began:.0f} s, after {len(api.calls)} calls")
    assert_each_once(api, [item["id"] for item in batch["items"][1000:1500]])


@pytest.mark.slow
@pytest.mark.timeout(420)
async def test_a_real_outage_gets_under_100_calls_in_its_first_five_minutes(site, stack):
    faults = {
        "all503": lambda call: Reply(503),
        "all403": lambda call: Reply(403),
        "writes500": failing(Reply(500)),
        "writes403": failing(Reply(403)),
    }
    apis = {name: await stack.enter_async_context(HttpApi()) for name in faults}
    for name, api in apis.items():
        api.fault = faults[name]
    await site.start(one_hook_each(apis))
    await site.batch(2500)

    async with SteadyLoad(site, per_second=0.5) as load:
        await asyncio.sleep(300)  # the fault's length

    print({name: len(api.calls) for name, api in apis.items()})
    assert all(len(api.calls) < 100 for api in apis.values())
    for api in apis.values():
        api.fault = None
    assert await site.settled(timeout=90) == {"delivered": 4 * (2500 + len(load.ids))}
    assert not any(api.doubled for api in apis.values())

"""The API misbehaves."""

import asyncio
import itertools
import random
import time
from collections import Counter, defaultdict

import pytest

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import ActLate, ActThenDrop, Hang, Reply, Reset
from tests.harness.load import SteadyLoad
from tests.harness.receiver import assert_each_once, busiest, quota_used, script, writes
from tests.harness.scene import assert_accounted_for, two_hooks
from tests.harness.site import one_hook, states
from tests.harness.waiting import eventually


def one_hook_each(apis, *, integration="", destination="", extra=None):
    """One form with a destination on each API, named as the API is."""
    tables = f"[forms.contact]\npublic = true\ndestinations = {list(apis)}\n"
    for name, api in apis.items():
        tables += f'[integrations.{name}]\ntype = "http"\nbase_url = "{api.url}"\n{integration}\n'
        tables += f'{(extra or {}).get(name, "")}\n[destinations.{name}]\nintegration = "{name}"\n{destination}\n'
    return tables


def by_key(calls):
    grouped = defaultdict(list)
    for call in calls:
        if call.method != "HEAD":
            grouped[call.headers["webhook-id"]].append(call)
    return grouped


@pytest.mark.slow
async def test_hangs_resets_and_lost_replies_are_verified_before_any_resend(site, api):
    chance, struck = random.Random(3), Counter()

    def fault(call):
        if call.method == "POST" and chance.random() < 0.08:
            chosen = chance.choice([Hang(), Reset(), ActThenDrop(), ActLate(3.5)])
            struck[type(chosen), call.route] += 1
            return chosen
        return None

    api.fault = fault
    await site.start(two_hooks(api, "").replace("concurrency = 8", "concurrency = 32"))
    async with SteadyLoad(site, per_second=40) as load:
        await api.wait_until(lambda: len(struck) == 8)
    api.fault = None  # or it would strike the backlog after the count below

    plain_faults = sum(count for (_, route), count in struck.items() if route == "/plain")
    assert len(await assert_accounted_for(site, api, load.ids, held_at_most=plain_faults)) == plain_faults
    resent = [calls for calls in by_key(api.calls).values() if sum(call.method == "POST" for call in calls) > 1]
    assert resent
    for calls in resent:
        for before, call in itertools.pairwise(calls):
            assert call.method == "GET" or (before.method, before.status) == ("GET", 404)


async def test_a_call_that_timed_out_keeps_its_slot_for_a_while(site, api):
    api.fault = lambda call: ActLate(1.8) if len(api.calls) <= 2 else None
    await site.start(one_hook(api, integration='concurrency = 2\ntimeout = "1s"'))

    await site.post_many(6)

    await site.until(lambda status: status["integrations"]["acme"].get("lingering") == 2)
    assert await site.settled() == {"delivered": 4, "dead": 2}
    assert api.peak_in_flight == 2


@pytest.mark.slow
@pytest.mark.parametrize("outage_s", [pytest.param(4, marks=pytest.mark.timed), 95])
async def test_an_outage_far_longer_than_the_backoff_schedule_kills_nothing(site, stack, outage_s):
    statuses = {"down": 503, "revoked": 401, "forbidden": 403, "probed": 503}
    apis = {name: await stack.enter_async_context(HttpApi()) for name in statuses}
    for name, api in apis.items():
        api.fault = lambda call, status=statuses[name]: Reply(status)
    schedule = 'max_attempts = 2\nbackoff = "20ms"'
    extra = {"probed": 'probe_path = "/health"'}
    await site.start(one_hook_each(apis, integration='rate = "50/s"', destination=schedule, extra=extra))
    began = time.monotonic()

    ids = await site.post_many(750)
    await asyncio.sleep(outage_s)  # the fault's length
    assert states(await site.status()).keys() <= {"pending", "sending"}
    for api in apis.values():
        probes = [call for call in api.calls if call.at > began + 30]
        assert len(api.calls) < 40
        assert busiest(probes, 60) <= 3
        assert probes or outage_s < 60
        api.fault = None
    assert apis["probed"].calls[-1].path == "/health"

    assert await site.settled(timeout=90) == {"delivered": 3000}
    for api in apis.values():
        assert_each_once(api, ids)
        assert quota_used(writes(api)[-700:], 50, 1) >= 0.95
        assert busiest(api.calls, 1) <= 50


@pytest.mark.slow
async def test_probes_that_end_unclear_grow_rare_quickly(site, api):
    api.fault = lambda call: Reset() if call.method == "POST" else None
    await site.start(one_hook(api, integration="concurrency = 1"))
    await site.post_many(20)

    await api.wait_until(lambda: len(writes(api)) == 5)

    assert writes(api)[4].at - writes(api)[3].at >= 4
    assert states(await site.status())["pending"] == 15


@pytest.mark.parametrize("poisoned", [1, 8])
@pytest.mark.timed
async def test_deliveries_that_always_fail_die_at_their_limit_and_hold_up_no_others(site, api, poisoned):
    api.fault = lambda call: Reply(500) if b"poison" in call.body else None
    await site.start(one_hook(api, destination='max_attempts = 4\nbackoff = "200ms"'))
    await site.outcome(await site.post({"n": "warm"}))
    bad = [await site.post({"poison": n}) for n in range(poisoned)]

    async with SteadyLoad(site, per_second=20) as load:
        endings = [await site.outcome(each) for each in bad]

    assert {(each["state"], each["reason"], each["attempts"]) for each in endings} == {("dead", "attempts", 4)}
    assert await site.settled() == {"delivered": len(load.ids) + 1, "dead": poisoned}
    assert not api.doubled
    if poisoned == 1:
        assert sum(call.status == 500 for call in api.calls) == 4
        assert max(call.at - load.posted_at.get(call.json()["id"], call.at) for call in writes(api)) < 1


async def test_a_delivery_that_alone_is_throttled_stops_holding_up_the_others(site, api):
    api.fault = lambda call: Reply(429, {"Retry-After": "0.3"}) if b"poison" in call.body else None
    await site.start(one_hook(api, destination='backoff = "1h"'))
    bad = await site.post({"poison": "1"})

    async def is_put_off():
        history = (await site.cli("show", bad, "--json")).json()["deliveries"][0]["history"]
        return any(step["outcome"] == "deferred" for step in history)

    async with SteadyLoad(site, per_second=20) as load:
        await eventually(is_put_off)
        refusals = sum(call.status == 429 for call in api.calls)
        await load.more(40)

    await site.until(lambda status: states(status) == {"delivered": len(load.ids), "pending": 1})
    assert sum(call.status == 429 for call in api.calls) == refusals
    assert (await site.delivery(bad))["attempts"] == 0


def flaky(chance):
    """Half of the writes fail. A failed probe or a long run would be an outage, which no retry budget governs."""
    return script(*(each for _ in range(2000) for each in chance.sample([Reply(503), None], 2)))


@pytest.mark.slow
@pytest.mark.timed
async def test_retries_stay_inside_the_budget_and_do_not_slow_first_attempts(site, stack):
    apis = {f"api{n}": await stack.enter_async_context(HttpApi()) for n in range(4)}
    for seed, api in enumerate(apis.values()):
        api.fault = flaky(random.Random(seed))
    tables = one_hook_each(apis, destination='backoff = "100ms"\nmax_backoff = "1s"') + '[retries]\nbudget = "30/s"'
    for _ in range(2):
        await site.start(tables)
    await site.until(lambda s: sorted(Counter(i["owner"] for i in s["integrations"].values()).values()) == [2, 2])
    await site.management.wait_for_queues(f"{name}.retry" for name in apis)

    async with SteadyLoad(site, per_second=15) as load:
        await load.more(200)

    assert await site.settled(timeout=120) == {"delivered": 4 * len(load.ids)}
    attempts = [calls for api in apis.values() for calls in by_key(writes(api)).values()]
    retries = [call for calls in attempts for call in calls[1:]]
    slowest_first = max(first.at - load.posted_at[first.json()["id"]] for first, *_ in attempts)
    print(
        f"{len(retries)} retries, at most {busiest(retries, 1)} a second; slowest first attempt {slowest_first:.2f} s"
    )
    assert 25 <= busiest(retries, 1) <= 30
    assert slowest_first < 1
    for api in apis.values():
        assert_each_once(api, load.ids)

"""`partition_by`: partitions take turns, and each has its own rate, concurrency and cooldown."""

import time
from collections import defaultdict

import pytest

from forebay.config.units import Rate
from forebay.dispatch.scheduling.partitions import Partitions
from forebay.rehearsal.simulator import Hang, Reply
from tests.harness.receiver import assert_each_once, busiest, quota_used, writes
from tests.harness.site import one_hook, states

BY_TENANT = 'partition_by = "{{ data.tenant }}"\n'


def items(tenant, count):
    return [{"data": {"tenant": tenant, "n": n}} for n in range(count)]


def calls_by_tenant(api):
    calls = defaultdict(list)
    for call in writes(api):
        calls[call.json()["data"]["tenant"]].append(call)
    return calls


async def test_two_leads_on_a_quiet_form_arrive_with_or_without_a_value(site, api):
    await site.start(one_hook(api, destination=BY_TENANT))
    ids = [await site.post({"tenant": "a"}), await site.post({"other": "field"})]

    assert await site.settled() == {"delivered": 2}
    assert_each_once(api, ids)


async def test_tenants_take_turns_behind_another_tenants_backlog(site, api):
    await site.start(one_hook(api, integration='rate = "100/s"', destination=BY_TENANT))
    await site.batch(items("large", 10_000))
    await api.wait_until(lambda: len(api.calls) >= 50)
    await site.batch([item for tenant in range(50) for item in items(f"t{tenant}", 20)])
    before = len(api.calls)
    await api.wait_until(lambda: len(calls_by_tenant(api)) == 51)

    # One turn for each tenant, and the two seconds' worth of calls that a new tenant may wait besides.
    assert max(api.calls.index(calls[0]) for calls in calls_by_tenant(api).values()) - before <= 51 + 200


@pytest.mark.slow
@pytest.mark.timed
async def test_each_partitions_rate_holds_across_a_restart_and_is_filled(site, api):
    instance = await site.start(one_hook(api, destination=BY_TENANT + 'partition_rate = "10/s"'))
    await site.batch([item for tenant in "abcde" for item in items(tenant, 100)])
    await api.wait_until(lambda: len(api.calls) >= 5 * 65)
    for calls in calls_by_tenant(api).values():
        assert quota_used(calls[10:61], 10, 1) >= 0.95
    await instance.stop()
    await instance.start()

    assert await site.settled() == {"delivered": 500}
    assert max(busiest(calls, 1) for calls in calls_by_tenant(api).values()) <= 10


async def test_only_deliveries_of_one_partition_share_a_call(site, api):
    api.latency = 0.05
    await site.start(one_hook(api, destination=BY_TENANT + "batch = { size = 10 }"))
    await site.batch([item for tenant in "abc" for item in items(tenant, 100)])

    assert await site.settled() == {"delivered": 300}
    batches = [[each["data"]["tenant"] for each in call.json()] for call in writes(api)]
    assert {len(set(tenants)) for tenants in batches} == {1}
    assert max(map(len, batches)) > 1


async def test_a_tenant_whose_calls_hang_takes_only_its_own_slots(site, api):
    api.fault = lambda call: Hang() if call.method == "POST" and call.json()["data"]["tenant"] == "slow" else None
    await site.start(one_hook(api, integration='timeout = "60s"', destination=BY_TENANT + "partition_concurrency = 2"))
    await site.batch(items("slow", 100) + items("quick", 100))

    await site.until(lambda status: states(status) == {"delivered": 100, "sending": 2, "pending": 98})
    assert len(calls_by_tenant(api)["slow"]) == 2


@pytest.mark.slow
@pytest.mark.parametrize("also", ["", 'order_by = "{{ data.tenant }} {{ data.n % 2 }}"'])
async def test_one_tenants_429_stops_only_that_tenant(site, api, also):
    refused_at = []

    def throttle(call):
        if call.json()["data"]["tenant"] == "noisy" and not refused_at:
            refused_at.append(time.monotonic())
            return Reply(429, headers={"Retry-After": "8"})
        return None

    api.fault = throttle
    await site.start(one_hook(api, destination=f"{BY_TENANT}partition_concurrency = 1\n{also}"))
    await site.batch(items("noisy", 10))
    await api.wait_until(lambda: refused_at)
    await site.batch(items("calm", 30))

    await site.until(lambda status: states(status) == {"delivered": 30, "pending": 10}, timeout=7)
    assert await site.settled() == {"delivered": 40}
    refusal, following, *_ = calls_by_tenant(api)["noisy"]
    assert following.at - refusal.at >= 8


async def test_partitions_wait_out_an_outage_at_no_cost_in_attempts(site, api):
    api.fault = lambda call: Reply(503)
    await site.start(one_hook(api, destination=BY_TENANT + "max_attempts = 3"))
    await site.batch([item for tenant in range(20) for item in items(f"t{tenant}", 20)])
    await site.until(lambda status: status["destinations"]["hook"]["outage"])
    api.fault = None

    assert await site.settled() == {"delivered": 400}


def test_idle_partitions_are_forgotten():
    partitions = Partitions(Rate(10, 1), None, last_call_at=-100)
    for n in range(100_000):
        partitions.begin(b"%d" % n, now := n / 100).attempt_ended(now)
        partitions.queue_size(now)

    assert len(partitions._active) < 500

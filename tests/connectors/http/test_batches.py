"""Deliveries to an `http` destination that share calls."""

from collections import Counter

import pytest

from forebay.rehearsal.simulator import ActThenDrop, Reply, json_reply
from tests.harness.load import SteadyLoad
from tests.harness.receiver import busiest, script, writes
from tests.harness.site import one_hook

BATCHED = """
    body = { n = "{{ data.n }}" }
    batch = { size = 10, body = { records = "{{ items }}", typecast = true } }
"""


def rows(calls):
    return Counter(row["n"] for call in calls for row in call.json()["records"])


async def test_a_lone_lead_does_not_wait_for_others(site, api):
    await site.start(one_hook(api, destination=BATCHED))
    await site.outcome(await site.post({"n": "1"}))

    assert [call.json() for call in api.calls] == [{"records": [{"n": "1"}], "typecast": True}]


@pytest.mark.parametrize("refusal", [Reply(422), Reply(403), json_reply(200, {"ok": False})])
async def test_a_refused_batch_is_halved_until_the_bad_one_stands_alone(site, api, refusal):
    api.fault = lambda call: refusal if call.method == "POST" and {13, 57} & rows([call]).keys() else None
    await site.start(one_hook(api, destination=BATCHED))
    batch = await site.batch(100)

    assert await site.settled() == {"delivered": 98, "dead": 2}
    assert rows(call for call in writes(api) if call.acted) == Counter(set(range(100)) - {13, 57})
    assert len(writes(api)) < 50
    shown = (await site.cli("show", batch["items"][13]["id"], "--reveal", "--json")).json()
    assert shown["deliveries"][0]["history"][0]["request"]["body"] == '{"records":[{"n":13}],"typecast":true}'


async def test_a_batch_whose_reply_is_lost_is_held_whole_and_none_keeps_the_others_data(site, api):
    api.fault, api.latency = script(None, ActThenDrop()), 0.1
    await site.start(one_hook(api, integration='rate = "5/s"', destination=BATCHED))
    await site.batch(50)

    ended = await site.settled()

    assert ended["dead"] == rows([writes(api)[1]]).total() > 1
    assert rows(writes(api)) == Counter(range(50))
    assert not await (await site.ledger()).shared.value("select count(exchange) from attempt")


async def test_each_delivery_gets_its_own_entry_of_the_reply(site, api):
    def ids(call):
        return json_reply(200, {"records": [{"id": f"r{n}"} for n in rows([call])]}) if call.route == "/" else None

    api.fault, api.latency = ids, 0.02
    follower = """
        [destinations.next]
        integration = "acme"
        path = "/next"
        after = "hook"
        body = ["{{ data.n }}", "{{ results.hook.json }}", "{{ results.hook.id }}"]
    """
    await site.start(one_hook(api, destination=BATCHED).replace('["hook"]', '["hook", "next"]') + follower)
    await site.batch(300)

    assert await site.settled() == {"delivered": 600}
    assert sorted(call.json() for call in api.calls if call.route == "/next") == [
        [n, {"id": f"r{n}"}, f"r{n}"] for n in range(300)
    ]
    assert api.peak_in_flight <= 16, "a sibling's batches must not multiply this destination's workers"


@pytest.mark.timeout(400)
@pytest.mark.slow
@pytest.mark.parametrize("records", [pytest.param(400, marks=pytest.mark.timed), 10_000])
async def test_batches_fill_the_quota(site, api, records):
    api.quotas, api.latency = [(5, 1)], 0.05
    await site.start(one_hook(api, integration='rate = "5/s"', destination=BATCHED))
    await site.batch(records)

    await api.wait_until(lambda: len(api.calls) >= records / 10 - 1, timeout=300)
    assert await site.settled() == {"delivered": records}

    calls = api.calls if records > 400 else api.calls[5:-1]  # a short run is mostly its start and end
    used = rows(calls[1:]).total() / (calls[-1].at - calls[0].at) / 50
    print(f"{len(api.calls)} calls, {used:.1%} of 50 records a second")
    assert used >= 0.95 and busiest(api.calls, 1) <= 5
    assert rows(api.calls) == Counter(range(records))


async def test_batches_that_are_not_full_stay_within_the_concurrency(site, api):
    api.latency = 0.8
    await site.start(one_hook(api, integration="concurrency = 2", destination=BATCHED))

    async with SteadyLoad(site, per_second=12) as load:
        await load.more(30)

    assert await site.settled() == {"delivered": len(load.ids)}
    assert api.peak_in_flight == 2

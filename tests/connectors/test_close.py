import asyncio
from random import Random

import pytest

from forebay.rehearsal.simulator import ActLate, ActThenDrop, Reply
from tests.connectors.vendors import form, simulate, start

ANA = "ana@example.com"


@pytest.mark.slow
async def test_lagging_search_dropped_replies_and_a_kill_double_nothing(site, stack):
    close = await simulate(stack, "close", quotas=[(60, 1)], latency=0.02)
    api, chance = close.api, Random(1)
    api.quirks.search_lag = 10
    api.fault = lambda call: ActThenDrop() if close.is_write(call) and chance.random() < 0.1 else None
    first = await site.start(
        form("close") + close.tables(rate="60/s", integration='timeout = "3s"', destination='settle = "15s"')
    )
    people = [f"person{n}@example.com" for n in range(100)]
    visits = chance.sample(people * 3, 300)
    for n, email in enumerate(visits):
        await site.post({"email": email, "name": f"visit {n}"})
    await api.wait_until(lambda: len(api.account.notes) >= 60)

    first.process.kill()
    assert len(api.account.leads) < 100
    await site.start()

    assert await site.settled(120) == {"delivered": 300}
    assert (len(api.account.leads), len(api.account.notes)) == (100, 300)
    assert len({note["note"] for note in api.account.notes}) == 300
    assert sum(call.acted and call.status is None for call in api.calls) > 30
    latest = {email: {"name": f"visit {n}"} for n, email in enumerate(visits)}
    assert {email: close.held(email) for email in people} == latest


async def test_a_create_that_lands_late_holds_back_the_same_person_only(site, stack):
    [close] = await start(site, stack, ["close"], integration='timeout = "500ms"')
    close.api.quirks.search_lag = 1
    close.strike_writes(ActLate(1))
    await site.post({"email": ANA})
    await close.api.wait_until(lambda: close.writes)
    held = await site.post({"email": ANA})

    assert (await site.outcome(await site.post({"email": "bo@example.com"}), "close"))["state"] == "delivered"
    assert (await site.delivery(held, "close"))["state"] != "delivered"
    assert await site.settled() == {"delivered": 3}
    assert [len(record["notes"]) for record in close.api.records_for(ANA)] == [2]


async def test_near_matches_merges_phones_and_notes(site, stack):
    close = await simulate(stack, "close")
    api = close.api
    await site.start(f"""
        {form("crm")}
        [integrations.close]
        type = "close"
        base_url = "{api.base_url}"
        api_key = "{api.api_key}"
        rate = "200/s"
        [destinations.crm]
        integration = "close"
        backoff = "100ms"
        fields = {{ name = "{{{{ data.company }}}}", contact.phone = "{{{{ data.phone }}}}" }}
    """)

    async def deliver(**data):
        assert (await site.outcome(await site.post({"email": ANA} | data), "crm"))["state"] == "delivered"
        [record] = api.records_for(ANA)
        return record

    api.plant(f"{ANA}.au")
    record = await deliver(company="Acme", phone="call me")
    assert (record["name"], record["contact.phones"]) == ("Acme", [])
    assert "phone: call me" in record["notes"][0]
    assert api.records_for(f"{ANA}.au")[0]["notes"] == []

    await deliver(phone="+14155550100")
    record = await deliver(phone="+14155550199")
    assert [each["phone"] for each in record["contact.phones"]] == ["+14155550199", "+14155550100"]

    api.quirks.search_lag = 60
    survivor = api.plant("colleague@example.com")
    api.account.merge(record["id"], survivor)
    api.quirks.max_page = 1
    close.strike_writes(Reply(429, {"Retry-After": "0.1"}), ActThenDrop())
    record = await deliver()
    assert (record["id"], len(record["notes"])) == (survivor, 4)


async def test_rotating_refresh_tokens_are_spent_once_and_outlive_a_restart(site, stack):
    close = await simulate(stack, "close")
    oauth = close.api.oauth
    credentials = 'client_id = "client-id"\nclient_secret = "client-secret"\nrefresh_token = "refresh-token"'
    first = await site.start(form("close") + close.tables(credentials=credentials))
    await asyncio.gather(*(site.post({"email": f"lead{n}@example.com"}) for n in range(10)))
    await site.settled()
    assert oauth.tokens_issued == 1

    await first.stop()
    await site.start()
    await site.post({"email": ANA})

    assert await site.settled() == {"delivered": 11}
    assert oauth.tokens_issued == 2

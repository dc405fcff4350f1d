"""Find, then update or create."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

import aiohttp
import pytest

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import ActThenDrop, Reply, Reset, json_reply
from tests.connectors.http.people_api import PeopleApi
from tests.connectors.vendors import form
from tests.harness.editing import reload
from tests.harness.receiver import script, writes

ANA = "ana@example.com"
QUICK = 'backoff = "50ms"'


@pytest.fixture
async def crm(stack):
    return await stack.enter_async_context(PeopleApi(search_lag=2))


async def test_one_address_posted_again_and_again_is_one_person_with_the_latest_values(site, crm):
    await site.start(form("person") + crm.tables())
    for email, plan in ((ANA, "trial"), ("Ana@Example.com", "basic"), (ANA, "paid")):
        last = await site.post({"email": email, "plan": plan})

    assert await site.settled() == {"delivered": 3}
    assert crm.people == {1: {"id": 1, "email": ANA, "plan": "paid"}}
    [delivery] = (await site.cli("show", last, "--reveal", "--json")).json()["deliveries"]
    assert (delivery["result"]["id"], delivery["result"]["url"]) == ("1", "https://crm.example.com/person/1")


@pytest.mark.slow
@pytest.mark.parametrize("fault", [ActThenDrop(), Reset(), "no id"])
async def test_a_create_that_is_unclear_or_names_no_id_is_looked_for_and_not_repeated(site, crm, fault):
    crm.fault, crm.gives_ids = (None, False) if fault == "no id" else (script(fault), True)
    await site.start(form("person") + crm.tables(destination='settle = "4s"'))
    for plan in ("trial", "paid"):
        await site.post({"email": ANA, "plan": plan})

    assert await site.settled() == {"delivered": 2}
    assert [person["plan"] for person in crm.people.values()] == ["paid"]


async def test_a_person_who_was_deleted_is_made_again(site, crm):
    await site.start(form("person") + crm.tables(destination='settle = "1s"'))
    await site.outcome(await site.post({"email": ANA, "plan": "trial"}), "person")
    crm.people.clear()
    await site.post({"email": ANA, "plan": "paid"})

    assert await site.settled() == {"delivered": 2}
    assert crm.people == {2: {"id": 2, "email": ANA, "plan": "paid"}}


async def test_a_replay_does_not_overwrite_a_later_submission(site, crm):
    crm.fault = script(Reply(422))
    await site.start(form("person") + crm.tables())
    old = await site.post({"email": ANA, "plan": "trial"})
    await site.post({"email": ANA, "plan": "paid"})
    await site.settled()

    await site.cli("replay", "person")

    assert [person["plan"] for person in crm.people.values()] == ["paid"]
    assert (await site.delivery(old, "person"))["kept"] == ["record"]


@pytest.mark.slow
@pytest.mark.parametrize("newer_write", ["create", "update"])
async def test_a_replay_does_not_overwrite_a_later_write_whose_reply_was_lost(site, crm, newer_write):
    crm.search_lag = 0
    await site.start(form("person") + crm.tables(destination="max_attempts = 1"))
    if newer_write == "update":
        await site.outcome(await site.post({"email": ANA, "plan": "first"}), "person")
    crm.fault = script(Reply(422), ActThenDrop())
    old = await site.post({"email": ANA, "plan": "trial"})
    await site.post({"email": ANA, "plan": "paid"})
    await site.settled()

    await site.cli("replay", "person", "--id", old)

    assert (await site.outcome(old, "person"))["kept"] == ["record"]
    assert [person["plan"] for person in crm.people.values()] == ["paid"]


@pytest.mark.slow
@pytest.mark.parametrize("cause", ["lost reply", "crash"])
async def test_an_unclear_update_by_post_is_held(site, crm, cause):
    crm.search_lag = 0
    tables = crm.tables(integration='timeout = "2s"\njob_timeout = "5s"\nvisibility = "6.5s"', destination=QUICK)
    first = await site.start(form("person") + tables.replace('"PUT"', '"POST"'))
    await site.outcome(await site.post({"email": ANA, "plan": "trial"}), "person")

    def fault(call):
        if call.method == "POST" and cause == "crash" and first.process.running:
            first.process.kill()
        return ActThenDrop() if call.method == "POST" else None

    crm.fault = fault
    with suppress(aiohttp.ClientError):  # the crash may come before the reply to this post
        await site.post({"email": ANA, "plan": "paid"})
    if cause == "crash":
        await crm.wait_until(lambda: len(writes(crm)) == 2)
        await site.start()

    assert await site.settled() == {"delivered": 1, "dead": 1}
    assert [row["reason"] for row in (await site.cli("dead", "--json")).json()] == ["unclear"]
    assert len(writes(crm)) == 2


@pytest.mark.parametrize("reply", [Reply(200, body=b"<html>"), json_reply(200, {"ok": False}), Reply(500), Reply(400)])
async def test_a_search_that_fails_makes_no_record(site, crm, reply):
    crm.fault = lambda call: reply if call.method == "GET" else None
    await site.start(form("person") + crm.tables(destination="max_attempts = 1"))

    assert (await site.outcome(await site.post({"email": ANA}), "person"))["state"] == "dead"
    assert not writes(crm)


async def test_a_search_that_is_not_for_the_person_finds_each_of_their_records(site, crm):
    tables = crm.tables(body='email = "{{ data.order }}"').replace("term={{ email }}", "term={{ data.order }}")
    await site.start(form("person") + tables)
    for email, order in ((ANA, "a1"), (ANA, "a2"), ("bo@example.com", "a1")):
        await site.post({"email": email, "order": order})

    assert await site.settled() == {"delivered": 3}
    assert sorted(person["email"] for person in crm.people.values()) == ["a1", "a2"]


@pytest.mark.parametrize("people", [pytest.param(2), pytest.param(200, marks=pytest.mark.slow)])
async def test_enrich_then_find_or_create_then_a_notice(site, stack, api, crm, people):
    enrich, chance = await stack.enter_async_context(HttpApi()), random.Random(5)
    enrich.fault = lambda call: json_reply(200, {"industry": call.query.get("of", "").partition("@")[0].upper()})
    crm.latency, crm.fault = 0.02, lambda call: ActThenDrop() if chance.random() < 0.05 else None
    body = 'email = "{{ email }}", plan = "{{ data.plan }}", industry = "{{ results.enrich.json.industry }}"'
    tables = f"""
        {form("notice", "person", "enrich")}
        {crm.tables(body=body, integration='rate = "100/s"', destination='after = "enrich"')}
        settle = "5s"

        [integrations.enrich]
        type = "http"
        base_url = "{enrich.url}"
        [destinations.enrich]
        integration = "enrich"
        method = "GET"
        path = "/companies?of={{{{ email }}}}"
        when_unclear = "resend"

        [integrations.chat]
        type = "http"
        base_url = "{api.url}"
        [destinations.notice]
        integration = "chat"
        after = ["person", "enrich"]
        body = {{ email = "{{{{ email }}}}", person = "{{{{ results.person.id }}}}", plan = "{{{{ data.plan }}}}" }}
        verify_path = "/{{{{ key }}}}"
        settle = "2s"
    """
    for _ in range(2):
        await site.start(tables)
    emails, plans = [f"p{n}@example.com" for n in range(people)], ("trial", "basic", "paid")
    for plan in plans:
        await asyncio.gather(*(site.post({"email": email, "plan": plan}) for email in emails))
    if people > 2:
        await crm.wait_until(lambda: crm.in_flight and len(crm.people) > people / 2)
        assert len(api.writes) < 3 * people
        (await site.owner("crm")).process.kill()

    assert await site.settled(timeout=150) == {"delivered": 9 * people}
    records = {person["email"]: person for person in crm.people.values()}
    assert len(crm.people) == len(records) == people
    assert all(
        (each["plan"], each["industry"]) == ("paid", email.split("@")[0].upper()) for email, each in records.items()
    )
    notices = Counter(tuple(call.json().values()) for call in writes(api) if call.acted)
    assert notices == Counter((email, str(records[email]["id"]), plan) for email in emails for plan in plans)


async def test_a_replay_after_a_rename_does_not_overwrite_a_later_submission(site, crm):
    crm.fault = script(Reply(422))
    instance = await site.start(form("person") + crm.tables())
    for plan in ("Old", "New"):
        await site.post({"email": ANA, "plan": plan})
    assert await site.settled() == {"dead": 1, "delivered": 1}
    renaming = {'["person"]': '["lead"]', "[destinations.person]": '[destinations.lead]\nprevious_names = "person"'}
    await reload(instance, renaming)
    await site.cli("replay", "lead")

    assert await site.settled() == {"delivered": 2}
    assert [person["plan"] for person in crm.people.values()] == ["New"]

"""Erasure removes all that is stored about one person, and nothing of anyone else's."""

import pytest

from forebay.rehearsal.simulator import Reply
from tests.connectors.http.people_api import PeopleApi
from tests.connectors.vendors import form, simulate
from tests.harness.editing import reload
from tests.harness.receiver import script
from tests.harness.site import one_hook
from tests.harness.waiting import eventually
from tests.operations.test_privacy import erasures_finished, readable

ANA, BO = "ana@example.com", "bo@example.com"


@pytest.mark.slow
async def test_only_the_field_that_names_the_person_is_erased_from_someone_elses_lead(site, api):
    await site.start(one_hook(api))
    api.fault = script(Reply(400))
    dead = await site.post({"email": BO, "referred_by": ANA, "note": "from Bo"})
    await site.outcome(dead)
    await site.cli("edit", dead, "note=really from Bo")
    await site.cli("pause", "acme")
    own = await site.post({"email": ANA, "note": "from Ana"})
    nested = {"email": "cy@example.com", "team": [{"email": ANA}, {"email": BO}], "copy": f"{BO}, {ANA}"}
    listed = (await site.batch([{"data": nested}]))["items"][0]["id"]

    held = (await site.cli("export-person", ANA)).json()
    assert [each["id"] for each in held["submissions"]] == [own]
    assert [each["fields"] for each in held["mentions"]] == [
        {"referred_by": [ANA]},
        {"team.email": [ANA], "copy": [ANA]},
    ]
    assert "from Bo" not in str(held)
    assert BO not in str(held)

    before = await readable(site)
    planned = (await site.cli("erase", ANA, "--dry-run")).out
    assert planned.startswith(f"Would erase 1 submission, and cancel 1 delivery.\n  {own}\n")
    assert f"{dead}: referred_by" in planned
    assert (await readable(site)).count(ANA) == before.count(ANA) > 0
    assert "request" in str((await site.cli("show", dead, "--reveal", "--json")).json()["deliveries"])

    erased = (await site.cli("erase", ANA, "--json")).json()
    assert (erased["ids"], [each["id"] for each in erased["mentions"]]) == ([own], [dead, listed])
    assert ANA not in await readable(site) + (await site.cli("export-person", BO)).out
    assert (await site.cli("export-person", ANA)).json()["mentions"] == []

    await site.cli("resume", "acme")
    await site.cli("replay", "hook")
    assert await site.settled() == {"delivered": 2, "cancelled": 1}
    assert {each.json()["id"]: each.json()["data"] for each in api.calls[1:]} == {
        dead: {"email": BO, "referred_by": "", "note": "really from Bo"},
        listed: {"email": "cy@example.com", "team": [{"email": ""}, {"email": BO}], "copy": BO},
    }


async def test_several_ids_and_the_addresses_that_edits_replaced(site, stack):
    crm = await simulate(stack, "hubspot")
    await site.start(form("hubspot") + crm.tables())
    names = ("ana-old", "bo-old", "cy", "di", "ed")
    ana, bo, cy, di, ed = [await site.post({"email": f"{name}@example.com"}) for name in names]
    await site.settled()
    await site.cli("edit", ana, f"email={ANA}")
    await site.cli("edit", bo, f"email={BO}")
    ledger = await site.ledger()

    async def remembered():
        hashes = {row[0] for row in await ledger.shared.fetch("select person from contact")}
        return [name for name in names if ledger.keys.person(f"{name}@example.com") in hashes]

    assert await remembered() == list(names)
    assert (await site.cli("erase", ANA, "--json")).json()["ids"] == [ana]
    assert (await site.cli("erase", "bo-old@example.com", "--json")).json()["mentions"][0]["id"] == bo
    assert await remembered() == ["cy", "di", "ed"]
    [kept] = (await site.cli("export-person", BO)).json()["submissions"]
    assert (kept["data"], kept["earlier_versions"][0]["data"]) == ({"email": BO}, {"email": ""})

    assert (await site.cli("erase", "--id", cy, "--id", di, "--json")).json()["ids"] == [cy, di]
    await erasures_finished(site)
    left = await ledger.shared.fetch("select id::text from submission where payload <> '' order by id")
    assert [row[0] for row in left] == [bo, ed]
    assert not await ledger.shared.fetch("select from person_alias")


async def test_a_remote_id_found_by_customer_number_goes_with_the_last_person_who_used_it(site, stack):
    crm = await stack.enter_async_context(PeopleApi())
    tables = crm.tables(body='email = "{{ data.customer }}"').replace("term={{ email }}", "term={{ data.customer }}")
    instance = await site.start(form("person") + tables)
    for email, customer in ((ANA, "c-1"), (ANA, "c-2"), (BO, "c-2")):
        await site.post({"email": email, "customer": customer})
    nameless = await site.post({"customer": "c-3"})
    assert await site.settled() == {"delivered": 4}
    database = (await site.ledger()).shared
    assert await database.value("select count(*) from contact") == 3

    await site.cli("erase", "--id", nameless)
    assert await database.value("select count(*) from contact") == 2
    await reload(instance, adding='[retention]\nended = "1s"')
    await eventually(lambda: database.value("select count(*) = 0 from submission"))
    for who, left in ((ANA, 1), (BO, 0)):
        await site.cli("erase", who)
        assert await database.value("select count(*) from contact") == left
    assert not await database.fetch("select from person_alias")


async def test_leads_that_come_while_an_erasure_waits_keep_their_order_and_their_consent(site, stack):
    hubspot, crm = await simulate(stack, "hubspot"), await stack.enter_async_context(PeopleApi())
    await site.start(form("hubspot", "person") + hubspot.tables() + crm.tables(destination='consent_field = "agrees"'))
    await site.post({"email": ANA, "plan": "erased", "agrees": "yes"})
    await site.settled()
    await site.cli("pause", "hubspot")
    await site.cli("opt-out", ANA)
    assert "still on its way to hubspot" in (await site.cli("erase", ANA, "--wait", "0")).out
    await site.cli("opt-in", ANA)

    crm.fault = lambda call: Reply(422) if b"trial" in call.body else None
    older, newer = [await site.post({"email": ANA, "plan": plan, "agrees": "yes"}) for plan in ("trial", "paid")]
    assert [(await site.outcome(each, "person"))["state"] for each in (older, newer)] == ["dead", "delivered"]
    await site.cli("resume", "hubspot")
    await erasures_finished(site)
    crm.fault = lambda call: None
    await site.cli("replay", "person", "--id", older)

    assert [person["plan"] for person in crm.people.values()] == ["paid"]
    consents = (await site.cli("export-person", ANA)).json()["consents"]
    assert {each["submission_id"] for each in consents if each["kind"] == "consent"} == {older, newer}

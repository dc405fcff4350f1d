"""Editing a submission, resending what was delivered, and taking back "it arrived"."""

import asyncio

import pytest

from forebay.config.load import load
from forebay.ledger.submissions.revisions import Revisions
from forebay.ledger.submissions.selection import Selection
from forebay.model.errors import ConfigError, ForebayError
from forebay.operations.actions import replay
from forebay.operations.actions.controls import unresolve
from forebay.operations.actions.corrections import edit
from forebay.operations.actions.history import dead, reveal
from forebay.operations.actions.inbox import submissions_of
from forebay.operations.actions.privacy import erase
from forebay.operations.context import Actor, Context, Role
from forebay.rehearsal.simulator import ActThenDrop, Hang, Reply
from tests.connectors.http.people_api import PeopleApi
from tests.connectors.vendors import DIRECTORIES, form, next_second, simulate
from tests.harness.site import BEARER, one_hook
from tests.harness.workers import workers  # noqa: F401
from tests.operations.test_audit import audited

ANA, TYPO = "ana@example.com", "ana@exmaple.com"


async def as_admin(site):
    return Context(load(site.instances[-1].config), await site.ledger(), Actor("tester", Role.ADMIN))


async def resend(site, destination, selection=None):
    return await replay.resend(await as_admin(site), destination, selection or Selection(), on_progress=lambda _: None)


async def test_an_edit_reaches_what_waits_moves_the_index_and_is_erased_with_the_lead(site, api):
    await site.start(one_hook(api, form='types = { email = "email" }', destination='order_by = "{{ email }}"'))
    context, key = await as_admin(site), {"Idempotency-Key": "once"}
    await site.cli("pause", "acme")
    posted = {"email": TYPO, "boss": "old-boss@example.com", "fax": "none"}
    lead = await site.post(posted, headers=key)

    for changes, remove in (({"email": "nonsense"}, ()), ({}, ["absent"]), ({}, posted), ({"x": "x" * 2**21}, ())):
        with pytest.raises(ConfigError):
            await edit(context, lead, changes, remove)
    assert (await edit(context, lead, {"fax": "none"})).summary() == "Nothing changed."
    ran = await site.cli("edit", lead, f"email={ANA}", "boss=bo@example.com", "price:=1.10", "--remove", "fax")
    assert ran.out == "Changed email, boss, fax, price (new).\n"
    await site.cli("resume", "acme")

    assert await site.settled() == {"delivered": 1}
    assert b'{"email":"ana@example.com","boss":"bo@example.com","price":1.10}' in api.calls[0].body
    assert await site.post(posted, headers=key) == lead
    for who, found in ((ANA, 1), ("bo@example.com", 1), (TYPO, 1), ("old-boss@example.com", 1), ("cy@x.org", 0)):
        assert len((await submissions_of(context, who, 10))["submissions"]) == found
    assert ("edited", f"{lead}: 4 fields") in await audited(site)
    assert [each["data"] for each in await Revisions(context.ledger).earlier(lead)] == [posted]
    assert b"exmaple" not in site.dump()
    assert (await edit(context, lead, {"price": 2})).delivered == ["hook"]

    await erase(context, ANA)
    assert await context.ledger.shared.value("select count(*) from revision") == 0
    with pytest.raises(ForebayError, match="erased"):
        await edit(context, lead, {"email": ANA})
    assert (await resend(site, "hook"))["matched"] == 0


async def test_an_edit_that_races_with_delivery_says_truly_which_values_went(site, api):
    await site.start(one_hook(api))
    await site.owner()
    context = await as_admin(site)

    async def post_and_edit(n):
        lead = (await site.batch([{"data": {"value": "old"}, "delay": f"{n * 10}ms"}]))["items"][0]["id"]
        return lead, "old" if (await edit(context, lead, {"value": "new"})).delivered else "new"

    told = dict(await asyncio.gather(*map(post_and_edit, range(1, 41))))

    assert await site.settled() == {"delivered": 40}
    assert sorted((call.json()["id"], call.json()["data"]["value"]) for call in api.calls) == sorted(told.items())


@pytest.mark.slow
async def test_an_edit_is_refused_while_a_call_is_in_flight(site, api):
    api.fault = lambda call: Hang()
    await site.start(one_hook(api))
    lead = await site.post({"email": TYPO})
    await api.wait_until(lambda: api.calls)

    assert "under way" in (await site.cli("edit", lead, f"email={ANA}", code=1)).err
    assert (await reveal(await as_admin(site), lead))["data"] == {"email": TYPO}


async def test_a_resend_tries_a_few_first_and_uses_new_keys(site, api):
    await site.start(one_hook(api))
    leads = [await site.post({"n": n}) for n in range(12)]
    await site.settled()
    old_key = (await site.delivery(leads[0]))["key"]
    fixed_at = (await (await site.ledger()).shared.value("select now()")).isoformat()

    assert "Would resend 12" in (await site.cli("resend", "hook", "--dry-run")).out
    api.fault = lambda call: Reply(422)
    assert "Resent 2 of 12" in (await site.cli("resend", "hook", "--first", "2", code=1)).out
    assert len(api.calls) == 14
    api.fault = None
    await site.cli("replay", "hook")
    for left in (10, 0):
        assert (await site.cli("resend", "hook", "--delivered-before", fixed_at, "--json")).json()["resent"] == left

    assert await site.settled() == {"delivered": 12}
    assert (len(api.writes), api.doubled) == (24, [])
    [delivery] = (await reveal(await as_admin(site), old_key))["deliveries"]
    assert [step["outcome"] for step in delivery["history"]] == ["done", "resent", "rejected", "replayed", "done"]
    assert delivery["key"] in api.writes.keys() - {old_key}
    assert ("resent", "10 deliveries at hook") in await audited(site)
    assert (await resend(site, "hook", Selection(ids=[leads[3]])))["resent"] == 1


async def test_a_resend_corrects_each_crm_but_not_what_someone_has_changed_since(site, stack):
    vendors, people = (
        [await simulate(stack, kind) for kind in DIRECTORIES],
        await stack.enter_async_context(PeopleApi()),
    )
    right = form(*DIRECTORIES, "person") + "".join(each.tables() for each in vendors) + people.tables()
    wrong = await site.start(right.replace("data.name", "data.wrong").replace("data.title", "data.wrong"))
    data = {"name": "Right", "title": "Right", "wrong": "Wrong", "plan": "trail"}
    ana = await site.post(data | {"email": ANA})
    await site.post(data | {"email": "bo@example.com"})
    old_data = {"items": [{"data": data | {"email": "cy@example.com"}}], "overwrite": False}
    async with site.http.post(f"{site.url}/v1/forms/contact/batches", json=old_data, headers=BEARER) as reply:
        imported = (await reply.json())["items"][0]["id"]
    await site.settled()
    await wrong.stop()
    await next_second()
    for each in vendors:
        each.edit("bo@example.com", title="By hand")
    await site.start(right)
    for lead in (ana, imported):
        await edit(await as_admin(site), lead, {"plan": "trial"})

    for destination in (*DIRECTORIES, "person"):
        assert (await resend(site, destination))["states"] == {"delivered": 3}

    for each in vendors:
        assert each.held(ANA) == each.held("cy@example.com") == {"name": "Right", "title": "Right"}, each.kind
        assert each.held("bo@example.com") == {"name": "Right", "title": "By hand"}, each.kind
    assert sorted((each["email"][:2], each["plan"]) for each in people.people.values()) == [
        ("an", "trial"),
        ("bo", "trail"),
        ("cy", "trial"),
    ]


async def test_resending_an_older_lead_does_not_overwrite_a_newer_one(site, stack):
    crm = await simulate(stack, "hubspot")
    await site.start(form("hubspot") + crm.tables())
    await site.outcome(older := await site.post({"email": ANA, "title": "Older"}), "hubspot")
    await site.outcome(await site.post({"email": ANA, "title": "Newer"}), "hubspot")

    await resend(site, "hubspot", Selection(ids=[older]))

    assert crm.held(ANA) == {"title": "Newer"}
    assert (await site.delivery(older, "hubspot"))["kept"] == ["jobtitle"]


async def test_a_resent_job_runs_its_finished_steps_anew(site, workers):  # noqa: F811
    await site.start("[jobs.work]")
    await workers.start()
    await site.batch([{"data": {"n": 0, "steps": ["first"]}}], form="work")
    await site.settled()

    assert (await resend(site, "work"))["states"] == {"delivered": 1}
    assert len(workers.events("step")) == 2
    assert await (await site.ledger()).shared.value("select count(*) from step") == 1


async def test_a_wrong_it_arrived_is_undone_and_a_real_delivery_is_not(site, api):
    faults = {"unclear": ActThenDrop(), "rejected": Reply(422), "fine": None}
    api.fault = lambda call: faults[call.json()["data"]["kind"]] if call.method == "POST" else None
    await site.start(one_hook(api))
    context, leads = await as_admin(site), {kind: await site.post({"kind": kind}) for kind in faults}
    assert await site.settled() == {"dead": 2, "delivered": 1}

    async def listed():
        return sorted((row["reason"], row["status"], row["cause"]) for row in await dead(context, "hook", None, 10))

    before = await listed()
    await site.cli("resolve", leads["unclear"], leads["rejected"], "--as", "delivered")
    with pytest.raises(ForebayError, match="nothing was changed"):
        await unresolve(context, [leads["unclear"], leads["fine"]])
    assert "Dead again: 2" in (await site.cli("resolve", leads["unclear"], leads["rejected"], "--undo")).out

    assert await listed() == before
    assert await site.settled() == {"dead": 2, "delivered": 1}
    assert (await audited(site))[-1] == ("unresolved", "2 deliveries")
    assert (await site.cli("replay", "hook", "--dry-run", "--json")).json()["skipped_unclear"] == 1

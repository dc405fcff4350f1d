"""One definition of a person holds for search, export, erasure, opt-outs and imports."""

import uuid

import pytest

from forebay.config.load import load
from forebay.contacts.consent import Consent
from forebay.model.contacts import OptOut
from tests.connectors.vendors import form, simulate, start
from tests.harness.console_client import Console
from tests.harness.site import BEARER, one_hook
from tests.harness.waiting import eventually
from tests.operations.test_privacy import erasures_finished, readable


@pytest.mark.slow
async def test_a_person_is_found_and_erased_under_any_field_and_spelling(site, api, stack):
    instance = await site.start(one_hook(api, form='country = "GB"') + form("hook", name="anywhere"))
    console = await stack.enter_async_context(Console(instance))
    cy = [
        [("business_email", "cy@example.com")],
        [("email", ""), ("email", "Cy Young <CY@example.com>,")],
        [("q4", "x"), ("q4", "cy@example.com")],
    ]
    ann = [{"email": "ann@straße.example.com"}, {"email": "ann@xn--strae-oqa.example.com"}]
    caller = [{"q1": "020 7946 0958"}, {"email": "di@example.com", "mobile": "+44 (0)20 7946 0958"}]
    ids = {
        "cy@example.com": [await site.post(each) for each in cy],
        "ann@XN--strae-oqa.example.com": [await site.post(each) for each in ann],
        "+44 20 7946 0958": [await site.post(each) for each in caller],
    }
    ids["+44 20 7946 0958"].append(await site.post({"phone": "(020) 7946-0958"}, form="anywhere"))
    nameless = await site.post({"note": "unsigned"})
    others = [{"email": "ann@strasse.example.com"}, {"email": "bo@example.com", "note": "ask cy@example.com"}]
    others = [await site.post(each) for each in others]
    await site.settled()

    assert "3 submissions found" in await console.post("/search", wanted="020 7946 0958")
    for who, theirs in ids.items():
        assert f"{len(theirs)} submissions found" in await console.post("/search", wanted=who)
        assert [each["id"] for each in (await site.cli("export-person", who)).json()["submissions"]] == theirs
        assert (await site.cli("erase", who, "--json")).json()["submissions"] == len(theirs)
    [held] = (await site.cli("export-person", "--id", nameless)).json()["submissions"]
    assert held["data"] == {"note": "unsigned"}
    assert (await site.cli("erase", "--id", nameless)).out.startswith("Erased 1 submission,")

    await erasures_finished(site)
    left, ledger = await readable(site), await site.ledger()
    assert not [
        trace
        for trace in ("7946 0", "7946-0", "2079460", "Young", "business_email", "straße", "xn--", "unsigned")
        if trace in left
    ]
    assert [
        row[0] for row in await ledger.shared.fetch("select id::text from submission where payload <> ''")
    ] == others
    assert not await ledger.shared.fetch("select from identity")
    await site.cli("erase", "nobody", code=2)
    await site.cli("erase", code=2)
    await site.cli("erase", "--id", uuid.uuid4(), code=1)


async def test_marketing_reaches_nobody_who_opted_out_under_any_spelling(site, api):
    await site.start(one_hook(api, destination='purpose = "marketing"'))
    for email in ("cy@example.com,", "ann@straße.example.com", "bo@xn--mnchen-3ya.example"):
        async with site.http.post(f"{site.url}/v1/opt-outs", json={"email": email}, headers=BEARER) as reply:
            assert (await reply.json())["changed"]

    for fields in (
        *({"email": each} for each in ("cy@example.com,", "\u200bCy <cy@example.com>", "mailto:cy@example.com")),
        *({"email": each} for each in ("ann@xn--strae-oqa.example.com", "BO@MÜNCHEN.example")),
        [("email", ""), ("email", "cy@example.com")],
        {"q1": "di@example.com", "q2": "cy@example.com"},
    ):
        assert (await site.outcome(await site.post(fields)))["reason"] == "opted_out", fields
    assert not api.calls

    await site.cli("opt-in", "ann@xn--strae-oqa.example.com")
    assert (await site.outcome(await site.post({"email": "ann@straße.example.com"})))["state"] == "delivered"
    history = (await site.cli("consent", "ann@straße.example.com", "--json")).json()["history"]
    assert [each["kind"] for each in history] == ["opt_out", "opt_in"]


async def test_an_opt_out_that_does_not_spread_reaches_only_where_the_person_was_delivered(site, stack):
    _, mailchimp = await start(site, stack, ["hubspot", "mailchimp"])
    mailchimp.api.plant("stranger@example.com")
    await site.post({"email": "known@example.com"})
    await site.settled()
    consent = Consent(load(site.instances[0].config), await site.ledger())

    for email in ("stranger@example.com", "known@example.com"):
        assert await consent.opt_out(OptOut(email, "hubspot", spreads=False))
    await eventually(lambda: mailchimp.api.opted_out("known@example.com"))
    await site.settled()
    assert (await consent.status("stranger@example.com")).opted_out
    assert not mailchimp.api.opted_out("stranger@example.com")

    await site.cli("opt-out", "stranger@example.com")
    await eventually(lambda: mailchimp.api.opted_out("stranger@example.com"))


async def test_the_mail_limit_covers_a_form_that_a_builder_feeds(site, stack):
    mail, secret = await simulate(stack, "smtp"), "a-long-secret-for-the-url"
    webhook = f'webhook = {{ sender = "webflow", url_secret = "{secret}" }}\n'
    await site.start(form("smtp", public=False) + webhook + mail.tables(destination='per_address = "2/h"'))

    for n in range(4):
        event = {"triggerType": "form_submission", "payload": {"id": str(n), "data": {"email": "cy@example.com"}}}
        async with site.http.post(f"{site.url}/f/contact/webhook?secret={secret}", json=event) as reply:
            assert reply.status == 200

    assert await site.settled() == {"delivered": 2, "suppressed": 2}
    assert len(mail.api.messages) == 2


async def test_only_an_import_leaves_a_crms_values_by_default_and_says_how_many(site, stack, tmp_path):
    [crm], path = await start(site, stack, ["hubspot"]), tmp_path / "old.csv"

    async def run(row, *options):
        path.write_text(f"email,name,title\nana@example.com,{row}\n")
        ran = await site.cli("import", path, "--form", "contact", *options)
        await site.settled()
        return ran

    for name in ("An", "Ana"):
        await site.batch([{"data": {"email": "ana@example.com", "name": name}}])
        await site.settled()
    assert "hubspot: left 1 value as it was." in (await run("Old,Buyer", "--wait")).out
    assert crm.held("ana@example.com") == {"name": "Ana", "title": "Buyer"}
    report = (await run("Older,Clerk", "--json")).json()
    assert "fills only empty fields" in report["notes"][-1]
    assert (await site.get(f"/v1/batches/{report['batch_ids'][0]}"))["kept"] == {"hubspot": 2}
    assert "fills only" not in (await run("New,Chief", "--overwrite")).out
    assert crm.held("ana@example.com") == {"name": "New", "title": "Chief"}

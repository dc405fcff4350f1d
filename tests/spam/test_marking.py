"""`forebay spam` and its console page. Whatever state a delivery is in, a release sends it at most once."""

import csv
import html

import pytest

from forebay.config.operations import Retention
from forebay.ledger.submissions.retention import Purge
from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import ActThenDrop, Reply
from tests.connectors.vendors import form, simulate
from tests.harness.browser import open_page
from tests.harness.console_client import Console, fields_of, text_of
from tests.harness.receiver import assert_each_once, received, writes
from tests.harness.site import ADMIN_TOKEN, one_hook

SPAM = {"name": "www.spam.example", "email": "victim@example.net"}
LINKING = ("--when", "data.name is linking")


async def report(site, *arguments):
    return (await site.cli("spam", *arguments, "--json")).json()


@pytest.mark.slow
async def test_marking_stops_open_deliveries_and_a_release_sends_nothing_twice(site, api):
    follower = '[destinations.follower]\nintegration = "acme"\npath = "/follower"\nafter = "hook"'
    await site.start(
        one_hook(api, destination=f'path = "/hook"\n{follower}').replace('["hook"]', '["hook", "follower"]')
    )
    real, ids = await site.post({"name": "Ana"}), {}
    await site.settled()
    for state, fault in (("delivered", None), ("rejected", Reply(400)), ("unclear", ActThenDrop())):
        api.fault = lambda call, fault=fault: fault if call.route == "/hook" else None
        ids[state] = await site.post(SPAM | {"state": state})
        await site.outcome(ids[state], "hook" if fault else "follower")
    api.fault = None
    await site.cli("pause", "acme")
    ids["pending"] = await site.post(SPAM)

    await site.cli("spam", code=2)
    assert "when" in (await site.cli("spam", "--when", "data.name is", code=2)).err
    unsure = await report(site, "--when", "data.name | int > 1", "--dry-run")
    assert (unsure["ids"], unsure["undecided"]) == ([], 5)
    assert (await report(site, "--form", "contact", "--limit", "1", "--dry-run"))["ids"] == [real]
    planned, done = await report(site, *LINKING, "--dry-run"), await report(site, *LINKING)
    assert planned == done | {"dry_run": True}
    assert (done["ids"], done["marked"], done["stopped"]) == (list(ids.values()), 4, 6)
    assert [
        (each["destination"], each["submission_id"], each["is_certain"], each["id"]) for each in done["records"]
    ] == [
        ("follower", ids["delivered"], True, "rec_4"),
        ("hook", ids["delivered"], True, "rec_3"),
        ("hook", ids["unclear"], False, None),
    ]
    again = (await site.cli("spam", (await site.delivery(ids["delivered"]))["key"])).out
    assert "Already marked as spam: 1" in again and "rec_3" in again

    await site.cli("resume", "acme")
    calls = len(writes(api))
    await site.cli("replay", "hook")
    await site.cli("resend", "hook", "--id", ids["delivered"])
    assert (await site.settled(), len(writes(api))) == ({"delivered": 4, "cancelled": 6}, calls)

    await site.cli("release", "--all")
    for state in ("rejected", "pending"):
        await site.outcome(ids[state], "follower")
    assert (await site.outcome(ids["unclear"]))["reason"] == "unclear"
    assert received(api, "/hook") == dict.fromkeys([real, *ids.values()], 1)
    assert received(api, "/follower") == dict.fromkeys({real, *ids.values()} - {ids["unclear"]}, 1)
    actions = [each["action"] for each in (await site.cli("audit", "--json")).json()]
    assert {"searched for spam", "marked as spam", "released"} <= set(actions)


@pytest.mark.slow
async def test_a_call_in_flight_is_not_retried_and_discarding_leaves_nothing(site, stack):
    api = await stack.enter_async_context(HttpApi(latency=2))
    await site.start(one_hook(api, destination='backoff = "100ms"\nconsent_field = "news"'))
    api.fault = lambda call: Reply(503) if call.method == "POST" else None
    spam = await site.post(SPAM | {"news": "on"})
    await api.wait_until(lambda: writes(api))
    async with Console(site.instances[0]) as console:
        await console.post("/spam", step="mark", **{spam: "ticked"})
    calls = len(writes(api))

    delivery = await site.outcome(spam)
    assert (delivery["state"], delivery["reason"], len(writes(api))) == ("cancelled", "spam", calls)
    assert "Discarded 1" in (await site.cli("discard", spam)).out
    database = (await site.ledger()).shared
    for table in ("submission", "delivery", "attempt", "consent_log"):
        assert not await database.value(f"select count(*) from {table}"), table


async def test_spam_is_nobodys_first_conversion_and_the_console_lists_its_records(site, stack):
    hubspot = await simulate(stack, "hubspot")
    await site.start(form("hubspot") + hubspot.tables())
    await site.outcome(await site.post(SPAM | {"source": "<b>bot</b>"}), "hubspot")
    [record] = hubspot.api.records_for(SPAM["email"])
    await site.post({"name": "Ana", "email": "ana@example.com"})

    async with Console(site.instances[0]) as console:
        assert "when:" in text_of(await console.post("/spam", 422, when="data.name is"))
        page = await console.post("/spam", when="data.name is linking")
        assert "Would move 1 submission" in text_of(page) and "<b>bot" not in page and "Ana" not in text_of(page)
        unseen = await site.post(SPAM | {"email": "later@example.net"})
        fields = {name: html.unescape(value) for name, value in fields_of(page.partition("<h2>")[2], "/spam").items()}
        page = await console.post("/spam", **fields)
        assert "Moved 1 submission" in text_of(page) and f'/record/0-1/{record["hs_object_id"]}"' in page
        [_, row] = csv.reader((await console.post("/spam", **fields | {"step": "download"})).splitlines())
        assert record["hs_object_id"] in row
    assert (await site.outcome(unseen, "hubspot"))["state"] == "delivered"

    await site.cli("pause", "hubspot")
    await site.cli("spam", await site.post({"email": "bo@example.com", "source": "bot"}))
    await site.post({"email": "bo@example.com", "source": "webinar"})
    await site.cli("resume", "hubspot")
    await site.settled()
    assert hubspot.held("bo@example.com") == {"source": "webinar"}


@pytest.mark.slow
async def test_marking_and_releasing_a_backlog_of_10_000_while_it_is_being_sent(site, api):
    await site.start(one_hook(api, integration='rate = "300/s"'))
    batch = await site.batch(
        [{"data": {"n": n, "name": "Ana" if n % 10 == 0 else SPAM["name"]}} for n in range(10_000)]
    )
    ids = [each["id"] for each in batch["items"]]
    await api.wait_until(lambda: len(api.calls) > 50)

    assert (await report(site, *LINKING))["marked"] == 9000
    await site.settled(120)
    listed = {each["submission_id"] for each in (await report(site, *LINKING))["records"]}
    assert_each_once(api, listed.union(ids[::10]))
    assert 0 < len(listed) < 9000

    await site.cli("release", "--all")
    await site.cli("spam", "--batch", batch["batch_id"])
    await site.cli("release", "--all")
    assert await site.settled(180) == {"delivered": 10_000}
    assert_each_once(api, ids)


@pytest.mark.system
async def test_ticking_spam_in_a_browser(site, api):
    instance = await site.start(one_hook(api))
    real, spam = await site.post({"name": "Ana"}), await site.post(SPAM)
    await site.settled()
    async with open_page() as page:
        await page.goto(f"{instance.admin_url}/sign-in")
        await page.fill("[name=token]", ADMIN_TOKEN)
        await page.keyboard.press("Enter")
        await page.get_by_role("link", name="Submissions", exact=True).click()
        await page.check(f'[name="{spam}"]')
        await page.get_by_role("button", name="Mark ticked as spam").click()
        await page.get_by_role("button", name="Mark 1 as spam").click()
        await page.get_by_role("heading", name="Already at hook").wait_for()

    assert [(await site.get(f"/v1/submissions/{each}"))["quarantine"] for each in (real, spam)] == [None, "spam"]


async def test_an_operator_marks_only_their_own_forms_and_marked_spam_is_kept_as_long_as_the_quarantine(site, api):
    token = "the-token-of-one-forms-operator"
    others = f'{form("hook", name="careers")}[users.sales]\nrole = "operator"\nforms = ["contact"]\ntoken = "{token}"'
    instance = await site.start(one_hook(api, destination='when = "not data.later"') + others)
    own, other = await site.post(SPAM | {"later": "yes"}), await site.post(SPAM, form="careers")
    await site.settled()

    async with Console(instance, token) as console:
        assert other not in await console.post("/spam", when="data.name is linking")
        assert "No submission matches" in await console.post("/spam", step="mark", **{other: "ticked"})
        await console.post("/spam", 403, step="mark", when="", form="careers")
        assert "Moved 1 submission" in await console.post("/spam", step="mark", when="data.name is linking")
    await site.cli("replay", "hook", "--reason", "suppressed")
    assert (await site.outcome(own))["reason"] == "spam"

    for dead, left in (("1d", [own]), ("1ms", [])):
        _ = [each async for each in Purge(await site.ledger(), Retention(ended="1ms", dead=dead, warning="0s")).steps()]
        assert [row[0] for row in await (await site.ledger()).shared.fetch("select id::text from submission")] == left

"""An opt-out is accepted while PostgreSQL is down, and is applied before any later marketing."""

from datetime import UTC, datetime

import pytest

from forebay.config.load import load
from forebay.ledger.people.opt_outs import OptOuts
from forebay.model.contacts import OptOut, SpooledOptOut
from forebay.spool.opt_outs import store_opt_out
from tests.connectors.test_consent import HOOK_SECRET, call_api
from tests.connectors.vendors import simulate
from tests.harness.browser import open_page
from tests.harness.database_faults import locked, stopped
from tests.harness.proxy import Proxy
from tests.harness.receiver import writes
from tests.harness.site import one_hook, states
from tests.harness.waiting import eventually

MARKETING = 'purpose = "marketing"'
WAYS = ("link", "one-click", "webhook", "api", "new-address", "cold-link")


def address(way):
    return f"{way}@example.com"


def mailed(api):
    return sorted(call.json()["data"]["email"] for call in writes(api))


async def request(site, method, path, status=200, **options):
    async with site.http.request(method, site.url + path, **options) as reply:
        assert reply.status == status
        return await reply.text()


@pytest.mark.slow
async def test_every_way_to_opt_out_works_in_an_outage(site, api, stack):
    mailchimp = await simulate(stack, "mailchimp")
    audience = mailchimp.tables(integration=f'webhook_secret = "{HOOK_SECRET}"')
    instance = await site.start(one_hook(api, destination=MARKETING) + audience)
    opt_outs = OptOuts(await site.ledger())
    links = {way: f"/unsubscribe/{opt_outs.unsubscribe_token(address(way))}" for way in WAYS}
    mailchimp.plant(address("link"))
    mailchimp.plant(address("webhook"))
    hook, (headers, body) = (
        f"/hooks/mailchimp/mailchimp/{HOOK_SECRET}",
        mailchimp.api.unsubscribe_webhook(address("webhook")),
    )

    async with stopped(site):
        assert "<button>" in await request(site, "GET", links["link"])
        assert "You are unsubscribed" in await request(site, "POST", links["link"])
        await request(site, "POST", links["link"][:-2], 404)
        await request(site, "POST", links["one-click"], data={"List-Unsubscribe": "One-Click"})
        await request(site, "POST", hook, data=body, headers=headers)
        assert await call_api(site, "opt-outs", address("api")) == {"opted_out": True, "changed": True}
        for old, new in (("api", "new-address"), ("other", "content")):
            change = {"type": "upemail", "data[old_email]": address(old), "data[new_email]": address(new)}
            await request(site, "POST", hook, data=change)
        instance.process.kill()
        await instance.start()
        assert "this address" in await request(site, "POST", links["cold-link"])
        await request(site, "POST", links["cold-link"][:-2])  # only the keys in the database can tell that it is cut
        await request(site, "POST", "/unsubscribe/nonsense", 404)
        ids = [await site.post({"email": address(way)}) for way in (*WAYS, "content")]

    await api.wait_until(lambda: writes(api))
    await site.until(lambda report: report["destinations"]["hook"]["suppressed"] == len(WAYS))
    assert mailed(api) == [address("content")]
    assert {(await site.delivery(each))["reason"] for each in ids[:-1]} == {"opted_out"}
    await eventually(lambda: mailchimp.api.opted_out(address("link")))
    assert [each["action"] for each in (await site.cli("audit", "--json")).json()] == ["opted out"]
    assert not await (await site.ledger()).shared.value("select count(*) from spool_piece")

    # The broker may deliver a spooled opt-out a second time, after the person has opted in again.
    report = OptOut(address("link"), "an unsubscribe link", spooled_at=datetime.now(UTC))
    await call_api(site, "opt-ins", address("link"))
    await store_opt_out(load(instance.config), await site.ledger(), SpooledOptOut(report))
    assert not (await opt_outs.status(address("link"))).opted_out


@pytest.mark.system
async def test_unsubscribing_in_a_browser_during_an_outage(site, api):
    await site.start(one_hook(api, destination=MARKETING))
    token = OptOuts(await site.ledger()).unsubscribe_token(address("link"))

    async with open_page() as page, stopped(site):
        await page.goto(f"{site.url}/unsubscribe/{token}")
        await page.get_by_role("button", name="Unsubscribe").click()
        await page.get_by_role("heading", name="You are unsubscribed").wait_for()
        for way in ("link", "content"):
            await site.post({"email": address(way)})

    await site.until(lambda report: states(report) == {"delivered": 1, "suppressed": 1})
    assert mailed(api) == [address("content")]


@pytest.mark.slow
async def test_another_instance_waits_for_an_opt_out_that_is_not_stored_yet(site, api, stack):
    """The sending instance has no outage of its own, and the lock keeps the drain from storing the opt-out."""
    await site.start(one_hook(api, destination=MARKETING))
    await site.owner()
    proxy = await stack.enter_async_context(Proxy(site.postgres))
    cut_off = await site.start(database=f'url = "{proxy.url}"')
    proxy.refusing = True
    proxy.cut()
    link = f"{cut_off.url}/unsubscribe/{OptOuts(await site.ledger()).unsubscribe_token(address('link'))}"

    async def is_deferred():
        return await (await site.ledger()).shared.value("select max(generation) > 2 from delivery")

    async with locked(site, "opt_out", "share"):
        async with site.http.post(link) as reply:
            assert reply.status == 200
        lead = await site.post({"email": address("link")})
        await site.post({"email": address("content")})
        await eventually(is_deferred)
        assert not writes(api)

    assert await site.settled() == {"delivered": 1, "suppressed": 1}
    assert ((await site.delivery(lead))["reason"], mailed(api)) == ("opted_out", [address("content")])


@pytest.mark.slow
async def test_a_waiting_backlog_obeys_opt_outs_from_an_outage(site, api):
    await site.start(one_hook(api, integration='rate = "500/s"', destination=MARKETING))
    people = [address(f"person{n}") for n in range(100)]
    await site.batch([{"data": {"email": people[n % 100]}} for n in range(10_000)])
    await api.wait_until(lambda: len(api.calls) > 100)

    async with stopped(site):
        for email in people[10:]:
            await call_api(site, "opt-outs", email)
        before = len(writes(api))

    await site.settled(180)
    assert {call.json()["data"]["email"] for call in writes(api)[before:]} == set(people[:10])
    assert not api.doubled

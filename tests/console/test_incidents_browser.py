"""What the console says during and after incidents is true. Each test has its own daemon, which it may upset."""

import re

import aiohttp
import pytest
from playwright.async_api import expect

from forebay.rehearsal.simulator import Hang, Reply
from tests.connectors.http.people_api import PeopleApi
from tests.connectors.vendors import form, simulate
from tests.harness.browser import open_page
from tests.harness.database_faults import stopped
from tests.harness.editing import reload
from tests.harness.receiver import READS, assert_each_once, received, script
from tests.harness.site import ADMIN_TOKEN, one_hook
from tests.harness.waiting import eventually

pytestmark = pytest.mark.system

ANA, ANAS_TOKEN = "ana@example.com", "a-token-for-ana-in-the-console"


class Browser:
    def __init__(self, page, instance):
        self.page, self.instance = page, instance

    async def open(self, path):
        await self.page.goto(self.instance.admin_url + path)

    async def press(self, name):
        await self.page.get_by_role("button", name=name).first.click()

    async def sign_in(self, token=ADMIN_TOKEN):
        await self.page.get_by_label("Token").fill(token)
        await self.press("Sign in")
        await expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()

    async def shows(self, selector, text):
        await expect(self.page.locator(selector)).to_contain_text(text, timeout=30_000)

    async def fits_a_phone(self):
        await self.page.set_viewport_size({"width": 375, "height": 700})
        assert await self.page.evaluate("document.documentElement.scrollWidth") <= 375
        await self.page.set_viewport_size({"width": 1280, "height": 720})

    async def cookies(self):
        return {each["name"]: each["value"] for each in await self.page.context.cookies()}


@pytest.fixture
def console(site, stack):
    script_errors = []

    async def start(tables, token=ADMIN_TOKEN):
        browser = Browser(await stack.enter_async_context(open_page()), await site.start(tables))
        browser.page.on("dialog", lambda dialog: dialog.accept())
        browser.page.on("pageerror", lambda error: script_errors.append(error))
        await browser.open("/")
        await browser.sign_in(token)
        return browser

    yield start
    assert not script_errors


async def status_with(site, cookies):
    async with aiohttp.ClientSession(cookies=cookies) as http, http.get(site.instances[-1].admin_url) as reply:
        return reply.status


async def test_a_database_outage_is_told_with_the_spools_depth_and_ends_by_itself(site, api, console):
    browser = await console(one_hook(api))
    await site.outcome(await site.post({"n": 0}))
    await browser.shows("h1", "Leads are flowing")

    async with stopped(site):
        await browser.shows("h1", "Delivery has stopped")
        for n, posts in enumerate(("1 post is", "2 posts are", "3 posts are"), 1):
            await site.post({"n": n})
            await browser.shows("#spool", f"{posts} safe in the spool")
        await browser.page.reload()
        await browser.shows("#spool", "3 posts are safe in the spool")
        await browser.fits_a_phone()
    await browser.shows("h1", "Leads are flowing")
    await browser.shows("main", "4 submissions")

    cookies = await browser.cookies()
    async with stopped(site):
        await browser.shows("h1", "Delivery has stopped")
        await browser.press("Sign out")
        await expect(browser.page.get_by_label("Token")).to_be_visible()
        assert await status_with(site, cookies) == 401

    async def is_forgotten():
        return await site.status() and not await (await site.ledger()).shared.value(
            "select count(*) from console_session"
        )

    await eventually(is_forgotten)
    await browser.sign_in()
    await browser.instance.stop()
    await browser.shows(".verdict.bad h1", "Forebay is not answering")


async def test_calls_that_timed_out_may_have_arrived(site, api, console):
    browser = await console(one_hook(api, integration='timeout = "500ms"'))
    api.fault = script(Hang(), Hang())
    for n in range(2):
        await site.outcome(await site.post({"n": n}))

    await browser.shows(".verdict", "2 deliveries to hook died, but they may have arrived")
    await browser.shows("h1", "Leads are being left unconfirmed at hook")
    api.fault = script(Reply(400))
    await site.outcome(await site.post({"n": 2}))
    await browser.shows(".verdict", "3 deliveries to hook died, but 2 of them may have arrived")
    assert "none arrived" not in (await site.cli("status")).out


async def test_replay_all_waits_out_a_pause_and_a_restart_and_can_be_cancelled(site, api, console):
    browser = await console(one_hook(api))
    api.fault = lambda call: None if call.method in READS else Reply(422)
    ids = await site.post_many(25)
    await site.settled()
    api.fault = None
    await site.cli("pause", "acme")

    async def replay_all():
        await browser.open("/dead")
        await browser.press("Replay all")
        await browser.shows("#message", "Replayed 10 of 25 deliveries: 10 pending")
        await browser.page.get_by_role("link", name="Details").click()

    await replay_all()
    await browser.shows("main", "acme is paused, so nothing is sent until it is resumed")
    await browser.fits_a_phone()
    await browser.press("Cancel the replay")
    await browser.shows("main", "Cancelled: 25 deliveries will not be replayed")
    assert await site.settled() == {"dead": 25}

    await replay_all()
    await browser.instance.stop()
    await browser.instance.start()
    await site.cli("resume", "acme")
    await browser.shows("main", "Replayed 25 of 25 deliveries: 25 delivered")
    await browser.shows("main .pill", "finished")
    assert_each_once(api, ids)


async def test_a_resend_continues_after_leaving_the_page(site, api, console):
    browser = await console(one_hook(api))
    ids = await site.post_many(35)
    await site.settled()

    for left in (35, 25):
        await browser.open("/destinations/hook")
        await browser.page.get_by_role("link", name="Resend delivered submissions").click()
        await browser.press("Dry run")
        await browser.shows("main", f"Would resend {left} deliveries")
        await browser.fits_a_phone()
        await browser.press("Resend the first 10")
        await browser.shows("main", f"10 delivered. The other {left - 10} wait until you continue")

    await browser.open("/")
    await browser.shows(".verdict", "The other 15 wait until you continue")
    await browser.open("/destinations/hook/resend")
    await browser.press("Send the other 15")
    await eventually(lambda: received(api).total() >= 70)
    await site.settled()
    assert received(api) == dict.fromkeys(ids, 2)


async def test_an_edit_stays_marked_until_it_is_written(site, stack, console):
    people, crm = await stack.enter_async_context(PeopleApi()), await simulate(stack, "hubspot")
    browser = await console(form("hubspot", "person") + crm.tables() + people.tables())
    leads = []
    for value in ("older", "newer"):
        leads.append(await site.post({"email": ANA, "plan": value, "title": value}))
        await site.settled()
    older, newer = leads

    async def resend(destination):
        card = browser.page.locator(f"form:has([name=destination][value={destination}])")
        await card.get_by_role("button", name="Resend").click()

    await site.cli("edit", older, "plan=fixed", "title=fixed")
    await browser.open(f"/submissions/{older}")
    await browser.shows("main", "The edit has not been sent: person has the earlier values")
    await resend("person")
    await browser.shows("#message.warn", "nothing was written: person may hold newer values")
    await browser.shows("main", "The edit was sent, but nothing was written")
    await browser.shows("main", "The edit has not been sent: hubspot")
    await resend("hubspot")
    await browser.shows("#message.warn", "hubspot kept its own jobtitle")
    assert "person kept some or all of its own values" in (await site.cli("resend", "person", "--id", older)).out
    assert (people.named(ANA)[0]["plan"], crm.held(ANA)) == ("newer", {"title": "newer"})

    await site.cli("edit", newer, "plan=fixed", "title=fixed")
    await browser.open(f"/submissions/{newer}")
    for destination in ("person", "hubspot"):
        await resend(destination)
        await browser.shows("#message.good", "It was sent again, and delivered")
    assert "The edit" not in await browser.page.inner_text("main")
    assert (people.named(ANA)[0]["plan"], crm.held(ANA)) == ("fixed", {"title": "fixed"})


async def test_a_submissions_trail_has_every_action_and_an_import_shows_its_rows(site, api, console, tmp_path):
    browser = await console(one_hook(api, form='types = { email = "email" }'))
    api.fault = script(Reply(422))
    lead, other = [await site.post({"n": n, "_gotcha": "x"}) for n in range(2)]
    await browser.open(f"/submissions/{lead}")
    for button in ("Release", "Mark delivered", "Undo: it did not arrive", "Replay", "Resend"):
        await browser.press(button)
        await browser.shows("#message", re.compile(r"\w"))
        await site.settled()
        await browser.page.reload()
    await site.cli("discard", other)
    await site.cli("export")

    await browser.page.get_by_role("link", name="who has seen or changed it").click()
    await browser.shows("h1", "Audit log")
    actions = [each for each in await browser.page.locator("tbody b").all_inner_texts() if each != "revealed"]
    assert actions == ["exported", "resent", "replayed", "unresolved", "resolved as delivered", "released"]

    (tmp_path / "fair <b>.csv").write_text(
        f"email,name\n{ANA},Ana\nnonsense,Bo\ncy@example.com,Cy,x,y\ndi@example.com,Di\n"
    )
    await site.cli("import", tmp_path / "fair <b>.csv", "--form", "contact", code=1)
    await browser.open("/batches")
    await browser.shows("tbody", "fair <b>.csv, imported by")
    await browser.fits_a_phone()
    await browser.page.get_by_role("link", name="2 rejected").click()
    await browser.shows("#intake", re.compile(r"Rows\s*4\s*Stored\s*2\s*Rejected\s*2"))
    await browser.shows(
        "#failures", re.compile(r"Row 3\s*email must be an e-mail address.*Row 4\s*It has 4 cells", re.S)
    )
    await browser.fits_a_phone()
    imported = await (await site.ledger()).shared.value("select id::text from submission where batch_id is not null")
    await browser.open(f"/audit?subject={imported}")
    await browser.shows("tbody", re.compile(r"imported\s+4 rows to contact"))


async def test_a_schedule_says_that_its_items_were_skipped(site, api, console):
    items = '[{ id = "a", data = { n = 1 } }, { id = "b", data = { n = 2 } }]'
    browser = await console(
        one_hook(api) + f'[schedules.weekly]\nform = "contact"\ncron = "0 0 29 2 *"\nitems = {items}'
    )
    await site.cli("pause", "acme")
    assert "with 2 submitted" in (await site.cli("schedule", "run", "weekly")).out

    await browser.open("/schedules")
    await browser.press("Run now")
    await browser.shows("#message.warn", "weekly submitted nothing: 2 skipped")
    await browser.shows("#weekly", "2 skipped")
    await browser.fits_a_phone()
    await browser.page.get_by_role("link", name="Details").click()
    await browser.shows("#intake", re.compile(r"schedule weekly.*Stored\s*0\s*Skipped\s*2", re.S))


async def test_a_sign_in_stays_ended_when_its_user_returns_with_the_same_token(site, api, console):
    ana = f'[users.ana]\nrole = "operator"\ntoken = "{ANAS_TOKEN}"'
    browser = await console(one_hook(api) + ana, ANAS_TOKEN)
    instance, removed = browser.instance, await browser.cookies()

    await reload(instance, {ana: ""}, "")
    await reload(instance, {}, ana)
    await expect(browser.page.get_by_label("Token")).to_be_visible(timeout=30_000)
    await browser.sign_in(ANAS_TOKEN)
    signed_out = await browser.cookies()
    await browser.press("Sign out")
    await browser.sign_in(ANAS_TOKEN)

    await instance.stop()
    await instance.start()
    statuses = [await status_with(site, each) for each in (removed, signed_out, await browser.cookies())]
    assert statuses == [401, 401, 200]

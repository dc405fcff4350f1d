"""The console in a real browser, as someone on call uses it.

One browser and one daemon serve every test. Each test has a form, an integration and a destination of one name, which
it leaves with nothing amiss, so that the overview's headline is the next test's own.
"""

import asyncio
import re
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import pytest
import pytest_asyncio
from playwright.async_api import expect

from forebay.operations.formatting import moment
from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import ActThenDrop, Reply
from forebay.rehearsal.vendors.smtp import SmtpServer
from tests.harness.browser import open_page
from tests.harness.receiver import READS, assert_each_once, received, writes
from tests.harness.site import ADMIN_TOKEN, Site

pytestmark = [pytest.mark.system, pytest.mark.asyncio(loop_scope="module")]

MARKUP = '<img src=x onerror="document.title=1"></dd></textarea><script>document.title=2</script>'
VIEWER_TOKEN = "a-token-for-a-viewer-of-the-console"
HOOKS = "found unsure spam strict quiet down revoked flaky live again paused edited mapped ticks"


@dataclass
class Scene:
    site: Site
    apis: dict
    page: object
    url: str
    complaints: list = field(default_factory=list)

    async def open(self, path):
        await self.page.goto(self.url + path)

    async def press(self, name, within=None):
        await (within or self.page).get_by_role("button", name=name, exact=True).click()

    async def ended(self, name, *leads):
        """Posts them in turn, and returns their ids once each has been delivered or has died."""
        ids = []
        for lead in leads:
            ids.append(await self.site.post(lead, form=name))
            await self.site.outcome(ids[-1], name)
        return ids

    async def states(self, name, ids):
        return [(await self.site.delivery(each, name))["state"] for each in ids]

    async def sign_in(self, token):
        await self.page.get_by_label("Token").fill(token)
        await self.press("Sign in")
        await expect(self.page.get_by_role("button", name="Sign out")).to_be_visible()

    def find(self, selector):
        return expect(self.page.locator(selector))


def tables(apis, mail):
    hooks = "".join(
        f"""
        [forms.{name}]
        destinations = ["{name}"]
        public = true
        [integrations.{name}]
        type = "http"
        base_url = "{api.url}"
        [destinations.{name}]
        integration = "{name}"
        backoff = "{"1h" if name == "flaky" else "1s"}"
        """
        for name, api in apis.items()
    )
    return f"""{hooks}
        [forms.letter]
        destinations = ["letter"]
        public = true
        [integrations.mail]
        type = "smtp"
        host = "{mail.host}"
        port = {mail.port}
        tls = "none"
        [destinations.letter]
        integration = "mail"
        from = "forms@example.com"
        to = "sales@example.com"
        [schedules.yearly]
        form = "ticks"
        cron = "0 0 29 2 *"
        deadline = "1h"
        items = [{{ data = {{ n = 1 }} }}, {{ data = {{ n = 2 }} }}]
        [users.support]
        token = "{VIEWER_TOKEN}"
        role = "viewer"
    """


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared(tmp_path_factory, postgres, rabbitmq):
    for server in (postgres, rabbitmq):
        await asyncio.to_thread(server.start)
    expect.set_options(timeout=30_000)
    async with AsyncExitStack() as stack:
        apis = {name: await stack.enter_async_context(HttpApi()) for name in HOOKS.split()}
        mail = await stack.enter_async_context(SmtpServer())
        site = await stack.enter_async_context(Site(tmp_path_factory.mktemp("site"), postgres, rabbitmq))
        instance = await site.start(tables(apis, mail))
        await site.until(lambda report: all(each["owner"] for each in report["integrations"].values()))
        scene = Scene(site, apis, await stack.enter_async_context(open_page()), instance.admin_url)
        page, complain = scene.page, scene.complaints.append
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", complain)
        page.on("console", lambda line: "Content Security Policy" in line.text and complain(line.text))
        page.on("request", lambda request: request.url.startswith(scene.url) or complain(request.url))
        await scene.open("/")
        await scene.sign_in(ADMIN_TOKEN)
        yield scene


@pytest_asyncio.fixture(loop_scope="module")
async def scene(shared):
    yield shared
    for api in shared.apis.values():
        api.fault = None
    for name, each in (await shared.site.status())["destinations"].items():
        for state, flags in (("pending", []), ("dead", ["--dead"])):
            if each[state]:
                await shared.site.cli("cancel", name, "--all", *flags)
    assert not shared.complaints


def to_writes(fault):
    return lambda call: None if call.method in READS else fault


async def click_twice(scene, button, second_count):
    """The next page has loaded before the second click, which lands on whatever is now under the pointer."""
    await button.scroll_into_view_if_needed()
    await button.hover()
    box = await button.bounding_box()
    async with scene.page.expect_navigation():
        await button.click()
    under = await scene.page.evaluate(
        """([x, y]) => [...document.querySelectorAll("main button")].some((each) => {
            const box = each.getBoundingClientRect();
            return box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
        })""",
        [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2],
    )
    assert under, "no neighbour took its place, so this shows nothing"
    # However slow this machine is, a double click comes after the moment of calm, and a second single click within it.
    calm = "each.finish()" if second_count == 2 else "(each.currentTime = 0, each.pause())"
    await scene.page.evaluate(f"""() => {{
        const main = document.querySelector("main");
        if (main.classList.contains("settling")) {{
            main.classList.remove("settling"), main.offsetWidth, main.classList.add("settling");
        }}
        document.getAnimations().forEach((each) => {calm});
        addEventListener("submit", () => (window.submitted_again = true), true);
    }}""")
    await scene.page.mouse.down(click_count=second_count)
    await scene.page.mouse.up(click_count=second_count)
    assert await scene.page.evaluate("window.submitted_again") is None


async def test_an_operator_finds_a_dead_lead_replays_it_and_sees_it_delivered(scene):
    page, api = scene.page, scene.apis["found"]
    api.fault = to_writes(Reply(400))
    [lead] = await scene.ended("found", {"email": "ana@example.com", "message": MARKUP, "<b>name</b>": "Ana"})

    await page.get_by_role("searchbox").fill("ana@example.com")
    await page.keyboard.press("Enter")
    await scene.find("h1").to_have_text("1 submission found")
    assert "ana" not in page.url
    await page.get_by_role("link", name="ana@example.com").click()
    await expect(page.get_by_text("dead: rejected")).to_be_visible()
    await page.go_back()
    await scene.find("h1").to_have_text("1 submission found")
    await page.go_forward()

    await expect(page.locator("dd").nth(1)).to_have_text(MARKUP)
    await expect(page.locator("dt").nth(2)).to_have_text("<b>name</b>")
    await scene.find("main img, main script, main b").to_have_count(0)
    await scene.find("#as-of").to_contain_text("not updating")
    await page.get_by_role("link", name="Audit", exact=True).click()
    await page.go_back()
    await expect(page.locator("dd").first).to_have_text("ana@example.com")

    api.fault, api.latency = None, 4  # so that the page must refresh itself to show it
    await scene.press("Replay")
    await scene.find(".pill").to_have_text("delivered")
    assert_each_once(api, [lead])


@pytest.mark.parametrize("second_count", [1, 2], ids=["two clicks", "a double click"])
async def test_clicking_it_arrived_twice_settles_one_and_that_can_be_undone(scene, second_count):
    api, ids = scene.apis["unsure"], []
    for n in range(4):  # with a success after each, so that they are not taken for an outage
        api.fault = to_writes(ActThenDrop())
        ids += await scene.ended("unsure", {"n": n})
        api.fault = None
        await scene.ended("unsure", {"n": "fine"})
    await scene.open("/dead")

    await click_twice(scene, scene.page.get_by_role("button", name="It arrived").nth(1), second_count)
    assert await scene.states("unsure", ids) == ["dead", "dead", "delivered", "dead"]

    await scene.page.evaluate("document.getAnimations().forEach((each) => each.finish())")
    await scene.press("Undo")
    await scene.find("#message").to_contain_text("dead again")
    assert await scene.states("unsure", ids) == ["dead"] * 4


async def test_quarantine_shows_the_honeypot_and_releases_only_what_was_meant(scene):
    page, api = scene.page, scene.apis["spam"]
    ids = [await scene.site.post({"email": f"bot{n}@example.com", "_gotcha": f"<i>{n}"}, form="spam") for n in range(7)]
    await scene.open("/quarantine")
    await expect(page.locator("tbody tr").first).to_contain_text(re.compile("bot6@example.com.*_gotcha.*“<i>6”", re.S))

    await click_twice(scene, page.get_by_role("button", name="Release", exact=True).nth(1), 2)
    await scene.find("tbody tr").to_have_count(6)
    for lead in ids[:2]:
        await page.locator(f'[name="{lead}"]').check()
    await scene.press("Release ticked")
    await scene.find("#message").to_contain_text("Released 2 submissions")
    late = await scene.site.post({"n": "came after the page was shown", "_gotcha": "x"}, form="spam")
    await scene.press("Discard all")
    await scene.find("#message").to_contain_text("Discarded 4 submissions")
    await scene.find(f'[name="{late}"]').to_have_count(1)
    await page.get_by_label("Tick all").check()
    await scene.press("Discard ticked")
    await scene.find("main").to_contain_text("Nothing is held.")
    await scene.site.settled()
    assert_each_once(api, [*ids[:2], ids[5]])


async def test_an_api_that_rejects_everything_is_not_called_flowing(scene):
    await scene.ended("strict", {"n": "fine"})
    scene.apis["strict"].fault = to_writes(Reply(400))
    await scene.open("/")
    await scene.ended("strict", *({"n": n} for n in range(3)))

    await scene.find(".verdict.bad h1").to_have_text("Leads are being rejected at strict")
    await scene.find(".verdict").to_contain_text("HTTP 400")
    assert "Leads are being rejected at strict" in (await scene.site.cli("status")).out
    await scene.page.get_by_role("link", name="See what is dead at strict").click()
    await expect(scene.page.get_by_role("heading", name="3 at strict")).to_be_visible()


async def test_a_quiet_form_shows_todays_counts_and_when_the_last_came_and_went(scene):
    await scene.open("/")
    await scene.find("#from-quiet").to_have_text(re.compile(r"quiet\s+0\s+never\s+0"))
    await scene.ended("quiet", {"n": 1}, {"n": 2})

    await scene.find("#from-quiet").to_have_text(re.compile(r"quiet\s+2\s+\S+s ago\s+2"))
    await scene.find("#to-quiet").to_contain_text(re.compile(r"keeping up.*2\s+\S+s ago", re.S))
    await scene.find(".verdict.good h1").to_have_text("Leads are flowing")
    assert "0/s" not in await scene.page.locator(".tiles").inner_text()


@pytest.mark.parametrize(
    ("name", "status", "headline", "advice"),
    [
        ("down", 503, "The API is down", "resumes once it answers"),
        ("revoked", 401, "Credentials are refused", "a working key"),
    ],
)
async def test_an_outage_gives_its_status_its_true_start_and_what_to_do(scene, name, status, headline, advice):
    scene.apis[name].fault = lambda call: Reply(status)
    ids = [await scene.site.post({"n": n}, form=name) for n in range(2)]
    await scene.open("/")

    await scene.find(".verdict.bad h1").to_have_text(f"{headline} at {name}")
    first = await (await scene.site.ledger()).shared.value("select min(at) from attempt where status = $1", status)
    await scene.find(".verdict").to_contain_text(f"HTTP {status}, since {moment(first)}")
    await scene.find(".verdict").to_contain_text(advice)
    await scene.open(f"/submissions/{ids[0]}")
    await scene.find(".timeline").to_contain_text(f"waiting for {name} to work again: HTTP {status}")

    scene.apis[name].fault = None
    await scene.site.cli("resume", name)
    await scene.site.settled()


async def test_a_few_failing_leads_are_named_as_such(scene):
    scene.apis["flaky"].fault = to_writes(Reply(503))
    for n in range(3):
        await scene.site.post({"n": n}, form="flaky")
    await scene.open("/destinations/flaky")

    await scene.find(".verdict.bad").to_contain_text(re.compile("3 deliveries to flaky failed, since .*: HTTP 503"))
    await scene.page.get_by_role("link", name="See what is waiting at flaky").click()
    await scene.find("tbody tr").to_have_count(3)


async def test_a_page_goes_on_updating_around_a_selection_and_the_focus(scene):
    await scene.open("/")
    await scene.page.locator("#from-live a").focus()
    await scene.page.evaluate("getSelection().selectAllChildren(document.querySelector('#to-live b'))")
    await scene.page.evaluate("window.focused = document.activeElement")
    await scene.ended("live", {"n": 1})
    await scene.site.cli("pause", "live")  # which adds lines above them both

    await scene.find("#to-live").to_contain_text("paused")
    await scene.find("#from-live").to_contain_text("ago")
    assert await scene.page.evaluate("[`${getSelection()}`, document.activeElement === focused]") == ["live", True]
    assert await scene.page.evaluate("focused.closest('main') !== null")
    await scene.site.cli("resume", "live")


async def test_a_replay_that_is_refused_again_says_so_and_keeps_its_row(scene):
    scene.apis["again"].fault = to_writes(Reply(422))
    [lead] = await scene.ended("again", {"n": 1})
    await scene.open("/dead")
    await scene.press("Replay")

    await scene.find("#message.bad").to_contain_text("is not delivered (rejected): HTTP 422")
    await scene.find(f"a[href='/submissions/{lead}']").to_be_visible()
    assert len(writes(scene.apis["again"])) == 2


async def test_a_pause_is_told_as_it_stands_now(scene):
    await scene.open("/destinations/paused")
    await scene.press("Pause paused")
    await scene.find(".verdict").to_contain_text("paused is paused.")
    lead = await scene.site.post({"n": 1}, form="paused")
    other = await scene.page.context.new_page()
    await other.goto(f"{scene.url}/submissions/{lead}")
    await expect(other.locator(".timeline")).to_contain_text("waiting for paused to be resumed")
    assert "next attempt" not in await other.inner_text("main")
    await other.close()

    await scene.site.cli("resume", "paused")
    await scene.find("body").not_to_contain_text("is paused")
    await scene.find("#message").to_have_count(0)
    await scene.site.settled()


async def test_small_things_are_sensible(scene):
    await scene.open("/sign-in")
    assert scene.page.url == f"{scene.url}/"
    await scene.open("/dead?destination=quiet")
    await scene.find("main").to_contain_text("Nothing is dead at quiet. Other destinations are not shown.")
    await scene.open("/submissions")
    await scene.page.get_by_label("Form").select_option("letter")
    await scene.press("Filter")
    await scene.find("main").to_contain_text("No submission matches these filters.")

    [lead] = await scene.ended("letter", {"n": 1})
    await scene.open(f"/submissions/{lead}")
    await scene.find(".timeline").to_contain_text("250")
    await scene.find(".timeline").not_to_contain_text("HTTP")

    scene.apis["again"].fault = to_writes(Reply(422))
    [lead] = await scene.ended("again", {"n": 1})
    await scene.open("/dead")
    await scene.find("a[href*='15672']").to_have_count(0)  # this broker is not on the usual ports
    await scene.site.cli("resolve", lead, "--as", "cancelled")
    await scene.press("Cancel")
    await scene.find("h1").to_contain_text("names no dead delivery")
    await scene.page.reload()
    await scene.find("h1").to_have_text("Dead letters")


async def test_a_lead_is_edited_and_resent(scene):
    page, api, note = scene.page, scene.apis["edited"], f"\none\ntwo {MARKUP}"
    batch = await scene.site.batch(
        [{"data": {"email": "bo@exmaple.com", "note": note, "n": 1, "fax": "1"}}], form="edited"
    )
    await scene.site.settled()
    await scene.open(f"/submissions/{batch['items'][0]['id']}")
    await page.get_by_text("Edit", exact=True).click()
    await page.get_by_label("email", exact=True).fill("bo@example.com")
    await page.get_by_label("n (JSON)", exact=True).fill("[2]")
    await page.get_by_label("remove fax").check()
    await scene.press("Save")
    await scene.find("#message").to_contain_text("Changed email, n, fax.")
    await scene.find(".card:has(h2:text('Before admin edited it'))").to_contain_text("bo@exmaple.com")

    await scene.press("Resend")
    await api.wait_until(lambda: len(writes(api)) == 2)
    assert writes(api)[1].json()["data"] == {"email": "bo@example.com", "note": note, "n": [2]}
    await scene.site.settled()


async def test_a_resend_has_a_dry_run_then_a_small_batch_then_the_rest(scene):
    api, ids = scene.apis["mapped"], await scene.site.post_many(25, form="mapped")
    await scene.site.settled()
    await scene.open("/destinations/mapped")
    await scene.page.get_by_role("link", name="Resend delivered submissions").click()
    await scene.press("Dry run")
    await scene.find("h2").to_have_text("Would resend 25 deliveries")
    assert "example.com" not in await scene.page.content()
    assert_each_once(api, ids)

    await scene.press("Resend the first 10")
    await scene.find("main").to_contain_text("10 delivered. The other 15 wait until you continue")
    assert len(writes(api)) == 35
    await scene.press("Send the other 15")
    await api.wait_until(lambda: len(writes(api)) >= 50)
    await scene.site.settled()
    assert received(api) == dict.fromkeys(ids, 2)


async def test_a_schedule_is_paused_and_run_and_its_batch_shows_progress(scene):
    await scene.open("/schedules")
    await scene.press("Pause")
    await scene.find("#yearly .pill").to_have_text("paused")
    await scene.press("Run now")
    await scene.find("#message").to_contain_text("Ran yearly: batch")
    await scene.press("Resume")
    await scene.find("#yearly .pill").to_have_text("on")

    await scene.open("/batches")
    await expect(scene.page.locator("tbody tr").first).to_contain_text(re.compile("ticks.*100% ended.*met", re.S))
    await scene.open("/audit")
    await scene.page.get_by_label("What").select_option("ran")
    await scene.press("Filter")
    await scene.find("tbody tr").to_have_count(1)
    await scene.page.get_by_role("link", name="yearly").click()
    await scene.find("h1").to_have_text("Schedules")


async def test_every_page_fits_a_phone_and_a_viewer_has_no_buttons_and_no_values(scene):
    scene.apis["again"].fault = to_writes(Reply(422))
    address = f"{'long' * 15}@example.com"
    [lead] = await scene.ended("again", {"email": address})
    await scene.site.post({"email": address, "_gotcha": "trapped" * 20}, form="spam")
    batch = (await scene.site.batch(2, form="ticks"))["batch_id"]
    paths = ["/", "/destinations/again", "/dead", "/submissions", f"/submissions/{lead}", "/quarantine", "/batches"]
    paths += [f"/batches/{batch}", "/schedules", "/audit"]
    await scene.page.set_viewport_size({"width": 375, "height": 700})
    for path in [*paths, "/destinations/mapped/resend?began=2100-01-01"]:
        await scene.open(path)
        assert await scene.page.evaluate("document.documentElement.scrollWidth") <= 375, path

    await scene.press("Sign out")
    await scene.sign_in(VIEWER_TOKEN)
    for path in paths:
        await scene.open(path)
        await scene.find("main form[method=post], main a[href$=resend]").to_have_count(0)
        assert not re.search("longlong|trapped", await scene.page.content()), path


async def test_a_page_says_when_it_can_no_longer_update(scene):
    await scene.open("/")
    await scene.site.instances[0].stop()
    await expect(scene.page.get_by_text("out of date")).to_be_visible()

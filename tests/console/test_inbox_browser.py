"""The inbox, dead letters and charts in a real browser, as the people who read leads use them."""

import asyncio
import csv
import io
import json
import re
from contextlib import AsyncExitStack
from datetime import datetime, time, timedelta
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
import pytest_asyncio
from playwright.async_api import expect

from forebay.ledger.reports import inbox as ledger_inbox
from forebay.ledger.submissions.payloads import seal_entry
from forebay.model.ids import id_at
from forebay.model.states import Lane
from forebay.model.submissions import Entry
from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Reply, json_reply
from tests.console.test_browser import Scene, to_writes
from tests.harness.browser import open_page
from tests.harness.front import MULTIPART, multipart
from tests.harness.receiver import received, writes
from tests.harness.site import ADMIN_TOKEN, Site

pytestmark = [pytest.mark.system, pytest.mark.asyncio(loop_scope="module")]

BERLIN = ZoneInfo("Europe/Berlin")
SALES_TOKEN = "a-token-for-the-sales-team"
FORMS = {
    "contact": "uploads = true",
    "typed": 'types = { email = "email" }',
    **dict.fromkeys(["jobs", "days", "calls", "haystack", "picky", "figures", "mixed"], ""),
}


def tables(apis):
    hooks = "".join(
        f"""
        [forms.{name}]
        destinations = ["{name}"]
        public = true
        {FORMS[name]}
        [integrations.{name}]
        type = "http"
        base_url = "{api.url}"
        [destinations.{name}]
        integration = "{name}"
        """
        for name, api in apis.items()
    )
    return f"""{hooks}
        [schedules.yearly]
        form = "mixed"
        cron = "0 0 29 2 *"
        items = [{{ data = {{ name = "A scheduled run" }} }}]
        [users.sales]
        token = "{SALES_TOKEN}"
        role = "reader"
        forms = ["contact"]
    """


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def shared(tmp_path_factory, postgres, rabbitmq):
    for server in (postgres, rabbitmq):
        await asyncio.to_thread(server.start)
    expect.set_options(timeout=30_000)
    async with AsyncExitStack() as stack:
        apis = {name: await stack.enter_async_context(HttpApi()) for name in FORMS}
        site = await stack.enter_async_context(Site(tmp_path_factory.mktemp("site"), postgres, rabbitmq))
        server = 'time_zone = "Europe/Berlin"\npublic_url = "https://forms.example.com"'
        instance = await site.start(tables(apis), server=server)
        scene = Scene(site, apis, await stack.enter_async_context(open_page()), instance.admin_url)
        scene.page.on("dialog", lambda dialog: dialog.accept())
        scene.page.on("pageerror", scene.complaints.append)
        scene.page.on("console", lambda line: "Content Security" in line.text and scene.complaints.append(line.text))
        yield scene


@pytest_asyncio.fixture(loop_scope="module")
async def scene(shared):
    await sign_in(shared, ADMIN_TOKEN)
    yield shared
    assert not shared.complaints


async def sign_in(scene, token):
    await scene.page.context.clear_cookies()
    await scene.open("/")
    await scene.sign_in(token)


async def search(scene, text):
    await scene.page.get_by_role("searchbox").fill(text)
    async with scene.page.expect_navigation():
        await scene.page.keyboard.press("Enter")


async def follow(scene, name):
    async with scene.page.expect_navigation():
        await scene.page.get_by_role("link", name=name).first.click()


def names(scene):
    return scene.find(".gist b")


async def store(scene, form, leads):
    """Store (time of receipt, data) pairs as if they had been posted then, with no deliveries."""
    ledger = await scene.site.ledger()
    ids = [str(UUID(id_at(at.timestamp()))) for at, _ in leads]
    entries = [Entry(form, json.dumps(data).encode(), None, (), Lane.LIVE) for _, data in leads]
    await ledger.shared.fetch(
        "insert into submission (form, id, received_at, payload) "
        "select $1, * from unnest($2::uuid[], $3::timestamptz[], $4::bytea[])",
        form,
        ids,
        [at for at, _ in leads],
        [seal_entry(ledger.keys, *pair) for pair in zip(ids, entries, strict=True)],
    )
    return ids


async def test_a_sales_person_reads_their_forms_leads_one_after_another(scene):
    page, site = scene.page, scene.site
    pairs = [("name", "Ana Müller"), ("email", "ana@example.com"), ("message", "Hello,\n<b>prices</b> please")]
    first = await site.post(multipart([*pairs, ("cv", ("my cv.html", b"<h1>CV"))]), headers=MULTIPART)
    second = await site.post({"Vorname": "Bo", "Nachname": "Berg", "email": "bo@example.com", "company": "Berg AG"})
    applicant = await site.post({"name": "An applicant", "email": "ana@example.com"}, form="jobs")
    await site.post({"name": "A bot", "_gotcha": "x"})
    await site.settled()
    await sign_in(scene, SALES_TOKEN)

    await names(scene).to_have_text(["Bo Berg", "Ana Müller"])
    await scene.find(".gist .message").to_have_text(["company: Berg AG", "Hello, <b>prices</b> please"])
    await scene.find(".chips a").to_have_text(["All 2", "Today 2", "Yesterday 0"])
    await page.keyboard.press("Tab")
    await expect(page.get_by_role("link", name="Skip to the content")).to_be_in_viewport()
    await page.keyboard.press("Enter")
    await scene.find("main").to_be_focused()

    await follow(scene, "Bo Berg")
    await scene.find("dd").to_contain_text(["Berg AG"])
    await scene.find("a[rel=prev]").to_have_count(0)
    await page.keyboard.press("j")
    await scene.find("h1").to_have_text("Ana Müller to contact")
    await scene.find("a[rel=next], main button, main a[href$=edit]").to_have_count(0)
    async with page.expect_download() as download:
        await page.get_by_role("link", name="my cv.html").click()
    assert await asyncio.to_thread(Path(await (await download.value).path()).read_bytes) == b"<h1>CV"
    await follow(scene, "Previous")
    await scene.find("h1").to_have_text("Bo Berg to contact")

    await search(scene, "ana@example.com")
    await names(scene).to_have_text(["Ana Müller"])
    await search(scene, "applicant")
    await scene.find("main").to_contain_text("No submission matches")
    assert (await page.goto(f"{scene.url}/submissions/{applicant}")).status == 404
    for section in await page.locator("header nav a").evaluate_all("links => links.map((each) => each.href)"):
        assert (await page.goto(section)).status == 200
        assert not re.search("applicant|jobs|yearly", await page.inner_text("main")), section

    looks = [
        (each["action"], each["subject"]) for each in (await site.cli("audit", "--actor", "sales", "--json")).json()
    ]
    assert [subject for action, subject in looks if action == "revealed"] == [second, first, second]
    assert ("downloaded a file", first) in looks
    assert ("listed senders", f"2 submissions: {first} {second}") in looks


async def test_spam_and_scheduled_runs_stay_out_unless_asked_for(scene):
    await scene.site.post({"name": "A visitor"}, form="mixed")
    await scene.site.post({"name": "A bot", "_gotcha": "x"}, form="mixed")
    await scene.site.cli("schedule", "run", "yearly")
    await scene.open("/submissions")
    await expect(scene.page.locator(".gist b").first).to_have_text("A visitor")
    await scene.open("/submissions?form=mixed")
    await scene.find(".chips a").to_have_text(["All 1", "Today 1", "Yesterday 0"])

    await follow(scene, "Include them")
    await names(scene).to_have_text(["A scheduled run", "A bot", "A visitor"])


async def test_days_are_those_of_the_time_zone_in_the_console_the_command_line_and_the_api(scene):
    today = datetime.combine(datetime.now(BERLIN).date(), time(), BERLIN)
    yesterday = today - timedelta(days=1)
    times = {"Before": yesterday - timedelta(minutes=1), "Early": yesterday + timedelta(minutes=20), "Midnight": today}
    _, early, midnight = await store(scene, "days", [(at, {"name": name}) for name, at in times.items()])
    await scene.open("/submissions?form=days")

    await scene.find(".chips a").to_have_text(["All 3", "Today 1", "Yesterday 1"])
    await follow(scene, "Yesterday")
    await names(scene).to_have_text(["Early"])
    await scene.find(".when time").to_have_text("Yesterday 00:20")
    await expect(scene.page.get_by_label("Received from")).to_have_value(f"{yesterday:%Y-%m-%d}T00:00")
    await scene.press("Filter")
    await names(scene).to_have_text(["Early"])
    await scene.open("/")
    await scene.find("#from-days [data-label=Today]").to_have_text("1")

    for since in ("yesterday", f"{yesterday:%Y-%m-%d}"):
        exported = (await scene.site.cli("export", "--form", "days", "--since", since)).out
        assert [row["name"] for row in csv.DictReader(io.StringIO(exported))] == ["Early", "Midnight"]
        url, headers = (
            f"{scene.url}/v1/admin/submissions?form=days&since={since}",
            {"Authorization": f"Bearer {ADMIN_TOKEN}"},
        )
        async with scene.site.http.get(url, headers=headers) as reply:
            assert [each["id"] for each in (await reply.json())["submissions"]] == [midnight, early]
    assert times["Early"].isoformat(" ") in (await scene.site.cli("show", early)).out


async def test_a_text_search_goes_through_a_long_history_and_exports_what_it_lists(scene):
    began, size = datetime.now(BERLIN) - timedelta(days=9), 30 * ledger_inbox._CHUNK
    leads = [(began + timedelta(seconds=n), {"name": f"Lead {n}", "message": "hay"}) for n in range(size)]
    for n in (5, size // 2, size - 5):
        leads[n][1]["message"] = "=Grüße from the Café Zürich"
    await store(scene, "haystack", leads)
    await scene.open("/submissions?form=haystack")
    await scene.find(".chips a").to_have_text([f"All {size:,}", "Today 0", "Yesterday 0"])
    await follow(scene, "Older")
    await expect(scene.page.locator(".gist b").first).to_have_text(f"Lead {size - 51}")
    await follow(scene, "Newer")
    await expect(scene.page.locator(".gist b").first).to_have_text(f"Lead {size - 1}")

    await search(scene, 'GRÜSSE "cafe zurich"')
    await names(scene).to_have_text([f"Lead {size - 5}", f"Lead {size // 2}", "Lead 5"])
    await scene.find("[data-further]").to_have_count(0)
    assert "zurich" not in scene.page.url
    async with scene.page.expect_download() as download:
        await scene.press("Export CSV")
    text = await asyncio.to_thread(Path(await (await download.value).path()).read_text, "utf-8-sig")
    rows = [(row["name"], row["message"][:3]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [(f"Lead {n}", "'=G") for n in (5, size // 2, size - 5)]


async def test_a_national_number_finds_every_spelling_and_an_edited_lead_is_found_by_its_old_address(scene):
    spellings = ["030 901820", "+49 30 901820", "0049 (30) 90 18 20"]
    await scene.ended("calls", *({"name": "Cy", "phone": each} for each in spellings), {"phone": "030 901821"})
    await search(scene, "030 901820")
    await scene.find("h1").to_have_text("3 submissions found")
    await scene.find(".gist > a small").to_have_text(["+4930901820", "+4930901820", "030 901820"])
    await scene.find("main").to_contain_text("no country code")

    [lead] = await scene.ended("calls", {"email": "di@exmaple.com"})
    await scene.site.cli("edit", lead, "email=di@example.com")
    await search(scene, "di@exmaple.com")
    await names(scene).to_have_text(["di@example.com"])


async def test_enter_saves_an_edit_and_a_refused_edit_keeps_its_text_and_names_the_field(scene):
    page, api = scene.page, scene.apis["typed"]
    batch = await scene.site.batch([{"data": {"email": "ed@exmaple.com", "note": "one\ntwo", "n": 1}}], form="typed")
    await scene.site.settled()
    await scene.open(f"/submissions/{batch['items'][0]['id']}")
    await follow(scene, "Edit")

    await page.get_by_label("note", exact=True).fill("typed\nwith care")
    await page.get_by_label("email", exact=True).fill("not an address")
    await page.get_by_label("n (JSON)", exact=True).fill("[2")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("n must stay valid JSON")
    await page.get_by_label("n (JSON)", exact=True).fill("[2]")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("email must be an e-mail address")
    await scene.find("[aria-invalid]").to_have_value("not an address")
    await expect(page.get_by_label("note", exact=True)).to_have_value("typed\nwith care")

    await page.get_by_label("email", exact=True).fill("ed@example.com")
    await page.keyboard.press("Enter")
    await scene.find("#message").to_contain_text("Changed email, note, n.")
    await scene.find(".correction").to_contain_text("has not been sent")
    await scene.press("Resend")
    await api.wait_until(lambda: len(writes(api)) == 2)
    assert writes(api)[1].json()["data"] == {"email": "ed@example.com", "note": "typed\r\nwith care", "n": [2]}


async def test_dead_letters_are_grouped_by_objection_with_senders_replies_and_tick_boxes(scene):
    page, api = scene.page, scene.apis["picky"]

    def refuse(call):
        data = call.json()["data"]
        field = "phone" if "phone" in data else "country"
        errors = [{"field": field, "message": f"'{data[field]}' is not allowed"}]
        return json_reply(422, {"correlationId": call.json()["id"], "errors": errors})

    api.fault = refuse
    phones = await scene.ended("picky", *({"email": f"{each}@example.com", "phone": f"ring {each}"} for each in "abc"))
    await scene.ended("picky", *({"email": f"{each}@example.org", "country": each} for each in ("Narnia", "Oz")))
    await scene.open("/dead?destination=picky")

    await scene.find("main h2").to_have_text(["3 at picky", "2 at picky"])
    group = page.locator("section.card").first
    await expect(group.locator(".gist b")).to_have_text([f"{each}@example.com" for each in "cba"])
    assert '\n      "message": "\'ring c\' is not allowed"\n' in await group.locator("pre").first.inner_text()

    api.fault = None
    for each in "ac":
        await page.get_by_label(f"Tick {each}@example.com").check()
    await scene.press("Replay ticked", group)
    await scene.site.settled()
    assert received(api) == dict.fromkeys([phones[0], phones[2]], 1)
    await scene.open("/dead?destination=picky")
    await scene.press("Cancel all", page.locator("section.card", has_text="Oz"))
    await scene.find("#message").to_contain_text("Cancelled 2 deliveries")
    assert await scene.states("picky", phones) == ["delivered", "dead", "delivered"]


async def test_figures_agree_after_an_undo_and_failed_replays_and_a_past_bar_keeps_its_height(scene):
    page, api = scene.page, scene.apis["figures"]
    await scene.ended("figures", {"n": "fine"})
    api.fault = to_writes(Reply(422))
    leads = await scene.ended("figures", *({"n": n} for n in range(3)))
    for _ in range(2):
        await scene.site.cli("replay", "figures", code=1)
    await scene.open(f"/submissions/{leads[0]}")
    await scene.press("Mark delivered")
    await scene.press("Undo")
    await scene.find("#message").to_contain_text("dead again")

    await scene.open("/destinations/figures?range=10m")
    tiles = ["Leads received today4", "Deliveries made today1", "Deliveries waiting0", "Dead deliveries3"]
    await scene.find(".tiles .card").to_contain_text(tiles)
    await scene.find(".tiles").to_contain_text("3 of them died today")
    await expect(page.locator(".chart").first).to_contain_text(re.compile(r"4 queued.*9 failures", re.S))

    async def bars():
        tips = await page.locator(".chart").first.locator(".tip").all_text_contents()
        return dict(tip.split(" ", 1) for tip in tips[:-1] if "0 queued 0 delivered 0 failures" not in tip)

    await expect(page.locator(".chart").first.locator(".tip").last).to_contain_text("0 queued 0 delivered 0 failures")
    before = await bars()
    slot = page.locator(".slot", has_text=next(iter(before))).first
    await slot.hover()
    await scene.find(".tip:visible").to_contain_text("queued")
    ledger = await scene.site.ledger()
    await expect(page.locator(".chart").first.locator(".tip").nth(55)).to_contain_text(list(before)[-1], timeout=60_000)
    assert not await ledger.shared.value("select count(*) from tally_change where name = 'figures'")  # all is folded
    assert await bars() == before

    for name in ("1h", "24h", "7d", "30d"):
        await follow(scene, name)
        await expect(page.locator(".chart").first).to_contain_text(re.compile(r"4 queued.*9 failures", re.S))


async def test_every_page_fits_a_phone_with_long_values_and_large_text(scene):
    page, long = scene.page, "Donaudampfschiff" * 12
    scene.apis["contact"].fault = to_writes(json_reply(422, {"error": long}))
    [lead] = await scene.ended("contact", {"name": long, "email": f"{'a' * 60}@example.com", long: long})
    await scene.site.post({"message": long, "_gotcha": long})
    await scene.open("/")
    sections = await page.locator("header nav a").evaluate_all("links => links.map((each) => each.pathname)")
    await page.set_viewport_size({"width": 375, "height": 700})

    for path in (*sections, "/destinations/contact", f"/submissions/{lead}", f"/submissions/{lead}/edit", "/spam"):
        await scene.open(path)
        for size in ("100%", "200%"):
            await page.evaluate("size => (document.documentElement.style.fontSize = size)", size)
            assert await page.evaluate("document.documentElement.scrollWidth") <= 375, (path, size)

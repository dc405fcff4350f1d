"""What goes wrong for real visitors: in Chromium at a phone's width, on a page of another origin."""

import asyncio
from contextlib import suppress

import pytest
import pytest_asyncio
from yarl import URL

from forebay.ledger.people.opt_outs import OptOuts
from forebay.rehearsal.drill.proxy import Proxy
from forebay.rehearsal.simulator import Reply
from tests.harness.browser import open_page
from tests.harness.front import form
from tests.harness.site import one_hook

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.system]

MB = 1 << 20
MULTIPART = 'enctype="multipart/form-data"'
FULL_REFERRER = '<meta name="referrer" content="no-referrer-when-downgrade">'
TABLES = (
    form("contact")
    + form("jobs", "uploads = true")
    + form("limited", 'types = { email = "email" }', 'rate_limit = "2/min"')
)


class SlowUplink(Proxy):
    """1 Mbit/s. Chromium's own throttling sends at full speed, and only holds the reply back."""

    async def _pipe(self, reader, writer, *, is_reply):
        with suppress(OSError):
            while (data := await reader.read(8192)) and not writer.is_closing():
                writer.write(data)
                await asyncio.sleep(0 if is_reply else len(data) / 125_000)
        writer.close()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def page():
    async with open_page(viewport={"width": 360, "height": 640}) as page:
        yield page


@pytest_asyncio.fixture(loop_scope="module")
async def slow_url(front):
    url = URL(front.instance.url)
    async with SlowUplink(url.host, url.port) as uplink:
        yield str(url.with_port(uplink.port))


async def show(front, page, inputs='<input name="email">', *, form="contact", extra="", url=None, **options):
    head, next_page = options.get("head", '<meta charset="utf-8">'), options.get("next", "/done")
    html = f"""<!doctype html>{head}<form method="post" action="{url or front.instance.url}/f/{form}" {extra}>
        <input type="hidden" name="_next" value="{next_page}">{inputs}<button>Send</button></form>"""
    front.other.fault = lambda _: Reply(200, {"Content-Type": "text/html"}, html.encode())
    await page.goto(f"{front.other.url}/de/kontakt/")


async def send(page, **fields):
    """Returns the status of the reply to the post."""
    for name, value in fields.items():
        await page.fill(f"[name={name}]", value)
    async with page.expect_navigation(timeout=120_000) as navigation:
        await page.click("button", no_wait_after=True)
    return (await navigation.value).status


async def test_send_go_back_after_a_while_and_send_again(front, page):
    await show(front, page)
    await send(page, email="back@example.com")
    await asyncio.sleep(13)
    await page.go_back()
    await send(page)
    assert page.url.endswith("/done")
    assert await front.arrivals("back@") == 1


async def test_two_people_in_one_office_and_one_who_changes_their_mind(front, page):
    for _ in range(2):
        await show(front, page, '<input name="rsvp">')
        await send(page, rsvp="yes from the office")
    for answer in ("yes", "no", "yes"):
        await show(front, page, '<input name="rsvp"><input name="email">')
        await send(page, rsvp=answer, email="unsure@example.com")
    assert (await front.arrivals("the office"), await front.arrivals("unsure@")) == (2, 3)


async def test_trip_the_honeypot_and_send_again_clean(front, page):
    await show(front, page, '<input name="email"><input name="_gotcha">')
    await send(page, email="autofill@example.com", _gotcha="Acme Ltd")
    assert await front.arrivals("autofill@") == 0
    await page.go_back()
    await send(page, _gotcha="")
    assert await front.arrivals("autofill@") == 1


async def attach(front, page, size, url):
    await show(front, page, '<input name="email"><input type="file" name="cv">', form="jobs", extra=MULTIPART, url=url)
    await page.set_input_files("[name=cv]", {"name": "cv.pdf", "mimeType": "application/pdf", "buffer": b"x" * size})


@pytest.mark.timeout(200)
@pytest.mark.parametrize("is_slow", [False, True])
async def test_a_file_that_is_too_large_and_the_way_back(front, page, slow_url, is_slow):
    await attach(front, page, 11 * MB, slow_url if is_slow else None)
    assert await send(page, email="large@example.com") == 413
    assert await page.inner_text("p") == "Your file is too large. You can send up to 10 MB in all."
    await page.get_by_role("link", name="Go back").click()
    await page.wait_for_url("**/de/kontakt/")
    assert await page.input_value("[name=email]") == "large@example.com"


@pytest.mark.timeout(200)
async def test_a_5_mb_file_at_1_mbit_a_second(front, page, slow_url):
    await attach(front, page, 5 * MB, slow_url)
    assert await send(page, email="slow@example.com") == 200
    assert len((await front.request("GET", (await front.data("slow@"))["cv"])).body) == 5 * MB


async def test_two_typos_do_not_use_up_the_rate_limit(front, page):
    await show(front, page, form="limited")
    for typo in ("typo@", "typo@example"):
        assert await send(page, email=typo) == 422
        await page.get_by_role("link", name="Go back").click()
    await send(page, email="typo@example.com")
    assert await front.arrivals("typo@") == 1


@pytest.mark.parametrize(("head", "expected"), [(FULL_REFERRER, "/de/kontakt/danke.html"), ("", "/f/contact/thanks")])
async def test_a_relative_next_leads_to_that_page_or_the_built_in_one(front, page, head, expected):
    # With no `public_url`, the built-in page is at an address that the browser can reach.
    instance = await front.site.start(one_hook(front.api))
    await show(front, page, next="danke.html", head=head, url=instance.url)
    assert (await send(page, email="next@example.com"), URL(page.url).path) == (200, expected)
    await instance.stop()


async def test_json_from_fetch_and_send_beacon(front, page):
    script = """async url => {
        await fetch(url, {method: "POST", body: JSON.stringify({email: "fetched@example.com", name: "Zoë"})});
        navigator.sendBeacon(url, JSON.stringify({email: "beacon@example.com"}));
        navigator.sendBeacon(url, new Blob([JSON.stringify({email: "blob@example.com"})]));
    }"""
    await show(front, page)
    await page.evaluate(script, f"{front.instance.url}/f/contact")
    assert (await front.data("fetched@"))["name"] == "Zoë"
    for email in ("beacon@example.com", "blob@example.com"):
        assert await front.data(email) == {"email": email}


@pytest.mark.parametrize("charset", ["windows-1252", "iso-8859-1", "iso-8859-2", "shift_jis", "euc-kr", "iso-2022-jp"])
@pytest.mark.parametrize("extra", ["", MULTIPART])
async def test_a_page_in_an_old_charset(front, page, charset, extra):
    inputs = '<input name="email"><input name="note"><input type="hidden" name="_charset_">'
    typed = {"email": f"{charset}.{len(extra)}@example.com", "note": "Zoë, Łukasz & 山田 🙂 “50 €”"}
    await show(front, page, inputs, extra=extra, head=f'<meta charset="{charset}">')
    assert await send(page, **typed) == 200
    assert await front.data(typed["email"]) == typed


async def test_an_unsubscribe_link_fits_a_long_address_and_can_be_opened_again(front, page):
    async def heading():
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return await page.inner_text("h1")

    token = OptOuts(await front.site.ledger()).unsubscribe_token(f"{'maximiliane' * 5}@{'example' * 6}.com")
    await page.goto(f"{front.instance.url}/unsubscribe/{token}")
    assert await heading() == "Unsubscribe"
    await send(page)
    assert await heading() == "You are unsubscribed"
    await page.goto(page.url)
    assert await heading() == "Already done"

"""A real visitor's post is kept, once, however their page is set up: in Chromium, on a page of another origin."""

import asyncio
import re

import pytest
import pytest_asyncio

from forebay.rehearsal.simulator import Reply
from tests.harness.browser import open_page
from tests.harness.front import PUBLIC_URL, form
from tests.harness.waiting import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.system]

UTF_8, EMAIL = '<meta charset="utf-8">', '<input name="email">'
RULES = ('allowed_origins = "{other}"', 'required = "email"', 'types = { email = "email" }')
TABLES = f"""
{form("contact")}
{form("listed", *RULES)}
{form("once", 'rate_limit = "1/min"')}
{form("jobs", "uploads = true", *RULES)}
{form("german", 'country = "DE"', 'types = { price = "number", day = "date", site = "url" }')}
{form("kontakt", *RULES)}
[forms.kontakt.texts]
language = "de"
sorry_title = "Entschuldigung"
missing = "{{field}} fehlt."
"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    async with open_page() as page:
        yield page.context.browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser, request):
    context = await browser.new_context(viewport={"width": 360, "height": 640}, **getattr(request, "param", {}))
    yield await context.new_page()
    await context.close()


async def show(front, page, inputs=EMAIL, *, form="contact", extra="", head=UTF_8, headers=None):
    html = f"""<!doctype html>{head}<form method="post" action="{front.instance.url}/f/{form}" {extra}>
        <input type="hidden" name="_next" value="/done">{inputs}<button>Send</button></form>"""
    front.other.fault = lambda _: Reply(200, {"Content-Type": "text/html"} | (headers or {}), html.encode())
    await page.goto(f"{front.other.url}/de/kontakt/")


async def fill(page, **fields):
    for name, value in fields.items():
        await page.fill(f"[name={name}]", value)


async def send(front, page, **fields):
    await fill(page, **fields)
    await page.click("button")
    await page.wait_for_url(f"{front.other.url}/done")


async def double_click(front, page):
    box, posts = await page.locator("button").bounding_box(), []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    # The first post must still be open at the second click, as it is on a slow network.
    async with front.open_transaction() as connection:
        await connection.execute("lock table submission")
        clicking = asyncio.create_task(page.mouse.dblclick(box["x"] + 5, box["y"] + 5, delay=200))
        await eventually(lambda: len(posts) == 2)
    await clicking
    await page.wait_for_url(f"{front.other.url}/done")


@pytest.mark.parametrize("policy", ["same-origin", "no-referrer"])
async def test_a_referrer_policy_that_hides_the_origin_and_the_remedy(front, page, policy):
    headers = {"Referrer-Policy": policy}
    await show(front, page, form="listed", headers=headers)
    await send(front, page, email=f"hidden.{policy}@example.com")
    assert await front.arrivals(f"hidden.{policy}@") == 0

    findings = (await front.site.cli("status", "--json")).json()["findings"]
    [advice] = [each["advice"] for each in findings if each["alert"] == "page_fault"]
    await show(front, page, form="listed", headers=headers, head=UTF_8 + re.search("<meta.*?>", advice)[0])
    await send(front, page, email=f"fixed.{policy}@example.com")
    await front.site.cli(*advice.split("`")[-2].split()[1:])
    assert await front.arrivals(f".{policy}@") == 2


async def test_a_double_click_under_a_rate_limit_and_then_another_post(front, page):
    await show(front, page, form="once")
    await fill(page, email="limited@example.com")
    await double_click(front, page)
    assert await front.arrivals("limited@") == 1

    await show(front, page, form="once")
    await fill(page, email="second@example.com")
    await page.click("button")
    await page.get_by_text("You have sent this form several times.").wait_for()
    assert await page.input_value("[name=email]") == "second@example.com"


async def test_a_double_click_on_a_call_back_form(front, page):
    await show(front, page, '<input name="phone">')
    await fill(page, phone="030 901820")
    await double_click(front, page)
    assert await front.arrivals("030 901820") == 1


async def test_a_translated_form_reopened_cut_short_and_fetched(front, page):
    for path in ("/f/kontakt", "/f/kontakt/files/01", "/unsubscribe/kontakt/AQ"):
        await page.goto(front.instance.url + path)
        assert (await page.inner_text("h1"), await page.get_attribute("html", "lang")) == ("Entschuldigung", "de")
    await show(front, page)
    script = """url => fetch(url, {method: "POST", body: new URLSearchParams({a: 1})}).then(reply => reply.json())"""
    assert (await page.evaluate(script, f"{front.instance.url}/f/kontakt"))["error"] == "Email fehlt."


@pytest.mark.parametrize(
    ("page", "extra"),
    [({}, 'target="_blank"'), ({"java_script_enabled": False}, ""), ({}, 'autocomplete="off"')],
    indirect=["page"],
    ids=["new tab", "no scripts", "no autocomplete"],
)
async def test_a_mistake_is_corrected_without_typing_again(front, page, extra):
    inputs = f"""{EMAIL}<textarea name="message"></textarea>
        <input type="checkbox" name="size" value="S" checked><input type="checkbox" name="size" value="L" checked>"""
    email, message = f"corrected{len(extra)}@example.com", '\n"Zoë" <b>&amp;\n  山田'
    await show(front, page, inputs, form="listed", extra=extra)
    await fill(page, email="corrected@example", message=message)
    await page.click("button")
    tab = await eventually(lambda: next((each for each in page.context.pages if "/f/listed" in each.url), None))
    await tab.get_by_text("Email must be an e-mail address.").wait_for()
    assert await tab.get_by_role("link").count() == (1 if extra else 0)

    await send(front, tab, email=email)
    assert await front.data(email) == {"email": email, "message": message.replace("\n", "\r\n"), "size": ["S", "L"]}


async def test_go_back_returns_to_the_form_from_a_new_tab_or_after_two_mistakes(front, page):
    await show(front, page, form="listed", extra='target="_blank"')
    async with page.expect_popup() as popup:
        await page.click("button")
    async with (tab := await popup.value).expect_event("close"):
        await tab.get_by_role("link", name="Go back").wait_for()
        await tab.evaluate("setTimeout(() => document.querySelector('a').click())")

    await show(front, page, form="listed")
    for typo in ("first@", "second@"):
        await fill(page, email=typo)
        async with page.expect_navigation():
            await page.click("button")
    await page.get_by_role("link", name="Go back").click()
    await page.wait_for_url("**/de/kontakt/")
    assert await page.input_value("[name=email]") == "first@"


async def test_a_correction_keeps_the_answers_and_asks_for_the_file_again(front, page):
    file = {"name": "cv.pdf", "mimeType": "application/pdf", "buffer": b"%PDF"}
    inputs = f'{EMAIL}<input name="role" value="Baker"><input type="file" name="cv">'
    await show(front, page, inputs, form="jobs", extra='enctype="multipart/form-data"')
    await page.set_input_files("[name=cv]", file)
    await page.click("button")
    await page.get_by_text("Please choose cv.pdf again.").wait_for()
    await page.set_input_files("[name=cv]", file)
    await send(front, page, email="baker@example.com")

    data = await front.data("baker@")
    assert (data["role"], data["cv"].startswith(PUBLIC_URL)) == ("Baker", True)
    assert (await front.request("GET", data["cv"])).body == b"%PDF"


@pytest.mark.parametrize("extra", ["", 'enctype="multipart/form-data"'])
@pytest.mark.parametrize(
    ("charset", "head", "field", "note"),
    [
        ("windows-1252", "", "", "Jürgen Müller zahlt 50 € an Łukasz"),
        ("GBK", '<meta charset="gbk">', '<input type="hidden" name="_charset_">', "张伟 50 € 🙂"),
    ],
)
async def test_a_latin_1_page_that_declares_nothing_and_a_euro_sign_in_gbk(
    front, page, extra, charset, head, field, note
):
    await show(front, page, f'{EMAIL}<input name="note">{field}', extra=extra, head=head)
    assert await page.evaluate("document.characterSet") == charset
    await send(front, page, **(typed := {"email": f"{charset}.{len(extra)}@example.com", "note": note}))
    assert await front.data(typed["email"]) == typed


async def test_a_german_number_date_and_web_address(front, page):
    await show(front, page, '<input name="price"><input name="day"><input name="site">', form="german")
    await send(front, page, price="12,50", day="31.01.2027", site="www.example.de")
    assert await front.data("example.de") == {"price": "12.50", "day": "2027-01-31", "site": "https://www.example.de"}


@pytest.mark.parametrize("name", ["contact", "listed"])
async def test_fetch_with_credentials_reads_the_reply(front, page, name):
    script = """async ([url, email]) => {
        const post = async options => (await fetch(url, {method: "POST", credentials: "include", ...options})).status;
        return [
            await post({body: new URLSearchParams({email: "simple." + email})}),
            await post({body: JSON.stringify({email}), headers: {"Content-Type": "application/json"}}),
            await post({body: new URLSearchParams({email: ""})}),
        ];
    }"""
    await show(front, page)
    statuses = await page.evaluate(script, [f"{front.instance.url}/f/{name}", f"credentials.{name}@example.com"])
    assert statuses == [202, 202, 422 if name == "listed" else 400]
    assert await front.arrivals(f"credentials.{name}@") == 2

"""Forms as visitors use them: in Chromium, on a page of another origin."""

import asyncio
import shutil

import pytest
import pytest_asyncio

from forebay.rehearsal.simulator import Reply
from tests.harness.browser import open_page
from tests.harness.front import PUBLIC_URL, form
from tests.harness.waiting import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="module"), pytest.mark.system]

RULES = ('allowed_origins = "{other}"', 'required = "email"', 'types = { email = "email" }')
TABLES = (
    form("contact", *RULES) + form("jobs", "uploads = true") + form("closed", 'allowed_origins = "https://example.com"')
)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def page():
    async with open_page() as page:
        yield page


async def show(front, page, inputs="", form="contact", attributes=""):
    html = f"""<!doctype html><meta charset="utf-8">
        <form method="post" action="{front.instance.url}/f/{form}" {attributes}>
        <input type="hidden" name="_next" value="/done"><input name="_gotcha" hidden>
        <input name="email">{inputs}<button>Send</button></form>"""
    front.other.fault = lambda _: Reply(200, {"Content-Type": "text/html"}, html.encode())
    await page.goto(front.other.url)


async def send(front, page, email):
    await page.fill("[name=email]", email)
    await page.click("button")
    await page.wait_for_url(f"{front.other.url}/done")
    return await front.data(email)


@pytest.mark.parametrize("enctype", ["application/x-www-form-urlencoded", "multipart/form-data"])
async def test_a_plain_form_with_checkboxes_and_non_latin_text(front, page, enctype):
    inputs = """<textarea name='お問い合わせ "内容"'></textarea><input type="checkbox" name="news">
        <input type="checkbox" name="size" value="S" checked><input type="checkbox" name="size" value="L" checked>
        <input type="checkbox" name="tag[]" value="a" checked><input type="checkbox" name="tag[]" value="b">"""
    await show(front, page, inputs, attributes=f'enctype="{enctype}"')
    await page.fill("textarea", "こんにちは 🙂\n东京 & 안녕")

    assert await send(front, page, email := f"{enctype[:5]}@example.com") == {
        "email": email,
        'お問い合わせ "内容"': "こんにちは 🙂\r\n东京 & 안녕",
        "size": ["S", "L"],
        "tag": ["a"],
    }


async def test_a_double_click_makes_one_submission(front, page):
    await show(front, page)
    await page.fill("[name=email]", "double@example.com")
    box = await page.locator("button").bounding_box()
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    # The first post must still be open at the second click, as it is on a slow network.
    async with front.open_transaction() as connection:
        await connection.execute("lock table submission")
        clicking = asyncio.create_task(page.mouse.dblclick(box["x"] + 5, box["y"] + 5, delay=300))
        await eventually(lambda: len(posts) == 2)
    await clicking
    await page.wait_for_url(f"{front.other.url}/done")

    assert await front.arrivals("double@") == 1


async def test_an_upload_and_an_empty_file_input(front, page):
    inputs, multipart = '<input type="file" name="cv"><input type="file" name="photo">', 'enctype="multipart/form-data"'
    content = bytes(range(256)) * 4000
    await show(front, page, inputs, "jobs", multipart)
    await page.set_input_files("[name=cv]", {"name": "履歴書.pdf", "mimeType": "application/pdf", "buffer": content})
    data = await send(front, page, "upload@example.com")

    assert data.keys() == {"email", "cv"}
    async with page.expect_download() as download:
        await page.evaluate("link => location = link", data["cv"].replace(PUBLIC_URL, front.instance.url))
    assert (await download.value).suggested_filename == "履歴書.pdf"
    assert (await (await download.value).path()).read_bytes() == content

    await show(front, page, inputs, "contact", multipart)
    assert await send(front, page, "nofile@example.com") == {"email": "nofile@example.com"}
    await show(front, page, inputs, "contact", multipart)
    await page.set_input_files("[name=cv]", {"name": "cv.pdf", "mimeType": "application/pdf", "buffer": content})
    await page.click("button")
    await page.get_by_text("This form does not take files.").wait_for()


async def test_the_error_page_names_the_field_and_back_keeps_the_input(front, page):
    await show(front, page)
    await page.fill("[name=email]", "not an address")
    await page.click("button")
    await page.get_by_text("email must be an e-mail address.").wait_for()
    await page.go_back()
    assert await page.input_value("[name=email]") == "not an address"


async def test_the_thank_you_page(front, page):
    await page.goto(f"{front.instance.url}/f/contact/thanks")
    assert await page.inner_text("h1") == "Thank you"


async def test_a_cross_origin_fetch_reads_success_and_errors(front, page):
    script = """([url, data]) => fetch(url, {
        method: "POST", body: JSON.stringify(data), headers: {"Content-Type": "application/json"}
    }).then(reply => reply.json(), () => "blocked")"""
    await show(front, page)
    good, bad, blocked = [
        await page.evaluate(script, [f"{front.instance.url}/f/{name}", {"email": email}])
        for name, email in (("contact", "fetch@example.com"), ("contact", ""), ("closed", "closed@example.com"))
    ]

    assert await front.data(good["id"]) == {"email": "fetch@example.com"}
    assert (bad["errors"][0]["code"], blocked) == ("REQUIRED_FIELD_MISSING", "blocked")
    assert await front.arrivals("closed@") == 0


async def test_formsprees_own_client_with_only_its_endpoint_changed(front, page, tmp_path):
    assert shutil.which("npm"), "this test needs npm on PATH, to fetch @formspree/core"
    install = ("install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", tmp_path, "@formspree/core@4.0.0")
    assert await (await asyncio.create_subprocess_exec("npm", *install)).wait() == 0
    source = (tmp_path / "node_modules/@formspree/core/dist/index.mjs").read_text()
    script = """async ([source, endpoint]) => {
        const module = await import(URL.createObjectURL(new Blob([source], {type: "text/javascript"})));
        const submit = (form, data) => module.createClient().submitForm(form, data, {endpoint});
        const fields = new FormData();
        fields.append("email", "formdata@example.com");
        return [
            (await submit("contact", {email: "object@example.com"})).kind,
            (await submit("contact", fields)).kind,
            (await submit("contact", {email: "nonsense"})).getFieldErrors("email")[0].code,
            (await submit("missing", {a: 1})).getFormErrors()[0].code,
        ];
    }"""
    await show(front, page)

    results = await page.evaluate(script, [source, front.instance.url])
    assert results == ["success", "success", "TYPE_EMAIL", "FORM_NOT_FOUND"]
    assert await front.arrivals("object@") == await front.arrivals("formdata@") == 1

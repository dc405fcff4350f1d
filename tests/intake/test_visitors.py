"""What goes wrong for real visitors, and what they are then told. `test_visitors_browser` does it in Chromium."""

import asyncio
import html
import re
from urllib.parse import urlencode

import pytest

from forebay.config.forms import Texts
from forebay.config.load import load
from forebay.contacts.consent import Consent
from forebay.intake.forms.field_rules import _TYPES
from tests.harness.front import BROWSER, MULTIPART, PUBLIC_URL, URLENCODED, form, multipart

pytestmark = pytest.mark.asyncio(loop_scope="module")

KB, MB = 1 << 10, 1 << 20
SITE = "https://example.com"
RULES = ('required = ["first_name", "email"]', 'types = { email = "email" }')
GERMAN = """
[forms.kontakt.texts]
language = "de"
labels = { email = "Ihre <E-Mail-Adresse>" }
thanks_title = "Vielen Dank"
not_sent_title = "Nicht gesendet"
missing = "{field} fehlt."
back = "Zurück"
unsubscribe_title = "Abmelden"
"""
TABLES = f"""
{form("contact")}
{form("checked", *RULES, f'allowed_origins = "{SITE}"')}
{form("limited", *RULES, 'rate_limit = "2/min"')}
{form("jobs", "uploads = true")}
{form("kontakt", 'required = "email"', GERMAN)}
[limits]
body_timeout = "2s"
"""


def lines(answer):
    assert answer.headers["Content-Type"] == "text/html"
    return [html.unescape(each) for each in re.findall(r">([^<>\n]+)</(?:h1|p|a|b|span|button)>", answer.body.decode())]


def files(*sizes):
    return multipart([("cv", ("cv.pdf", b"x" * size)) for size in sizes])


NOT_WORKING = "This form is not working at the moment. Please contact us in another way."
MISTAKES = ["Email", "Email must be an e-mail address.", "First name", "First name is required."]
FILES_AGAIN = ["Cv", f"Please choose {', '.join(['cv.pdf'] * 21)} again.", "Send"]
REFUSALS = {
    "rules": ("checked", b"email=ana", URLENCODED, [*MISTAKES, "Send"]),
    "a large file": ("jobs", files(11 * MB), MULTIPART, ["Your file is too large. You can send up to 10 MB in all."]),
    "many files": ("jobs", files(*[1] * 21), MULTIPART, ["You can send up to 20 files.", *FILES_AGAIN]),
    "an unwanted file": ("contact", files(MB), MULTIPART, ["This form does not take files."]),
    "a long text": ("contact", b"a=" + b"x" * MB, URLENCODED, ["What you wrote is too long. Please shorten it."]),
    "another site": ("checked", b"a=1", URLENCODED | {"Origin": "https://elsewhere.example"}, [NOT_WORKING]),
    "another format": ("contact", b"a=1", {"Content-Type": "text/xml"}, [NOT_WORKING]),
    "no such form": ("missing", b"a=1", URLENCODED, [NOT_WORKING]),
}


@pytest.mark.parametrize("case", REFUSALS)
async def test_a_page_speaks_to_the_visitor_and_a_header_to_the_operator(front, case):
    name, body, headers, expected = REFUSALS[case]
    page = await front.post(body, BROWSER | headers, form=name)

    assert lines(page) == ["Your form was not sent", *expected, "Go back"]
    assert page.headers["Forebay-Error"] == (await front.post(body, headers, form=name)).headers["Forebay-Error"]


async def test_a_form_has_its_own_texts_and_keeps_the_rest(front):
    page = BROWSER | {"Referer": f'{SITE}/"><b>'}
    refused = await front.post({"a": "1"}, page, form="kontakt")
    thanks = await front.request("GET", "/f/kontakt/thanks", headers=page)

    assert lines(refused) == ["Nicht gesendet", "Ihre <E-Mail-Adresse>", "Ihre <E-Mail-Adresse> fehlt.", "OK", "Zurück"]
    assert lines(thanks) == ["Vielen Dank", "Your form has been received.", "Zurück"]
    assert b'<html lang="de"' in refused.body
    assert b'"><b>' not in refused.body


async def test_texts_are_checked_and_every_type_has_one():
    with pytest.raises(ValueError, match='"feld" is unknown; did you mean "field"'):
        Texts(missing="{feld} fehlt.")
    assert all(Texts().fill(f"bad_{name}", field="X") == f"X must be {_TYPES[name].description}." for name in _TYPES)


async def test_field_names_are_made_readable():
    names = ["first_name", "firstName", "your-email", "e-mail", "contact[phone]", "_replyto", "VAT no.", "名前"]
    labels = ["First name", "First name", "Your email", "E-mail", "Contact phone", "Email", "VAT no.", "名前"]
    assert list(map(Texts().label, names)) == labels


async def test_only_posts_that_were_taken_count_toward_the_rate_limit(front):
    typed = ["ana@", "ana@example", "ana@example.com", "ana@", "bo@example.com", "cy@example.com"]
    answers = [await front.post({"first_name": "A", "email": each}, BROWSER, form="limited") for each in typed]

    assert [each.status for each in answers] == [422, 422, 303, 422, 303, 429]
    assert re.fullmatch(r"You have sent this form several times. Please try again in \d+ s.", lines(answers[-1])[1])


@pytest.mark.parametrize(
    ("headers", "target", "expected"),
    [
        ({"Referer": f"{SITE}/de/kontakt/"}, "danke.html", f"{SITE}/de/kontakt/danke.html"),
        ({"Referer": f"{SITE}/", "Sec-Fetch-Site": "same-origin"}, "danke.html", f"{SITE}/danke.html"),
        ({"Referer": f"{SITE}/"}, "/de/danke.html", f"{SITE}/de/danke.html"),
        *(({"Referer": f"{SITE}/"}, each, None) for each in ("danke.html", "../danke/", "?sent=1", "#danke")),
        ({}, "danke.html", None),
    ],
)
async def test_a_relative_next_is_followed_only_if_the_page_is_known(front, headers, target, expected):
    answer = await front.post({"a": "1", "_next": target}, BROWSER | {"Origin": SITE} | headers)
    assert answer.headers["Location"] == (expected or f"{PUBLIC_URL}/f/contact/thanks")


@pytest.mark.parametrize("content_type", ["text/plain;charset=UTF-8", ""])
async def test_json_that_a_script_did_not_label(front, content_type):
    answer = await front.post('{"name": "Zoë"}'.encode(), {"Content-Type": content_type})
    assert await front.data(answer["id"]) == {"name": "Zoë"}


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("windows-1252", "cp1252", "Zoë zahlt 5 € an Łukasz 🙂 &#233; &#55296; &#9999999;"),
        ("Shift_JIS", "cp932", "髙橋 ① 表"),
        ("EUC-KR", "cp949", "똠방각하"),
        ("GBK", "gbk", "朱镕基 🙂"),
        ("windows-874", "cp874", "สมชาย"),
        ("UTF-8", "utf-8", "Łukasz typed &#321;"),
        ("nonsense", "utf-8", "Zoë"),
    ],
)
async def test_a_page_names_its_charset_in_a_field(front, label, codec, text):
    typed = text.encode(codec, "xmlcharrefreplace")
    parts = multipart([("name", "TYPED"), ("_charset_", label)]).replace(b"TYPED", typed)
    for body, headers in ((urlencode({"name": typed, "_charset_": label}), URLENCODED), (parts, MULTIPART)):
        assert await front.data((await front.post(body, headers))["id"]) == {"name": text}


async def test_a_body_is_taken_while_it_keeps_arriving_but_not_if_it_drips(front):
    async def send(body, step):
        reader, writer = await asyncio.open_connection(*front.instance.url.removeprefix("http://").split(":"))
        head = f"POST /f/jobs HTTP/1.1\r\nHost: x\r\nContent-Type: {MULTIPART['Content-Type']}\r\n"
        writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body[: 100 * KB])
        reply = asyncio.create_task(reader.readline())
        for at in range(100 * KB, len(body), step):
            if (await asyncio.wait([reply], timeout=0.1))[0]:
                break
            writer.write(body[at : at + step])
        status = int((await reply).split()[1])
        writer.close()
        return status

    # Either takes longer than `body_timeout`.
    assert await asyncio.gather(send(files(700 * KB), 20 * KB), send(files(700 * KB), 100)) == [202, 408]


async def test_an_unsubscribe_link_that_is_opened_again(front):
    async def visit(method, link):
        return lines(await front.request(method, link, headers=BROWSER))

    consent = Consent(load(front.instance.config), await front.site.ledger())
    link, done = consent.unsubscribe_url("ana@example.com", "contact"), "No more marketing mail will go to"
    assert (await visit("GET", consent.unsubscribe_url("ana@example.com", "kontakt")))[0] == "Abmelden"
    assert await visit("GET", link) == ["Unsubscribe", "Stop all marketing mail to ana@example.com?", "Unsubscribe"]
    assert await visit("POST", link) == ["You are unsubscribed", f"{done} ana@example.com."]
    assert await visit("GET", link) == await visit("POST", link) == ["Already done", f"{done} ana@example.com."]
    assert await visit("GET", link[:-2]) == ["Sorry", "This link does not work. It may be incomplete or out of date."]

    await consent.opt_in("ana@example.com", "a test")
    assert (await visit("GET", link))[0] == "Unsubscribe"

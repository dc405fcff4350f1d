"""A real visitor's post is kept, once, however their page is set up. `test_kept_leads_browser` does it in Chromium."""

import asyncio
import itertools
from html.parser import HTMLParser
from urllib.parse import urlencode

import pytest

from forebay.config.forms import Texts
from forebay.config.load import load
from forebay.contacts.consent import Consent
from forebay.operations.status.findings import current_findings
from tests.harness.front import BROWSER, MULTIPART, PUBLIC_URL, URLENCODED, form, multipart
from tests.harness.site import BEARER
from tests.harness.waiting import eventually
from tests.intake.test_visitors import lines

pytestmark = pytest.mark.asyncio(loop_scope="module")

SITE = "https://example.com"
FROM_SITE = {"Origin": SITE, "Referer": f"{SITE}/kontakt"}
RULES = ('required = "email"', 'types = { email = "email" }', 'rename = { "Ihre Adresse" = "email" }')
TABLES = f"""
{form("contact")}
{form("listed", f'allowed_origins = "{SITE}"', *RULES)}
{form("once", 'rate_limit = "1/min"')}
{form("german", 'country = "DE"', 'types = { price = "number", day = "date", site = "url" }')}
{form("jobs", "uploads = true", 'required = ["email", "cv"]')}
{form("french", 'previous_names = "ancien"', 'texts = { language = "fr", sorry_title = "Désolé" }')}
[texts]
language = "de"
sorry_title = "Entschuldigung"
bad_email = "{{field}} ist keine Adresse."
too_often = "Bitte warten Sie."
broken = "Das Formular ist gestört."
send = "Senden"
"""

_addresses = (f"203.0.113.{n}" for n in itertools.count(1))


@pytest.fixture
def visitor():
    return FROM_SITE | {"X-Forwarded-For": next(_addresses)}


class Inputs(HTMLParser):
    """The inputs of a correction page."""

    def __init__(self, answer):
        super().__init__()
        self.values, self.types = {}, {}
        self.feed(answer.body.decode())

    def handle_starttag(self, tag, attrs):
        if tag == "input":
            given = dict(attrs)
            self.values[given["name"]], self.types[given["name"]] = given.get("value"), given.get("type", "text")


@pytest.mark.parametrize(
    ("origin", "reason", "remedy"),
    [
        ("null", "origin_hidden", '<meta name="referrer" content="strict-origin">'),
        ("https://www.example.com", "origin_unlisted", "Add that origin to forms.listed.allowed_origins"),
        ("http://example.com", "origin_unlisted", "Add that origin to forms.listed.allowed_origins"),
    ],
)
async def test_a_doubtful_origin_is_held_and_the_owner_is_told(front, origin, reason, remedy):
    async def advice():
        findings = await current_findings(load(front.instance.config), await front.site.ledger())
        return [each.advice for each in findings if each.alert == "page_fault"]

    headers, email = {"Origin": origin}, f"{len(origin)}{reason}@example.com"
    lead = await front.post({"email": email}, headers, form="listed")
    spam = await front.post({"email": f"bot.{email}", "_gotcha": "x"}, headers, form="listed")

    assert lead.headers["Access-Control-Allow-Origin"] == origin
    assert [await front.quarantine(each["id"]) for each in (lead, spam)] == [reason, "honeypot"]
    [told] = await advice()
    assert remedy in told
    await front.site.cli(*told.split("`")[-2].split()[1:])
    assert (await front.arrivals(email), await advice()) == (1, [])


async def test_origins_that_leave_no_doubt(front):
    async def post(headers):
        return await front.post({"email": "sure@example.com", "_next": "/danke"}, headers, form="listed")

    own = await post({"Origin": "null", "Sec-Fetch-Site": "same-origin"})
    assert (await front.quarantine(own["id"]), own["next"]) == (None, f"{SITE}/danke")
    for origin in ("https://notexample.com", f"{SITE}.elsewhere.example", f"{SITE}:8443", "nonsense", "https://["):
        assert (await post({"Origin": origin})).status == 403


@pytest.mark.parametrize("fields", [{"email": "twice@example.com"}, {"_id": "twice", "a": "1"}, {"tel": "030 901820"}])
async def test_a_merged_repeat_does_not_count_toward_the_rate_limit(front, visitor, fields):
    clicks = await asyncio.gather(*(front.post(fields, visitor, form="once") for _ in range(4)))
    clicks.append(await front.post(fields, visitor, form="once"))

    assert len({each["id"] for each in clicks}) == 1
    assert (await front.post({"email": "next@example.com"}, visitor, form="once")).status == 429


@pytest.mark.parametrize(
    ("fields", "submissions"),
    [
        ({"phone": "030 901820"}, 1),
        ({"Telefon": "901820, abends"}, 1),
        ({"q7": "0171 / 3920012"}, 1),
        ({"email": "ana@example"}, 1),
        ({"phone": "none"}, 2),
        ({"campaign": "0012345678"}, 2),
        ({"fax": "030 901820"}, 2),
    ],
)
async def test_a_double_click_with_an_address_or_number_that_does_not_parse(front, fields, submissions):
    assert len({(await front.post(fields, FROM_SITE))["id"] for _ in range(2)}) == submissions


async def test_a_person_with_a_national_number_is_still_found_and_erased(front):
    posted = await front.post({"phone": "040 66969123"}, FROM_SITE)
    await front.site.outcome(posted["id"])
    assert posted["id"] in (await front.site.cli("export-person", "040 66969123")).out
    await front.site.cli("erase", "040 66969123")
    assert (await front.post({"phone": "040 66969123"}, FROM_SITE))["id"] != posted["id"]


async def test_every_page_has_its_forms_texts_or_the_sites(front):
    async def title(path):
        return lines(await front.request("GET", path, headers=BROWSER))[0]

    consent = Consent(load(front.instance.config), await front.site.ledger())
    german, french = (consent.unsubscribe_url("ana@example.com", name) for name in ("contact", "french"))
    of_site = ["/", "/f/contact", "/f/missing", "/f/contact/files/0", german[:-9], "/unsubscribe/"]
    of_form = ["/f/french", "/f/ancien", "/f/french/files/0", french[:-9], french.rpartition("/")[0]]

    assert {await title(each) for each in of_site} == {"Entschuldigung"}
    assert {await title(each) for each in (*of_form, f"{german[:-9]}?form=french")} == {"Désolé"}
    assert await title(french) == await title(f"{german}?form=french") == "Unsubscribe"


async def test_the_sites_texts_are_defaults_for_forms_in_its_language():
    site = Texts(language="de", back="Zurück", thanks="Danke", labels={"a": "A", "b": "B"})
    swiss = Texts(language="de-CH", thanks="Merci", labels={"b": "C"}).with_defaults(site)

    assert (swiss.language, swiss.back, swiss.thanks, swiss.labels) == (
        "de-CH",
        "Zurück",
        "Merci",
        {"a": "A", "b": "C"},
    )
    assert Texts(language="en").with_defaults(site).back == "Go back"


async def test_a_script_gets_the_visitors_texts_and_a_program_gets_the_cause(front, visitor):
    await front.post({"a": "1"}, visitor, form="once")
    invalid = await front.post({"email": "ana"}, visitor, form="listed")
    limited = await front.post({"a": "2"}, visitor, form="once")

    assert invalid["errors"] == [{"code": "TYPE_EMAIL", "message": "Email ist keine Adresse.", "field": "email"}]
    assert (limited["error"], "rate_limit" in limited.headers["Forebay-Error"]) == ("Bitte warten Sie.", True)
    assert (await front.post({"email": "ana"}, form="listed"))["error"] == "email must be an e-mail address."


@pytest.mark.parametrize(("origin", "reason"), [(SITE, None), ("null", "origin_hidden")])
async def test_the_correction_page_sends_the_same_answers_from_the_same_page(front, origin, reason):
    note, own_page = f'"><script>alert({len(origin)})</script> &amp; Zoë', {"Origin": PUBLIC_URL}
    typed = {"Ihre Adresse": "ana@", "note": note, "_next": "/danke"}
    refused = await front.post(typed, BROWSER | {"Origin": origin}, form="listed")
    again = await front.post(Inputs(refused).values, BROWSER | own_page, form="listed")
    inputs = Inputs(again)
    sent = await front.post(inputs.values | {"Ihre Adresse": "ana@example.com"}, own_page, form="listed")

    assert [name for name, kind in inputs.types.items() if kind != "hidden"] == ["Ihre Adresse"]
    assert b"history.go(-2)" in again.body and b"<script>" not in again.body
    assert (sent["next"], await front.quarantine(sent["id"])) == (f"{SITE}/danke", reason)
    if not reason:
        assert await front.data(sent["id"]) == {"email": "ana@example.com", "note": note}


async def test_only_the_correction_page_can_name_another_page(front):
    fields = {"email": "claim@example.com", "_forebay_page": urlencode({"Origin": SITE})}
    hidden = await front.post(fields, {"Origin": "null"}, form="listed")
    assert await front.quarantine(hidden["id"]) == "origin_hidden"
    assert (await front.post(fields, {"Origin": "https://elsewhere.example"}, form="listed")).status == 403


async def test_the_correction_page_asks_for_files_again_or_drops_unwanted_ones(front):
    body = multipart([("email", "a@example.com"), ("cv", ("", b"")), ("photo", ("me.png", b"x")), ("more", ("", b""))])
    wanted, unwanted = [Inputs(await front.post(body, BROWSER | MULTIPART, form=name)) for name in ("jobs", "contact")]

    assert wanted.types == {"email": "hidden", "cv": "file", "photo": "file", "_forebay_page": "hidden"}
    assert unwanted.types == {"email": "hidden", "_forebay_page": "hidden"}


async def test_a_page_that_declares_no_charset(front):
    async def post(text, codec, name="contact"):
        body = urlencode({"name": text.encode(codec, "xmlcharrefreplace")})
        return (await front.post(body, FROM_SITE | URLENCODED, form=name))["id"]

    for name in ("contact", "german"):
        assert await front.data(await post("Jürgen Müller, 5 € 🙂", "cp1252", name)) == {
            "name": "Jürgen Müller, 5 € 🙂"
        }
    guessed = await post("Иван Петров", "cp1251")
    assert await front.quarantine(guessed) == "charset"
    await front.site.cli("release", guessed)
    assert await front.data(guessed) == {"name": "Иван Петров"}


async def test_the_euro_sign_on_a_gbk_page(front):
    parts = multipart([("_charset_", "GBK"), ("a", "TYPED")]).replace(b"TYPED", b"\x80\xd5\xc5\x81\x80")
    for body, headers in ((b"_charset_=GBK&a=%80%D5%C5%81%80", URLENCODED), (parts, MULTIPART)):
        assert await front.data((await front.post(body, headers))["id"]) == {"a": "€张亐"}


async def test_typed_fields_are_read_by_the_forms_country(front):
    posted = await front.post({"price": "12,50", "day": "03.04.2027", "site": "www.example.de"}, form="german")
    assert await front.data(posted["id"]) == {"price": "12.50", "day": "2027-04-03", "site": "https://www.example.de"}


@pytest.mark.slow
async def test_double_clicks_and_a_hidden_origin_while_postgresql_is_down(front, visitor):
    await asyncio.to_thread(front.site.postgres.stop)
    try:
        clicks = [await front.post({"phone": "089 32168000"}, visitor, form="once") for _ in range(3)]
        hidden = await front.post({"email": "outage@example.com"}, {"Origin": "null"}, form="listed")
    finally:
        await asyncio.to_thread(front.site.postgres.start)

    async def is_stored():
        return (await front.request("GET", f"/v1/submissions/{hidden['id']}", headers=BEARER)).status == 200

    await eventually(is_stored)
    assert [each.status for each in clicks] == [202] * 3
    assert (await front.arrivals("089 32168000"), await front.quarantine(hidden["id"])) == (1, "origin_hidden")

"""What a static site relies on: redirects, CORS and checked fields."""

import pytest

from tests.harness.front import BROWSER, PUBLIC_URL, form

pytestmark = pytest.mark.asyncio(loop_scope="module")

SITE, ELSEWHERE, THANKS = "https://example.com", "https://elsewhere.example", "https://example.com/thanks"
TABLES = f"""
{form("contact")}
{form("listed", f'allowed_origins = ["{SITE}:443/", "https://shop.example.com"]', f'redirect = "{THANKS}"')}
{form("checked", 'required = ["name", "email"]', 'types = { email = "email", seats = "integer" }')}
{form("limited", 'rate_limit = "2/min"')}
[forms.person]
destinations = ["by-address"]
public = true
[forms.billing]
destinations = ["by-address"]
public = true
email_field = "invoice to"
[destinations.by-address]
integration = "acme"
body = {{ id = "{{{{ id }}}}", data = "{{{{ email }}}}" }}
"""


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (BROWSER, 303),
        ({"Accept": "*/*"}, 202),
        ({"Accept": "application/json, text/html"}, 202),
        (BROWSER | {"X-Requested-With": "XMLHttpRequest"}, 202),
    ],
)
async def test_people_are_redirected_and_programs_get_json(front, headers, status):
    assert (await front.post({"a": "1"}, headers)).status == status


@pytest.mark.parametrize(
    ("name", "origin", "status"),
    [("contact", SITE, 202), ("listed", SITE, 202), ("listed", ELSEWHERE, 403), ("checked", SITE, 422)],
)
async def test_a_post_is_answered_alike_by_its_shortcut_and_through_the_router(front, name, origin, status):
    async def summary(query="", **headers):
        answer = await front.request("POST", f"/f/{name}{query}", {"a": "1"}, {"Origin": origin, **headers})
        return answer.status, len(answer.body), {key: value for key, value in answer.headers.items() if key != "Date"}

    direct = await summary()

    assert direct[0] == status
    assert await summary("?utm_source=mail") == direct
    assert await summary(Expect="100-continue") == direct


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("listed", "https://shop.example.com/done?a=1#top", "https://shop.example.com/done?a=1#top"),
        ("listed", "/merci-é", f"{SITE}/merci-%C3%A9"),
        ("listed", "done.html", f"{SITE}/pages/done.html"),
        ("listed", "/a\r\nSet-Cookie: b=c", f"{SITE}/aSet-Cookie:%20b=c"),
        ("listed", "", THANKS),
        ("listed", ELSEWHERE, THANKS),
        ("listed", "//elsewhere.example", THANKS),
        ("listed", "http://example.com", THANKS),
        ("listed", f"{SITE}.elsewhere.example", THANKS),
        ("listed", "https://elsewhere.example\\@example.com", THANKS),
        ("listed", "javascript:alert(1)", THANKS),
        ("listed", "https://[", THANKS),
        ("contact", f"{SITE}/done", f"{SITE}/done"),
        ("contact", ELSEWHERE, f"{PUBLIC_URL}/f/contact/thanks"),
    ],
)
async def test_a_visitor_is_sent_on_only_to_an_allowed_origin(front, name, target, expected):
    page = BROWSER | {"Origin": SITE, "Referer": f"{SITE}/pages/contact.html"}
    for field in ("_next", "_redirect"):
        answer = await front.post({"a": "1", field: target}, page, form=name)
        assert (answer.status, answer.headers["Location"]) == (303, expected)


async def test_a_post_from_no_page_cannot_choose_where_to_go(front):
    assert (await front.post({"a": "1", "_next": ELSEWHERE}))["next"] == f"{PUBLIC_URL}/f/contact/thanks"


async def test_instructions_are_not_data_but_subject_and_reply_to_are(front):
    data = {"_subject": "Hello", "_replyto": "ada@example.com"}
    answer = await front.post(data | {"_next": "/", "_redirect": "/", "_gotcha": "", "_id": "x"})
    assert await front.data(answer["id"]) == data


@pytest.mark.parametrize(
    ("name", "origin", "status", "allowed"),
    [
        ("contact", ELSEWHERE, 202, ELSEWHERE),
        ("listed", SITE, 202, SITE),
        ("listed", ELSEWHERE, 403, None),
        ("listed", "null", 202, "null"),
        ("checked", SITE, 422, SITE),
        ("missing", SITE, 404, SITE),
    ],
)
async def test_cors_on_errors_too(front, name, origin, status, allowed):
    asking = {"Origin": origin, "Access-Control-Request-Headers": "content-type,idempotency-key"}
    preflight = await front.request("OPTIONS", f"/f/{name}", headers=asking)
    answer = await front.post({"a": "1"}, {"Origin": origin}, form=name)

    assert (preflight.status, answer.status) == (204, status)
    assert preflight.headers["Access-Control-Allow-Headers"] == "content-type,idempotency-key"
    assert [each.headers.get("Access-Control-Allow-Origin") for each in (preflight, answer)] == [allowed] * 2
    assert all(("Access-Control-Allow-Credentials" in each.headers) == bool(allowed) for each in (preflight, answer))


async def test_every_broken_rule_is_reported_and_good_values_stay_as_typed(front):
    refused = await front.post({"name": " ", "email": "ada@example", "seats": "2.5"}, form="checked")
    good = {"name": "Ada", "email": " Ada@Example.com", "seats": "007"}

    assert [(each["field"], each["code"]) for each in refused["errors"]] == [
        ("name", "REQUIRED_FIELD_MISSING"),
        ("email", "TYPE_EMAIL"),
        ("seats", "TYPE_NUMERIC"),
    ]
    assert await front.data((await front.post(good, form="checked"))["id"]) == good


async def test_an_untouched_form_is_refused_with_a_page(front):
    answer = await front.post({"name": "", "_next": "/"}, BROWSER)
    assert (answer.status, answer.headers["Content-Type"]) == (400, "text/html")
    assert b"No field is filled in" in answer.body


@pytest.mark.parametrize(
    ("name", "field"),
    [
        *(("person", each) for each in ("Email", "E-mail", "your-email", "email_address", "_replyto")),
        ("billing", "invoice to"),
    ],
)
async def test_the_address_is_found(front, name, field):
    decoy = "email" if name == "billing" else "friend_email"
    answer = await front.post({decoy: "other@example.com", field: " ada@example.com "}, form=name)
    assert await front.data(answer["id"]) == "ada@example.com"


async def test_the_rate_limit_counts_each_visitor_behind_a_proxy(front):
    async def post(forwarded_for):
        return await front.post({"a": "1"}, {"X-Forwarded-For": forwarded_for, "Origin": SITE}, form="limited")

    claims = ["203.0.113.1", "198.51.100.1, 203.0.113.1:4711", "203.0.113.2", "198.51.100.2, 203.0.113.1, 127.0.0.1"]
    *accepted, refused = [await post(each) for each in claims]

    assert [answer.status for answer in accepted] == [202] * 3
    assert (refused.status, refused.headers["Access-Control-Allow-Origin"]) == (429, SITE)
    assert 0 < int(refused.headers["Retry-After"]) <= 60

"""Where a submission came from: its page and, if the form asks for them, the visitor's address and browser."""

import pytest

from forebay.model.submissions import source_of
from tests.harness.front import form

pytestmark = pytest.mark.asyncio(loop_scope="module")

PAGE = "https://example.com/de/kontakt/?utm_source=ad"
VISITOR = {"Referer": PAGE, "Origin": "https://example.com", "User-Agent": "Lynx", "X-Forwarded-For": "203.0.113.9"}
TABLES = f"""
{form("contact", "record_visitor = true")}
[forms.plain]
destinations = ["told"]
public = true
[forms.recorded]
destinations = ["told"]
public = true
record_visitor = true
[destinations.told]
integration = "acme"
when = "'/internal' not in source.page"
body = {{ id = "{{{{ id }}}}", data = "{{{{ source }}}}" }}
"""


@pytest.mark.parametrize(
    ("name", "headers", "expected"),
    [
        ("plain", VISITOR, {"page": PAGE}),
        ("plain", {"Origin": "https://example.com"}, {"page": "https://example.com"}),
        ("plain", {"Origin": "null", "Referer": "javascript:alert(1)"}, {}),
        ("recorded", VISITOR, {"page": PAGE, "ip": "203.0.113.9", "browser": "Lynx"}),
    ],
)
async def test_templates_see_the_page_and_only_on_request_the_visitor(front, name, headers, expected):
    answer = await front.post({"a": str(headers)}, headers, form=name)
    assert await front.data(answer["id"]) == expected


async def test_a_condition_sees_it(front):
    answer = await front.post({"a": "1"}, {"Referer": "https://example.com/internal"}, form="plain")
    assert await front.arrivals(answer["id"]) == 0


async def test_it_is_not_passed_on_or_compared_but_is_exported_and_erased(front):
    lead, key = {"email": "source@example.com"}, {"Idempotency-Key": "source"}
    first = await front.post(lead, VISITOR | key)
    again = await front.post(lead, {"Referer": "https://example.com/other"} | key)
    assert (again["id"], again["duplicate"]) == (first["id"], True)
    body = (await front.arrival(first["id"])).body
    assert b"kontakt" not in body
    assert b"203.0.113.9" not in body

    async def exported():
        return (await front.site.cli("export-person", lead["email"])).json()["submissions"]

    assert [each["source"] for each in await exported()] == [{"page": PAGE, "ip": "203.0.113.9", "browser": "Lynx"}]
    await front.site.cli("erase", lead["email"])
    assert await exported() == []


async def test_whatever_a_sender_claims_can_be_stored():
    assert source_of(page="x" * 9000, browser="\udce9", form_name=["a"]) == {"page": "x" * 2000, "browser": "?"}

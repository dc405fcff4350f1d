"""Spam is quarantined, never dropped."""

import asyncio

import pytest

from forebay.ledger.reports.queries import Reports
from forebay.rehearsal.simulator import Hang, Reply, Reset, json_reply
from tests.harness.front import BROWSER, form

pytestmark = pytest.mark.asyncio(loop_scope="module")

FIELDS = {"turnstile": "cf-turnstile-response", "hcaptcha": "h-captcha-response", "recaptcha": "g-recaptcha-response"}
TABLES = (
    form("contact")
    + "[forms.stored]\ndestinations = []\npublic = true\n"
    + form("netlify", 'honeypot = "bot-field"')
    + "".join(
        form(
            name,
            'allowed_origins = ["https://example.com"]',
            f'[forms.{name}.captcha]\nprovider = "{name}"\nsecret = "s3cret"\nverify_url = "{{other}}"\ntimeout = "1s"',
            'action = "signup"',
        )
        for name in FIELDS
    )
)
PASS = {"success": True, "hostname": "example.com", "action": "signup"}
SPENT = {"success": False, "error-codes": ["timeout-or-duplicate"]}


def verifier_says(front, *replies):
    remaining = iter(replies)
    front.other.fault = lambda _: json_reply(200, reply) if isinstance(reply := next(remaining), dict) else reply


async def test_a_tripped_honeypot_gets_the_same_reply_and_waits_for_release(front):
    clean, spam = [await front.post({"a": "trap", "_gotcha": bait}) for bait in ("", "Acme Ltd")]
    junk = await front.post({"a": "trap", "bot-field": "x"}, form="netlify")
    assert spam.body.replace(spam["id"].encode(), clean["id"].encode()) == clean.body
    await front.site.cli("backfill", "hook")
    assert await front.arrivals("trap") == 1

    listed = (await front.site.cli("quarantine", "--form", "contact", "--json")).json()
    assert [(each["id"], each["reason"]) for each in listed] == [(spam["id"], "honeypot")]
    held = (await front.site.status())["quarantined"]
    releases = await asyncio.gather(*(front.site.cli("release", spam["id"], "--json") for _ in range(2)))
    assert sum(each.json()["released"] for each in releases) == 1
    assert await front.data(spam["id"]) == {"a": "trap"}

    assert (await front.site.cli("discard", "--all", "--form", "netlify", "--json")).json()["discarded"] == 1
    assert await Reports(await front.site.ledger()).submission(junk["id"]) is None
    assert (await front.site.status())["quarantined"] == held - 2
    assert await front.arrivals("trap") == 2


async def test_a_quarantine_listing_says_when_it_is_cut_short(front):
    older, newer = [await front.post({"a": "listed", "bot-field": "x"}, form="netlify") for _ in range(2)]
    cut, whole = [await front.site.cli("quarantine", "--form", "netlify", "--limit", limit) for limit in "12"]
    assert newer["id"] in cut.out and older["id"] not in cut.out and "raise --limit" in cut.err
    assert older["id"] in whole.out and "raise --limit" not in whole.err
    await front.site.cli("discard", older["id"], newer["id"])


async def test_a_form_without_destinations_can_release_what_it_holds(front):
    held = await front.post({"a": "only stored", "_gotcha": "autofill"}, form="stored")
    assert (await front.site.cli("release", held["id"], "--json")).json()["released"] == 1
    assert "only stored" in (await front.site.cli("export", "--form", "stored")).out


async def test_release_needs_ids_or_all(front):
    assert "--all" in (await front.site.cli("release", code=2)).err


@pytest.mark.parametrize("provider", FIELDS)
async def test_a_good_token_is_delivered_without_the_token(front, provider):
    verifier_says(front, PASS)
    answer = await front.post({"a": "1", FIELDS[provider]: "t0ken"}, form=provider)

    assert await front.data(answer["id"]) == {"a": "1"}
    assert front.other.calls[-1].form() == {"secret": "s3cret", "response": "t0ken"}


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (SPENT, "captcha_failed"),
        (json_reply(400, {"success": False}), "captcha_failed"),
        (PASS | {"hostname": "elsewhere.example"}, "captcha_failed"),
        (PASS | {"action": "login"}, "captcha_failed"),
        (PASS | {"score": 0.1}, "captcha_failed"),
        (PASS | {"score": 0.9}, None),
        ({"success": False, "error-codes": ["invalid-input-secret"]}, "captcha_unchecked"),
        ({"success": "false"}, "captcha_unchecked"),
        (Reply(502, body=b"<h1>Bad gateway</h1>"), "captcha_unchecked"),
        (Reset(), "captcha_unchecked"),
        (Hang(), "captcha_unchecked"),
    ],
)
async def test_whatever_the_verifier_says_the_submission_is_kept(front, reply, reason):
    verifier_says(front, reply)
    answer = await front.post({"a": "1", FIELDS["recaptcha"]: "t0ken"}, form="recaptcha")
    found = await front.site.get(f"/v1/submissions/{answer['id']}")

    assert (answer.status, found["quarantine"], len(found["deliveries"])) == (202, reason, 0 if reason else 1)


async def test_a_missing_token_fails_without_a_call(front):
    calls = len(front.other.calls)
    answer = await front.post({"a": "1"}, form="turnstile")
    assert (await front.quarantine(answer["id"]), len(front.other.calls)) == ("captcha_failed", calls)


@pytest.mark.parametrize(("tag", "replies"), [("pass-first", [PASS, SPENT]), ("spent-first", [SPENT, PASS])])
async def test_a_double_click_is_delivered_once_whichever_half_spent_the_token(front, tag, replies):
    verifier_says(front, *replies)
    for _ in replies:
        await front.post({"email": f"{tag}@example.com", FIELDS["turnstile"]: "t0ken"}, BROWSER, form="turnstile")
    assert await front.arrivals(tag) == 1


async def test_what_an_outage_held_can_be_released_together(front):
    verifier_says(front, Reset(), Reset(), SPENT)
    for _ in range(3):
        await front.post({"a": "outage", FIELDS["hcaptcha"]: "t0ken"}, form="hcaptcha")
    await front.site.cli("release", "--all", "--form", "hcaptcha", "--reason", "captcha_unchecked")
    assert await front.arrivals("outage") == 2

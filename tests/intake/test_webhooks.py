"""Form builders. The payloads follow their documentation; none was recorded from a live account."""

import base64
import hmac
import json
import random
import time

import pytest

from tests.harness.front import JSON, MULTIPART, form, multipart

pytestmark = pytest.mark.asyncio(loop_scope="module")

SIGNERS, URL_SECRET = ("typeform", "tally", "reform", "webflow"), "a-long-secret-in-the-url"
TABLES = (
    "".join(form(n, f'webhook = {{ sender = "{n}", secret = ["old", "new"] }}', public=False) for n in SIGNERS)
    + form("jotform", f'webhook = {{ sender = "jotform", url_secret = "{URL_SECRET}" }}', public=False)
    + form("strict", 'required = "budget"', 'webhook = { sender = "webflow", secret = "new" }')
)


def typeform(sent_id):
    def answer(field_id, ref, kind, value):
        return {"field": {"id": field_id, "ref": ref}, "type": kind, kind: value}

    response = {
        "token": sent_id,
        "hidden": {"utm_source": "ad", "email": "prefilled@example.com"},
        "variables": [{"key": "score", "type": "number", "number": 4}],
        "definition": {"fields": [{"id": "f2", "title": "Which plan?"}]},
        "answers": [
            answer("f1", "email", "email", "zoë@example.com"),
            answer("f2", "01HZX3K7Q9M2V8B4N6C5D1F0GA", "choice", {"label": "Team"}),
            answer("f3", "topics", "choices", {"labels": ["API"], "other": "SSO"}),
            answer("f4", "consent", "boolean", False),
        ],
    }
    return {"event_id": str(time.time_ns()), "event_type": "form_response", "form_response": response}


def tally(sent_id):
    options = [{"id": "o1", "text": "Team"}, {"id": "o2", "text": "Solo"}]
    fields = [
        {"key": "q1", "label": "Email ", "type": "INPUT_EMAIL", "value": "zoë@example.com"},
        {"key": "q2", "label": "Plan", "type": "DROPDOWN", "value": ["o1"], "options": options},
        {"key": "q3", "label": "Sizes", "type": "CHECKBOXES", "value": ["o2"], "options": options},
        {"key": "q3_o2", "label": "Sizes (Solo)", "type": "CHECKBOXES", "value": True},
        {"key": "q4", "label": None, "type": "FILE_UPLOAD", "value": [{"name": "cv", "url": "https://example.com/cv"}]},
        {"key": "q5", "label": "Notes", "type": "TEXTAREA", "value": None},
    ]
    return {"eventType": "FORM_RESPONSE", "data": {"submissionId": sent_id, "fields": fields}}


def reform(sent_id):
    answers = {"b1": {"id": "b1", "question": "Email", "answer": "zoë@example.com"}}
    return {"type": "form.submitted", "payload": {"submission": {"id": sent_id, "answers": answers}}}


def webflow(sent_id):
    return {"triggerType": "form_submission", "payload": {"id": sent_id, "data": {"First Name": "Zoë", "Seats": 3}}}


def jotform(sent_id):
    answers = {"slug": "submit/1", "q3_name": {"first": "Zoë", "last": "Li"}, "q4_email": "z@example.com", "cv": ["u"]}
    return {"formID": "1", "submissionID": sent_id, "rawRequest": json.dumps(answers)}


FLATTENED = {
    typeform: {
        "email": "zoë@example.com",
        "Which plan?": "Team",
        "topics": ["API", "SSO"],
        "consent": False,
        "utm_source": "ad",
        "score": 4,
    },
    tally: {
        "Email": "zoë@example.com",
        "Plan": "Team",
        "Sizes": ["Solo"],
        "q4": "https://example.com/cv",
    },
    reform: {"Email": "zoë@example.com"},
    webflow: {"First Name": "Zoë", "Seats": 3},
    jotform: {"name": "Zoë Li", "name_first": "Zoë", "name_last": "Li", "email": "z@example.com", "cv": ["u"]},
}


async def send(front, sender, event, *, secret=None, form=None, age_s=0):
    path = f"/f/{form or sender}/webhook"
    if sender == "jotform":
        return await front.request("POST", f"{path}?secret={secret or URL_SECRET}", multipart(event.items()), MULTIPART)
    body, at = json.dumps(event, indent=1).encode(), str(int((time.time() - age_s) * 1000))
    mac = hmac.digest((secret or "new").encode(), f"{at}:".encode() + body if sender == "webflow" else body, "sha256")
    headers = {
        "typeform": {"Typeform-Signature": f"sha256={base64.b64encode(mac).decode()}"},
        "tally": {"Tally-Signature": base64.b64encode(mac).decode()},
        "reform": {"Signature": mac.hex()},
        "webflow": {"x-webflow-signature": mac.hex(), "x-webflow-timestamp": at},
    }
    return await front.request("POST", path, body, JSON | headers[sender])


@pytest.mark.parametrize("event", FLATTENED)
async def test_a_webhook_is_verified_flattened_and_taken_once(front, event):
    sender = event.__name__
    forged = await send(front, sender, event("0"), secret="wrong-é")
    unsigned = await front.request("POST", f"/f/{sender}/webhook", json.dumps(event("0")), JSON)
    ids = ("6100000000000000001", "6100000000000000001", "6100000000000000002")
    first, again, another = [await send(front, sender, event(each)) for each in ids]

    assert [each.status for each in (forged, unsigned, first, again, another)] == [401, 401, 200, 200, 200]
    assert first["id"] == again["id"] != another["id"]
    assert await front.data(first["id"]) == FLATTENED[event]


@pytest.mark.parametrize("sender", [*SIGNERS, "jotform"])
async def test_a_body_of_another_shape_is_refused_by_name(front, sender):
    answer = await send(front, sender, {"hello": "there"})
    assert answer.status == 400
    assert sender.title() in answer["error"]


async def test_a_second_sending_may_differ(front):
    changed = webflow("changing")
    changed["payload"]["data"]["Seats"] = 4
    answers = [await send(front, "webflow", event, secret="old") for event in (webflow("changing"), changed)]
    assert [(each.status, each["duplicate"]) for each in answers] == [(200, False), (200, True)]


async def test_a_partial_response_is_marked_and_does_not_shut_out_the_whole(front):
    partial = await send(front, "typeform", typeform("slow") | {"event_type": "form_response_partial"})
    whole = await send(front, "typeform", typeform("slow"))
    assert [(await front.data(each["id"])).get("_partial") for each in (partial, whole)] == [True, None]


async def test_webflow_refuses_old_signatures_and_ignores_other_events(front):
    assert (await send(front, "webflow", webflow("stale"), age_s=301)).status == 401
    assert (await send(front, "webflow", {"triggerType": "site_publish"}))["status"] == "ignored"


async def test_an_answer_that_breaks_a_rule_is_quarantined_since_nobody_can_correct_it(front):
    answer = await send(front, "webflow", webflow("1"), form="strict")
    assert (answer.status, await front.quarantine(answer["id"])) == (200, "invalid")


async def test_a_missing_form_does_not_make_typeform_give_up(front):
    assert (await send(front, "typeform", typeform("1"), form="renamed")).status == 503


def damaged(value, chance):
    """With one part, at any depth, replaced by a value of another type."""
    if not (isinstance(value, dict | list) and value) or chance.random() < 0.15:
        return chance.choice(
            [None, 7, "", "\ud800", True, [], [[1]], {}, {"a": None}, json.loads("[" * 400 + "]" * 400)]
        )
    key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = damaged(value[key], chance)
    return value


@pytest.mark.parametrize("event", [typeform, tally, reform, webflow])
async def test_no_damaged_body_is_an_internal_error(front, event):
    chance = random.Random(event.__name__)
    statuses = {(await send(front, event.__name__, damaged(event(f"d{n}"), chance))).status for n in range(80)}
    assert {200, 400} <= statuses <= {200, 400, 413}

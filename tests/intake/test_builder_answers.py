"""An answer arrives as the person gave it. The bodies are made up, in the shape of the senders' public samples."""

import hmac
import json
from urllib.parse import urlencode

import pytest
from pydantic import ValidationError

from forebay.config.webhooks import Webhook
from tests.harness.front import JSON, MULTIPART, URLENCODED, form, multipart

pytestmark = pytest.mark.asyncio(loop_scope="module")

SECRET = "a-long-secret-in-the-url"


def unsigned(name, sender, *keys, more=""):
    webhook = ", ".join([f'sender = "{sender}"', f'url_secret = "{SECRET}"', *keys])
    return f'[forms.{name}]\ndestinations = ["seen"]\npublic = false\nwebhook = {{ {webhook} }}\n{more}\n'


TABLES = f"""
{"".join(unsigned(each, each) for each in ("typeform", "tally", "webflow", "jotform", "reform"))}
{unsigned("renaming", "typeform", more='rename = { "Who are you?" = "name" }')}
{unsigned("demos", "webflow", 'only_forms = ["Demo request", "id-7"]')}
{unsigned("netlify", "generic", 'id_field = "id"', 'fields_at = "data"')}
{unsigned("recorded", "generic", 'fields_at = "data"', more="record_visitor = true")}
{unsigned("quotes", "generic", 'only_forms = "Quote"')}
{"".join(unsigned(f"gb-{each}", each, more='country = "GB"') for each in ("typeform", "tally", "jotform"))}
{unsigned("gb-generic", "generic", 'fields_at = "fields"', more='country = "GB"')}
{unsigned("elementor", "generic", 'fields_at = "fields"')}
{unsigned("plugin", "generic", 'id_field = "entry_id"')}
[forms.framer]
destinations = ["seen"]
public = false
webhook = {{ sender = "framer", secret = "{SECRET}" }}
[forms.google]
destinations = ["seen"]
public = false
webhook = {{ sender = "google_ads", secret = "shared-key" }}
{form("news", f'webhook = {{ sender = "tally", url_secret = "{SECRET}" }}').replace("hook", "news", 1)}
[destinations.news]
integration = "acme"
consent_field = "Consent"
consent_value = "Send me the newsletter"
[destinations.seen]
integration = "acme"
when = "source.form_name != 'Unsubscribe'"
[destinations.seen.body]
id = "{{{{ id }}}}"
email = "{{{{ email }}}}"
phone = "{{{{ phone or '' }}}}"
visitor = "{{{{ source.ip or '' }}}}|{{{{ source.browser or '' }}}}|{{{{ source.page or '' }}}}"
data = "{{{{ posted }}}}"
form_name = "{{{{ source.form_name or '' }}}}"
"""


async def send(front, name, body, headers=JSON):
    body = json.dumps(body) if isinstance(body, dict) else body
    return await front.request("POST", f"/f/{name}/webhook?secret={SECRET}", body, headers)


async def seen(front, *request):
    answer = await send(front, *request)
    assert answer.status == 200, answer.body
    return (await front.arrival(answer["id"])).json()


def typeform(token, questions, **more):
    fields = [{"id": str(n), "title": title} for n, (title, _, _) in enumerate(questions)]
    answers = [{"field": {"id": str(n)}, "type": kind, kind: value} for n, (_, kind, value) in enumerate(questions)]
    response = {"token": token, "definition": {"title": "Survey", "fields": fields}, "answers": answers}
    return {"event_type": "form_response", "form_response": response | more}


def tally(sent_id, *fields):
    fields = [{"key": f"q{n}"} | each for n, each in enumerate(fields)]
    return {"eventType": "FORM_RESPONSE", "data": {"submissionId": sent_id, "formName": "Survey", "fields": fields}}


def webflow(sent_id, **about):
    return {"triggerType": "form_submission", "payload": {"id": sent_id, "data": {"Email": "a@example.com"}} | about}


def choices(*texts):
    return [{"id": f"id-{text}", "text": text} for text in texts]


@pytest.mark.parametrize("title", ["Where can we reach you?", "What is the best e-mail to reach you?", "Email"])
async def test_a_typed_address_beats_one_from_a_forwarded_link(front, title):
    hidden = {"email": "old@example.com", "phone": "+442079460001", "first_name": "Old", "utm_source": "ad", "ref": ""}
    questions = [
        (title, "email", "new@example.com"),
        ("Mobile", "phone_number", "+442079460002"),
        ("First name", "text", "New"),
    ]
    lead = await seen(front, "typeform", typeform(title, questions, hidden=hidden))

    assert (lead["email"], lead["form_name"]) == ("new@example.com", "Survey")
    typed = {name: value for name, _, value in questions}
    assert lead["data"] == typed | {
        "email": "new@example.com",
        "phone": "+442079460002",
        "first_name": "New",
        "utm_source": "ad",
    }


async def test_a_hidden_address_stands_if_the_typed_one_is_someone_elses(front):
    questions = [("Your colleague's address", "email", "bo@example.com"), ("Who are you?", "text", "Ada")]
    lead = await seen(front, "renaming", typeform("1", questions, hidden={"email": "ada@example.com", "name": "Old"}))
    assert (lead["email"], lead["data"]["name"]) == ("ada@example.com", "Ada")


async def test_size_limits_count_the_answers_and_not_the_definition(front):
    event = typeform("wide", [("Town", "choice", {"label": "Leeds"}), ("Born", "date", "1990-08-06T00:00:00Z")])
    event["form_response"]["definition"]["fields"][0]["choices"] = [{"label": "x" * 100}] * 3000
    assert (await seen(front, "typeform", event))["data"] == {"Town": "Leeds", "Born": "1990-08-06"}
    assert (await send(front, "typeform", typeform("long", [("Story", "text", "x" * 300_000)]))).status == 413


async def test_tally_branches_prefills_and_matrices(front):
    matrix = {"rows": choices("Price", "Support", "Speed"), "columns": choices("Poor", "Good")}
    ratings = {"id-Price": ["id-Good"], "id-Support": ["id-Poor"], "id-Speed": []}
    event = tally(
        "1",
        {"label": "Email", "type": "HIDDEN_FIELDS", "value": "old@example.com"},
        {"label": "Email", "type": "INPUT_EMAIL", "value": None},
        {"label": "Email", "type": "INPUT_EMAIL", "value": "new@example.com"},
        {"label": "Skipped", "type": "CHECKBOXES", "value": [], "options": choices("A")},
        {"label": "Rate us", "type": "MATRIX", "value": ratings} | matrix,
        {"label": "Seats", "type": "INPUT_NUMBER", "value": 0},
    )
    lead = await seen(front, "tally", event)
    assert (lead["email"], lead["form_name"]) == ("new@example.com", "Survey")
    assert lead["data"] == {"Email": "new@example.com", "Rate us": {"Price": "Good", "Support": "Poor"}, "Seats": 0}


@pytest.mark.parametrize(("ticked", "state"), [(slice(2), "delivered"), (slice(1, 2), "suppressed")])
async def test_consent_may_be_one_of_several_ticked_boxes(front, ticked, state):
    options = choices("Send me the newsletter", "I accept the terms")
    boxes = {
        "label": "Consent",
        "type": "CHECKBOXES",
        "value": [each["id"] for each in options[ticked]],
        "options": options,
    }
    answer = await send(front, "news", tally(state, boxes))
    assert (await front.site.outcome(answer["id"], "news"))["state"] == state


async def test_jotforms_compound_answers_keep_their_meaning(front):
    clock = {"timeInput": "12:05", "hourSelect": "12", "minuteSelect": "05", "ampm": "AM"}
    ids = {"colIds": '["0","1"]', "rowIds": '["0","1"]'}
    slot = {"implementation": "new", "date": "2026-06-08 16:00", "duration": "60", "timezone": "Europe/London"}
    answers = {
        "born": ({"day": "06", "month": "08", "year": "1990"}, "1990-08-06"),
        "born2": ({"month": "June", "day": "8", "year": "1990"}, "1990-06-08"),
        "birthday": ({"month": "06", "day": "08", "year": ""}, "06 08"),
        "visit": (
            {"month": "06", "day": "08", "year": "2026", "hour": "01", "min": "29", "ampm": "PM"},
            "2026-06-08 13:29",
        ),
        "night": (clock, "00:05"),
        "open": (clock | {"timeInputRange": "12:30", "ampmRange": "PM"}, "00:05 - 12:30"),
        "blanktime": ({"timeInput": "", "hourSelect": "", "minuteSelect": "", "ampm": "AM"}, None),
        "slot": (slot, "2026-06-08 16:00"),
        "noslot": (slot | {"date": ""}, None),
        "topics": ({"0": "Web design", "1": "SEO", "other": "Print ads"}, ["Web design", "SEO", "Print ads"]),
        "pick": ({"other": "mine"}, "mine"),
        "rating": ({"1": ["Poor"]} | ids, {"2": "Poor"}),
        "grid": ([["", "7"], ["", ""]], {"1": ["", "7"]}),
        "norating": (ids, None),
    }
    raw = json.dumps({f"q{n}_{name}": sent for n, (name, (sent, _)) in enumerate(answers.items())})
    body = multipart([("submissionID", "1"), ("formTitle", "Visit"), ("rawRequest", raw)])
    lead = await seen(front, "jotform", body, MULTIPART)

    assert {name: lead["data"].get(name) for name in answers} == {name: each for name, (_, each) in answers.items()}
    assert (lead["form_name"], lead["data"]["slot_timezone"]) == ("Visit", "Europe/London")
    assert not [name for name in lead["data"] if name.startswith(("blanktime", "noslot", "norating"))]


async def test_the_builders_form_name_can_be_filtered_on(front):
    assert (await seen(front, "webflow", webflow("1", name="Demo request")))["form_name"] == "Demo request"
    other = await send(front, "webflow", webflow("2", name="Unsubscribe\n"))
    assert (await front.site.outcome(other["id"], "seen"))["reason"] == "when"


async def test_only_forms_takes_names_and_ids_and_holds_what_has_neither(front):
    abouts = [{"name": "Demo Request"}, {"name": "Renamed", "formId": "id-7"}, {"name": "Jobs", "formId": "id-8"}, {}]
    answers = [await send(front, "demos", webflow(str(n), **about)) for n, about in enumerate(abouts)]
    assert [each["status"] for each in answers] == ["received", "received", "ignored", "received"]
    assert [await front.quarantine(answers[n]["id"]) for n in (0, 1, 3)] == [None, None, "invalid"]


async def test_a_google_lead_is_taken_once_and_its_key_is_not_passed_on(front):
    columns = [
        {"column_id": "FULL_NAME", "column_name": "Full Name", "string_value": "Ada Lee"},
        {"column_id": "EMAIL", "string_value": "ada@example.com"},
        {"column_id": "what_is_your_budget?", "column_name": "What is your budget?", "string_value": "5k"},
    ]
    event = {"lead_id": "L1", "form_id": 40, "adgroup_id": 0, "is_test": False, "user_column_data": columns}
    keys = [{}, {"google_key": "wrong"}, {"google_key": "shared-key"}, {"google_key": "shared-key"}]
    answers = [await send(front, "google", event | key) for key in keys]

    assert [each.status for each in answers] == [401, 401, 200, 200]
    assert answers[1]["message"] == "google_key is missing or wrong."
    assert [each["code"] for each in front.instance.events("webhook refused") if each["form"] == "google"] == [
        "UNAUTHORIZED"
    ]
    assert answers[2]["id"] == answers[3]["id"]
    lead = (await front.arrival(answers[2]["id"])).json()
    typed = {"full_name": "Ada Lee", "email": "ada@example.com", "What is your budget?": "5k"}
    assert (lead["email"], lead["data"]) == ("ada@example.com", typed | {"lead_id": "L1", "form_id": "40"})


async def test_framer_signs_its_body_and_its_id(front):
    body = json.dumps({"Name": "Zoë", "Email": "zoe@example.com"}).encode()

    def headers(sent_id, signed_id):
        signature = hmac.digest(SECRET.encode(), body + signed_id.encode(), "sha256").hex()
        return JSON | {"Framer-Webhook-Submission-Id": sent_id, "Framer-Signature": f"sha256={signature}"}

    first, again, another, wrong = [
        await send(front, "framer", body, headers(*ids)) for ids in ("aa", "aa", "bb", "ca")
    ]
    assert (wrong.status, first["id"] == again["id"] != another["id"]) == (401, True)
    assert await front.data(first["id"]) == json.loads(body)


async def test_netlifys_fields_are_found_and_a_resend_is_merged(front):
    event = {"id": "n1", "number": 3, "form_name": "contact", "data": {"name": "Ada", "email": "ada@example.com"}}
    lead = await seen(front, "netlify", event)
    assert (lead["data"], lead["form_name"]) == (event["data"], "contact")
    assert (await send(front, "netlify", event))["id"] == lead["id"]
    assert "fields_at" in (await send(front, "netlify", {"id": "n2"}))["error"]
    assert (await front.request("POST", "/f/netlify/webhook", json.dumps(event), JSON)).status == 401


async def test_the_visitors_details_that_a_service_adds_are_not_answers(front):
    typed, page = {"email": "ada@example.com"}, "https://example.com/contact"
    event = {"id": "v1", "data": typed | {"ip": "203.0.113.7", "user_agent": "Firefox", "referrer": page}}
    plain, recorded = [await seen(front, name, event) for name in ("netlify", "recorded")]
    assert (plain["data"], plain["visitor"]) == (typed, f"||{page}")
    assert (recorded["data"], recorded["visitor"]) == (typed, f"203.0.113.7|Firefox|{page}")
    elementor = urlencode(typed | {"Remote IP": "203.0.113.7", "User Agent": "Firefox"})
    assert (await seen(front, "plugin", elementor, URLENCODED))["data"] == typed

    asked = typed | {"ip": "198.51.100.1", "referrer": "A friend"}
    lead = await seen(front, "netlify", {"id": "v2", "data": asked})
    assert (lead["data"], lead["visitor"]) == (asked, "||")


async def test_a_persons_name_is_not_taken_for_the_forms(front):
    answer = await send(front, "quotes", "form[name]=Ada&form[email]=ada@example.com", URLENCODED)
    assert (answer["status"], await front.quarantine(answer["id"])) == ("received", "invalid")


async def test_a_declared_type_finds_the_person_whatever_the_question_is_called(front):
    other, address, number = "billing@example.com", "ada@example.com", "020 7946 0002"

    def questions(*kinds):
        return list(zip(("Konto", "Frage 1", "Frage 2"), kinds, (other, address, number), strict=True))

    def described(*kinds):
        return [{"label": label, "type": kind, "value": value} for label, kind, value in questions(*kinds)]

    raw = json.dumps({"q1_email": address, "q2_input2": {"area": "020", "phone": "7946 0002"}})
    requests = [
        ("gb-typeform", typeform("typed", questions("text", "email", "phone_number"))),
        ("gb-tally", tally("typed", *described("INPUT_TEXT", "INPUT_EMAIL", "INPUT_PHONE_NUMBER"))),
        ("gb-generic", {"fields": described("text", "email", "tel")}),
        ("gb-jotform", multipart([("submissionID", "typed"), ("rawRequest", raw)]), MULTIPART),
    ]
    leads = [await seen(front, *request) for request in requests]
    assert [(each["email"], each["phone"]) for each in leads] == [(address, "+442079460002")] * len(requests)


async def test_a_hidden_number_that_is_not_the_persons_is_kept(front):
    event = typeform("branch", [("Mobile", "phone_number", "+442079460002")], hidden={"branch": "+442079460001"})
    lead = await seen(front, "typeform", event)
    assert (lead["phone"], lead["data"]["branch"]) == ("+442079460002", "+442079460001")


async def test_a_shared_id_loses_no_submission_that_names_no_person(front):
    bodies = [f"entry_id=8&message={text}" for text in ("one", "one", "two")]
    first, again, other = [await send(front, "plugin", body, URLENCODED) for body in bodies]
    assert first["id"] == again["id"] != other["id"]


async def test_a_list_of_ticked_boxes_under_fields_at_is_kept(front):
    pairs = [("fields[email]", "ada@example.com"), ("fields[topics][]", "a"), ("fields[topics][]", "b")]
    lead = await seen(front, "elementor", urlencode([*pairs, ("fields[days][]", "Monday")]), URLENCODED)
    assert lead["data"] == {"email": "ada@example.com", "topics": ["a", "b"], "days": ["Monday"]}


@pytest.mark.parametrize("order", [1, -1])
async def test_a_field_that_has_both_a_value_and_parts_keeps_both(front, order):
    fields = {"name": "Ada King", "name[first]": "Ada"}
    assert (await seen(front, "plugin", urlencode(list(fields.items())[::order]), URLENCODED))["data"] == fields
    pairs = [("fields[name]", "Ada King"), ("fields[name][first]", "Ada")][::order]
    assert (await seen(front, "elementor", urlencode(pairs), URLENCODED))["data"] == fields


async def test_elementors_advanced_data_is_flattened_and_never_merged(front):
    pairs = [("form[id]", "a1"), ("form[name]", "Quote"), ("meta[date][value]", "2 January 2027")]
    for key, title, value in [
        ("email", "E-mail", "ada@example.com"),
        ("field_3f9a1c2", "Budget", "5k"),
        ("tel", "Tel", ""),
    ]:
        pairs += [(f"fields[{key}][{part}]", text) for part, text in (("id", key), ("title", title), ("value", value))]
    first, second = [await seen(front, "elementor", urlencode(pairs), URLENCODED) for _ in range(2)]
    assert (first["data"], first["form_name"]) == ({"email": "ada@example.com", "Budget": "5k"}, "Quote")
    assert first["id"] != second["id"]


async def test_an_id_that_two_people_share_loses_neither(front):
    bodies = [f"entry_id=7&email={name}@example.com&topics[]=a&topics[]=b" for name in ("ada", "ada", "bo")]
    first, again, other = [await send(front, "plugin", body, URLENCODED) for body in bodies]
    assert first["id"] == again["id"] != other["id"]
    assert await front.data(other["id"]) == {"entry_id": "7", "email": "bo@example.com", "topics": ["a", "b"]}


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ({"sender": "generic", "secret": "s"}, "set url_secret"),
        ({"sender": "tally", "secret": "s", "id_field": "id"}, 'only for sender = "generic"'),
        ({"sender": "facebook", "secret": "s", "verify_token": "v"}, "access_token"),
        ({"sender": "framer", "secret": "s", "only_forms": "Demo"}, "does not say which form"),
    ],
)
async def test_a_setting_that_cannot_work_is_refused(table, problem):
    with pytest.raises(ValidationError, match=problem):
        Webhook.model_validate(table)

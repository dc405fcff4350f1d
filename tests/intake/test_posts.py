"""The three kinds of body, and idempotency keys."""

import asyncio
import gzip

import pytest

from tests.harness.front import BOUNDARY, ENCODINGS, JSON, MULTIPART, URLENCODED, form, multipart

pytestmark = pytest.mark.asyncio(loop_scope="module")

TABLES = form("contact") + form("second", 'rename = { "Your name" = "name" }') + form("private", public=False)

AWKWARD = {
    "zip": "00501",
    "phone": "+44 20 7946 0958",
    "padded": "  two\r\nlines\n\t",
    "nul": "a\0b",
    "名前": "山田 🙂 Ünï é e\u0301",
    "syntax": "a&b=c%20d+e;\"'\\ {{ id }} <b>",
    'say "hi"; now': "",
}


@pytest.mark.parametrize("kind", ENCODINGS)
async def test_values_arrive_exactly_as_sent_and_in_order(front, kind):
    pairs = [*AWKWARD.items(), ("colour", "red"), ("one[]", "x"), ("colour", "blue")]
    answer = await front.post(*ENCODINGS[kind](pairs))

    assert (answer.status, answer["status"], answer["duplicate"]) == (202, "received", False)
    assert list((await front.data(answer["id"])).items()) == [
        *AWKWARD.items(),
        ("colour", ["red", "blue"]),
        ("one", ["x"]),
    ]


async def test_json_numbers_keep_their_digits(front):
    body = '{"a":1.10,"b":123456789012345678901234567890,"c":1e400,"d":-0,"e":[null,true,{"f":1E-7}]}'
    answer = await front.post(body, JSON)
    assert (await front.arrival(answer["id"])).body.endswith(b'"data":' + body.encode() + b"}")


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"name=Zo%EB", "application/x-www-form-urlencoded; charset=ISO-8859-1"),
        (b"name=Zo%C3%AB\r\n \n", "application/x-www-form-urlencoded"),
        ("name=Zoë".encode(), "Application/X-WWW-Form-Urlencoded"),
        ('{"name": "Zoë"}'.encode("utf-8-sig"), "application/json; charset=utf-8"),
        ('{"name": "Zoë"}'.encode("utf-16"), "application/vnd.api+json"),
        (multipart([("name", "Zoë"), ("cv", ("", b""))]), f'multipart/form-data; boundary="{BOUNDARY}"'),
    ],
)
async def test_other_spellings_of_a_body(front, body, content_type):
    answer = await front.post(body, {"Content-Type": content_type})
    assert await front.data(answer["id"]) == {"name": "Zoë"}


async def test_fields_are_renamed(front):
    answer = await front.post({"Your name": "Ada"}, form="second")
    assert await front.data(answer["id"]) == {"name": "Ada"}


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b"", URLENCODED, 400, "No field"),
        (b"{}", JSON, 400, "No field"),
        (b"", JSON, 400, "not valid JSON"),
        (b'{"a": 1', JSON, 400, "not valid JSON"),
        (b'{"a": NaN}', JSON, 400, "NaN"),
        (b"[1]", JSON, 400, "JSON object"),
        (b'{"a": "\xe9"}', JSON, 400, "UTF-8"),
        (b'{"a": "\\ud800"}', JSON, 400, "surrogate"),
        (b'{"\\ud800": 1}', JSON, 400, "surrogate"),
        (b'{"_id": [1], "a": 1}', JSON, 400, "_id"),
        (b'{"a": 1}', URLENCODED, 400, "looks like JSON"),
        (b"a=%E9", URLENCODED, 400, "UTF-8"),
        (b"a=1", {"Content-Type": "application/x-www-form-urlencoded; charset=utf-7"}, 415, "charset"),
        (b"a=1", {"Content-Type": "text/plain"}, 415, "Content-Type"),
        (b"a=1", {"Content-Type": ""}, 415, "Content-Type"),
        (gzip.compress(b"a=1", mtime=0), URLENCODED | {"Content-Encoding": "gzip"}, 415, "Compressed"),
        (b"a=1", {"Content-Type": "multipart/form-data"}, 400, "boundary"),
        (multipart([("a", "1")]).replace(b"\r", b""), MULTIPART, 400, "CRLF"),
        (b"a=1", MULTIPART, 400, "multipart"),
        (multipart([("a", "1")])[:-20], MULTIPART, 400, "closing boundary"),
        (multipart([("a", "1")]).replace(b'name="a"', b""), MULTIPART, 400, "malformed"),
        (multipart([("a", "1")]).replace(b'"a"', b'"\xff"'), MULTIPART, 400, "UTF-8"),
        (multipart([("cv", ("cv.pdf", b"%PDF"))]), MULTIPART, 400, "does not take files"),
    ],
)
async def test_a_bad_body_is_refused_with_its_cause(front, body, headers, status, cause):
    answer = await front.post(body, headers)
    assert answer.status == status
    assert cause in answer["error"]
    assert [error.keys() for error in answer["errors"]] == [{"field", "code", "message"}]


@pytest.mark.parametrize("name", ["missing", "private"])
async def test_only_public_forms_take_posts(front, name):
    answer = await front.post({"a": "1"}, form=name)
    assert (answer.status, answer.codes) == (404, ["FORM_NOT_FOUND"])


async def test_a_repeated_key_gives_the_first_id_however_it_is_sent(front):
    first = await front.post({"a": "keyed", "b": "2"}, {"Idempotency-Key": "k1"})
    repeats = [
        await front.post('{"b": "2", "a": "keyed"}', JSON | {"Idempotency-Key": '"k1"'}),
        await front.post({"_id": "k1", "a": "keyed", "b": "2"}),
    ]
    changed = await front.post({"a": "keyed", "b": "3"}, {"Idempotency-Key": "k1"})

    assert [(each.status, each["id"], each["duplicate"]) for each in repeats] == [(202, first["id"], True)] * 2
    assert (changed.status, changed.codes) == (422, ["IDEMPOTENCY_CONFLICT"])
    assert await front.arrivals("keyed") == 1


async def test_keys_are_scoped_to_the_form_and_nothing_is_merged_without_one(front):
    for name in ("contact", "second"):
        await front.post({"_id": "k2" * 5000, "a": "scoped"}, form=name)
        for _ in range(2):
            await front.post({"_id": "", "a": "scoped"}, form=name)
    assert await front.arrivals("scoped") == 6


async def test_keys_that_race_over_two_instances_make_one_submission_each(front):
    instances = [front.instance, await front.site.start()]
    answers = await asyncio.gather(
        *(front.post({"_id": f"race{n % 20}", "a": "racing"}, instance=instances[n % 3 % 2]) for n in range(240))
    )
    await instances[1].stop()

    assert all(len({answer["id"] for answer in answers[key::20]}) == 1 for key in range(20))
    assert sum(not answer["duplicate"] for answer in answers) == 20
    assert await front.arrivals("racing") == 20

"""`/v1`: batches, look-ups and tokens."""

import asyncio
import time

import pytest

from tests.harness.front import form
from tests.harness.site import API_TOKEN, BEARER

pytestmark = pytest.mark.asyncio(loop_scope="module")

TABLES = f"""
{form("contact", public=False)}
{form("strict", 'required = ["email"]')}
[forms.both]
destinations = ["hook", "spare"]
public = false
[destinations.spare]
integration = "acme"
path = "/spare"
"""


def counts(answer):
    return answer["received"], answer["duplicates"], answer["rejected"]


async def test_each_item_is_its_own_delivery_and_is_reported_in_order(front):
    good = {"email": "ada@example.com", "tag": "mixed"}
    items = [
        {"id": "a", "data": good},
        {"data": good},
        {"id": "a", "data": good},
        {"id": "a", "data": good | {"n": 1}},
        {"id": 7, "data": good, "delay": None},
        {"data": {"tag": "mixed"}},
        {"data": good, "dely": "1s"},
        {"data": good, "delay": 10},
        {"id": {}, "data": good},
        {"data": []},
        None,
    ]
    answer = await front.batch({"items": items}, form="strict")

    assert (answer.status, counts(answer)) == (202, (3, 1, 7))
    results = answer["items"]
    assert [each["status"] for each in results[:5]] == ["received", "received", "duplicate", "rejected", "received"]
    assert results[2]["id"] == results[0]["id"]
    causes = ["different data", "email is required", 'mean "delay"', "unit", "id must be", "object", "object"]
    for cause, result in zip(causes, [results[3], *results[5:]], strict=True):
        assert cause in result["error"]
    assert await front.arrivals("mixed") == 3


async def test_values_in_a_batch_arrive_as_sent(front):
    data = '{"zip":"00501","price":1.10,"big":123456789012345678901234567890,"名":["\\u0000"]}'.encode()
    answer = await front.batch(b'{"items": [{"data": %b}]}' % data)
    assert data in (await front.arrival(answer["items"][0]["id"])).body


async def test_a_batch_key_makes_a_repeat_harmless_without_item_ids(front):
    document, key = {"items": [{"data": {"tag": "rebatched"}}] * 3}, {"Idempotency-Key": "b1"}
    answers = await asyncio.gather(*(front.batch(document, key) for _ in range(4)))
    changed = await front.batch({"items": [{"data": {"tag": "rebatched", "n": 1}}]}, key)

    assert len({(each["batch_id"], *(item["id"] for item in each["items"])) for each in answers}) == 1
    assert sorted(map(counts, answers)) == [(0, 3, 0)] * 3 + [(3, 0, 0)]
    assert changed.status == 422
    assert await front.arrivals("rebatched") == 3


async def test_overlapping_batches_on_two_instances_double_nothing(front):
    items = [{"id": f"overlap{n}", "data": {"tag": "overlap"}} for n in range(300)]
    peer = await front.site.start()
    answers = await asyncio.gather(
        front.batch({"items": items[:200]}), front.batch({"items": items[::-1]}, instance=peer)
    )
    await peer.stop()

    assert sum(each["received"] for each in answers) == 300
    assert await front.arrivals("overlap") == 300


async def test_a_delayed_item_waits_and_the_look_ups_follow_it(front):
    sent_at = time.monotonic()
    answer = await front.batch({"items": [{"data": {"n": 1}, "delay": "1500ms"}, {"data": {"n": 2}}]})
    (late, prompt), path = (each["id"] for each in answer["items"]), f"/v1/batches/{answer['batch_id']}"

    assert (await front.site.get(path))["destinations"]["hook"]["pending"] >= 1
    assert (await front.arrival(prompt)).at < (call := await front.arrival(late)).at
    assert call.at - sent_at >= 1.5
    await front.site.outcome(late)
    none = dict.fromkeys(("pending", "sending", "suppressed", "dead", "cancelled"), 0)
    assert (await front.site.get(path))["destinations"] == {"hook": none | {"delivered": 2}}
    found = await front.site.get(f"/v1/submissions/{late}")
    assert (found["id"], found["form"], found["received_at"]) == (late, "contact", call.json()["timestamp"])
    assert found["deliveries"] == [
        {"destination": "hook", "key": call.headers["webhook-id"], "state": "delivered", "attempts": 1, "reason": None}
        | {"left_out": {}, "kept": [], "waiting_for": None}
    ]


async def test_a_batch_may_go_to_some_of_the_destinations(front):
    await front.batch({"items": [{"data": {"tag": "only"}}], "destinations": ["spare"]}, form="both")
    assert await front.arrivals('"only"') == 1
    assert (await front.arrival('"only"')).path == "/spare"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", '"items"'),
        (b"[]", '"items"'),
        (b"{}", '"items"'),
        (b'{"items": {}}', '"items"'),
        (b'{"items": [], "items": []}', '"items"'),
        (b'{"item": []}', 'mean "items"'),
        (b'{"items": [{"data": {"tag": "refused"}},\n]}', "on line 2"),
        (b'{"items": [{"data": {"tag": "refused"}}]} x', "Extra data"),
        (b'{"items": [{"data": {"tag": "refused"}}], "destinations": ["spare"]}', "Unknown destination"),
        (b'{"items": [], "destinations": []}', "destinations"),
        (b'{"items": ["\xff"]}', "UTF-8"),
    ],
)
async def test_a_bad_batch_is_refused_whole_with_its_cause(front, body, cause):
    before = (await front.site.status())["submissions"]
    answer = await front.batch(body)
    assert answer.status == 400
    assert cause in answer["error"]
    assert (await front.site.status())["submissions"] == before


async def test_an_empty_batch_is_accepted(front):
    answer = await front.batch({"items": []})
    assert (answer.status, counts(answer)) == (202, (0, 0, 0))


@pytest.mark.parametrize(
    "path",
    [
        "submissions/1",
        "submissions/00000000-0000-7000-a000-000000000000",
        "batches/%00",
        "batches/00000000-0000-7000-a000-000000000000",
    ],
)
async def test_an_unknown_id_is_not_found(front, path):
    assert (await front.request("GET", f"/v1/{path}", headers=BEARER)).status == 404


@pytest.mark.parametrize("header", ["", "Bearer", f"Bearer {API_TOKEN}x", f"Basic {API_TOKEN}", "Bearer é"])
async def test_every_route_needs_a_token(front, header):
    for method, path in (("POST", "forms/contact/batches"), ("GET", "submissions/1"), ("GET", "batches/1")):
        answer = await front.request(method, f"/v1/{path}", headers={"Authorization": header})
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")

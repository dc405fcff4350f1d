"""Answers that are missing from an update, and batches that an API takes in part."""

from collections import Counter

from forebay.rehearsal.simulator import json_reply
from tests.harness.receiver import writes
from tests.harness.site import one_hook


async def test_an_update_leaves_out_what_was_not_answered(site, api):
    api.fault = lambda call: json_reply(200, {"id": 7})
    destination = """
        find = { path = "/people?email={{ email }}", id = "reply.json.id" }
        update = { method = "PATCH", path = "/people/{{ found }}" }
        body.fields = { name = "{{ data.name }}", seats = "{{ data.seats }}", demo = "{{ data.demo }}", source = "" }
        body.phones = [{ value = "{{ phone }}", primary = true }]
        body.price = "{{ data.price }}"
    """
    await site.start(one_hook(api, destination=destination))
    await site.batch([{"data": {"email": "ana@example.com", "name": " ", "seats": 0, "demo": False, "price": 1.5}}])

    assert await site.settled() == {"delivered": 1}
    assert [call.json() for call in writes(api)] == [
        {"fields": {"seats": 0, "demo": False, "source": ""}, "price": 1.5}
    ]


async def test_an_item_that_the_reply_to_a_batch_denies_is_dead_alone(site, api):
    def entries(call):
        return json_reply(200, [{"success": n != 13} for [n] in call.json()]) if call.method == "POST" else None

    api.fault, api.latency = entries, 0.02
    await site.start(one_hook(api, destination='body = ["{{ data.n }}"]\nbatch.size = 10'))
    batch = await site.batch(40)

    assert await site.settled() == {"delivered": 39, "dead": 1}
    assert (await site.delivery(batch["items"][13]["id"]))["state"] == "dead"
    assert Counter(n for call in writes(api) for [n] in call.json()) == Counter(range(40))

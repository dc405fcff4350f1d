"""The dead queue, as a person meets it in RabbitMQ's management UI."""

import json

import pytest

from forebay.rehearsal.simulator import ActThenDrop, Reply
from tests.harness.receiver import assert_each_once, script
from tests.harness.site import one_hook


async def test_every_queue_is_a_quorum_queue(site, api):
    await site.start(one_hook(api))
    await site.outcome(await site.post({"n": "1"}))

    names = {"hook.live", "hook.bulk", "hook.retry", "hook.dead", "delay.1s", "delay.5s", "delay.30s", "delay.300s"}
    await site.management.wait_for_queues(names)
    assert {queue["type"] for queue in (await site.management.queues()).values()} == {"quorum"}


async def test_a_dead_letter_survives_25_looks_and_leaves_when_replayed(site, api):
    api.fault = script(Reply(400))
    await site.start(one_hook(api))
    submission = await site.post({"n": "1"})
    delivery = await site.outcome(submission)

    await site.management.wait_for_depth("hook.dead", 1)
    for _ in range(25):
        [message] = await site.management.wait_for_depth("hook.dead", 1)
        assert message["redelivered"], "it is the same message, and not one that has been rebuilt"
    letter = json.loads(message["payload"])
    assert letter | {"key": delivery["key"], "submission_id": submission, "reason": "rejected", "status": 400} == letter

    await site.cli("replay", "hook")
    await site.management.wait_for_depth("hook.dead", 0)
    assert_each_once(api, [submission])


async def test_moving_dead_letters_replays_all_but_the_unclear(site, api):
    api.fault = script(Reply(400), ActThenDrop())
    await site.start(one_hook(api))
    rejected = await site.post({"n": "1"})
    await site.outcome(rejected)
    unclear = await site.post({"n": "2"})
    await site.management.wait_for_depth("hook.dead", 2)

    await site.management.move("hook.dead", "hook.bulk")

    await site.until(lambda status: status["destinations"]["hook"]["delivered"] == 1)
    [message] = await site.management.wait_for_depth("hook.dead", 1)
    assert json.loads(message["payload"])["submission_id"] == unclear
    assert (await site.delivery(unclear))["reason"] == "unclear"
    assert_each_once(api, [rejected, unclear])


@pytest.mark.slow
async def test_a_purged_dead_queue_is_rebuilt_from_the_ledger(site, api):
    api.fault = lambda call: Reply(400)
    await site.start(one_hook(api))
    await site.post_many(3)
    await site.management.wait_for_depth("hook.dead", 3)

    await site.management.purge("hook.dead")

    await site.management.wait_for_depth("hook.dead", 3)


async def test_repeated_and_foreign_messages_do_no_harm(site, api):
    await site.start(one_hook(api))
    first = await site.post({"n": "1"})
    key = (await site.outcome(first))["key"]

    for key_text, generation in ((key, 1), (key, 2), ("not a key", 1), (key, 10**15)):
        ticket = {"keys": [key_text], "generation": generation, "queued_at": 1.5}
        await site.management.publish("hook.live", json.dumps(ticket))
    await site.management.publish("hook.live", "hello")
    second = await site.post({"n": "2"})

    await site.outcome(second)
    assert_each_once(api, [first, second])

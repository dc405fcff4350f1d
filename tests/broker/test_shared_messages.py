"""The deliveries of a backlog share broker messages."""

import orjson
import pytest

from forebay.broker import messages
from forebay.rehearsal.simulator import Reply
from tests.harness.receiver import assert_each_once
from tests.harness.site import one_hook

KEY = "01a2d781-68e5-777b-aab0-8bc9c6223746"


async def test_a_stop_in_the_middle_of_a_message_loses_and_doubles_nothing(site, api):
    api.latency = 0.02
    instance = await site.start(one_hook(api, integration="concurrency = 3"))
    await site.cli("pause", "acme")
    ids = [item["id"] for item in (await site.batch(205))["items"]]
    assert len(await site.management.wait_for_depth("hook.bulk", 205)) == 21

    await site.cli("resume", "acme")
    await api.wait_until(lambda: len(api.calls) >= 13)
    assert await instance.stop() == 0
    await instance.start()

    assert await site.settled() == {"delivered": 205}
    assert_each_once(api, ids)
    await site.management.wait_for_depth("hook.bulk", 0)
    assert not instance.events("lost messages requeued")


async def test_replayed_deliveries_share_messages(site, api):
    api.fault = lambda _: Reply(422)
    await site.start(one_hook(api))
    ids = [item["id"] for item in (await site.batch(100))["items"]]
    assert await site.settled() == {"dead": 100}
    api.fault = lambda _: None
    await site.cli("pause", "acme")

    await site.cli("replay", "hook", "--first", "0", "--no-wait")

    assert len(await site.management.wait_for_depth("hook.bulk", 100)) == 10
    await site.cli("resume", "acme")
    assert await site.settled() == {"delivered": 100}
    assert_each_once(api, ids)


@pytest.mark.parametrize("keys", [[], [1], ["x"], [None], [[KEY]], [KEY, KEY.upper()]])
def test_a_message_that_names_anything_but_keys_is_not_ours(keys):
    content = {"generation": 1, "queued_at": 1.5}
    assert len(messages.read(orjson.dumps(content | {"keys": [KEY, KEY]})).tickets) == 2
    assert messages.read(orjson.dumps(content | {"keys": keys})) is None

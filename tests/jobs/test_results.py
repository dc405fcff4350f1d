"""What a job is given of the destinations that it comes `after`."""

from forebay.rehearsal.simulator import ActThenDrop
from tests.harness.receiver import script
from tests.harness.site import one_hook


async def test_a_reply_that_was_not_kept_is_absent_and_not_null(site, api, workers):
    api.fault = script(ActThenDrop())
    await site.start(one_hook(api).replace('["hook"]', '["hook", "work"]') + '[jobs.work]\nafter = "hook"')
    await workers.start()
    held = await site.outcome(await site.post({"n": "1"}))
    await site.cli("resolve", held["key"], "--as", "delivered")

    (start,) = await workers.seen("start")
    assert start["results"] == {"hook": {}}

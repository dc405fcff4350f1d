"""Looking at deliveries, and stepping in."""

from forebay.rehearsal.simulator import ActThenDrop, Reply, Reset
from tests.harness.receiver import assert_each_once, script, writes
from tests.harness.site import one_hook, states


async def test_status_show_and_dead_tell_what_happened(site, api):
    api.fault = script(Reply(503), Reply(422))
    await site.start(one_hook(api, destination='backoff = "50ms"'))
    submission = await site.post({"n": "1"})
    key = (await site.outcome(submission))["key"]

    status = (await site.cli("status", "--json")).json()
    counts = {"pending": 0, "sending": 0, "delivered": 0, "suppressed": 0, "dead": 1, "cancelled": 0}
    assert status["submissions"] == 1
    assert status["destinations"]["hook"].items() >= (counts | {"oldest_age_s": 0, "eta_s": 0}).items()
    [delivery] = (await site.cli("show", key, "--json")).json()["deliveries"]
    assert [(each["outcome"], each["status"]) for each in delivery["history"]] == [("failed", 503), ("rejected", 422)]
    assert "dead (rejected)" in (await site.cli("show", submission)).out
    assert key in (await site.cli("dead")).out
    assert 'did you mean "hook"' in (await site.cli("dead", "hok", code=2)).err
    await site.cli("show", "00000000-0000-0000-0000-000000000000", code=1)


async def test_a_pause_outlives_a_restart_and_cancel_withdraws_only_what_is_named(site, api):
    instance = await site.start(one_hook(api))
    await site.cli("pause", "acme")
    await instance.stop()
    await instance.start()
    withdrawn, *kept = await site.post_many(3)
    batch = await site.batch(5)

    await site.cli("cancel", "hook", code=2)
    assert "Would cancel 8" in (await site.cli("cancel", "hook", "--all", "--dry-run")).out
    await site.cli("cancel", "--id", withdrawn)
    await site.cli("cancel", "hook", "--batch", batch["batch_id"])
    assert states(await site.status()) == {"pending": 2, "cancelled": 6}
    assert not api.calls

    await site.cli("resume", "acme")
    assert await site.settled() == {"delivered": 2, "cancelled": 6}
    assert_each_once(api, kept)


async def test_a_person_resolves_what_is_held(site, api):
    api.fault = script(ActThenDrop(), Reset(), Reset())
    await site.start(one_hook(api))
    ids = []
    for n in range(3):
        ids.append(await site.post({"n": n}))
        await site.outcome(ids[-1])
    assert "Left out 3 unclear" in (await site.cli("replay", "hook")).out

    for submission, decision in zip(ids, ("delivered", "resend", "cancelled"), strict=True):
        await site.cli("resolve", submission, "--as", decision)

    assert await site.settled() == {"delivered": 2, "cancelled": 1}
    assert_each_once(api, ids[:2])
    await site.cli("resolve", ids[0], "--as", "resend", code=1)


async def test_backfill_delivers_stored_submissions_to_a_new_destination_once(site, api):
    before = await site.start(one_hook(api))
    ids = await site.post_many(20)
    await site.settled()
    await before.stop()
    added = '[destinations.new]\nintegration = "acme"\npath = "/new"'
    await site.start(one_hook(api).replace('["hook"]', '["hook", "new"]') + added)
    ids.append(await site.post({"n": "after"}))

    assert (await site.cli("backfill", "new", "--until", "1h", "--json")).json()["queued"] == 0
    assert (await site.cli("backfill", "new", "--dry-run", "--json")).json()["queued"] == 20
    assert (await site.cli("backfill", "new", "--json")).json()["queued"] == 20
    assert (await site.cli("backfill", "new", "--json")).json()["queued"] == 0

    assert await site.settled() == {"delivered": 42}
    assert sorted(call.json()["id"] for call in api.calls if call.path == "/new") == sorted(ids)


async def test_replay_tries_a_small_batch_first_and_uses_the_corrected_mapping(site, api):
    api.fault = lambda call: None if call.path == "/right" else Reply(404)
    wrong = await site.start(one_hook(api, destination='path = "/wrong"'))
    ids = await site.post_many(40)
    await site.settled()
    keys = {call.headers["webhook-id"] for call in api.calls}

    stopped = (await site.cli("replay", "hook", "--json", code=1)).json()
    assert (stopped["replayed"], stopped["states"], len(api.calls)) == (10, {"dead": 10}, 50)

    await wrong.stop()
    await site.start(one_hook(api, destination='path = "/right"'))
    [request, *_] = (await site.cli("replay", "hook", "--dry-run", "--json")).json()["requests"]
    assert (request["method"], request["path"]) == ("POST", "/right")
    assert '"data":{"email":"‹data.email›"}' in request["body"]
    assert len(api.calls) == 50

    assert "Replayed 1 of 1" in (await site.cli("replay", "hook", "--id", ids[0])).out
    assert "Replayed 39 of 39 deliveries: 39 delivered" in (await site.cli("replay", "hook")).out
    assert_each_once(api, ids)
    assert api.writes.keys() == keys


async def test_replaying_unclear_deliveries_takes_their_reason(site, api):
    api.fault = script(Reset())
    await site.start(one_hook(api))
    submission = await site.post({"n": "1"})
    await site.outcome(submission)

    await site.cli("replay", "hook", "--reason", "unclear")

    assert_each_once(api, [submission])


async def test_replaying_suppressed_deliveries_checks_consent_again(site, api):
    misspelt = await site.start(one_hook(api, destination='consent_field = "nwes"'))
    agreed, _ = await site.post({"news": "yes"}), await site.post({"news": "no"})
    assert await site.settled() == {"suppressed": 2}
    await misspelt.stop()
    await site.start(one_hook(api, destination='consent_field = "news"'))

    assert "Replayed 0" in (await site.cli("replay", "hook")).out
    await site.cli("replay", "hook", "--reason", "suppressed")

    assert await site.settled() == {"delivered": 1, "suppressed": 1}
    assert len(writes(api)) == 1
    assert_each_once(api, [agreed])


async def test_cancel_withdraws_dead_deliveries_only_with_its_flag(site, api):
    api.fault = script(Reply(422))
    await site.start(one_hook(api))
    await site.outcome(await site.post({"n": "1"}))

    assert (await site.cli("cancel", "hook", "--all", "--json")).json()["cancelled"] == 0
    assert (await site.cli("cancel", "hook", "--all", "--dead")).out == "Cancelled 1 delivery.\n"
    assert states(await site.status()) == {"cancelled": 1}

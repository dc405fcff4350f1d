"""Replays and resends are stored. They survive pauses and restarts, can be cancelled, and send nothing twice."""

import asyncio
from collections import Counter

import pytest

from forebay.config.load import load
from forebay.ledger.db.paging import STEP
from forebay.ledger.submissions.selection import Selection
from forebay.operations.actions.access import audit_log
from forebay.operations.actions.bulk import bulk_operation, bulk_operations, cancel_bulk, continue_bulk
from forebay.operations.actions.history import dead, reveal
from forebay.operations.actions.privacy import erase
from forebay.operations.actions.replay import replay, resend
from forebay.operations.context import Actor, Context, NotFound, Role
from forebay.rehearsal.simulator import Reply, json_reply
from tests.harness.receiver import assert_each_once, received, writes
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

EVERYTHING = Selection()


async def as_user(site, role=Role.ADMIN, forms=None):
    return Context(load(site.instances[-1].config), await site.ledger(), Actor("tester", role, forms=forms))


async def reaches(context, operation_id, state, timeout=30):
    async def look():
        found = await bulk_operation(context, operation_id)
        return found["state"] == state and found

    return await eventually(look, timeout)


async def rejected(site, api, number):
    api.fault = lambda call: Reply(422)
    ids = [each["id"] for each in (await site.batch(number))["items"]]
    assert await site.settled(200) == {"dead": number}
    api.fault = None
    return ids


@pytest.mark.slow
async def test_a_replay_outlasts_a_pause_and_the_instance_that_began_it(site, api):
    first = await site.start(one_hook(api))
    ids = await rejected(site, api, 25)
    await site.cli("pause", "acme")

    began = await site.cli("replay", "hook", "--timeout", "100ms", code=1)
    assert "Replayed 10 of 25 deliveries: 10 pending. The first batch has not ended yet" in began.out
    assert "A replay to hook has not finished" in (await site.cli("status")).out
    await first.stop()
    await site.start()
    await site.cli("resume", "acme")

    context = await as_user(site)
    [stored] = await bulk_operations(context)
    assert stored["id"] in began.out
    assert (await reaches(context, stored["id"], "finished"))["states"] == {"delivered": 25}
    assert_each_once(api, ids)
    assert await context.ledger.shared.value("select count(*) from bulk_item") == 0
    assert [each["subject"] for each in await audit_log(context, subject=ids[-1])] == ["25 deliveries at hook"]


async def test_a_resend_continues_where_it_stopped_however_it_is_asked_again(site, api):
    await site.start(one_hook(api))
    ids, context = await site.post_many(25), await as_user(site)
    await site.settled()

    async def resend_some(limit, **more):
        return await resend(context, "hook", EVERYTHING, limit=limit, on_progress=lambda _: None, **more)

    first = await resend_some(10)
    assert (first["resent"], first["matched"], first["left"], first["state"]) == (10, 10, 15, "held")
    assert "Left out 10 that an unfinished resend" in (await resend_some(None, dry_run=True)).summary()
    second = await resend_some(10)
    assert (await reaches(context, first["id"], "finished"))["skipped"] == 15
    assert (await resend_some(None, dry_run=True))["matched"] == 5

    with pytest.raises(NotFound):
        await cancel_bulk(await as_user(site, forms=("contact",)), second["id"])
    await asyncio.gather(continue_bulk(context, second["id"]), resend_some(None), return_exceptions=True)
    await eventually(lambda: len(writes(api)) >= 50)
    await reaches(context, second["id"], "finished")
    await site.settled()
    assert received(api) == dict.fromkeys(ids, 2)


async def test_cancelling_leaves_unsent_deliveries_as_they_were(site, api):
    def answer(call):
        return Reply(422) if call.method == "POST" and "bad" in call.json()["data"] else json_reply(200, {"id": "r-1"})

    api.fault = answer
    await site.start(one_hook(api, destination='remote_id = "reply.json.id"\norder_by = "{{ data.n }}"'))
    good = [await site.post({"n": n, "email": f"lead{n}@example.com"}) for n in range(3)]
    for n in range(2):
        await site.post({"bad": "yes", "n": 10 + n})
    context = await as_user(site)
    await site.settled()

    async def snapshot():
        [delivery] = (await reveal(context, good[0]))["deliveries"]
        listed = [(each["key"], each["reason"], each["cause"], each["died_at"]) for each in await dead(context)]
        return [delivery[name] for name in ("key", "state", "finished_at", "result")], listed

    before, calls = await snapshot(), len(writes(api))
    assert before[0][-1]["id"] == "r-1"
    await site.cli("pause", "acme")
    begun = [await send(context, "hook", EVERYTHING, first=0) for send in (replay, resend)]
    assert [each["states"] for each in begun] == [{"pending": 2}, {"pending": 3}]
    await erase(context, "lead2@example.com")
    for each in begun:
        assert "Cancelled: 2 deliveries will not be re" in (await site.cli("bulk", "cancel", each["id"])).out
    await site.cli("resume", "acme")

    assert await site.settled() == {"delivered": 2, "dead": 2, "cancelled": 1}
    assert (await snapshot(), len(writes(api))) == (before, calls)
    trail = {each["action"] for each in await audit_log(context, subject=good[0])}
    assert trail == {"revealed", "resent", "cancelled a resend"}
    await site.cli("bulk", "continue", begun[0]["id"], code=1)
    assert (await site.cli("resend", "hook", "--json")).json()["states"] == {"delivered": 2}


async def test_a_stopped_replay_waits_for_an_operator_and_ends_once_nothing_is_left(site, api):
    await site.start(one_hook(api))
    ids, context = await rejected(site, api, 8), await as_user(site)
    api.fault = lambda call: Reply(422)
    stopped = await replay(context, "hook", EVERYTHING, first=2)
    assert (stopped["state"], stopped["states"], stopped["left"]) == ("stopped", {"dead": 2}, 6)

    await continue_bulk(context, stopped["id"], first=1)
    assert (await reaches(context, stopped["id"], "stopped"))["states"] == {"dead": 3}
    await site.cli("cancel", "hook", "--dead", *(part for each in ids[3:] for part in ("--id", each)))
    assert (await reaches(context, stopped["id"], "finished"))["skipped"] == 5
    assert len(writes(api)) == 11


@pytest.mark.slow
async def test_a_resend_that_a_backup_brings_back_waits_for_an_operator(site, api):
    instance = await site.start(one_hook(api))
    ids, context = await site.post_many(5), await as_user(site)
    await site.settled()
    await site.cli("pause", "acme")
    begun = await resend(context, "hook", EVERYTHING, first=1, timeout_s=0.1)
    backup = await asyncio.to_thread(site.dump)
    await site.cli("resume", "acme")
    await reaches(context, begun["id"], "finished")
    await instance.stop()

    await asyncio.to_thread(site.postgres.restore, site.name, backup)
    await instance.start()
    await site.cli("resume", "acme")

    assert await site.settled() == {"delivered": 4, "dead": 1}
    assert "Stopped: the database was restored" in (await site.cli("bulk", "show", begun["id"])).out
    assert received(api) == dict.fromkeys(ids, 2)


@pytest.mark.slow
async def test_a_large_resend_is_cancelled_in_mid_flight_and_another_survives_a_killed_owner(site, api):
    number = 2 * STEP + 100
    await site.start(
        one_hook(api, destination='verify_path = "/{{ key }}"\nsettle = "1s"', integration='timeout = "2s"')
    )
    for size in (STEP, STEP + 100):
        await site.batch(size)
    await site.settled(200)
    context = await as_user(site)

    await site.cli("pause", "acme")
    begun = await resend(context, "hook", EVERYTHING, first=0)
    await site.cli("resume", "acme")
    await api.wait_until(lambda: len(api.calls) > number + 100)
    await cancel_bulk(context, begun["id"])
    cancelled = await reaches(context, begun["id"], "cancelled")
    assert await site.settled() == {"delivered": number}
    assert 0 < cancelled["withdrawn"] == number - cancelled["states"]["delivered"]
    assert Counter(received(api).values()) == {1: cancelled["withdrawn"], 2: cancelled["queued"]}

    await site.start()
    owner, before = await site.owner(), received(api)
    await site.cli("pause", "acme")
    again = await resend(context, "hook", EVERYTHING, delivered_before=begun["began_at"], timeout_s=0.1)
    owner.process.kill()
    await site.cli("resume", "acme")
    assert (await reaches(context, again["id"], "finished", 200))["states"] == {"delivered": cancelled["withdrawn"]}
    assert received(api) == dict.fromkeys(before, 2)

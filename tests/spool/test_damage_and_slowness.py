"""PostgreSQL is running, but is very slow, has a full disk, or fails for one row."""

import pytest

from tests.harness.database_faults import connected, damaged_row, on_a_small_disk, slow_commits
from tests.harness.load import SteadyLoad
from tests.harness.receiver import assert_each_once, received
from tests.harness.scene import stored_ids
from tests.harness.site import one_hook
from tests.harness.waiting import eventually
from tests.monitoring.test_alerts import Pager

OTHER_FORM = '[forms.other]\ndestinations = ["hook"]\npublic = true'


@pytest.mark.slow
@pytest.mark.timeout(400)
@pytest.mark.parametrize("instances", [1, 2])
async def test_leads_are_delivered_while_every_write_takes_six_seconds(site, api, instances):
    for _ in range(instances):
        await site.start(one_hook(api))
    ids = [await site.post({"n": "before"})]
    await site.settled()

    async with slow_commits(site, 6), connected(site) as connection:
        ids += await site.post_many(20)
        recorded = "select count(*) = 21 from delivery where state = 'delivered'"
        await eventually(lambda: connection.fetchval(recorded), timeout=240, every=0.5)
        ids += await site.post_many(5)

    await stored_ids(site, ids)
    assert await site.settled() == {"delivered": 26}
    assert_each_once(api, ids)


@pytest.mark.system
async def test_a_disk_that_is_really_full_fires_one_alert_and_loses_no_post(site, api, stack):
    pager = await stack.enter_async_context(Pager())
    instance = await site.start(one_hook(api) + pager.settings())
    async with on_a_small_disk(site) as set_full:
        ids = await site.post_many(50)
        await site.settled()
        set_full(True)
        ids += await site.post_many(300)
        await pager.wait_for("firing", "database_away")
        async with SteadyLoad(site, per_second=1) as load:
            await load.more(10)
        assert not instance.events("no longer spooling posts")

        set_full(False)
        await pager.wait_for("resolved", "database_away")
        await stored_ids(site, ids + load.ids)
        assert await site.settled() == {"delivered": len(ids + load.ids)}
        assert_each_once(api, ids + load.ids)
        pager.assert_fired_and_cleared_once("database_away")


async def test_a_post_that_cannot_be_stored_is_kept_and_the_others_are_stored_directly(site, api):
    instance = await site.start(one_hook(api) + OTHER_FORM)
    async with damaged_row(site, "submission", "new.form = 'other'", "insert"):
        kept, others = await site.post({"n": "kept"}, form="other"), await site.post_many(20)
        await site.until(lambda status: sum(status["spool"]["kept"].values()) == 1)
        assert await site.settled() == {"delivered": 20}
        assert not instance.events("spooling posts")

    await instance.stop()
    await instance.start()
    await stored_ids(site, [kept])
    await site.settled()
    assert_each_once(api, [kept, *others])


@pytest.mark.slow
async def test_damaged_deliveries_are_reported_and_skipped_and_continue_once_repaired(site, api):
    await site.start(one_hook(api, integration="concurrency = 1"))
    await site.cli("pause", "acme")
    items = [{"data": {"n": n}, "delay": "1h"} for n in range(200)]
    ids = [item["id"] for item in (await site.batch(items))["items"]]
    unpublishable, unclaimable, unrecordable, unreadable = damaged = [ids[n] for n in (3, 50, 51, 120)]

    async with connected(site) as connection:
        # A stored value whose pieces are missing is a real kind of damage, and PostgreSQL then cannot read it.
        payload = await connection.fetchval("select payload from submission where id = $1", unreadable)
        await connection.execute("update submission set payload = $2 where id = $1", unreadable, payload * 200)
        pieces = await connection.fetchval(
            "select reltoastrelid::regclass::text from pg_class where oid = 'submission'::regclass"
        )
        kind = f"update pg_class set relkind = '{{}}' where oid = '{pieces}'::regclass"
        for statement in (kind.format("r"), f"delete from {pieces}", kind.format("t")):
            await connection.execute(statement)

        async with (
            damaged_row(site, "delivery", f"old.submission_id = '{unpublishable}' and new.published"),
            damaged_row(site, "delivery", f"old.submission_id = '{unclaimable}' and old.published"),
            damaged_row(site, "delivery", f"old.submission_id = '{unrecordable}' and old.state = 'sending'"),
        ):
            await connection.execute("update delivery set due_at = now(), queued_at = now()")
            await site.cli("resume", "acme")
            await site.until(lambda status: status["destinations"]["hook"]["delivered"] == 196)
            assert received(api).keys() == set(ids) - {unpublishable, unclaimable, unreadable}
            keys = {(await site.delivery(each))["key"] for each in damaged if each != unreadable}
            errors = (await site.status())["damaged_deliveries"]
            assert len(errors) == 4 and keys < errors.keys()

            # They are tried again after a while, and still hold up nothing.
            await eventually(lambda: len(site.instances[0].events("a delivery is damaged, and is skipped")) >= 7, 60)
            ids.append(await site.post({"n": "later"}))
            await site.outcome(ids[-1])
        await connection.execute("vacuum submission")
        await connection.execute("update submission set payload = $2 where id = $1", unreadable, payload)

    assert await site.settled() == {"delivered": 201}
    assert_each_once(api, ids)
    assert not (await site.status())["damaged_deliveries"]

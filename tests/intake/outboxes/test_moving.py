import asyncio
import json
import os
import signal

import pytest

from forebay.config.load import load
from forebay.model.errors import ConfigError
from forebay.operations.status.findings import current_findings
from scripts.servers.pgbouncer import PgBouncer
from tests.harness.proxy import Proxy
from tests.harness.receiver import writes
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

INSERT = "insert into forebay_outbox (form, data) values ($1, $2)"


async def until_outbox(site, holds):
    report = await site.until(lambda report: "app" in report["outboxes"] and holds(report["outboxes"]["app"]))
    return report["outboxes"]["app"]


async def alerts(site):
    found = await current_findings(load(site.instances[-1].config), await site.ledger())
    return [each.text for each in found if each.alert == "outbox_stuck"]


async def test_a_rollback_sends_nothing_and_a_late_commit_is_not_skipped(app, api):
    await app.create_table()
    await app.start_forebay()
    late, undone = await app.connect(), await app.connect()
    for connection, n in ((late, 1), (undone, 2)):
        await connection.execute("begin")
        await app.insert(n, connection=connection)
    await app.insert(3)
    await app.assert_delivered([3])

    await undone.execute("rollback")
    await late.execute("commit")
    await app.database.execute(INSERT, "contact", '{"n": 4, "price": 1.10}')
    await app.assert_delivered([1, 3, 4])
    assert sum(b'"price":1.10' in call.body for call in writes(api)) == 1


async def test_two_instances_move_each_row_once(app):
    await app.create_table()
    await app.start_forebay()
    await app.start_forebay()

    async def commit_some(numbers):
        connection = await app.connect()
        for n in numbers:
            await app.insert(n, connection=connection)

    await asyncio.gather(app.insert(*range(600)), *(commit_some(range(600 + n, 1000, 4)) for n in range(4)))
    await app.assert_delivered(range(1000))


async def stored_but_not_deleted(app, site):
    """An instance whose delete waits for a lock that lets rows be read and locked, and that lock's holder."""
    await app.create_table()
    await app.insert(*range(5))
    holder = await app.connect()
    await holder.execute("begin; lock forebay_outbox in share mode")
    instance = await app.start_forebay()
    await site.until(lambda report: report["destinations"]["hook"]["delivered"] == 5)
    return instance, holder


async def test_a_kill_between_store_and_delete_doubles_nothing(app, site):
    instance, holder = await stored_but_not_deleted(app, site)
    instance.process.kill()
    await holder.execute("commit")
    assert await app.rows() == 5

    await app.start_forebay()
    await app.assert_delivered(range(5))


@pytest.mark.slow
async def test_another_instance_carries_on_for_a_frozen_one(app, site):
    instance, holder = await stored_but_not_deleted(app, site)
    os.kill(instance.process.pid, signal.SIGSTOP)
    await holder.execute("commit")
    await app.insert(5)

    await app.start_forebay()
    await app.assert_delivered(range(6))


async def test_a_row_that_changes_between_store_and_delete_is_kept_and_shown(app, site):
    _, holder = await stored_but_not_deleted(app, site)
    await holder.execute("""update forebay_outbox set data = '{"n": 9}' where id = 2; commit""")

    assert (await until_outbox(site, lambda outbox: outbox["set_aside"]))["first"]["id"] == "2"
    await app.assert_delivered(range(5), left=1)


@pytest.mark.system
async def test_a_transaction_pooler_may_stand_in_between(app, site, stack, tmp_path):
    pooler = stack.enter_context(PgBouncer(tmp_path / "pooler", site.postgres, "transaction"))
    await app.create_table()
    for _ in range(2):
        await app.start_forebay(app.behind(pooler))
    await app.insert(*range(500))
    await app.assert_delivered(range(500))


async def test_bad_rows_are_set_aside_and_shown_and_block_nothing(app, site):
    await app.create_table()
    secret = "ada@example.com"
    bad = [
        ("contakt", {"n": 1}),
        (secret, {"n": 2}),
        ("welcome", {"name": secret}),
        ("contact", [secret]),
        ("contact", {}),
        ("contact", {"text": "x" * 300_000}),
        ("contact", {"text": "x" * 600_000}),
        *[("contact", None)] * 293,  # more than are taken at once
    ]
    await app.database.executemany(INSERT, [(form, json.dumps(data)) for form, data in bad])
    await app.insert(0)
    instance = await app.start_forebay()
    await app.assert_delivered([0], left=300)

    await until_outbox(site, lambda outbox: outbox["set_aside"] == 300)
    sentence = 'The outbox app has 300 rows set aside. Row 1: There is no such form; did you mean "contact"?'
    assert sentence in (await site.cli("status")).out
    assert await alerts(site) == [sentence]
    assert [each["row"] for each in instance.events("outbox row set aside")] == [str(n + 1) for n in range(300)]
    assert secret not in instance.log()

    await app.database.execute("update forebay_outbox set form = 'contact' where id = 1")
    await app.assert_delivered([0, 1], left=299)
    await app.database.execute("delete from forebay_outbox")
    await until_outbox(site, lambda outbox: not outbox["set_aside"])
    assert await alerts(site) == []


@pytest.mark.slow
async def test_the_applications_database_going_away_stops_only_its_outbox(app, site, stack):
    await app.create_table()
    proxy = await stack.enter_async_context(Proxy(site.postgres))
    proxy.refusing = True
    instance = await app.start_forebay(app.behind(proxy))
    for n in range(2):  # from the start, and then while connected
        proxy.refusing = True
        proxy.cut()
        await app.insert(n)
        await until_outbox(site, lambda outbox: outbox["fault"])
        assert "cannot be used" in (await alerts(site))[0]
        assert (await site.outcome(await site.post({"n": "live"})))["state"] == "delivered"
        assert await app.rows() == 1

        proxy.refusing = False
        await until_outbox(site, lambda outbox: not outbox["fault"])
    await app.assert_delivered([0, 1, "live", "live"])
    assert len(instance.events("outbox available again")) == 2


async def test_rows_wait_while_the_ledger_is_away(app, site, api, stack):
    await app.create_table()
    proxy = await stack.enter_async_context(Proxy(site.postgres))
    await site.start(one_hook(api) + f'[outboxes.app]\nurl = "{app.url}"', database=f'url = "{proxy.url}"')
    proxy.refusing = True
    proxy.cut()
    await app.insert(1, 2)
    has_looked_again = """
        select from pg_stat_activity where datname = current_database() and application_name = 'forebay outbox'
            and state_change > (select max(created_at) from forebay_outbox) + interval '1 second'
    """
    await eventually(lambda: app.database.fetch(has_looked_again))
    assert await app.rows() == 2

    proxy.refusing = False
    await app.assert_delivered([1, 2])


async def test_a_table_that_is_made_again_may_use_its_ids_again(app):
    await app.create_table()
    await app.start_forebay()
    for times in (1, 2):
        await app.insert(7)
        await app.assert_delivered([7] * times)
        await app.database.execute("truncate forebay_outbox restart identity")


async def test_a_table_of_three_columns_needs_a_primary_key_and_keeps_a_reused_id_aside(app, site):
    await app.start_forebay()
    await until_outbox(site, lambda outbox: "does not exist" in (outbox["fault"] or ""))
    await app.database.execute("create table forebay_outbox (id uuid default md5('')::uuid, form text, data jsonb)")
    await app.insert(1)
    await until_outbox(site, lambda outbox: "primary key" in (outbox["fault"] or ""))
    await app.database.execute("alter table forebay_outbox add primary key (id)")
    await app.assert_delivered([1])

    await app.insert(2)
    outbox = await until_outbox(site, lambda outbox: outbox["set_aside"])
    assert "used before" in outbox["first"]["cause"]
    await app.assert_delivered([1], left=1)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [('url = "mysql://localhost/app"', "postgresql://"), ('url = "postgresql:///app"\ntable = "a; b"', "a name such")],
)
async def test_a_wrong_setting_is_named(site, settings, problem):
    with pytest.raises(ConfigError, match=rf"outboxes\.app\..*{problem}"):
        load(site.prepare(f"[outboxes.app]\n{settings}").config)

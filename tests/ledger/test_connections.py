"""Forebay's connections to PostgreSQL: under a lock, and through a pooler."""

import asyncio
import time

import asyncpg
import pytest

from scripts.servers import PgBouncer
from tests.harness.load import SteadyLoad
from tests.harness.receiver import assert_each_once
from tests.harness.scene import stored_ids
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

DOCUMENTED_CONNECTIONS = 11
BACKENDS = """
    select pid, state = 'active' as is_active, date_part('epoch', now() - query_start) as age_s
    from pg_stat_activity where application_name = $1
"""


async def connect(stack, url, **options):
    connection = await asyncpg.connect(url, **options)
    stack.callback(connection.terminate)
    return connection


@pytest.mark.timeout(240)
@pytest.mark.parametrize("length_s", [12, pytest.param(100, marks=pytest.mark.slow)])
async def test_a_share_lock_on_delivery(site, api, stack, length_s):
    await site.start(one_hook(api))
    locker, watcher = [await connect(stack, site.postgres.url) for _ in range(2)]
    most, oldest_s, seen = 0, 0, set()

    async with SteadyLoad(site, per_second=10) as load:
        await api.wait_until(lambda: len(api.calls) > 5)
        await locker.execute(f"begin; lock table {site.name}.delivery in share mode")
        ends_at = time.monotonic() + length_s
        while time.monotonic() < ends_at:
            backends = await watcher.fetch(BACKENDS, "forebay")
            most = max(most, len(backends))
            oldest_s = max([oldest_s, *(each["age_s"] for each in backends if each["is_active"])])
            seen |= {each["pid"] for each in backends}
            await asyncio.sleep(0.05)
        await locker.execute("rollback")

    print(f"\nat most {most} connections, {len(seen)} in all; the longest statement waited {oldest_s:.1f} s")
    assert most <= DOCUMENTED_CONNECTIONS
    assert len(seen) <= DOCUMENTED_CONNECTIONS, "no connection was replaced"
    assert oldest_s < 32
    assert set(load.replies) == {202}
    await stored_ids(site, load.ids)
    assert await site.settled() == {"delivered": len(load.ids)}
    assert_each_once(api, load.ids)


async def test_a_killed_daemons_statements_do_not_go_on_waiting(site, api, stack):
    instance = await site.start(one_hook(api))
    locker, watcher = [await connect(stack, site.postgres.url) for _ in range(2)]
    await locker.execute(f"begin; lock table {site.name}.delivery in share mode")
    await eventually(lambda: watcher.fetch(f"{BACKENDS} and wait_event_type = 'Lock'", "forebay"))

    instance.process.kill()

    async def all_gone():
        return not await watcher.fetch(BACKENDS, "forebay")

    await eventually(all_gone, timeout=10)


@pytest.mark.system
async def test_a_pooler_in_transaction_mode_is_refused_before_anything_leaks(site, api, stack, tmp_path):
    pooler = stack.enter_context(PgBouncer(tmp_path / "pooler", site.postgres, "transaction"))
    site.prepare(one_hook(api), database=f'url = "{pooler.url}"')

    for command in ("serve", "status"):
        assert "pooler in transaction mode" in (await site.cli(command, code=2)).err
    assert "pool_mode = session" in (await site.cli("check", "--live", code=1)).out

    # Open transactions take a session each, so these see every one that Forebay can have touched.
    for client in [await connect(stack, pooler.url, statement_cache_size=0) for _ in range(10)]:
        await client.execute("begin")
        changed = await client.fetch("select name from pg_settings where source = 'session'")
        assert {name for (name,) in changed} <= {"client_encoding"}, "which the pooler itself sets for each client"
        assert await client.fetchval("show application_name") != "forebay"
        assert not await client.fetch("select from pg_prepared_statements")


@pytest.mark.system
async def test_a_pooler_in_session_mode_works(site, api, stack, tmp_path):
    pooler = stack.enter_context(PgBouncer(tmp_path / "pooler", site.postgres, "session"))
    await site.start(one_hook(api), database=f'url = "{pooler.url}"')
    ids = await site.post_many(100)
    await site.settled()
    assert_each_once(api, ids)

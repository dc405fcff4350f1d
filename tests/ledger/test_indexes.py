"""The hot statements use their indexes, so their cost does not grow with the backlog or the history.

A real daemon works on a large store, with its own statements and session settings. PostgreSQL counts
the rows that it reads, and the whole run must read fewer than a single scan of a table would.
"""

import asyncpg
import pytest

from tests.connectors.vendors import form, simulate
from tests.harness.site import BEARER
from tests.harness.waiting import eventually

ROWS = 50_000  # of history, and again of deliveries that wait for a retry
DUE = 8_000  # a backlog for the relay to publish, at a paused integration
TABLES = ("submission", "delivery", "attempt", "contact", "opt_out")

FILL = f"""
    create temporary table made as
        select n, gen_random_uuid() as id, sha256(int4send(n)) as hash from generate_series(1, {ROWS}) as n order by 2;
    insert into submission (id, form, person, key_hash, data_hash, payload)
        select id, 'contact', hash, hash, hash, hash from made;
    insert into delivery (key, submission_id, destination, state, lane, first_due_at, due_at, finished_at)
        select id, id, 'hubspot', 'delivered', 'live', now(), now(), now() from made;
    insert into delivery (key, submission_id, destination, lane, attempts, first_due_at, due_at, queued_at)
        select gen_random_uuid(), id, 'hook', 'retry', 1, now(), now() + '1 hour', now() + '1 hour' from made;
    insert into delivery (key, submission_id, destination, lane, first_due_at, due_at, queued_at)
        select gen_random_uuid(), id, 'held', 'bulk', now(), now(), now() + n * interval '1 microsecond'
        from made where n <= {DUE};
    insert into attempt (key, claim, outcome) select id, n, 'done' from made;
    insert into contact (person, scope, stamp, sealed) select hash, 'hubspot', n, hash from made;
    insert into opt_out (person, synced) select hash, true from made;
"""
ANALYZE = f"analyze {', '.join(TABLES)}"

# Each turns a finished delivery into work for one of the sweeper's queries.
FOR_THE_SWEEPER = {
    "an expired claim": "state = 'sending', claim = 1, claimed_until = now()",
    "past max_age": "state = 'pending', queued_at = now() + '1 hour', first_due_at = now() - interval '8 days'",
    "a lost message": "state = 'pending', published = true, queued_at = now() - interval '1 hour'",
}

ROWS_READ = """
    select relname, seq_tup_read + idx_tup_fetch from pg_stat_user_tables where schemaname = $1 and relname = any ($2)
"""
ALL_PUBLISHED = f"""
    select published from delivery where submission_id = (select id from made where n = {DUE}) and destination = 'held'
"""
DISCONNECTED = "select count(*) = 0 from pg_stat_activity where application_name = 'forebay'"


def tables(api, hubspot):
    return f"""
        {form("hook", "hubspot")}
        [integrations.acme]
        type = "http"
        base_url = "{api.url}"
        [destinations.hook]
        integration = "acme"
        purpose = "marketing"
        [integrations.paused]
        type = "http"
        base_url = "{api.url}"
        [destinations.held]
        integration = "paused"
        {hubspot.tables()}
    """


async def work(site, name):
    """Posts with keys, their repeats, a batch, returning people and an opt-out. Returns the submissions' ids."""
    leads = [{"email": f"{name}{n % 5}@example.com", "source": name, "_id": f"{name}{n}"} for n in range(10)]
    ids = [await site.post(lead) for lead in leads * 2][: len(leads)]
    batch = await site.batch([{"id": f"row-{name}{n}", "data": {"email": f"{name}{n}@example.org"}} for n in range(10)])
    ids += [item["id"] for item in batch["items"]]
    for submission in ids:
        for destination in ("hook", "hubspot"):
            assert (await site.outcome(submission, destination))["state"] == "delivered"
    async with site.http.post(f"{site.url}/v1/opt-outs", json={"email": leads[0]["email"]}, headers=BEARER) as reply:
        assert reply.status == 202
    return ids


@pytest.mark.slow
@pytest.mark.parametrize("statistics", ["none", "from before the spike", "current"])
async def test_the_daemon_reads_neither_its_history_nor_its_backlog(site, stack, api, statistics):
    hubspot = await simulate(stack, "hubspot")
    instance = await site.start(tables(api, hubspot))
    await site.cli("pause", "paused")
    database = await asyncpg.connect(site.postgres.url, server_settings={"search_path": site.name})
    stack.push_async_callback(database.close)
    # A vacuum would make the daemon plan its statements again, and would hide index-only scans from the count.
    for table in TABLES:
        await database.execute(f"alter table {table} set (autovacuum_enabled = false)")
    earlier = await work(site, "early")

    if statistics == "from before the spike":
        await database.execute(ANALYZE)
        await work(site, "quiet")  # the daemon plans its statements for a store with no backlog
    await database.execute(FILL + (ANALYZE if statistics == "current" else ""))
    swept = earlier[-len(FOR_THE_SWEEPER) :]
    for submission, change in zip(swept, FOR_THE_SWEEPER.values(), strict=True):
        reopen = f"update delivery set finished_at = null, {change} where submission_id = $1 and destination = 'hook'"
        await database.execute(reopen, submission)
    await work(site, "late")
    await eventually(lambda: hubspot.api.opted_out("late0@example.com"))
    assert [(await site.outcome(each))["reason"] for each in swept] == ["unclear", "expired", None]
    await eventually(lambda: database.fetchval(ALL_PUBLISHED), every=0.5)

    await instance.stop()
    await eventually(lambda: database.fetchval(DISCONNECTED))  # a connection reports its last counts as it ends
    read = dict(await database.fetch(ROWS_READ, site.name, TABLES))
    assert DUE < max(read.values()) < ROWS, read

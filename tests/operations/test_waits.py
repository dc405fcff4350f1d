"""What deliveries wait for, as `status`, `show`, the API, the console and the metrics report it."""

import re
from datetime import UTC, datetime, timedelta

import asyncpg
import pytest

from forebay.config.load import load
from forebay.ledger.queue.trials import Trials
from forebay.ledger.reports.waits import fold_counters
from forebay.operations.runbook import runbook
from forebay.operations.status.findings import current_findings
from forebay.rehearsal.simulator import Hang, Reply
from tests.harness.editing import reload
from tests.harness.site import ADMIN_TOKEN, one_hook, states
from tests.harness.waiting import eventually

TENANT = "a-tenant-that-viewers-must-not-see"


def hours(first, last):
    """A period that starts and ends this many hours from now."""
    now = datetime.now(UTC)
    return f'hours = "{now + timedelta(hours=first):%H:%M}-{now + timedelta(hours=last):%H:%M}"'


def every_wait(api, closed):
    """A destination and a form for each way to wait. `first` rejects every delivery, and `order` never answers."""
    settings = {
        "order": 'order_by = "{{ data.tenant }}"',
        "partition": 'partition_by = "{{ data.tenant }}"\npartition_rate = "1/min"',
        "first": "",
        "after": 'after = "first"',
        "delay": 'delay = "1h"\ntarget = "100ms"',
        "hours": f'{closed}\ntarget = "100ms"',
        "setting": 'when = "data.staff | int > 5"',
    }
    api.fault = lambda call: {"/first": Reply(400), "/order": Hang()}.get(call.route)
    tables = [f'[integrations.acme]\ntype = "http"\nbase_url = "{api.url}"\ntimeout = "5m"']
    for name, lines in settings.items():
        tables.append(f'[destinations.{name}]\nintegration = "acme"\npath = "/{name}"\n{lines}')
        tables.append(f"[forms.{name}]\npublic = true\ndestinations = {['first', name] if name == 'after' else [name]}")
    return "\n".join(tables)


def waiting(status):
    return {name: each["waiting_for"] for name, each in status["destinations"].items() if each["waiting_for"]}


async def test_every_wait_is_named_and_counted(site, api):
    instance = await site.start(every_wait(api, closed := hours(2, 3)))
    last = {}
    for name in ("order", "partition", "after", "delay", "hours", "setting"):
        for n in range(3):
            last[name] = await site.post({"tenant": TENANT, "staff": "plenty", "n": str(n)}, form=name)
            if (name, n) == ("partition", 0):  # a partition keeps no order, so a later lead could take this turn
                await site.outcome(last[name], name)
    last["first"] = (await site.batch([{"data": {"n": 1}, "delay": "1d"}], form="first"))["items"][0]["id"]

    expected = {"order": {"order": 2}, "partition": {"partition": 2}, "after": {"after": 3}, "first": {"time": 1}}
    expected |= {"delay": {"time": 3}, "hours": {"hours": 3}, "setting": {"setting": 3}}
    status = await site.until(lambda now: waiting(now) == expected and now["destinations"]["after"]["blocked"] == 3)
    opens_at = status["destinations"]["hours"]["opens_at"]
    assert opens_at - datetime.now(UTC) == pytest.approx(timedelta(hours=2), abs=timedelta(minutes=2))
    texts = {
        "order": "waiting for an earlier delivery with the same order_by value",
        "partition": "waiting for its partition's turn",
        "after": "waiting for first, which is dead",
        "first": f"waiting until {datetime.now(UTC) + timedelta(days=1):%Y-}",
        "delay": "Z; delay has a delay of 1h",
        "hours": f"waiting for the hours of hours, which begin at {opens_at:%Y-%m-%d %H:%M:%S}Z",
        "setting": "when: data.staff is not a number",
    }
    for name, text in texts.items():
        assert text in str((await site.delivery(last[name], name))["waiting_for"]), name
    assert texts["partition"] in (await site.cli("show", last["partition"])).out

    [busiest] = status["destinations"]["partition"]["partitions"]
    printed = (await site.cli("status")).out
    assert "Waiting at partition: 2 for a partition's turn." in printed
    assert f"Waiting at hours: 3 for its hours, which begin at {opens_at:%Y-%m-%d %H:%M}" in printed
    assert busiest["submission"] in printed
    assert TENANT not in printed + str(status)
    assert TENANT in (await site.cli("show", busiest["submission"], "--reveal")).out
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    async with site.http.get(f"{instance.admin_url}/metrics", headers=headers) as reply:
        assert 'forebay_oldest_age_seconds{destination="hours",lane="live"} 0.0' in await reply.text()

    findings = await current_findings(config := load(instance.config), await site.ledger())
    assert re.search(r"(?m)^hours .* opens in .* outside its hours$", printed)
    assert not {"delay", "hours"} & {each.subject for each in findings}
    book = runbook(config, instance.config)
    assert book["destinations.hours"]["hours"] == closed.split('"')[1] + ", in UTC"
    assert (book["destinations.delay"]["delay"], book["destinations.partition"]["partition rate"]) == ("1h", "1/m")


async def test_only_open_time_counts_toward_the_target_also_for_a_follower(site, api):
    api.fault = lambda call: Hang()
    tables = one_hook(api, destination=hours(-1, 1)).replace('["hook"]', '["hook", "next"]')
    await site.start(tables + '[destinations.next]\nintegration = "acme"\nafter = "hook"')
    await site.cli("pause", "acme")
    await site.post({"n": "1"})
    await site.until(lambda status: waiting(status) == {"next": {"after": 1}})
    await (await site.ledger()).shared.fetch("update delivery set first_due_at = now() - interval '10 hours'")

    ages = [each["oldest_age_s"] for each in (await site.status())["destinations"].values()]
    assert ages == pytest.approx([3600, 3600], abs=120)


@pytest.mark.slow
async def test_a_delivery_joins_the_backlog_when_it_falls_due_and_the_counters_return_to_zero(site, api):
    rule = 'delay = "3s"\npartition_by = "{{ data.n }}"'
    instance = await site.start(one_hook(api, destination=rule))
    await site.cli("pause", "acme")
    await site.batch(20)
    later = await site.batch([{"data": {"n": 0}, "delay": "1d"}])
    hook = (await site.status())["destinations"]["hook"]
    assert (hook["scheduled"], hook["backlog"], hook["lanes"]["bulk"]["depth"]) == (21, 0, 0)

    hook = (await site.until(lambda now: now["destinations"]["hook"]["backlog"]))["destinations"]["hook"]
    assert (hook["scheduled"], hook["backlog"], hook["lanes"]["bulk"]["depth"]) == (1, 20, 20)
    await reload(instance, {rule: 'order_by = "{{ data.n }}"'})
    await site.cli("cancel", "hook", "--batch", later["batch_id"])
    await site.cli("resume", "acme")
    assert await site.settled() == {"delivered": 20, "cancelled": 1}
    database = (await site.ledger()).shared
    await eventually(lambda: database.value("select count(*) = 0 from waiting_total"))


async def test_the_largest_partition_bounds_the_time_to_clear(site, api):
    await site.start(one_hook(api, destination='partition_by = "{{ data.tenant }}"\npartition_rate = "2/s"'))
    tenants = ["large"] * 1000 + [f"t{n}" for n in range(20) for _ in range(50)]
    await site.batch([{"data": {"tenant": each}} for each in tenants])

    status = await site.until(
        lambda now: states(now).get("delivered", 0) > 100 and now["destinations"]["hook"]["eta_s"]
    )
    hook = status["destinations"]["hook"]
    assert hook["backlog"] / hook["service_per_s"] < 250
    assert hook["eta_s"] == pytest.approx(1000 / 2, rel=0.05)
    assert "at its partitions' limits" in (await site.cli("status")).out
    assert [each["waiting"] > 900 for each in hook["partitions"]] == [True, False, False, False, False]


BLOCKED = 100_000
# Each delivery has its own due time or its own partition, which is the worst case for the counters.
FILL = f"""
    create temporary table made as select n, gen_random_uuid() as id from generate_series(1, {BLOCKED}) as n;
    alter table delivery disable trigger wake_for_created;
    insert into delivery (key, submission_id, destination, state, reason, lane, first_due_at, due_at, finished_at)
        select gen_random_uuid(), id, 'first', 'dead', 'rejected', 'bulk', now(), now(), now() from made;
    insert into delivery (
        key, submission_id, destination, lane, gate, first_due_at, due_at, queued_at, order_key, partition_key,
        waiting_for
    )
    select gen_random_uuid(), id, name, 'bulk', gate::gate, due, due, due, case when name = 'order' then 'a'::bytea end,
        case when name = 'partition' then int4send(n) end, case when name = 'setting' then 'set this' end
    from made, (
        values ('order', 'order'), ('partition', 'partition'), ('after', 'after'), ('setting', 'setting'),
            ('delay', null), ('hours', null)
    ) as kinds (name, gate), lateral (
        select now() + case when name = 'delay' then 3600 + n else 0 end * interval '1 second' as due
    ) as times
"""
ROWS_READ = """
    select sum(pg_stat_get_xact_tuples_returned(oid))::bigint
    from pg_class where relnamespace = current_schema()::regnamespace
"""


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_reports_and_trials_read_a_few_rows_however_many_deliveries_wait(site, stack, api):
    instance = await site.start(every_wait(api, hours(2, 3)))
    await site.owner()
    await instance.stop()
    ledger, config = await site.ledger(), load(instance.config)
    await site.status()
    database = await asyncpg.connect(site.postgres.url, server_settings={"search_path": site.name})
    stack.push_async_callback(database.close)
    await database.execute(FILL)
    await fold_counters(ledger)
    await database.execute("vacuum waiting_change")

    status = await site.status()
    assert waiting(status) == {
        name: {name.replace("delay", "time"): BLOCKED} for name in config.destinations if name != "first"
    }
    assert status["destinations"]["after"]["blocked"] == BLOCKED
    assert status["destinations"]["setting"]["needs_setting"] == {"set this": BLOCKED}

    async with ledger.transaction() as counted:  # PostgreSQL counts the rows that a transaction reads
        before = await counted.shared.value(ROWS_READ)
        await current_findings(config, counted)
        await fold_counters(counted)
        gated = ["order", "partition", "after", "setting", "delay"]
        assert await Trials(counted).pick(gated, new_within_s=1, position=0.5, avoid=[]) is None
        read = await counted.shared.value(ROWS_READ) - before
    print(f"{read} rows read")
    assert 0 < read < 5000

"""Rows reach an ordered destination in order of `created_at` and then `id`."""

import pytest

from tests.harness.site import one_hook
from tests.harness.waiting import eventually

UUID_TABLE = "create table forebay_outbox (id uuid primary key default gen_random_uuid(), form text, data jsonb {})"
ROWS = """
    insert into forebay_outbox (form, data)
    select 'contact', jsonb_build_object('n', n, 'who', n % 10) from generate_series($1::int, $2) as n
"""


def tables(app, api):
    return (
        one_hook(api, destination='order_by = "{{ data.who }}"') + f'[outboxes.app]\nurl = "{app.url}"\npoll = "10ms"'
    )


@pytest.mark.slow
async def test_two_instances_keep_the_order_of_rows_with_random_ids(app, site, api):
    await app.database.execute(UUID_TABLE.format(", created_at timestamptz default clock_timestamp()"))
    await app.database.execute("create index on forebay_outbox (created_at, id)")
    await site.start(tables(app, api))
    await site.start()
    await app.database.execute(ROWS, 0, 449)
    for n in range(450, 750, 3):
        await app.database.execute(ROWS, n, n + 2)

    arrived = await app.delivered()
    for who in range(10):
        assert [each["n"] for each in arrived if each["who"] == who] == list(range(who, 750, 10))


@pytest.mark.slow
async def test_a_check_says_what_the_table_lacks_for_order(app, site, api):
    await app.database.execute(UUID_TABLE.format(""))
    instance = await site.start(tables(app, api))
    assert "add the column created_at" in (await site.cli("check", "--live", code=1)).out

    await app.database.execute("alter table forebay_outbox add created_at timestamptz")
    index = 'create index on "forebay_outbox" (created_at, id)'
    assert index in (await site.cli("check", "--live")).out
    await eventually(lambda: any(index in e["advice"] for e in instance.events("outbox needs a change to keep order")))

    await app.database.execute(index)
    assert "created_at" not in (await site.cli("check", "--live")).out

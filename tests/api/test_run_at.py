"""Times to run at, from every way in."""

import asyncio
import time
from datetime import UTC, datetime, timedelta, timezone

import pytest

from forebay.client import AsyncClient, Client, Item, Refused
from tests.harness.database_faults import connected, locked
from tests.harness.receiver import writes
from tests.harness.site import API_TOKEN, BEARER, one_hook
from tests.harness.waiting import eventually

INSERT = "insert into forebay_outbox (form, data, run_at) values ('contact', jsonb_build_object('n', $1::text), $2)"


def ahead(**how_far):
    return datetime.now(timezone(timedelta(hours=-7))) + timedelta(**how_far)


def arrivals(api):
    """When each lead reached the receiver, by the wall clock."""
    offset = time.time() - time.monotonic()
    return {call.json()["data"]["n"]: datetime.fromtimestamp(call.at + offset, UTC) for call in writes(api)}


@pytest.mark.slow
async def test_each_way_in_waits_for_its_time_and_a_year_ahead_costs_nothing(app, site, api):
    await app.create_table()
    await app.start_forebay(settings='[retention]\nended = "1s"')
    client, blocking = AsyncClient(site.url, API_TOKEN), Client(site.url, API_TOKEN)
    far_ids = []
    for when, run_at in (("far", ahead(days=365)), ("past", ahead(days=-30)), ("soon", soon := ahead(seconds=4))):
        post = await client.submit("contact", {"n": f"{when} post"}, run_at=run_at)
        [item] = await asyncio.to_thread(blocking.send, "contact", [Item({"n": f"{when} item"}, run_at=run_at)])
        await app.database.execute(INSERT, f"{when} row", run_at)
        far_ids += [post.id, item.id] if when == "far" else []

    await eventually(lambda: len(writes(api)) == 6)
    for name, at in arrivals(api).items():
        assert at < soon if name.startswith("past") else soon <= at < soon + timedelta(seconds=3), name

    async with connected(site) as connection:
        versions = "select xmin::text, published, state::text from delivery where due_at > now() + interval '364 days'"
        before = await connection.fetch(versions)

        async def only_the_far_ones_are_kept():
            return await connection.fetchval("select count(*) from submission") == 3

        await eventually(only_the_far_ones_are_kept)
        assert await connection.fetch(versions) == before
    assert [tuple(row)[1:] for row in before] == [(False, "pending")] * 3
    assert [(await site.delivery(each))["state"] for each in far_ids] == ["pending"] * 2
    assert await app.rows() == 0


async def test_a_bad_time_is_refused_with_the_reason(app, site, api):
    await app.create_table()
    await app.start_forebay()
    client = AsyncClient(site.url, API_TOKEN)
    refusals = {
        ahead(days=367): "more than 366d ahead (limits.delay)",
        "9999-12-31T23:59:59-23:00": "limits.delay",
        ahead(days=1).replace(tzinfo=None): "UTC offset",
        "2030-01-31": "UTC offset",
        "2030-02-30T09:00Z": "UTC offset",
        "tomorrow": "UTC offset",
        "": "UTC offset",
    }
    for run_at, reason in refusals.items():
        with pytest.raises(Refused) as refused:
            await client.submit("contact", {"n": 1}, run_at=run_at)
        [item] = await client.send("contact", [Item({"n": 1}, run_at=run_at)])
        assert reason in refused.value.message
        assert reason in item.error
    with pytest.raises(Refused, match="needs a token"):
        await AsyncClient(site.url).submit("contact", {"n": 1}, run_at=ahead(hours=1))
    items = [Item({"n": 1}, delay="1h", run_at=ahead(hours=1)), Item({"n": 1}, run_at=1_900_000_000)]
    both, number = await client.send("contact", items)
    assert "not both" in both.error
    assert "UTC offset" in number.error

    await app.database.execute(INSERT, "late", ahead(days=400))
    report = await site.until(lambda report: report["outboxes"]["app"]["set_aside"])
    assert "limits.delay" in report["outboxes"]["app"]["first"]["cause"]
    assert await site.settled() == {}


@pytest.mark.slow
async def test_the_time_survives_the_spool_and_quarantine_and_consent_is_checked_at_that_time(site, api):
    instance = await site.start(
        one_hook(api, destination='purpose = "marketing"\nconsent_field = "ok"\nmax_age = "5s"')
    )
    client, run_at = AsyncClient(site.url, API_TOKEN), ahead(seconds=15)

    async def submit(name, **fields):
        data = {"n": name, "email": f"{name}@example.com", "ok": "yes", **fields}
        return (await client.submit("contact", data, run_at=run_at)).id

    leaves, held = await submit("leaves"), await submit("held", _gotcha="filled")
    marked = await submit("marked")
    await site.cli("spam", "--id", marked)
    await site.cli("release", "--id", held, "--id", marked)
    async with site.http.post(f"{site.url}/v1/opt-outs", json={"email": "leaves@example.com"}, headers=BEARER) as reply:
        assert reply.status == 202
    async with locked(site):
        await submit("spooled")
        await asyncio.sleep(2)  # a relative delay would be longer by the time spent in the spool
    assert instance.events("spooling posts")

    assert (await site.outcome(leaves))["reason"] == "opted_out"
    await eventually(lambda: len(writes(api)) == 3)
    for name in ("held", "marked", "spooled"):
        assert run_at <= arrivals(api)[name] < run_at + timedelta(seconds=2), name

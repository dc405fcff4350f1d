"""Schedules, against an API that lists records and deletes them."""

import asyncio
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from forebay.config.schedules import Schedule, Source
from forebay.intake.schedules.listing import DirectPages, Listing, SourceFault
from forebay.ledger.cluster.schedules import Ticks
from forebay.rehearsal.simulator import Hang, Reply, Simulator, json_reply
from tests.harness.site import one_hook
from tests.harness.waiting import eventually


class Records(Simulator):
    """Lists its records by position, so that deleting while paging would skip some."""

    def __init__(self, count):
        super().__init__()
        self.records = [str(n) for n in range(count)]

    def handle(self, call):
        if call.method == "DELETE":
            self.records.remove(call.segments[-1])
            return Reply(204)
        start = int(call.query.get("skip", 0)) + 10 * (int(call.query.get("page", 1)) - 1)
        more = start + 10 if start + 10 < len(self.records) else None
        following = more and f"/records?skip={more}"
        body = {
            "data": [{"id": each} for each in self.records[start : start + 10]],
            "@a.url": following,
            "a": {"at": more},
        }
        return json_reply(200, body, {"Link": f'<{following}>; rel="next"'} if more else {})


@pytest.fixture
async def records(stack):
    return await stack.enter_async_context(Records(25))


def clean_up(records, cron="* * * * * *"):
    hook = one_hook(records, destination='method = "DELETE"\npath = "/records/{{ data.id }}"')
    return f"""{hook}
        [schedules.clean-up]
        form = "contact"
        cron = "{cron}"
        source = {{ url = "{records.url}/records", items_field = "data", rate = "50/s" }}
    """


def runs(site):
    return [event for instance in site.instances for event in instance.events("schedule ran")]


async def test_each_tick_happens_once_over_two_instances(site, api):
    schedule = """
        [schedules.ping]
        form = "contact"
        cron = "*/2 * * * * *"
        items = [{ data = { a = 1 } }, { data = { a = 2 } }]
    """
    instances = [await site.start(one_hook(api) + schedule), await site.start()]
    seen = len(runs(site))
    await eventually(lambda: len(runs(site)) >= seen + 2)
    await asyncio.gather(*(each.stop() for each in instances))

    per_second = "select count(*) from submission group by date_trunc('second', received_at)"
    ticks = [count for (count,) in await (await site.ledger()).shared.fetch(per_second)]
    assert len(ticks) >= 2
    assert set(ticks) == {2}
    assert {call.json()["data"]["a"] for call in api.calls} == {1, 2}


async def test_a_clean_up_reaches_every_record_once_though_ticks_overlap_its_deliveries(site, records):
    records.fault = lambda call: Reply(429, {"Retry-After": "1"}) if call.method == "DELETE" else None
    await site.start(clean_up(records))
    await eventually(lambda: len(runs(site)) >= 2)
    records.fault = None
    await records.wait_until(lambda: not records.records)

    assert [(run["received"], run["skipped"]) for run in runs(site)[:2]] == [(25, 0), (0, 25)]
    assert [call.method for call in records.calls[:4]] == ["GET", "GET", "GET", "DELETE"]
    assert await site.settled() == {"delivered": 25}

    records.records.append("7")  # an id may come again once it has settled
    await records.wait_until(lambda: not records.records)
    assert await site.settled() == {"delivered": 26}


@pytest.mark.slow
async def test_missed_ticks_are_made_up_once_and_an_interrupted_one_leaves_nothing(site, records):
    first = await site.start(clean_up(records, cron="0 0 1 1 *"))
    database = (await site.ledger()).shared
    await eventually(lambda: database.value("select count(*) from schedule"))
    await first.stop()
    assert not records.calls

    await database.fetch("update schedule set done_until = now() - interval '3 years'")
    records.fault = lambda call: Hang() if "skip=20" in call.path else None
    interrupted = await site.start()
    await records.wait_until(lambda: len(records.calls) == 3)
    interrupted.process.kill()
    assert (await site.status())["submissions"] == 0

    records.fault = None
    await database.fetch("update schedule set claimed_until = now()")
    await site.start()
    await records.wait_until(lambda: not records.records)
    assert await site.settled() == {"delivered": 25}
    assert len(runs(site)) == 1


async def test_a_run_that_was_taken_over_cannot_finish(site, api):
    await site.start(one_hook(api))
    ticks = Ticks(await site.ledger())
    done_until = (await ticks.look("x")).done_until
    frozen = await ticks.claim("x", done_until)
    assert await ticks.claim("x", done_until) is None
    await ticks.hold(frozen, 0)
    successor = await ticks.claim("x", done_until)

    for run, may_finish in ((frozen, False), (successor, True), (successor, False)):
        async with ticks.finishing(run) as transaction:
            assert (transaction is not None) == may_finish
    assert await ticks.claim("x", done_until) is None


async def listed(records, **settings):
    source = Source(**{"url": f"{records.url}/records", "items_field": "data", "rate": "1000/s"} | settings)
    return [item_id async for item_id, _ in Listing(source, DirectPages(source, 1 << 20), 1 << 20).items(source.url)]


@pytest.mark.parametrize(
    "paging",
    [
        {},
        {"next_field": "@a.url"},
        {"next_field": "a.at", "cursor_parameter": "skip"},
        {"page_parameter": "page"},
        {"offset_parameter": "skip"},
    ],
)
async def test_each_way_of_paging_survives_a_throttled_page(records, paging):
    records.fault = lambda _: Reply(429, {"Retry-After": "0"}) if len(records.calls) == 2 else None
    assert await listed(records, **paging) == records.records


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(401), "HTTP 401"),
        (Reply(503, {"Retry-After": "0"}), "HTTP 503"),
        (Reply(200, body=b"<html>"), "not JSON"),
        (Reply(200, body=b" " * (2 << 20)), "batch_size"),
        (json_reply(200, {"results": []}), "items_field"),
        (json_reply(200, {"data": [{"uid": 1}]}), "id_field"),
        (json_reply(200, {"data": []}, {"Link": '<https://elsewhere.invalid/2>; rel="next"'}), "another host"),
    ],
    ids=range(7),
)
async def test_a_bad_listing_says_why(records, reply, cause):
    records.fault = lambda _: reply
    with pytest.raises(SourceFault, match=cause):
        await listed(records)


def schedule(**settings):
    return Schedule(**{"form": "contact", "cron": "30 2 * * *", "items": [{"data": {"a": 1}}]} | settings)


@given(
    st.sampled_from(["2027-03-26T12:00Z", "2027-10-29T12:00Z"]), st.lists(st.integers(0, 200), min_size=4, max_size=4)
)
def test_a_daily_tick_comes_once_a_day_across_clock_changes_however_late_it_runs(start, minutes_late):
    daily, done_until, days = schedule(timezone="Europe/Paris"), datetime.fromisoformat(start), []
    for minutes in minutes_late:
        tick = daily.next_tick(done_until)
        days.append(tick.astimezone(ZoneInfo("Europe/Paris")).toordinal())
        done_until = tick + timedelta(minutes=minutes, microseconds=1)
    assert days == list(range(days[0], days[0] + 4))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cron": "61 * * * *"}, "Bad minute"),
        ({"cron": "0 0 31 2 *"}, "Bad day"),
        ({"timezone": "europe/paris"}, 'mean "Europe/Paris"'),
        ({"items": []}, "either items or source"),
        ({"items": [{"data": {"a": "{{ today }}"}}]}, 'items.data.a: "today" is neither now nor last'),
        ({"items": [{"data": {"a": "{{ data.a }}"}}]}, '"data" is neither now nor last'),
        ({"items": [{"data": {"a": "{{ now - 90 }}"}}]}, "a time is written as in"),
        ({"items": [{"data": {"a": "{{ now"}}]}, "unexpected end"),
        ({"items": [], "source": {"url": "https://a.test/?t={{ now.unxi }}"}}, "source.url: a value is missing"),
        ({"items": [], "source": {"url": "/records"}}, "if integration is set"),
        ({"items": [], "source": {"url": "https://a.test", "integration": "acme"}}, "if integration is set"),
        ({"items": [], "source": {"url": "/records", "integration": "acme", "timeout": "1s"}}, "set it there"),
        ({"deadline": "0"}, "longer than zero"),
    ],
)
def test_mistakes_in_a_schedule_are_named(settings, message):
    with pytest.raises(ValidationError, match=message):
        schedule(**settings)

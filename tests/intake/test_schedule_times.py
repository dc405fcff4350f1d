"""What a schedule knows of the time, its use of an integration, and running and pausing it."""

import re
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.config.load import load
from forebay.model.errors import ConfigError
from forebay.operations.actions.schedules import pause_schedule, resume_schedule, run_schedule
from forebay.operations.context import Actor, Context, NotAllowed, Role
from forebay.rehearsal.simulator import Hang, Reply, json_reply
from forebay.rehearsal.vendors.close import CloseApi
from tests.harness.receiver import busiest
from tests.harness.site import one_hook
from tests.harness.waiting import eventually
from tests.intake.test_batch_ends import notices, with_report
from tests.intake.test_schedules import Records, runs, schedule

NEVER_SOON = "0 0 1 1 *"


def table(lines, cron=NEVER_SOON):
    return f'[schedules.sync]\nform = "contact"\ncron = "{cron}"\n{lines}\n'


def test_the_manuals_times_come_out_as_it_says():
    page = (Path(__file__).parents[2] / "docs/guides/schedules.md").read_text()
    examples = re.findall(r"^\| `(\{\{.*\}\})` \| `(.*)` \|$", page, re.MULTILINE)
    now = datetime(2027, 1, 2, 1, 30, tzinfo=UTC)
    tick = schedule(timezone="Europe/Paris").tick(now, now - timedelta(days=1))

    assert len(examples) == 6
    for written, expected in examples:
        assert str(tick.fill("x", written.replace("\\|", "|"))) == expected
    assert tick.fill("x", {"a": ["{{ now.unix }}", "{% raw %}{{ a }}{% endraw %}"]}) == {"a": [1798853400, "{{ a }}"]}
    assert tick.url("x", plain := "https://a.test/?q={%22a%22:1}") == plain


@given(
    st.sampled_from(["30 2 * * *", "*/7 * * * *", "*/20 * * * * *", "0 9 * * mon"]),
    st.sampled_from(["2027-03-28T00:00Z", "2027-10-31T00:00Z"]),
    st.floats(0, 5 * 3600),
)
def test_the_latest_tick_is_the_last_that_has_come_across_clock_changes(cron, start, later_s):
    each, until = (
        schedule(cron=cron, timezone="Europe/Paris"),
        datetime.fromisoformat(start) + timedelta(seconds=later_s),
    )
    tick = each.latest_tick(until)
    assert tick <= until < each.next_tick(tick)
    assert each.next_tick(tick - timedelta(seconds=1)) == tick


@pytest.mark.slow
async def test_spans_from_last_to_now_leave_no_gap_over_a_pause(site, api):
    items = 'items = [{ data = { from = "{{ last.unix }}", to = "{{ now.unix }}" } }]'
    await site.start(one_hook(api) + table(items, "*/2 * * * * *"))
    await site.start()
    await api.wait_until(lambda: api.calls)

    await site.cli("schedule", "pause", "sync")
    before, paused_at = (await site.status())["submissions"], datetime.now(UTC)
    listed = (await site.cli("schedule", "list", "--json")).json()["sync"]
    assert (listed["paused"], listed["next_tick"]) == (True, None)
    assert "paused" in (await site.cli("schedule", "list")).out
    await eventually(lambda: datetime.now(UTC) - paused_at > timedelta(seconds=3))  # a tick passes
    assert (await site.status())["submissions"] == before

    await site.cli("schedule", "resume", "sync")
    await api.wait_until(lambda: len(api.calls) > before)
    spans = sorted((call.json()["data"]["from"], call.json()["data"]["to"]) for call in api.calls)
    assert all(earlier[1] == later[0] for earlier, later in pairwise(spans))
    assert all(end % 2 == 0 for _, end in spans)
    assert spans[0][1] - spans[0][0] in (2, 4)
    assert spans[before][1] - spans[before][0] >= 4


@pytest.mark.slow
async def test_a_run_by_hand_happens_once_and_is_audited(site, api):
    source = f"""source = {{ url = "{api.url}/list?before={{{{ now - '90d' }}}}&a=1" }}"""
    api.fault = lambda call: json_reply(200, []) if call.route == "/list" else None
    text = with_report(api) + table(f'timezone = "Asia/Tokyo"\non_finished = "report"\n{source}')
    instances = [await site.start(text), await site.start()]
    await site.cli("schedule", "pause", "sync")

    ran = (await site.cli("schedule", "run", "sync", "--json")).json()

    await api.wait_until(lambda: notices(api))
    assert [(each["batch_id"], each["total"]) for each in notices(api)] == [(ran["batch_id"], 0)]
    [query] = [call.query for call in api.calls if call.route == "/list"]
    assert (query["before"][-6:], query["a"]) == ("+09:00", "1")
    assert abs(datetime.now(UTC) - timedelta(days=90) - datetime.fromisoformat(query["before"])) < timedelta(minutes=1)
    audit = [(each["action"], each["subject"]) for each in (await site.cli("audit", "--json")).json()]
    assert audit == [("ran", "schedule sync"), ("paused", "schedule sync")]

    viewer = Context(load(instances[0].config), await site.ledger(), Actor("a viewer", Role.VIEWER))
    for refused in (run_schedule(viewer, "sync"), resume_schedule(viewer, "sync")):
        with pytest.raises(NotAllowed):
            await refused
    assert 'mean "sync"' in (await site.cli("schedule", "run", "synk", code=2)).err
    api.fault = lambda _: Reply(401)
    assert "HTTP 401" in (await site.cli("schedule", "run", "sync", code=1)).err
    for each in instances:
        await each.stop()
    assert "nothing was done" in (await site.cli("schedule", "run", "sync", code=1)).err


@pytest.mark.slow
async def test_a_pause_stops_a_run_that_is_still_fetching(site, api):
    def listing(_):
        return json_reply(200, [1]) if len(api.calls) > 1 else Hang()

    api.fault = listing
    instance = await site.start(
        one_hook(api) + table(f'source = {{ url = "{api.url}", timeout = "2s" }}', "* * * * * *")
    )
    operator = Context(load(instance.config), await site.ledger(), Actor("an operator", Role.OPERATOR))
    await api.wait_until(lambda: api.calls)

    await pause_schedule(operator, "sync")
    await api.wait_until(lambda: len(api.calls) == 2)
    api.fault = lambda _: json_reply(200, [])

    assert await run_schedule(operator, "sync") == {"batch_id": None, "received": 0, "skipped": 0, "rejected": 0}
    assert (await site.status())["submissions"] == 0


@pytest.mark.timed
async def test_a_source_uses_its_integrations_credentials_and_quota(site, stack):
    records = await stack.enter_async_context(Records(45))
    records.quotas = [(20, 1)]
    hook = one_hook(records, integration='rate = "20/s"\ntoken = "t0ken"\nheaders = { X-Account = "7" }')
    hook = hook.replace(records.url, f"{records.url}?key=k")
    await site.start(hook + table('source = { integration = "acme", url = "/records", items_field = "data" }'))
    await site.start()
    await site.batch(100)  # these fill the quota while the pages are fetched

    await site.cli("schedule", "run", "sync")

    pages = [call for call in records.calls if call.route == "/records"]
    assert [(call.headers["Authorization"], call.headers["X-Account"], call.query["key"]) for call in pages] == [
        ("Bearer t0ken", "7", "k")
    ] * 5
    assert busiest(records.calls, 1) <= 20
    assert [run["received"] for run in await eventually(lambda: runs(site))] == [45]


async def test_a_source_may_use_a_vendors_account_that_has_no_destination(site, api, stack):
    close = await stack.enter_async_context(CloseApi())
    crm = f'[integrations.crm]\ntype = "close"\napi_key = "{close.api_key}"\nbase_url = "{close.base_url}"\n'
    close.fault = lambda _: json_reply(200, {"data": [{"id": "lead_1"}]})
    await site.start(
        one_hook(api) + crm + table('source = { integration = "crm", url = "/lead/", items_field = "data" }')
    )

    await site.cli("schedule", "run", "sync")

    await api.wait_until(lambda: api.calls)
    assert api.calls[0].json()["data"] == {"id": "lead_1"}
    assert close.calls[0].route.endswith("/lead/")
    assert close.calls[0].headers["Authorization"].startswith("Basic ")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('source = { integration = "acne", url = "/" }', 'mean "acme"'),
        ('source = { integration = "mail", url = "/" }\n[integrations.mail]\ntype = "smtp"\nhost = "a.test"', "cannot"),
        ('items = [{ data = { a = 1 } }]\non_finished = "contacts"', 'on_finished: "contacts" is unknown'),
    ],
)
async def test_wrong_names_in_a_schedule_are_named(site, api, lines, message):
    with pytest.raises(ConfigError, match=message):
        load(site.prepare(one_hook(api) + table(lines)).config)

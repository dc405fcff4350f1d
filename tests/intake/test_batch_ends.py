"""A batch's closing notice and its deadline."""

import asyncio
from datetime import UTC, datetime

import pytest

from forebay.client import AsyncClient, Client, Item
from forebay.config.load import load
from forebay.intake.batches import finish_batches
from forebay.ledger.submissions.batches import Remaining
from forebay.ledger.submissions.store import Submissions
from forebay.model.submissions import Ending
from forebay.operations.status.deadlines import forecast
from forebay.rehearsal.simulator import Reply
from tests.harness.site import API_TOKEN, BEARER, one_hook
from tests.harness.waiting import eventually
from tests.monitoring.test_alerts import Pager


def with_report(api, **lines):
    return f"""{one_hook(api, **lines)}
        [forms.report]
        destinations = ["report"]
        public = false
        [integrations.office]
        type = "http"
        base_url = "{api.url}"
        [destinations.report]
        integration = "office"
        path = "/report"
    """


def notices(api):
    return [call.json()["data"] for call in api.calls if call.path == "/report"]


async def send(site, count, status=202, headers=None, **options):
    body = {"items": [{"data": {"n": n}} for n in range(count)]} | options
    url = f"{site.url}/v1/forms/contact/batches"
    async with site.http.post(url, json=body, headers=BEARER | (headers or {})) as reply:
        assert reply.status == status, await reply.text()
        return await reply.json()


async def test_one_notice_comes_over_two_instances_though_some_died_and_block_others(site, api):
    follower = '[destinations.then]\nintegration = "acme"\nafter = "hook"\npath = "/then"'
    text = with_report(api, integration='rate = "40/s"').replace('["hook"]', '["hook", "then"]') + follower
    api.fault = lambda call: Reply(422) if call.path == "/" and call.body and call.json()["data"]["n"] < 3 else None
    config = load((await site.start(text)).config)
    await site.start()
    ledger, key = await site.ledger(), {"Idempotency-Key": "k"}

    batch = await send(site, 50, headers=key, on_finished="report", deadline="1h")

    async def race():
        await asyncio.gather(*(finish_batches(config, ledger) for _ in range(4)))
        return notices(api)

    [notice] = await eventually(race)
    assert api.calls[-1].path == "/report"
    assert (notice["batch_id"], notice["form"], notice["late"]) == (batch["batch_id"], "contact", False)
    assert [notice[name] for name in ("total", "deliveries", "delivered", "dead", "blocked")] == [50, 100, 94, 3, 3]
    assert notice["destinations"]["then"] == {"delivered": 47, "suppressed": 0, "dead": 0, "cancelled": 0, "blocked": 3}
    assert (await site.get(f"/v1/batches/{batch['batch_id']}"))["finished_at"] == notice["finished_at"]

    api.fault = None
    await send(site, 50, headers=key, on_finished="report", deadline="1h")
    await send(site, 50, 422, headers=key, on_finished="report", deadline="2h")
    await site.cli("replay", "hook")
    await site.settled()
    await race()
    assert (await site.status())["forms"]["report"] == 1


async def test_a_batch_ends_only_once_its_items_are_stored_even_if_there_are_none(site, api):
    await site.start(with_report(api))
    await Submissions(await site.ledger()).open_batch("contact", None, b"", Ending("report"), "a test")

    ids = [(await send(site, count, on_finished="report"))["batch_id"] for count in (0, 2)]

    await api.wait_until(lambda: len(notices(api)) == 2)
    assert {each["batch_id"]: each["total"] for each in notices(api)} == {ids[0]: 0, ids[1]: 2}
    assert (await site.status())["forms"]["report"] == 2


async def test_both_clients_ask_for_a_notice_of_each_batch(site, api):
    await site.start(with_report(api))
    items, options = [Item({"n": n}) for n in range(3)], {"on_finished": "report", "deadline": "2h"}

    await asyncio.to_thread(Client(site.url, API_TOKEN, batch_items=2).send, "contact", items, **options)
    await AsyncClient(site.url, API_TOKEN).send("contact", items, **options)

    await api.wait_until(lambda: len(notices(api)) == 3)
    assert sorted(each["total"] for each in notices(api) if each["deadline"]) == [1, 2, 3]


async def test_bad_options_are_refused_and_store_nothing(site, api):
    await site.start(with_report(api))
    assert 'mean "report"' in (await send(site, 1, 400, on_finished="reprot"))["error"]
    for name, values in {"on_finished": ["", ["report"], 1], "deadline": [2, "0", "soon", "999999d", {}]}.items():
        for value in values:
            assert (await send(site, 1, 400, **{name: value}))["errors"][0]["field"] == name
    assert (await site.status())["submissions"] == 0


@pytest.mark.slow
async def test_a_deadline_that_the_quota_cannot_make_alerts_at_once(site, api, stack):
    pager = await stack.enter_async_context(Pager())
    await site.start(with_report(api, integration='rate = "10/s"') + f'[alerts]\nwebhook = "{pager.url}/webhook"')

    await send(site, 10, deadline="1m")
    doomed = (await send(site, 1000, deadline="1m", on_finished="report"))["batch_id"]
    behind = (await send(site, 10, deadline="1m"))["batch_id"]
    await send(site, 10, deadline="1h")

    await pager.wait_until(lambda: len(pager.notices()) == 2, 15)
    assert {(each["alert"], each["subject"]) for each in pager.notices()} == {
        ("deadline_out_of_reach", doomed),
        ("deadline_out_of_reach", behind),
    }
    expected = datetime.fromisoformat((await site.get(f"/v1/batches/{doomed}"))["forecast"])
    assert 80 < (expected - datetime.now(UTC)).total_seconds() < 200

    await site.cli("cancel", "--batch", doomed)
    await api.wait_until(lambda: notices(api))
    assert notices(api)[0]["cancelled"] + notices(api)[0]["delivered"] == 1000


@pytest.mark.slow
async def test_a_slow_api_puts_a_deadline_at_risk_until_the_batch_ends(site, api, stack):
    pager, api.latency = await stack.enter_async_context(Pager()), 0.5
    await site.start(with_report(api, integration="concurrency = 1") + pager.settings())

    await send(site, 300, deadline="1m")

    await pager.wait_for("firing", "deadline_at_risk")
    api.latency = 0
    await pager.wait_for("resolved", "deadline_at_risk")
    assert not pager.heard()["deadline_out_of_reach", "firing"]


@pytest.mark.parametrize(
    ("rate", "per_s", "remaining", "expected"),
    [
        ("[]", 0, (101, 0, 0), (0, None)),
        ("[]", 2, (100, 20, 0), (0, 60)),
        ('"10/s"', 0, (101, 0, 0), (10, 10)),
        ('"10/s"', 0, (101, 0, 600), (600, 600)),
        ('["10/s", "100/day"]', 10, (250, 0, 0), (2 * 86_400, 3 * 86_400)),
    ],
)
async def test_a_forecast_takes_the_tightest_limit(site, api, rate, per_s, remaining, expected):
    config = load(site.prepare(one_hook(api, integration=f"rate = {rate}")).config)
    report = {
        "integrations": {"acme": {"quotas": [{"rate": "100/d", "used": 0.9}]}},
        "destinations": {"hook": {"service_per_s": per_s}},
    }
    assert forecast(config, report, [Remaining("hook", *remaining)]) == expected

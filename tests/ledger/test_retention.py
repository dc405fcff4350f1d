"""Retention deletes no lead that never arrived, unless someone was told or asked for it."""

import pytest

from forebay.config.load import load
from forebay.ledger.submissions.retention import Purge
from forebay.rehearsal.simulator import Reply
from tests.harness.site import one_hook
from tests.harness.waiting import eventually
from tests.monitoring.test_alerts import Pager

# An id begins with its time, so it has to be moved back as well.
OLD_ID = "overlay({}::text placing '00' from 1)::uuid"
GO_BACK = f"""
    with deliveries as (
        update delivery set finished_at = finished_at - $1 * interval '1 day',
            submission_id = {OLD_ID.format("submission_id")}
    ), warnings as (
        update expiry_warning
        set raised_at = raised_at - $1 * interval '1 day', sent_at = sent_at - $1 * interval '1 day'
    ), alerts as (
        update alert set fired_at = fired_at - $1 * interval '1 day'
    )
    update submission set received_at = received_at - $1 * interval '1 day', id = {OLD_ID.format("id")}
"""


async def one_dead_and_one_quarantined(site, api):
    api.fault = lambda call: Reply(400) if call.method == "POST" else None
    assert (await site.outcome(await site.post({"n": "1"})))["state"] == "dead"
    await site.post({"n": "2", "_gotcha": "x"})


async def left_after(site, days):
    ledger = await site.ledger()
    await ledger.shared.fetch(GO_BACK, days)
    async for _ in Purge(ledger, load(site.instances[0].config).retention).steps():
        pass
    return await ledger.shared.value("select count(*) from submission")


@pytest.mark.parametrize(("setting", "left"), [("", 2), ('[retention]\ndead = "90d"', 0)])
async def test_with_no_channel_they_go_only_if_the_operator_said_so(site, api, setting, left):
    await site.start(one_hook(api) + setting)
    await one_dead_and_one_quarantined(site, api)
    assert await left_after(site, days=89) == 2
    assert await left_after(site, days=300) == left


async def test_they_go_a_week_after_a_channel_took_an_alert_that_counted_them(site, api, stack):
    pager = await stack.enter_async_context(Pager())
    await site.start(one_hook(api) + pager.settings())
    database = (await site.ledger()).shared

    async def warnings_sent(count):
        await eventually(lambda: database.fetch("select 1 from expiry_warning offset $1", count - 1))

    await one_dead_and_one_quarantined(site, api)
    await pager.wait_for("firing", "dead_letters")
    pager.fault = lambda call: Reply(500)
    assert await left_after(site, days=100) == 2
    await pager.wait_until(lambda: pager.calls[-1].status == 500)
    assert await left_after(site, days=0) == 2, "the channel has refused the alert"

    await one_dead_and_one_quarantined(site, api)  # these two are too new to be counted
    pager.fault = None
    await database.fetch("update notice set due_at = now()")
    await warnings_sent(2)
    assert await left_after(site, days=0) == 4, "there is a week to act"
    assert await left_after(site, days=100) == 2

    await warnings_sent(4)
    assert await left_after(site, days=8) == 0

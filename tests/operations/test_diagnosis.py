"""What status says of each kind of trouble, and today's counts."""

from datetime import UTC, datetime, timedelta

from forebay.config.load import load
from forebay.ledger import open_ledger
from forebay.ledger.reports.activity import latest_activity
from forebay.ledger.reports.queries import Reports
from forebay.rehearsal.simulator import Reply
from tests.harness.console_client import Console, text_of
from tests.harness.site import one_hook


async def test_todays_count_starts_again_at_midnight_and_survives_folding(site, api, stack):
    ledger = await stack.enter_async_context(open_ledger(load(site.prepare(one_hook(api)).config), migrate=True))
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    yesterday = midnight - timedelta(hours=1)

    async def after(*changes):
        for at, n in changes:
            await ledger.shared.fetch("insert into tally_change values ($1, 'contact', 'received', $2)", at, n)
        unfolded = await latest_activity(ledger)
        await Reports(ledger).fold_tallies()
        assert await latest_activity(ledger) == unfolded
        return unfolded["contact", "received"]

    assert await after((yesterday, 5)) == (0, yesterday)
    assert await after((yesterday, 1), (midnight, 2)) == (2, midnight)
    assert await after((yesterday, 7)) == (2, midnight)
    assert await after((midnight, 1)) == (3, midnight)


async def test_the_verdict_follows_what_became_of_the_latest_leads(site, api, stack):
    console = await stack.enter_async_context(Console(await site.start(one_hook(api) + "[jobs.clean]")))
    await site.until(lambda report: report["integrations"].get("clean", {}).get("jobs"))

    async def after(status):
        api.fault = lambda call: Reply(status)
        await site.outcome(await site.post({"n": 1}))
        return text_of(await console.get("/"))

    assert "No worker is connected at clean" in await after(200)
    assert "some dead hook has 1 dead" in await after(400)
    page = await after(400)
    assert "Leads are being rejected at hook" in page
    assert "2 deliveries to hook died, and none arrived" in page
    assert "some dead hook has 2 dead" in await after(200)

    report = (await site.cli("status", "--json")).json()
    hook = report["destinations"]["hook"]
    assert report["received"]["contact"]["last_at"] < hook["last_delivered_at"]
    assert (report["verdict"]["tone"], hook["diagnosis"]["label"]) == ("warn", "some dead")
    assert report["destinations"]["clean"]["diagnosis"]["advice"] == "Start one with `forebay work`."

"""Each alert fires once and clears once, however many instances are running."""

import asyncio
from collections import Counter

import pytest

from forebay.ledger.submissions.quarantine import Quarantine
from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Reply
from forebay.rehearsal.vendors.smtp import SmtpServer
from tests.harness.receiver import script
from tests.harness.site import one_hook


class Pager(HttpApi):
    def notices(self):
        return [call.json() for call in self.calls if call.path == "/webhook" and call.acted]

    def heard(self):
        return Counter((each["alert"], each["status"]) for each in self.notices())

    async def wait_for(self, status, *alerts, timeout=30):
        await self.wait_until(lambda: all(self.heard()[alert, status] for alert in alerts), timeout)

    def assert_fired_and_cleared_once(self, *alerts):
        assert self.heard() == {(alert, status): 1 for alert in alerts for status in ("firing", "resolved")}

    def settings(self, more=""):
        return f"""
        [alerts]
        webhook = "{self.url}/webhook"
        hold = "2s"
        {more}
        [alerts.owners]
        on_call = "the pager"
        privacy = "legal"
        integrations = {{ acme = "sales ops" }}
        """


@pytest.fixture
async def pager(stack):
    return await stack.enter_async_context(Pager())


async def start_two(site, text):
    await asyncio.gather(site.prepare(text).start(), site.prepare().start())
    await site.until(lambda status: [each["broker_ok"] for each in status["instances"]] == [True, True])


@pytest.mark.slow
async def test_an_outage_dead_letters_and_spam_each_alert_their_owner_on_every_channel(site, api, pager, stack):
    mail = await stack.enter_async_context(SmtpServer())
    channels = f"""
        slack = "{pager.url}/slack"
        quarantine_growth = 3
        mail = {{ host = "{mail.host}", port = {mail.port}, tls = "none", from = "f@example.com", to = "o@a.test" }}
    """
    hook = one_hook(api, integration='probe_path = "/health"', destination='target = "1s"\nbackoff = "100ms"')
    await start_two(site, hook + pager.settings(channels) + '[retention]\nwarning = "90d"')
    api.fault = script(Reply(400))
    await site.outcome(await site.post({"email": "ana@example.com"}))
    held = [await site.post({"_gotcha": "x", "n": n}) for n in range(3)]
    api.fault = lambda call: Reply(503)
    await site.post_many(20)
    alerts = ("dead_letters", "quarantine", "breaker_open", "late")

    await pager.wait_for("firing", *alerts)
    assert "Alert for sales ops: acme is down" in (await site.cli("status")).out
    api.fault = None
    await Quarantine(await site.ledger()).discard(held)
    await site.cli("replay", "hook")

    await pager.wait_for("resolved", *alerts)
    await pager.wait_until(lambda: len(pager.calls) == 24)
    await mail.wait_until(lambda: len(mail.messages) == 12)
    assert pager.heard() == {(alert, status): 1 for alert in alerts for status in ("firing", "resolved")} | {
        ("expiring", status): 2  # in `hook`, and in the quarantine
        for status in ("firing", "resolved")
    }
    assert {each["alert"]: each["owner"] for each in pager.notices()} == {
        "dead_letters": "sales ops",
        "breaker_open": "sales ops",
        "late": "the pager",
        "quarantine": "legal",
        "expiring": "legal",
    }
    texts = sorted(each["text"] for each in pager.notices())
    assert sorted(call.json()["text"] for call in pager.calls if call.path == "/slack") == texts
    assert sorted("\n".join(each.message.get_content().splitlines()) for each in mail.messages) == texts
    assert "example.com" not in "".join(texts)


@pytest.mark.slow
async def test_alerts_are_sent_while_either_server_is_down(site, api, pager):
    await start_two(site, one_hook(api) + pager.settings())

    await asyncio.to_thread(site.rabbitmq.kill)
    await pager.wait_for("firing", "broker_away")
    await asyncio.to_thread(site.rabbitmq.start)
    await pager.wait_for("resolved", "broker_away")
    pager.assert_fired_and_cleared_once("broker_away")

    await asyncio.to_thread(site.postgres.stop)
    await pager.wait_until(lambda: pager.heard()["database_away", "firing"] == 2)
    async with site.http.get(f"{site.instances[0].admin_url}/metrics") as reply:
        assert "forebay_database_up 0.0" in await reply.text()
    await asyncio.to_thread(site.postgres.start)
    await pager.wait_until(lambda: pager.heard()["database_away", "resolved"] == 2)
    assert len(pager.notices()) == 6


@pytest.mark.slow
async def test_arrivals_that_outrun_the_quota_alert_even_if_the_channel_fails_at_first(site, api, pager):
    pager.fault = script(Reply(500))
    await start_two(site, one_hook(api, integration='rate = "10/s"') + pager.settings())

    while not pager.calls:
        await asyncio.gather(site.post_many(5), asyncio.sleep(0.25))
        assert len(api.calls) < 400, "no alert"
    await site.cli("cancel", "hook", "--all")

    await pager.wait_for("resolved", "outrun")
    assert [each["status"] for each in pager.notices()] == ["firing", "resolved"]
    pager.assert_fired_and_cleared_once("outrun")

"""Status, the console and the alerts show the same findings."""

import re

from forebay.model.findings import ALERTS
from forebay.rehearsal.simulator import Reply
from tests.harness.console_client import Console, text_of
from tests.harness.site import one_hook
from tests.harness.tools import ROOT
from tests.monitoring.test_alerts import Pager


async def test_each_problem_is_shown_once_in_the_same_words_everywhere(site, api, stack):
    pager = await stack.enter_async_context(Pager())
    second = '[destinations.notes]\nintegration = "acme"\npath = "/notes"\nwhen = "data.staff | int > 200"\n'
    alerts = pager.settings("quarantine_growth = 1").replace('"2s"', '"0"')
    instance = await site.start(one_hook(api).replace('["hook"]', '["hook", "notes"]') + second + alerts)
    console = await stack.enter_async_context(Console(instance))
    api.fault = lambda call: Reply(400) if call.path != "/notes" else None
    await site.post({"email": "ana@example.com", "staff": "plenty"})
    await site.post({"email": "bot@example.com", "_gotcha": "x"})

    await pager.wait_for("firing", "needs_setting", "dead_letters", "quarantine")

    report, printed = (await site.cli("status", "--json")).json(), (await site.cli("status")).out
    page, notices = text_of(await console.get("/")), {each["alert"]: each for each in pager.notices()}
    assert [(each["alert"], each["subject"], each["severity"]) for each in report["findings"]] == [
        ("needs_setting", "notes", "bad"),
        ("dead_letters", "hook", "warn"),
        ("quarantine", "forms", "warn"),
    ]
    assert report["verdict"] == {"tone": "bad", "headline": "Leads are waiting for a setting at notes"}
    for finding, owner in zip(report["findings"], ("sales ops", "sales ops", "legal"), strict=True):
        words = f"{finding['text']} {finding['advice']}"
        assert (notices[finding["alert"]]["summary"], notices[finding["alert"]]["owner"]) == (words, owner)
        assert printed.count(finding["text"]) == printed.count(f"Alert for {owner}: {words}") == 1
        assert page.count(finding["text"][:25]) == 1
    assert "when: data.staff is not a number" in notices["needs_setting"]["summary"]
    assert not re.search("plenty|example.com", str(notices))

    await site.cli("cancel", "notes", "--all")
    await pager.wait_for("resolved", "needs_setting")


async def test_destinations_share_the_finding_about_their_integration(site, api):
    await site.start(one_hook(api) + '[destinations.notes]\nintegration = "acme"\npath = "/notes"')
    await site.cli("pause", "acme")

    report = (await site.cli("status", "--json")).json()

    assert [(each["text"], each["destinations"]) for each in report["findings"]] == [
        ("acme is paused. This concerns hook, notes.", ["hook", "notes"])
    ]
    assert report["verdict"]["headline"] == "Delivery is paused at hook, notes"


async def test_a_damaged_delivery_is_named_in_status_and_in_an_alert(site, api, stack):
    pager = await stack.enter_async_context(Pager())
    await site.start(one_hook(api) + pager.settings().replace('"2s"', '"0"'))
    await site.cli("pause", "acme")
    key = (await site.delivery(await site.post({"n": 1})))["key"]

    # tests/spool shows that real damage puts a row into this table.
    await (await site.ledger()).shared.fetch("insert into damaged_delivery (key, error) values ($1, 'XX001')", key)

    await pager.wait_for("firing", "delivery_damaged")
    sentence = f"cannot read or write 1 delivery, such as {key} (XX001)"
    [notice] = (each for each in pager.notices() if each["alert"] == "delivery_damaged")
    assert sentence in notice["summary"]
    assert sentence in (await site.cli("status")).out


def test_the_manual_lists_every_alert_with_its_owner():
    rows = re.findall(
        r"(?m)^\| `(\w+)` \|.*\| (on call|integration|privacy) \|$", (ROOT / "docs/guides/monitoring.md").read_text()
    )
    owners = {name: alert.owner.replace("_", " ") for name, alert in ALERTS.items()}
    assert dict(rows) == owners | {"database_away": "on call"}

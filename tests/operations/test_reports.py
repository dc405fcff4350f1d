"""`forebay report`, its console page and its digest."""

import csv
import io
import math
import re
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.config.load import load
from forebay.operations.actions import report as reporting
from forebay.operations.context import Actor, Context, NotAllowed, Role
from forebay.rehearsal.simulator import Reply
from tests.connectors.vendors import simulate
from tests.harness.console_client import Console, text_of
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

MANUAL = Path(__file__).parents[2] / "docs/guides/reports.md"
OTHER_FORM = '[forms.other]\ndestinations = ["hook"]\npublic = true\n[jobs.work]\n'


async def context_of(site, role=Role.ADMIN, forms=None):
    return Context(load(site.instances[0].config), await site.ledger(), Actor("ana", role, forms=forms))


def leads_by_group(report):
    return {", ".join(each["group"]): each["leads"] for each in report["groups"]}


@pytest.mark.slow
async def test_counts_leads_by_day_form_and_field_through_every_interface(site, api):
    daemon = await site.start(one_hook(api) + OTHER_FORM, server='time_zone = "Europe/Berlin"')
    api.fault = lambda call: Reply(422) if b"cmd" in call.body else None
    dead = await site.post({"utm_source": "=cmd|<b>\x1b[2J"})
    await site.outcome(dead)
    ids = [await site.post({"email": f"{n}@example.com", "utm_source": "google"}) for n in range(4)]
    await site.post({"n": "1"}, form="other")
    await site.post({"utm_source": "google", "_gotcha": "a bot"})
    await site.settled()
    await site.cli("erase", "3@example.com")
    await site.batch(2, form="work")
    # 23:20 UTC is already the next day in Berlin.
    database, late = (await site.ledger()).shared, datetime(2026, 3, 1, 23, 20, tzinfo=UTC)
    await database.fetch("update submission set received_at = $2 where id = $1", ids[0], late)
    await database.fetch(
        "update delivery set finished_at = $2 where submission_id = $1", ids[0], late + timedelta(hours=2)
    )

    usual = (await site.cli("report", "--json")).json()
    assert (usual["leads"], usual["quarantined"]) == (6, 1)
    assert [(each["group"][1], each["leads"]) for each in usual["groups"]] == [
        ("contact", 1),
        ("contact", 4),
        ("other", 1),
    ]
    assert usual["groups"][0]["group"][0] == "2026-03-02"
    hook = usual["destinations"]["hook"]
    assert hook["delivered"] == len(api.writes) == 5 and hook["dead"] == 1
    assert hook["p50_s"] < 60 and hook["p95_s"] == pytest.approx(7200, rel=0.011)
    assert (await site.cli("report", "--json", "--form", "work")).json()["destinations"]["work"]["waiting"] == 2

    by_source = ("report", "--by", "utm_source", "--since", "7d")
    expected = {"google": 2, "(erased)": 1, "(none)": 1, "=cmd|<b>\x1b[2J": 1}
    assert leads_by_group((await site.cli(*by_source, "--json")).json()) == expected
    printed = (await site.cli(*by_source)).out
    assert "5 leads, and 1 more in quarantine" in printed and "\x1b" not in printed
    assert re.search(r"google +2 +1 +2\n", printed)
    exported = (await site.cli(*by_source, "--csv")).out
    rows = {row["utm_source"]: row for row in csv.DictReader(io.StringIO(exported.removeprefix("\ufeff")))}
    assert rows["google"]["hook delivered"] == "2" and rows["'=cmd|<b>\x1b[2J"]["hook dead"] == "1"
    assert 'did you mean "utm_source"' in (await site.cli("report", "--by", "utm_sorce", "--form", "contact")).err

    async with Console(daemon) as console:

        async def finished():
            async with console.http.get("/reports?by=&field=utm_source", headers={"X-Refresh": "1"}) as reply:
                return "Download CSV" in (page := await reply.text()) and page

        page = await eventually(finished)
        assert "google 2 1 2" in text_of(page) and "|<b>" not in page
        assert '"google","2","1","2"' in await console.get("/reports.csv?by=&field=utm_source")

    audited = (await site.cli("audit", "--action", "reported", "--json")).json()
    assert Counter(each["subject"] for each in audited) == {"by utm_source": 4, "by utm_sorce": 1}
    with pytest.raises(NotAllowed):
        await reporting.report(await context_of(site, Role.VIEWER), ["utm_source"])
    limited = await reporting.report(await context_of(site, Role.VIEWER, ("other",)), ["form"])
    assert leads_by_group(limited) == {"other": 1}

    await site.cli("resend", "hook", "--id", ids[1])
    await database.fetch("update delivery set finished_at = now() + '9d' where submission_id = $1", ids[1])
    assert (await site.cli("report", "--json", "--since", "7d")).json()["destinations"]["hook"]["p95_s"] < 60


async def test_the_manuals_digest_is_mailed_and_counts_each_lead_once(site, stack, api):
    mail = await simulate(stack, "smtp")
    [example] = re.findall(r"```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    account = f'[integrations.mail]\ntype = "smtp"\n{mail._address()}\n{mail._credentials()}\n'
    await site.start(one_hook(api).replace("\n        ", "\n") + account + example)

    async def digest():
        known, began = len(mail.api.messages), datetime.now(UTC)
        await eventually(lambda: datetime.now(UTC).second != began.second)  # a span ends on a whole second
        await site.cli("schedule", "run", "weekly-digest")
        await eventually(lambda: len(mail.api.messages) > known)
        message = mail.api.messages[-1].message
        return message["subject"], message.get_body(["plain"]).get_content().split()

    for source in ("google", "newsletter"):
        await site.post({"utm_source": source})
    await site.settled()
    subject, words = await digest()
    assert subject.startswith("2 leads since 20")
    assert " ".join(words) == "google: 1 newsletter: 1 hook: 2 delivered, 0 dead"
    subject, words = await digest()
    assert subject.startswith("0 leads since 20") and not words


@pytest.mark.slow
async def test_a_large_history_behind_a_backlog_is_counted_exactly(site, api):
    await site.start(one_hook(api))
    await site.cli("pause", "acme")
    await site.batch([{"data": {"n": n, "campaign": f"c{n % 3}"}} for n in range(10_000)])
    progress, context = [], await context_of(site)
    report = await reporting.report(context, ["campaign"], watcher=lambda *now: progress.append(now))
    assert leads_by_group(report) == {"c0": 3334, "c1": 3333, "c2": 3333}
    assert report["destinations"]["hook"]["waiting"] == 10_000
    assert progress == [(n, 10_000) for n in range(1000, 10_001, 1000)]

    result = await reporting.report(context, ["n"], kind="csv")
    assert len(result.groups) == reporting.MOST_GROUPS + 1 and result.groups["(all others)",].leads == 5000
    groups = result.as_digest()["groups"]
    assert len(groups) <= 51 and sum(each["leads"] for each in groups) == 10_000
    assert [each["group"] for each in groups].count(["(all others)"]) == 1


@given(st.lists(st.floats(0.001, 10**7), min_size=1), st.sampled_from([0.5, 0.95]))
def test_a_percentile_is_close_to_the_exact_one(seconds, share):
    times = Counter(round(math.log(each, 1.02)) for each in seconds)
    exact = sorted(seconds)[math.ceil(share * len(seconds)) - 1]
    assert reporting.Deliveries(times=times).percentile(share) == pytest.approx(exact, rel=0.015)

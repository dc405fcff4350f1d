"""`reconcile` and `check --live`, which read through the integration's owner."""

import asyncio
import ssl

import pytest

from forebay.rehearsal.simulator import Reply
from tests.connectors.vendors import DIRECTORIES, KINDS, form, simulate
from tests.harness.receiver import busiest
from tests.harness.site import one_hook

VERIFIED = 'verify_path = "/leads/{{ key }}"'


def found(report):
    return {
        name: sorted((each["kind"], each["id"]) for each in comparison["mismatches"])
        for name, comparison in report["destinations"].items()
    }


@pytest.mark.slow
async def test_finds_each_planted_mismatch_and_repairs_only_what_is_named(site, stack, api):
    *vendors, slack = [await simulate(stack, kind) for kind in (*DIRECTORIES, "slack")]
    close, _, salesforce, _ = vendors
    hook = one_hook(api, destination=VERIFIED).replace('["hook"]', str(["hook", "slack", *DIRECTORIES]))
    daemon = await site.start(hook + "".join(vendor.tables() for vendor in (*vendors, slack)))
    for vendor in vendors:
        vendor.plant("known@example.com", source="trade show")
    names = ("known", "deleted", "unwanted", "twice", "edited", "left", "erased")
    ids = {name: await site.post({"email": f"{name}@example.com", "source": "advert"}) for name in names}
    await site.settled()
    await site.cli("opt-out", "known@example.com")
    await site.settled()

    clean = (await site.cli("reconcile", "--json")).json()
    assert clean["ledger"] == [] and not any(found(clean).values())
    assert {name: each["checked"] for name, each in clean["destinations"].items()} == {
        **dict.fromkeys(("hook", *DIRECTORIES), 7),
        "slack": 0,
    }

    for vendor in vendors:
        for name in ("deleted", "unwanted", "erased"):
            vendor.api.remove(f"{name}@example.com")
        vendor.edit("edited@example.com", source="overwritten")
        vendor.api.opt_out("left@example.com")
    for vendor in (close, salesforce):
        vendor.plant("twice@example.com")
    close.api.account.set_unsubscribed("known@example.com", False)
    del api.writes[(await site.delivery(ids["deleted"]))["key"]]
    await site.cli("erase", "erased@example.com")
    await (await site.ledger()).shared.fetch("insert into tally_change values (now(), 'hook', 'delivered', 1)")
    await daemon.stop()  # the command takes the leases itself

    report = (await site.cli("reconcile", "--json", "--repair", code=1)).json()
    missing = [("missing", ids["deleted"]), ("missing", ids["unwanted"])]
    everywhere = [("consent", ids["left"]), ("first_conversion", ids["edited"]), *missing]
    assert found(report) == {
        "hook": missing[:1],
        "slack": [],
        "close": sorted([*everywhere, ("duplicated", ids["twice"]), ("consent", ids["known"])]),
        "salesforce": sorted([*everywhere, ("duplicated", ids["twice"])]),
        "hubspot": everywhere,
        "mailchimp": everywhere,
    }
    assert report["ledger"] == [{"name": "hook", "counter": "delivered", "counted": 8, "stored": 7}]
    assert report["repaired"] == 0

    await site.start()
    ran = await site.cli("reconcile", "--repair", "--id", ids["deleted"], "--id", ids["erased"], code=1)
    assert "slack cannot be checked" in ran.out and "Queued 5 deliveries again" in ran.out
    await site.settled()
    for vendor in vendors:
        assert vendor.held("deleted@example.com") == {"source": "advert"}
        assert not vendor.api.records_for("unwanted@example.com") + vendor.api.records_for("erased@example.com")
    assert len(api.writes) == 7


@pytest.mark.slow
@pytest.mark.timed
async def test_stays_inside_the_quota_and_behind_live_leads(site, api):
    await site.start(one_hook(api, integration='rate = "40/s"', destination=VERIFIED))
    await site.batch(60)
    await site.settled()

    reconciling = asyncio.create_task(site.cli("reconcile"))
    await api.wait_until(lambda: api.calls[-1].method == "GET")
    await site.post_many(30)
    await reconciling
    await site.settled()

    methods = "".join(call.method[0] for call in api.calls[60:])
    assert methods.strip("G").count("G") < 20 and methods.endswith("G")
    assert busiest(api.calls, 1) <= 40

    api.fault = lambda call: Reply(403)
    assert "could not be looked up: HTTP 403" in (await site.cli("reconcile", "--since", "1h", code=1)).out


async def test_check_live_tries_everything_and_writes_nothing(site, stack, tls):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tls.cert, tls.key)
    vendors = [await simulate(stack, kind, **({} if kind == "smtp" else {"tls": context})) for kind in KINDS]
    close, hubspot, salesforce, mailchimp, smtp, slack = vendors

    def tables(*vendors):
        return "".join(vendor.tables(integration=f'ca_file = "{tls.ca}"') for vendor in vendors)

    async def failures(code):
        checks = (await site.cli("check", "--live", "--json", code=code)).json()["checks"]
        assert all(check["ok"] is not None for check in checks)
        return {check["name"]: check["detail"] for check in checks if not check["ok"]}

    daemon = site.prepare(form(*KINDS) + tables(*vendors))
    assert await failures(0) == {}  # before the database has been set up
    await daemon.start()
    assert "TLSv1.3" in (await site.cli("check", "--live")).out

    smtp.api.fault = lambda call: Reply(554)
    slack.api.quirks.dead_hook = (410, "channel_is_archived")
    edited = tables(close, mailchimp).replace("cf_source", "cf_typo").replace("SOURCE", "TYPO")
    edited += tables(hubspot).replace(hubspot.api.token, "revoked") + salesforce.tables() + tables(smtp, slack)
    site.prepare(edited)

    failed = await failures(1)
    assert "certificate verify failed" in failed.pop("salesforce: connection")
    assert "554" in failed.pop("smtp: connection")
    assert failed == {
        "close: fields of close": "custom.cf_typo is missing, or hidden from this user",
        "mailchimp: fields of mailchimp": "TYPO is missing, or hidden from this user",
        "hubspot: credentials": "HTTP 401",
        "slack: credentials": "HTTP 410: channel_is_archived",
    }
    assert not any(call.acted for vendor in vendors for call in vendor.writes)

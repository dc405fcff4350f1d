"""What every connector must do. Each test runs all the vendors side by side, on one daemon."""

import pytest

from forebay.rehearsal.simulator import ActThenDrop, Reply, Reset
from tests.connectors.vendors import DIRECTORIES, KINDS, next_second, start
from tests.harness.waiting import eventually

ANA = "ana@example.com"


async def outcomes(site, submission_id):
    await site.settled()
    deliveries = (await site.get(f"/v1/submissions/{submission_id}"))["deliveries"]
    return {each["destination"]: each["reason"] or each["state"] for each in deliveries}


def copies(vendors, email):
    return {vendor.kind: len(vendor.api.records_for(email)) for vendor in vendors}


@pytest.mark.slow
async def test_each_submission_arrives_once_whatever_befalls_its_write(site, stack):
    vendors = await start(site, stack, KINDS, destination='settle = "1s"')
    delivered, once = dict.fromkeys(KINDS, "delivered"), dict.fromkeys(KINDS, 1)

    assert await outcomes(site, await site.post({"email": ANA, "name": "Ana Quixote"})) == delivered
    assert copies(vendors, ANA) == once

    for vendor in vendors:
        vendor.strike_writes(*map(Reply, (451, 421) if vendor.kind == "smtp" else (429, 503)))
    assert await outcomes(site, await site.post({"email": "refused@example.com"})) == delivered
    assert copies(vendors, "refused@example.com") == once

    held = delivered | {"smtp": "unclear", "slack": "unclear"}
    for vendor in vendors:
        vendor.strike_writes(ActThenDrop())
    assert await outcomes(site, await site.post({"email": "dropped@example.com"})) == held
    assert copies(vendors, "dropped@example.com") == once

    for vendor in vendors:
        vendor.strike_writes(Reset())
    assert await outcomes(site, await site.post({"email": "reset@example.com"})) == held
    assert copies(vendors, "reset@example.com") == once | {"smtp": 0, "slack": 0}

    for vendor in vendors:
        quoting = b'{"message": "bad@example.com is Quixote"}'
        vendor.strike_writes(Reply(554 if vendor.kind == "smtp" else 400, body=quoting))
    assert await outcomes(site, await site.post({"email": "bad@example.com"})) == dict.fromkeys(KINDS, "rejected")
    for kind in KINDS:
        [request] = (await site.cli("replay", kind, "--dry-run", "--json")).json()["requests"]
        assert "example.com" not in str(request).replace("forms@example.com", "")

    for place in (site.dump().decode(), site.instances[0].log()):
        assert "Quixote" not in place and "example.com" not in place
    [close] = [vendor for vendor in vendors if vendor.kind == "close"]
    assert all(len(close.api.records_for(f"{name}@example.com")[0]["notes"]) == 1 for name in ("dropped", "reset"))


async def test_a_revoked_key_holds_the_backlog_and_an_outage_too(site, stack):
    vendors = await start(site, stack, KINDS, destination='settle = "1s"\nmax_attempts = 3')
    for vendor in vendors:
        refusal = Reply({"smtp": 530, "slack": 404}.get(vendor.kind, 401))
        vendor.api.fault = lambda call, refusal=refusal: None if getattr(call, "stage", "") == "connect" else refusal
    await site.batch([{"data": {"email": f"lead{n}@example.com"}} for n in range(12)])
    await site.until(lambda report: all(each.get("breaker") == "open" for each in report["integrations"].values()))

    for vendor in vendors:
        vendor.api.fault = None

    assert await site.settled() == {"delivered": 12 * len(KINDS)}
    assert all(copies(vendors, f"lead{n}@example.com") == dict.fromkeys(KINDS, 1) for n in range(12))


async def test_history_survives_any_order_of_delivery(site, stack):
    vendors = await start(site, stack, DIRECTORIES)
    earlier = {"name": "Annie", "title": "Intern", "source": "webinar"}
    later = {"name": "Ana", "title": "", "source": "advert"}
    for vendor in vendors:
        vendor.plant("known@example.com", source="trade show")

    for email in (ANA, "known@example.com"):
        await site.post(earlier | {"email": email})
        await site.settled()
        await site.post(later | {"email": f" {email.upper()} "})
    delayed = [{"data": earlier | {"email": "bo@example.com"}, "delay": "1s"}]
    await site.batch([*delayed, {"data": later | {"email": "bo@example.com"}}])
    await site.batch([{"data": each | {"email": "cy@example.com"}} for each in (*[earlier] * 8, later)])
    assert (await site.settled()).keys() == {"delivered"}

    merged = {"name": "Ana", "title": "Intern", "source": "webinar"}
    for vendor in vendors:
        assert [vendor.held(f"{name}@example.com") for name in ("ana", "bo", "cy")] == [merged] * 3, vendor.kind
        assert vendor.held("known@example.com") == merged | {"source": "trade show"}


@pytest.mark.slow
async def test_a_replay_overwrites_nothing_newer(site, stack):
    vendors = await start(site, stack, DIRECTORIES)

    async def post_in_vain(data):
        for vendor in vendors:
            vendor.strike_writes(Reply(400))
        assert set((await outcomes(site, await site.post(data))).values()) == {"rejected"}

    await post_in_vain({"email": ANA, "name": "Annie", "title": "Intern", "source": "webinar"})
    await site.post({"email": ANA, "name": "Ana", "source": "advert"})
    await site.post({"email": "edited@example.com", "name": "First"})
    await site.settled()
    await post_in_vain({"email": "edited@example.com", "name": "Second", "title": "Buyer"})
    for name in ("First", "Second"):
        await post_in_vain({"email": "untouched@example.com", "name": name})
    for vendor in vendors:
        vendor.edit("edited@example.com", name="Corrected by sales")

    for vendor in vendors:
        await site.cli("replay", vendor.kind)

        assert vendor.held(ANA) == {"name": "Ana", "title": "Intern", "source": "webinar"}
        assert vendor.held("edited@example.com") == {"name": "Corrected by sales", "title": "Buyer"}
        assert vendor.held("untouched@example.com") == {"name": "Second"}


async def test_a_retry_overwrites_what_was_there_but_not_an_edit_made_meanwhile(site, stack):
    vendors = await start(site, stack, DIRECTORIES)
    for vendor in vendors:
        vendor.plant(ANA, name="Old name", title="Old title")

        def fail_once_while_sales_edits(call, vendor=vendor):
            if vendor.is_write(call):
                vendor.api.fault = None
                vendor.edit(ANA, name="Corrected by sales")
                return Reply(503)
            return None

        vendor.api.fault = fail_once_while_sales_edits
    await next_second()

    await site.post({"email": ANA, "name": "Ana", "title": "Buyer"})

    assert await site.settled() == {"delivered": len(DIRECTORIES)}
    for vendor in vendors:
        assert vendor.held(ANA) == {"name": "Corrected by sales", "title": "Buyer"}, vendor.kind


async def test_a_retry_finishes_a_write_that_broke_off_halfway(site, stack):
    [close] = await start(site, stack, ["close"])
    close.plant(ANA, name="Old name", title="Old title")
    close.strike_writes(None, Reply(503))  # the lead takes its fields, and then its contact does not

    await site.post({"email": ANA, "name": "Ana", "title": "Buyer"})

    assert await site.settled() == {"delivered": 1}
    assert [call.status for call in close.writes[:3]] == [200, 503, 200]
    assert close.held(ANA) == {"name": "Ana", "title": "Buyer"}


async def test_odd_text_and_deleted_records(site, stack):
    vendors = await start(site, stack, DIRECTORIES)
    email, name = "o'neil+a/b&c=d#e%41@example.com", '\'; DROP \\ "Zoë" <b>{{ id }}'

    for _ in range(2):
        assert set((await outcomes(site, await site.post({"email": email, "name": name}))).values()) == {"delivered"}
        for vendor in vendors:
            assert vendor.held(email) == {"name": name}
            vendor.api.remove(email)

    assert set((await outcomes(site, await site.post({"name": "Nobody"}))).values()) == {"rejected"}


async def test_a_drain_between_steps_repeats_none(site, stack):
    vendors = await start(site, stack, DIRECTORIES, rate="40/s")
    for vendor in vendors:
        vendor.api.latency = 0.05
    await site.batch([{"data": {"email": f"lead{n % 10}@example.com", "name": f"v{n}"}} for n in range(20)])
    await eventually(lambda: all(vendor.writes for vendor in vendors))

    assert await site.instances[0].stop() == 0
    await site.start()

    assert await site.settled() == {"delivered": 20 * len(DIRECTORIES)}
    for vendor in vendors:
        assert [vendor.held(f"lead{n}@example.com") for n in range(10)] == [{"name": f"v{n + 10}"} for n in range(10)]
    assert len(vendors[0].api.account.notes) == 20


@pytest.mark.slow
async def test_what_the_vendors_leave_unsaid_may_go_the_other_way(site, stack):
    close, *_ = vendors = await start(site, stack, DIRECTORIES, destination='settle = "2s"')
    otherwise = {
        "close": {"search_ignores_case": False, "search_lag": 0.5, "list_lag": 0.5, "newest_note_first": False},
        "hubspot": {"read_lag": 0.5, "opt_out_property": False, "repeated_opt_out_status": 400},
        "salesforce": {"query_page": 1, "duplicate_rule": "block", "duplicate_result_key": None},
        "mailchimp": {"max_connections": 1, "throttle_status": 403, "keeps_omitted_merge_fields": False},
    }
    for vendor in vendors:
        for name, value in otherwise[vendor.kind].items():
            setattr(vendor.api.quirks, name, value)
        vendor.strike_writes(*[ActThenDrop()] * 4)

    visits = [{"email": f"{who}@Example.com", field: "x"} for who in ("Ana", "Bo") for field in ("name", "title")]
    await site.batch([{"data": data} for data in visits])
    assert await site.settled() == {"delivered": 4 * len(DIRECTORIES)}
    await site.cli("opt-out", ANA)
    await site.settled()
    await site.post({"email": ANA})

    assert await site.settled() == {"delivered": 5 * len(DIRECTORIES) + 3, "suppressed": 1}
    for vendor in vendors:
        assert vendor.held(ANA) == vendor.held("bo@example.com") == {"name": "x", "title": "x"}
        assert vendor.api.opted_out(ANA)
    assert len(close.api.account.notes) == 5

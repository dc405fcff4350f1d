"""HubSpot and Salesforce, whose deliveries share calls."""

import pytest

from forebay.rehearsal.simulator import Reply, json_reply
from forebay.rehearsal.vendors.salesforce.org import ASSIGNED_QUEUE, Field
from tests.connectors.vendors import form, simulate, start
from tests.harness.receiver import busiest

ANA = "ana@example.com"
BATCHING = ("hubspot", "salesforce")


def leads(count, **data):
    return [{"data": {"email": f"lead{n}@example.com", "name": f"Lead {n}"} | data} for n in range(count)]


@pytest.mark.timed
async def test_a_backlog_shares_calls_within_the_quota(site, stack):
    vendors = [await simulate(stack, kind, quotas=[(10, 1)]) for kind in BATCHING]
    await site.start(form(*BATCHING) + "".join(vendor.tables(rate="10/s") for vendor in vendors))

    await site.batch(leads(1000))

    assert await site.settled() == {"delivered": 2000}
    for vendor in vendors:
        assert all(vendor.held(f"lead{n}@example.com") == {"name": f"Lead {n}"} for n in range(1000))
        assert len(vendor.api.calls) < 100
        assert busiest(vendor.api.calls, 1) <= 10
    paths = [call.path for vendor in vendors for call in vendor.api.calls]
    assert [sum(part in path for path in paths) for part in ("/properties/", "/Lead/describe/")] == [1, 1]


@pytest.mark.slow
async def test_hubspot_takes_45_leads_a_call_when_the_quota_is_the_limit(site, stack):
    hubspot = await simulate(stack, "hubspot", quotas=[(2, 1)])
    await site.start(form("hubspot") + hubspot.tables(rate="2/s"))

    await site.batch(leads(2500, source="advert"))

    assert await site.settled(120) == {"delivered": 2500}
    assert len(hubspot.api.portal.contacts) / len(hubspot.api.calls) >= 45
    assert sum("/properties/" in call.path for call in hubspot.api.calls) == 1
    assert not any(call.status == 429 for call in hubspot.api.calls)


async def test_bad_records_and_repeated_addresses_sink_no_neighbour(site, stack):
    hubspot, salesforce = vendors = await start(site, stack, BATCHING, integration="concurrency = 2")
    hubspot.api.portal.define("jobtitle", "number")
    hubspot.api.quirks.trace_ids_in_results = False
    hubspot.api.plant("primary@example.com", {"hs_additional_emails": "second@example.com"})
    salesforce.api.org.define("Lead", Field("Title", "double"))  # a bad one would fail the whole call
    for vendor in vendors:
        vendor.api.latency = 0.02
    items = leads(60, title="1")
    items[7]["data"]["title"] = "not a number"
    items[8]["data"]["email"] = "no@dot"
    items += [{"data": {"email": f"{name}@example.com", "name": name}} for name in ("primary", "second", "LEAD1")]

    ids = [item["id"] for item in (await site.batch(items))["items"]]

    assert await site.settled() == {"delivered": 2 * 62, "dead": 2}
    for vendor in vendors:
        assert (await site.delivery(ids[7], vendor.kind))["left_out"] == {vendor.fields["title"]: "not a number"}
        assert (await site.delivery(ids[8], vendor.kind))["reason"] == "rejected"
        assert vendor.held("lead1@example.com")["name"] == "LEAD1"
        assert vendor.api.peak_in_flight <= 2
    assert "INVALID_EMAIL: email" in (await site.cli("dead")).out
    assert hubspot.api.records_for("second@example.com")[0]["email"] == "primary@example.com"


async def test_hubspots_own_ways_to_fail(site, stack):
    [hubspot] = await start(site, stack, ["hubspot"])
    api = hubspot.api

    api.quirks.empty_batches = True
    submission = await site.post({"email": ANA, "name": "Ana"})
    await api.wait_until(lambda: any(call.status for call in hubspot.writes))
    api.quirks.empty_batches = False
    assert (await site.outcome(submission, "hubspot"))["attempts"] > 1
    assert hubspot.held(ANA) == {"name": "Ana"}

    api.quirks.read_lag = 60
    hubspot.plant("bo@example.com", source="trade show")
    hubspot.strike_writes(Reply(423, {"Retry-After": "0.1"}), Reply(477, {"Retry-After": "0.1"}))
    delivery = await site.outcome(await site.post({"email": "bo@example.com", "name": "Bo", "source": "ad"}), "hubspot")
    assert delivery["attempts"] == 1
    assert hubspot.held("bo@example.com") == {"name": "Bo", "source": "trade show"}

    hubspot.strike_writes(json_reply(429, {"policyName": "DAILY"}))
    await site.post({"email": "cy@example.com"})
    await site.until(lambda report: report["integrations"]["hubspot"]["cooldown_s"] > 300)


async def test_salesforces_own_ways(site, stack):
    credentials = 'client_id = "client-id"\nclient_secret = "client-secret"'
    [salesforce] = await start(site, stack, ["salesforce"], credentials=credentials)
    api, org = salesforce.api, salesforce.api.org

    async def deliver(**data):
        delivery = await site.outcome(await site.post({"email": ANA} | data), "salesforce")
        assert delivery["state"] == "delivered"
        [record] = api.records_for(ANA)
        return record

    del org.fields("Contact")["first_source__c"]
    lead = await deliver(name="Annie", source="advert")
    assert (lead["Company"], lead["OwnerId"]) == ("[not provided]", ASSIGNED_QUEUE)

    api.edit(ANA, {"OwnerId": "005000000000009AAA"})
    api.oauth.revoke_access_token()
    org.locked.add(lead["Id"])
    api.on_call = lambda call: call.method == "PATCH" and org.locked.clear()
    lead = await deliver(name="Ana")
    assert (lead["FirstName"], lead["OwnerId"]) == ("Ana", "005000000000009AAA")

    contact_id = org.convert(lead["Id"])
    contact = await deliver(title="Buyer")
    assert (contact["Id"], contact["Title"]) == (contact_id, "Buyer")
    await site.cli("reconcile")  # a contact has no first-conversion field to lose

    hostile = "x')or(Email!='@example.com"
    await site.outcome(await site.post({"email": hostile, "name": "Mallory"}), "salesforce")
    assert salesforce.held(ANA)["name"] == "Ana"
    assert all(call.status == 200 for call in api.calls[-3:])

    salesforce.strike_writes(json_reply(403, [{"errorCode": "REQUEST_LIMIT_EXCEEDED", "message": "TotalRequests"}]))
    await site.post({"email": "cy@example.com"})
    await site.until(lambda report: report["integrations"]["salesforce"]["cooldown_s"] > 100)


@pytest.mark.parametrize("kind", BATCHING)
async def test_a_field_that_does_not_exist_holds_a_backlog_until_it_does(site, stack, kind):
    vendor = await simulate(stack, kind)
    await site.start(form(kind) + vendor.tables().replace(vendor.fields["source"], "not_yet"))
    await site.batch(leads(30, source="advert"))
    await site.until(lambda report: report["destinations"][kind]["outage"])

    vendor.api.add_field("not_yet")

    assert await site.settled() == {"delivered": 30}
    assert vendor.api.records_for("lead29@example.com")[0]["not_yet"] == "advert"


async def test_one_persons_flood_keeps_nobody_else_waiting(site, stack):
    hubspot = await simulate(stack, "hubspot")
    await site.start(form("hubspot") + hubspot.tables(rate="10/s", integration="concurrency = 1"))
    await site.batch([{"data": {"email": ANA, "name": f"v{n}"}} for n in range(500)])
    await hubspot.api.wait_until(lambda: hubspot.writes)

    await site.outcome(await site.post({"email": "bo@example.com"}), "hubspot")

    assert (await site.status())["destinations"]["hubspot"]["delivered"] < 100

"""What each vendor does that the others do not."""

import pytest

from forebay.ledger.people.opt_outs import OptOuts
from forebay.rehearsal.vendors.salesforce.org import Field
from tests.connectors.vendors import form, simulate, start
from tests.harness.waiting import eventually

ANA, BO = "ana@example.com", "bo@example.com"
POLLING = 'poll_opt_outs = "300ms"'
HOOK_SECRET = "a-secret-for-the-webhook"


def leads(count, **data):
    return [{"data": {"email": f"lead{n}@example.com", "name": f"Lead {n}"} | data} for n in range(count)]


async def deliver(site, vendor, **data):
    delivery = await site.outcome(await site.post({"email": ANA} | data), vendor.kind)
    assert delivery["state"] == "delivered", delivery
    return delivery


async def is_out(site, email):
    return (await OptOuts(await site.ledger()).status(email)).opted_out


async def is_held_for(site, submission_id, cause):
    return cause in (await site.cli("show", submission_id)).out


@pytest.mark.parametrize("nested_errors", [False, True])
async def test_hubspot_names_a_refused_or_deleted_property_in_either_way(site, stack, nested_errors):
    [hubspot] = await start(site, stack, ["hubspot"])
    portal = hubspot.api.portal
    hubspot.api.quirks.nested_errors = nested_errors
    portal.define("jobtitle", "enumeration")  # its options are listed elsewhere, as those of an owner are
    for n in range(10):
        hubspot.plant(f"lead{n}@example.com")

    first, *_ = (await site.batch(leads(20, title="Nobody")))["items"]

    assert await site.settled() == {"delivered": 20}
    assert (await site.delivery(first["id"], "hubspot"))["left_out"] == {"jobtitle": "refused: INVALID_OPTION"}
    assert all(hubspot.held(f"lead{n}@example.com") == {"name": f"Lead {n}"} for n in range(20))

    del portal.properties["first_source"]
    held = await site.post({"email": ANA, "source": "advert"})
    await eventually(lambda: is_held_for(site, held, "first_source"))
    hubspot.api.add_field("first_source")
    assert await site.settled() == {"delivered": 21}
    assert hubspot.held(ANA) == {"source": "advert"}


async def test_hubspot_full_or_strict_holds_leads_and_its_own_changes_are_no_edits(site, stack):
    [hubspot] = await start(site, stack, ["hubspot"], destination="max_attempts = 1")
    api = hubspot.api
    api.plant(ANA, {"firstname": "Old"})
    api.quirks.most_contacts, api.portal.required = 1, {"company"}
    held = await site.post({"email": BO})
    await eventually(lambda: is_held_for(site, held, "HTTP 402"))
    api.quirks.most_contacts = None
    await eventually(lambda: is_held_for(site, held, "required, but not mapped: company"))
    await site.cli("pause", "hubspot")

    await site.post({"email": ANA, "name": "Ana"})
    api.edit(ANA, {"city": "Oslo"})
    api.portal.required.clear()
    await site.cli("resume", "hubspot")

    assert await site.settled() == {"delivered": 2}
    assert hubspot.held(ANA) == {"name": "Ana"}
    assert all("/2026-09/" in call.route for call in api.calls)


async def test_hubspots_subscription_types_and_secondary_addresses_are_polled(site, stack):
    hubspot = await simulate(stack, "hubspot")
    api = hubspot.api
    for number in range(70, 78):
        api.portal.add_subscription_type(number, f"Newsletter {number}")
    api.plant(ANA, {"hs_additional_emails": "second@example.com"})
    for email, subscription_type in ((ANA, 7), (BO, 77), ("sales-only@example.com", 8)):
        if email != ANA:
            api.plant(email)
        api.portal.leave(email, subscription_type)

    await site.start(form("hubspot") + hubspot.tables(integration=POLLING))

    for email in (ANA, "second@example.com", BO):
        await eventually(lambda email=email: is_out(site, email))
    assert not await is_out(site, "sales-only@example.com")


async def test_salesforces_duplicate_alert_validation_rule_and_heavy_trigger_cost_no_lead(site, stack):
    salesforce = await simulate(stack, "salesforce")
    api = salesforce.api
    await site.start(form("salesforce") + salesforce.tables())
    api.plant("work@example.com", {"FirstName": "Ana", "Title": "Buyer", "LastName": "[not provided]"})
    api.edit("work@example.com", {"Company": "[not provided]"})
    await deliver(site, salesforce, name="Ana", title="Buyer")

    api.org.validation_rules["Title"] = lambda title: title != "King"
    delivery = await deliver(site, salesforce, email=BO, name="Bo", title="King")
    assert delivery["left_out"] == {"Title": "refused: FIELD_CUSTOM_VALIDATION_EXCEPTION"}
    api.org.define("Lead", Field("Title", length=4))
    assert (await deliver(site, salesforce, email=BO, title="Chief"))["left_out"] == {"Title": "cut to 4 characters"}
    assert salesforce.held(BO) == {"name": "Bo", "title": "Chie"}

    api.quirks.trigger_limit, api.latency = 12, 0.02
    items = (await site.batch(leads(300)))["items"]
    assert await site.settled() == {"delivered": 303}
    assert len(api.org.records["Lead"]) == 303
    assert (await site.delivery(items[150]["id"], "salesforce"))["attempts"] == 1
    assert any(len(call.json()["records"]) > 12 for call in salesforce.writes)


@pytest.mark.slow
async def test_salesforces_maintenance_holds_leads_and_opt_outs_without_using_attempts(site, stack):
    [salesforce] = await start(site, stack, ["salesforce"], destination="max_attempts = 1")
    api = salesforce.api
    await deliver(site, salesforce)
    api.quirks.in_maintenance = True
    await site.cli("opt-out", ANA)
    await site.post_many(8)
    await api.wait_until(lambda: len(salesforce.writes) > 1 and salesforce.writes[-1].status)
    await site.until(lambda report: not report["destinations"]["salesforce"]["sending"])
    api.quirks.in_maintenance = False

    assert await site.settled() == {"delivered": 10}
    assert (len(api.org.records["Lead"]), api.opted_out(ANA)) == (9, True)


async def test_a_salesforce_record_that_may_not_be_edited_delays_no_other_lead(site, stack):
    [salesforce] = await start(site, stack, ["salesforce"])
    salesforce.api.org.read_only.add(salesforce.plant(ANA))
    held = await site.post({"email": ANA, "title": "Buyer"})
    await eventually(lambda: is_held_for(site, held, "Modify All"))

    await deliver(site, salesforce, email=BO)
    salesforce.api.org.read_only.clear()

    assert await site.settled() == {"delivered": 2}
    assert salesforce.held(ANA) == {"title": "Buyer"}


async def test_an_org_with_person_accounts_gets_no_placeholder_company(site, stack):
    [salesforce] = await start(site, stack, ["salesforce"])
    salesforce.api.org.enable_person_accounts()
    await deliver(site, salesforce)

    [lead] = salesforce.api.records_for(ANA)
    assert (lead.get("Company"), lead["LastName"]) == (None, "[not provided]")


async def test_hubspots_sensitive_properties_can_be_mapped(site, stack):
    [hubspot] = await start(site, stack, ["hubspot"])
    hubspot.api.portal.define("jobtitle", sensitivity="sensitive")
    hubspot.api.portal.define("first_source", sensitivity="highly_sensitive")
    await deliver(site, hubspot, title="Patient", source="clinic")

    assert hubspot.held(ANA) == {"title": "Patient", "source": "clinic"}


async def test_salesforces_converted_lead_is_followed_and_a_hidden_flag_spoils_only_its_own_kind(site, stack):
    [salesforce] = await start(site, stack, ["salesforce"])
    api, org = salesforce.api, salesforce.api.org
    contact_id = org.convert(api.plant("work@example.com"))
    org.convert(api.plant(ANA), into=contact_id)

    await deliver(site, salesforce, title="Buyer")
    await site.cli("opt-out", ANA)
    await site.settled()

    assert not api.records_for(ANA)
    assert salesforce.held("work@example.com") == {"title": "Buyer"}
    assert api.opted_out("work@example.com")

    org.convert(api.plant("returned@example.com", {"HasOptedOutOfEmail": True}))
    api.opt_out(BO)
    org.hide("Contact", "HasOptedOutOfEmail")
    await site.instances[0].stop()
    daemon = await site.start(form("salesforce") + salesforce.tables(integration=POLLING))
    await eventually(lambda: "HasOptedOutOfEmail is hidden on Contact" in daemon.log())
    assert await is_out(site, BO) and not await is_out(site, "returned@example.com")


async def test_closes_events_without_data_stop_no_poll_and_a_deleted_field_kills_no_lead(site, stack):
    close = await simulate(stack, "close")
    api = close.api
    api.quirks.event_data_s = 0
    api.add_field("contact.custom.cf_role")
    tables = close.tables(integration=POLLING).replace('"description"', '"contact.custom.cf_role"')
    await site.start(form("close") + tables)
    await deliver(site, close, email="first@example.com")
    await api.wait_until(lambda: any(call.route.endswith("/event/") for call in api.calls))

    api.opt_out(BO)
    await eventually(lambda: is_out(site, BO))

    del api.account.custom_fields["contact"]["cf_role"]
    held = await site.post({"email": ANA, "title": "Buyer"})
    await eventually(lambda: is_held_for(site, held, "contact.custom.cf_role"))
    api.add_field("contact.custom.cf_role")
    assert await site.settled() == {"delivered": 2}
    assert api.records_for(ANA)[0]["contact.custom.cf_role"] == "Buyer"


async def test_mailchimp_subscribes_who_never_left_whatever_else_their_record_holds(site, stack):
    mailchimp = await simulate(stack, "mailchimp")
    api, audience = mailchimp.api, mailchimp.api.audience
    audience.add_group("Frequency", ["Daily", "Weekly"], "radio")
    audience.define("NEEDED", required=True)
    audience.define("ZIP", "zip")
    parts = ", ".join(f'ADDRESS.{part} = "{{{{ data.{part} }}}}"' for part in ("addr1", "city", "state", "zip"))
    more = 'tags = ["{{ data.topics }}"]\ngroups.Frequency = "{{ data.often }}"'
    tables = mailchimp.tables(destination=more).replace(
        "fields = {", f'fields = {{ {parts}, ZIP = "{{{{ data.code }}}}",'
    )
    await site.start(form("mailchimp") + tables)
    for email, status in ((ANA, "transactional"), (BO, "pending"), ("cy@example.com", "subscribed")):
        audience.add(email, status, {"ADDRESS": {"city": "Salem"}}, validate=False)

    delivery = await deliver(site, mailchimp, name="Ana", often="daily", code="W1A", city="Oslo")
    home = {"addr1": "1 Main St", "city": "Salem", "state": "OR", "zip": "97301"}
    await site.post([("email", ANA), ("topics", "a, b"), ("topics", "c"), ("often", "Weekly"), *home.items()])
    for email in (BO, "new@example.com"):
        await deliver(site, mailchimp, email=email)
    audience.set_status(audience.member("cy@example.com"), "archived")
    await site.cli("opt-out", "cy@example.com")

    assert await site.settled() == {"delivered": 5}
    assert delivery["left_out"] == {"ADDRESS": "an address without addr1, state, zip", "ZIP": "refused: HTTP 400"}
    [ana] = api.records_for(ANA)
    assert (ana["FNAME"], ana["ZIP"], ana["ADDRESS"]) == ("Ana", "", home)
    assert (ana["tags"], ana["groups"]) == (["a, b", "c"], ["Weekly"])
    assert [member["status"] for member in audience.members.values()] == [
        *("subscribed", "subscribed", "unsubscribed", "subscribed")
    ]

    audience.change_address(audience.member(ANA), "moved@example.com")
    await site.cli("opt-out", ANA)
    await eventually(lambda: api.opted_out("moved@example.com"))


async def test_mailchimp_asks_someone_who_comes_back_to_confirm(site, stack):
    [mailchimp] = await start(site, stack, ["mailchimp"])
    api, audience = mailchimp.api, mailchimp.api.audience
    api.opt_out(ANA)
    assert (await site.outcome(await site.post({"email": ANA}), "mailchimp"))["reason"] == "opted_out"
    await site.cli("opt-in", ANA)
    assert api.opted_out(ANA)

    for _ in range(3):  # signing up again is no confirmation
        await deliver(site, mailchimp, name="Ana")

    assert (audience.member(ANA)["status"], audience.asked_to_confirm) == ("pending", [ANA])
    audience.set_status(audience.member(ANA), "subscribed")
    await deliver(site, mailchimp)
    api.opt_out(ANA)
    assert (await site.outcome(await site.post({"email": ANA}), "mailchimp"))["reason"] == "opted_out"


async def test_mailchimps_webhook_is_signed_and_reports_complaints_and_new_addresses(site, stack):
    mailchimp = await simulate(stack, "mailchimp")
    api = mailchimp.api
    secrets = f'webhook_secret = "{HOOK_SECRET}"\nwebhook_signing_secret = ["another", "{api.signing_secret}"]'
    await site.start(form("mailchimp") + mailchimp.tables(integration=secrets))

    async def call(headers, body):
        url = f"{site.url}/hooks/mailchimp/mailchimp/{HOOK_SECRET}"
        async with site.http.post(url, data=body, headers=headers) as reply:
            return reply.status

    headers, body = api.unsubscribe_webhook(ANA)
    assert await call({"Content-Type": headers["Content-Type"]}, body) == 401
    assert await call(headers, body.replace(b"ana", b"bo")) == 401
    assert await call(*api.webhook("unsubscribe", email=BO, age_s=400)) == 401
    assert await call(*api.webhook("cleaned", email=BO, reason="hard")) == 200
    assert await call(*api.webhook("upemail", old_email=BO, new_email="bo2@example.com")) == 200
    assert await call(*api.webhook("cleaned", email=ANA, reason="abuse")) == 200
    assert await call(*api.webhook("upemail", old_email=ANA, new_email="ana2@example.com")) == 200

    assert [await is_out(site, f"{name}@example.com") for name in ("bo", "bo2", "ana", "ana2")] == [0, 0, 1, 1]

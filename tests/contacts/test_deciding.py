"""A delivery goes to the visitor's own address, or waits for the setting that says which that is."""

import csv

from tests.connectors.vendors import form, simulate
from tests.harness.editing import reload
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

ANA, BO, NUMBER = "ana@example.com", "bo@example.com", "+442079460958"
PERSON = 'body = { email = "{{ email }}", phone = "{{ phone }}" }'

ROWS = [
    ({"Name": "Ana", "emailTo": "sales@example.com", "txtEmail": ANA}, ANA, ""),
    ({"Preferred Email": ANA, "Preferred Phone": "+44 20 7946 0958"}, ANA, NUMBER),
    ({"mailing_address": "1 High St", "Reach me at": ANA}, ANA, ""),
    ({"Assistant's Phone": "020 7946 0111", "Business Phone": "020 7946 0958", "E-mail Address": ""}, "", NUMBER),
    ({"Name": "Ana", "Celular": "02079460958"}, "", NUMBER),
    ({"E-mail 1 - Value": f"{ANA} ::: a2@example.com", "Phone 1 - Value": f"{NUMBER} ::: +442079460959"}, ANA, NUMBER),
]


async def waiting_for(site, submission_id, destination="hook"):
    async def reason():
        text = (await site.delivery(submission_id, destination)).get("waiting_for") or ""
        return ("_field" in text or "consent_value" in text) and text

    return await eventually(reason)


async def test_the_visitors_own_address_and_number_are_delivered_from_posts_and_imports(site, api, tmp_path):
    await site.start(one_hook(api, form='country = "GB"', destination=PERSON))
    for n, (row, *_) in enumerate(ROWS):
        await site.outcome(await site.post(row))
        with (path := tmp_path / f"{n}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([row, row.values()])
        await site.cli("import", path, "--form", "contact")
        await site.settled()

    delivered = [(each.json()["email"] or "", each.json()["phone"] or "") for each in api.calls]
    assert delivered == [(email, phone) for _, email, phone in ROWS for _ in ("post", "import")]
    for who in ("a2@example.com", "+442079460959"):
        assert (await site.cli("erase", who, "--dry-run", "--json")).json()["submissions"] == 2


async def test_two_addresses_wait_for_email_field_and_are_then_filed_under_the_right_person(site, api, stack):
    crm = await simulate(stack, "hubspot")
    tables = f"""
        [integrations.acme]
        type = "http"
        base_url = "{api.url}"
        [destinations.plain]
        integration = "acme"
        [destinations.personal]
        integration = "acme"
        order_by = "{{{{ email }}}}"
        {PERSON}
    """
    instance = await site.start(form("hubspot", "plain", "personal") + crm.tables() + tables)
    lead = await site.post({"q1": BO, "q2": ANA, "name": "Ana"})
    mistyped = await site.post({"q1": "cy@example.com", "q3": "di@example.com"})

    for destination in ("hubspot", "personal"):
        assert "forms.contact.email_field" in await waiting_for(site, lead, destination)
    assert (await site.outcome(lead, "plain"))["state"] == "delivered"
    assert f"No setting says who sent {lead}" in (await site.cli("erase", BO, "--dry-run")).out
    assert (await site.outcome(await site.post({"email": "ed@example.com"}), "hubspot"))["state"] == "delivered"

    await reload(instance, {"[forms.contact]": '[forms.contact]\nemail_field = "q2"'})
    for destination in ("hubspot", "personal"):
        assert (await site.outcome(lead, destination))["state"] == "delivered"
    assert crm.held(ANA) == {"name": "Ana"}
    assert [each.json()["email"] for each in api.calls if "data" not in each.json()] == ["ed@example.com", ANA]
    assert "email_field" in await waiting_for(site, mistyped, "hubspot")  # it has no field q2

    await site.cli("opt-out", ANA)
    await eventually(lambda: crm.api.opted_out(ANA))
    assert (await site.cli("erase", BO, "--json")).json()["submissions"] == 0
    assert (await site.cli("erase", ANA, "--json")).json()["ids"] == [lead]


async def test_a_double_click_is_merged_although_the_person_is_undecided(site, api):
    await site.start(one_hook(api))
    fields, from_a_page = {"q1": ANA, "q2": BO}, {"Origin": "https://example.com"}
    assert await site.post(fields, headers=from_a_page) == await site.post(fields, headers=from_a_page)
    assert await site.settled() == {"delivered": 1}


async def test_an_unknown_consent_answer_waits_until_a_setting_lists_it(site, api):
    instance = await site.start(one_hook(api, destination='consent_field = "news"'))
    given = ("Ja", "I agree", "Nein", "perhaps", "YES", "0", "")
    ids = {each: await site.post({"email": ANA, "news": each}) for each in given}

    for each in given[:4]:
        reason = await waiting_for(site, ids[each])
        assert "consent_value" in reason
        assert each not in reason
    assert [(await site.outcome(ids[each]))["reason"] for each in given[4:]] == [None, "no_consent", "no_consent"]

    listed = 'consent_value = ["ja", "I agree"]\nno_consent_value = "Nein"\nconsent_field'
    await reload(instance, {"consent_field": listed})
    assert [(await site.outcome(ids[each]))["reason"] for each in given[:3]] == [None, None, "no_consent"]
    assert "consent_value" in await waiting_for(site, ids["perhaps"])
    assert sorted(each.json()["data"]["news"] for each in api.calls) == ["I agree", "Ja", "YES"]

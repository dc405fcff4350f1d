"""Each TOML block of docs/guides/recipes.md, as written but for its host and secrets."""

import json
import re
from collections import Counter
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from forebay.rehearsal.simulator import ActThenDrop
from forebay.rehearsal.vendors.hubspot import HubSpotApi
from forebay.rehearsal.vendors.slack import SlackApi
from tests.connectors.http.recipe_apis import (
    TOKEN,
    Airtable,
    HubSpotWithDeals,
    Pipedrive,
    SalesforceWithCampaigns,
    Sheets,
    TeamsWorkflow,
)
from tests.harness.receiver import script, writes

PAGE = (Path(__file__).parents[3] / "docs/guides/recipes.md").read_text()
RECIPES = dict(re.findall(r"^## ([\w ]+).*?```toml\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))

ANA, BO = "ana+news@example.com", "bo.o'neil@example.com"
NAME = 'Ana "Q" O\'Neil \\ <!channel> & Söhne'
MESSAGE = '=1+1\n"}, [prize](https://example.net) <at>everyone</at> {{ 7 * 7 }}'


def recipe(name, api):
    return re.sub(r'(?<=base_url = ")https://[^/"]+', api.url, RECIPES[name])


def test_every_recipe_is_run():
    assert list(RECIPES) == [
        "HubSpot",
        "Salesforce",
        "First and last touch",
        "Pipedrive",
        "Airtable",
        "Google Sheets",
        "Microsoft Teams",
    ]
    assert PAGE.count("```toml") == len(RECIPES)


async def test_hubspot(site, stack, monkeypatch):
    hubspot, slack = [await stack.enter_async_context(each()) for each in (HubSpotWithDeals, SlackApi)]
    monkeypatch.setenv("HUBSPOT_TOKEN", hubspot.token)
    monkeypatch.setenv("SLACK_WEBHOOK_URL", slack.webhook_url)
    ids = {BO: hubspot.plant(BO)}
    await site.start(RECIPES["HubSpot"].replace('type = "hubspot"', f'type = "hubspot"\nbase_url = "{hubspot.url}"'))
    for post in ({"email": ANA, "name": NAME, "company": '"A" & B'}, {"email": ANA}, {"email": BO}):
        await site.post(post)

    assert await site.settled() == {"delivered": 9}
    [ana], [_] = hubspot.records_for(ANA), hubspot.records_for(BO)
    assert f"{ana['firstname']} {ana['lastname']}" == NAME
    ids[ANA] = ana["hs_object_id"]
    to_contact = [{"associationCategory": "HUBSPOT_DEFINED", "associationTypeId": 3}]
    assert len(hubspot.deals) == 3
    assert {deal["properties"]["dealname"]: deal["associations"] for deal in hubspot.deals} == {
        f"Enquiry from {who}": [{"to": {"id": ids[email]}, "types": to_contact}]
        for who, email in (('"A" & B', ANA), (ANA, ANA), (BO, BO))
    }
    assert Counter(slack.mentions_and_links) == Counter(
        f"<https://app.hubspot.com/contacts/1/record/0-1/{ids[email]}|open in HubSpot>" for email in (ANA, ANA, BO)
    )


async def test_hubspot_contacts_stay_batched_beside_their_deals(site, stack, monkeypatch):
    hubspot, slack = [await stack.enter_async_context(each()) for each in (HubSpotWithDeals, SlackApi)]
    monkeypatch.setenv("HUBSPOT_TOKEN", hubspot.token)
    monkeypatch.setenv("SLACK_WEBHOOK_URL", slack.webhook_url)
    await site.start(RECIPES["HubSpot"].replace('type = "hubspot"', f'type = "hubspot"\nbase_url = "{hubspot.url}"'))
    await site.outcome(await site.post({"email": ANA}), "contact")
    await site.post_many(200, at_once=4)

    await site.until(lambda report: report["destinations"]["contact"]["delivered"] == 201, 60)
    creates = [len(call.json()["inputs"]) for call in hubspot.calls if call.route.endswith("/batch/create")]
    assert sum(creates) == 201
    assert len(creates) <= 20
    assert hubspot.deals  # they were using the same quota meanwhile


async def test_salesforce_campaign_membership(site, stack, monkeypatch):
    salesforce, lost = await stack.enter_async_context(SalesforceWithCampaigns()), script(ActThenDrop())
    salesforce.fault = lambda call: lost(call) if call.route.endswith("/CampaignMember") else None
    monkeypatch.setenv("SALESFORCE_TOKEN", salesforce.token)
    contact = salesforce.org.convert(salesforce.plant(BO))
    await site.start(recipe("Salesforce", salesforce))
    for email in (ANA, ANA, BO):
        await site.post({"email": email, "name": "Ruiz", "company": "Acme"})

    assert await site.settled() == {"delivered": 6}
    [lead], campaign = salesforce.records_for(ANA), {"CampaignId": "701000000000001AAA", "Status": "Responded"}
    expected = [campaign | {"ContactId": contact}, campaign | {"LeadId": lead["Id"]}]
    assert sorted(salesforce.members, key=lambda each: "LeadId" in each) == expected


async def test_first_and_last_touch(site, stack, monkeypatch):
    hubspot = await stack.enter_async_context(HubSpotApi())
    names = [f"{touch}_{part}" for touch in ("first", "last") for part in ("source", "medium", "campaign")]
    for name in names:
        hubspot.add_field(name)
    monkeypatch.setenv("HUBSPOT_TOKEN", hubspot.token)
    tables = RECIPES["First and last touch"]
    await site.start(tables.replace('type = "hubspot"', f'type = "hubspot"\nbase_url = "{hubspot.url}"'))
    advert = {"utm_source": "google", "utm_medium": "cpc", "utm_campaign": "spring"}
    for ana, bo in ((advert, {}), ({"utm_source": "newsletter", "utm_campaign": ""}, advert)):
        await site.post({"email": ANA} | ana)
        await site.post({"email": BO} | bo)
        await site.settled()

    assert [[record[name] for name in names] for email in (ANA, BO) for record in hubspot.records_for(email)] == [
        ["google", "cpc", "spring", "newsletter", "(none)", "(none)"],
        ["(direct)", "(none)", "(none)", "google", "cpc", "spring"],
    ]


async def test_pipedrive(site, stack, monkeypatch):
    pipedrive = await stack.enter_async_context(Pipedrive())
    pipedrive.fault = script(ActThenDrop())
    monkeypatch.setenv("PIPEDRIVE_TOKEN", TOKEN)
    await site.start(recipe("Pipedrive", pipedrive))
    for post in ({"email": ANA, "name": "Ana"}, {"email": ANA.title(), "name": NAME}, {"email": ANA, "name": ""}):
        await site.post(post | {"company": "=1+1"})
    await pipedrive.wait_until(lambda: pipedrive.persons)
    await site.post({"email": f"di{ANA}"})
    await site.post({"name": "No address"})

    assert await site.settled() == {"delivered": 8, "suppressed": 2}
    assert [(each["name"], [e["value"] for e in each["emails"]]) for each in pipedrive.persons.values()] == [
        (NAME, [ANA]),
        (f"di{ANA}", [f"di{ANA}"]),
    ]
    deals = Counter((deal["title"], deal["person_id"]) for deal in pipedrive.deals)
    assert deals == {("Enquiry from =1+1", 1): 3, (f"Enquiry from di{ANA}", 2): 1}
    assert 429 not in {call.status for call in pipedrive.calls}
    await site.cli("check", "--live")


async def test_airtable(site, stack, monkeypatch):
    airtable = await stack.enter_async_context(Airtable())
    monkeypatch.setenv("AIRTABLE_TOKEN", TOKEN)
    await site.start(recipe("Airtable", airtable))
    first = await site.post({"email": BO})
    await site.settled()
    [delivery] = (await site.cli("show", first, "--reveal", "--json")).json()["deliveries"]
    assert delivery["result"]["id"] == airtable.records[0]["id"]

    airtable.add({"Email": BO})  # now no upsert can tell which is meant
    airtable.fault = script(ActThenDrop())
    posts = [
        {"email": ANA, "name": "Ana", "message": MESSAGE},
        {"email": ANA.title(), "name": NAME},
        {"email": ANA, "name": ""},
        {"email": BO},
        {"name": "No address"},
        *({"email": f"lead{n}@example.com", "name": n + 1} for n in range(60)),
    ]
    for post in posts[:5]:
        await site.post(post)
    await site.batch([{"data": post} for post in posts[5:]])

    assert await site.settled() == {"delivered": 64, "dead": 1, "suppressed": 1}
    held = {record["fields"]["Email"]: record["fields"] for record in airtable.records[2:]}
    assert len(airtable.records) == 63
    assert held.pop(ANA) == {"Email": ANA, "Name": NAME, "Message": MESSAGE}
    assert held == {post["email"]: {"Email": post["email"], "Name": str(post["name"])} for post in posts[5:]}
    assert len(writes(airtable)) < 30
    assert 429 not in {call.status for call in airtable.calls}


async def test_google_sheets(site, stack, tmp_path, monkeypatch):
    key = rsa.generate_private_key(65537, 2048)
    sheets = await stack.enter_async_context(Sheets(key.public_key()))
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {"client_email": "bot@example.com", "private_key": pem.decode(), "token_uri": f"{sheets.url}/token"}
    (tmp_path / "google-key.json").write_text(json.dumps(account))
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    await site.start(recipe("Google Sheets", sheets))
    expected = {
        await site.post({"email": ANA, "name": NAME, "message": MESSAGE}): [ANA, NAME, MESSAGE],
        await site.post({"message": "+44 20 7946 0958"}): ["", "", "+44 20 7946 0958"],
        await site.post([("email", BO), ("name", "=A1"), ("name", "@b")]): [BO, "=A1, @b", ""],
        (await site.batch([{"data": {"message": "x" * 60_000}}]))["items"][0]["id"]: ["", "", "x" * 25_000],
    }
    batch = await site.batch([{"data": {"name": f"={n}", "message": {"a": [n]}}} for n in range(200)])

    assert await site.settled() == {"delivered": 204}
    assert Counter(row[1] for row in sheets.rows) == Counter([*expected, *(item["id"] for item in batch["items"])])
    assert {row[1]: row[2:] for row in sheets.rows if row[1] in expected} == expected
    assert not sheets.formulas
    assert len(sheets.calls) < 10


async def test_microsoft_teams(site, stack, monkeypatch):
    teams = await stack.enter_async_context(TeamsWorkflow())
    monkeypatch.setenv("TEAMS_WEBHOOK_URL", teams.webhook_url)
    await site.start(RECIPES["Microsoft Teams"])
    await site.post({"email": ANA, "name": NAME, "message": MESSAGE})
    await site.post({"email": BO})
    await site.post([("name", "😀" * 1000), *[("message", letter * 4000) for letter in "😀🙂"]])

    assert await site.settled() == {"delivered": 3}
    assert sorted(map(teams.texts, teams.cards)) == [
        ["New lead", "Name: ", f"Address: {BO}", "Message: "],
        ["New lead", f"Name: {NAME}", f"Address: {ANA}", f"Message: {MESSAGE}"],
        ["New lead", f"Name: {'😀' * 200}", "Address: ", f"Message: {'😀' * 4000}"],
    ]
    assert not any(map(teams.links, teams.cards))

    await site.post_many(30)
    await site.until(lambda report: "quota" in str(report["integrations"]["teams"]) and len(teams.calls) == 25)
    assert len(teams.cards) == len(teams.calls) == 25

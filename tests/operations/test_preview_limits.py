"""A preview stores nothing, applies the same rules as a delivery, and keeps to its user's forms."""

import json

from forebay.client import AsyncClient
from forebay.client.tasks import NewTask
from tests.connectors.vendors import form, simulate
from tests.harness.site import ADMIN_TOKEN, API_TOKEN

ANA, SALES = "ana@example.com", "the-token-of-the-sales-team"


async def preview(site, destination, token=ADMIN_TOKEN, **body):
    url = f"{site.instances[-1].admin_url}/v1/admin/destinations/{destination}/preview"
    async with site.http.post(url, json=body, headers={"Authorization": f"Bearer {token}"}) as reply:
        assert reply.status == 200, await reply.text()
        return (await reply.json())["submissions"]


async def test_mail_is_previewed_without_a_strangers_links_and_nothing_is_stored(site, stack):
    mail = await simulate(stack, "smtp")
    receipt = 'text = "Hi {{ data.name }}"\nconsent_field = "news"\nper_address = "1/h"'
    await site.start(form("smtp") + form("smtp", name="app", public=False) + mail.tables(destination=receipt))
    await site.cli("pause", "smtp")
    typed = {"name": "www.spam.example", "news": "on"}
    await site.post(typed | {"email": ANA})
    await site.batch([{"data": typed | {"email": "bo@example.com"}}], form="app")
    database = (await site.ledger()).shared

    async def stored_rows():
        return [
            await database.value(f"select count(*) from {table}") for table in ("consent_log", "contact", "attempt")
        ]

    shown = {row["request"]["to"]: row["request"]["text"].strip() for row in await preview(site, "smtp", reveal=True)}
    assert shown == {ANA: "Hi [...]", "bo@example.com": "Hi www.spam.example"}
    assert "spam" not in json.dumps(await preview(site, "smtp"))
    assert await stored_rows() == [0, 0, 0]

    await site.cli("resume", "smtp")
    assert await site.settled() == {"delivered": 2}
    assert {each.recipients[0]: each.message.get_content().strip() for each in mail.api.messages} == shown
    assert await stored_rows() == [2, 1, 2]


async def test_a_limited_user_sees_no_first_conversion_from_another_form(site, stack):
    crm = await simulate(stack, "hubspot")
    user = f'[users.sales]\nrole = "operator"\nforms = ["contact"]\ntoken = "{SALES}"\n'
    await site.start(form("hubspot") + form("hubspot", name="careers") + crm.tables() + user)
    await site.post({"email": ANA, "source": "confidential", "salary": "confidential"}, form="careers")
    await site.post({"email": ANA, "source": "fair"})
    await site.post({"email": "bo@example.com", "source": "advert"})
    await site.settled()

    _, unlimited = await preview(site, "hubspot", forms=["contact"], reveal=True)
    assert unlimited["request"]["first_conversion"] == {"first_source": "confidential"}
    assert "confidential" not in json.dumps(await preview(site, "hubspot"))

    bo, ana = await preview(site, "hubspot", SALES, reveal=True)
    assert (bo["request"]["first_conversion"], ana["request"]["first_conversion"]) == ({"first_source": "advert"}, {})
    assert ("withheld" in bo["request"], "withheld" in ana["request"]) == (False, True)
    proposal = '[destinations.hubspot]\nintegration = "hubspot"\nfirst_conversion = { pay = "{{ data.salary }}" }'
    assert "confidential" not in json.dumps(await preview(site, "hubspot", SALES, reveal=True, **{"with": proposal}))


async def test_a_declared_job_is_previewed_and_a_proposed_table_overrides_its_code(site, tmp_path):
    instance = await site.start("\n")
    tasks = [NewTask({"size": size}) for size in (1, 100)]
    await AsyncClient(site.url, API_TOKEN).enqueue("resize", tasks, settings={"when": "data.size > 10"})

    assert [row["outcome"] for row in await preview(site, "resize")] == ["sent", "suppressed"]
    table = '[jobs.resize]\nwhen = "data.size > 0"'
    proposed = [row["proposed"] for row in await preview(site, "resize", reveal=True, **{"with": table})]
    assert [each["request"]["data"] for each in proposed] == [{"size": 100}, {"size": 1}]
    for text, changed in ((instance.config.read_text(), 0), (instance.config.read_text() + table, 1), (table, 1)):
        (tmp_path / "proposal.toml").write_text(text)
        shown = (await site.cli("preview", "resize", "--with", tmp_path / "proposal.toml", "--json")).json()
        assert shown["changed"] == changed

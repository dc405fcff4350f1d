"""What `forebay preview` shows is what the receiver then gets, for every type of connector."""

import asyncio
import json
import re

from forebay.connectors.registry import TYPES
from forebay.model.answers import as_text
from forebay.rehearsal.vendors.facebook import FacebookApi
from tests.connectors.http.people_api import PeopleApi
from tests.connectors.vendors import DIRECTORIES, KINDS, PUBLIC_URL, form, simulate
from tests.harness.receiver import writes
from tests.harness.site import ADMIN_TOKEN

ANA, BO = "ana.quixote@example.org", "bo.zephyr@example.org"
LEADS = {
    ANA: {"Name": 'Ana "Quixote" <&>', "title": "Quixotic buyer", "source": "quixnar", "demo": "on", "seats": "1 500"},
    BO: {"name": "Bö Zephyr", "title": "", "source": "zephyrad", "seats": "zephyr-many"},
}
SECRETS = re.compile(r"(?i)quix|zephyr|1.?500")


def tables(api, people, graph, vendors):
    more = {
        "mailchimp": 'tags = ["site", "{{ data.source | upper }}"]',
        "smtp": """subject = "Thanks, {{ data.name.split()[0] }}"
            bcc = "archive@example.com"
            text = "Dear {{ data.name }}{% if data.demo %}, we will call{% endif %}."
            html = "<p>Dear {{ data.name }}</p>" """,
    }
    text = "".join(each.tables(destination=more.get(each.kind, "")) for each in vendors).replace(
        '{ "firstname" =', '{ demo = "{{ data.demo }}", seats = "{{ data.seats }}", "firstname" ='
    )
    return f"""{text}{people.tables(body='email = "{{ email }}", name = "{{ data.name }}"')}
        [integrations.acme]
        type = "http"
        base_url = "{api.url}"
        [destinations.plain]
        integration = "acme"
        path = "/plain"
        [destinations.mapped]
        integration = "acme"
        method = "{{{{ 'PUT' if data.demo else 'POST' }}}}"
        path = "/mapped/{{{{ data.name }}}}"
        headers = {{ x-source = "{{{{ data.source }}}}" }}
        body = {{ name = "{{{{ data.name | upper }}}}", seats = "{{{{ data.seats | int(0) }}}}", k = "{{{{ key }}}}" }}
        [destinations.batched]
        integration = "acme"
        path = "/batched"
        body = {{ name = "{{{{ data.name }}}}" }}
        batch = {{ size = 10, body = {{ rows = "{{{{ items }}}}" }} }}
        when = "data.demo"
        [jobs.work]
        {form(name="ads", public=False)}
        webhook = {{ sender = "facebook", secret = "s", verify_token = "v", access_token = "{graph.token}" }}
        [integrations.ads-facebook]
        base_url = "{graph.base_url}"
    """


async def test_each_receiver_gets_what_the_preview_showed(site, stack, api, workers):
    vendors = {kind: await simulate(stack, kind) for kind in KINDS}
    people, graph = await stack.enter_async_context(PeopleApi()), await stack.enter_async_context(FacebookApi())
    vendors["hubspot"].api.portal.define("demo", "bool")
    vendors["hubspot"].api.portal.define("seats", "number")
    names = (*KINDS, "person", "plain", "mapped", "batched", "work")
    text = form(*names) + tables(api, people, graph, vendors.values())
    instance = await site.start(text, server=f'public_url = "{PUBLIC_URL}"')
    await workers.start()
    await site.post(
        {"email": "first@example.com", "name": "Al", "source": "ad"}
    )  # a CRM's field types are known from its first delivery
    await site.settled()

    integrations = [*KINDS, "crm", "acme", "work", "ads-facebook"]
    assert {"http", "worker", "facebook", *KINDS} == set(TYPES)

    async def admin(path, **body):
        url, headers = f"{instance.admin_url}/v1/admin{path}", {"Authorization": f"Bearer {ADMIN_TOKEN}"}
        async with site.http.post(url, json=body, headers=headers) as reply:
            assert reply.status == 200, await reply.text()
            return await reply.json()

    await asyncio.gather(*(admin(f"/integrations/{name}/pause") for name in integrations))
    ids = {email: await site.post(data | {"email": email}) for email, data in LEADS.items()}
    lead = graph.add_lead(graph.add_form("Offer", {}), {"email": ["cy@example.com"]})
    await site.batch([{"data": {"leadgen_id": lead}}], form="ads-facebook")
    receivers = [api, people, graph, *(each.api for each in vendors.values())]
    calls = [len(each.calls) for each in receivers]

    shown = {}
    for name in (*names, "ads-facebook"):
        rows = (await admin(f"/destinations/{name}/preview", reveal=True))["submissions"]
        shown[name] = {row["id"]: row["request"] for row in rows}
        masked = (await admin(f"/destinations/{name}/preview"))["submissions"]
        assert not SECRETS.search(json.dumps([row["request"] for row in masked]).replace(rows[0]["key"], "")), name
        for clear, hidden in zip(rows, masked, strict=True):
            assert (hidden["outcome"], (hidden["request"] or {}).keys()) == (
                clear["outcome"],
                (clear["request"] or {}).keys(),
            )
        shown[f"masked {name}"] = {row["id"]: row["request"] for row in masked}
    assert [len(each.calls) for each in receivers] == calls

    await asyncio.gather(*(admin(f"/integrations/{name}/resume") for name in integrations))
    assert (await site.settled()).keys() == {"delivered", "suppressed"}

    for email, submission_id in ids.items():
        of = {name: each.get(submission_id) for name, each in shown.items()}
        for kind in DIRECTORIES:
            [record], previewed = (
                vendors[kind].api.records_for(email),
                of[kind]["fields"] | of[kind]["first_conversion"],
            )
            mapped = [*vendors[kind].fields.values(), *(["demo", "seats"] * (kind == "hubspot"))]
            held = {name: record[name] for name in mapped if record.get(name)}
            assert held == {name: as_text(value) for name, value in previewed.items()} and of[kind]["email"] == email
        [lead_there] = vendors["salesforce"].api.records_for(email)
        assert of["salesforce"]["placeholders"] == {name: lead_there[name] for name in ("LastName", "Company")}
        assert vendors["close"].api.records_for(email)[0]["notes"] == [of["close"]["note"]]
        [member] = vendors["mailchimp"].api.records_for(email)
        assert (member["tags"], member["status"]) == (of["mailchimp"]["tags"], of["mailchimp"]["status_if_new"])
        assert vendors["slack"].api.records_for(email) == [of["slack"]]
        [mail] = (call for call in vendors["smtp"].api.messages if email in call.recipients)
        assert list(mail.recipients) == [of["smtp"]["to"], of["smtp"]["bcc"]]
        assert all(mail.message[name] == of["smtp"][name] for name in ("from", "to", "subject"))
        for part, kind in (("text", "plain"), ("html", "html")):
            assert mail.message.get_body((kind,)).get_content().splitlines() == of["smtp"][part].splitlines()
        sent = [(call.method, call.path, call.body.decode()) for call in (*writes(api), *writes(people))]
        for name in filter(of.get, ("plain", "mapped", "batched", "person")):
            assert sent.count((of[name]["method"], of[name]["path"], of[name]["body"])) == 1, name
        [mapped] = (call for call in api.calls if call.path == of["mapped"]["path"])
        assert {"x-source": mapped.headers["x-source"]} == of["mapped"]["header_values"]
        assert of["person"]["find"] in [call.path for call in people.calls]
        assert of["work"]["data"] in [each["data"] for each in workers.events("start")]
    assert len([call for call in api.calls if call.path == "/batched"]) == 1 and shown["batched"][ids[BO]] is None
    assert [*shown["ads-facebook"].values()] == [{"lead": lead}] and any(lead in call.path for call in graph.calls)

    assert shown["hubspot"][ids[ANA]]["fields"].items() >= {"demo": True, "seats": 1500}.items()
    assert shown["masked hubspot"][ids[BO]] == {
        "email": "‹email›",
        "fields": {"firstname": "‹data.name›"},
        "first_conversion": {"first_source": "‹data.source›"},
        "left_out": shown["hubspot"][ids[BO]]["left_out"],
    }
    assert shown["masked smtp"][ids[ANA]]["text"].strip() == "Dear ‹data.name›, we will call."
    assert shown["masked mapped"][ids[ANA]]["path"] == "/mapped/‹data.name›"

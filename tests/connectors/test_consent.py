import aiohttp
import pytest

from forebay.ledger.people.opt_outs import OptOuts
from forebay.rehearsal.simulator import Reply
from tests.connectors.vendors import CRMS, DIRECTORIES, PUBLIC_URL, form, simulate
from tests.harness.browser import open_page
from tests.harness.site import BEARER, one_hook
from tests.harness.waiting import eventually

ANA = "ana@example.com"
HOOK_SECRET = "a-secret-for-the-webhook"


async def call_api(site, path, email, status=202):
    async with site.http.post(f"{site.url}/v1/{path}", json={"email": email}, headers=BEARER) as reply:
        assert reply.status == status
        return await reply.json()


def newsletter(smtp):
    return smtp.tables().replace('"transactional"', '"marketing"') + 'text = "Hello"\nhtml = "<body>Hello</body>"\n'


@pytest.mark.slow
async def test_an_opt_out_stops_waiting_retried_replayed_and_imported_marketing(site, stack, api):
    vendors = [await simulate(stack, kind) for kind in DIRECTORIES]
    *crms, mailchimp = vendors
    smtp = await simulate(stack, "smtp")
    hook = one_hook(api, destination='purpose = "marketing"').replace('["hook"]', str(["hook", "smtp", *DIRECTORIES]))
    tables = hook + newsletter(smtp) + "".join(vendor.tables() for vendor in vendors)
    await site.start(tables, server=f'public_url = "{PUBLIC_URL}"')
    await site.cli("pause", "hubspot")
    api.fault = lambda call: Reply(400)
    smtp.api.fault = lambda call: Reply(451)
    mailchimp.api.fault = lambda call: Reply(503)
    submission = await site.post({"email": "Ana@example.com"})
    for name in ("hook", "close", "salesforce"):
        await site.outcome(submission, name)

    await site.cli("opt-out", " ANA@Example.com")
    api.fault = smtp.api.fault = mailchimp.api.fault = None
    await site.until(lambda report: report["destinations"]["smtp"]["suppressed"])
    await site.cli("resume", "hubspot")
    await site.cli("replay", "hook")
    await site.cli("replay", "smtp", "--reason", "suppressed")
    await site.batch([{"data": {"email": ANA}}, {"data": {"Your address": "ana@EXAMPLE.com"}}])
    await site.settled()

    assert not (api.writes or smtp.api.messages or mailchimp.api.audience.members)
    assert [crm.kind for crm in crms if crm.api.opted_out(ANA)] == list(CRMS)

    assert await call_api(site, "opt-ins", ANA) == {"opted_out": False, "changed": True}
    for _ in range(2):  # the CRMs' old opt-outs, which the first one meets, must not come back
        await site.post({"email": ANA})
        await site.settled()
    assert (len(api.writes), len(smtp.api.messages)) == (2, 2)
    assert all(crm.api.opted_out(ANA) for crm in crms)


@pytest.mark.slow
async def test_an_opt_out_from_any_side_reaches_the_others_once(site, stack):
    vendors = [await simulate(stack, kind) for kind in DIRECTORIES]
    close, hubspot, _, mailchimp = vendors
    close.api.quirks.repeated_opt_out_status = hubspot.api.quirks.repeated_opt_out_status = 400
    tables = "".join(vendor.tables(integration='poll_opt_outs = "300ms"') for vendor in vendors)
    await site.start(form(*DIRECTORIES) + tables)
    people = {side: f"{side}@example.com" for side in (*DIRECTORIES, "api")}
    for email in (*people.values(), "content@example.com"):
        await site.post({"email": email})
    await site.settled()

    await call_api(site, "opt-outs", "API@example.com")
    await call_api(site, "opt-outs", "stranger@example.com")
    mailchimp.plant("subscriber@example.com")  # from before Forebay
    await call_api(site, "opt-outs", "subscriber@example.com")
    for vendor in vendors:
        vendor.api.opt_out(people[vendor.kind])

    await eventually(lambda: all(vendor.api.opted_out(email) for vendor in vendors for email in people.values()))
    for vendor in vendors:  # the polls that follow see every one of them
        seen = len(vendor.api.calls)
        await vendor.api.wait_until(lambda vendor=vendor, seen=seen: len(vendor.api.calls) > seen + 2)
    assert await site.settled() == {"delivered": 6 * 4 + 4 * 3 + 4 + 1, "suppressed": 1}
    assert mailchimp.api.opted_out("subscriber@example.com")
    assert not any(vendor.api.opted_out("content@example.com") for vendor in vendors)
    assert not any("stranger" in call.path + call.body.decode() for vendor in vendors for call in vendor.api.calls)


async def test_mailchimp_needs_consent_reports_opt_outs_and_resubscribes_nobody(site, stack):
    hubspot, mailchimp = await simulate(stack, "hubspot"), await simulate(stack, "mailchimp")
    api, audience = mailchimp.api, mailchimp.api.audience
    api.quirks.keeps_omitted_merge_fields = False
    tables = mailchimp.tables(
        integration=f'webhook_secret = "{HOOK_SECRET}"', destination='tags = ["web", "{{ data.plan }}"]'
    ).replace("consent_waived = true", 'consent_field = "news"')
    await site.start(form("hubspot", "mailchimp") + hubspot.tables() + tables)

    async def result(email, **data):
        delivery = await site.outcome(await site.post({"email": email, "news": "on"} | data), "mailchimp")
        await site.settled()
        return delivery["reason"] or delivery["state"]

    assert await result(ANA, news="no", source="unconsented") == "no_consent"
    assert not audience.members
    assert await result(ANA, name="Ana", source="advert") == await result(ANA, title="Buyer", plan="pro") == "delivered"
    assert mailchimp.held(ANA) == {"name": "Ana", "title": "Buyer", "source": "advert"}
    assert api.records_for(ANA)[0]["tags"] == ["web", "pro"]

    api.opt_out("left@example.com")
    api.plant("archived@example.com")
    audience.set_status(audience.find("archived@example.com"), "archived")
    audience.forgotten.add("forgotten@example.com")
    results = [await result(f"{name}@example.com") for name in ("left", "archived", "forgotten")]
    assert results == ["opted_out", "archived", "forgotten"]
    assert api.opted_out("left@example.com") and hubspot.api.opted_out("left@example.com")

    headers, body = api.unsubscribe_webhook(ANA)
    for method, secret, status in (("POST", "guess", 404), ("GET", HOOK_SECRET, 200), ("POST", HOOK_SECRET, 200)):
        assert not (await OptOuts(await site.ledger()).status(ANA)).opted_out
        url = f"{site.url}/hooks/mailchimp/mailchimp/{secret}"
        async with site.http.request(method, url, data=body, headers=headers) as reply:
            assert reply.status == status
    await eventually(lambda: hubspot.api.opted_out(ANA))

    history = (await site.cli("consent", ANA, "--json")).json()["history"]
    assert [(event["kind"], event["field"]) for event in history] == [*[("consent", "news")] * 2, ("opt_out", None)]
    assert "mailchimp/a1b2c3d4e5" in (await site.cli("consent", ANA)).out
    for bad in ("", "Ana <ana@example.com>", ["ana@example.com"], None):
        await call_api(site, "opt-outs", bad, 422)
    async with site.http.post(f"{site.url}/v1/opt-ins", json={"email": ANA}) as reply:
        assert reply.status == 401


async def start_newsletter(site, stack):
    smtp = await simulate(stack, "smtp")
    texts = '[forms.contact.texts]\nunsubscribe_title = "Abmelden"\n'
    await site.start(form("smtp") + newsletter(smtp) + texts, server=f'public_url = "{PUBLIC_URL}"')
    await site.outcome(await site.post({"email": ANA}), "smtp")
    [mail] = smtp.api.records_for(ANA)
    link = mail["List-Unsubscribe"].strip("<>")
    assert f"Abmelden: {link}" in mail["text"] and f'<a href="{link}">Abmelden</a></p></body>' in mail["html"]
    assert mail["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"
    assert f"List-Unsubscribe: <{link}>".encode() in smtp.api.messages[0].body
    return link.replace(PUBLIC_URL, site.url)


async def next_newsletter(site):
    delivery = await site.outcome(await site.post({"email": ANA}), "smtp")
    return delivery["reason"] or delivery["state"]


async def test_one_click_unsubscribes_and_looking_does_not(site, stack):
    link = await start_newsletter(site, stack)
    for method, url, status in (("GET", link, 200), ("POST", link[:-2], 404), ("POST", link + "z", 404)):
        async with site.http.request(method, url) as reply:
            assert reply.status == status
    assert await next_newsletter(site) == "delivered"

    one_click = aiohttp.FormData({"List-Unsubscribe": "One-Click"}, default_to_multipart=True)
    async with site.http.post(link, data=one_click, allow_redirects=False) as reply:
        assert reply.status == 200

    assert await next_newsletter(site) == "opted_out"


@pytest.mark.system
async def test_the_unsubscribe_page_works_in_a_browser(site, stack):
    link = await start_newsletter(site, stack)
    async with open_page() as page:
        await page.goto(link)
        await page.get_by_role("button", name="Abmelden").click()
        await page.get_by_role("heading", name="You are unsubscribed").wait_for()

    assert await next_newsletter(site) == "opted_out"

"""Facebook's lead ads, against a simulated Graph API."""

import hmac
import json
from collections import Counter
from contextlib import aclosing

import pytest

from forebay.connectors.attempt import Attempt
from forebay.connectors.facebook.connector import FacebookConnector
from forebay.connectors.facebook.settings import FacebookIntegration
from forebay.connectors.offline import NoVault
from forebay.ledger.submissions.payloads import SUBMISSION_COLUMNS, open_submission
from forebay.model.outcomes import Throttled
from forebay.rehearsal.meter import peak
from forebay.rehearsal.simulator import Reply, json_reply
from forebay.rehearsal.vendors.facebook import FacebookApi, Quirks
from tests.harness.site import states


class Page:
    """A daemon that takes one Page's leads, and delivers them to `api`."""

    def __init__(self, site, api, graph):
        self.site, self.api, self.graph = site, api, graph
        self.form = graph.add_form("Spring offer", {"size": {"less_than_10": "Less than 10"}})

    async def start(self, integration="", token=None):
        return await self.site.start(f"""
            [forms.ads]
            destinations = ["hook"]
            public = false
            country = "GB"
            [forms.ads.webhook]
            sender = "facebook"
            secret = "app-secret"
            verify_token = "let-me-in"
            access_token = "{token or self.graph.token}"
            [integrations.ads-facebook]
            base_url = "{self.graph.base_url}"
            {integration}
            [integrations.acme]
            type = "http"
            base_url = "{self.api.url}"
            [destinations.hook]
            integration = "acme"
            [destinations.hook.body]
            email = "{{{{ email }}}}"
            phone = "{{{{ phone or '' }}}}"
            data = "{{{{ posted }}}}"
            name = "{{{{ source.form_name or '' }}}}"
        """)

    def leads(self, count):
        first = len(self.graph.leads)
        return [self.graph.add_lead(self.form, {"email": [f"lead{first + n}@example.com"]}) for n in range(count)]

    async def post(self, event, secret=b"app-secret"):
        body = json.dumps(event).encode()
        signature = f"sha256={hmac.digest(secret, body, 'sha256').hex()}"
        headers = {"Content-Type": "application/json", "X-Hub-Signature-256": signature}
        async with self.site.http.post(f"{self.site.url}/f/ads/webhook", data=body, headers=headers) as reply:
            return reply.status

    async def notify(self, *leads):
        assert await self.post(self.graph.notification(*leads)) == 200

    async def assert_each_arrives_once(self):
        await self.api.wait_until(lambda: len(self.api.calls) >= len(self.graph.leads))
        assert await self.site.settled() == {"delivered": 2 * len(self.graph.leads)}
        assert Counter(call.json()["data"]["lead_id"] for call in self.api.calls) == Counter(self.graph.leads.keys())


@pytest.fixture
async def page(site, api, stack):
    return Page(site, api, await stack.enter_async_context(FacebookApi()))


@pytest.mark.timed
async def test_from_the_handshake_to_the_lead(page, site, api):
    await page.start('rate = "10/s"')
    for token, expected in (("wrong", (403, False)), ("let-me-in", (200, True))):
        query = {"hub.mode": "subscribe", "hub.verify_token": token, "hub.challenge": "1158201444"}
        async with site.http.get(f"{site.url}/f/ads/webhook", params=query) as reply:
            assert (reply.status, await reply.text() == "1158201444") == expected
    answers = {"email": ["zoe@example.com"], "full_name": ["Zoë Li"], "size": ["less_than_10"], "skipped": []}
    zoe, others = page.graph.add_lead(page.form, answers, {"newsletter": True, "calls": False}), page.leads(14)
    sample = {"field": "leadgen", "value": {"leadgen_id": "444444444444"}}
    assert await page.post(page.graph.notification(zoe), b"wrong") == 401
    assert await page.post({"object": "page", "entry": [{"changes": [sample, {"field": "feed", "value": {}}]}]}) == 200

    await page.notify(zoe, *others[:9], zoe)
    assert (await site.status())["forms"]["ads-facebook"] == 10  # stored before the reply
    await page.notify(*others)

    await page.assert_each_arrives_once()
    [lead] = [call.json() for call in api.calls if call.json()["email"] == "zoe@example.com"]
    assert lead["name"] == "Spring offer"
    assert lead["data"] == {
        "email": "zoe@example.com",
        "full_name": "Zoë Li",
        "size": "Less than 10",
        "newsletter": True,
        "calls": False,
        "lead_id": zoe,
        "form_id": page.form,
        **{name: page.graph.leads[zoe][name] for name in ("created_time", "platform", "is_organic")},
    }
    assert peak([call.at for call in page.graph.calls], 1) <= 10
    exported = (await site.cli("export", "--format", "jsonl")).out.splitlines()
    assert Counter(json.loads(line)["form"] for line in exported) == {"ads": 15}


async def test_question_types_and_required_consent_boxes_come_from_the_form(page, api):
    types = {"preferred_contact": "EMAIL", "q2": "PHONE"}
    form = page.graph.add_form("Guide", types=types, required_boxes=["terms"])
    answers = {"account": ["billing@example.com"], "preferred_contact": ["zoe@example.com"], "q2": ["020 7946 0002"]}
    await page.start()
    await page.notify(page.graph.add_lead(form, answers, {"newsletter": False}))

    await page.assert_each_arrives_once()
    lead = api.calls[0].json()
    assert (lead["email"], lead["phone"]) == ("zoe@example.com", "+442079460002")
    assert (lead["data"]["terms"], lead["data"]["newsletter"]) == (True, False)


async def test_check_live_finds_what_a_valid_token_hides(page, site):
    await page.start()
    await site.cli("check", "--live")
    page.graph.quirks.reads_leads = False
    assert "leads_retrieval" in (await site.cli("check", "--live", code=1)).out
    page.graph.quirks = Quirks(is_subscribed=False)
    assert "leadgen" in (await site.cli("check", "--live", code=1)).out
    page.graph.quirks = Quirks(is_page_token=False)
    await site.cli("check", "--live")


async def test_an_expired_token_holds_leads_and_kills_none(page, site):
    instance = await page.start(token="expired")
    await page.notify(*page.leads(2))
    report = await site.until(lambda report: report["integrations"]["ads-facebook"].get("breaker") == "open")
    assert states(report).keys() <= {"pending", "sending"}
    assert "access_token has expired" in json.dumps(report, default=str)
    assert "access_token has expired" in (await site.cli("check", "--live", code=1)).out

    await instance.stop()
    await page.start()
    await page.assert_each_arrives_once()


async def test_a_person_who_is_erased_while_their_lead_waits_to_be_fetched_stays_erased(page, site, api):
    await page.start()
    await site.cli("pause", "ads-facebook")
    await page.notify(*page.leads(2))
    await site.cli("erase", "lead0@example.com")
    await page.notify(page.graph.add_lead(page.form, {"email": ["lead0@example.com"], "again": ["yes"]}))
    await site.cli("resume", "ads-facebook")

    await api.wait_until(lambda: len(api.calls) >= 2)
    assert await site.settled() == {"delivered": 2 + 2, "suppressed": 1}
    sent = {(call.json()["email"], call.json()["data"].get("again")) for call in api.calls}
    assert sent == {("lead1@example.com", None), ("lead0@example.com", "yes")}


async def test_a_lead_that_is_fetched_late_overwrites_nothing(page, site, api):
    await page.start()
    await site.cli("pause", "ads-facebook")
    await page.notify(*page.leads(1))
    ledger = await site.ledger()
    await ledger.shared.fetch("update submission set received_at = received_at - interval '2 hours'")
    await page.notify(*page.leads(1))
    await site.cli("resume", "ads-facebook")

    await page.assert_each_arrives_once()
    rows = await ledger.shared.fetch(f"select {SUBMISSION_COLUMNS} from submission s where form = 'ads'")
    leads = [open_submission(ledger, row) for row in rows]
    assert {each.email: each.overwrites for each in leads} == {"lead0@example.com": False, "lead1@example.com": True}


async def test_missed_leads_can_be_imported_by_their_ids(page, site, tmp_path):
    await page.start()
    leads = page.leads(2)
    await page.notify(leads[0])
    (tmp_path / "ids.csv").write_text("\n".join(["leadgen_id", *leads]))
    await site.cli("import", tmp_path / "ids.csv", "--form", "ads-facebook")
    await page.api.wait_until(lambda: len(page.api.calls) >= 2)
    assert await site.settled() == {"delivered": 3 + 2}
    assert len(page.api.calls) == 2


@pytest.mark.slow
async def test_no_reply_loses_a_lead(page, site):
    faults = [
        Reply(502),
        Reply(200, body=b"<html>Sign in to the guest network</html>"),
        json_reply(200, {"id": "1", "field_data": [7]}),
        json_reply(400, {"error": {"code": 2, "is_transient": True}}),
        json_reply(400, {"error": "no"}),
    ]
    page.graph.fault = lambda call: faults.pop() if faults and call.segments[-1] in page.graph.leads else None
    page.graph.quirks.reads_forms = False
    await page.start()
    await page.notify(*page.leads(6))
    await page.assert_each_arrives_once()
    assert {call.json()["name"] for call in page.api.calls} == {""}


async def test_facebooks_throttle_says_how_long_to_wait(stack):
    graph = await stack.enter_async_context(FacebookApi(quotas=[(1, 150)]))
    settings = FacebookIntegration(type="facebook", access_token=graph.token, base_url=graph.base_url)
    connector = await stack.enter_async_context(aclosing(FacebookConnector(settings, {}, NoVault())))
    await connector.probe(Attempt())
    with pytest.raises(Throttled) as throttled:
        await connector.probe(Attempt())
    assert (throttled.value.status, throttled.value.wait_s) == (400, 180)


async def test_a_deleted_lead_waits_and_holds_up_no_other(page, site):
    await page.start()
    event = page.graph.notification(*page.leads(1))
    page.graph.leads.clear()
    assert await page.post(event) == 200
    await page.graph.wait_until(lambda: page.graph.calls)

    await page.notify(*page.leads(2))

    report = await site.until(lambda report: report["destinations"]["hook"]["delivered"] == 2)
    assert "dead" not in states(report)


@pytest.mark.slow
async def test_a_kill_while_fetching_loses_and_doubles_nothing(page, site):
    page.graph.latency = 0.05
    instance = await page.start('rate = "100/s"\ntimeout = "1s"')
    await site.cli("pause", "acme")  # a call to it that the kill cut off would rightly be held
    await page.notify(*page.leads(200))
    await page.graph.wait_until(lambda: len(page.graph.calls) > 60)
    instance.process.kill()
    await page.start()
    await site.until(lambda report: report["forms"]["ads"] == 200, timeout=90)
    await site.cli("resume", "acme")
    await page.assert_each_arrives_once()

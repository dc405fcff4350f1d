"""What the first release could store: posts, files, batches, idempotency keys, people and opt-outs."""

import asyncio
import json
from dataclasses import dataclass

import aiohttp

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import ActThenDrop, Reply
from forebay.rehearsal.vendors.hubspot import HubSpotApi
from forebay.rehearsal.vendors.mailchimp import MailchimpApi
from tests.harness.receiver import script
from tests.harness.waiting import eventually

PUBLIC_URL = "https://forms.example.com"
SERVER = f'public_url = "{PUBLIC_URL}"'
OLD_KEY = "the secret key that the store was made with"
NEW_KEY = "the secret key that it is being rotated to"
INTEGRATIONS = ("acme", "hubspot", "mailchimp")
CV = b"%PDF \x00\xff a curriculum vitae"
BATCH = [{"id": "row-1", "data": {"email": "row@example.com"}}]
BATCH_KEY = {"Idempotency-Key": "the-batch"}
POST_KEY = {"Idempotency-Key": "the-post"}

# People who signed up, by how far their opt-out had got when the release stopped.
SUBSCRIBED, SYNCED, SYNC_DEAD, SYNC_WAITING = PEOPLE = [f"{name}@example.com" for name in ("ana", "bo", "cy", "di")]


def lead(name):
    return {"email": f"{name}@example.com", "name": f"Zoë {name}"}


@dataclass
class Part:
    api: HttpApi
    hubspot: HubSpotApi
    mailchimp: MailchimpApi

    @classmethod
    async def start(cls, stack):
        simulators = HttpApi(), HubSpotApi(quotas=()), MailchimpApi()
        self = cls(*[await stack.enter_async_context(each) for each in simulators])
        self.hubspot.quirks.search_lag = 0
        # A snapshot holds no vendor's records, so every run starts with these people already there.
        for email in PEOPLE:
            self.hubspot.plant(email)
            self.mailchimp.plant(email)
        return self

    def tables(self):
        return f"""
            [forms.contact]
            destinations = ["hook"]
            public = true
            uploads = true
            [forms.signup]
            destinations = ["crm", "newsletter"]
            public = true
            [forms.offer]
            destinations = ["offers"]
            public = true

            [integrations.acme]
            type = "http"
            base_url = "{self.api.url}"
            headers = {{ X-Instance = "${{WHO}}" }}
            [destinations.hook]
            integration = "acme"
            [destinations.offers]
            integration = "acme"
            purpose = "marketing"

            [integrations.hubspot]
            type = "hubspot"
            base_url = "{self.hubspot.url}"
            token = "{self.hubspot.token}"
            [destinations.crm]
            integration = "hubspot"
            fields = {{ firstname = "{{{{ data.name }}}}" }}

            [integrations.mailchimp]
            type = "mailchimp"
            base_url = "{self.mailchimp.url}"
            api_key = "{self.mailchimp.api_key}"
            [destinations.newsletter]
            integration = "mailchimp"
            audience = "{self.mailchimp.audience.id}"
            consent_field = "news"
        """

    tables_afterwards = tables

    async def fill(self, site, old, _program):
        """Run the release until it holds one of everything, and stop it with every integration paused."""
        api, ids = self.api, {}

        async def cli(*arguments):
            return await asyncio.to_thread(old.process.cli, *arguments)

        async def crm_has(state, count):
            async def look():
                return json.loads(await cli("status", "--json"))["destinations"]["crm"][state] == count

            await eventually(look)

        async def post_and_finish(name, data, *faults, headers=None):
            api.fault = script(*faults)
            ids[name] = await site.post(data, headers=headers)
            await site.outcome(ids[name])

        await post_and_finish("delivered", lead("delivered"), headers=POST_KEY)
        await post_and_finish("upload", with_upload("upload"))
        link = api.calls[-1].json()["data"]["cv"]
        await post_and_finish("rejected", lead("rejected"), Reply(400))
        await post_and_finish("unclear", lead("unclear"), ActThenDrop())
        ids["quarantined"] = await site.post(lead("quarantined") | {"_gotcha": "filled in by a robot"})
        batch = await site.batch(BATCH, headers=BATCH_KEY)
        ids["row"] = batch["items"][0]["id"]
        await site.outcome(ids["row"])

        for email in PEOPLE:
            ids[email] = await site.post({"email": email, "name": "Zoë", "news": "on"}, form="signup")
            for destination in ("crm", "newsletter"):
                await site.outcome(ids[email], destination)
        await cli("opt-out", SYNCED)
        await crm_has("delivered", len(PEOPLE) + 1)
        self.hubspot.fault = lambda call: Reply(400)
        await cli("opt-out", SYNC_DEAD)
        await crm_has("dead", 1)
        self.hubspot.fault = None
        await eventually(lambda: self.mailchimp.opted_out(SYNC_DEAD))

        api.fault, calls = lambda call: Reply(503), len(api.calls)
        ids["retry"] = await site.post(lead("retry"))
        await api.wait_until(lambda: len(api.calls) > calls)
        for integration in INTEGRATIONS:
            await cli("pause", integration)
        api.fault = None

        await cli("opt-out", SYNC_WAITING)
        ids["live"] = await site.post(lead("live"))
        ids["waiting upload"] = await site.post(with_upload("waiting"))
        ids["offer"] = await site.post({"email": SYNCED}, form="offer")
        items = (await site.batch([{"data": lead("bulk")}, {"data": lead("delayed"), "delay": "5m"}]))["items"]
        ids["bulk"], ids["delayed"] = (item["id"] for item in items)
        depths = {"hook.live": 2, "hook.bulk": 1, "hook.retry": 1, "hook.dead": 2, "delay.300s": 1}
        for queue, depth in (
            depths | dict.fromkeys(["crm.live", "crm.dead", "newsletter.live", "offers.live"], 1)
        ).items():
            await site.management.wait_for_depth(queue, depth)

        notes = {
            "ids": ids,
            "batch_id": batch["batch_id"],
            "link": link,
            "people": {email: json.loads(await cli("export-person", email))["remote_ids"] for email in PEOPLE},
            "deliveries": await deliveries(site, ids),
        }
        assert await old.stop() == 0
        return notes

    async def verify(self, site, new, notes):
        ids, api = notes["ids"], self.api
        api.calls.clear()

        assert await deliveries(site, ids) == notes["deliveries"]
        await _verify_idempotency_keys(site, notes)
        await _verify_people(site, notes)
        assert await download(site, notes["link"]) == CV
        assert not [call for call in api.calls if call.acted], "a pause lasts through the upgrade"

        await asyncio.gather(*(site.cli("resume", integration) for integration in INTEGRATIONS))
        for name in ("live", "bulk", "retry", "waiting upload"):
            assert (await site.outcome(ids[name]))["state"] == "delivered"
        assert (await site.outcome(ids["offer"], "offers"))["reason"] == "opted_out"
        await _verify_opt_outs(site, self)

        await asyncio.gather(site.cli("replay", "hook"), site.cli("release", ids["quarantined"]))
        for name in ("rejected", "quarantined"):
            assert (await site.outcome(ids[name]))["state"] == "delivered"
        assert (await site.delivery(ids["unclear"]))["reason"] == "unclear"
        assert (await site.delivery(ids["delayed"]))["state"] == "pending"

        sent = [call.json() for call in api.calls if call.acted and call.method == "POST"]
        data = {each["id"]: each["data"] for each in sent}
        assert len(sent) == len(data)
        assert await download(site, data.pop(ids["waiting upload"])["cv"]) == CV
        assert data == {ids[name]: lead(name) for name in ("live", "bulk", "retry", "rejected", "quarantined")}


async def _verify_idempotency_keys(site, notes):
    ids = notes["ids"]
    assert await site.post(lead("delivered"), headers=POST_KEY) == ids["delivered"]
    async with site.http.post(f"{site.url}/f/contact", data=lead("other"), headers=POST_KEY) as reply:
        assert reply.status == 422
    assert (await site.batch(BATCH, headers=BATCH_KEY))["batch_id"] == notes["batch_id"]
    [item] = (await site.batch(BATCH))["items"]
    assert (item["id"], item["status"]) == (ids["row"], "duplicate")


async def _verify_people(site, notes):
    # The daemon has the new secret key and these commands have the old one, so both must open the store.
    site.prepare(server=SERVER, secret_key=OLD_KEY)
    exports = await asyncio.gather(*(site.cli("export-person", email) for email in PEOPLE))
    for email, export in zip(PEOPLE, exports, strict=True):
        person = export.json()
        assert person["remote_ids"] == notes["people"][email] != {}
        assert person["opted_out"] == (email != SUBSCRIBED)
        assert [event["kind"] for event in person["consents"]] == ["consent"] + ["opt_out"] * person["opted_out"]
        [signup] = [each for each in person["submissions"] if each["id"] == notes["ids"][email]]
        assert signup["data"] == {"email": email, "name": "Zoë", "news": "on"}


async def _verify_opt_outs(site, receivers):
    hubspot, mailchimp = receivers.hubspot, receivers.mailchimp
    await eventually(lambda: hubspot.opted_out(SYNC_WAITING) and mailchimp.opted_out(SYNC_WAITING))
    # A new opt-out reaches a CRM only if the store remembers that the person was delivered there.
    await asyncio.gather(site.cli("replay", "crm"), site.cli("opt-out", SUBSCRIBED))
    await eventually(lambda: hubspot.opted_out(SYNC_DEAD) and hubspot.opted_out(SUBSCRIBED))


def with_upload(name):
    form = aiohttp.FormData(lead(name))
    form.add_field("cv", CV, filename="cv.pdf")
    return form


async def download(site, link):
    async with site.http.get(link.replace(PUBLIC_URL, site.url)) as reply:
        assert reply.status == 200
        return await reply.read()


async def deliveries(site, ids):
    """What the API says of each submission, in the fields that the release documents."""
    found = {}
    for name, submission_id in ids.items():
        submission = await site.get(f"/v1/submissions/{submission_id}")
        found[name] = {"quarantine": submission["quarantine"]} | {
            each["destination"]: [each[field] for field in ("key", "state", "attempts", "reason")]
            for each in submission["deliveries"]
        }
    return found

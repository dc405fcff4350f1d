"""PostgreSQL takes no posts. Each still gets its usual reply, and arrives once."""

import asyncio
import base64
import itertools
import json
import random
import time
from contextlib import asynccontextmanager
from datetime import datetime

import pytest

from forebay.ledger.people.opt_outs import OptOuts
from forebay.rehearsal.simulator import json_reply
from tests.harness.database_faults import disk_full, locked, read_only, slow, standby_lost, stopped
from tests.harness.front import BROWSER, JSON, MULTIPART, PUBLIC_URL, Front, form, multipart
from tests.harness.proxy import Proxy
from tests.harness.receiver import assert_each_once
from tests.harness.scene import stored_ids
from tests.harness.site import SECRET_KEY, one_hook
from tests.harness.waiting import eventually
from tests.monitoring.test_alerts import Pager

MB = 1 << 20
PAGE = {"Origin": "https://example.com"}  # a page's script: its repeats are recognised, and it gets an id
ANA = {"email": "ana@example.com"}
TABLES = f"""
{form("contact")}
{form("files", "uploads = true")}
{form("builder", 'webhook = { sender = "jotform", url_secret = "a secret in the address" }')}
"""


@pytest.fixture
async def front(site, api, stack):
    return Front(site, api, await stack.enter_async_context(Pager()))


async def restart(front):
    front.instance.process.kill()
    await front.instance.start()


async def webhook(front, n):
    fields = [("submissionID", f"{n}"), ("rawRequest", json.dumps({"q1_name": f"webhook-{n}."}))]
    return await front.request(
        "POST", "/f/builder/webhook?secret=a secret in the address", multipart(fields), MULTIPART
    )


async def metric(front, name):
    async with front.site.http.get(f"{front.instance.admin_url}/metrics") as reply:
        lines = (await reply.text()).splitlines()
    return next((float(line.split()[1]) for line in lines if line.startswith(f"forebay_{name} ")), None)


async def until_spooling(front):
    async def is_spooling():
        return b"spooled" in (await front.request("GET", "/readyz")).body

    await eventually(is_spooling)


@asynccontextmanager
async def outage(front, mode="fast"):
    async with stopped(front.site, mode):
        await until_spooling(front)
        yield


class Visitors:
    """Each round posts in every way, and notes what must arrive."""

    def __init__(self, front):
        self._front = front
        self._numbers = itertools.count()
        self.slowest_s, self.requests = 0, 0
        self.ids = {}  # by the text that marks a lead, every id that was handed out for it
        self.files = {}

    async def round(self, upload_size=300_000):
        front, n = self._front, next(self._numbers)
        self.files[f"file-{n}."] = content = random.Random(n).randbytes(upload_size)
        upload = multipart([("mark", f"file-{n}."), ("cv", ("cv.pdf", content))])

        def keyed():
            return self._send(f"keyed-{n}.", 202, front.post({"mark": f"keyed-{n}.", "_id": f"key-{n}"}))

        def click():
            return self._send(f"click-{n}.", 202, front.post({"mark": f"click-{n}.", "email": f"{n}@a.test"}, PAGE))

        def hook():
            return self._send(f"webhook-{n}.", 200, webhook(front, n))

        await asyncio.gather(
            *(keyed(), keyed(), click(), click(), hook(), hook()),
            self._send(f"plain-{n}.", 202, front.post(json.dumps({"mark": f"plain-{n}."}), JSON)),
            self._send(f"browser-{n}.", 303, front.post({"mark": f"browser-{n}."}, BROWSER)),
            self._send(f"file-{n}.", 202, front.post(upload, MULTIPART, form="files")),
        )
        await self._send("keyed-0.", 202, front.post({"mark": "keyed-0.", "_id": "key-0"}))

    async def _send(self, mark, status, request):
        began = time.monotonic()
        answer = await request
        self.slowest_s, self.requests = max(self.slowest_s, time.monotonic() - began), self.requests + 1
        assert answer.status == status, answer.body
        self.ids.setdefault(mark, set()).update([answer["id"]] if status != 303 else [])

    async def assert_each_arrived_once(self):
        front = self._front
        await front.site.until(lambda status: status["submissions"] >= len(self.ids), timeout=60)
        await stored_ids(front.site, set().union(*self.ids.values()))
        assert await front.site.settled() == {"delivered": len(self.ids)}
        for mark, ids in self.ids.items():
            arrived = (await front.arrival(mark)).json()
            assert all([(await front.site.get(f"/v1/submissions/{each}"))["id"] == arrived["id"] for each in ids])
            if mark in self.files:
                assert (await front.request("GET", arrived["data"]["cv"])).body == self.files[mark]


@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    ("fault", "length_s"),
    [(stopped, 3), (read_only, 3), (locked, 3)]
    + [pytest.param(each, 60, marks=pytest.mark.slow) for each in (stopped, read_only, locked, slow)],
)
async def test_every_post_is_answered_in_time_and_arrives_once(front, site, stack, fault, length_s):
    site.proxy = await stack.enter_async_context(Proxy(site.postgres))
    tables = TABLES + f'[integrations.acme]\ntype = "http"\nbase_url = "{front.api.url}"\n'
    front.instance = await site.start(
        tables + '[destinations.hook]\nintegration = "acme"',
        server=f'public_url = "{PUBLIC_URL}"',
        database=f'url = "{site.proxy.url}"',
    )
    visitors = Visitors(front)
    await visitors.round()
    await site.settled()  # or the kill would leave a call unrecorded, which is rightly held

    async with fault(site):
        await visitors.round(upload_size=10 * MB - 1000)
        for half in range(2):
            ends_at = time.monotonic() + length_s / 2
            while time.monotonic() < ends_at:
                await asyncio.gather(visitors.round(), asyncio.sleep(0.5))
            if not half:
                await restart(front)
    await visitors.round()
    if fault is slow:
        # Deliveries go on, so the kill may cut off a call. That is rightly held, until a person looks.
        await site.settled(timeout=90)
        for held in (await site.cli("dead", "--reason", "unclear", "--json")).json():
            assert held["cause"] == "the claim expired"
            await site.cli("resolve", held["key"], "--as", "delivered" if front.api.writes[held["key"]] else "resend")

    await visitors.assert_each_arrived_once()
    print(f"\n{visitors.requests} requests, {len(visitors.ids)} leads; slowest reply {visitors.slowest_s:.2f} s")
    assert visitors.slowest_s < 2


async def test_repeats_get_their_usual_answers_and_a_conflict_that_was_accepted_is_kept(front, site):
    await front.start(TABLES)
    before = await front.post({"_id": "old", "mark": "original"})
    clicked = await front.post(ANA, PAGE)
    await site.settled()

    async with outage(front, "immediate"):  # a crash empties the table of recent clicks
        second_click = await front.post(ANA, PAGE)
        first, repeat = [await front.post({"_id": "new", "mark": "first"}) for _ in range(2)]
        assert (repeat["id"], first["duplicate"], repeat["duplicate"]) == (first["id"], False, True)
        assert (await front.post({"_id": "new", "mark": "other"})).codes == ["IDEMPOTENCY_CONFLICT"]
        conflicting = await front.post({"_id": "old", "mark": "changed"})
        posted_at = time.time()

    handed_out = [second_click["id"], first["id"], conflicting["id"]]
    assert await stored_ids(site, handed_out) == [clicked["id"], first["id"], conflicting["id"]]
    assert await front.quarantine(conflicting["id"]) == "conflict"
    received_at = datetime.fromisoformat((await site.get(f"/v1/submissions/{first['id']}"))["received_at"])
    assert posted_at - 2 < received_at.timestamp() < posted_at
    await site.cli("release", conflicting["id"])
    await site.settled()
    assert_each_once(front.api, [each["id"] for each in (before, clicked, first, conflicting)])


@pytest.mark.slow
async def test_only_a_persons_latest_post_is_repeated_whichever_instances_spool_and_store_them(front, site):
    async def post(person, answer, instance):
        return (await front.post({"email": f"{person}@a.test", "rsvp": answer}, PAGE, instance=instance))["id"]

    await front.start(form("contact"))
    one, other, people = front.instance, await site.start(), range(150)
    rounds = [await asyncio.gather(*(post(each, "yes", one) for each in people))]
    async with outage(front):
        for answer, instance in (("yes", other), ("no", one), ("yes", other), ("yes", one)):
            rounds.append(await asyncio.gather(*(post(each, answer, instance) for each in people)))

    stored = [await stored_ids(site, ids) for ids in rounds]
    assert stored == [rounds[n] for n in (0, 0, 2, 3, 3)]
    assert await site.settled() == {"delivered": 3 * len(people)}


async def test_the_half_of_a_double_click_that_passed_the_captcha_releases_the_other(front, site):
    front.other.fault = lambda call: json_reply(200, {"success": call.form()["response"] == "good"})
    await front.start(form("contact", 'captcha = { provider = "turnstile", secret = "s", verify_url = "{other}" }'))
    async with outage(front):
        ids = [(await front.post(ANA | {"cf-turnstile-response": each}, PAGE))["id"] for each in ("used", "good")]

    assert await stored_ids(site, ids) == [ids[0]] * 2
    await front.arrival(ids[0])
    assert_each_once(front.api, ids[:1])


@pytest.mark.slow
async def test_an_upload_larger_than_any_message(front, site):
    await front.start(TABLES + '[limits]\nupload_size = "32MB"')
    content = random.Random(1).randbytes(20 * MB)
    async with outage(front):
        answer = await front.post(multipart([("cv", ("cv.pdf", content))]), MULTIPART, form="files")

    assert (await front.request("GET", (await front.data(answer["id"]))["cv"])).body == content


async def test_an_instance_that_has_no_data_keys_calls_no_link_wrong(front, site):
    await front.start(TABLES)
    upload = await front.post(multipart([("cv", ("cv.pdf", b"text"))]), MULTIPART, form="files")
    token = OptOuts(await site.ledger()).unsubscribe_token("ana@example.com")
    links = [(await front.data(upload["id"]))["cv"], f"/unsubscribe/{token}"]

    async with outage(front):
        await restart(front)
        assert [(await front.request("GET", link)).status for link in links] == [503, 200]
        assert await front.instance.stop() == 0
        await front.instance.start()

    async def both_work():
        return [(await front.request("GET", link)).status for link in links] == [200, 200]

    await eventually(both_work)


async def test_an_erasure_covers_posts_that_were_spooled_before_it(front, site):
    await front.start(TABLES)
    async with outage(front):
        erased, other = [await front.post({"email": each, "_id": each}) for each in ("ana@example.com", "bo@a.test")]
        mention = await front.post({"email": "cy@a.test", "colleague": "ana@example.com"})
        also_erased = await front.post({"email": "di@a.test", "phone": "+1 415 555 2671"})
        assert await front.instance.stop() == 0
    await site.status()
    for who in ("ana@example.com", "+14155552671"):
        await site.cli("erase", who)
    await front.instance.start()
    later = await front.post({"email": "ana@example.com"})

    await stored_ids(site, [each["id"] for each in (erased, other, mention, also_erased)])
    assert await site.settled() == {"delivered": 3, "cancelled": 2}
    assert await front.data(mention["id"]) == {"email": "cy@a.test", "colleague": ""}
    assert (await site.cli("show", erased["id"], "--json")).json()["erased"]
    assert (await front.post({"email": "ana@example.com", "_id": "ana@example.com"}))["duplicate"]
    assert_each_once(front.api, [other["id"], mention["id"], later["id"]])


@pytest.mark.slow
async def test_what_was_spooled_before_a_rotation_opens_after_it(front, site, stack):
    await front.start(form("contact"))
    async with outage(front):
        answer = await front.post({"mark": "before"})
        assert await front.instance.stop() == 0
    new_key = "the new secret key, which is long enough"
    no_broker = await stack.enter_async_context(Proxy(site.rabbitmq))
    no_broker.refusing = True
    cut_off = await site.start(secret_key=[new_key, SECRET_KEY], broker=f'url = "{no_broker.url}"')
    assert await cut_off.stop() == 0

    await site.start(secret_key=new_key)

    await front.arrival(answer["id"])


@pytest.mark.slow
async def test_what_cannot_be_opened_or_stored_is_kept_and_shown_and_blocks_nothing(front, site):
    await front.start(TABLES + front.other.settings())
    database = (await site.ledger()).shared
    await database.fetch("alter table submission add constraint planted check (form <> 'files')")
    async with outage(front):
        await site.management.publish("spool", "not a post")
        answers = [await front.post({"mark": n}, form=name) for n, name in enumerate(["contact", "files", "contact"])]

    await front.other.wait_for("firing", "spool_stuck")
    assert "2 spooled posts cannot be stored" in (await site.cli("status")).out
    assert await metric(front, "spool_kept") == 2
    await site.settled()
    assert_each_once(front.api, [answers[0]["id"], answers[2]["id"]])

    await database.fetch("alter table submission drop constraint planted")
    await front.instance.stop()
    await front.instance.start()
    await front.arrival(answers[1]["id"])
    await site.until(lambda status: sum(status["spool"]["kept"].values()) == 1)


@pytest.mark.parametrize(
    "fault", [stopped, disk_full, *(pytest.param(each, marks=pytest.mark.slow) for each in (read_only, standby_lost))]
)
async def test_health_status_metrics_and_the_alert_tell_the_truth(front, site, fault):
    pager = front.other
    await front.start(TABLES + pager.settings())

    async with fault(site):
        await pager.wait_for("firing", "database_away")  # although nobody has posted
        answers = [await front.post({"email": f"lead{n}@example.com"}) for n in range(2)]
        await eventually(lambda: equals(metric(front, "spool_depth"), 2))
        assert [await metric(front, name) for name in ("database_up", "spool_up", "spooled_total")] == [0, 1, 2]
        ready = await front.request("GET", "/readyz")
        assert (ready.status, b"posts are spooled" in ready.body) == (200, True)
        ran = await site.cli("status", code=1 if fault is stopped else 0)
        assert "The spool holds 2 messages" in ran.out + ran.err
        assert "No instance is running" not in ran.out
        for message in await site.management.look("spool"):
            assert b"example.com" not in base64.b64decode(message["payload"])

    await pager.wait_for("resolved", "database_away")
    pager.assert_fired_and_cleared_once("database_away")
    assert "wait in the spool" in pager.notices()[0]["summary"]
    assert (await front.request("GET", "/readyz")).body == b"ready\n"
    assert [await metric(front, name) for name in ("database_up", "spool_depth")] == [1, 0]
    await site.settled()
    assert_each_once(front.api, [each["id"] for each in answers])


async def equals(awaitable, expected):
    return await awaitable == expected


@pytest.mark.slow
async def test_only_with_both_servers_away_is_there_a_503(site, api):
    await site.start(one_hook(api))
    async with stopped(site):
        spooled = await site.post({"n": "1"})
        site.rabbitmq.kill()
        async with site.http.post(f"{site.url}/f/contact", data={"n": "2"}) as reply:
            assert (reply.status, reply.headers["Retry-After"]) == (503, "5")
        async with site.http.get(f"{site.url}/readyz") as reply:
            assert reply.status == 503
    stored = await site.post({"n": "3"})
    await asyncio.to_thread(site.rabbitmq.start)

    await stored_ids(site, [spooled])
    await site.settled()
    assert_each_once(api, [spooled, stored])


@pytest.mark.slow
async def test_a_spike_is_spooled_by_two_instances_and_outlives_a_kill_while_it_is_stored(site, api):
    first, _ = await site.start(one_hook(api)), await site.start()
    await site.cli("pause", "acme")
    async with stopped(site):
        began = time.monotonic()
        ids = await site.post_many(10_000, at_once=128)
        spooled_at = time.monotonic()
    await site.until(lambda status: status["submissions"] > 500)
    first.process.kill()
    await stored_ids(site, ids)
    print(f"\nspooled {len(ids) / (spooled_at - began):.0f}/s; all stored {time.monotonic() - spooled_at:.1f} s later")

    await site.cli("resume", "acme")
    await site.settled(120)
    assert_each_once(api, ids)

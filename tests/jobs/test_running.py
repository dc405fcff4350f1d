"""Jobs through a real daemon and real workers, while nothing breaks but the handlers."""

import json
from bisect import bisect_left

import pytest

from tests.harness.site import FOREBAY, one_hook
from tests.harness.waiting import eventually

both_kinds = pytest.mark.parametrize("kind", ["app:threads", "app:tasks"])


def most_within(times, window_s):
    times = sorted(times)
    return max(bisect_left(times, start + window_s) - n for n, start in enumerate(times))


@pytest.mark.slow
@both_kinds
async def test_each_job_runs_once_with_default_settings(site, workers, enqueue, kind):
    await site.start("[jobs.work]")
    await workers.start(kind)

    ids = await enqueue(2) + await enqueue(1500, first=2, big=10**30)

    assert await site.settled() == {"delivered": 1502}
    assert workers.numbers("start") == list(range(1502))
    [last] = workers.events("start", 1501)
    assert (last["id"], last["key"]) == (ids[-1], (await site.delivery(ids[-1], "work"))["key"])
    assert (last["attempt"], last["data"]) == (1, {"n": 1501, "big": 10**30})
    async with site.http.post(f"{site.url}/f/work", data={"n": 1}) as reply:
        assert reply.status == 404


@pytest.mark.slow
@both_kinds
async def test_what_a_handler_raises_decides_what_follows(site, workers, enqueue, kind):
    instance = await site.start('[jobs.work]\nmax_attempts = 3\nbackoff = "50ms"')
    worker = await workers.start(kind)

    [once] = await enqueue(do="fail once", secret="ana-in-an-exception")
    [rejected] = await enqueue(first=1, do="reject")
    [postponed] = await enqueue(first=2, do="retry", after=1.5)
    [odd] = await enqueue(first=3, do="return an object")
    failing = await enqueue(10, first=4, do="fail")

    assert await site.settled() == {"delivered": 3, "dead": 11}
    endings = [await site.delivery(each, "work") for each in (once, rejected, postponed, odd, failing[0])]
    assert [(each["attempts"], each["reason"]) for each in endings] == [
        (2, None),
        (1, "rejected"),
        (2, None),
        (1, None),
        (3, "attempts"),
    ]
    assert list(endings[3]["left_out"]) == ["result"]
    first, second = workers.events("start", 2)
    assert second["at"] - first["at"] >= 1.5
    assert "KeyError: 'ana-in-an-exception'" in (await site.cli("show", once, "--reveal")).out
    assert "KeyError" in worker.log()
    for text in (worker.log(), instance.log(), str(site.dump()), (await site.cli("show", once)).out):
        assert "ana-in-an-exception" not in text


async def test_retry_can_be_sooner_than_the_backoff(site, workers, enqueue):
    await site.start('[jobs.work]\nbackoff = "1h"')
    await workers.start()
    await enqueue(do="retry", after=0.1)
    assert await site.settled(20) == {"delivered": 1}


async def test_a_cooldown_stops_the_whole_quota_and_costs_no_attempt(site, workers, enqueue):
    await site.start("[jobs.work]")
    await workers.start()

    await enqueue(do="cool down", after=2)
    await site.until(lambda report: report["integrations"]["work"].get("bulk_closed_s"))
    await enqueue(first=1)

    assert await site.settled() == {"delivered": 2}
    refused, *later = workers.events("start")
    assert [(each["at"] - refused["at"] >= 2, each["attempt"]) for each in later] == [(True, 1)] * 2


@pytest.mark.slow
@both_kinds
async def test_steps_and_follow_ups_happen_once_across_retries_and_replay(site, api, workers, enqueue, kind):
    await site.start(one_hook(api) + '[jobs.work]\nbackoff = "50ms"')
    await workers.start(kind)
    mails = [{"to": "a"}, {"to": "a"}]

    await enqueue(do="fail once", secret="", steps=["one", "named-after-ana"], submit=mails)
    await enqueue(first=1, do="reject", steps=["one"], submit=[{"to": "b"}], varies=True)
    await enqueue(first=2, do="fail once", secret="", submit=[{"to": "c"}], varies=True)
    assert await site.settled() == {"delivered": 6, "dead": 1}
    workers.open_gate("mended")
    await site.cli("replay", "work")

    assert await site.settled() == {"delivered": 7}
    assert (workers.numbers("start"), workers.numbers("step")) == ([0, 0, 1, 1, 2, 2], [0, 0, 1])
    assert [each["result"] for each in workers.events("got")] == [["step", "kept-in-a-step"]] * 6
    assert sorted(call.json()["data"]["to"] for call in api.calls) == ["a", "a", "b", "c"]
    for secret in ("kept-in-a-step", "named-after-ana"):
        assert secret not in str(site.dump())
        assert secret.encode().hex() not in str(site.dump())


async def test_follow_ups_that_cannot_be_told_apart_or_stored_are_held(site, api, workers, enqueue):
    await site.start(one_hook(api, form='required = "to"') + '[jobs.work]\nbackoff = "50ms"')
    await workers.start()

    [changing] = await enqueue(do="fail once", secret="", submit=[{"to": "a"}, {"to": "b"}], varies=True)
    [invalid] = await enqueue(first=1, submit=[{"from": "a"}])

    assert await site.settled() == {"delivered": 2, "dead": 2}
    assert "give each a key" in (await site.cli("show", changing, "--reveal")).out
    assert "Reject: " in (await site.cli("show", invalid, "--reveal")).out


async def test_steps_go_with_erasure_and_with_their_delivery(site, workers, enqueue):
    await site.start("[jobs.work]")
    await workers.start()
    await enqueue(steps=["one"], email="ana@example.com")
    [other] = await enqueue(steps=["one"], email="bo@example.com")
    await site.settled()
    database = (await site.ledger()).shared

    await site.cli("erase", "ana@example.com")
    kept = await database.fetch("select key::text from step")
    assert [row[0] for row in kept] == [(await site.delivery(other, "work"))["key"]]

    await site.instances[0].stop()
    await site.start('[jobs.work]\n[retention]\nended = "1s"')

    async def are_gone():
        return not await database.fetch("select from step")

    await eventually(are_gone)


async def test_a_job_goes_between_other_destinations_of_a_form(site, api, workers):
    await site.start(f"""
        [forms.contact]
        destinations = ["first", "work", "last"]
        public = true
        [integrations.acme]
        type = "http"
        base_url = "{api.url}"
        [destinations.first]
        integration = "acme"
        [jobs.work]
        after = "first"
        [destinations.last]
        integration = "acme"
        after = "work"
        body = {{ price = "{{{{ results.work.json.price }}}}", on = "{{{{ results.work.json.on }}}}" }}
    """)
    await workers.start()

    await site.post({"n": "1"})

    assert await site.settled() == {"delivered": 3}
    assert workers.events("start")[0]["results"]["first"].keys() == {"id", "url", "json"}
    assert api.calls[-1].json() == {"price": "1.10", "on": "2030-01-02"}


@pytest.mark.slow
async def test_a_shared_quota_counts_starts_permits_and_other_destinations(site, api, workers, enqueue):
    await site.start(one_hook(api, integration='rate = "30/s"') + '[jobs.work]\nintegration = "acme"')
    await workers.start()
    await workers.start("app:tasks")

    await enqueue(30, permits=2)
    await enqueue(10, form="contact")

    assert await site.settled() == {"delivered": 40}
    times = [each["at"] for name in ("start", "call") for each in workers.events(name)]
    assert len(times) == 90
    assert most_within(times, 0.9) <= 30


async def test_with_no_worker_jobs_wait_at_no_cost(site, workers, enqueue):
    instance = await site.start('[jobs.work]\nmax_attempts = 1\n[alerts]\nhold = "1s"')
    ids = await enqueue(50)

    await eventually(lambda: any(each["alert"] == "no_worker" for each in instance.events("alert")))
    assert "work has no worker. 50 jobs are waiting" in (await site.cli("status")).out
    assert await (await site.ledger()).shared.value("select count(claim) from delivery") == 0
    await workers.start()

    assert await site.settled() == {"delivered": 50}
    assert (await site.delivery(ids[0], "work"))["attempts"] == 1
    await site.until(lambda report: jobs_of(report).get("connected") == 1)


def jobs_of(report):
    return report["integrations"].get("work", {}).get("jobs", {}).get("work", {})


async def test_processes_share_the_jobs(site, workers, enqueue):
    await site.start("[jobs.work]")
    await workers.start("app:few", "--processes", "2")

    await enqueue(6, until="gate")
    started = await workers.seen("start", 4)
    workers.open_gate()

    assert len({each["pid"] for each in started}) == 2
    assert await site.settled() == {"delivered": 6}


@pytest.mark.parametrize(
    ("tables", "target", "token", "complaint"),
    [
        ("[jobs.work]", "app:threads", {"token": "wrong"}, "not one of security.api_tokens"),
        ("[jobs.other]", "app:threads", {}, "has no [jobs.work]"),
        ("[jobs.work]", "app:missing", {}, 'has no Worker named "missing"'),
        ("[jobs.work]", "nowhere:worker", {}, "No module named 'nowhere'"),
    ],
)
async def test_a_worker_that_cannot_work_says_why(site, workers, tables, target, token, complaint):
    await site.start(tables)
    worker = workers.launch(FOREBAY, "work", target, "--url", site.url, **token)
    assert await worker.exit_code() == 2
    assert complaint in worker.log()


async def test_other_commands_know_jobs(site, workers, enqueue):
    await site.start("[jobs.work]")
    await workers.start()
    await enqueue(do="reject")
    await site.settled()

    assert json.loads((await site.cli("check", "--json")).out)["runbook"]
    await site.cli("check", "--live")
    assert '"job": "work"' in (await site.cli("replay", "work", "--dry-run")).out
    assert "a job cannot be asked" in (await site.cli("reconcile", code=1)).out  # for its dead letter

"""The example of docs/guides/batches.md, run as written, while workers and owners are killed in a seeded order."""

import asyncio
import os
import re
import time
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from forebay.ledger.submissions.archive import Archive
from forebay.rehearsal.simulator import Reply, Simulator, json_reply
from forebay.rehearsal.vendors.smtp import SmtpServer
from tests.harness.receiver import busiest
from tests.jobs.test_random_faults import load_balancer

RECORDS, RATE = 10_000, 200
PAGE = (Path(__file__).parents[2] / "docs/guides/batches.md").read_text()


class Acme(Simulator):
    """It enforces no quota and accepts a repeated delete, so that either would show."""

    def handle(self, call):
        if call.headers.get("Authorization") != "Bearer t0ken":
            return Reply(401)
        if call.method != "GET":
            return Reply(204)
        start = int(call.query.get("skip", 0))
        end = min(start + int(call.query["limit"]), RECORDS)
        link = {"Link": f'</records?limit={call.query["limit"]}&skip={end}>; rel="next"'} if end < RECORDS else {}
        return json_reply(200, {"data": [{"id": n, "email": f"{n}@example.com"} for n in range(start, end)]}, link)


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


@pytest.mark.slow
@pytest.mark.timed
@pytest.mark.timeout(600)
async def test_the_nightly_job_deletes_and_mails_each_record_once(site, stack, workers, monkeypatch):
    chance = Random(os.environ.get("FAULT_SEED", "1"))
    acme = await stack.enter_async_context(Acme(latency=0.02))
    mail = await stack.enter_async_context(SmtpServer())
    account = {"ACME_URL": acme.url, "ACME_TOKEN": "t0ken"}
    site.variables = account | {"SMTP_HOST": mail.host, "SMTP_PORT": str(mail.port)}
    for name, value in site.variables.items():
        monkeypatch.setenv(name, value)
    (workers.folder / "jobs.py").write_text(block("python"))
    await asyncio.gather(site.prepare(block("toml")).start(), site.prepare().start())
    url = await load_balancer(stack, site.instances)

    def start_worker():
        return workers.start("jobs:worker", url=url, cwd=workers.folder, variables=account)

    running, began = await asyncio.gather(*(start_worker() for _ in range(3))), time.monotonic()
    await site.cli("schedule", "run", "clean-up")

    faults = chance.sample(["worker"] * 3 + ["owner"] * 2, 5)
    for fault, after in zip(faults, sorted(chance.sample(range(RECORDS - 1000), 5)), strict=True):
        await acme.wait_until(lambda after=after: len(acme.calls) > after, 90)
        if fault == "worker":
            running.pop(chance.randrange(3)).kill()
            running.append(await start_worker())
        else:
            owner = await site.owner("acme")
            owner.process.kill()
            await owner.start()
    await site.until(lambda status: status["forms"]["report"], 180)
    await site.settled(300)

    status, ledger = await site.status(), await site.ledger()
    jobs, goodbyes = status["destinations"]["clean"], status["destinations"]["goodbye"]
    deleted = Counter(int(call.segments[-1]) for call in acme.calls if call.method == "DELETE")
    mailed = Counter(address for each in mail.messages for address in each.recipients)
    notices = [each.message["Subject"] for each in mail.messages if "ops@example.com" in each.recipients]
    print(
        f"{faults}: {jobs['delivered']} done, {jobs['dead']} held; {deleted.total()} deletes in "
        f"{acme.calls[-1].at - began:.0f} s, at most {busiest(acme.calls, 1)} calls in a second; "
        f"{mailed.total() - len(notices)} mails, {goodbyes['dead']} held; {notices}; {time.monotonic() - began:.0f} s"
    )

    async def held(destination, field):
        dead = (await site.cli("dead", destination, "--json", "--limit", RECORDS)).json()
        assert {each["reason"] for each in dead} <= {"unclear"}
        return {(await Archive(ledger).one(each["submission_id"])).data[field] for each in dead}

    held_records, held_mails = await held("clean", "id"), await held("goodbye", "email")
    assert set(deleted.values()) == set(mailed.values()) == {1}
    assert jobs["delivered"] + len(held_records) == RECORDS
    for n in set(range(RECORDS)) - held_records:
        assert n in deleted
        assert f"{n}@example.com" in mailed or f"{n}@example.com" in held_mails
    assert len(held_records) <= len(faults) * 64  # the example's concurrency
    assert notices == [f"Clean-up: {jobs['delivered']} of {RECORDS} done, {jobs['dead']} to look at"]
    assert busiest(acme.calls, 1) <= RATE

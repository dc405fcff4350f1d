"""Jobs that are declared in code: who may declare what, and how declarations meet the file, a deploy and an outage."""

import asyncio
import json
import tomllib
from pathlib import Path

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forebay.client import AsyncClient, Refused
from forebay.client.tasks import NewTask, outbox_row
from forebay.config.declared import canonical, with_declarations
from forebay.config.load import validate
from forebay.jobs.settings import WorkerDestination, WorkerIntegration
from forebay.model.errors import ConfigError
from tests.harness.editing import hang_up
from tests.harness.proxy import Proxy
from tests.harness.site import API_TOKEN, one_hook
from tests.harness.waiting import eventually
from tests.jobs.by_hand import HandWorker

TOKENS = {name: f"the-token-of-the-{name}-user" for name in ("worker", "submitter", "limited")}
USERS = f"""
    [users.runner]
    role = "worker"
    token = "{TOKENS["worker"]}"
    [users.shop]
    role = "submitter"
    token = "{TOKENS["submitter"]}"
    [users.limited]
    role = "worker"
    forms = ["other"]
    token = "{TOKENS["limited"]}"
"""
SERVERS = {"database": {"url": "postgresql://db"}, "broker": {"url": "amqp://mq"}, "security": {"secret_key": "k" * 32}}


def merged(toml="", **declared):
    config = validate(SERVERS | tomllib.loads(toml), Path("config.toml"))
    return with_declarations(config, {name: canonical(each) for name, each in declared.items()})


def test_the_file_overrides_the_code_one_setting_at_a_time():
    in_code = {"rate": "5/s", "timeout": "1m", "idempotent": True, "max_attempts": 3}
    config = merged(
        '[jobs.a]\nrate = "9/s"\njob_timeout = "2m"\nwhen_unclear = "hold"\n[jobs.b]\nintegration = "a"',
        **dict.fromkeys("abc", in_code),
    )

    def summary(name):
        job = config.destinations[name]
        return str(config.integrations[job.integration].rate[0]), job.timeout, job.when_unclear, job.max_attempts

    assert summary("a") == ("9/s", 120, "hold", 3)
    assert summary("b") == ("9/s", 60, "resend", 3)
    assert summary("c") == ("5/s", 60, "resend", 3)


def test_a_declaration_that_does_not_fit_is_left_out_alone():
    toml = '[forms.contact]\ndestinations = []\npublic = true\n[jobs.new]\nprevious_names = "old"\nmin_concurrency = 5'
    config = merged(toml, contact={}, old={}, new={"concurrency": 2}, **{f"job{n}": {} for n in range(20)})

    assert config.source.ignored.keys() == {"contact", "old", "new"}
    assert len(config.jobs) == 21
    assert config.forms["contact"].public
    assert with_declarations(config, {}).jobs == ("new",)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 2**40) | st.floats(0, 1e9) | st.sampled_from(["5/s", "3s", "{{", "x"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
KEYS = sorted({*WorkerDestination.model_fields, *WorkerIntegration.model_fields, "verbatim", "public", ""})


@settings(max_examples=80)
@given(st.dictionaries(st.sampled_from(KEYS), JSON, max_size=3))
def test_no_declaration_breaks_the_configuration_or_reaches_beyond_its_job(declaration):
    try:
        config = merged("[jobs.other]", job=declaration)
    except ConfigError as error:
        assert "only in the configuration file" in str(error)
        return

    assert ("job" in config.jobs) != ("job" in config.source.ignored)
    assert config.destinations_of("other").keys() == {"other"}
    assert not any(form.public or form.previous_names for form in config.forms.values())


async def refusal_of(call):
    with pytest.raises(Refused) as refused:
        await call
    return refused.value


async def test_a_job_needs_no_table_and_no_worker_until_it_is_removed(site):
    text = USERS + "[limits]\ndeclared_jobs = 2\n[forms.contact]\ndestinations = []\npublic = true\n"
    first, second = await asyncio.gather(site.start(text), site.start(text))
    shop, elsewhere = AsyncClient(first.url, TOKENS["submitter"]), AsyncClient(second.url, TOKENS["submitter"])

    [task] = await shop.enqueue("resize", [NewTask({"n": 1})], settings={"timeout": "70s"})
    assert (await elsewhere.task(task.id)).state == "pending"
    await elsewhere.enqueue("resize", [NewTask({"n": 2})], settings={"timeout": "80s"})  # a sender changes no job
    assert (await site.status())["declared_jobs"]["resize"]["settings"] == {"timeout": "70s"}

    for name, declared, status, words in (
        ("unknown", None, 404, "no such job"),
        ("contact", {}, 409, "[forms.contact]"),
        ("a.b", {}, 422, "letters, digits"),
        ("bad", {"rat": "5/s"}, 422, 'did you mean "rate"'),
        ("bad", {"integration": "resize"}, 422, "only in the configuration file"),
        ("bad", {"when": "x" * 2000}, 422, "longer than"),
    ):
        refusal = await refusal_of(shop.enqueue(name, [NewTask({})], settings=declared))
        assert (refusal.status, words in refusal.message) == (status, True), refusal
    await shop.enqueue("second", [NewTask({})], settings={})
    assert (await refusal_of(elsewhere.enqueue("third", [NewTask({})], settings={}))).code == "TOO_MANY_JOBS"
    for token in (TOKENS["submitter"], TOKENS["limited"]):
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await HandWorker(site, "resize", {}, token=token).__aenter__()

    await second.stop()
    await first.stop()
    await first.start()
    assert (await hang_up(first))["event"] == "reloaded"
    async with HandWorker(site, "resize", token=TOKENS["worker"]) as worker:
        assert worker.timeout == 70
        await worker.finish(await worker.take())
        await site.until(lambda report: report["integrations"]["resize"]["jobs"]["resize"]["connected"])
        assert "1 worker" in (await site.cli("job", "remove", "resize", code=1)).err
    await site.until(lambda report: not report["integrations"]["resize"]["jobs"]["resize"]["connected"])
    assert "1 task pending or dead" in (await site.cli("job", "remove", "resize", code=1)).err
    shown = (await site.cli("status")).out
    assert 'timeout = "70s"' in shown
    assert "differs" not in shown

    await site.cli("cancel", "resize", "--all")
    await site.cli("job", "remove", "resize")
    await site.until(lambda report: not report["drift"])
    assert (await refusal_of(shop.enqueue("resize", [NewTask({})]))).status == 404
    await shop.enqueue("third", [NewTask({})], settings={})
    audit = {(each["actor"], each["action"], each["subject"]) for each in (await site.cli("audit", "--json")).json()}
    assert ("shop", "declared", 'job resize with {"timeout":"70s"}') in audit
    assert ("runner", "connected a worker", "resize from 127.0.0.1") in audit
    assert "removed" in {action for _, action, _ in audit}


@pytest.mark.slow
async def test_the_newest_settings_apply_during_a_deploy_and_the_old_ones_after_a_rollback(site):
    first, second = await asyncio.gather(site.start("\n"), site.start("\n"))
    async with HandWorker(site, "work", {"timeout": "1m"}, url=first.url) as old:
        await AsyncClient(site.url, API_TOKEN).enqueue("work", [NewTask({})])
        running = await old.take()
        async with HandWorker(site, "work", {"timeout": "2m"}, url=second.url) as new:
            await eventually(lambda: old.timeout == new.timeout == 120)  # so the old worker has connected again
            await old.finish(running)
            await first.stop()
            await first.start()
            await site.until(lambda report: report["integrations"]["work"]["jobs"]["work"]["connected"] == 2)
            declared = (await site.status())["declared_jobs"]["work"]
            assert (declared["settings"], declared["versions_in_use"]) == ({"timeout": "2m"}, 2)
        await eventually(lambda: old.timeout == 60)

    assert await site.settled() == {"delivered": 1}
    assert len(second.events("declared jobs changed")) == 3


async def test_a_declared_job_never_gets_the_backlog_of_a_removed_destination(site, api):
    instance = await site.start(one_hook(api, destination='delay = "1h"'))
    await site.post({"email": "ana@example.com"})
    instance.config.write_text(instance.config.read_text().partition("[forms.contact]")[0])
    await hang_up(instance)

    refusal = await refusal_of(AsyncClient(site.url, API_TOKEN).enqueue("hook", [NewTask({})], settings={}))

    assert (refusal.code, "undelivered submissions" in refusal.message) == ("NAME_TAKEN", True)
    assert (await site.status())["declared_jobs"] == {}


@pytest.mark.slow
async def test_tasks_are_accepted_while_the_database_is_down_even_for_a_new_job(site, stack):
    database = await stack.enter_async_context(Proxy(site.postgres))
    instance = await site.start("\n", database=f'url = "{database.url}"')
    client = AsyncClient(site.url, API_TOKEN, tries=1)
    [earlier] = await client.enqueue("known", [NewTask({})], settings={"timeout": "70s"})
    await client.cancel(earlier.id)

    database.refusing = True
    database.cut()
    await instance.stop()
    await instance.start()
    [known] = await client.enqueue("known", [NewTask({"n": 0})], settings={"timeout": "80s"})
    twins = [
        (await client.enqueue("new", [NewTask({"n": n}, key="k", unique="pending")], settings={}))[0] for n in (1, 2)
    ]
    database.refusing = False

    async with HandWorker(site, "known") as first, HandWorker(site, "new") as second:
        assert first.timeout == 70
        for worker in (first, second):
            job = await worker.take()
            await worker.finish(job, result=job["data"]["n"])
    assert [(await client.task(each.id, wait_s=10)).result for each in (known, *twins)] == [0, 1, 1]
    assert await site.settled() == {"delivered": 2, "cancelled": 1}


async def test_an_outbox_row_declares_its_job_and_its_own_id_finds_the_task(site, app):
    await app.create_table()
    await app.start_forebay()
    client = AsyncClient(site.url, API_TOKEN)
    tasks = [NewTask({"_id": 0}), *(NewTask({"_id": n}, key="k", unique="pending") for n in (1, 2))]
    waiting = asyncio.gather(*(client.task(each.id, wait_s=30) for each in tasks))
    assert await client.task(tasks[0].id) is None

    rows = [outbox_row("report", each, {"max_attempts": 2}) for each in (*tasks, tasks[0])]
    rows += [outbox_row("contact", NewTask({}), {}), ("job:report", json.dumps([]))]
    await app.database.executemany("insert into forebay_outbox (form, data) values ($1, $2)", rows)
    await site.until(lambda report: report["outboxes"]["app"]["set_aside"] == 2 == report["forms"]["report"])
    async with HandWorker(site, "report") as worker:
        for _ in range(2):
            job = await worker.take()
            await worker.finish(job, result=job["data"]["_id"])

    assert [each.result for each in await waiting] == [0, 1, 1]
    assert await app.rows() == 2

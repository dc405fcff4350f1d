"""`previous_names`, and what happens to a rename without it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.config.forms import Form
from forebay.config.load import load
from forebay.ledger.storage_names import Namespace, bring_up_to_date
from forebay.model.errors import ConfigError
from tests.connectors.vendors import start
from tests.harness.editing import edit, reload
from tests.harness.load import SteadyLoad
from tests.harness.receiver import assert_each_once, busiest, received, writes
from tests.harness.site import one_hook, states

ANA = "ana@example.com"


def renamed(group, old, new, *, declared=True):
    return {f"[{group}.{old}]": f"[{group}.{new}]" + (f'\nprevious_names = ["{old}"]' if declared else "")}


HOOK = renamed("destinations", "hook", "crm") | {'"hook"]\npublic': '"crm"]\npublic'}
ACME = renamed("integrations", "acme", "vendor") | {'integration = "acme"': 'integration = "vendor"'}
CONTACT = renamed("forms", "contact", "quote")


async def moved(site):
    await site.until(lambda report: not report["renaming"])
    return await site.status()  # the counts in that one may have been read just before the move ended


async def test_backlog_history_keys_pause_and_quota_carry_over_a_restart(site, api):
    instance = await site.start(one_hook(api, integration='rate = "5/day"'))
    key = {"Idempotency-Key": "first"}
    ids = [await site.post({"n": 0}, headers=key), await site.post({"n": 1})]
    await site.settled()
    await site.cli("pause", "acme")
    ids += [await site.post({"n": n}) for n in range(2, 7)]
    keys = {(await site.delivery(each))["key"] for each in ids}
    await instance.stop()

    edit(instance, HOOK | ACME | CONTACT)
    assert (await site.cli("backfill", "crm", "--json")).json()["queued"] == 0
    await instance.start()
    report = await moved(site)
    assert (list(report["destinations"]), report["forms"]) == (["crm"], {"quote": 7})
    assert states(report) == {"delivered": 2, "pending": 5}
    assert {name: each["paused"] for name, each in report["integrations"].items()} == {"vendor": True}
    assert [await site.post({"n": 0}, form=name, headers=key) for name in ("contact", "quote")] == ids[:1] * 2
    assert (await site.get(f"/v1/submissions/{ids[0]}"))["form"] == "quote"
    assert (await site.cli("backfill", "crm", "--json")).json()["queued"] == 0

    await site.cli("resume", "vendor")
    report = await site.until(lambda report: report["integrations"]["vendor"].get("quota_spent"))
    await site.until(lambda report: states(report) == {"delivered": 5, "pending": 2})
    assert len(writes(api)) == 5

    # The setting is needed only once.
    await reload(instance, {"5/day": "50/day", 'previous_names = ["contact"]': ""})
    assert await site.settled() == {"delivered": 7}
    assert_each_once(api, ids)
    assert api.writes.keys() == keys
    assert not [name for name in await site.management.queues() if name.startswith("crm.")]
    await instance.stop()
    await instance.start()
    assert await site.post({"n": 0}, form="quote", headers=key) == ids[0]


@pytest.mark.slow
async def test_without_the_setting_followers_wait_and_the_operator_is_told(site, api):
    follower = '[destinations.mail]\nintegration = "acme"\npath = "/mail"\nafter = "hook"'
    instance = await site.start(one_hook(api).replace('["hook"]', '["mail", "hook"]') + follower)
    done = await site.post({"n": 0})
    await site.settled()
    await site.cli("pause", "acme")
    waiting = await site.post({"n": 1})

    await reload(instance, renamed("destinations", "hook", "crm", declared=False) | {'"hook"': '"crm"'})
    await site.cli("resume", "acme")
    told = (await site.cli("status", code=1)).out
    assert 'add previous_names = ["hook"]' in told
    assert "mail waits for crm" in told
    assert "2 submissions of these went to hook" in (await site.cli("backfill", "crm", code=1)).err

    assert (await site.delivery(waiting, "mail"))["state"] == "pending"

    await reload(instance, {"[destinations.crm]": '[destinations.crm]\nprevious_names = "hook"'})
    assert await site.settled() == {"delivered": 4}
    assert received(api, "/") == received(api, "/mail") == {done: 1, waiting: 1}
    await moved(site)
    await site.cli("status")


@pytest.mark.slow
async def test_a_backfill_that_was_insisted_on_is_not_sent_again_by_a_late_setting(site, api):
    instance = await site.start(one_hook(api))
    await site.cli("pause", "acme")
    lead = await site.post({"n": 1})
    await reload(instance, HOOK | renamed("destinations", "hook", "crm", declared=False))
    assert (await site.cli("backfill", "crm", "--yes", "--json")).json()["queued"] == 1
    await reload(instance, {"[destinations.crm]": '[destinations.crm]\nprevious_names = "hook"'})
    await site.cli("resume", "acme")
    assert await site.settled() == {"delivered": 1, "cancelled": 1}
    assert_each_once(api, [lead])


@pytest.mark.slow
async def test_two_instances_take_a_rename_in_turn_under_load(site, api):
    api.latency = 0.1
    first, second = await site.start(one_hook(api, integration='rate = "50/s"')), await site.start()
    async with SteadyLoad(site, 40) as visitors:
        for instance in (first, second):
            await visitors.more(60)
            await reload(instance, HOOK | ACME | CONTACT)
        await visitors.more(60)

    assert visitors.replies.keys() == {202}
    assert await site.settled() == {"delivered": len(visitors.ids)}
    assert_each_once(api, visitors.ids)
    assert busiest(api.calls, 1) <= 50
    report = await moved(site)
    assert (list(report["destinations"]), report["forms"]) == (["crm"], {"quote": len(visitors.ids)})


@pytest.mark.slow
async def test_a_large_backlog_carries_over_whole_and_is_not_taken_for_traffic(site, api):
    instance = await site.start(one_hook(api))
    await site.cli("pause", "acme")
    for _ in range(3):
        await site.batch(4000)
    await reload(instance, HOOK | CONTACT)
    report = await moved(site)

    assert (states(report), report["forms"]) == ({"pending": 12_000}, {"quote": 12_000})
    assert report["destinations"]["crm"]["service_per_s"] == 0
    await site.cli("resume", "acme")
    assert await site.settled(120) == {"delivered": 12_000}
    assert len(writes(api)) == len(api.writes) == 12_000


@pytest.mark.parametrize("kind", ["hubspot", pytest.param("mailchimp", marks=pytest.mark.slow)])
async def test_a_renamed_crm_is_still_known_to_hold_a_person_and_their_opt_out(site, stack, kind):
    [crm] = await start(site, stack, [kind])
    for email in (ANA, "bo@example.com"):
        await site.post({"email": email})
    await site.settled()
    await site.cli("opt-out", "bo@example.com")
    await site.settled()
    before = (await site.cli("export-person", ANA)).json()["remote_ids"]

    changes = renamed("integrations", kind, "vendor") | renamed("destinations", kind, "crm")
    changes = {f'integration = "{kind}"': 'integration = "vendor"', f'= ["{kind}"]': '= ["crm"]'} | changes
    edit(site.instances[0], changes)
    await site.cli("opt-out", ANA)  # before anything has moved
    await reload(site.instances[0])

    assert await site.settled() == {"delivered": 4}
    assert crm.api.opted_out(ANA)
    assert (await site.cli("opt-out", "bo@example.com", "--json")).json()["sent_again"] == []
    after = (await site.cli("export-person", ANA)).json()["remote_ids"]
    assert after == {scope.replace(kind, "vendor"): each for scope, each in before.items()} != {}


@pytest.mark.slow
async def test_a_renamed_job_keeps_its_runs_and_its_workers(site, workers, enqueue):
    instance = await site.start("[jobs.work]")
    await workers.start("app:few")
    await enqueue(5, until="gate")
    await workers.seen("start", 2)
    await reload(instance, renamed("jobs", "work", "chore"))
    await moved(site)
    await enqueue(first=5)
    workers.open_gate()

    assert await site.settled() == {"delivered": 6}
    assert workers.numbers("start") == list(range(6))
    assert list((await site.status())["destinations"]) == ["chore"]


@pytest.mark.parametrize(
    ("tables", "problem"),
    [
        ('[jobs.a]\n[jobs.b]\nprevious_names = "a"', 'jobs.b.previous_names: "a" is still in use'),
        ('[jobs.a]\nprevious_names = "c"\n[jobs.b]\nprevious_names = "c"', '"c" is a previous name of a too'),
        ('[jobs.a]\nprevious_names = "not a name"', "jobs.a.previous_names: a name has"),
    ],
)
def test_a_previous_name_belongs_to_one_table(tmp_path, tables, problem):
    servers = f'database.url = "postgres://x"\nbroker.url = "amqp://x"\nsecurity.secret_key = "{"k" * 32}"\n'
    (path := tmp_path / "config.toml").write_text(servers + tables)
    with pytest.raises(ConfigError, match=problem):
        load(path)


def tables(**previous):
    return {name: Form.model_construct(previous_names=tuple(each)) for name, each in previous.items()}


def test_a_storage_name_follows_a_chain_of_renames_but_not_into_a_new_table_of_the_old_name():
    known, names = bring_up_to_date("forms", [], tables(a="")), Namespace()
    for step in (tables(b="a"), tables(c="b"), tables(c="ba"), tables(c=""), tables(c="", a="")):
        names.adopt(known := bring_up_to_date("forms", known, step), step)
        assert names.configured("a") == next(iter(step))
        assert names.stored(next(iter(step))) == "a"
    assert names.stored("a") != "a"
    assert names.configured(names.stored("a")) == "a"


@given(st.lists(st.dictionaries(st.sampled_from("abcde"), st.sets(st.sampled_from("abcde"), max_size=2)), max_size=8))
def test_tables_never_share_a_storage_name_and_a_table_that_stays_keeps_its_own(configurations):
    known, before = [], {}
    for wanted in configurations:
        free = set("abcde") - wanted.keys()
        step = tables(**{name: [free.remove(n) or n for n in sorted(old & free)] for name, old in wanted.items()})
        (names := Namespace()).adopt(known := bring_up_to_date("forms", known, step), step)
        now = {name: names.stored(name) for name in step}
        assert len(set(now.values())) == len(now)
        assert [names.configured(stored) for stored in now.values()] == list(now)
        assert all(now[name] == before[name] for name in now.keys() & before.keys())
        assert bring_up_to_date("forms", known, step) == known
        before = now


async def test_a_rename_rewrites_no_submission_or_delivery(site, api):
    instance = await site.start(one_hook(api))
    await site.post({"n": 0})
    await site.settled()
    versions = "select s.xmin::text, d.xmin::text from submission s join delivery d on id = submission_id"
    before = await (await site.ledger()).shared.fetch(versions)
    await reload(instance, HOOK | ACME | CONTACT)
    lead = await site.post({"n": 1}, form="quote")

    assert (await site.outcome(lead, "crm"))["state"] == "delivered"
    assert before[0] in await (await site.ledger()).shared.fetch(versions)
    assert (await site.status())["destinations"]["crm"]["delivered"] == 2

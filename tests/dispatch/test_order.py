"""`after`, `results` and `order_by`."""

import random
import time
from collections import defaultdict

import pytest

from forebay.config.load import load
from forebay.ledger.queue.gates import suspend_unused_rules
from forebay.model.errors import ConfigError
from forebay.rehearsal.simulator import Hang, Reply, json_reply
from tests.connectors.vendors import DIRECTORIES, form, start
from tests.harness.editing import edit, reload
from tests.harness.receiver import busiest, quota_used, script, writes
from tests.harness.site import one_hook, states


def chain(api, notice):
    return (
        one_hook(api, destination='path = "/enrich"').replace('["hook"]', '["hook", "notice"]')
        + f"""
        [destinations.notice]
        integration = "acme"
        path = "/notice"
        after = "hook"
        body = {{ size = "{{{{ results.hook.json.size }}}}" }}
        {notice}
    """
    )


def notices(api):
    return [call.json() for call in writes(api) if call.route == "/notice"]


async def test_a_condition_reads_a_result(site, api):
    api.fault = lambda call: json_reply(200, call.json()["data"]) if call.route == "/enrich" else None
    await site.start(chain(api, 'when = "results.hook.json.size > 10"'))
    await site.batch([{"data": {"size": size}} for size in (5, 50)])

    assert await site.settled() == {"delivered": 3, "suppressed": 1}
    assert notices(api) == [{"size": 50}]


async def test_a_delivery_behind_a_dead_one_says_so_and_has_no_time_to_clear(site, api):
    api.fault = script(Reply(400))
    await site.start(chain(api, ""))
    submission = await site.post({"n": "1"})
    await site.outcome(submission)

    notice = (await site.until(lambda status: status["destinations"]["notice"]["blocked"]))["destinations"]["notice"]
    assert (notice["blocked"], notice["eta_s"]) == (1, None)
    assert (await site.delivery(submission, "notice"))["waiting_for"] == "waiting for hook, which is dead"
    assert "waiting for hook, which is dead" in (await site.cli("show", submission)).out
    assert "1 delivery to notice: waiting for hook, which is dead" in (await site.cli("status")).out

    await site.cli("replay", "hook")
    assert await site.settled(timeout=10) == {"delivered": 2}


async def test_a_follower_is_not_claimed_while_it_waits_and_goes_at_once_when_its_predecessor_is_resolved(site, api):
    api.fault = script(Reply(400))
    await site.start(chain(api, "").replace("results.hook.json.size", "data.n"))
    submission = await site.post({"n": "1"})
    dead = await site.outcome(submission)
    database = (await site.ledger()).shared
    waiting = "select claim, published from delivery where destination = 'notice'"
    assert tuple((await database.fetch(waiting))[0]) == (None, False)

    await site.cli("resolve", dead["key"], "--as", "delivered")
    assert (await site.outcome(submission, "notice", timeout=5))["state"] == "delivered"


async def test_a_follower_waits_for_the_id_of_a_predecessor_that_was_resolved_by_hand(site, api):
    api.fault = script(Reply(400))
    await site.start(chain(api, "").replace("results.hook.json.size", "results.hook.id"))
    submission = await site.post({"n": "1"})
    key = (await site.outcome(submission))["key"]

    await site.cli("resolve", key, "--as", "delivered")
    await site.until(lambda status: status["destinations"]["notice"]["needs_setting"])
    why = (await site.delivery(submission, "notice"))["waiting_for"]
    assert "results.hook.id is unknown, because hook was resolved by hand" in why and "--record-id" in why
    assert notices(api) == []
    await site.cli("resolve", key, "--as", "cancelled", "--record-id", "r-7", code=2)
    await site.cli("resolve", key, "--as", "delivered", "--record-id", "r-7")
    assert await site.settled() == {"delivered": 2}
    assert notices(api) == [{"size": "r-7"}]


async def test_a_follower_whose_predecessor_has_no_delivery_is_reported(site, api):
    api.fault = script(Reply(400))
    await site.start(chain(api, ""))
    await site.outcome(await site.post({"n": "1"}))
    await (await site.ledger()).shared.fetch("delete from delivery where destination = 'hook'")

    assert "notice waits for hook" in (await site.cli("status", code=1)).out


async def test_a_backfilled_follower_waits_for_a_reply_that_was_not_kept_until_its_predecessor_is_resent(site, api):
    api.fault = lambda call: json_reply(200, {"size": 7}) if call.route == "/enrich" else None
    instance = await site.start(one_hook(api, destination='path = "/enrich"'))
    submission = await site.post({"n": "1"})
    await site.settled()
    follower = chain(api, "")[chain(api, "").index("[destinations.notice]") :]
    await reload(instance, {'["hook"]': '["hook", "notice"]'}, follower)
    await site.cli("backfill", "notice")

    await site.until(lambda status: status["destinations"]["notice"]["needs_setting"])
    assert "results.hook.json was not kept" in (await site.delivery(submission, "notice"))["waiting_for"]
    assert notices(api) == []
    await site.cli("resend", "hook", "--id", submission)
    assert await site.settled() == {"delivered": 2}
    assert notices(api) == [{"size": 7}]


@pytest.mark.parametrize(("fault", "wait"), [(Reply(400), "1h"), (Hang(), "1s")])
async def test_after_wait_makes_a_step_optional(site, api, fault, wait):
    api.fault = lambda call: fault if call.route == "/enrich" else None
    await site.start(chain(api, f'after_wait = "{wait}"'))

    assert (await site.outcome(await site.post({"n": "1"}), "notice", timeout=8))["state"] == "delivered"
    assert notices(api) == [{"size": None}]


async def test_every_crm_gives_its_records_id_and_link(site, stack, api):
    names = ", ".join(f'{kind} = "{{{{ results.{kind}.id }}}} {{{{ results.{kind}.url }}}}"' for kind in DIRECTORIES)
    more = f"""
        {form(*DIRECTORIES, "notice", name="both")}
        [integrations.chat]
        type = "http"
        base_url = "{api.url}"
        [destinations.notice]
        integration = "chat"
        after = {list(DIRECTORIES)}
        body = {{ {names} }}
    """
    await start(site, stack, DIRECTORIES, more=more)
    for _ in range(2):
        await site.post({"email": "ana@example.com"}, form="both")
        await site.settled()

    created, updated = (call.json() for call in writes(api))
    assert created == updated
    for kind, text in created.items():
        record, link = text.split()
        assert link.startswith("http") and (record in link or kind == "mailchimp"), kind


@pytest.mark.parametrize(
    ("destination", "problem"),
    [
        ('after = "notice"', "hook waits for notice waits for hook"),
        ('body = "{{ results.notice.id }}"', 'results.notice needs "notice" in after'),
        ('after_wait = "1m"', "after_wait needs after"),
        ('order_by = "email"', "order_by: must be a value of the submission"),
        ('partition_by = "tenant"', "partition_by: must be a value of the submission"),
        ('partition_rate = "1/s"', "partition_rate needs partition_by"),
        ('partition_by = "{{ data.a }}"\npartition_rate = "9/day"', "a minute or less"),
        ('hours = "weekdays"', "hours: expected days and times"),
        ('update = { path = "/{{ found }}" }', "update needs find"),
        ('batch = { size = 5, body = { rows = "items" } }', "batch.body: must be JSON"),
        ('done_when = "reply.json.ok =="', "done_when:"),
        ('type = "smtp"', 'destinations.hook.type: "smtp" is unknown'),
    ],
)
async def test_settings_that_cannot_work_are_refused(site, api, destination, problem):
    config = site.prepare(chain(api, "").replace('path = "/enrich"', destination)).config
    with pytest.raises(ConfigError, match=problem):
        load(config)


async def test_a_retried_delivery_is_not_overtaken_and_holds_up_no_other_key(site, api):
    api.fault = script(Reply(503))
    await site.start(one_hook(api, destination='order_by = "{{ email }}"'))
    for email, plan in (("ana@example.com", "trial"), ("ANA@example.com", "paid"), ("bo@example.com", "other")):
        await site.post({"email": email, "plan": plan})
        await api.wait_until(lambda: api.calls)

    assert await site.settled() == {"delivered": 3}
    assert [call.json()["data"]["plan"] for call in writes(api) if call.acted] == ["other", "trial", "paid"]


async def test_a_dead_delivery_releases_its_key(site, api):
    api.fault = script(Reply(400))
    await site.start(one_hook(api, destination='order_by = "{{ data.who }}"'))
    await site.batch([{"data": {"who": "ana", "n": n}} for n in range(2)])

    assert await site.settled() == {"dead": 1, "delivered": 1}


async def test_order_holds_over_lanes_retries_and_a_backlog_from_before_it_was_set(site, api):
    chance, arrived = random.Random(2), defaultdict(list)
    instance = await site.start(one_hook(api))
    await site.cli("pause", "acme")
    await site.batch([{"data": {"who": n % 20, "n": n}} for n in range(200)])
    await instance.stop()
    api.fault = lambda call: Reply(503) if call.method == "POST" and chance.random() < 0.1 else None
    await site.start(one_hook(api, destination='order_by = "{{ data.who }}"\nbackoff = "50ms"'))
    for n in range(200, 240):
        await site.post({"who": n % 20, "n": n})
    assert states(await site.status()) == {"pending": 240}
    await site.cli("resume", "acme")

    assert await site.settled() == {"delivered": 240}
    for call in (call for call in writes(api) if call.acted):
        arrived[int(call.json()["data"]["who"])].append(int(call.json()["data"]["n"]))
    assert arrived == {who: list(range(who, 240, 20)) for who in range(20)}


BY_WHO = 'order_by = "{{ data.who }}"'


def arrivals(api):
    """For each `who`, the numbers that the API acted on, in order of arrival."""
    arrived = defaultdict(list)
    for data in (call.json()["data"] for call in writes(api) if call.acted):
        arrived[str(data["who"])].append(int(data["n"]))
    return arrived


def items(who, count, first=0):
    return [{"data": {"who": who, "n": n}} for n in range(first, first + count)]


@pytest.mark.timed
async def test_a_backlog_under_one_key_fills_the_quota_and_holds_up_no_other_key(site, api):
    await site.start(one_hook(api, integration='rate = "20/s"', destination=BY_WHO))
    await site.batch(items("many", 2000))
    await api.wait_until(lambda: len(api.calls) >= 20)
    began = time.monotonic()
    await site.batch(items("few", 5))
    await api.wait_until(lambda: len(arrivals(api)["few"]) == 5)
    assert time.monotonic() - began < 2

    await api.wait_until(lambda: len(api.calls) >= 140)
    assert quota_used(api.calls[20:140], 20, 1) >= 0.95
    assert busiest(api.calls, 1) <= 20
    assert (many := arrivals(api)["many"]) == list(range(len(many)))


@pytest.mark.parametrize("keys", [pytest.param(1, marks=pytest.mark.slow), 1500])
async def test_an_ordered_backlog_drains_by_itself_after_an_outage(site, api, keys):
    api.fault = lambda call: Reply(503)
    await site.start(one_hook(api, destination=BY_WHO))
    await site.batch([{"data": {"who": n % keys, "n": n}} for n in range(1500)])
    await api.wait_until(lambda: len(api.calls) >= 3)
    api.fault = None

    assert await site.settled(timeout=90) == {"delivered": 1500}
    assert arrivals(api) == {str(who): list(range(who, 1500, keys)) for who in range(keys)}


async def test_order_that_is_added_before_a_replay_applies_to_the_replay(site, api):
    api.fault = lambda call: Reply(422)
    instance = await site.start(one_hook(api))
    await site.batch([{"data": {"who": n % 3, "n": n}} for n in range(90)])
    assert await site.settled() == {"dead": 90}
    chance = random.Random(1)
    api.fault, api.latency = lambda call: Reply(503) if call.method == "POST" and chance.random() < 0.1 else None, 0.005
    await reload(instance, adding=f'{BY_WHO}\nbackoff = "50ms"')
    await site.cli("replay", "hook")

    assert await site.settled() == {"delivered": 90}
    assert arrivals(api) == {str(who): list(range(who, 90, 3)) for who in range(3)}


@pytest.mark.slow
async def test_order_that_is_added_after_a_kill_applies_to_the_calls_that_were_in_flight(site, api):
    api.fault = lambda call: Hang()
    instance = await site.start(one_hook(api, integration='timeout = "3s"', destination='when_unclear = "resend"'))
    await site.batch(items("ana", 5))
    await api.wait_until(lambda: api.in_flight == 5)
    instance.process.kill()
    edit(instance, adding=BY_WHO)
    await instance.start()
    api.fault, api.latency, api.peak_in_flight = None, 0.5, 0

    assert await site.settled() == {"delivered": 5}
    assert arrivals(api) == {"ana": [0, 1, 2, 3, 4]}
    assert api.peak_in_flight == 1


@pytest.mark.slow
async def test_a_delivery_that_waits_out_its_destinations_delay_stays_in_line_after_an_edit(site, api):
    instance = await site.start(one_hook(api, destination=f'{BY_WHO}\ndelay = "6s"'))
    await site.owner()
    first = await site.post({"who": "ana", "n": "0"})
    await reload(instance, {'"6s"': '"1ms"'})
    await site.cli("edit", first, "note=x")
    await site.post({"who": "ana", "n": "1"})

    assert await site.settled() == {"delivered": 2}
    assert arrivals(api) == {"ana": [0, 1]}


async def test_each_edit_at_a_gate_adds_a_wakeup_since_the_previous_one_may_be_being_answered(site, api):
    instance = await site.start(one_hook(api, destination=f'{BY_WHO}\ndelay = "1h"'))
    await site.owner()
    submission = await site.post({"who": "ana"})
    await instance.stop()
    database, count = (await site.ledger()).shared, "select count(*) from wakeup where gate = 'new'"
    await site.cli("edit", submission, "n=1")
    before = await database.value(count)
    await site.cli("edit", submission, "n=2")

    assert await database.value(count) == before + 1


async def test_a_replayed_delivery_goes_before_a_later_one_that_is_backing_off(site, api):
    api.fault = script(Reply(422), Reply(503))
    await site.start(one_hook(api, destination=f'{BY_WHO}\nbackoff = "6s"'))
    await site.batch(items("ana", 3))
    await api.wait_until(lambda: len(writes(api)) == 2)
    await site.cli("replay", "hook")

    assert await site.settled() == {"delivered": 3}
    assert arrivals(api) == {"ana": [0, 1, 2]}


async def test_taking_order_away_releases_the_backlog(site, api):
    api.fault = lambda call: Reply(503) if call.method == "POST" and call.json()["data"]["n"] == 0 else None
    instance = await site.start(one_hook(api, destination=f'{BY_WHO}\nbackoff = "1h"'))
    await site.batch(items("ana", 20))
    await api.wait_until(lambda: writes(api))
    await reload(instance, {BY_WHO: ""})

    await site.until(lambda status: states(status) == {"delivered": 19, "pending": 1})


async def test_an_item_with_a_delay_holds_up_nothing_until_it_is_due(site, api):
    await site.start(one_hook(api, destination=BY_WHO))
    await site.batch([{"data": {"who": "ana", "n": 0}, "delay": "2s"}, *items("ana", 2, first=1)])

    assert await site.settled() == {"delivered": 3}
    assert arrivals(api) == {"ana": [1, 2, 0]}


async def test_a_follower_that_leaves_the_configuration_gathers_no_wakeups_and_continues_when_it_returns(site, api):
    api.fault = script(Reply(400))
    instance = await site.start(chain(api, "").replace("results.hook.json.size", "data.n"))
    await site.outcome(await site.post({"n": "1"}))
    follower = instance.config.read_text()[instance.config.read_text().index("[destinations.notice]") :]
    await reload(instance, {follower: "", '["hook", "notice"]': '["hook"]'})
    await site.until(lambda status: not status["drift"])
    await suspend_unused_rules(ledger := await site.ledger())
    await site.cli("replay", "hook")
    assert not await ledger.shared.fetch("select from wakeup")

    await reload(instance, adding=follower)
    assert await site.settled() == {"delivered": 2}

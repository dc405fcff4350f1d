"""`after`, `results` and `order_by`."""

import random
from collections import defaultdict

import pytest

from forebay.config.load import load
from forebay.model.errors import ConfigError
from forebay.rehearsal.simulator import Hang, Reply, json_reply
from tests.connectors.vendors import DIRECTORIES, form, start
from tests.harness.receiver import script, writes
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


async def test_a_delivery_still_says_what_it_waits_for_while_it_is_claimed_to_look_again(site, api):
    api.fault = script(Reply(400))
    instance = await site.start(chain(api, ""))
    submission = await site.post({"n": "1"})
    await site.outcome(submission)
    await instance.stop()
    database = (await site.ledger()).shared

    await database.fetch("update delivery set state = 'sending', claim = 1, claimed_until = now() where reason is null")

    assert "waiting for hook, which is dead" in (await site.cli("show", submission)).out
    assert (await site.status())["destinations"]["notice"]["blocked"] == 1
    await database.fetch("delete from delivery where destination = 'hook'")
    assert "notice waits for hook" in (await site.cli("status", code=1)).out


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

import pytest

from forebay.rehearsal.simulator import Reply
from tests.harness.receiver import received
from tests.harness.site import one_hook
from tests.harness.waiting import eventually


def with_follower(api, *, first="", follower=""):
    return (
        one_hook(api, destination=f'path = "/first"\n{first}').replace('["hook"]', '["mail", "hook"]')
        + f"""
        [integrations.other]
        type = "http"
        base_url = "{api.url}"
        [destinations.mail]
        integration = "other"
        path = "/mail"
        {follower}
        """
    )


async def test_when_and_after(site, api):
    await site.start(with_follower(api, first="when = 'data.plan == \"pro\"'", follower='after = "hook"'))

    skipped = await site.post({"plan": "free"})
    assert [(await site.outcome(skipped, name))["reason"] for name in ("hook", "mail")] == ["when", "after"]

    api.fault = lambda call: Reply(400)
    waiting = await site.post({"plan": "pro"})
    assert (await site.outcome(waiting))["state"] == "dead"
    api.fault = None
    many = [item["id"] for item in (await site.batch([{"data": {"plan": "pro"}}] * 200))["items"]]
    await api.wait_until(lambda: len(received(api, "/mail")) == 200)
    assert waiting not in received(api, "/mail")

    await site.cli("replay", "hook")

    assert await site.settled() == {"delivered": 402, "suppressed": 2}
    order = [(call.json()["id"], call.route) for call in api.calls if call.acted]
    assert len(order) == 402
    assert all(order.index((each, "/first")) < order.index((each, "/mail")) for each in (*many, waiting))
    assert (await site.delivery(waiting, "mail"))["attempts"] == 1


@pytest.mark.slow
async def test_a_delivery_wakes_its_follower_however_long_that_has_waited(site, api):
    await site.start(with_follower(api, follower='after = "hook"'))
    await site.cli("pause", "acme")
    await site.cli("pause", "other")
    submission = await site.post({"plan": "pro"})
    database = (await site.ledger()).shared
    await database.fetch("update delivery set first_due_at = now() - interval '1 hour'")
    await site.cli("resume", "other")
    await eventually(lambda: database.value("select true from delivery where gate = 'after'"))

    await site.cli("resume", "acme")

    assert (await site.outcome(submission, "mail"))["state"] == "delivered"

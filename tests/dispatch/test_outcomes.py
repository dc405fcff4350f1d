"""Each row of the outcome table."""

import itertools
import time
from email.utils import formatdate

import pytest

from forebay.rehearsal.simulator import ActLate, ActThenDrop, ActThenReply, Hang, Reply, Reset
from tests.harness.receiver import assert_each_once, script, writes
from tests.harness.site import one_hook, states
from tests.harness.waiting import eventually

QUICK = 'backoff = "50ms"\n'
VERIFIED = QUICK + 'verify_path = "/leads/{{ key }}"\nsettle = "2s"\n'
IMPATIENT = 'timeout = "1s"'


def ending(delivery):
    return delivery["state"], delivery["reason"], delivery["attempts"]


async def strike(site, api, *faults):
    """Post once, with these faults waiting for it. A clean delivery first keeps the breaker out of it."""
    api.fault = None
    await site.outcome(await site.post({"n": "clean"}))
    api.calls.clear()
    api.fault = script(*faults)
    submission = await site.post({"email": "ana@example.com"})
    return submission, await site.outcome(submission)


async def test_done_is_delivered_with_the_default_request(site, api):
    await site.start(one_hook(api, destination='path = "/leads"'))
    submission = await site.post({"email": "ana@example.com"})

    delivery = await site.outcome(submission)

    assert ending(delivery) == ("delivered", None, 1)
    [call] = api.calls
    assert (call.method, call.path, call.headers["Content-Type"]) == ("POST", "/leads", "application/json")
    assert call.headers["webhook-id"] == call.headers["Idempotency-Key"] == delivery["key"]
    assert call.json() == {
        "type": "form.submitted",
        "timestamp": (await site.get(f"/v1/submissions/{submission}"))["received_at"],
        "id": submission,
        "form": "contact",
        "data": {"email": "ana@example.com"},
    }
    ledger = await site.ledger()
    assert ledger.keys.unseal(await ledger.shared.value("select remote_id from delivery"), delivery["key"]) == b"rec_1"


@pytest.mark.slow
@pytest.mark.parametrize("as_date", [False, True])
async def test_throttled_makes_the_whole_integration_wait_and_spends_no_attempt(site, api, as_date):
    await site.start(one_hook(api, destination="max_attempts = 1"))
    now = time.time()
    dated = {"Date": formatdate(now, usegmt=True), "Retry-After": formatdate(now + 3, usegmt=True)}
    api.fault = script(Reply(429, dated if as_date else {"Retry-After": "3"}))
    ids = [await site.post({"n": "1"})]
    await site.until(lambda status: status["integrations"]["acme"]["cooldown_s"])
    ids.append(await site.post({"n": "2"}))

    assert [ending(await site.outcome(each)) for each in ids] == [("delivered", None, 1)] * 2
    assert api.calls[1].at - api.calls[0].at >= 3
    assert_each_once(api, ids)


async def test_failed_is_retried_under_the_same_key(site, api):
    await site.start(one_hook(api, destination=QUICK))
    for status in (408, 500, 503):
        submission, delivery = await strike(site, api, Reply(status))
        assert ending(delivery) == ("delivered", None, 2)
        assert [call.headers["webhook-id"] for call in api.calls] == [delivery["key"]] * 2
        assert_each_once(api, [submission])


async def test_a_call_that_never_left_is_retried(site, api):
    instance = await site.start(one_hook(api, destination=QUICK))
    await api.stop()
    submission = await site.post({"n": "1"})
    await site.until(lambda _: instance.events("attempt"))
    await api.start()

    assert (await site.outcome(submission))["state"] == "delivered"
    assert instance.events("attempt")[0]["outcome"] == "failed"
    assert_each_once(api, [submission])


async def test_backoff_grows_and_heeds_retry_after(site, api):
    await site.start(one_hook(api, destination='backoff = "400ms"'))
    await strike(site, api, Reply(503, {"Retry-After": "2"}), Reply(500), Reply(500))
    gaps = [later.at - earlier.at for earlier, later in itertools.pairwise(writes(api))]
    assert all(gap >= least for gap, least in zip(gaps, [2, 0.4, 0.8], strict=True))


async def test_the_attempt_limit_kills(site, api):
    await site.start(one_hook(api, destination=QUICK + "max_attempts = 3"))
    _, delivery = await strike(site, api, *[Reply(500)] * 9)
    assert ending(delivery) == ("dead", "attempts", 3)
    assert len(writes(api)) == 3


async def test_the_age_limit_kills_without_a_call(site, api):
    await site.start(one_hook(api, destination='max_age = "2s"'))
    _, delivery = await strike(site, api, Reply(503, {"Retry-After": "600"}))
    assert ending(delivery) == ("dead", "expired", 1)
    assert len(api.calls) == 1


async def test_unclear_is_held_where_it_cannot_be_checked(site, api):
    await site.start(one_hook(api, integration=IMPATIENT, destination=QUICK))
    for fault in (Hang(), Reset(), ActThenDrop(), Reply(504), Reply(502), Reply(302, {"Location": "/health"})):
        _, delivery = await strike(site, api, fault)
        assert ending(delivery) == ("dead", "unclear", 1)
        assert [call.method for call in api.calls if call.method != "HEAD"] == ["POST"]


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
async def test_the_http_library_repeats_nothing_of_its_own_accord(site, api, method):
    await site.start(one_hook(api, destination=f'method = "{method}"'))
    _, delivery = await strike(site, api, ActThenDrop())
    assert ending(delivery) == ("dead", "unclear", 1)
    assert len(api.calls) == 1


async def test_unclear_is_resent_where_that_is_declared_safe(site, api):
    await site.start(one_hook(api, destination=QUICK + 'when_unclear = "resend"'))
    _, delivery = await strike(site, api, Reset())
    assert ending(delivery) == ("delivered", None, 2)


@pytest.mark.slow
async def test_unclear_that_happened_is_found_and_not_repeated(site, api):
    await site.start(one_hook(api, integration=IMPATIENT, destination=VERIFIED))
    for fault in (ActThenDrop(), ActThenReply(500), ActThenReply(504), ActLate(2)):
        submission, delivery = await strike(site, api, fault)
        assert ending(delivery) == ("delivered", None, 1)
        assert len(writes(api)) == 1
        assert api.calls[-1].path == f"/leads/{delivery['key']}"
        assert_each_once(api, [submission])


@pytest.mark.slow
async def test_unclear_that_did_not_happen_is_resent_only_after_settle_and_a_check(site, api):
    await site.start(one_hook(api, integration=IMPATIENT, destination=VERIFIED))
    for fault in (Reset(), Hang(), Reply(503)):
        submission, delivery = await strike(site, api, fault)
        assert ending(delivery) == ("delivered", None, 2)
        first, *_, check, second = api.calls
        assert (check.method, check.status, second.method) == ("GET", 404, "POST")
        assert check.at - first.at >= 2
        assert_each_once(api, [submission])


@pytest.mark.parametrize("status", [400, 500])
async def test_a_check_that_cannot_be_made_leaves_it_unclear(site, api, status):
    await site.start(one_hook(api, destination=VERIFIED + "max_attempts = 3"))
    api.fault = lambda call: Reply(status) if call.method == "GET" else ActThenDrop()
    delivery = await site.outcome(await site.post({"n": "1"}))
    assert (delivery["state"], delivery["reason"]) == ("dead", "unclear")
    assert len(writes(api)) == 1


async def test_rejected_is_dead_at_once_and_no_redirect_is_followed(site, api):
    await site.start(one_hook(api, destination=QUICK))
    for status in (301, 307, 400, 403, 404, 409, 422):
        _, delivery = await strike(site, api, Reply(status, {"Location": "/health"}))
        assert ending(delivery) == ("dead", "rejected", 1)
        assert len(api.calls) == 1


async def test_a_template_that_fails_is_rejected_unsent(site, api):
    await site.start(one_hook(api, destination='path = "/people/{{ data.who }}/notes"'))
    for data in ({"other": "x"}, {"who": ""}, {"who": ".."}, {"who": "."}):
        assert (await site.outcome(await site.post(data)))["reason"] == "rejected"
    assert not api.calls


async def test_a_wrong_token_holds_the_lead_until_it_is_mended(site, api):
    api.authorization = "Bearer right"
    instance = await site.start(one_hook(api, integration='token = "wrong"'))
    submission = await site.post({"n": "1"})
    await site.until(lambda status: status["integrations"]["acme"].get("breaker") == "open")
    await instance.stop()
    await site.start(one_hook(api, integration='token = "right"'))

    assert ending(await site.outcome(submission)) == ("delivered", None, 1)
    assert_each_once(api, [submission])


async def test_no_consent_is_suppressed(site, api):
    await site.start(one_hook(api, destination='consent_field = "news"'))
    refused = [await site.post(data) for data in ({"n": "1"}, {"news": "no"}, {"news": ""})]
    undecided = await site.post({"news": "maybe"})
    agreed = [await site.post({"news": yes}) for yes in ("on", "Yes", "true", "1")]

    await site.until(lambda report: states(report) == {"delivered": 4, "suppressed": 3, "pending": 1})

    async def waiting_for():
        return (await site.delivery(undecided))["waiting_for"]

    assert "consent_value" in await eventually(waiting_for)
    assert ending(await site.delivery(refused[0])) == ("suppressed", "no_consent", 0)
    assert_each_once(api, agreed)

"""What a reply means, and what is kept of it."""

import asyncio
import contextlib
import gzip

import pytest

from forebay.connectors.http.settings import HttpDestination
from forebay.rehearsal.http_api import TOKEN_PATH
from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import ActThenDrop, Reply, json_reply
from tests.connectors.http.test_http_connector import oauth_settings
from tests.connectors.vendors import KINDS, start
from tests.dispatch.test_outcomes import QUICK, ending, strike
from tests.harness.receiver import script, writes
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

COMPLAINT = "Stage 'Brand New' is archived; use one of: new, open"


async def revealed(site, submission):
    return (await site.cli("show", submission, "--reveal", "--json")).json()


async def test_by_default_a_200_that_says_no_is_not_delivered(site, api):
    await site.start(one_hook(api, destination=QUICK))
    for body in ({"ok": False}, {"success": False}, {"success": "false"}):
        assert ending((await strike(site, api, json_reply(200, body)))[1]) == ("dead", "rejected", 1)
    for body in ({"ok": True}, {"success": None}, {"data": {"ok": False}}, [False]):
        assert ending((await strike(site, api, json_reply(200, body)))[1]) == ("delivered", None, 1)


async def test_by_default_a_refusal_with_retry_after_waits_and_tries_again(site, api):
    await site.start(one_hook(api, destination=QUICK))
    for status in (403, 409, 423, 425):
        _, delivery = await strike(site, api, Reply(status, {"Retry-After": "0.5"}))
        first, second = writes(api)
        assert (delivery["state"], second.at - first.at >= 0.5) == ("delivered", True)


async def test_done_when_and_retry_when(site, api):
    rules = """
        done_when = "reply.json.state == 'saved' or reply.status == 409"
        retry_when = "reply.json.error == 'locked' or reply.headers['X-Busy']"
    """
    await site.start(one_hook(api, destination=QUICK + rules))
    saved = json_reply(200, {"state": "saved"})
    for replies, expected in (
        ([saved], ("delivered", None, 1)),
        ([Reply(409)], ("delivered", None, 1)),
        ([json_reply(400, {"error": "locked"}), Reply(200, {"x-busy": "1"}), saved], ("delivered", None, 3)),
        ([json_reply(503, {"state": "saved"}), saved], ("delivered", None, 2)),
        ([json_reply(200, {"state": "dropped"})], ("dead", "rejected", 1)),
        ([Reply(200, body=b"<html>")], ("dead", "unclear", 1)),
    ):
        assert ending((await strike(site, api, *replies))[1]) == expected


@pytest.mark.parametrize("rule", ["reply.json.status != 'error'", "reply['status'] < 500"])
async def test_a_401_or_429_is_never_a_success(site, api, rule):
    await site.start(one_hook(api, destination=f'{QUICK}done_when = "{rule}"'))
    for status in (429, 401):
        _, delivery = await strike(site, api, json_reply(status, {"message": "no"}, {"Retry-After": "0.1"}))
        assert (delivery["state"], [call.acted for call in writes(api)]) == ("delivered", [False, True])


async def test_a_rule_over_the_body_is_not_applied_to_an_error_page(site, api):
    rules = 'done_when = "reply.json.status != \'error\'"\nretry_when = "reply.json.message"'
    await site.start(one_hook(api, destination=QUICK + rules))
    for reply, expected in (
        (json_reply(404, {}), ("dead", "rejected", 1)),
        (Reply(200, body=b"<html>Sign in"), ("dead", "unclear", 1)),
        (json_reply(504, {"message": "Endpoint request timed out"}), ("dead", "unclear", 1)),
        (json_reply(400, {"message": "busy"}), ("delivered", None, 2)),
        (Reply(204), ("delivered", None, 1)),
    ):
        assert ending((await strike(site, api, reply))[1]) == expected


@pytest.mark.parametrize("status", [401, 429])
def test_done_statuses_cannot_include_a_request_that_was_not_processed(status):
    with pytest.raises(ValueError, match=f"remove {status}"):
        HttpDestination(type="http", integration="acme", done_statuses=[409, status])


async def test_a_check_that_gets_a_proxys_page_is_repeated_and_the_write_is_not(site, api):
    lost, checks = script(ActThenDrop()), iter([Reply(200, body=b"<html>"), json_reply(200, {"total": 1})])
    api.fault = lambda call: next(checks) if call.method == "GET" else lost(call)
    rules = 'verify_path = "/?ref={{ key }}"\nsettle = "0"\nverify_when = "reply.json.total > 0"'
    await site.start(one_hook(api, destination=QUICK + rules))

    assert ((await site.outcome(await site.post({"n": "1"})))["state"], len(writes(api))) == ("delivered", 1)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
async def test_json_is_read_after_a_byte_order_mark_or_with_a_foreign_byte(site, api, encoding):
    follower = '[destinations.next]\nintegration = "acme"\nafter = "hook"\npath = "/{{ results.hook.json.id }}"'
    await site.start(one_hook(api, destination=QUICK).replace('["hook"]', '["hook", "next"]') + follower)
    denied, saved = ('{"success": false, "why": "ungültig"}', '{"id": "r7", "name": "Zoë"}')
    api.fault = script(Reply(200, body=saved.encode(encoding)))
    submission = await site.post({"n": "1"})
    await site.outcome(submission, "next")
    assert writes(api)[-1].path == "/r7"
    assert (await revealed(site, submission))["deliveries"][0]["result"]["id"] == "r7"

    api.fault = script(Reply(200, body=denied.encode(encoding)))
    assert ending(await site.outcome(await site.post({"n": "2"}))) == ("dead", "rejected", 1)


async def test_a_token_without_a_lifetime_is_renewed_once_on_a_403(site, api):
    api.oauth = oauth = OAuthServer(expires_in=None)
    forbids_all = False

    def gateway(call):
        return Reply(403) if call.route != TOKEN_PATH and (forbids_all or not oauth.accepts(call)) else None

    api.fault = gateway
    settings = oauth_settings(api, ', parameters = { audience = "https://api.example.com" }')
    await site.start(one_hook(api, integration=settings, destination=QUICK))
    await site.post({"n": "1"})
    await site.settled()
    oauth.revoke_access_token()
    await site.post_many(10)

    assert await site.settled() == {"delivered": 11}
    assert (len(api.writes), api.doubled, oauth.tokens_issued) == (11, [], 2)
    assert {call.form()["audience"] for call in api.calls if call.route == TOKEN_PATH} == {"https://api.example.com"}

    forbids_all = True
    for _ in range(2):
        await site.post({"n": "refused"})
    await api.wait_until(lambda: sum(b"refused" in call.body and call.status == 403 for call in api.calls) >= 3)
    assert oauth.tokens_issued == 3


@pytest.mark.parametrize(
    ("rule", "check", "state", "calls"),
    [
        ("", [], "dead", 1),
        ("", {"total": 0, "data": {"results": []}}, "dead", 1),
        ("", {"id": 7, "tags": []}, "delivered", 1),
        ("", {"results": [{"id": 7}], "errors": []}, "delivered", 1),
        ('verify_when = "reply.json.total > 0"', {"total": 1}, "delivered", 1),
        ('verify_when = "reply.json.total > 0"', {"total": 0, "results": []}, "delivered", 2),
    ],
)
async def test_a_check_that_lists_nothing_is_no_proof(site, api, rule, check, state, calls):
    lost = script(ActThenDrop())
    api.fault = lambda call: json_reply(200, check) if call.method == "GET" else lost(call)
    await site.start(one_hook(api, destination=f'{QUICK}verify_path = "/?ref={{{{ key }}}}"\nsettle = "0"\n{rule}'))
    submission = await site.post({"n": "1"})

    assert ((await site.outcome(submission))["state"], len(writes(api))) == (state, calls)
    if state == "dead":
        [row] = (await site.cli("dead", "--json")).json()
        assert row["reason"] == "unclear" and "verify_when" in row["cause"]


async def test_the_request_and_reply_are_shown_only_on_an_audited_reveal_and_without_credentials(
    site, api, monkeypatch
):
    secrets = {"token": "t0ken-of-ours", "key": "key-in-a-header", "own": "key-in-a-template"}
    api.fault = lambda call: json_reply(422, {"error": COMPLAINT, "you sent": [call.path, *call.headers.values()]})
    monkeypatch.setenv("OWN", secrets["own"])
    integration = f'token = "{secrets["token"]}"\nheaders = {{ x-key = "{secrets["key"]}" }}'
    instance = await site.start(one_hook(api, integration=integration, destination='path = "/deals?key=${OWN}"'))
    submission = await site.post({"email": "ana@example.com", "stage": "Brand New"})
    await site.outcome(submission)

    async with site.http.get(f"{instance.admin_url}/metrics") as metrics:
        hidden = [await metrics.text(), instance.log(), site.dump().decode(), (await site.cli("show", submission)).out]
    assert not any("Brand" in text or b"Brand".hex() in text for text in hidden)
    assert [row["cause"] for row in (await site.cli("dead", "--json")).json()] == ["HTTP 422"]
    assert "revealed" not in (await site.cli("audit")).out

    text = (await site.cli("show", submission, "--reveal")).out
    assert COMPLAINT in text and "POST /deals?key=***" in text and '"stage":"Brand New"' in text
    assert not any(secret in text for secret in secrets.values())
    assert submission in (await site.cli("audit")).out
    assert COMPLAINT in (await site.cli("export-person", "ana@example.com")).out


async def test_every_connector_keeps_what_its_api_said_about_one_lead(site, stack):
    for vendor in await start(site, stack, KINDS):
        vendor.strike_writes(*[Reply(554 if vendor.kind == "smtp" else 400, body=b'{"message": "Quixote"}')] * 3)
    submission = await site.post({"email": "ana@example.com"})
    await site.settled()

    deliveries = (await revealed(site, submission))["deliveries"]

    assert {each["destination"] for each in deliveries if "Quixote" in str(each["history"])} == set(KINDS)
    assert "/services/T" not in str(deliveries), "Slack's path is its secret"


async def test_a_sign_in_call_is_never_kept(site, api):
    api.oauth, api.fault = OAuthServer(), script(Reply(500, body=b"a secret"))
    await site.start(one_hook(api, integration=oauth_settings(api), destination=QUICK))
    submission = await site.post({"n": "1"})
    await site.outcome(submission)

    [delivery] = (await revealed(site, submission))["deliveries"]

    assert delivery["history"][0]["cause"] == "token endpoint: HTTP 500"
    assert not any("request" in step or "reply" in step for step in delivery["history"])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["erase", "retention"])
async def test_replies_and_results_go_with_their_submission(site, api, how):
    api.fault = script(Reply(503, body=b"about ana"))
    follower = '[destinations.next]\nintegration = "acme"\nafter = "hook"\n[retention]\nended = "4s"\n'
    await site.start(one_hook(api, destination=QUICK).replace('["hook"]', '["hook", "next"]') + follower)
    await site.post({"email": "ana@example.com"})
    await site.settled()
    database = (await site.ledger()).shared

    async def kept():
        return tuple(
            (await database.fetch("select count(exchange), (select count(result) from delivery) from attempt"))[0]
        )

    async def is_gone():
        return await kept() == (0, 0)

    assert await kept() == (1, 1)
    if how == "erase":
        await database.fetch("update delivery set finished_at = now() + '1h'")  # so that retention leaves it
        await site.cli("erase", "ana@example.com")
    await eventually(is_gone)


@pytest.mark.parametrize("kind", ["endless", "zipped"])
async def test_a_reply_of_any_size_is_cut(site, stack, kind):
    sent = []

    async def serve(reader, writer):
        await reader.readuntil(b"}}")
        if kind == "zipped":
            bomb = gzip.compress(b"x" * (64 << 20))
            writer.write(b"HTTP/1.1 400 No\r\nContent-Encoding: gzip\r\nContent-Length: %d\r\n\r\n" % len(bomb) + bomb)
            return
        writer.write(b"HTTP/1.1 400 No\r\n\r\n")
        with contextlib.suppress(OSError):
            while True:
                writer.write(b"x" * (1 << 20))
                sent.append(await writer.drain())

    server = await stack.enter_async_context(await asyncio.start_server(serve, "127.0.0.1", 0))
    server.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    await site.start(one_hook(server))
    submission = await site.post({"n": "1"})

    assert (await site.outcome(submission))["reason"] == "rejected"
    [step] = (await revealed(site, submission))["deliveries"][0]["history"]
    assert step["reply"]["body"] == "x" * (16 << 10)
    assert len(sent) < 40

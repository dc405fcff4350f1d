"""What the `http` connector sends, and how it signs in."""

import base64
import ssl

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import ActThenDrop, Reply, Reset
from tests.harness.receiver import assert_each_once, script
from tests.harness.site import one_hook

AWKWARD = 'a "b" \\ /?&#%2e=\r\nX-Evil: 1 <é>{{ 7*7 }}'


def secret(byte):
    return "whsec_" + base64.b64encode(bytes([byte]) * 24).decode()


def oauth_settings(api, extra=""):
    return (
        f'oauth = {{ token_url = "{api.token_url}", client_id = "client-id", client_secret = "client-secret"{extra} }}'
    )


async def test_a_visitors_text_stays_text_in_path_query_header_and_body(site, api):
    templates = """
        method = "{{ data.verb }}"
        path = "/people/{{ data.text }}?q={{ data.text }}"
        headers = { X-Note = "{{ data.text }}" }
        body = '{"quoted": "note: {{ data.text }}", "bare": {{ data.text }}, "items": {{ data.items }}}'
    """
    await site.start(one_hook(api, destination=templates))

    await site.outcome(await site.post({"verb": "put", "text": AWKWARD, "items[]": "one"}))

    [call] = api.calls
    assert (call.method, call.segments, call.query) == ("PUT", ["people", AWKWARD], {"q": AWKWARD})
    assert call.headers["X-Note"] == AWKWARD.replace("\r\n", " ")
    assert "X-Evil" not in call.headers
    assert call.json() == {"quoted": f"note: {AWKWARD}", "bare": AWKWARD, "items": ["one"]}


async def test_a_clean_up_by_delete_is_just_a_batch(site, api):
    api.records = {f"/records/{n}" for n in range(500)}
    settings = """
        method = "DELETE"
        path = "/records/{{ data.n }}"
        verify_path = "/records/{{ data.n }}"
        done_statuses = [404]
        backoff = "50ms"
        settle = "1s"
    """
    api.fault = script(ActThenDrop(), Reset())
    await site.start(one_hook(api, destination=settings))

    await site.batch(510)

    assert await site.settled() == {"delivered": 510}
    assert not api.records
    assert sum(call.method == "DELETE" for call in api.calls) == 511
    assert not any(call.body for call in api.calls)


async def test_both_secrets_verify_during_a_rotation(site, api):
    await site.start(one_hook(api, integration=f'signing_secret = ["{secret(1)}", "{secret(2)}"]'))
    await site.outcome(await site.post({"name": "Zoë"}))

    [call] = api.calls
    headers = {name.lower(): value for name, value in call.headers.items()}
    for each in (secret(1), secret(2)):
        assert Webhook(each).verify(call.body, headers)["data"] == {"name": "Zoë"}
    with pytest.raises(WebhookVerificationError):
        Webhook(secret(3)).verify(call.body, headers)


@pytest.mark.parametrize(
    ("settings", "header"),
    [
        ('token = "t0ken"', "Bearer t0ken"),
        ('username = "api_demo"', "Basic YXBpX2RlbW86"),
        ('username = "ana"\npassword = "pw"', "Basic YW5hOnB3"),
        ('headers = { Authorization = "Key k" }', "Key k"),
    ],
)
async def test_fixed_credentials(site, api, settings, header):
    api.authorization = header
    await site.start(one_hook(api, integration=settings))
    assert (await site.outcome(await site.post({"n": "1"})))["state"] == "delivered"


async def test_all_waiting_calls_share_one_token_refresh(site, api):
    api.oauth, api.latency = OAuthServer(), 0.1
    await site.start(one_hook(api, integration=oauth_settings(api, ', client_auth = "basic"')))
    ids = await site.post_many(30)
    await site.settled()
    assert api.oauth.tokens_issued == 1

    api.oauth.revoke_access_token()
    ids += await site.post_many(30)

    assert await site.settled() == {"delivered": 60}
    assert sum(call.status == 401 for call in api.calls) > 1
    assert api.oauth.tokens_issued == 2
    assert sorted(api.writes.values()) == [1] * 60


async def test_a_second_401_after_the_refresh_opens_the_breaker(site, api):
    api.oauth = OAuthServer()
    api.fault = lambda call: None if call.route == "/oauth/token" else Reply(401)
    await site.start(one_hook(api, integration=oauth_settings(api)))

    submission = await site.post({"n": "1"})
    await site.until(lambda status: status["integrations"]["acme"].get("breaker") == "open")

    assert (await site.delivery(submission))["attempts"] == 0
    assert [call.status for call in api.calls[:4]] == [200, 401, 200, 401]


async def test_a_lost_reply_from_the_token_endpoint_leaves_no_doubt_about_the_delivery(site, api):
    api.oauth, api.fault = OAuthServer(), script(ActThenDrop(), Reply(504))
    await site.start(one_hook(api, integration=oauth_settings(api), destination='backoff = "1s"'))
    assert (await site.outcome(await site.post({"n": "1"})))["state"] == "delivered"


@pytest.mark.slow
async def test_a_rotated_refresh_token_outlives_a_crash(site, api):
    api.oauth = OAuthServer(rotate_refresh_tokens=True)
    instance = await site.start(one_hook(api, integration=oauth_settings(api, ', refresh_token = "refresh-token"')))
    await site.outcome(await site.post({"n": "1"}))
    instance.process.kill()
    await instance.start()

    assert (await site.outcome(await site.post({"n": "2"})))["state"] == "delivered"
    assert api.oauth.tokens_issued == 2
    assert api.oauth.refresh_token.encode().hex().encode() not in site.dump()


async def test_tls_is_verified_and_a_private_authority_is_a_setting(site, stack, tls):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tls.cert, tls.key)
    api = await stack.enter_async_context(HttpApi(tls=context))
    distrustful = await site.start(one_hook(api))
    submission = await site.post({"n": "1"})
    await site.until(lambda _: distrustful.events("attempt"))
    assert distrustful.events("attempt")[0]["cause"] == "ClientConnectorCertificateError"
    await distrustful.stop()
    assert not api.calls

    await site.start(one_hook(api, integration=f'ca_file = "{tls.ca}"'))

    await site.outcome(submission)
    assert_each_once(api, [submission])

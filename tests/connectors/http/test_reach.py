"""Calls on a vendor's account, opt-outs sent to an application, Google's sign-in, and an outbound proxy."""

import asyncio
import base64
import json
import ssl
from contextlib import suppress

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Reply, json_reply
from tests.connectors.vendors import DIRECTORIES, form, simulate
from tests.harness.receiver import assert_each_once, busiest, writes
from tests.harness.site import one_hook

ANA = "ana@example.com"


@pytest.mark.parametrize("kind", DIRECTORIES)
@pytest.mark.timed
async def test_any_call_of_a_vendors_api_has_its_credentials_and_quota(site, stack, kind):
    vendor = await simulate(stack, kind)
    vendor.api.fault = lambda call: json_reply(201, {"id": "d1"}) if call.route.endswith("/deals") else None
    deal = f"""
        [destinations.deal]
        integration = "{kind}"
        type = "http"
        after = "{kind}"
        path = "/deals"
        body = {{ contact = "{{{{ results.{kind}.id }}}}" }}
    """
    await site.start(form(kind, "deal") + vendor.tables(rate="20/s") + deal)
    await site.post_many(12)

    assert await site.settled() == {"delivered": 24}
    deals = [call for call in vendor.api.calls if call.route.endswith("/deals")]
    assert len({call.json()["contact"] for call in deals}) == len(deals) == 12
    assert len({call.headers["Authorization"] for call in vendor.api.calls}) == 1
    assert busiest(vendor.api.calls, 1) <= 20
    await site.cli("check", "--live")


def salesforce_errors(code):
    record = {"success": False, "errors": [{"statusCode": code, "message": "Try later.", "fields": []}]}
    return [json_reply(400, [{"errorCode": code, "message": "Try later."}]), json_reply(200, [record])]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "refusals"),
    [
        ("hubspot", [Reply(477, {"Retry-After": "1"}), Reply(423)]),
        ("salesforce", salesforce_errors("UNABLE_TO_LOCK_ROW")),
        ("mailchimp", [Reply(403)]),
        ("close", [Reply(402)]),
    ],
)
async def test_a_vendors_temporary_refusals_make_any_call_wait(site, stack, kind, refusals):
    vendor = await simulate(stack, kind)
    remaining = {"deals": iter(refusals), "due": iter(refusals[:1])}
    usual = {"deals": json_reply(201, {"id": "d1"}), "due": json_reply(200, [{"id": "1"}])}
    vendor.api.fault = lambda call: next(remaining[last], usual[last]) if (last := call.segments[-1]) in usual else None
    deal = f'[destinations.deal]\nintegration = "{kind}"\ntype = "http"\npath = "/deals"\nbackoff = "50ms"\n'
    schedule = f"""
        [schedules.due]
        form = "contact"
        cron = "0 0 1 1 *"
        source = {{ integration = "{kind}", url = "/due" }}
    """
    await site.start(form("deal") + vendor.tables() + deal + schedule)
    await site.post({"email": ANA})
    assert await site.settled() == {"delivered": 1}
    statuses = [call.status for call in vendor.api.calls if call.route.endswith("/deals")]
    assert statuses == [*(each.status for each in refusals), 201]

    if kind != "close":  # a full plan needs an operator, so a listing fails and does not wait
        await site.cli("schedule", "run", "due")
        await site.until(lambda report: report["destinations"]["deal"]["delivered"] == 2)


async def test_a_locked_row_in_a_batch_at_salesforce_is_retried_alone(site, stack):
    vendor, locked, saved = await simulate(stack, "salesforce"), set(), []

    def save(record):
        if record["n"] % 2 and record["n"] not in locked:
            locked.add(record["n"])
            return {"success": False, "errors": [{"statusCode": "UNABLE_TO_LOCK_ROW", "fields": []}]}
        saved.append(record["n"])
        return {"id": f"006{record['n']}", "success": True, "errors": []}

    vendor.api.fault = lambda call: json_reply(200, list(map(save, call.json()))) if call.route == "/deals" else None
    deal = '[destinations.deal]\nintegration = "salesforce"\ntype = "http"\npath = "/deals"\nbackoff = "50ms"\n'
    await site.start(form("deal") + vendor.tables() + deal + 'body.n = "{{ data.n }}"\nbatch.size = 10')
    await site.batch(10)

    assert await site.settled() == {"delivered": 10}
    assert sorted(saved) == list(range(10))


async def test_an_application_hears_of_each_opt_out_once_from_any_source(site, stack, api):
    crm = await simulate(stack, "hubspot")
    crm.plant("stranger@example.com", name="S")
    crm.api.opt_out("stranger@example.com")
    tables = one_hook(api) + crm.tables(integration='poll_opt_outs = "300ms"')
    await site.start(tables + '[destinations.app]\nintegration = "acme"\npath = "/opt-outs"\nopt_outs = true')
    for _ in range(2):
        await site.cli("opt-out", ANA)
    await api.wait_until(lambda: len(api.calls) >= 2)
    polls = len(crm.api.calls)
    await crm.api.wait_until(lambda: len(crm.api.calls) >= polls + 3)
    await site.settled()

    heard = sorted((call.route, call.json()["type"], call.json()["data"]["email"]) for call in writes(api))
    assert heard == [("/opt-outs", "contact.opted_out", email) for email in (ANA, "stranger@example.com")]


async def test_a_service_account_signs_in_with_a_signed_claim(site, api, tmp_path):
    key, claims = rsa.generate_private_key(65537, 2048), []
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    account = {"client_email": "bot@example.com", "private_key": pem.decode(), "token_uri": f"{api.url}/token"}
    (file := tmp_path / "key.json").write_text(json.dumps(account | {"type": "service_account"}, indent=2))

    def grant(call):
        if call.route != "/token":
            return None
        assert call.form()["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"
        claims.append(jwt.decode(call.form()["assertion"], key.public_key(), ["RS256"], audience=account["token_uri"]))
        return json_reply(200, {"access_token": "ya29.token", "expires_in": 3599, "token_type": "Bearer"})

    api.fault, api.authorization = grant, "Bearer ya29.token"
    await site.start(one_hook(api, integration=f'service_account = {{ key = "${{file:{file}}}", scope = "sheets" }}'))
    ids = await site.post_many(5)

    assert await site.settled() == {"delivered": 5}
    assert_each_once(api, ids)
    assert [(each["iss"], each["scope"], each["exp"] - each["iat"]) for each in claims] == [
        ("bot@example.com", "sheets", 3600)
    ]


class ForwardProxy:
    """Passes connections on to loopback only, and notes the first line of each."""

    def __init__(self):
        self.lines = []

    async def serve(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        method, target, _ = head.decode().split(maxsplit=2)
        if base64.b64encode(b"me:p@ss") not in head:
            writer.close()
            return
        self.lines.append((method, target))
        port = int(target.partition("127.0.0.1:")[2].partition("/")[0])
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n") if method == "CONNECT" else far_writer.write(head)
        await asyncio.gather(self._pipe(reader, far_writer), self._pipe(far_reader, writer))

    async def _pipe(self, reader, writer):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()


@pytest.mark.slow
@pytest.mark.parametrize("by", ["variables", "setting"])
async def test_deliveries_captchas_alerts_and_listings_go_through_the_proxy(site, stack, tls, by):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tls.cert, tls.key)
    secure, plain = [await stack.enter_async_context(HttpApi(tls=each)) for each in (context, None)]
    plain.fault = lambda call: json_reply(200, [] if "/list" in call.path else {"success": True})
    proxy = ForwardProxy()
    server = await asyncio.start_server(proxy.serve, "127.0.0.1", 0)
    stack.callback(server.close)
    url = f"http://me:p%40ss@127.0.0.1:{server.sockets[0].getsockname()[1]}"
    captcha = f'captcha = {{ provider = "turnstile", secret = "s", verify_url = "{plain.url}/captcha" }}'
    tables = (
        one_hook(secure, form=captcha, integration=f'ca_file = "{tls.ca}"')
        + f"""
        [alerts]
        webhook = "{plain.url}/alert"
        quarantine_growth = 1
        [schedules.list]
        form = "contact"
        cron = "* * * * * *"
        source.url = "{plain.url}/list"
    """
    )
    if by == "setting":
        await site.start(tables, server=f'outbound_proxy = "{url}"')
    else:
        await site.start(tables, variables={"HTTPS_PROXY": url, "HTTP_PROXY": url})

    await site.post({"_gotcha": "spam", "n": "0"})
    assert (await site.outcome(await site.post({"n": "1", "cf-turnstile-response": "t"})))["state"] == "delivered"
    await plain.wait_until(
        lambda: {call.route.rpartition("/")[2] for call in plain.calls} == {"captcha", "alert", "list"}
    )

    assert ("CONNECT", f"127.0.0.1:{secure.port}") in proxy.lines
    assert all(call.path.startswith("http://") for call in plain.calls), "only a proxy is sent a whole URL"
    assert "Proxy-Authorization" not in secure.calls[0].headers

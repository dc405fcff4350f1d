"""Mail through a daemon to the simulators of Gmail and Microsoft 365."""

import aiohttp
import pytest

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import Reply
from forebay.rehearsal.vendors.mail_providers import LOGIN, Gmail, Microsoft365
from tests.connectors.vendors import PUBLIC_URL, form
from tests.harness.site import one_hook, states
from tests.harness.waiting import eventually


async def account(stack, provider, *, grant="", **options):
    """A simulator, and the settings that sign in to it by OAuth."""
    oauth = OAuthServer()
    server = await stack.enter_async_context(provider(oauth=oauth, **options))
    endpoint = await stack.enter_async_context(HttpApi(oauth=oauth))
    client = f'client_id = "client-id", client_secret = "client-secret"{grant}'
    settings = f"""
        host = "{server.host}"
        port = {server.port}
        tls = "none"
        username = "{LOGIN[0]}"
        oauth = {{ token_url = "{endpoint.token_url}", {client} }}
    """
    return server, settings


async def start(site, settings, integration=""):
    tables = f"""
        {form("notice")}
        uploads = true
        [integrations.mail]
        type = "smtp"
        {settings}
        {integration}
        [destinations.notice]
        integration = "mail"
        from = "{LOGIN[0]}"
        to = "sales@example.com"
    """
    return await site.start(tables, server=f'public_url = "{PUBLIC_URL}"')


def refusals(server):
    return [call.status for call in server.calls if (call.status or 0) >= 400]


async def test_a_spike_stays_within_three_connections_on_one_token(site, stack):
    server, settings = await account(stack, Microsoft365, latency=0.02)
    await start(site, settings)

    await site.post_many(60)

    assert await site.settled() == {"delivered": 60}
    assert (len(server.messages), server.doubled, refusals(server), server.oauth.tokens_issued) == (60, [], [], 1)


async def test_too_many_connections_cost_no_attempt(site, stack):
    server, settings = await account(stack, Microsoft365, latency=0.05)
    await start(site, settings, "concurrency = 5")

    ids = await site.post_many(8)

    assert await site.settled() == {"delivered": 8}
    assert (len(server.messages), server.doubled, set(refusals(server))) == (8, [], {432})
    assert {(await site.delivery(each, "notice"))["attempts"] for each in ids} == {1}


async def test_a_revoked_token_is_replaced_and_a_rotated_refresh_token_survives_a_restart(site, stack):
    server, settings = await account(stack, Gmail, grant=', refresh_token = "refresh-token"')
    server.oauth.rotate_refresh_tokens = True
    daemon = await start(site, settings)

    for restart in (False, True, False):
        delivery = await site.outcome(await site.post({"name": "Ana"}), "notice")
        assert (delivery["state"], delivery["attempts"]) == ("delivered", 1)
        await eventually(lambda: not server.connections_signed_in)
        server.oauth.revoke_access_token()
        if restart:
            await daemon.stop()
            await daemon.start()

    assert (len(server.messages), refusals(server)) == (3, [535])


@pytest.mark.parametrize(("provider", "limit"), [(Gmail, "messages_a_day"), (Microsoft365, "recipients_a_day")])
async def test_a_daily_limit_holds_the_backlog(site, stack, provider, limit):
    server, settings = await account(stack, provider)
    setattr(server, limit, 0)
    daemon = await start(site, settings)

    await site.post_many(2)

    await eventually(lambda: daemon.events("cooling down"))
    assert daemon.events("cooling down")[0]["wait_s"] > 590
    await site.post_many(20)
    await site.until(lambda report: states(report) == {"pending": 22})
    assert len(refusals(server)) <= 2


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "broken"), [("may_send_as", set()), ("mailbox_is_full", True)])
@pytest.mark.parametrize("leads", [2, 8])
async def test_a_fault_of_the_sender_or_the_account_holds_mail(site, stack, setting, broken, leads):
    server, settings = await account(stack, Microsoft365)
    mended = getattr(server, setting)
    setattr(server, setting, broken)
    await start(site, settings)

    await site.post_many(leads)
    await server.wait_until(lambda: len(refusals(server)) >= min(leads, 5))
    setattr(server, setting, mended)

    assert await site.settled() == {"delivered": leads}
    assert (len(server.messages), server.doubled) == (leads, [])


@pytest.mark.parametrize("provider", [Gmail, Microsoft365])
async def test_a_message_that_is_too_large_goes_with_links(site, stack, provider):
    server, settings = await account(stack, provider)
    server.largest_message = 5000
    await start(site, settings)
    post = aiohttp.FormData({"name": "Ana"})
    post.add_field("cv", b"%PDF" * 5000, filename="cv.pdf", content_type="application/pdf")

    await site.post(post)

    assert await site.settled() == {"delivered": 1}
    [sent] = server.messages
    assert f"cv: {PUBLIC_URL}/" in sent.message.get_content()


async def test_alert_mail_signs_in_by_oauth(site, stack, api):
    server, settings = await account(stack, Microsoft365)
    api.fault = lambda call: Reply(400)
    alerts = f'[alerts]\nhold = "1s"\n[alerts.mail]\n{settings}\nfrom = "{LOGIN[0]}"\nto = "ops@example.com"\n'
    await site.start(one_hook(api) + alerts)

    await site.post({"name": "Ana"})

    await server.wait_until(lambda: server.messages)
    assert server.messages[0].message["Subject"].startswith("[FIRING]")

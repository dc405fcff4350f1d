"""The manual's nginx blocks, run as they are printed. Only ports, certificate paths and the secret are replaced."""

import re
import ssl
from pathlib import Path

import pytest

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Reply
from scripts.servers import free_port
from tests.harness.gateway import start_nginx
from tests.harness.site import FOREBAY, one_hook
from tests.harness.waiting import eventually

DOCS = Path(__file__).parents[2] / "docs"
PROXY_SECRET = "what-only-the-proxy-knows"
# A large oauth2-proxy session, which is split over several cookies.
LARGE_COOKIES = "; ".join(f"_oauth2_proxy_{n}={'x' * 3900}" for n in range(6))


def printed(page, heading, language="nginx"):
    return re.search(rf"(?s)# {heading}\n.*?```{language}\n(.*?)```", (DOCS / page).read_text())[1]


@pytest.fixture
def nginx(stack, tmp_path, tls):
    def start(block, upstreams):
        """`upstreams` has the URL that replaces each printed port. Returns nginx's URL."""
        port = free_port()
        block = block.replace("listen 443", f"listen 127.0.0.1:{port}").replace("PROXY_SECRET", PROXY_SECRET)
        block = re.sub(r"/etc/ssl/\S+\.(pem|key)", lambda path: str(tls.key if path[1] == "key" else tls.cert), block)
        block = re.sub(r"http://127\.0\.0\.1:(\d+)", lambda url: upstreams[int(url[1])], block)
        (folder := tmp_path / f"nginx{port}").mkdir()
        stack.callback(start_nginx(folder, block).kill)
        return f"https://127.0.0.1:{port}"

    return start


async def test_both_listeners_take_large_cookies(site, api):
    instance = await site.start(one_hook(api))
    await site.post({"email": "ada@example.com"}, headers={"Cookie": LARGE_COOKIES})
    async with site.http.get(instance.admin_url, headers={"Cookie": LARGE_COOKIES}) as reply:
        assert (reply.status, 'name="token"' in await reply.text()) == (401, True)


@pytest.mark.system
async def test_the_tls_proxy_passes_posts_and_workers(site, workers, nginx, tls):
    instance = await site.start('[jobs.work]\n[forms.contact]\ndestinations = ["work"]\npublic = true')
    block, trust = printed("guides/deployment.md", "A TLS proxy"), {"SSL_CERT_FILE": str(tls.ca)}
    url = nginx(block, {8080: instance.url})
    await workers.start(url=url, variables=trust)

    options = {"headers": {"Cookie": LARGE_COOKIES}, "ssl": ssl.create_default_context(cafile=tls.ca)}
    async with site.http.post(f"{url}/f/contact", json={"n": 1}, **options) as reply:
        assert reply.status == 202
    assert await site.settled() == {"delivered": 1}
    assert workers.numbers("start") == [1]

    without_upgrade = nginx(block.replace("proxy_set_header Upgrade $http_upgrade;", ""), {8080: instance.url})
    refused = workers.launch(FOREBAY, "work", "app:threads", "--url", without_upgrade, variables=trust)
    await eventually(lambda: "a proxy must pass the upgrade on" in refused.log())


def oauth2_proxy(call, user):
    if call.route == "/oauth2/sign_in":
        return Reply(200, body=b"Sign in with your provider")
    assert call.route == "/oauth2/auth"
    return Reply(401) if user is None else Reply(202, {"X-Auth-Request-Email": user} if user else {})


def authelia(call, user):
    assert call.route == "/api/authz/auth-request"
    assert call.headers["X-Original-URL"].startswith("https://") and call.headers["X-Original-Method"]
    if user is None:
        return Reply(401, {"Location": "https://auth.example.com/"})
    return Reply(200, {"Remote-Email": user} if user else {})


@pytest.mark.system
async def test_single_sign_on_ignores_a_forged_header(site, stack, api, nginx, tls):
    tables = one_hook(api) + printed("guides/access.md", "Single sign-on", "toml")
    instance = await site.start(tables, variables={"PROXY_SECRET": PROXY_SECRET})
    service, trust = await stack.enter_async_context(HttpApi()), ssl.create_default_context(cafile=tls.ca)
    sessions = {"admin": "ana@example.com", "viewer": "bo@example.com", "no-address": ""}
    names = ("X-Forebay-User", "x_forebay_user", "X-Forwarded-Email", "X-Auth-Request-Email", "Remote-Email")
    forged = dict.fromkeys(names, "ana@example.com")

    async def visit(url, session, headers=(), data=None):
        """The status, the user whom the console shows, and the page's CSRF token."""
        headers = {"Cookie": f"session={session}", **dict(headers)}
        method = "POST" if data else "GET"
        async with site.http.request(
            method, url, headers=headers, data=data, ssl=trust, allow_redirects=False
        ) as reply:
            page = await reply.text()
        user, csrf = re.search(r"\w+@example\.com", page), re.search(r'name="csrf" value="(\w+)"', page)
        return reply.status, user and user[0], csrf and csrf[1]

    for heading, answer, signed_out in (("With oauth2-proxy", oauth2_proxy, 403), ("With Authelia", authelia, 302)):
        service.fault = lambda call, answer=answer: answer(call, sessions.get(call.headers["Cookie"].split("=")[-1]))
        upstreams = {8081: instance.admin_url, 4180: service.url, 9091: service.url}
        url = nginx(printed("guides/access.md", heading), upstreams)
        pause = f"{url}/integrations/acme/pause"

        status, user, csrf = await visit(url, "admin")
        assert (status, user) == (200, "ana@example.com")
        assert (await visit(pause, "admin", data={"csrf": csrf}))[0] == 303
        assert (await visit(url, "viewer", forged))[:2] == (200, "bo@example.com")
        assert (await visit(pause, "viewer", forged, {"csrf": csrf}))[0] == 403
        assert (await visit(url, "nobody", forged))[:2] == (signed_out, None)
        assert (await visit(url, "no-address", forged))[:2] == (401, None)
        assert (await visit(instance.admin_url, "admin", forged))[:2] == (401, None)

    # The line that sets the header is what stops the forgery.
    unsafe = printed("guides/access.md", "With Authelia").replace("proxy_set_header X-Forebay-User $forebay_user;", "")
    assert (await visit(nginx(unsafe, upstreams), "viewer", forged))[:2] == (200, "ana@example.com")

"""Users' settings, sessions, single sign-on, and the slowing of wrong tokens."""

import asyncio
import os
import re
import signal
from pathlib import Path

import pytest

from forebay.config.load import validate
from forebay.model.errors import ConfigError
from forebay.operations import auth as authentication
from forebay.operations.auth import Throttle, TooManyGuesses
from tests.harness.console_client import Console
from tests.harness.site import ADMIN_TOKEN, API_TOKEN, SECRET_KEY, one_hook
from tests.harness.waiting import eventually

TOKEN, OTHER, SECRET = "a-token-of-16-ch", "another-token-for-a-user", "what-only-the-proxy-knows"


@pytest.mark.parametrize(
    ("security", "users", "problem"),
    [
        ({"admin_token": TOKEN[1:]}, {}, "security.admin_token: must have 16 characters"),
        ({"api_tokens": [TOKEN, "short" + " " * 20]}, {}, "security.api_tokens: must have 16"),
        ({}, {"a": {"role": "viewer", "token": "short"}}, "users.a.token: must have 16"),
        ({}, {"a": {"role": "viewer"}}, "users.a.token: is required"),
        ({}, {"a": {"token": TOKEN}}, "users.a.role: is required"),
        ({}, {"a": {"role": "boss", "token": TOKEN}}, "users.a.role: .*'viewer'"),
        ({"admin_token": TOKEN}, {"a": {"role": "viewer", "token": TOKEN}}, "same as that of security.admin_token"),
        ({"api_tokens": TOKEN}, {"a": {"role": "admin", "token": f"{TOKEN} "}}, "same as that of security.api_tokens"),
        ({}, {n: {"role": "viewer", "token": TOKEN} for n in "ab"}, "users.b.token: is the same as that of users.a"),
        ({}, {"a": {"role": "viewer", "token": TOKEN}, "A": {"role": "admin", "token": OTHER}}, "only in letter case"),
        ({"single_sign_on": {"header": "X-User"}}, {}, "proxies: is required"),
        ({"single_sign_on": {"header": "X-User", "proxies": "0.0.0.0/0"}}, {}, "set proxy_secret"),
        ({"single_sign_on": {"header": "X-User", "proxies": "127.0.0.2"}}, {}, "set proxy_secret"),
    ],
)
def test_unsafe_settings_are_errors(security, users, problem):
    servers = {"database": {"url": "postgresql://db"}, "broker": {"url": "amqp://mq"}}
    with pytest.raises(ConfigError, match=problem) as error:
        validate(servers | {"security": {"secret_key": SECRET_KEY} | security, "users": users}, Path("config.toml"))
    assert TOKEN[1:] not in str(error.value)


@pytest.fixture
def pauses(monkeypatch):
    """The throttle's pauses. None ends until `pauses.over` is set."""

    class Pauses(list):
        over = asyncio.Event()

    async def sleep(seconds):
        pauses.append(seconds)
        await pauses.over.wait()

    pauses = Pauses()
    monkeypatch.setattr(authentication, "sleep", sleep)
    return pauses


async def test_guesses_wait_longer_and_longer_and_so_does_a_right_one_among_them(pauses):
    throttle = Throttle()
    pauses.over.set()
    for n in range(13):
        await throttle.admit(b"stranger", bytes([n]), is_right=False)
    assert pauses == [0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2, 2, 2]

    pauses.clear()
    for address in (b"stranger", b"stranger", b"elsewhere"):
        await throttle.admit(address, b"right", is_right=True)
    await throttle.admit(b"stranger", b"wrong", is_right=False)
    assert pauses == [2, 2]


async def test_a_flood_is_refused_and_locks_out_neither_other_addresses_nor_a_token_in_use(pauses):
    throttle = Throttle()
    await throttle.admit(b"proxy", b"in use", is_right=True)
    flood = [asyncio.create_task(throttle.admit(b"proxy", bytes([n]), is_right=False)) for n in range(150)]
    await eventually(lambda: flood[-1].done())

    await throttle.admit(b"proxy", b"in use", is_right=True)
    await throttle.admit(b"elsewhere", b"right", is_right=True)
    assert len(pauses) == 100
    pauses.over.set()
    assert sum(isinstance(each, TooManyGuesses) for each in await asyncio.gather(*flood, return_exceptions=True)) == 47


@pytest.mark.slow
async def test_the_console_and_both_apis_share_one_count_of_wrong_tokens(site, api):
    instance = await site.start(one_hook(api))

    async def status(kind, token, address="198.51.100.7"):
        headers = {"X-Forwarded-For": address, "Authorization": f"Bearer {token}"}
        method, url, data = [
            ("POST", f"{instance.admin_url}/sign-in", {"token": token}),
            ("GET", f"{instance.admin_url}/v1/admin/status", None),
            ("GET", f"{instance.url}/v1/batches/none", None),
        ][kind]
        async with site.http.request(method, url, data=data, headers=headers, allow_redirects=False) as reply:
            return reply.status

    flood = asyncio.gather(*(status(n % 3, f"guess-{n}") for n in range(240)))  # 80 at each would not be refused
    assert [await status(kind, ADMIN_TOKEN, "198.51.100.8") for kind in range(3)] == [303, 200, 404]
    assert set(await flood) == {401, 429}
    assert await status(0, ADMIN_TOKEN) == 303


def user(name, role, token):
    return f'[users.{name}]\nrole = "{role}"\ntoken = "{token}"\n'


async def test_a_session_is_its_users_and_follows_the_configuration(site, api, stack):
    users = {"ana": "operator", "bo": "viewer", "cy": "viewer", "app": "submitter"}
    instance = await site.start(one_hook(api) + "".join(user(n, role, f"{TOKEN}-{n}") for n, role in users.items()))
    ana, bo, cy = [await stack.enter_async_context(Console(instance, f"{TOKEN}-{n}")) for n in ("ana", "bo", "cy")]
    for token, status in ((f"{TOKEN}-app", 401), (API_TOKEN, 401), (f"{TOKEN}-bo", 303)):
        data = {"token": token, "name": "someone else"}
        async with site.http.post(f"{instance.admin_url}/sign-in", data=data, allow_redirects=False) as reply:
            assert reply.status == status
    async with ana.http.get("/sign-in") as reply:
        assert (reply.status, reply.url.path) == (200, "/")
    await ana.post("/integrations/acme/resume")
    assert [each["actor"] for each in (await site.cli("audit", "--json")).json()] == ["bo", "cy", "bo", "ana"]

    text = instance.config.read_text().replace('"operator"', '"viewer"').replace(f"{TOKEN}-bo", OTHER)
    instance.config.write_text(text.replace(user("cy", "viewer", f"{TOKEN}-cy"), ""))
    os.kill(instance.process.pid, signal.SIGHUP)
    await eventually(lambda: instance.events("reloaded"))

    async def is_signed_out():
        async with bo.http.get("/") as reply:
            return reply.status == 401

    await eventually(is_signed_out)
    await cy.get("/", 401)
    await ana.get("/")
    await ana.post("/integrations/acme/resume", 403)


async def test_a_proxys_header_counts_only_when_configured_and_from_that_proxy(site, api):
    def sign_on(proxies, more):
        table = f'[security.single_sign_on]\nheader = "X-User"\nproxies = "{proxies}"\n{more}\n'
        return one_hook(api) + table + '[users."Ana@example.com"]\nrole = "operator"\n'

    unset, far, near = await asyncio.gather(
        site.start(one_hook(api)),
        site.start(sign_on("192.0.2.1", 'default_role = "admin"')),
        site.start(sign_on("127.0.0.1", f'proxy_secret = "{SECRET}"\ndefault_role = "viewer"')),
    )

    async def ask(instance, *names, secret=SECRET, path="/", data=None):
        headers = [*(("X-User", each) for each in names), ("X-Forebay-Proxy-Secret", secret)]
        headers.append(("X-Forwarded-For", "192.0.2.1"))
        async with site.http.request(
            "POST" if data else "GET", instance.admin_url + path, headers=headers, data=data
        ) as reply:
            return reply.status, await reply.text()

    async def pause(name, csrf_of):
        csrf = re.search(r'name="csrf" value="(\w+)"', (await ask(near, csrf_of))[1])[1]
        return (await ask(near, name, path="/integrations/acme/pause", data={"csrf": csrf}))[0]

    ana = "ana@EXAMPLE.com"
    refused = [
        ask(unset, ana),
        ask(far, ana),
        ask(near, ana, secret=""),
        ask(near),
        ask(near, ana, path="/v1/admin/status"),
    ]
    assert [status for status, _ in await asyncio.gather(*refused)] == [401] * 5
    assert [(await ask(near, *names))[0] for names in ([ana, "bo"], [f"bo, {ana}"], [""], ["bo"])] == [
        403,
        403,
        403,
        200,
    ]
    assert [await pause("bo", "bo"), await pause(ana, "bo"), await pause(ana, ana)] == [403, 403, 200]
    assert [(e["actor"], e["action"]) for e in (await site.cli("audit", "--json")).json()] == [
        ("Ana@example.com", "paused")
    ]

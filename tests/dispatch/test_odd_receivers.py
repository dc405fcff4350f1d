"""APIs that work, but throttle, stall or answer in unusual ways."""

import asyncio
import contextlib
import time

import pytest

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import Reply
from tests.harness.receiver import assert_each_once, busiest, quota_used, script
from tests.harness.site import one_hook

BROTLI = b"\x0b\x00\x80x\x03"


def acme(status):
    return status["integrations"]["acme"]


async def test_a_retry_after_that_is_a_unix_time_is_read_as_one(site, api):
    api.fault = lambda call: Reply(429, {"Retry-After": str(int(time.time()) + 3)}) if len(api.calls) == 1 else None
    await site.start(one_hook(api))

    assert (await site.outcome(await site.post({"n": "1"}), timeout=15))["state"] == "delivered"
    assert api.calls[1].at - api.calls[0].at >= 1.9


@pytest.mark.slow
@pytest.mark.parametrize("running", [True, False])
async def test_a_long_cooldown_is_shown_and_alerted_and_resume_lifts_it(site, api, stack, running):
    pager, api.fault = await stack.enter_async_context(HttpApi()), script(Reply(429, {"Retry-After": "86400"}))
    instance = await site.start(one_hook(api) + f'[alerts]\nwebhook = "{pager.url}"\nhold = "0"')
    ids = await site.post_many(2, at_once=1)
    await pager.wait_until(lambda: any(call.json()["alert"] == "long_cooldown" for call in pager.calls))
    assert "acme has asked for a pause, with 24h left" in (await site.cli("status")).out.replace("1d", "24h")

    if not running:
        await instance.stop()
    await site.cli("resume", "acme")
    if not running:
        await instance.start()

    assert await site.settled() == {"delivered": 2}
    assert_each_once(api, ids)


async def test_the_databases_clock_going_back_does_not_prolong_a_cooldown(site, api):
    api.fault = script(Reply(429, {"Retry-After": "3"}))
    instance = await site.start(one_hook(api, integration='rate = "10/s"'))
    submission = await site.post({"n": "1"})
    await site.until(lambda status: acme(status)["cooldown_s"])
    await instance.stop()
    await (await site.ledger()).shared.fetch(
        "update lease set cooldown_until = cooldown_until + '1h', last_call_at = last_call_at + '1h'"
    )
    assert acme(await site.status())["cooldown_s"] <= 3
    await instance.start()

    assert (await site.outcome(submission, timeout=15))["state"] == "delivered"


@pytest.mark.slow
async def test_an_api_that_refuses_every_50th_call_at_any_rate(site, api):
    api.fault = lambda call: Reply(429, {"Retry-After": "1"}) if len(api.calls) % 50 == 0 else None
    await site.start(one_hook(api, integration='rate = "50/s"'))
    ids = await site.post_many(1200)
    await site.settled(timeout=120)

    share = quota_used([call for call in api.calls if call.acted], 49, 2)
    print(f"{share:.0%} of what obeying each wait allows")
    assert share >= 0.8
    assert_each_once(api, ids)


class StallingApi(HttpApi):
    """While it is stalled, calls wait unseen, as in the backlog of a frozen process."""

    def __init__(self):
        super().__init__()
        self.awake = asyncio.Event()
        self.awake.set()

    async def _receive(self, request):
        await self.awake.wait()
        return await super()._receive(request)


@pytest.mark.slow
@pytest.mark.parametrize("concurrency", ["", "concurrency = 200"])
@pytest.mark.timed
async def test_the_quota_holds_at_a_receiver_that_stalls_again_and_again(site, stack, concurrency):
    api = await stack.enter_async_context(StallingApi())
    await site.start(one_hook(api, integration=f'rate = "40/s"\n{concurrency}'))
    ids = await site.post_many(800)
    for calls in (50, 130, 175, 260, 330):
        await api.wait_until(lambda calls=calls: len(api.calls) >= calls)
        api.awake.clear()
        await asyncio.sleep(1.5)  # the fault's length
        api.awake.set()
    await site.settled()

    print(f"at most {busiest(api.calls, 1)} in a window; {quota_used(api.calls[-350:], 40, 1):.0%} used afterwards")
    assert busiest(api.calls, 1) <= 40
    assert quota_used(api.calls[-350:], 40, 1) >= 0.95
    assert_each_once(api, ids)


async def test_a_200_counts_however_it_is_dressed(site, api):
    replies = [
        Reply(200, {"Content-Security-Policy": "x" * 9000}),
        Reply(200, {f"X-{n}": "x" for n in range(140)}),
        Reply(200, {"Content-Encoding": "br"}, BROTLI),
        Reply(200, {"Content-Encoding": "zstd"}, b"?"),
        Reply(200, {"Content-Encoding": "gzip"}, b"not gzip at all"),
    ]
    api.fault = script(*replies)
    await site.start(one_hook(api))
    await site.post_many(len(replies))

    assert await site.settled() == {"delivered": len(replies)}
    assert len(api.calls) == len(replies)


@pytest.mark.slow
async def test_a_server_that_closes_idle_connections_after_a_second_is_never_raced(site, stack):
    """Its close takes 100 ms to arrive, as over a real network. A request that is sent meanwhile is lost."""
    taken = []

    async def serve(reader, writer):
        with contextlib.suppress(TimeoutError, asyncio.IncompleteReadError):
            while True:
                async with asyncio.timeout(0.9):
                    taken.append(await reader.readuntil(b"}}"))
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        await asyncio.sleep(0.1)
        writer.close()

    server = await stack.enter_async_context(await asyncio.start_server(serve, "127.0.0.1", 0))
    server.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    await site.start(one_hook(server))
    for gap_s in (0.3, 0.86, 0.88, 0.9, 0.92, 0.94, 0.96, 0):
        await site.post({"n": "1"})
        await asyncio.sleep(gap_s)  # the idle time under test

    assert await site.settled() == {"delivered": 8}
    assert len(taken) == 8

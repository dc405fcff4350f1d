"""Large and stalled bodies keep out no ordinary post, and memory stays bounded."""

import asyncio
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.harness.receiver import assert_each_once
from tests.harness.scene import stored_ids
from tests.harness.site import one_hook

LARGE = b"message=" + b"x" * 250_000
HEAD = b"POST /f/contact HTTP/1.1\r\nHost: x\r\nContent-Type: application/x-www-form-urlencoded\r\n"


async def stall(stack, instance):
    _, writer = await asyncio.open_connection(*instance.url.removeprefix("http://").split(":"))
    stack.callback(lambda: writer.transport.abort())  # holds the writer, which closes when it is collected
    writer.write(HEAD + b"Content-Length: %d\r\n\r\n" % (len(LARGE) + 1) + LARGE)
    await writer.drain()


async def post_large(site):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    async with site.http.post(f"{site.url}/f/contact", data=LARGE, headers=headers) as reply:
        return reply.status, (await reply.json()).get("id")


def peak_mb(instance):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{instance.process.pid}/status").read_text())[1]) / 1024


@pytest.mark.parametrize("large", [20, pytest.param(800, marks=pytest.mark.slow)])
async def test_stalled_bodies_and_then_a_crowd_of_large_posts(site, api, stack, large):
    instance = await site.start(one_hook(api))
    for _ in range(690):
        await stall(stack, instance)
    small = await site.post_many(50)
    assert peak_mb(instance) > 128, "the stalled bodies fill limits.buffered_size"
    await asyncio.sleep(1)  # how long a body must be silent to count as stalled

    crowd = asyncio.gather(*(post_large(site) for _ in range(large)))
    while not crowd.done():
        small.append(await site.post({"n": len(small)}))
        await asyncio.sleep(0.05)
    replies = Counter(status for status, _ in crowd.result())
    ids = await stored_ids(site, small + [each for _, each in crowd.result() if each])
    await site.settled(120)

    print(f"\n{len(small)} small posts taken; large ones got {dict(replies)}; peak {peak_mb(instance):.0f} MB")
    assert replies.keys() <= {202, 503}
    assert replies[202] >= min(large, 500), "as many as fit in limits.buffered_size"
    assert peak_mb(instance) < 400
    assert_each_once(api, ids)

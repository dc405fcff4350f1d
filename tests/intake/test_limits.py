"""Input past a limit gets a quick refusal that names it, from a daemon whose memory is capped."""

import asyncio
import gzip
import json
import re
import resource
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import pytest
import pytest_asyncio

from tests.harness.front import ENCODINGS, JSON, MULTIPART, URLENCODED, form, multipart
from tests.harness.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

KB, MB = 1 << 10, 1 << 20
TABLES = f"""
{form("contact")}
{form("files", "uploads = true")}
[limits]
body_timeout = "2s"
database_wait = "4s"
open_requests = 20
buffered_size = "1MB"
"""


@pytest_asyncio.fixture(scope="module", loop_scope="module", autouse=True)
async def memory_cap(front):
    """200 MB more than it has when idle. Past that, the daemon would answer 500 and log an error."""
    await front.site.cli("pause", "acme")
    pid = front.instance.process.pid
    cap = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * KB + 200 * MB
    resource.prlimit(pid, resource.RLIMIT_DATA, (cap, cap))


@asynccontextmanager
async def unfinished_post(front, header, start=b""):
    reader, writer = await asyncio.open_connection(*front.instance.url.removeprefix("http://").split(":"))
    head = f"POST /f/contact HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n{header}\r\n\r\n"
    writer.write(head.encode() + start)
    try:
        yield reader
    finally:
        writer.close()


def assert_names(answer, setting, status=413):
    assert answer.status == status
    assert f"limits.{setting})" in answer["error"]


async def test_a_submissions_size(front):
    assert (await front.post(b"a=" + b"x" * (256 * KB - 2), URLENCODED)).status == 202
    assert_names(await front.post(b"a=" + b"x" * (256 * KB - 1), URLENCODED), "submission_size")
    assert_names(await front.post(multipart([("a", "x" * MB)]), MULTIPART, form="files"), "submission_size")


@pytest.mark.parametrize(
    ("header", "start"),
    [(f"Content-Length: {10**12}", b""), ("Transfer-Encoding: chunked", b"fffffff\r\n" + b"x" * 300 * KB)],
    ids=["announced", "chunked"],
)
async def test_a_large_body_is_refused_before_it_has_arrived(front, header, start):
    async with unfinished_post(front, header, start) as reply:
        assert b" 413 " in await reply.readline()


@pytest.mark.parametrize("kind", ENCODINGS)
async def test_the_number_of_fields(front, kind):
    pairs = [(f"f{n}", "x") for n in range(1001)]
    assert (await front.post(*ENCODINGS[kind](pairs[:-1]))).status == 202
    assert_names(await front.post(*ENCODINGS[kind](pairs)), "fields")


async def test_nested_fields_count_too(front):
    assert_names(await front.post(json.dumps({"a": [{"b": 1}] * 1000}), JSON), "fields")


async def test_nesting(front):
    def nested(depth):
        return '{"a":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"

    assert (await front.post(nested(32), JSON)).status == 202
    for depth in (33, 100_000):
        assert_names(await front.post(nested(depth), JSON), "nesting")
    # Deeper than any version of Python can parse.
    assert_names(await front.batch(b'{"items": [%b]}' % nested(200_000).encode()), "nesting")


async def test_a_batchs_items(front):
    item = {"data": {"a": 1}}
    assert (await front.batch({"items": [item] * 10_000}))["received"] == 10_000
    assert_names(await front.batch({"items": [item] * 10_001}), "batch_items")


async def test_a_batchs_size(front):
    assert (await front.batch({"items": [{"data": {"a": "x" * 250 * KB}}] * 20}))["received"] == 20
    assert_names(await front.batch(b" " * (32 * MB + 1)), "batch_size")


@pytest.mark.parametrize(
    ("before", "after", "setting"), [(b"", b"", "batch_items"), (b'{"data": {"a": [', b"]}}", "submission_size")]
)
async def test_json_that_would_swell_when_parsed(front, before, after, setting):
    assert_names(await front.batch(b'{"items": [%b%b[]%b]}' % (before, b"[]," * 10 * MB, after)), setting)


async def test_an_item_past_a_limit_is_rejected_alone(front):
    items = [{"data": {"a": "x" * 3 * MB}}, {"data": {"a": 1}, "delay": "366d 1s"}, {"data": {"a": 1}, "delay": "366d"}]
    large, late, fine = (await front.batch({"items": items}))["items"]
    assert "limits.submission_size" in large["error"]
    assert "limits.delay" in late["error"]
    assert fine["status"] == "received"


async def test_uploads(front):
    async def post(*sizes, form="files"):
        return await front.post(multipart([("f", ("a", b"x" * size)) for size in sizes]), MULTIPART, form=form)

    assert (await post(10 * MB - KB)).status == 202
    assert_names(too_big := await post(5 * MB, 5 * MB), "upload_size")
    assert_names(too_many := await post(*[1] * 21), "files")
    assert too_big.codes + too_many.codes == ["FILES_TOO_BIG", "TOO_MANY_FILES"]
    assert "NO_FILE_UPLOADS" in (await post(MB, form="contact")).codes
    assert_names(await front.post(multipart([("a", "")] * 100_000), MULTIPART, form="files"), "fields")


async def test_a_compressed_body_is_never_unpacked(front):
    bomb = gzip.compress(b" " * 10 * MB) * 100
    assert (await front.batch(bomb, {"Content-Encoding": "gzip"})).status == 415


async def test_a_slow_body(front):
    async with unfinished_post(front, "Content-Length: 100", b"{") as reply:
        assert b" 408 " in await reply.readline()
        await reply.readuntil(b"limits.body_timeout")


@pytest.mark.parametrize(("setting", "posts", "sent"), [("open_requests", 21, 1), ("buffered_size", 5, 255 * KB)])
async def test_overload_gets_503_and_passes(front, setting, posts, sent):
    async def accepts():
        return (await front.post({"a": "1"})).status == 202

    async with AsyncExitStack() as stack:
        slow = (unfinished_post(front, f"Content-Length: {256 * KB}", b" " * sent) for _ in range(posts))
        replies = [asyncio.create_task((await stack.enter_async_context(each)).readuntil(b"]}")) for each in slow]
        first = await next(asyncio.as_completed(replies))
        for reply in replies:
            reply.cancel()
    assert all(part.encode() in first for part in (" 503 ", "Retry-After: 5", f"limits.{setting}"))
    await eventually(accepts)


async def test_a_batch_that_the_database_does_not_take_gets_503_and_the_retry_is_stored_once(front):
    batch = {"items": [{"id": "stuck", "data": {"a": "1"}}]}
    async with front.open_transaction() as connection:
        await connection.execute("lock table submission")
        refused = await front.batch(batch)
    first, second = [await front.batch(batch) for _ in range(2)]

    assert (refused.status, refused.headers["Retry-After"]) == (503, "5")
    assert (first.status, first["items"][0]["id"]) == (202, second["items"][0]["id"])

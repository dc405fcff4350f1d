"""Form posts: one, a steady stream, or a spike sent by wrk."""

import asyncio
import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import aiohttp
import uvloop

from forebay.local.process import run
from scripts.bench.errors import BenchError
from scripts.bench.web import fetch

CONNECTIONS = 128

_WANTS_JSON = {"Accept": "application/json"}
_BROWSER = {
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Origin": "https://www.example.org",
    "Referer": "https://www.example.org/contact",
    "Sec-Fetch-Mode": "navigate",
    "User-Agent": "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
}


@dataclass(frozen=True)
class Load:
    acknowledged: int
    failed: int
    seconds: float
    p99_ms: float


def lead(number: int) -> dict[str, str]:
    """Like those in post.lua."""
    return {
        "email": f"lead{number}@example.org",
        "name": f"Lead {number}",
        "company": "Analytical Engines",
        "utm_source": "webinar",
        "message": "We would like a demonstration next week and prices for a team of thirty",
    }


def require_wrk() -> None:
    if not shutil.which("wrk"):
        raise BenchError("The benchmark needs wrk on PATH. On Debian or Ubuntu: apt-get install wrk")


def post_one(url: str) -> None:
    fetch(url, urlencode(lead(0)).encode(), headers=_WANTS_JSON)


def post_steadily(url: str, per_second: int, numbers: range) -> None:
    """Each post leaves on time, whether or not earlier ones have been answered, and says when it left."""

    async def post(session: aiohttp.ClientSession, number: int) -> None:
        async with session.post(url, data=lead(number) | {"sent_at": f"{time.monotonic():.6f}"}) as reply:
            await reply.read()

    async def stream() -> None:
        unlimited = aiohttp.TCPConnector(limit=0)
        session = aiohttp.ClientSession(connector=unlimited, headers=_WANTS_JSON, raise_for_status=True)
        async with session, asyncio.TaskGroup() as posts:
            started = time.monotonic()
            for position, number in enumerate(numbers):
                await asyncio.sleep(started + position / per_second - time.monotonic())
                posts.create_task(post(session, number))

    try:
        uvloop.run(stream())
    except* aiohttp.ClientError as failures:
        raise BenchError(f"a post failed: {failures.exceptions[0]}") from failures


def post_spike(url: str, seconds: int, *, from_browsers: bool = False) -> Load:
    # wrk leaves replies slower than its timeout out of the percentiles, so none may be that slow.
    timing = [f"--duration={seconds}s", f"--timeout={seconds + 1}s"]
    script = Path(__file__).with_name("post.lua")
    headers = [f"--header={name}: {value}" for name, value in (_BROWSER if from_browsers else _WANTS_JSON).items()]
    output = run(
        ["wrk", "--threads=1", f"--connections={CONNECTIONS}", *timing, *headers, f"--script={script}", url],
        timeout=seconds + 30,
    )
    return Load(**json.loads(output.splitlines()[-1]))

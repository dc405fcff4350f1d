"""Steady traffic from visitors who, like a careful client, repeat a post under its key until it is accepted."""

import asyncio
import itertools
import time
from collections import Counter
from contextlib import suppress

import aiohttp


class SteadyLoad:
    def __init__(self, site, per_second, form="contact"):
        self._site = site
        self._gap_s = 1 / per_second
        self._form = form
        self._posts = []
        self.posted_at = {}  # by accepted submission's id
        self.replies = Counter()
        self.repeats = 0  # tries that were refused, or got no reply
        self.avoid = None  # an instance that is not to be sent any

    @property
    def ids(self):
        return list(self.posted_at)

    async def __aenter__(self):
        self._sending = asyncio.create_task(self._send())
        return self

    async def __aexit__(self, error, *_):
        self._sending.cancel()
        for post in self._posts if error else ():
            post.cancel()
        await asyncio.gather(*self._posts, return_exceptions=bool(error))

    async def more(self, count):
        """Wait until this many further posts have been answered."""
        target = self.replies.total() + count
        while self.replies.total() < target:
            await asyncio.sleep(self._gap_s)

    async def _send(self):
        began = time.monotonic()
        for n in itertools.count():
            self._posts.append(asyncio.create_task(self._post(n)))
            await asyncio.sleep(began + (n + 1) * self._gap_s - time.monotonic())

    async def _post(self, n):
        began, key = time.monotonic(), {"Idempotency-Key": f"{id(self)}-{n}"}
        for attempt in itertools.count():
            running = [each for each in self._site.instances if each.process.running and each is not self.avoid]
            with suppress(aiohttp.ClientError, ZeroDivisionError):
                url = f"{running[(n + attempt) % len(running)].url}/f/{self._form}"
                async with self._site.http.post(url, data={"n": n}, headers=key) as reply:
                    self.replies[reply.status] += 1
                    if reply.status == 202:
                        self.posted_at[(await reply.json())["id"]] = began
                        return
            self.repeats += 1
            await asyncio.sleep(0.2)

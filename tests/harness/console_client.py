"""The console over plain HTTP, for what needs no browser."""

import html
import re

import aiohttp

from tests.harness.site import ADMIN_TOKEN


class Console:
    def __init__(self, instance, token=ADMIN_TOKEN):
        self._url, self._token = instance.admin_url, token

    async def __aenter__(self):
        self.http = aiohttp.ClientSession(self._url, cookie_jar=aiohttp.CookieJar(unsafe=True))
        async with self.http.post("/sign-in", data={"token": self._token}) as reply:
            self.csrf = re.search(r'name="csrf" value="(\w+)"', await reply.text())[1]
        return self

    async def __aexit__(self, *_):
        await self.http.close()

    async def get(self, path, status=200):
        return await _text(self.http.get(path), status)

    async def post(self, path, status=200, **fields):
        return await _text(self.http.post(path, data={"csrf": self.csrf} | fields), status)


def fields_of(page, action):
    """The hidden fields of the first form with this action."""
    form = page.partition(f'action="{action}"')[2].partition("</form>")[0]
    return dict(re.findall(r'name="(\w+)" value="([^"]*)"', form))


def text_of(page):
    """What a reader sees below the header."""
    body = page.partition("</header>")[2].partition("<script>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


async def _text(request, status):
    async with request as reply:
        text = await reply.text()
        assert reply.status == status, text.partition("<main")[2]
        return text

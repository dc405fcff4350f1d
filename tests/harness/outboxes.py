import json
import re
from collections import Counter
from pathlib import Path

import asyncpg
import pytest

from tests.harness.receiver import writes
from tests.harness.site import one_hook
from tests.harness.waiting import eventually

PAGE = (Path(__file__).parents[2] / "docs/guides/outbox.md").read_text()


def examples(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


class App:
    """An application with a database of its own, and a deployment that reads its outbox as the manual says."""

    def __init__(self, site, api, stack):
        self._site, self._api, self._stack = site, api, stack
        self.url = self.behind(site.postgres)

    def behind(self, server):
        return f"{server.url.rpartition('/')[0]}/{self._site.name}"

    async def connect(self, url=None):
        connection = await asyncpg.connect(url or self.url)
        self._stack.callback(connection.terminate)
        return connection

    async def create_table(self):
        await self.database.execute(*examples("sql"))

    async def start_forebay(self, url=None, settings=""):
        form = '[forms.welcome]\ndestinations = ["hook"]\npublic = false\nrequired = ["email"]\n'
        text = one_hook(self._api) + form + examples("toml")[0] + settings
        return await self._site.start(text, variables={"APP_DATABASE_URL": url or self.url})

    async def insert(self, *numbers, connection=None):
        sql = "insert into forebay_outbox (form, data) select 'contact', unnest($1::jsonb[])"
        await (connection or self.database).execute(sql, [json.dumps({"n": n}) for n in numbers])

    async def rows(self):
        return await self.database.fetchval("select count(*) from forebay_outbox")

    async def delivered(self, *, left=0):
        """The data at the receiver, once only `left` rows remain and all else has been delivered."""

        async def is_moved():
            return await self.rows() == left

        await eventually(is_moved)
        await self._site.settled()
        return [call.json()["data"] for call in writes(self._api)]

    async def assert_delivered(self, numbers, *, left=0):
        assert Counter(data["n"] for data in await self.delivered(left=left)) == Counter(numbers)


@pytest.fixture
async def app(site, api, stack, monkeypatch):
    app = App(site, api, stack)
    monkeypatch.setenv("APP_DATABASE_URL", app.url)
    await (await app.connect(site.postgres.url)).execute(f"create database {site.name}")
    app.database = await app.connect()
    return app

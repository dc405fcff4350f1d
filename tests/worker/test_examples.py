"""The projects in docs/examples, installed with the light package alone."""

import asyncio
import re
from contextlib import suppress

import aiohttp
import pytest

from scripts.servers import free_port
from tests.harness.light import install, install_on_new_python, run
from tests.harness.tools import ROOT
from tests.harness.waiting import eventually

pytestmark = pytest.mark.slow
TOKEN = "the-token-of-the-worker-role"


class Example:
    def __init__(self, name, site, workers):
        self.folder, self.port = ROOT / "docs/examples" / name, str(free_port())
        self._site, self._workers = site, workers

    async def start_forebay(self):
        [outbox] = re.findall(r"(?s)```toml\n(.*?)```", (self.folder / "README.md").read_text())
        return await self._site.start(f'{outbox}[users.worker]\nrole = "worker"\ntoken = "{TOKEN}"\n')

    def launch(self, *command):
        return self._workers.launch(*command, cwd=self.folder, token=TOKEN, variables={"FOREBAY_URL": self._site.url})

    async def ask(self, method, path, **body):
        async def answer():
            with suppress(aiohttp.ClientConnectorError):  # the server may still be starting
                async with self._site.http.request(method, f"http://127.0.0.1:{self.port}{path}", **body) as reply:
                    return {"http": reply.status} | (await reply.json() if reply.ok else {})

        return await eventually(answer)

    async def until(self, path, holds):
        async def look():
            return holds(answer := await self.ask("GET", path)) and answer

        return await eventually(look)


async def test_the_django_shop(app, site, workers, tmp_path):
    shop = Example("django_shop", site, workers)
    python = await asyncio.to_thread(install_on_new_python, tmp_path, "-r", shop.folder / "requirements.txt") / "python"
    await asyncio.to_thread(run, python, "manage.py", "makemigrations", "--check", cwd=shop.folder)
    await asyncio.to_thread(run, python, "manage.py", "migrate", cwd=shop.folder)
    daemon = await shop.start_forebay()
    shop.launch(python, "manage.py", "runserver", "--noreload", shop.port)
    worker = shop.launch(python, "manage.py", "forebay_work")

    await daemon.stop()
    placed = await shop.ask("POST", "/orders", data={"email": "ada@example.org", "total": "19.90"})
    await daemon.start()

    await shop.until(f"/confirmations/{placed['confirmation']}", lambda answer: answer["status"] == "SUCCESSFUL")
    assert await site.settled() == {"delivered": 2}
    assert (await app.database.fetchval("select charge from shop_order")).startswith("charge-")
    assert (worker.log().count("Charging 19.90"), worker.log().count("Mailing ada@example.org")) == (1, 1)
    assert await shop.ask("GET", "/confirmations/7") == {"http": 404}


async def test_the_fastapi_reports(app, site, workers, tmp_path):
    reports = Example("fastapi_reports", site, workers)
    programs = await asyncio.to_thread(install, tmp_path, "-r", reports.folder / "requirements.txt")
    await reports.start_forebay()
    reports.launch(programs / "uvicorn", "main:app", "--port", reports.port)
    reports.launch(programs / "forebay", "work", "tasks:worker")

    short, long = [
        (await reports.ask("POST", "/tenants/acme/reports", json={"first": "2027-01-01", "last": last}))["id"]
        for last in ("2027-01-03", "2999-01-01")
    ]

    done = await reports.until(f"/reports/{short}", lambda answer: answer["state"] == "delivered")
    assert done["report"] == {"days": 3, "revenue": "59.70"}
    await reports.until(f"/reports/{long}", lambda answer: answer["progress"] and answer["progress"][0] > 0)
    assert (await reports.ask("DELETE", f"/reports/{long}"))["cancelled"]
    assert await site.settled() == {"delivered": 1, "cancelled": 1}
    assert await reports.ask("GET", "/reports/7") == {"http": 404}

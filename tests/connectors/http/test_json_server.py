"""Find, then update or create, against json-server: a REST server that knows nothing of Forebay."""

import asyncio
import json
import shutil
import socket

import pytest

from forebay.local.process import Process, run
from scripts.servers import free_port
from tests.connectors.vendors import form
from tests.harness.waiting import eventually

pytestmark = pytest.mark.system

KNOWN = {"id": 1, "email": "p0+news@example.com", "name": "Before", "plan": "none", "owner": "sales"}


@pytest.fixture
async def server(stack, tmp_path):
    """Its address. It does not keep e-mail addresses unique, and takes 50 ms to answer."""
    assert shutil.which("npm"), "this test needs npm on PATH, to fetch json-server"
    flags = ("--silent", "--ignore-scripts", "--no-audit", "--no-package-lock")
    await asyncio.to_thread(run, ["npm", "install", *flags, "--prefix", tmp_path, "json-server@0.17.4"])
    (tmp_path / "db.json").write_text(json.dumps({"people": [KNOWN], "notes": []}))
    port, program = free_port(), tmp_path / "node_modules/.bin/json-server"
    command = [program, "db.json", "--host", "127.0.0.1", "--port", str(port), "--delay", "50"]
    process = Process("json-server", command, cwd=tmp_path, log=tmp_path / "json-server.log")
    stack.callback(process.kill)
    await asyncio.to_thread(process.wait_until, lambda: is_listening(port))
    return f"http://127.0.0.1:{port}"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def tables(url):
    return f"""
        {form("person", "note")}
        [integrations.crm]
        type = "http"
        base_url = "{url}"

        [destinations.person]
        integration = "crm"
        path = "/people"
        body = {{ email = "{{{{ email | lower }}}}", name = "{{{{ data.name }}}}", plan = "{{{{ data.plan }}}}" }}
        find = {{ path = "/people?email={{{{ email | lower }}}}", id = "reply.json[0].id" }}
        update = {{ method = "PATCH", path = "/people/{{{{ found }}}}" }}
        settle = "3s"

        [destinations.note]
        integration = "crm"
        after = "person"
        path = "/notes"
        body = {{ personId = "{{{{ results.person.id | int }}}}", submission = "{{{{ id }}}}" }}
        find = {{ path = "/notes?submission={{{{ id }}}}", id = "reply.json[0].id" }}
        settle = "3s"
    """


async def listed(site, url):
    async with site.http.get(url) as reply:
        return await reply.json()


@pytest.mark.parametrize(("count", "kill"), [(2, False), (100, True)])
async def test_three_posts_from_each_person_make_one_record_and_three_notes(site, server, count, kill):
    for _ in range(2):
        await site.start(tables(server))
    emails, posted = [f"p{n}+news@example.com" for n in range(count)], {}

    async def visit(email):
        for post in ({"plan": "trial", "name": '"Ana" & =1+1'}, {"plan": "basic", "name": ""}, {"plan": "paid"}):
            posted[await site.post(post | {"email": email.title() if "name" in post else email})] = email

    async def is_half_way():
        return len(await listed(site, f"{server}/people")) > count / 2

    await asyncio.gather(*map(visit, emails))
    if kill:
        await eventually(is_half_way)
        owner = await site.owner("crm")
        assert len(await listed(site, f"{server}/notes")) < 3 * count
        owner.process.kill()

    assert await site.settled(timeout=150) == {"delivered": 6 * count}
    people, notes = await listed(site, f"{server}/people"), await listed(site, f"{server}/notes")
    assert sorted(person["email"] for person in people) == sorted(emails)
    assert {(person["name"], person["plan"]) for person in people} == {('"Ana" & =1+1', "paid")}
    assert people[0]["owner"] == "sales"
    ids = {person["email"]: person["id"] for person in people}
    assert sorted((note["submission"], note["personId"]) for note in notes) == sorted(
        (submission, ids[email]) for submission, email in posted.items()
    )

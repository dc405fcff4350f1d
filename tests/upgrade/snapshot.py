"""The store and queues that each release leaves after `Scenario.fill`, kept as files in `released/`.

After a change to `fill`, record them again, as with `python -m tests.upgrade.snapshot 015`.
"""

import asyncio
import getpass
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack
from datetime import timedelta
from pathlib import Path

import asyncpg

from forebay.local.binaries import find_postgres
from scripts.servers import Postgres, RabbitMQ
from tests.harness.site import Site
from tests.upgrade.release import RELEASES
from tests.upgrade.scenario import Scenario

STORE, QUEUES, NOTES = FILES = "store.sql", "queues.json", "notes.json"
NAME = "released_site"  # stands for the schema and the queue prefix
_STOPPED_FOR_S = 10  # long enough for a killed instance's leases to have ended

# Comments, psql commands and session settings, which differ between versions of PostgreSQL.
_NOT_PORTABLE = re.compile(r"^(--.*|\\.*|SET .*|SELECT pg_catalog\.set_config.*|)\n", re.MULTILINE)

_TIME_COLUMNS = """
    select table_name, column_name from information_schema.columns join information_schema.tables
        using (table_schema, table_name)
    where table_schema = $1 and table_type = 'BASE TABLE' and data_type = 'timestamp with time zone'
"""


async def restore(site, released):
    """Load the snapshot as if the release had stopped a moment ago, and return the scenario's notes."""
    store, queues, notes = ((released.files / name).read_text("utf-8").replace(NAME, site.name) for name in FILES)
    notes = json.loads(notes)
    age_s = time.time() - notes["recorded_at"] - _STOPPED_FOR_S
    await _restore_store(site, store, age_s, notes.get("keep_time_of_receipt", []))
    await _restore_queues(site, json.loads(queues), age_s)
    return notes


async def _restore_store(site, sql, age_s, unshifted_ids):
    connection = await asyncpg.connect(site.postgres.url)
    try:
        await connection.execute(sql)
        for table, column in await connection.fetch(_TIME_COLUMNS, site.name):
            shift = f'update {site.name}."{table}" set "{column}" = "{column}" + $1 where "{column}" > \'epoch\''
            await connection.execute(shift, timedelta(seconds=age_s))
        unshift = f"update {site.name}.submission set received_at = received_at - $1::interval where id = any ($2)"
        await connection.execute(unshift, timedelta(seconds=age_s), unshifted_ids)
    finally:
        await connection.close()


async def _restore_queues(site, queues, age_s):
    await site.management.request("POST", "definitions/%2F", queues["definitions"])
    for message in queues["messages"]:
        if message["payload_encoding"] == "string" and "queued_at" in (body := json.loads(message["payload"])):
            message["payload"] = json.dumps(body | {"queued_at": body["queued_at"] + age_s})
        path = f"exchanges/%2F/{message['exchange'] or 'amq.default'}/publish"
        assert await site.management.request("POST", path, message) == {"routed": True}


def _dump_store(site):
    options = ["--schema", site.name, "--inserts", "--no-owner", "--dbname", site.postgres.url]
    sql = subprocess.check_output([find_postgres() / "pg_dump", *options], encoding="utf-8")
    return _NOT_PORTABLE.sub("", sql)


async def _dump_queues(site):
    definitions = await site.management.request("GET", "definitions/%2F")
    fields = ("exchange", "routing_key", "properties", "payload", "payload_encoding")
    messages = [message for queue in await site.management.queues() for message in await site.management.look(queue)]
    for message in messages:
        message["properties"].pop("headers", None)  # the broker's own record of returns and expiries
    return {
        "definitions": {kind: definitions[kind] for kind in ("queues", "exchanges", "bindings")},
        "messages": [{field: message[field] for field in fields} for message in messages],
    }


async def record(folder, released):
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(Postgres(folder / "postgres"))
        rabbitmq = stack.enter_context(RabbitMQ(folder / "rabbitmq"))
        site = await stack.enter_async_context(Site(folder, postgres, rabbitmq))
        notes = await (await Scenario.start(stack, released)).fill(site, released.extract(folder))
        texts = {
            NOTES: json.dumps(notes | {"recorded_at": time.time()}, indent=1) + "\n",
            STORE: _dump_store(site),
            QUEUES: json.dumps(await _dump_queues(site), indent=1) + "\n",
        }
        actor = f"{getpass.getuser()} on {socket.gethostname()}"
        for name, text in texts.items():
            (released.files / name).write_text(text.replace(site.name, NAME).replace(actor, "user on host"), "utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(record(Path(scratch), {each.schema: each for each in RELEASES}[sys.argv[1]]))

"""Ways in which PostgreSQL stops taking posts. Each lasts for an `async with` block."""

import asyncio
import os
import secrets
import subprocess
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import asyncpg


@asynccontextmanager
async def stopped(site, mode="fast"):
    await asyncio.to_thread(site.postgres.stop, mode)
    try:
        yield
    finally:
        await asyncio.to_thread(site.postgres.start)


@asynccontextmanager
async def read_only(site):
    connection = await asyncpg.connect(site.postgres.url)
    try:
        await connection.execute("alter system set default_transaction_read_only = on")
        await connection.execute("select pg_reload_conf()")
        yield
    finally:
        await connection.execute("alter system reset default_transaction_read_only")
        await connection.execute("select pg_reload_conf()")
        await connection.close()


@asynccontextmanager
async def locked(site, table="submission", mode="access exclusive"):
    connection = await asyncpg.connect(site.postgres.url)
    try:
        await connection.execute(f"begin; lock table {site.name}.{table} in {mode} mode")
        yield
    finally:
        await connection.close()


@asynccontextmanager
async def connected(site):
    connection = await asyncpg.connect(site.postgres.url, server_settings={"search_path": site.name})
    try:
        yield connection
    finally:
        await connection.close()


@asynccontextmanager
async def _planted(site, body, triggers):
    """Triggers that run `body`. Each of `triggers` is the text from `create` to `execute`."""
    name = f"planted_{secrets.token_hex(4)}"
    async with connected(site) as connection:

        async def define(body):
            function = f"{name}() returns trigger language plpgsql as $$begin {body}; return new; end$$"
            await connection.execute(f"create or replace function {function}")

        await define("null")
        for each in triggers:
            await connection.execute(f"create {each.format(name=name)} execute function {name}()")
        await define(body)
        try:
            yield
        finally:
            await define("null")  # dropping the triggers would need a lock on their tables


def disk_full(site):
    """A new post's row finds no room. Rows that already exist can still be updated, as on a real full disk."""
    trigger = "trigger {name} before insert on submission for each row"
    return _planted(site, "raise disk_full using message = 'No space left on device'", [trigger])


@asynccontextmanager
async def on_a_small_disk(site):
    """Moves the site's tables to a small file system, which needs root. Gives a function that fills it or frees it."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder], check=True)

        def set_full(is_full):
            with suppress(OSError):
                Path(folder, "ballast").write_bytes(bytes(is_full * (16 << 20)))

        try:
            async with connected(site) as connection:
                os.chown(folder, os.stat(await connection.fetchval("show data_directory")).st_uid, -1)
                await connection.execute(f"create tablespace {site.name} location '{folder}'")
                relations = (
                    "select relname from pg_class where relnamespace = $1::text::regnamespace and relkind in ('r', 'i')"
                )
                for (name,) in await connection.fetch(relations, site.name):
                    await connection.execute(f'alter table "{name}" set tablespace {site.name}')
                try:
                    yield set_full
                finally:
                    set_full(False)
                    for instance in site.instances:
                        instance.process.kill()
                    await connection.execute(f"drop schema {site.name} cascade")
                    await connection.execute(f"drop tablespace {site.name}")
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def damaged_row(site, table, when, event="update"):
    """Writing a row of which `when` is true fails, as it does if the row's page or index entry is damaged."""
    return _planted(
        site, "raise data_corrupted", [f"trigger {{name}} before {event} on {table} for each row when ({when})"]
    )


@asynccontextmanager
async def slow_commits(site, seconds):
    """Every transaction that changes a row takes this long to commit, as behind a distant synchronous standby."""
    sleep_once = f"""
        if current_setting('planted.slept', true) is distinct from 'yes' then
            perform set_config('planted.slept', 'yes', true), pg_sleep({seconds});
        end if
    """
    async with connected(site) as connection:
        tables = await connection.fetch("select tablename from pg_tables where schemaname = $1", site.name)
    trigger = "constraint trigger {{name}} after insert or update or delete on {} initially deferred for each row"
    # The health check undoes its row, so a trigger that waits for the commit would not see it.
    trial = "trigger {name}_trial before insert on submission for each row when (new.form = '')"
    async with _planted(site, sleep_once, [*(trigger.format(t) for (t,) in tables), trial]):
        yield


@asynccontextmanager
async def standby_lost(site):
    """Commits wait for a synchronous standby that is not there."""
    async with connected(site) as connection:
        await connection.execute("alter system set synchronous_standby_names = 'absent'")
        await connection.execute("select pg_reload_conf()")
        try:
            yield
        finally:
            await connection.execute("alter system reset synchronous_standby_names")
            await connection.execute("select pg_reload_conf()")


@asynccontextmanager
async def slow(site):
    """Statements take effect at once, and their replies come late. The site must have a `proxy`."""
    site.proxy.reply_delay_s = 3
    try:
        yield
    finally:
        site.proxy.reply_delay_s = 0

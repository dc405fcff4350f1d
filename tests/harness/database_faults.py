"""Ways in which PostgreSQL stops taking posts. Each lasts for an `async with` block."""

import asyncio
from contextlib import asynccontextmanager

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
async def slow(site):
    """Statements take effect at once, and their replies come late. The site must have a `proxy`."""
    site.proxy.reply_delay_s = 3
    try:
        yield
    finally:
        site.proxy.reply_delay_s = 0

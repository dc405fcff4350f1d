"""Typed tasks that no table in the configuration mentions."""

import asyncio

from forebay import Worker, current_job

worker = Worker()


@worker.task(idempotent=True, backoff=0.2, max_backoff=1)
async def double(number: int, endless: bool = False) -> int:
    current_job().progress(0)
    await asyncio.sleep(600 if endless else 0.2)
    return 2 * number

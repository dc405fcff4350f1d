"""Running a command against the ledger."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import uvloop

from forebay.config.load import load
from forebay.config.settings import Config
from forebay.ledger import Ledger, open_ledger

T = TypeVar("T")


def with_ledger(config_path: Path, job: Callable[[Config, Ledger], Awaitable[T]]) -> T:
    config = load(config_path)

    async def run() -> T:
        async with open_ledger(config) as ledger:
            return await job(config, ledger)

    return uvloop.run(run())

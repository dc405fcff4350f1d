"""The chores that delete: retention, and erasures that had to wait for a call."""

import asyncio
import time
from collections.abc import Coroutine
from typing import Any

import structlog

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.erasure import Erasure
from forebay.ledger.retention import Purge
from forebay.operations.chores import on_one_instance

log = structlog.get_logger()

_PURGE_EVERY_S = 3600
_PURGE_REST = 3  # times as long as a step took, so that live work has the database most of the time
_ERASE_EVERY_S = 5


def purging_chores(config: Config, ledger: Ledger) -> list[Coroutine[Any, Any, None]]:
    async def purge() -> None:
        purged, began = 0, time.monotonic()
        async for number in Purge(ledger.shared, config.retention).steps():
            purged += number
            await asyncio.sleep(_PURGE_REST * (time.monotonic() - began))
            began = time.monotonic()
        if purged:
            log.info("old submissions deleted", count=purged)

    async def finish_erasures() -> None:
        erasure = Erasure(ledger.shared)
        for person in await erasure.unfinished():
            await erasure.advance(person)

    return [
        on_one_instance(ledger, "retention", purge, min(_PURGE_EVERY_S, max(config.retention.ended / 4, 0.5))),
        on_one_instance(ledger, "erasures", finish_erasures, _ERASE_EVERY_S),
    ]

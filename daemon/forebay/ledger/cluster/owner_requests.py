"""Reads that a command asks of an integration's owner, and their answers."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any

import orjson

from forebay.ledger import Ledger
from forebay.model.ids import new_id

_LOOK_PATIENCE_S = 2  # an owner that is handing over waits for its last look
_LOOK_FRESH_S = 0.2

_ASK = """
    with abandoned as (delete from errand where wanted_at < now() - interval '1 hour')
    insert into errand (id, integration, request) values ($1, $2, $3)
"""
_AWAIT = "update errand set wanted_at = now() where id = $1 returning answer"
_OPEN = "errand where answer is null and wanted_at > now() - interval '10 seconds'"
_ASKED_OF = f"select distinct integration from {_OPEN}"
_NEXT = f"select id::text, request from {_OPEN} and integration = $1 order by id limit 1"


class OwnerRequests:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._keys = ledger.keys
        self._asked_of: set[str] = set()
        self._looked_at = -math.inf

    async def ask(self, integration: str, request: dict[str, Any]) -> str:
        request_id = new_id()
        await self._database.fetch(_ASK, request_id, integration, self._seal(request_id, request))
        return request_id

    async def collect(self, request_id: str) -> dict[str, Any] | None:
        """The answer, if it has come. A request that nobody comes to collect is not run."""
        if (answer := await self._database.value(_AWAIT, request_id)) is None:
            return None
        await self._database.fetch("delete from errand where id = $1", request_id)
        return self._open(request_id, answer)

    async def next_for(self, integration: str) -> tuple[str, dict[str, Any]] | None:
        """One look serves every integration that this instance owns."""
        is_stale = time.monotonic() - self._looked_at > _LOOK_FRESH_S
        if not is_stale and integration not in self._asked_of:
            return None
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOOK_PATIENCE_S):
                if is_stale:
                    self._looked_at = time.monotonic()
                    self._asked_of = {row[0] for row in await self._database.fetch(_ASKED_OF)}
                if integration in self._asked_of:
                    for request_id, request in await self._database.fetch(_NEXT, integration):
                        return request_id, self._open(request_id, request)
        return None

    async def answer(self, request_id: str, answer: dict[str, Any]) -> None:
        sealed = self._seal(request_id, answer)
        await self._database.fetch("update errand set answer = $2 where id = $1", request_id, sealed)

    def _seal(self, request_id: str, content: dict[str, Any]) -> bytes:
        return self._keys.seal(orjson.dumps(content), request_id)

    def _open(self, request_id: str, sealed: bytes) -> dict[str, Any]:
        content: dict[str, Any] = orjson.loads(self._keys.unseal(sealed, request_id))
        return content

"""The results of deliveries, and the requests and replies of failed attempts. Both are stored encrypted."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from forebay.ledger import Ledger
from forebay.ledger.db.encryption import Keys
from forebay.ledger.db.group_commit import GroupCommit
from forebay.model import exact_json
from forebay.model.errors import LedgerFault
from forebay.model.outcomes import Done
from forebay.model.states import State

_RESULT_AT = """
    select d.key::text, d.state::text, d.remote_id, d.result, case when d.result is null then (
        select outcome = 'resolved' from attempt where key = d.key and outcome in ('done', 'resolved')
        order by at desc limit 1
    ) end is true
    from unnest($1::uuid[], $2::text[]) with ordinality as q (id, destination, position)
        left join lateral (
            select * from delivery where submission_id = q.id and destination = q.destination limit 1
        ) as d on true
    order by position
"""

_RESULTS = "select key::text, remote_id, result from delivery where submission_id = $1 and state = 'delivered'"

_EXCHANGES = """
    select key::text, at, outcome, exchange from attempt
    where key = any (array(select key from delivery where submission_id = $1)) and exchange is not null order by at
"""

# A manual change, whose claim is not positive, is no call.
_LAST_EXCHANGES = """
    select q.key::text, exchange from unnest($1::uuid[]) as q (key), lateral (
        select exchange from attempt where key = q.key and claim > 0 order by at desc limit 1
    ) as last
    where exchange is not null
"""


class Result(NamedTuple):
    state: State | None  # None if the submission has no such delivery
    values: dict[str, Any]  # the `id`, `url` and `json` that templates can read
    has_reply: bool  # if False, the `json` value is None because the reply was not stored
    is_by_hand: bool = False  # a person marked it as delivered, so there was no reply to take `id` and `url` from

    @property
    def unknown(self) -> list[str]:
        """The members of `values` that are None although the destination may have given a value."""
        lost = [name for name in ("id", "url") if self.is_by_hand and self.values[name] is None]
        return lost if self.has_reply else [*lost, "json"]


def seal_exchange(keys: Keys, key: str, exchange: Mapping[str, Any]) -> bytes:
    return keys.seal(orjson.dumps(exchange), f"an exchange of {key}")


def open_exchange(keys: Keys, key: str, sealed: bytes) -> dict[str, Any]:
    return dict(orjson.loads(keys.unseal(sealed, f"an exchange of {key}")))


def seal_result(keys: Keys, key: str, done: Done, keeps_reply: bool) -> bytes:
    result = {"url": done.url, "json": done.result, "has_reply": True} if keeps_reply else {"url": done.url}
    return keys.seal(exact_json.dumps(result), f"the result of {key}")


def open_result(keys: Keys, key: str, remote_id: bytes | None, result: bytes | None) -> tuple[dict[str, Any], bool]:
    """Decrypt a delivery's result. Returns the fields `values` and `has_reply` of `Result`."""
    stored = exact_json.loads(keys.unseal(result, f"the result of {key}")) if result else {}
    has_reply = stored.pop("has_reply", stored.get("json") is not None)
    blank = {"id": remote_id and keys.unseal(remote_id, key).decode(), "url": None, "json": None}
    return blank | stored, has_reply


class Replies:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._destinations = ledger.names.destinations
        self._keys = ledger.keys
        self._reads = GroupCommit(self._read_results)

    def result_at(self, submission_id: str, destination: str) -> asyncio.Future[Result]:
        return self._reads.submit((submission_id, self._destinations.stored(destination)))

    async def results(self, submission_id: str) -> dict[str, dict[str, Any]]:
        """The result of each of the submission's delivered deliveries, by delivery key."""
        return {row[0]: open_result(self._keys, *row)[0] for row in await self._database.fetch(_RESULTS, submission_id)}

    async def exchanges(self, submission_id: str) -> dict[tuple[str, datetime, str], dict[str, Any]]:
        """The request and reply of each failed attempt, by the delivery's key and the attempt's time and outcome."""
        return {
            (key, at, outcome): open_exchange(self._keys, key, sealed)
            for key, at, outcome, sealed in await self._database.fetch(_EXCHANGES, submission_id)
        }

    async def last_exchanges(self, keys: Sequence[str]) -> dict[str, dict[str, Any]]:
        """The request and reply of each delivery's latest call, if that failed and they can be read."""
        found = {}
        for key, sealed in await self._database.fetch(_LAST_EXCHANGES, keys):
            with suppress(LedgerFault):
                found[key] = orjson.loads(self._keys.unseal(sealed, f"an exchange of {key}"))
        return found

    async def _read_results(self, deliveries: list[tuple[str, str]]) -> list[Result]:
        rows = await self._database.fetch(_RESULT_AT, *zip(*deliveries, strict=True))
        return [
            Result(state and State(state), *open_result(self._keys, key, remote_id, result), is_by_hand)
            for key, state, remote_id, result, is_by_hand in rows
        ]

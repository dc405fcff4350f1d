"""Merge `doubts` and `records` in each contact's encrypted state into `writes` and `applied_by_search`."""

from contextlib import suppress
from typing import Any

import orjson

from forebay.config.settings import Config
from forebay.ledger.db.database import Connection
from forebay.ledger.db.encryption import Keys
from forebay.model.errors import LedgerFault

_PAGE = "select person, scope, sealed from memo where (person, scope) > ($1, $2) order by person, scope limit 2000"
_UPDATE = "update memo set sealed = $3 where person = $1 and scope = $2"


async def migrate(connection: Connection, keys: Keys, config: Config) -> None:
    after = (b"", "")
    while rows := await connection.fetch(_PAGE, *after):
        after, changed = (rows[-1]["person"], rows[-1]["scope"]), []
        for person, scope, sealed in rows:
            owner = f"a memo for {scope} ({person.hex()})"
            with suppress(LedgerFault):  # a damaged row must not stop the upgrade
                state = orjson.loads(keys.unseal(sealed, owner))
                if state.get("doubts") or state.get("records"):
                    changed.append((person, scope, keys.seal(orjson.dumps(_converted(state)), owner)))
        await connection.executemany(_UPDATE, changed)


def _converted(state: dict[str, Any]) -> dict[str, Any]:
    doubts, records = state.pop("doubts", {}), state.pop("records", {})
    writes = {name: {"delivery_key": None, "unclear_until": until} for name, until in doubts.items()}
    for search, record in records.items():
        if "created_at" in record:
            writes[f"create {search}"] = {"finished_at": record["created_at"], "remote_id": record.get("id")}
        if write := writes.get(f"create {search}"):
            write["delivery_key"] = record.get("creator")
    applied = {search: record.get("applied", {}) for search, record in records.items()}
    return state | {"writes": writes, "applied_by_search": applied}

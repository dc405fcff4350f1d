"""Encrypted storage for secrets that APIs issue and that must survive a restart, such as rotated refresh tokens."""

from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit

_PUT = """
    insert into stored_secret values ($1, $2) on conflict (name_hash) do update set sealed = excluded.sealed
"""


class StoredSecrets:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._keys = ledger.keys
        self._puts = GroupCommit(self._put_all)

    async def get(self, name: str) -> str | None:
        sealed = await self._database.value("select sealed from stored_secret where name_hash = $1", self._hash(name))
        return None if sealed is None else self._keys.unseal(sealed, "a stored secret").decode()

    async def put(self, name: str, secret: str) -> None:
        """Store a secret.

        Waits for as long as the database is unavailable, since the secret that it replaces may be revoked already.
        """
        await self._puts.submit((self._hash(name), self._keys.seal(secret.encode(), "a stored secret")))

    async def _put_all(self, rows: list[tuple[bytes, bytes]]) -> list[None]:
        for row in rows:
            await self._database.fetch(_PUT, *row)
        return [None] * len(rows)

    def _hash(self, name: str) -> bytes:
        return self._keys.hash("secret", name.encode())

"""What the ledger knows of its broker."""

from collections.abc import Mapping

from forebay.ledger import Ledger

_HAS_HELD = "select exists (select from broker_prefix where name in ($1, '*'))"

_NOTE_HELD = """
    with known as (delete from broker_prefix where name = '*')
    insert into broker_prefix values ($1) on conflict do nothing
"""


class Deployment:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._keys = ledger.keys

    @property
    def id(self) -> str:
        """It comes from the data keys, so it is the same after any upgrade, rotation or restore."""
        return self._keys.hash("deployment", b"").hex()[:16]

    async def has_held(self, prefix: str) -> bool:
        return bool(await self._database.value(_HAS_HELD, prefix))

    async def note_held(self, prefix: str) -> None:
        await self._database.fetch(_NOTE_HELD, prefix)

    async def report(self, instance: str, broker: Mapping[str, object]) -> None:
        await self._database.fetch("update instance set broker = $2 where id = $1 and broker <> $2", instance, broker)

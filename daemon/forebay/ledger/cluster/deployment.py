"""The deployment as a whole: its id, its broker prefixes, and which of its instances an upgrade must wait for."""

from collections.abc import Mapping, Sequence

from pydantic import SecretStr

from forebay.ledger import Ledger
from forebay.ledger.cluster.leases import LEASE_S
from forebay.ledger.db import schema
from forebay.ledger.db.encryption import unlock

# This query runs before any migration, so it must work on the schema of every release.
_RUNNING = f"select id from instance where seen_at > now() - interval '{LEASE_S} seconds' order by id"


class Deployment:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._keys = ledger.keys

    @property
    def id(self) -> str:
        """The deployment's id. It is derived from the data keys, so it survives upgrades, rotations and restores."""
        return self._keys.hash("deployment", b"").hex()[:16]

    async def older_instances(self, secrets: Sequence[SecretStr]) -> list[str] | None:
        """Return the ids of the instances running on an older schema, or None if the schema is new or up to date."""
        async with self._database.transaction(even_if_blocked=True) as connection:
            if len(await schema.missing_versions(connection)) in (0, len(schema.versions())):
                return None
            # Report a wrong secret_key now, while the older instances are still running.
            await unlock(connection, secrets, enrol=False)
            return [instance for (instance,) in await connection.fetch(_RUNNING)]

    async def has_held(self, prefix: str) -> bool:
        return bool(await self._database.value("select exists (select from broker_prefix where name = $1)", prefix))

    async def note_held(self, prefix: str) -> None:
        await self._database.fetch("insert into broker_prefix values ($1) on conflict do nothing", prefix)

    async def report(self, instance: str, broker: Mapping[str, object]) -> None:
        await self._database.fetch("update instance set broker = $2 where id = $1 and broker <> $2", instance, broker)

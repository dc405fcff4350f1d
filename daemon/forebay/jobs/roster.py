"""The stored list of each job's workers, from which a new owner learns which workers may still be running jobs."""

from forebay.ledger import Ledger

_INHERIT = "update worker set epoch = greatest(epoch, $2) where destination = $1 returning id"

# The lock on the lease guards against a change of owner: either the new owner sees this worker, or no row is added.
_ADD = """
    insert into worker select $1, $2, epoch from lease where integration = $4 and epoch = $3 for share
    on conflict (destination, id) do update set epoch = excluded.epoch
    returning true
"""

_REMOVE = "delete from worker where destination = $1 and id = $2 and epoch = $3"


class Roster:
    """The stored list of workers. A worker is added before it gets a job, and stays until its outcomes are recorded."""

    def __init__(self, ledger: Ledger, integration: str, epoch: int) -> None:
        self._database = ledger.shared
        self._stored = ledger.names.destinations.stored
        self._integration = ledger.names.integrations.stored(integration)
        self._epoch = epoch

    async def inherit(self, destination: str) -> list[str]:
        return [row[0] for row in await self._database.fetch(_INHERIT, self._stored(destination), self._epoch)]

    async def add(self, destination: str, worker: str) -> bool:
        """Add a worker to a job's list. Returns False if the integration now has another owner."""
        return bool(await self._database.value(_ADD, self._stored(destination), worker, self._epoch, self._integration))

    async def remove(self, destination: str, worker: str) -> None:
        await self._database.fetch(_REMOVE, self._stored(destination), worker, self._epoch)

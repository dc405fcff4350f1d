"""Runs a connector without the daemon or the database, as for a preview."""

from contextlib import aclosing
from typing import Any

from forebay.config.settings import Config
from forebay.connectors.base import Delivery
from forebay.connectors.registry import Connectors
from forebay.model.outcomes import Rejected, Withheld


class NoVault:
    """A secret store that refuses all access.

    Using a refresh token may rotate it, and without the database the new token could not be stored.
    """

    async def get(self, name: str) -> str | None:
        raise Withheld("a refresh token can be tried only after `forebay serve` has set up the database")

    async def put(self, name: str, secret: str) -> None:
        await self.get(name)


async def preview(config: Config, delivery: Delivery[Any]) -> dict[str, Any]:
    """Show what the delivery would send. Raises `NotDone` if the request cannot be built."""
    if delivery.submission.is_opt_out:
        return {"opt_out": delivery.submission.email}
    async with aclosing(Connectors(config, delivery.settings.integration, NoVault())) as connectors:
        try:
            return connectors.of(delivery.settings).preview(delivery)
        except Rejected:
            if not (needed := delivery.settings.results_read):
                raise
            return {"depends on the results of": sorted(needed)}

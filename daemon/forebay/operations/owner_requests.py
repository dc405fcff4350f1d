"""Sends one request to an integration's owner."""

from forebay.config.settings import Config
from forebay.dispatch.owner_requests import Json, owners_for_command
from forebay.ledger import Ledger


async def ask_owner(config: Config, ledger: Ledger, integration: str, request: Json) -> Json:
    async with owners_for_command(config, ledger, may_interrupt="tables" in request) as owners:
        return await owners.ask(integration, request)

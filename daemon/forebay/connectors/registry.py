"""The types of integration. The engine reaches a vendor's code only through here."""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.settings import Config

if TYPE_CHECKING:
    from forebay.connectors.base import Connector, Vault

# Each is a folder beside this file, whose `TYPE` says what it offers.
TYPES = (
    "http",
    "close",
    "hubspot",
    "salesforce",
    "mailchimp",
    "smtp",
    "slack",
    "worker",
    "facebook",
)


@dataclass(frozen=True)
class ConnectorType:
    integration: type[Integration]
    destination: type[Destination]
    # Named as "module:Class" and imported on use, so that a command which only reads settings starts quickly.
    connector: str


def type_named(name: str) -> ConnectorType:
    declared: ConnectorType = importlib.import_module(f"forebay.connectors.{name}").TYPE
    return declared


def connector_class(type_name: str) -> type["Connector[Any]"]:
    found: type[Connector[Any]] = pkgutil.resolve_name(type_named(type_name).connector)
    return found


class Connectors:
    """An integration's own connector, and those that its destinations of another type use."""

    def __init__(self, config: Config, integration: str, vault: "Vault") -> None:
        from forebay.connectors.net.transport import use_proxy  # slow to import

        use_proxy(config.server.outbound_proxy)
        settings, destinations = config.integrations[integration], config.destinations_of(integration)

        def connect(kind: str) -> "Connector[Any]":
            its_own = {name: each for name, each in destinations.items() if each.type == kind}
            return connector_class(kind)(settings, its_own, vault)

        self.own = connect(settings.type)
        self._by_type = {settings.type: self.own}
        for each in destinations.values():
            if each.type not in self._by_type:
                self._by_type[each.type] = (
                    connect(each.type)
                    if each.runs_remotely
                    else connector_class(each.type).on_account(settings, *self.own.account())
                )

    def of(self, destination: Destination) -> "Connector[Any]":
        return self._by_type[destination.type]

    async def aclose(self) -> None:
        await self.own.aclose()

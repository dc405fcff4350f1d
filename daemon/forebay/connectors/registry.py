"""The registry of integration types. The engine reaches a vendor's code only through this module."""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.settings import Config

if TYPE_CHECKING:
    from forebay.connectors.attempt import Vault
    from forebay.connectors.base import Connector

# Each type is a package with a `TYPE` that declares what it offers. All but `worker` are folders beside this file.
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
    # The connector class, as "module:Class". It is imported on use, so that commands that only read settings start
    # quickly.
    connector: str


def type_named(name: str) -> ConnectorType:
    declared: ConnectorType = importlib.import_module(
        "forebay.jobs" if name == "worker" else f"forebay.connectors.{name}"
    ).TYPE
    return declared


def connector_class(type_name: str) -> type["Connector[Any]"]:
    found: type[Connector[Any]] = pkgutil.resolve_name(type_named(type_name).connector)
    return found


class Connectors:
    """The connectors of one integration: one for the integration's type, and one for each other destination type."""

    def __init__(self, config: Config, integration: str, vault: "Vault") -> None:
        from forebay.connectors.net.transport import use_proxy  # imported here because it is slow to import

        use_proxy(config.server.outbound_proxy)
        settings, destinations = config.integrations[integration], config.destinations_of(integration)

        def connect(kind: str) -> "Connector[Any]":
            of_kind = {name: each for name, each in destinations.items() if each.type == kind}
            return connector_class(kind)(settings, of_kind, vault)

        self.own = connect(settings.type)
        self._by_type = {settings.type: self.own}
        self.independent = [self.own]  # the connectors that do not borrow another connector's account
        for kind in {each.type for each in destinations.values()} - {settings.type}:
            if kind in settings.other_types:
                self._by_type[kind] = connector_class(kind).on_account(settings, *self.own.account())
            else:
                self._by_type[kind] = connect(kind)
                self.independent.append(self._by_type[kind])

    def of(self, destination: Destination) -> "Connector[Any]":
        return self._by_type[destination.type]

    async def aclose(self) -> None:
        for connector in self.independent:
            await connector.aclose()

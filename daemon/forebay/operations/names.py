"""Checks the names that an operator types."""

from collections.abc import Collection

from forebay.config.section import suggest
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.reports.queries import Reports
from forebay.model.errors import ConfigError
from forebay.operations.status.report import known_destinations


def require_name(kind: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise ConfigError(f'there is no {kind} "{name}"; {suggest(name, known)}')


async def destinations_meant(config: Config, ledger: Ledger, name: str | None) -> list[str]:
    """The named destination, or all. This includes destinations that have been removed from the configuration."""
    known = known_destinations(config, await Reports(ledger).totals())
    if name is None:
        return known
    require_name("destination", name, known)
    return [name]


async def require_forms(config: Config, ledger: Ledger, names: Collection[str] | None) -> None:
    """Raise an error if a form's name is unknown. A misspelt filter would match nothing, and look like success."""
    if names:
        used = {name for name, counter in await Reports(ledger).totals() if counter == "received"}
        for name in names:
            require_name("form", name, used | config.forms.keys())

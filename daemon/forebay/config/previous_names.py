"""`previous_names`: what a form, an integration or a destination used to be called."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol, get_args

Group = Literal["forms", "integrations", "destinations"]
GROUPS = get_args(Group)


class Renamable(Protocol):
    @property
    def previous_names(self) -> tuple[str, ...]: ...


class Rename(NamedTuple):
    group: Group
    old: str
    new: str


def renames_in(config: object) -> list[Rename]:
    return [
        Rename(group, old, new)
        for group in GROUPS
        for new, table in getattr(config, group).items()
        for old in table.previous_names
    ]


def present_name(name: str, tables: Mapping[str, Renamable]) -> str:
    """Return the current name of the form, integration or destination that was called `name`, or else `name` itself."""
    if name in tables:
        return name
    return next((new for new, table in tables.items() if name in table.previous_names), name)


def check_previous_names(config: object) -> None:
    """Raise `ValueError` if a previous name is still in use, or is listed by two configuration sections.

    The data that was stored under a name must belong to exactly one form, integration or destination.
    """
    for group, old, new in renames_in(config):
        tables = getattr(config, group)
        if old in tables:
            raise ValueError(f'{group}.{new}.previous_names: "{old}" is still in use, as [{group}.{old}]')
        if (other := present_name(old, tables)) != new:
            raise ValueError(f'{group}.{new}.previous_names: "{old}" is a previous name of {other} too')

"""A proposed configuration, which `preview` compares with the one in use.

A proposal is a whole file, or only the tables that would change.
"""

from pathlib import Path
from typing import Any

from forebay.config.declared import with_declarations
from forebay.config.load import REFERENCE, load_offline, parse, read_file, validate
from forebay.config.settings import Config
from forebay.model.errors import ConfigError

# These tables decide what is sent, and none of their settings names a file.
_PROPOSABLE = ("forms", "destinations", "jobs", "texts")
_NAME = "the proposed configuration"


def from_file(current: Config, path: Path) -> Config:
    """Load a proposal for a command, which may read whatever its user may read."""
    tables = read_file(path)
    if _is_whole(tables):
        return with_declarations(load_offline(path), current.source.declared)
    return _validated(current, _added_to(current.source.tables, tables), str(path))


def from_text(current: Config, text: str) -> tuple[Config, list[str]]:
    """Load a proposal that a user sent to the daemon. Also returns the settings that were not taken from it.

    The user may not read the daemon's files and environment. So only the tables that decide what is sent are taken,
    and no `${…}` is filled in: a setting that holds such a reference keeps its current value.
    """
    tables, in_use, kept = parse(text, _NAME), current.source.tables, list[str]()
    proposed = {name: table for name, table in tables.items() if name in _PROPOSABLE}
    proposed = _without_references(proposed, in_use, "", kept)
    if _is_whole(tables):
        combined = {name: table for name, table in in_use.items() if name not in _PROPOSABLE} | proposed
    else:
        combined = _added_to(in_use, proposed)
    for name, job in combined.get("jobs", {}).items() if isinstance(combined.get("jobs"), dict) else ():
        if isinstance(job, dict) and job.get("ca_file") != in_use.get("jobs", {}).get(name, {}).get("ca_file"):
            raise ConfigError(f"jobs.{name}.ca_file: {_NAME} cannot name a file")
    return _validated(current, combined, _NAME), [*sorted(tables.keys() - set(_PROPOSABLE)), *kept]


def _is_whole(tables: dict[str, Any]) -> bool:
    return "security" in tables  # the one table that every configuration needs


def _added_to(current: dict[str, Any], tables: dict[str, Any]) -> dict[str, Any]:
    """Replace each table such as `[destinations.crm]`, and keep the other tables of its group."""
    groups = (name for name, table in tables.items() if isinstance(table, dict) and name in current)
    return current | tables | {name: current[name] | tables[name] for name in groups}


def _validated(current: Config, tables: dict[str, Any], name: str) -> Config:
    try:
        return with_declarations(validate(tables, current.source.path), current.source.declared)
    except ConfigError as error:
        raise ConfigError(str(error).replace(str(current.source.path), name, 1)) from None


def _without_references(proposed: Any, current: Any, setting: str, kept: list[str]) -> Any:
    if isinstance(proposed, dict):
        held = current if isinstance(current, dict) else {}
        return {
            name: _without_references(each, held.get(name), f"{setting}.{name}".lstrip("."), kept)
            for name, each in proposed.items()
        }
    if not _has_reference(proposed):
        return _unescaped(proposed)
    if current is None:
        raise ConfigError(f"{setting}: ${{…}} is filled in only by `forebay preview --with FILE`; write the value here")
    kept.append(setting)
    return current


def _has_reference(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_has_reference, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and any(not escaped for escaped, _ in REFERENCE.findall(value))


def _unescaped(value: Any) -> Any:
    match value:
        case list():
            return list(map(_unescaped, value))
        case dict():
            return {name: _unescaped(each) for name, each in value.items()}
        case str():
            return REFERENCE.sub(lambda escaped: escaped[0][1:], value)
    return value

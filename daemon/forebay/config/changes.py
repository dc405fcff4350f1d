"""Compares two configurations, to find what a reload must change."""

from operator import attrgetter
from pathlib import Path

from pydantic import BaseModel

from forebay.config.settings import Config

# These settings are used only at startup, for sockets, connections and encryption keys, so a change needs a restart.
_FIXED = {
    "server.listen": attrgetter("server.listen"),
    "server.admin_listen": attrgetter("server.admin_listen"),
    "server.outbound_proxy": attrgetter("server.outbound_proxy"),
    "database.url": attrgetter("database.url"),
    "database.schema": attrgetter("database.schema_name"),
    "database.ca_file": attrgetter("database.ca_file"),
    "broker.url": attrgetter("broker.url"),
    "broker.prefix": attrgetter("broker.prefix"),
    "broker.ca_file": attrgetter("broker.ca_file"),
    "security.secret_key": attrgetter("security.secret_key"),
}


def needing_a_restart(old: Config, new: Config) -> list[str]:
    return [name for name, read in _FIXED.items() if read(old) != read(new)]


def snapshot(setting: object) -> object:
    """Convert settings to plain data for comparison, including secrets and the contents of the files that they name."""
    match setting:
        case BaseModel():
            return {name: snapshot(getattr(setting, name)) for name in type(setting).model_fields}
        case dict():
            return [(key, snapshot(value)) for key, value in setting.items()]
        case list() | tuple():
            return list(map(snapshot, setting))
        case Path():
            return setting, _content_of(setting)
    return setting


def _content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None

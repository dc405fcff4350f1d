"""Loads and validates the configuration file. Each error names the setting and how to fix it."""

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from forebay.config.jobs import Source, as_written, expand_jobs
from forebay.config.settings import Config
from forebay.config.webhooks import expand_webhooks
from forebay.connectors.registry import TYPES, type_named
from forebay.local.addresses import Tables, data_folder, running_servers
from forebay.model.errors import ConfigError

REFERENCE = re.compile(r"\$(\$?)\{(file:[^}]+|[A-Za-z_][A-Za-z0-9_]*)\}")
_PLACEHOLDER_SERVERS: Tables = {"database": {"url": "postgresql://private"}, "broker": {"url": "amqp://private"}}

# Every value that this process has substituted for a `${…}`. Any of them may be a credential, so none is ever shown.
FILLED_IN: set[str] = set()


def load(path: Path) -> Config:
    return validate(read(path), path)


def load_offline(path: Path) -> Config:
    """Load the file for a command that makes no connections, so the private servers need not be running."""
    tables = read_file(path)
    return validate(tables if _names_a_server(tables) else _with_servers(tables, _PLACEHOLDER_SERVERS), path)


def check_for_local(path: Path) -> Config:
    """Load the file for `serve --local`.

    Refuses a file that names a server, since other commands would use that server instead of the private servers.
    """
    if _names_a_server(read_file(path)):
        raise ConfigError(f"--local runs its own servers; remove it, or remove database.url and broker.url from {path}")
    return load_offline(path)


def read(path: Path) -> dict[str, Any]:
    """Read the configuration file, with every `${…}` filled in.

    If the file names no database or broker, the URLs of the `serve --local` servers are added.
    """
    if _names_a_server(tables := read_file(path)):
        return tables
    if servers := running_servers(folder := data_folder(path)):
        return _with_servers(tables, servers)
    load_offline(path)  # Report any mistake in the file first.
    raise ConfigError(
        f"{path} has no database.url and broker.url, and no private servers are running in {folder}; "
        "set both, or start `forebay serve --local`"
    )


def _names_a_server(tables: dict[str, Any]) -> bool:
    """Whether the file sets a database or broker URL, or has a malformed section that validation must report."""
    return any(not isinstance(table := tables.get(name, {}), dict) or "url" in table for name in _PLACEHOLDER_SERVERS)


def _with_servers(tables: dict[str, Any], servers: Tables) -> dict[str, Any]:
    return tables | {name: settings | tables.get(name, {}) for name, settings in servers.items()}


def read_file(path: Path) -> dict[str, Any]:
    """Read a TOML file, with every `${…}` filled in."""
    try:
        tables = parse(path.read_text("utf-8-sig"), str(path))
    except FileNotFoundError:
        raise ConfigError(f"{path} does not exist; `forebay init` writes one") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    problems: list[str] = []
    filled: dict[str, Any] = _fill(tables, "", path.parent, problems)
    if problems:
        raise _invalid(path, problems)
    return filled


def parse(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        pasted = re.search("[\xa0\u200b\u2018\u2019\u201c\u201d]", text)
        hint = "; look for a curly quote or an invisible space, pasted from a web page" if pasted else ""
        raise ConfigError(f"{name}: {error}{hint}") from None


def validate(tables: dict[str, Any], path: Path) -> Config:
    context = {"folder": path.parent, "types": TYPES, "type_named": type_named}
    try:
        config = Config.model_validate(expand_webhooks(expand_jobs(tables)), context=context)
    except ValidationError as error:
        raise _invalid(path, [*dict.fromkeys(as_written(each, tables) for each in _problems(error))]) from None
    except ValueError as error:
        raise _invalid(path, [str(error)]) from None
    return config.made_from(Source(tables, path))


def _fill(value: Any, setting: str, folder: Path, problems: list[str]) -> Any:
    def resolve(match: re.Match[str]) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        try:
            if not name.startswith("file:"):
                return os.environ[name]
            file = Path(os.environ.get("CREDENTIALS_DIRECTORY", folder)) / name.removeprefix("file:")
            if not file.exists():
                file = folder / name.removeprefix("file:")
            return file.read_text("utf-8-sig").strip()
        except KeyError:
            problems.append(f"{setting}: the environment variable {name} is not set")
        except OSError as error:
            problems.append(f"{setting}: cannot read {file}: {error.strerror}")
        except UnicodeDecodeError:
            problems.append(f"{setting}: {file} is not UTF-8 text")
        return ""

    def fill(match: re.Match[str]) -> str:
        text = resolve(match)
        FILLED_IN.add(text)
        return text

    match value:
        case dict():
            return {k: _fill(v, f"{setting}.{k}".lstrip("."), folder, problems) for k, v in value.items()}
        case list():
            return [_fill(member, setting, folder, problems) for member in value]
        case str():
            return REFERENCE.sub(fill, value)
        case _:
            return value


def _problems(error: ValidationError) -> Iterator[str]:
    for detail in error.errors():
        parts = [str(part) for part in detail["loc"] if part != "[key]" and not isinstance(part, int)]
        message = "is required" if detail["type"] == "missing" else detail["msg"].removeprefix("Value error, ")
        for line in message.splitlines():
            yield f"{'.'.join(parts)}: {line}" if parts else line


def _invalid(path: Path, problems: list[str]) -> ConfigError:
    return ConfigError("\n  ".join([f"{path} is not valid:", *problems]))

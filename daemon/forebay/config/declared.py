"""Adds the jobs that applications declare in code to the configuration, as if the file had a table for each."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson

from forebay.config.jobs import is_integration_setting
from forebay.config.load import validate
from forebay.config.previous_names import GROUPS, present_name
from forebay.config.settings import Config
from forebay.model import exact_json
from forebay.model.errors import ConfigError

LARGEST_DECLARATION = 2000  # bytes; the settings are part of a primary key

# These settings reach beyond the job: into another integration's quota, another destination's data, or local files.
_ONLY_IN_THE_FILE = ("type", "integration", "previous_names", "after", "after_wait", "ca_file")
# If the file has one setting of such a pair, it overrides both.
_SAME_MEANING = ({"timeout", "job_timeout"}, {"idempotent", "when_unclear"})


class NameTaken(ConfigError):
    """The file uses the name for something other than a job."""


def canonical(settings: object) -> str:
    """The stored form of a job's settings, which is equal for equal settings. Raises `ConfigError`."""
    if not isinstance(settings, dict):
        raise ConfigError("the settings must be a JSON object")
    for key in settings.keys() & _ONLY_IN_THE_FILE:
        raise ConfigError(f"{key} can be set only in the configuration file")
    try:
        text = exact_json.dumps({key: each for key, each in settings.items() if each is not None}, sort_keys=True)
    except TypeError:
        raise ConfigError("the settings are nested too deeply, or hold half of a surrogate pair") from None
    if len(text) > LARGEST_DECLARATION:
        raise ConfigError(f"the settings are longer than {LARGEST_DECLARATION:,} bytes")
    return text.decode()


def with_declarations(config: Config, declared: Mapping[str, str]) -> Config:
    """Return the file's configuration plus the jobs in `declared`, which maps a job's name to its settings as JSON.

    A declaration that does not fit the file is left out, and listed in the result's `source.ignored`.
    """
    if declared == config.source.declared:
        return config
    ignored = _problems(config, dict(declared))
    complete = _validate(config, {name: each for name, each in declared.items() if name not in ignored})
    return complete.made_from(replace(config.source, declared=dict(declared), ignored=ignored))


def check_declaration(config: Config, name: str, settings: str) -> None:
    """Raise `ConfigError` if a declaration does not fit the file."""
    _validate(config, {name: settings})


def _problems(config: Config, declared: dict[str, str]) -> dict[str, str]:
    """Find the declarations that are not valid, by halving, since each try validates the whole configuration."""
    try:
        if declared:
            _validate(config, declared)
    except ConfigError as error:
        if len(declared) == 1:
            return dict.fromkeys(declared, str(error))
        pairs, middle = list(declared.items()), len(declared) // 2
        return _problems(config, dict(pairs[:middle])) | _problems(config, dict(pairs[middle:]))
    return {}


def _validate(config: Config, declared: Mapping[str, str]) -> Config:
    tables = config.source.tables
    jobs = dict(tables.get("jobs", {}))
    for name in sorted(declared):
        if name not in jobs:
            _require_free(config, name)
        jobs[name] = _overridden(orjson.loads(declared[name]), jobs.get(name, {}))
    try:
        return validate(tables | {"jobs": jobs}, config.source.path)
    except ConfigError as error:  # the first line names the file, which is not at fault
        raise ConfigError("; ".join(line.strip() for line in str(error).splitlines()[1:])) from None


def _require_free(config: Config, name: str) -> None:
    for group in GROUPS:
        sections = getattr(config, group)
        holder = present_name(name, sections)
        if holder in sections and (holder != name or name not in config.source.only_in_code):
            raise NameTaken(f'the configuration file uses the name "{name}" in [{group}.{holder}]')


def _overridden(in_code: dict[str, Any], in_file: dict[str, Any]) -> dict[str, Any]:
    replaced = {key for pair in _SAME_MEANING if pair & in_file.keys() for key in pair}
    if "integration" in in_file:  # the job shares that integration's quota
        replaced |= set(filter(is_integration_setting, in_code))
    return {key: each for key, each in in_code.items() if key not in replaced} | in_file

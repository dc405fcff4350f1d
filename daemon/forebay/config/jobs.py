"""Expands `[jobs.NAME]` into a destination that workers run, its integration and a private form, all called NAME."""

import difflib
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.previous_names import GROUPS

_TYPE = "worker"
# These settings stay with the job's destination, although integrations have settings with the same names.
_DESTINATION_SETTINGS = {"timeout", "job_timeout", "visibility", "type", "previous_names"}


@dataclass(frozen=True)
class Source:
    """What a configuration was made from, so that declared jobs can be added without reading the file again."""

    tables: dict[str, Any] = field(repr=False)  # the file's tables, with every `${…}` filled in
    path: Path
    declared: dict[str, str] = field(default_factory=dict)  # job name -> its settings in code, as JSON
    ignored: dict[str, str] = field(default_factory=dict)  # job name -> why its declaration does not fit the file

    @property
    def only_in_code(self) -> set[str]:
        return set(self.declared).difference(self.ignored, self.tables.get("jobs", ()))


def expand_jobs(tables: dict[str, Any]) -> dict[str, Any]:
    """Return the configuration with each `[jobs.NAME]` expanded. Raises `ValueError` if a job is malformed."""
    jobs = tables.get("jobs", {})
    if not isinstance(jobs, dict) or not all(isinstance(job, dict) for job in jobs.values()):
        raise ValueError("jobs: each needs a table with its name, as in [jobs.example]")
    if not jobs or not all(isinstance(tables.get(group, {}), dict) for group in GROUPS):
        return tables | {"jobs": []}
    forms, integrations, destinations = (dict(tables.get(group, {})) for group in GROUPS)
    for name, job in jobs.items():
        quota = {key: job[key] for key in job if is_integration_setting(key)}
        own = {key: job[key] for key in job if key not in quota}
        if "job_timeout" in own:  # a job counts as one call, so `job_timeout` and `timeout` mean the same
            own.setdefault("timeout", own.pop("job_timeout"))
        if name in destinations or (name in integrations and "integration" not in job):
            raise ValueError(f"jobs.{name}: a destination or an integration has the same name")
        if "integration" not in job:
            integrations[name] = quota | {"type": _TYPE} | _previous_names(job, tables.get("integrations", {}))
        elif quota:
            raise ValueError(f"jobs.{name}.{min(quota)}: it shares an integration's quota, so set this there")
        destinations[name] = {"integration": name} | own | {"type": _TYPE}
        # A job with `after` cannot run by itself, so it gets no form.
        if not job.get("after") and isinstance(form := forms.get(name, {}), dict):
            implied = {"destinations": [name], "public": False} | _previous_names(job, tables.get("forms", {}))
            has_visitors = form.get("public") or "webhook" in form
            forms[name] = implied | {"verbatim": not has_visitors} | form
    return tables | {"jobs": list(jobs), "forms": forms, "integrations": integrations, "destinations": destinations}


def _previous_names(job: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """The job's previous names, except any that is still the name of a configuration section in `others`."""
    names = job.get("previous_names", [])
    return {"previous_names": [n for n in (names if isinstance(names, list) else [names]) if str(n) not in others]}


@lru_cache(maxsize=256)
def is_integration_setting(key: str) -> bool:
    """Whether a job's setting belongs to its integration, as opposed to its destination.

    The match is loose, so that a misspelt setting reaches the section whose error can suggest the right spelling.
    """
    meant = difflib.get_close_matches(key, [*Integration.model_fields, *Destination.model_fields], n=1)
    return bool(meant) and meant[0] in Integration.model_fields.keys() - _DESTINATION_SETTINGS


def as_written(problem: str, tables: dict[str, Any]) -> str:
    """Rewrite an error about an expanded section so that it names the `[jobs.NAME]` section that the user wrote."""
    named = re.match(r"(forms|integrations|destinations)\.(.+?)(?=[.:])", problem)
    if named and named[2] in tables.get("jobs", ()) and named[2] not in tables.get(named[1], ()):
        return "jobs" + problem.removeprefix(named[1])
    return problem

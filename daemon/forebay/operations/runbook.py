"""The settings in effect, defaults included, for whoever is on call. No secret is included."""

import itertools
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SecretStr
from yarl import URL

from forebay.broker.topology import LADDER_S
from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.settings import Config
from forebay.config.units import format_duration, format_size

Runbook = dict[str, dict[str, str]]


def runbook(config: Config, path: Path) -> Runbook:
    written = tomllib.loads(path.read_text("utf-8-sig"))
    return {
        "endpoints": _endpoints(config),
        "credentials": dict(_credentials(config, written, "")),
        "limits": _limits(config),
        **{f"integrations.{name}": _integration(config, name, each) for name, each in config.integrations.items()},
        **{
            f"destinations.{name}": _destination(each) | _scheduling(config, each)
            for name, each in config.destinations.items()
        },
        "lifetimes": _lifetimes(config),
        "alerts": _alerts(config),
    }


def _endpoints(config: Config) -> dict[str, str]:
    server = config.server
    public = (server.public_url or f"http://{server.listen}").rstrip("/")
    endpoints = {
        "forms and API": str(server.listen),
        "console, metrics and health": str(server.admin_listen),
        "database": f"{_host(config.database.url)}, schema {config.database.schema_name}",
        "broker": f"{', '.join(map(_host, config.broker.url))}, prefix {config.broker.prefix}",
    }
    for name, form in config.forms.items():
        route = f"/f/{name}" if form.public else f"/v1/forms/{name}/batches"
        route = f"/f/{name}/webhook" if form.webhook else route
        endpoints[f"form {name}"] = f"{public}{route} -> {', '.join(form.destinations)}"
    return endpoints


def _host(url: SecretStr) -> str:
    """Return only a URL's scheme, host and port, because any other part may be a secret."""
    try:
        return str(URL(url.get_secret_value()).origin())
    except ValueError:  # a PostgreSQL URL may name a socket, or several hosts
        return "as configured"


def _credentials(value: Any, written: Any, setting: str) -> Iterator[tuple[str, str]]:
    """Yields each secret's setting and source. `written` is the same part of the file, with its `${...}` unexpanded."""
    if isinstance(value, tuple) and value and isinstance(value[0], SecretStr):
        value = value[0]
    if isinstance(value, BaseModel):
        value = {field.alias or name: getattr(value, name) for name, field in type(value).model_fields.items()}
    if isinstance(value, SecretStr):
        texts = written if isinstance(written, list) else [written]
        yield setting, ", ".join(dict.fromkeys(source for text in texts for source in _sources(str(text))))
    elif isinstance(value, dict) and isinstance(written, dict):
        for key, member in written.items():
            yield from _credentials(value.get(key, value.get(key.lower())), member, f"{setting}.{key}".lstrip("."))


def _sources(text: str) -> list[str]:
    references = re.findall(r"(?<!\$)\$\{(file:)?([^}]+)\}", text)
    return [f"{'file' if is_file else 'environment'} {name}" for is_file, name in references] or ["this file"]


def _limits(config: Config) -> dict[str, str]:
    def formatted(name: str, value: float) -> str:
        if name.endswith("size"):
            return format_size(int(value))
        return format_duration(value) if type(config.limits).model_fields[name].annotation is float else f"{value:,}"

    return {name: formatted(name, value) for name, value in config.limits} | {
        "retry budget": str(config.retries.budget)
    }


def _integration(config: Config, name: str, settings: Integration) -> dict[str, str]:
    timeouts = map(format_duration, (settings.timeout, settings.job_timeout_s, settings.visibility_s))
    lines = {
        "type": settings.type,
        "endpoint": settings.endpoint,
        "rate": ", ".join(map(str, settings.rate)) or "none set; follows the API's 429s",
        "workers": f"{settings.fewest_slots} to {settings.concurrency}",
        "timeouts": "{} a call, {} an attempt, {} a claim".format(*timeouts),
        "owner": config.alerts.owners.of("integration", name),
    }
    if {each.runs_remotely for each in config.destinations_of(name).values()} == {True}:
        lines["timeouts"] = "each job has its own"
    return lines


def _destination(settings: Destination) -> dict[str, str]:
    doublings = (settings.backoff * 2**n for n in range(settings.max_attempts - 1))
    steps = list(itertools.takewhile(lambda wait_s: wait_s < settings.max_backoff, doublings))
    if len(steps) < settings.max_attempts - 1:
        steps.append(settings.max_backoff)
    checked = f"check, trusting 'not found' after {format_duration(settings.settle)}"
    return {
        "integration": settings.integration,
        "backoff": f"{', '.join(map(format_duration, steps))}; each cut by up to half" if steps else "no retries",
        "dead after": f"{settings.max_attempts} attempts or {format_duration(settings.max_age)}",
        "when unclear": checked if settings.can_verify else settings.when_unclear,
        "late after": format_duration(settings.target),
    }


def _scheduling(config: Config, settings: Destination) -> dict[str, str]:
    """Describe the scheduling settings that a destination uses. Settings that are not in use are omitted."""
    at_most = f", for at most {format_duration(settings.after_wait)}" if settings.after_wait else ""
    lines = {
        "after": settings.after and ", ".join(settings.after) + at_most,
        "order by": settings.order_by,
        "partition by": settings.partition_by,
        "partition rate": settings.partition_rate,
        "partition concurrency": settings.partition_concurrency,
        "delay": settings.delay and format_duration(settings.delay),
        "hours": settings.hours and f"{settings.hours.text}, in {config.server.time_zone}",
    }
    return {name: str(value) for name, value in lines.items() if value}


def _lifetimes(config: Config) -> dict[str, str]:
    kept = config.retention
    undelivered = f"{format_duration(kept.dead)}, with an alert {format_duration(kept.warning)} before"
    if kept.waits_for_alert and not config.alerts.channels:
        undelivered = "for ever, until [alerts] has a channel or retention.dead is set"
    return {
        "delay queues": ", ".join(map(format_duration, LADDER_S)),
        "ended submissions": format_duration(kept.ended),
        "dead or quarantined": undelivered,
        "audit log": format_duration(kept.audit),
    }


def _alerts(config: Config) -> dict[str, str]:
    alerts, window = config.alerts, format_duration(config.alerts.window)
    return {
        "sent to": ", ".join(alerts.channels) or "nobody; they show only in the log, the console and status",
        "fire and clear after": format_duration(alerts.hold),
        "dead letters": f"any in the last {window}",
        "quarantine": f"{alerts.quarantine_growth:,} in the last {window}",
        "on call": alerts.owners.on_call,
        "integration owner": alerts.owners.of("integration"),
        "privacy owner": alerts.owners.of("privacy"),
    }

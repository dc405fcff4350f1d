"""The drill's configuration.

Only limits are copied from the user's configuration, so the drill's configuration contains no real API address or
credential.
"""

import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from forebay.config.section import Section
from forebay.config.settings import Config
from forebay.config.units import Rate
from forebay.rehearsal.drill.stand_ins import StandIn

# The PostgreSQL and RabbitMQ URLs go in environment variables, so that their passwords are never written to a file.
DATABASE_URL = "FOREBAY_DRILL_DATABASE"
BROKER_URL = "FOREBAY_DRILL_BROKER_"


def scratch_tables(config: Config, stand_ins: Mapping[str, StandIn]) -> dict[str, Any]:
    name = f"drill_{secrets.token_hex(4)}"
    return {
        "database": {"url": f"${{{DATABASE_URL}}}", "schema": name} | _copy(config.database, ["ca_file"]),
        "broker": {"url": [f"${{{BROKER_URL}{n}}}" for n in range(len(config.broker.url))], "prefix": name}
        | _copy(config.broker, ["ca_file"]),
        "retries": {"budget": _rate(config.retries.budget)},
        "security": {"secret_key": secrets.token_urlsafe(32)},
        "forms": {
            name: {"destinations": form.destinations, "lane": form.lane, "public": True}
            for name, form in config.forms.items()
        },
        "integrations": {
            name: {"rate": [_rate(rate) for rate in each.rate]}
            | _copy(each, ["concurrency", "min_concurrency"], durations=["timeout", "job_timeout", "visibility"])
            | stand_ins[name].integration()
            for name, each in config.integrations.items()
        },
        "destinations": {
            name: _copy(
                each,
                ["integration", "when_unclear", "max_attempts"],
                durations=["backoff", "max_backoff", "target", "max_age"],
            )
            | stand_ins[each.integration].destination(name, each)
            for name, each in config.destinations.items()
        },
    }


def server_urls(config: Config) -> dict[str, str]:
    brokers = {f"{BROKER_URL}{n}": url.get_secret_value() for n, url in enumerate(config.broker.url)}
    return {DATABASE_URL: config.database.url.get_secret_value(), **brokers}


def _copy(section: Section, plain: Iterable[str], durations: Iterable[str] = ()) -> dict[str, Any]:
    values = {key: value if isinstance(value, int) else str(value) for key in plain if (value := getattr(section, key))}
    return values | {key: f"{value:.3f}s" for key in durations if (value := getattr(section, key))}


def _rate(rate: Rate) -> str:
    return f"{rate.calls}/{rate.window_s:.3f}s"

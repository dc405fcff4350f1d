"""/metrics: this process's counters, and the cluster's state from the ledger."""

import asyncio
import itertools
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from forebay import __version__
from forebay.broker import Broker
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.reports.alerts import firing_alerts
from forebay.model.errors import LedgerUnavailable
from forebay.model.states import State
from forebay.monitoring.siblings import Mailbox, metrics_of
from forebay.operations.status.report import Status, status
from forebay.spool.writer import Spool
from forebay.telemetry import counters

_TIMEOUT_S = 5
_BUSY_WINDOW_S = 10


class _LoadGauge:
    busy = 0.0

    async def measure(self) -> None:
        """Keep measuring CPU use. Only the event loop's thread is measured, because it is the first to saturate."""
        while True:
            cpu_s, began = time.thread_time(), time.monotonic()
            await asyncio.sleep(_BUSY_WINDOW_S)
            self.busy = (time.thread_time() - cpu_s) / (time.monotonic() - began)


load_gauge = _LoadGauge()


class Metrics:
    def __init__(
        self, config: Config, ledger: Ledger, broker: Broker, spool: Spool, siblings: Sequence[Mailbox]
    ) -> None:
        """Under `serve --processes`, `siblings` has the mailbox of each instance, including this instance."""
        self._siblings = siblings
        self._spool = spool
        self._config = config
        self._ledger = ledger
        self._broker = broker
        self._process = ProcessCollector(registry=None)
        self._one_scrape = asyncio.Lock()

    async def scrape(self, _request: web.Request) -> web.Response:
        cluster: list[Metric] = []
        with suppress(LedgerUnavailable, TimeoutError):
            async with asyncio.timeout(_TIMEOUT_S), self._one_scrape:
                cluster = await self._of_cluster() if self._ledger.keys.are_known else []
        own = await metrics_of(self._siblings) if self._siblings else self.of_instance()
        # `forebay_database_up` normally shows whether writes succeed. If this scrape could not read the cluster's
        # metrics from the database, it reports the database as down, even though no write may have failed yet.
        if not cluster:
            for family in own:
                if family.name == "forebay_database_up":
                    family.samples = [sample._replace(value=0) for sample in family.samples]
        body = generate_latest(_Scrape([*own, *cluster]))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    def of_instance(self) -> list[Metric]:
        watch, broker, busy = self._spool.watch, self._broker, load_gauge.busy
        return [
            _gauge("build_info", "The running version.", "version", {__version__: 1}),
            _gauge("database_up", "Whether PostgreSQL answers, and accepts writes.", "", {(): not watch.fault}),
            _gauge("broker_up", "Whether RabbitMQ is connected.", "", {(): broker.spooling.is_up}),
            _gauge(
                "broker_refusals", "How many requests RabbitMQ is refusing.", "", {(): len(broker.refusals.reasons())}
            ),
            _gauge("spool_up", "Whether the spool would accept a post.", "", {(): watch.can_spool}),
            _gauge("spool_depth", "Messages waiting in the spool.", "", {(): watch.waiting}),
            _counter("spooled", "Posts put in the spool.", "", {(): self._spool.spooled}),
            _gauge("busy_ratio", "The share of one core that the event loop uses. Scale on it.", "", {(): busy}),
            *_of_process(self._config),
            *self._process.collect(),
        ]

    async def _of_cluster(self) -> list[Metric]:
        report = await status(self._config, self._ledger)
        destinations = report["destinations"].items()
        lanes = {(name, lane): row for name, each in destinations for lane, row in each["lanes"].items()}
        firing = {(each["name"], each["subject"]): 1 for each in await firing_alerts(self._ledger)}
        return [
            _counter("accepted", "Submissions stored.", "form", report["forms"]),
            _gauge("quarantined", "Submissions held as likely spam.", "", {(): report["quarantined"]}),
            _gauge(
                "spool_kept", "Spooled posts that cannot be stored.", "", {(): sum(report["spool"]["kept"].values())}
            ),
            _gauge("instances", "Running instances.", "", {(): len(report["instances"])}),
            _gauge("alert_firing", "Built-in alerts.", "alert subject", firing),
            _gauge("depth", "Deliveries due and waiting.", "destination lane", _column(lanes, "depth")),
            _gauge(
                "oldest_age_seconds",
                "Age of the oldest delivery that is due.",
                "destination lane",
                _column(lanes, "oldest_age_s"),
            ),
            *_of_destinations(report),
            *_of_integrations(report),
        ]


class _Scrape:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def _of_process(config: Config) -> Iterator[Metric]:
    # Prometheus shows no increase for a series that first appears above zero, so the likely series start at zero.
    outcomes = ("done", "throttled", "failed", "unclear", "rejected", "unauthorized")
    attempts = dict.fromkeys(itertools.product(config.destinations, outcomes), 0) | counters.attempts
    retries = {name: counters.retries[name] for name in config.destinations}
    duplicates = {kind: counters.duplicates[kind] for kind in ("submission", "message")}
    yield _counter("refused", "Requests that intake refused.", "status", {503: 0} | counters.refusals)
    yield _counter("duplicates_suppressed", "Repeats that caused no second action.", "kind", duplicates)
    yield _counter("publish_errors", "Messages that RabbitMQ did not confirm.", "", {(): counters.faults["publish"]})
    yield _counter("attempts", "Attempts by outcome; throttled is a 429.", "destination outcome", attempts)
    yield _counter("retries", "Attempts after a delivery's first.", "destination", retries)
    yield _counter(
        "retry_budget_deferrals", "Retries postponed for lack of budget.", "", {(): counters.faults["budget"]}
    )
    yield _gauge("retry_budget_per_second", "The systemwide retry budget.", "", {(): config.retries.budget.per_second})
    yield from counters.calls.metric.collect()
    yield from counters.completions.metric.collect()


def _of_destinations(report: Status) -> Iterator[Metric]:
    destinations = report["destinations"]
    states = {(name, state): each[state] for name, each in destinations.items() for state in State}
    yield _gauge("deliveries", "Deliveries in each state.", "destination state", states)
    yield _counter(
        "left_out", "Leads that arrived without some value.", "destination", _column(destinations, "left_out")
    )
    stopped = {name: bool(each["outage"]) for name, each in destinations.items()}
    yield _gauge("destination_stopped", "Whether an open breaker stops the destination.", "destination", stopped)
    for name, key, meaning in (
        ("target_seconds", "target_s", "The delivery target."),
        ("time_to_clear_seconds", "eta_s", "Time until the backlog is gone; absent if it is not shrinking."),
        ("arrivals_per_second", "arrival_per_s", "The sustained rate of new deliveries."),
        ("service_per_second", "service_per_s", "The rate at which deliveries end."),
    ):
        yield _gauge(name, meaning, "destination", _column(destinations, key))


def _of_integrations(report: Status) -> Iterator[Metric]:
    integrations = report["integrations"]
    for name, key, meaning in (
        ("workers", "workers", "Slots: the calls that may be in flight at once."),
        ("in_flight", "in_flight", "Deliveries between claim and record."),
        ("lingering_calls", "lingering", "Calls that timed out and may still be running."),
        ("paused", "paused", "Whether an operator has paused the integration."),
        ("cooldown_seconds", "cooldown_s", "What is left of a wait that the API asked for."),
    ):
        yield _gauge(name, meaning, "integration", {n: each.get(key, 0) for n, each in integrations.items()})
    breakers = {name: each.get("breaker") == "open" for name, each in integrations.items()}
    quotas = {(name, quota["rate"]): quota["used"] for name, each in integrations.items() for quota in each["quotas"]}
    limits = {(name, each["limited_by"]): 1 for name, each in integrations.items()}
    yield _gauge("breaker_open", "Whether the integration's breaker is open.", "integration", breakers)
    yield _gauge("quota_used_ratio", "The share of a quota in use.", "integration quota", quotas)
    yield _gauge("limited_by", "What limits the integration's speed now.", "integration limit", limits)


def _column(rows: Mapping[Any, Any], key: str) -> dict[Any, float]:
    return {labels: row[key] for labels, row in rows.items() if row[key] is not None}


def _gauge(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Metric:
    return _filled(GaugeMetricFamily(f"forebay_{name}", meaning, labels=labels.split()), values)


def _counter(name: str, meaning: str, labels: str, values: Mapping[Any, float]) -> Metric:
    return _filled(CounterMetricFamily(f"forebay_{name}", meaning, labels=labels.split()), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[Any, float]) -> Metric:
    for labels, value in values.items():
        family.add_metric(list(map(str, labels if isinstance(labels, tuple) else [labels])), value)
    return family

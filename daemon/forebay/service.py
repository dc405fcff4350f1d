"""The daemon: its wiring, and the order in which it starts and drains."""

import asyncio
import gc
import signal
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import structlog
from aiohttp import web

from forebay import __version__, systemd
from forebay.broker import Broker, open_broker
from forebay.config.settings import Config
from forebay.console import add_console
from forebay.dispatch.dead_letters import DeadLetters
from forebay.dispatch.ownership import Ownership
from forebay.dispatch.sweeper import Sweeper
from forebay.errors import ForebayError, LedgerAway
from forebay.intake.app import public_app
from forebay.intake.chores import intake_chores
from forebay.intake.desk import Desk
from forebay.ledger import Ledger, open_ledger
from forebay.ledger.upkeep import SAMPLE_S, Upkeep
from forebay.listeners import listening
from forebay.operations.alerts import Alerts
from forebay.operations.chores import on_each_instance
from forebay.operations.health import Health
from forebay.operations.metrics import Metrics
from forebay.operations.purging import purging_chores

log = structlog.get_logger()

# Time for a request that was on its way when the listener closed to arrive on its open connection.
_LAST_REQUESTS_S = 0.2
_CLOSING_S = 10


async def serve(config: Config) -> None:
    stop = asyncio.Event()
    async with open_ledger(config, migrate=True, watcher=_log_database) as ledger, open_broker(config.broker) as broker:
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(signal_number, stop.set)
        await _run(config, ledger, broker, stop)
    log.info("stopped")


async def _run(config: Config, ledger: Ledger, broker: Broker, stop: asyncio.Event) -> None:
    desk, health = Desk(config, ledger), Health(ledger, stop.is_set)
    ownership, relay = Ownership(config, ledger, broker), broker.relay(ledger.outbox, ledger.submissions.spikes.is_on)
    metrics = Metrics(config, ledger, broker)
    public, admin = public_app(desk), web.Application()
    for app in (public, admin):
        app.add_routes([web.get("/healthz", health.alive), web.get("/readyz", health.ready)])
    admin.add_routes([web.get("/metrics", metrics.scrape)])
    add_console(admin, config, ledger)
    gc.freeze()  # what start-up made is here to stay

    inherited = systemd.inherited_sockets(admin=False)
    async with (
        listening(admin, config.server.admin_listen, systemd.inherited_sockets(admin=True)),
        listening(public, config.server.listen, inherited) as sites,
        asyncio.TaskGroup() as tasks,
    ):
        owning, relaying = tasks.create_task(ownership.run()), tasks.create_task(relay.run())
        chores = [tasks.create_task(chore) for chore in _chores(config, ledger, broker, ownership, metrics)]
        log.info("ready", version=__version__, instance=ownership.instance, listen=str(config.server.listen))
        systemd.notify("READY=1")
        await stop.wait()

        log.info("draining")
        systemd.notify("STOPPING=1", f"EXTEND_TIMEOUT_USEC={longest_stop_s(config) * 1e6:.0f}")
        ownership.stop()
        if inherited:
            # Visitors would queue on systemd's socket from here on, so serve them for as long as possible.
            await asyncio.wait([owning], timeout=drain_timeout_s(config))
        await _drain_intake(desk, sites)
        await asyncio.wait([owning], timeout=0 if inherited else drain_timeout_s(config))
        unrecorded = sorted(ownership.stations)
        relay.stop()
        await asyncio.wait([relaying], timeout=2)
        for task in (owning, relaying, *chores):
            task.cancel()
    if unrecorded:
        raise ForebayError(f"stopped before the last calls to {', '.join(unrecorded)} could be recorded")


def drain_timeout_s(config: Config) -> float:
    """No call starts during a drain, so it needs one call's time, and some to record it."""
    return max((each.timeout for each in config.integrations.values()), default=0) + config.limits.database_wait


def longest_stop_s(config: Config) -> float:
    return drain_timeout_s(config) + config.limits.body_timeout + config.limits.database_wait + _CLOSING_S


def _chores(
    config: Config, ledger: Ledger, broker: Broker, ownership: Ownership, metrics: Metrics
) -> list[Coroutine[Any, Any, None]]:
    """Background work that may be cut off at any point."""
    return [
        Sweeper(ledger, ownership.stations).run(),
        DeadLetters(ledger.reports, broker, ownership.stations).run(),
        Alerts(config, ledger, ownership.instance).run(),
        on_each_instance("samples", partial(Upkeep(ledger.shared).sample, list(config.destinations)), SAMPLE_S),
        *intake_chores(config, ledger),
        *purging_chores(config, ledger),
        metrics.measure_load(),
        systemd.feed_watchdog(),
    ]


async def _drain_intake(desk: Desk, sites: Sequence[web.BaseSite]) -> None:
    desk.admission.draining = True
    for site in sites:
        await site.stop()
    await asyncio.sleep(_LAST_REQUESTS_S)
    with suppress(TimeoutError):
        async with asyncio.timeout(desk.config.limits.body_timeout + desk.config.limits.database_wait):
            await desk.admission.wait_until_idle()


def _log_database(away: LedgerAway | None) -> None:
    if away:
        log.warning("database away", error=away.args[0])
    else:
        log.info("database back")

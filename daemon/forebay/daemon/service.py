"""The daemon: the order in which it starts, reloads and drains."""

import asyncio
import gc
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import structlog

from forebay import __version__
from forebay.broker import open_broker
from forebay.config.settings import Config
from forebay.connectors.net.exchanges import secrets_in
from forebay.daemon import systemd
from forebay.daemon.fronts import Fronts, make_fronts
from forebay.daemon.listeners import Listener, Sockets
from forebay.daemon.periodic import Background
from forebay.daemon.reloading import Reloader
from forebay.daemon.startup import Startup
from forebay.dispatch.context import DispatchContext
from forebay.dispatch.ownership import Ownership
from forebay.intake.declared_jobs import DeclaredJobs
from forebay.intake.http.admission import Admission
from forebay.intake.http.context import AppContext
from forebay.intake.webhooks.leads import submit_fetched
from forebay.ledger import unopened_ledger
from forebay.ledger.queue.publishing import Publications
from forebay.model import local_time
from forebay.model.errors import ForebayError, LedgerUnavailable
from forebay.monitoring.siblings import Mailbox
from forebay.operations.sessions import Sessions
from forebay.operations.status.declared import current_config
from forebay.spool.queue import SpoolQueues
from forebay.spool.writer import Spool
from forebay.tasks import Supervisor
from forebay.telemetry import logs, tracing

log = structlog.get_logger()

# After the listener closes, wait this long for requests that are still in transit on open connections.
_LAST_REQUESTS_S = 0.2
_CLOSING_S = 10
_LOADED_CHECK_S = 0.02


class Place(NamedTuple):
    """What an instance is given by systemd, or by the parent process of `serve --processes`."""

    sockets: Sockets
    mailbox: Mailbox | None = None
    siblings: Sequence[Mailbox] = ()  # includes `mailbox`


async def serve(config: Config, load_again: Callable[[], Config], place: Place) -> None:
    """Run the daemon until it is stopped. `load_again` rereads the configuration on SIGHUP, in a thread."""
    with tracing.exporting():
        await _serve(config, load_again, place)
    log.info("stopped")


async def _serve(config: Config, load_again: Callable[[], Config], place: Place) -> None:
    stop, supervisor = asyncio.Event(), Supervisor()
    async with unopened_ledger(config, _log_database) as ledger:
        startup = Startup(config, ledger, stop)
        try:
            await startup.try_database()
            with suppress(LedgerUnavailable):
                config = await current_config(config, ledger)
            reloader = Reloader(DeclaredJobs(config, ledger), load_again)
            async with open_broker(
                config.broker, supervisor, startup.prefix, ledger.names.destinations.stored
            ) as broker:
                await startup.try_broker(broker)
                for signal_number in (signal.SIGTERM, signal.SIGINT):
                    asyncio.get_running_loop().add_signal_handler(signal_number, stop.set)
                dispatch = DispatchContext(config, ledger, broker, supervisor, submit_fetched)
                await _Daemon(dispatch, startup, reloader, stop, place).run()
        finally:
            startup.cancel()
        startup.raise_any_fault()


class _Daemon:
    def __init__(
        self, dispatch: DispatchContext, startup: Startup, reloader: Reloader, stop: asyncio.Event, place: Place
    ) -> None:
        self._reloader = reloader
        self._place = place
        self._startup = startup
        self._stop = stop
        self._ledger = dispatch.ledger
        self._broker = dispatch.broker
        self._supervisor = dispatch.supervisor
        self._ownership = Ownership(dispatch)
        local_time.follow(lambda: self._ownership.context.config.server.time_zone)
        self._spool_queues = SpoolQueues.on(dispatch.broker, startup.prefix)
        self._sessions = Sessions(dispatch.ledger)
        self._admissions: set[Admission] = set()  # one for each configuration so far, since any may have open requests
        self._drain_timeout_s = 0.0

    async def run(self) -> None:
        startup, ownership, config = self._startup, self._ownership, self._ownership.context.config
        fronts = await self._make_fronts(config, None)
        self._public, self._admin = Listener(fronts.public), Listener(fronts.admin)
        self._serve_with(fronts)
        await self._intake.spool.watch.hold_for_earlier_posts()
        relay = self._broker.relay(Publications(self._ledger), self._ledger.spikes.is_on)
        gc.freeze()  # objects from start-up are never freed, so the garbage collector need not scan them

        sockets, mailbox = self._place.sockets.or_listening_on(config.server), self._place.mailbox
        async with (
            self._admin.listening(sockets.admin),
            self._public.listening(sockets.public),
            asyncio.TaskGroup() as tasks,
        ):
            owning = tasks.create_task(startup.once_done(self._own_integrations))
            relaying = tasks.create_task(startup.once_done(partial(self._supervisor.keep_running, "relay", relay.run)))
            background = Background(tasks, startup, ownership, self._reloader, self._sessions)
            background.adjust(self._intake.spool)
            reloading = tasks.create_task(self._reloader.run(partial(self._adopt, background), self._supervisor))
            answering = mailbox and tasks.create_task(mailbox.answer(lambda: self._metrics.of_instance()))
            log.info("ready", version=__version__, instance=ownership.instance, listen=str(config.server.listen))
            systemd.notify("READY=1")
            await self._stop.wait()

            log.info("draining")
            reloading.cancel()
            await self._drain(owning, keeps_socket=sockets.outlives_daemon)
            unrecorded = sorted(ownership.dispatchers)
            relay.stop()
            await asyncio.wait([relaying], timeout=2)
            owning.cancel()
            relaying.cancel()
            background.cancel()
            if answering:
                answering.cancel()
        if unrecorded:
            raise ForebayError(f"stopped before the last calls to {', '.join(unrecorded)} could be recorded")

    async def _own_integrations(self) -> None:
        # A job must not run without the rate or the order that its code declares.
        while not self._reloader.jobs.is_loaded:
            if self._stop.is_set():
                return
            await asyncio.sleep(_LOADED_CHECK_S)
        await self._ownership.run()

    async def _adopt(self, background: Background, config: Config) -> None:
        """Apply a reload. First build everything that may fail, then switch atomically, with no `await`."""
        before = self._intake
        fronts, dispatch = await self._make_fronts(config, before), self._ownership.context.with_config(config)
        self._ledger.names.adopt(config)
        self._serve_with(fronts)
        self._ownership.adopt(dispatch)
        background.adjust(fronts.context.spool)
        logs.set_level(config.server.log_level)
        if _tokens(before.config) - _tokens(config):
            self._public.hang_up_websockets()  # workers whose token is still valid reconnect, and keep their jobs

    async def _make_fronts(self, config: Config, before: AppContext | None) -> Fronts:
        earlier = before.spool if before else None
        spool = Spool(config, self._ledger, self._spool_queues, self._startup.spool_keys, earlier)
        context = AppContext(config, self._ledger, spool, before)
        return await make_fronts(
            context,
            self._reloader.jobs,
            self._broker,
            self._ownership.context.tunnels,
            self._sessions,
            self._stop.is_set,
            self._place.siblings,
        )

    def _serve_with(self, fronts: Fronts) -> None:
        self._intake, self._metrics = fronts.context, fronts.metrics
        self._sessions.adopt(fronts.context.config)
        self._public.serve(fronts.public)
        self._admin.serve(fronts.admin)
        self._admissions.add(fronts.context.admission)
        # A call that began under an earlier configuration may still be in flight.
        self._drain_timeout_s = max(self._drain_timeout_s, drain_timeout_s(fronts.context.config))

    async def _drain(self, owning: asyncio.Task[None], *, keeps_socket: bool) -> None:
        limits = self._intake.config.limits
        requests_s = limits.body_timeout + limits.database_wait
        longest_s = self._drain_timeout_s + requests_s + _CLOSING_S
        systemd.notify("STOPPING=1", f"EXTEND_TIMEOUT_USEC={longest_s * 1e6:.0f}")
        self._startup.cancel()
        self._ownership.stop()
        if keeps_socket:
            # Once the listener closes, visitors wait on systemd's socket for the next process. So close it late.
            await asyncio.wait([owning], timeout=self._drain_timeout_s)
        for admission in self._admissions:
            admission.draining = True
        await self._public.stop_accepting()
        await asyncio.sleep(_LAST_REQUESTS_S)
        with suppress(TimeoutError):
            async with asyncio.timeout(requests_s):
                for admission in self._admissions:
                    await admission.wait_until_idle()
        await asyncio.wait([owning], timeout=0 if keeps_socket else self._drain_timeout_s)


def drain_timeout_s(config: Config) -> float:
    """Return the longest time that a shutdown can take: one call's timeout, plus the time to record its outcome.

    No new call starts during a shutdown.
    """
    return max((each.timeout for each in config.integrations.values()), default=0) + config.limits.database_wait


def _tokens(config: Config) -> set[str]:
    return set(secrets_in((config.security, config.users)))


def _log_database(outage: LedgerUnavailable | None) -> None:
    if outage:
        log.warning("database unavailable", error=outage.args[0])
    else:
        log.info("database available")

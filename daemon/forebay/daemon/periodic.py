"""The list of the daemon's periodic tasks, and the code that keeps them running."""

import asyncio
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

import structlog

from forebay.config.changes import snapshot
from forebay.daemon import systemd
from forebay.daemon.reloading import Reloader
from forebay.daemon.startup import Startup
from forebay.dispatch.context import DispatchContext
from forebay.dispatch.faults.dead_letters import DeadLetters
from forebay.dispatch.faults.sweeper import Sweeper
from forebay.dispatch.ownership import Ownership
from forebay.dispatch.scheduling.gatekeeper import GateRunner
from forebay.intake.batches import finish_batches
from forebay.intake.outboxes.mover import Mover
from forebay.intake.schedules.scheduler import Scheduler
from forebay.ledger.cluster.deployment import Deployment
from forebay.ledger.cluster.locks import Locks
from forebay.ledger.people.erasure import Erasure
from forebay.ledger.queue import stranded
from forebay.ledger.queue.gates import suspend_unused_rules
from forebay.ledger.reports.periods import Periods
from forebay.ledger.reports.queries import Reports
from forebay.ledger.reports.waits import fold_counters
from forebay.ledger.submissions.repeats import Repeats
from forebay.ledger.submissions.retention import Purge
from forebay.monitoring.alerts import Alerts, DatabaseAlert
from forebay.monitoring.metrics import load_gauge
from forebay.operations.actions.reconcile import reconcile_span
from forebay.operations.actions.report import digest
from forebay.operations.bulk import advance_due
from forebay.operations.context import Actor, Context, Role
from forebay.operations.sessions import Sessions
from forebay.spool.watch import Watch
from forebay.spool.writer import Spool
from forebay.tasks import Periodic

log = structlog.get_logger()

_PURGE_EVERY_S = 3600
# After each page, retention sleeps this many times as long as the page took, to let live work go first.
_PURGE_REST = 3
_LONGEST_LOCK_CHECK_S = 60


class Background:
    def __init__(
        self, tasks: asyncio.TaskGroup, startup: Startup, ownership: Ownership, reloader: Reloader, sessions: Sessions
    ) -> None:
        self._sessions = sessions
        self._tasks = tasks
        self._startup = startup
        self._ownership = ownership
        self._reloader = reloader
        self._running: dict[str, tuple[object, asyncio.Task[None]]] = {}
        self._movers: dict[str, Mover] = {}

    def _wanted(self, spool: Spool) -> Iterator[Periodic]:
        context, dispatchers, watch = self._ownership.context, self._ownership.dispatchers, spool.watch
        config, ledger = context.config, context.ledger

        yield Periodic("load gauge", load_gauge.measure, needs_ledger=False)
        yield Periodic("watchdog", systemd.feed_watchdog, needs_ledger=False)
        yield Periodic("database watch", watch.try_database, 0.5, needs_ledger=False)
        yield Periodic("spool watch", watch.try_spool, 0.5, needs_ledger=False)
        yield from DatabaseAlert(config, watch, self._ownership.instance).tasks()

        yield Periodic("spool", spool.drain.run, settings=config)
        yield Periodic("prefix", self._startup.remember_prefix)
        yield Periodic("instance report", partial(self._report, watch), 1)
        yield Periodic("storage names", partial(_maintain_names, context), 0.5, settings=config)
        yield Periodic("sweeper", Sweeper(ledger, context.claims, dispatchers).sweep, 1)
        gates = GateRunner(ledger, lambda: [each for owned in dispatchers.values() for each in owned.gatekeepers])
        yield Periodic("gates", gates.run_round, 0)
        yield Periodic("dead queues", DeadLetters(Reports(ledger), context.broker, dispatchers).refresh, 0.5)
        yield Periodic("counters", Reports(ledger).fold_tallies, 1)
        yield Periodic("waiting counters", partial(fold_counters, ledger), 1)
        yield Periodic("old periods", Periods(ledger).forget_old, 600, on_one_instance=True)
        yield Periodic("bulk operations", partial(advance_due, ledger), 1)
        yield Periodic("sessions", self._sessions.close_ended, 0.5)
        yield from Alerts(config, ledger).tasks()

        purge_every_s = min(_PURGE_EVERY_S, max(config.retention.ended / 4, 0.5))
        purge = partial(_purge, Purge(ledger, config.retention))
        yield Periodic("retention", purge, purge_every_s, settings=config.retention, on_one_instance=True)
        yield Periodic("erasures", partial(_finish_erasures, Erasure(ledger)), 5, on_one_instance=True)
        yield Periodic("batch ends", partial(finish_batches, config, ledger), 1, settings=config, on_one_instance=True)
        yield Periodic("unused rules", partial(suspend_unused_rules, ledger), 60, on_one_instance=True)
        yield Periodic("repeats", Repeats(ledger).forget_old, 60, on_one_instance=True)

        for name, outbox in config.outboxes.items():
            move = partial(self._move_rows, name, spool)
            yield Periodic(f"outbox {name}", move, settings=(outbox, config.forms, config.limits))
        for name, schedule in config.schedules.items():
            review = partial(_review, context, name)
            run = Scheduler(name, config, ledger, context.owners.fetch_page, review).run
            used = schedule, config.forms.get(schedule.form or ""), config.limits
            yield Periodic(f"schedule {name}", run, settings=config if schedule.report or schedule.reconcile else used)

    def adjust(self, spool: Spool) -> None:
        """Start the tasks that the current configuration needs, and stop the others."""
        before, self._running = self._running, {}
        for task in self._wanted(spool):
            settings = snapshot(task.settings)
            if task.name in before and before[task.name][0] == settings:
                self._running[task.name] = before.pop(task.name)
            else:
                replaced = before[task.name][1] if task.name in before else None
                self._running[task.name] = settings, self._tasks.create_task(self._start(task, replaced))
        for _, running in before.values():
            running.cancel()

    def cancel(self) -> None:
        for _, running in self._running.values():
            running.cancel()

    async def _start(self, task: Periodic, replaced: asyncio.Task[None] | None) -> None:
        if replaced:
            await asyncio.wait([replaced])
        context = self._ownership.context
        if task.on_one_instance and task.every_s:
            in_turn = partial(Locks(context.ledger).run_if_free, task.name, task.run, task.every_s)
            task = task._replace(run=in_turn, every_s=min(task.every_s, _LONGEST_LOCK_CHECK_S))
        run = partial(context.supervisor.run, task)
        await (self._startup.once_done(run) if task.needs_ledger else run())

    async def _move_rows(self, outbox: str, spool: Spool) -> None:
        mover = self._movers[outbox] = Mover(outbox, self._reloader.jobs, spool.submissions)
        await mover.run()

    async def _report(self, watch: Watch) -> None:
        context = self._ownership.context
        report = {
            "refusals": context.broker.refusals.reasons(),
            "spooled": watch.waiting,
            "outboxes": {name: each.report() for name, each in self._movers.items() if name in context.config.outboxes},
            "reload_refused": self._reloader.refusal,
        }
        await Deployment(context.ledger).report(self._ownership.instance, report)


async def _maintain_names(context: DispatchContext) -> None:
    """Save the names that a reload has changed, and move any deliveries that a rename had stranded."""
    ledger = context.ledger
    if not ledger.names.is_saved:
        await ledger.names.save(ledger.shared, context.config)
    for old, new in (await stranded.unmerged(ledger)).items():
        name = ledger.names.destinations.configured(new)
        await stranded.merge(ledger, old, new)
        await context.broker.delete_queues(old)
        log.info("renamed", table=f"destinations.{name}", previous_name=old)


async def _review(context: DispatchContext, name: str, start: datetime, end: datetime) -> list[dict[str, Any]]:
    """Run the `reconcile` or the `report` of the schedule `name`, and return the items to submit."""
    config, schedule = context.config, context.config.schedules[name]
    if schedule.reconcile:
        await reconcile_span(config, context.ledger, context.owners, schedule.reconciled, start, end)
    if schedule.report:
        as_schedule = Context(config, context.ledger, Actor(f"schedule {name}", Role.READER))
        return [{"data": await digest(as_schedule, schedule.report, start, end)}]
    return []


async def _purge(purge: Purge) -> None:
    purged, began = 0, time.monotonic()
    async for number in purge.steps():
        purged += number
        await asyncio.sleep(_PURGE_REST * (time.monotonic() - began))
        began = time.monotonic()
    if purged:
        log.info("old submissions deleted", count=purged)


async def _finish_erasures(erasure: Erasure) -> None:
    for person in await erasure.unfinished():
        await erasure.advance(person)

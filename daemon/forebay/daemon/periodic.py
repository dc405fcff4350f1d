"""The daemon's background work. It is supervised, and may be cut off at any point."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

import structlog

from forebay.config.changes import snapshot
from forebay.config.settings import Config
from forebay.contacts.search import index_of
from forebay.daemon import systemd
from forebay.daemon.reloading import Reloader
from forebay.daemon.startup import Startup
from forebay.dispatch.faults.dead_letters import DeadLetters
from forebay.dispatch.faults.sweeper import Sweeper
from forebay.dispatch.ownership import Ownership
from forebay.dispatch.renaming import finish_renames
from forebay.intake.batches import finish_batches
from forebay.intake.outboxes.mover import Mover
from forebay.intake.schedules.scheduler import Scheduler
from forebay.ledger import Ledger
from forebay.ledger.cluster.deployment import Deployment
from forebay.ledger.cluster.locks import Locks
from forebay.ledger.people.erasure import Erasure
from forebay.ledger.people.identities import Identities
from forebay.ledger.reports.queries import Reports
from forebay.ledger.reports.samples import Samples
from forebay.ledger.submissions.repeats import Repeats
from forebay.ledger.submissions.retention import Purge
from forebay.model.reports import SAMPLE_S
from forebay.monitoring.alerts.announcer import Alerts, DatabaseAlert
from forebay.monitoring.metrics import load_gauge
from forebay.spool.watch import Watch
from forebay.spool.writer import Spool
from forebay.tasks import Step

log = structlog.get_logger()

_PURGE_EVERY_S = 3600
_REST = 3  # a long job rests this many times as long as each step took, to leave the database to live work
_ERASE_EVERY_S = 5
_INDEX_EVERY_S = 5
_FORGET_REPEATS_EVERY_S = 60
_FOLD_EVERY_S = 1
_FINISH_BATCHES_EVERY_S = 1
_LONGEST_LOCK_CHECK_S = 60


def maintenance_jobs(config: Config, ledger: Ledger) -> list[tuple[str, Step, float]]:
    """Each with its name and its period."""

    def on_one_instance(name: str, step: Step, every_s: float) -> tuple[str, Step, float]:
        return name, partial(Locks(ledger).run_if_free, name, step, every_s), min(every_s, _LONGEST_LOCK_CHECK_S)

    purge_every_s = min(_PURGE_EVERY_S, max(config.retention.ended / 4, 0.5))
    return [
        on_one_instance("retention", partial(_purge, Purge(ledger, config.retention)), purge_every_s),
        on_one_instance("erasures", partial(_finish_erasures, Erasure(ledger)), _ERASE_EVERY_S),
        on_one_instance("index", partial(_index, index_of(config, ledger)), _INDEX_EVERY_S),
        on_one_instance("batch ends", partial(finish_batches, config, ledger), _FINISH_BATCHES_EVERY_S),
        ("samples", partial(Samples(ledger).take, list(config.destinations)), SAMPLE_S),
        on_one_instance("repeats", Repeats(ledger).forget_old, _FORGET_REPEATS_EVERY_S),
        ("counters", Reports(ledger).fold_tallies, _FOLD_EVERY_S),
    ]


async def _purge(purge: Purge) -> None:
    purged, began = 0, time.monotonic()
    async for number in purge.steps():
        purged += number
        await asyncio.sleep(_REST * (time.monotonic() - began))
        began = time.monotonic()
    if purged:
        log.info("old submissions deleted", count=purged)


async def _index(index: Identities) -> None:
    await index.catch_up(patience_s=_INDEX_EVERY_S, rest=_REST)


async def _finish_erasures(erasure: Erasure) -> None:
    for person in await erasure.unfinished():
        await erasure.advance(person)


_REPORT_S = 1
_RENAME_S = 0.5
_WATCH_S = 0.5


# Each has a name, and a period unless it runs on by itself.
_Jobs = Iterable[tuple[str, Step] | tuple[str, Step, float]]


class _Group(NamedTuple):
    made_from: object  # a reload leaves the group running unless this has changed
    jobs: Callable[[], _Jobs]
    needs_ledger: bool = True


class Background:
    def __init__(self, tasks: asyncio.TaskGroup, startup: Startup, ownership: Ownership, reloader: Reloader) -> None:
        self._tasks = tasks
        self._startup = startup
        self._ownership = ownership
        self._reloader = reloader
        self._running: dict[str, tuple[object, asyncio.Task[None]]] = {}
        self._movers: dict[str, Mover] = {}

    def adjust(self, spool: Spool) -> None:
        """Run what the present configuration asks for, and nothing else."""
        groups = self._groups(spool)
        before, self._running = self._running, {}
        for name, group in groups.items():
            made_from = snapshot(group.made_from)
            if name in before and before[name][0] == made_from:
                self._running[name] = before.pop(name)
            else:
                replaced = before[name][1] if name in before else None
                self._running[name] = made_from, self._tasks.create_task(self._run(group, replaced))
        for _, task in before.values():
            task.cancel()

    def cancel(self) -> None:
        for _, task in self._running.values():
            task.cancel()

    def _groups(self, spool: Spool) -> Mapping[str, _Group]:
        context, instance, watch = self._ownership.context, self._ownership.instance, spool.watch
        config, ledger = context.config, context.ledger
        groups = {
            "watches": _Group(None, partial(_watches, watch), needs_ledger=False),
            "database alert": _Group(config.alerts, DatabaseAlert(config, watch, instance).jobs, needs_ledger=False),
            "repairs": _Group(None, partial(self._repairs, watch)),
            "spool": _Group(config, lambda: [("spool", spool.drain.run)]),
            "alerts": _Group(config, Alerts(config, ledger).evaluating),
            "alert channels": _Group(config.alerts, Alerts(config, ledger).announcing),
            "renames": _Group(config, lambda: [("renames", partial(finish_renames, context), _RENAME_S)]),
            "maintenance": _Group(config, partial(maintenance_jobs, config, ledger)),
        }
        for name in config.outboxes:
            made_from = config.outboxes[name], config.forms, config.limits
            groups[f"outbox {name}"] = _Group(made_from, partial(self._outbox, name, spool))
        for name, schedule in config.schedules.items():
            its_own = schedule, config.forms[schedule.form], config.limits
            groups[f"schedule {name}"] = _Group(its_own, partial(self._schedule, name))
        return groups

    def _repairs(self, watch: Watch) -> _Jobs:
        context, dispatchers = self._ownership.context, self._ownership.dispatchers
        return [
            ("sweeper", Sweeper(context.ledger, context.claims, dispatchers).run),
            ("dead queues", DeadLetters(Reports(context.ledger), context.broker, dispatchers).run),
            ("prefix", self._startup.remember_prefix),
            ("broker report", partial(self._report, watch), _REPORT_S),
        ]

    def _outbox(self, name: str, spool: Spool) -> _Jobs:
        self._movers[name] = Mover(name, self._ownership.context.config, spool.submissions)
        return [(f"outbox {name}", self._movers[name].run)]

    def _schedule(self, name: str) -> _Jobs:
        context = self._ownership.context
        return [(f"schedule {name}", Scheduler(name, context.config, context.ledger).run)]

    async def _report(self, watch: Watch) -> None:
        context = self._ownership.context
        report = {
            "refusals": context.broker.refusals.reasons(),
            "spooled": watch.waiting,
            "outboxes": {name: each.report() for name, each in self._movers.items() if name in context.config.outboxes},
            "reload_refused": self._reloader.refusal,
        }
        await Deployment(context.ledger).report(self._ownership.instance, report)

    async def _run(self, group: _Group, replaced: asyncio.Task[None] | None) -> None:
        if replaced:
            await asyncio.wait([replaced])
        async with asyncio.TaskGroup() as tasks:
            for job in group.jobs():
                run = partial(self._supervise, *job)
                tasks.create_task(self._startup.once_done(run) if group.needs_ledger else run())

    async def _supervise(self, name: str, step: Step, every_s: float | None = None) -> None:
        supervisor = self._ownership.context.supervisor
        if every_s is None:
            await supervisor.keep_running(name, step)
        else:
            await supervisor.repeat(name, step, every_s)


def _watches(watch: Watch) -> _Jobs:
    return [
        ("load gauge", load_gauge.measure),
        ("watchdog", systemd.feed_watchdog),
        ("database watch", watch.try_database, _WATCH_S),
        ("spool watch", watch.try_spool, _WATCH_S),
    ]

"""Builds the public and admin web applications for one configuration. A reload builds new applications."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aiohttp import web

from forebay.api import add_api, add_management_api
from forebay.broker import Broker
from forebay.broker.tunnels import Tunnels
from forebay.console import add_console
from forebay.daemon.listeners import prepared
from forebay.intake.declared_jobs import DeclaredJobs
from forebay.intake.http.app import public_app
from forebay.intake.http.context import AppContext
from forebay.jobs.routes import WorkerRoutes
from forebay.jobs.task_routes import TaskRoutes
from forebay.monitoring.health import Health
from forebay.monitoring.metrics import Metrics
from forebay.monitoring.siblings import Mailbox
from forebay.operations.sessions import Sessions


@dataclass(frozen=True)
class Fronts:
    context: AppContext
    public: web.AppRunner
    admin: web.AppRunner
    metrics: Metrics


async def make_fronts(
    context: AppContext,
    jobs: DeclaredJobs,
    broker: Broker,
    tunnels: Tunnels,
    sessions: Sessions,
    is_draining: Callable[[], bool],
    siblings: Sequence[Mailbox],
) -> Fronts:
    config, ledger, health = context.config, context.ledger, Health(context.spool.watch, is_draining)
    public, admin = public_app(context), web.Application()
    add_api(public, context, WorkerRoutes(context, jobs, tunnels).routes, TaskRoutes(context, jobs).routes)
    for app in (public, admin):
        app.add_routes([web.get("/healthz", health.alive), web.get("/readyz", health.ready)])
    metrics = Metrics(config, ledger, broker, context.spool, siblings)
    admin.add_routes([web.get("/metrics", metrics.scrape)])
    add_management_api(admin, config, ledger)
    add_console(admin, config, ledger, sessions, context.spool.watch)
    return Fronts(context, await prepared(public), await prepared(admin), metrics)

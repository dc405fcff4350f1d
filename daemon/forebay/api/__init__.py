"""The HTTP API under /v1: a thin front."""

from aiohttp import web

from forebay.api.auth import guard_for
from forebay.api.consent import ConsentRoutes
from forebay.api.management import management_routes
from forebay.api.openapi import serve_description
from forebay.api.routes import Api
from forebay.config.settings import Config
from forebay.intake.http.context import AppContext
from forebay.jobs.routes import WorkerRoutes
from forebay.jobs.tunnels import tunnels_of
from forebay.ledger import Ledger


def add_api(app: web.Application, context: AppContext) -> None:
    guard = guard_for(context.config, admits_applications=True)
    app.add_routes([*Api(context).routes(guard), *ConsentRoutes(context).routes(guard)])
    app.add_routes(WorkerRoutes(context, tunnels_of(context.config.database, context.ledger.keys)).routes(guard))
    app.router.add_get("/openapi.json", serve_description)


def add_management_api(admin: web.Application, config: Config, ledger: Ledger) -> None:
    """Add it before the console, whose sign-in stands before every route that comes later."""
    admin.add_routes([*management_routes(config, ledger), web.get("/openapi.json", serve_description)])

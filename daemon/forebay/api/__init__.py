"""The HTTP API under /v1."""

from collections.abc import Callable

from aiohttp import web

from forebay.api.auth import Guard, guard_for
from forebay.api.management import management_routes
from forebay.api.openapi import serve_description
from forebay.api.routes import Api, ConsentRoutes
from forebay.config.settings import Config
from forebay.intake.http.context import AppContext
from forebay.ledger import Ledger


def add_api(app: web.Application, context: AppContext, *extra_routes: Callable[[Guard], list[web.RouteDef]]) -> None:
    guard = guard_for(context.config, admits_applications=True)
    for routes in (Api(context).routes, ConsentRoutes(context).routes, *extra_routes):
        app.add_routes(routes(guard))
    app.router.add_get("/openapi.json", serve_description)


def add_management_api(admin: web.Application, config: Config, ledger: Ledger) -> None:
    """Add the management routes to the admin application.

    Call this before `add_console`, because the console's sign-in applies to every route that is added after it.
    """
    admin.add_routes([*management_routes(config, ledger), web.get("/openapi.json", serve_description)])

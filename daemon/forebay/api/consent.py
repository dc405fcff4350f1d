"""`/v1/opt-outs` and `/v1/opt-ins`."""

from dataclasses import replace

from aiohttp import web

from forebay.api.auth import ACTOR, Guard
from forebay.intake.http.context import AppContext
from forebay.intake.http.responses import json_response
from forebay.intake.opt_outs import read_fields, require_address
from forebay.operations.actions.consent import opt_in, opt_out
from forebay.operations.context import Context, Role

_SOURCE = "the API"


class ConsentRoutes:
    def __init__(self, context: AppContext) -> None:
        self._context = context

    def routes(self, guard: Guard) -> list[web.RouteDef]:
        return [
            web.post("/v1/opt-outs", guard(Role.SUBMITTER, self._opt_out)),
            web.post("/v1/opt-ins", guard(Role.ADMIN, self._opt_in)),
        ]

    async def _opt_out(self, request: web.Request) -> web.Response:
        changed = (await opt_out(self._acting(request), await self._email(request), source=_SOURCE))["changed"]
        return json_response({"opted_out": True, "changed": changed}, 202)

    async def _opt_in(self, request: web.Request) -> web.Response:
        changed = (await opt_in(self._acting(request), await self._email(request), source=_SOURCE))["changed"]
        return json_response({"opted_out": False, "changed": changed}, 202)

    def _acting(self, request: web.Request) -> Context:
        """An application passes on its users' own choices, so it may lift an opt-out as an admin may."""
        actor = request[ACTOR]
        actor = replace(actor, role=Role.ADMIN) if actor.is_application else actor
        return Context(self._context.config, self._context.ledger, actor)

    async def _email(self, request: web.Request) -> str:
        _, fields = await read_fields(self._context, request)
        return require_address(fields.get("email"))

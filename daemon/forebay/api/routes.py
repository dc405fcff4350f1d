"""`/v1`: batches, look-ups, opt-outs and opt-ins, for holders of a token."""

import asyncio
from dataclasses import replace
from functools import partial
from typing import Any
from uuid import UUID

from aiohttp import web

from forebay.api.auth import ACTOR, Guard
from forebay.intake.batches import store_batch
from forebay.intake.forms.posts import POSTS
from forebay.intake.http.context import AppContext, idempotency_key
from forebay.intake.http.refusal import Refusal, refuse
from forebay.intake.http.responses import json_response
from forebay.intake.opt_outs import read_fields, require_address
from forebay.ledger.reports.queries import Reports, values_kept
from forebay.model.contacts import OptOut, SpooledOptOut
from forebay.operations.actions.consent import opt_in, opt_out
from forebay.operations.context import Context, Role
from forebay.operations.status.deadlines import expected_end
from forebay.operations.status.waiting import submission_with_waits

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
        context, email = self._acting(request), await self._email(request)

        async def store() -> bool:
            return bool((await opt_out(context, email, source=_SOURCE))["changed"])

        spooled = SpooledOptOut(OptOut(email, _SOURCE), context.actor.name)
        changed = await self._context.spool.store_opt_out(spooled, store)
        return json_response({"opted_out": True, "changed": changed}, 202)

    async def _opt_in(self, request: web.Request) -> web.Response:
        changed = (await opt_in(self._acting(request), await self._email(request), source=_SOURCE))["changed"]
        return json_response({"opted_out": False, "changed": changed}, 202)

    def _acting(self, request: web.Request) -> Context:
        """Build the operation context for the request's actor.

        An application passes on its users' own choices, so it gets the admin role, which may cancel an opt-out.
        """
        actor = request[ACTOR]
        actor = replace(actor, role=Role.ADMIN) if actor.is_application else actor
        return Context(self._context.config, self._context.ledger, actor)

    async def _email(self, request: web.Request) -> str:
        _, fields = await read_fields(self._context, request)
        return require_address(fields.get("email"))


_DELIVERY_FIELDS = ("destination", "key", "state", "attempts", "reason", "left_out", "kept")


class Api:
    def __init__(self, context: AppContext) -> None:
        self._context = context
        # At most two batches are parsed at once, because parsed items take many times the memory of their JSON.
        self._batch_parsers = asyncio.Semaphore(2)

    def routes(self, guard: Guard) -> list[web.RouteDef]:
        return [
            web.post("/v1/forms/{form}/submissions", guard(Role.SUBMITTER, _post_submission, scoped=True)),
            web.post("/v1/forms/{form}/batches", guard(Role.SUBMITTER, self._post_batch, scoped=True)),
            web.get("/v1/submissions/{id}", guard(Role.SUBMITTER, self._get_submission, scoped=True)),
            web.get("/v1/batches/{id}", guard(Role.SUBMITTER, self._get_batch, scoped=True)),
        ]

    async def _post_batch(self, request: web.Request) -> web.Response:
        context = self._context
        name, _ = await context.form(request, public=False)
        body = await context.admission.read_body(request, "batch_size")
        async with self._batch_parsers:
            actor, key = request[ACTOR], idempotency_key(request)
            audit = partial(Context(context.config, context.ledger, actor).audit, "imported")
            await context.spool.watch.hold_if_spooling()
            result = await store_batch(
                context.submissions, context.config, name, body, key, actor.name, audit, actor.forms
            )
        return json_response(result, 202)

    async def _get_submission(self, request: web.Request) -> web.Response:
        context = self._context
        found = _found(
            request, await submission_with_waits(context.config, context.ledger, _id(request), with_faults=False)
        )
        deliveries = [
            {field: each[field] for field in (*_DELIVERY_FIELDS, "waiting_for")} for each in found["deliveries"]
        ]
        return json_response(
            {field: found[field] for field in ("id", "form", "received_at", "quarantine")} | {"deliveries": deliveries}
        )

    async def _get_batch(self, request: web.Request) -> web.Response:
        batch = _found(request, await Reports(self._context.ledger).batch(_id(request)))
        kept = await values_kept(self._context.ledger, batch["id"])
        forecast = await expected_end(self._context.config, self._context.ledger, batch)
        return json_response({"batch_id": batch.pop("id"), **batch, "forecast": forecast, "kept": kept})


async def _post_submission(request: web.Request) -> web.Response:
    return await request.app[POSTS].post(request, public=False)


def _id(request: web.Request) -> str:
    try:
        return str(UUID(request.match_info["id"]))
    except ValueError:
        raise _not_found() from None


def _found(request: web.Request, row: dict[str, Any] | None) -> dict[str, Any]:
    if row is None or not request[ACTOR].sees(row["form"]):
        raise _not_found()
    return row


def _not_found() -> Refusal:
    return refuse(404, "NOT_FOUND", "Nothing has that id.")

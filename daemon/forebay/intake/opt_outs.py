"""Opt-outs that people and vendors report themselves: through an unsubscribe link, or a vendor's webhook."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from aiohttp import web

from forebay.connectors.base import Callback
from forebay.connectors.registry import connector_class
from forebay.intake.forms.pages import refusal_page, texts_for, unsubscribe_page
from forebay.intake.http.bodies import parse_body
from forebay.intake.http.context import AppContext, is_one_of
from forebay.intake.http.refusal import refuse
from forebay.intake.http.responses import json_response
from forebay.ledger.submissions.store import QUICKLY_S
from forebay.model.contacts import OptOut, SpooledOptOut, is_address
from forebay.model.errors import LedgerFault, LedgerUnavailable
from forebay.model.outcomes import Unauthorized

_LINK = "an unsubscribe link"
_TOKEN = re.compile(r"01([0-9a-f]{2}){31,400}")  # the shape of an encrypted address


class OptOutRoutes:
    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._consent = context.consent

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/unsubscribe/{token}", self._unsubscribe),
            web.post("/unsubscribe/{token}", self._unsubscribe),
            web.get("/unsubscribe/{form}/{token}", self._unsubscribe),
            web.post("/unsubscribe/{form}/{token}", self._unsubscribe),
            web.get("/hooks/{type}/{integration}/{secret}", self._callback),
            web.post("/hooks/{type}/{integration}/{secret}", self._callback),
        ]

    async def _unsubscribe(self, request: web.Request) -> web.Response:
        token, texts = request.match_info["token"], texts_for(request)
        if not (opt_out := self._opt_out_in(token)):
            return refusal_page(request, refuse(404, "NOT_FOUND", "This link is not valid."))
        email = opt_out.report.email or texts.this_address
        if request.method != "POST":  # mail scanners fetch every link, so a GET must not opt anyone out
            return unsubscribe_page(texts, email, is_done=await self._is_done(opt_out.report))

        async def store() -> bool:
            return await self._consent.opt_out(OptOut(self._consent.unsubscriber(token), _LINK))

        is_new = await self._context.spool.store_opt_out(opt_out, store)
        return unsubscribe_page(texts, email, is_done=True, is_new=is_new)

    def _opt_out_in(self, token: str) -> SpooledOptOut | None:
        """The opt-out that an unsubscribe link asks for. None if the link is not valid."""
        try:
            return SpooledOptOut(OptOut(self._consent.unsubscriber(token), _LINK))
        except LedgerUnavailable:  # this instance started during the outage, so the drain will have to read the token
            return SpooledOptOut(OptOut("", _LINK), token=token) if _TOKEN.fullmatch(token) else None
        except (ValueError, LedgerFault):
            return None

    async def _is_done(self, report: OptOut) -> bool:
        """Whether the person has already opted out. False if the database cannot say, so that they get the button."""
        if report.email and not self._context.spool.watch.fault:
            with suppress(LedgerUnavailable, TimeoutError):
                async with asyncio.timeout(2 * QUICKLY_S):
                    if (await self._consent.status(report.email)).opted_out:
                        await self._consent.pass_on(report)  # the page says "already done", so every CRM must get it
                        return True
        return False

    async def _callback(self, request: web.Request) -> web.Response:
        """A vendor's webhook. GET is accepted too, because a vendor may test the URL when the webhook is created."""
        kind, name, offered = (request.match_info[part] for part in ("type", "integration", "secret"))
        settings = self._context.config.integrations.get(name)
        secret = connector_class(kind).callback_secret(settings) if settings and settings.type == kind else None
        if not (secret and is_one_of(offered, [secret.get_secret_value()])):
            raise refuse(404, "NOT_FOUND", "There is no such webhook.")
        if request.method == "POST":
            callback = Callback(name, settings, request.headers, *await read_fields(self._context, request))
            try:
                reports = connector_class(kind).opt_outs_in(callback)
            except Unauthorized:
                raise refuse(401, "UNAUTHORIZED", "The signature is missing, wrong or too old.") from None
            for report in reports:
                valid = replace(report, email=require_address(report.email))
                await self._context.spool.store_opt_out(SpooledOptOut(valid), partial(self._consent.opt_out, valid))
        return json_response({})


async def read_fields(context: AppContext, request: web.Request) -> tuple[bytes, dict[str, Any]]:
    """The raw body and its fields. A JSON body is recognised whatever its Content-Type."""
    body = await context.admission.read_body(request, "submission_size")
    content_type = "application/json" if body.lstrip().startswith(b"{") else request.headers.get("Content-Type", "")
    return body, dict(parse_body(body, content_type, context.config.limits))


def require_address(text: object) -> str:
    if not (isinstance(text, str) and is_address(text)):
        raise refuse(422, "INVALID_EMAIL", "email must be one e-mail address.", "email")
    return text.strip()

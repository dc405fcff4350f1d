"""`/f/{form}/webhook`: submissions passed on by a form builder or an ad platform."""

import asyncio
import hmac
from collections.abc import Iterable

import structlog
from aiohttp import web
from pydantic import SecretStr

from forebay.config.forms import Form
from forebay.config.webhooks import Webhook
from forebay.intake.entries import own_key
from forebay.intake.http.bodies import parse_body
from forebay.intake.http.context import AppContext, is_one_of
from forebay.intake.http.refusal import Refusal, refuse, unavailable
from forebay.intake.http.responses import json_response
from forebay.intake.webhooks.base import WRONG_SHAPE, Event, Response, Sender
from forebay.intake.webhooks.leads import SENDERS, lead_entry
from forebay.model import exact_json
from forebay.model.answers import as_text
from forebay.model.states import Lane
from forebay.model.submissions import Entry, Verdict

log = structlog.get_logger()


class Webhooks:
    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._logged: dict[str, set[str]] = {}  # by form: the refusals logged since its last accepted webhook

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/f/{form}/webhook", self._post), web.get("/f/{form}/webhook", self._handshake)]

    async def _post(self, request: web.Request) -> web.Response:
        name, form, webhook = self._form(request)
        try:
            response = await self._accept(request, name, form, webhook)
        except Refusal as refusal:
            # Log the refusal, because some senders never retry a 4xx. Anyone can post here, so each kind of refusal is
            # logged only once.
            code, logged = refusal.problems[0].code, self._logged.setdefault(name, set())
            if code not in logged:
                logged.add(code)
                log.warning("webhook refused", form=name, status=refusal.status, code=code)
            refusal.extra_json["message"] = str(refusal)  # Google Ads reads an error's text from this member
            raise
        self._logged.pop(name, None)
        return response

    async def _accept(self, request: web.Request, name: str, form: Form, webhook: Webhook) -> web.Response:
        config, sender = self._context.config, SENDERS[webhook.sender]
        event = await self._authentic_event(request, webhook, sender)
        try:
            if notifications_form := webhook.notifications_of(name):
                entries = [
                    _notification(notifications_form, config.forms[notifications_form], each)
                    for each in sender.read(event)
                ]
            else:
                entries = [
                    entry for each in sender.read(event) if (entry := lead_entry(name, form, config.limits, each))
                ]
        except WRONG_SHAPE:
            raise refuse(400, "INVALID_WEBHOOK", f"The body is not in the webhook format of {sender.title}.") from None
        if not entries:
            return json_response({"status": "ignored"})
        receipts = await asyncio.gather(*map(self._context.spool.store, entries))
        # Answer 200 and not 202, because Webflow and Elementor count any other status as a failure.
        duplicate = all(each.verdict is not Verdict.RECEIVED for each in receipts)
        return json_response({"id": receipts[0].id, "status": "received", "duplicate": duplicate})

    async def _handshake(self, request: web.Request) -> web.Response:
        _, _, webhook = self._form(request)
        if not ((handshake := SENDERS[webhook.sender].handshake) and webhook.verify_token):
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        token, challenge = handshake(request.query)
        _require_one_of(_texts([webhook.verify_token]), token, "The verify token", 403)
        return web.Response(body=challenge.encode(errors="replace"), content_type="text/plain")

    def _form(self, request: web.Request) -> tuple[str, Form, Webhook]:
        form = self._context.config.forms.get(name := request.match_info["form"])
        if form is None or form.webhook is None:
            # Answer 503, not 404: Typeform disables a webhook after one 404, but retries a 503 for ten hours.
            raise unavailable("No form of this name has a webhook set up.")
        return name, form, form.webhook

    async def _authentic_event(self, request: web.Request, webhook: Webhook, sender: Sender) -> Event:
        # A body may contain the form's whole definition, so `submission_size` normally limits only the answers. If the
        # secret is in the body, the body is parsed before it is authenticated, so the smaller limit covers all of it.
        limit = "submission_size" if sender.secret_field else "upload_size"
        body, secrets = await self._context.admission.read_body(request, limit), _texts(webhook.secret)
        if webhook.url_secret:
            _require_one_of(_texts(webhook.url_secret), request.query.get("secret", ""), "The secret in the URL")
        elif header := sender.signature_header:
            signed = sender.signed(body, request.headers)
            signatures = [sender.encode(hmac.digest(secret.encode(), signed, "sha256")) for secret in secrets]
            _require_one_of(signatures, request.headers.get(header, "").strip(), header)
        fields = exact_json.gather(
            parse_body(body, request.headers.get("Content-Type", ""), self._context.config.limits)
        )
        if secrets and sender.secret_field:
            _require_one_of(secrets, as_text(fields.get(sender.secret_field)), sender.secret_field)
        return Event(fields, request.headers, webhook)


def _notification(name: str, form: Form, response: Response) -> Entry:
    """A submission that contains only a lead's id. Its form's only destination fetches that lead."""
    data_json = exact_json.dumps(dict(response.answers))
    return Entry(name, data_json, None, form.destinations, Lane(form.lane), own_key("notification", response.id))


def _texts(secrets: Iterable[SecretStr]) -> list[str]:
    return [secret.get_secret_value() for secret in secrets]


def _require_one_of(expected: Iterable[str], offered: str, what: str, status: int = 401) -> None:
    if not is_one_of(offered, expected):
        raise refuse(status, "UNAUTHORIZED", f"{what} is missing or wrong.")

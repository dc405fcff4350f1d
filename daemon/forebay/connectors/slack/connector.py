"""Delivers to Slack: posts one message for each delivery, through an incoming webhook."""

import re
from collections.abc import Mapping
from typing import Any

import orjson

from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.base import Connector, Delivery
from forebay.connectors.net.statuses import Reply, refusal
from forebay.connectors.net.transport import Request, Transport
from forebay.connectors.slack.settings import SlackDestination, SlackIntegration
from forebay.model.outcomes import Done, Forbidden, NotDone, Unclear

_DEAD_HOOK = (403, 404, 410)


class SlackConnector(Connector[SlackDestination]):
    def __init__(self, config: SlackIntegration, destinations: Mapping[str, SlackDestination], vault: Vault) -> None:
        self._url = config.url
        self._transport = Transport(config.timeout, config.ca_file)

    async def send(self, delivery: Delivery[SlackDestination]) -> Done:
        reply = await self._post(await self.preview(delivery), delivery.attempt)
        if not reply.ok:
            raise _refusal(reply)
        # Slack answers "ok", and compatible services answer that or nothing. Any other body may be a proxy's page.
        if reply.body.strip() not in (b"ok", b""):
            raise Unclear('the reply is not "ok"', reply.status)
        return Done(status=reply.status)

    async def probe(self, attempt: Attempt) -> Done:
        """Check whether Slack is available. This cannot show whether the webhook itself still works."""
        reply = await self._transport.call(Request("HEAD", self._url.origin(), harmless=True), attempt)
        if reply.status >= 500:
            raise refusal(reply)
        return Done()

    async def handshake(self) -> str | None:
        return await self._transport.handshake(self._url)

    async def sign_in(self, attempt: Attempt) -> Done:
        """Post an empty message. A working webhook answers 400 because the text is missing, and posts nothing."""
        reply = await self._post({}, attempt)
        if not reply.ok and (reply.status != 400 or reply.body == b"invalid_token"):
            raise _refusal(reply)
        return Done()

    async def preview(self, delivery: Delivery[SlackDestination]) -> dict[str, Any]:
        settings = delivery.settings
        text = settings.template.render(delivery.variables()).strip()
        return {"text": text, "mrkdwn": settings.formatting, "unfurl_links": False, "unfurl_media": False}

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _post(self, message: dict[str, Any], attempt: Attempt) -> Reply:
        request = Request("POST", self._url, {"content-type": "application/json"}, orjson.dumps(message), shown_path="")
        return await self._transport.call(request, attempt)


def _refusal(reply: Reply) -> NotDone:
    outcome = Forbidden(f"HTTP {reply.status}", reply.status) if reply.status in _DEAD_HOOK else refusal(reply)
    if re.fullmatch(rb"[a-z]+(_[a-z]+)+", reply.body):
        outcome.cause += f": {reply.body.decode()}"
    return outcome

"""Delivers to any HTTP API, with one templated request for each delivery or for each batch of deliveries."""

import uuid
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

from yarl import URL

from forebay.config.integrations import Integration
from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.base import Connector, Discrepancy, Mismatch
from forebay.connectors.http.caller import Caller, HttpDelivery
from forebay.connectors.http.requests import batch_body
from forebay.connectors.http.settings import Batch, HttpDestination, HttpIntegration, signing_key
from forebay.connectors.http.upsert import Upsert
from forebay.connectors.http.verdicts import Answer, share_of, unknown_refusal
from forebay.connectors.net.auth import Client, Tokens, basic
from forebay.connectors.net.batcher import Batcher
from forebay.connectors.net.pages import Page, PageRequest
from forebay.connectors.net.transport import Request, Transport
from forebay.model.outcomes import FOUND_BY_A_CHECK, Absent, Done, Forbidden, NotDone, Rejected, Scope, Suppressed

_BATCH_KEYS = uuid.UUID("6f1c0f0e-5d0b-4b7e-9a55-0c7b1f3f6a21")  # the UUID namespace for batch idempotency keys
_NOT_FOUND = "not found by a check"
_FOUND = "FOUND_ID"  # in a preview, stands for the id of the record that `find` finds


class HttpConnector(Connector[HttpDestination]):
    def __init__(self, config: HttpIntegration, destinations: Mapping[str, HttpDestination], vault: Vault) -> None:
        self._config = config
        self._transport = Transport(config.timeout, config.ca_file)
        headers = {name: value.get_secret_value() for name, value in config.headers.items()}
        client = Client(self._transport, _credentials(config, self._transport, vault))
        self._use(Caller(client, URL(config.base_url), headers, list(map(signing_key, config.signing_secret))), config)

    @classmethod
    def on_account(cls, config: Integration, client: Client, root: str) -> Self:
        """Build an HTTP connector that uses a vendor connector's authenticated client.

        The new connector only makes calls. The vendor's connector still probes, checks credentials and closes the
        client.
        """
        connector = cls.__new__(cls)
        connector._use(Caller(client, URL(root), {}, ()), config)
        return connector

    def _use(self, caller: Caller, config: Integration) -> None:
        self._caller = caller
        self._timeout_s = config.timeout
        self._batchers: dict[str, Batcher[tuple[HttpDelivery, Request], Done]] = {}  # destination name -> its batcher

    async def send(self, delivery: HttpDelivery) -> Done:
        settings, requests = delivery.settings, delivery.settings.requests
        if requests.find:
            return await Upsert(self._caller, delivery, requests.find, self._timeout_s).send()
        if batch := settings.batch:
            if delivery.destination not in self._batchers:
                self._batchers[delivery.destination] = Batcher(partial(self._send_batch, batch), batch.size)
            request = self._caller.request(delivery, requests.send, writes=True)
            return await self._batchers[delivery.destination].submit((delivery, request), delivery.attempt)
        answer = await self._caller.call(delivery, requests.send, writes=True)
        answer.require_done()
        return answer.done(answer.remote_id())

    async def send_opt_out(self, delivery: HttpDelivery) -> Done:
        if not delivery.contact.opted_out:
            raise Suppressed("opted_in")
        return await self.send(delivery)

    async def verify(self, delivery: HttpDelivery) -> Done | None:
        requests = delivery.settings.requests
        if requests.find:
            return await Upsert(self._caller, delivery, requests.find, self._timeout_s).verify()
        if not requests.verify:
            return await super().verify(delivery)
        answer = await self._caller.call(delivery, requests.verify, writes=False)
        if not answer.shows_it_happened(was_delete=requests.send.method(delivery.variables()) == "DELETE"):
            raise Absent(_NOT_FOUND, answer.reply.status)
        return answer.done(answer.remote_id(), FOUND_BY_A_CHECK)

    async def inspect(self, delivery: HttpDelivery) -> list[Discrepancy]:
        if not (find := delivery.settings.requests.find):
            return await super().inspect(delivery)
        search = await self._caller.call(delivery, find, writes=False)
        return [] if search.found_id() else [Discrepancy(Mismatch.MISSING, _NOT_FOUND)]

    async def probe(self, attempt: Attempt) -> Done:
        if not (reply := await self._caller.probe(self._config.probe_path, attempt)).ok:
            raise unknown_refusal(reply)
        return Done(status=reply.status)

    async def get_page(self, request: PageRequest, attempt: Attempt) -> Page:
        return await self._caller.get_page(request, attempt)

    async def sign_in(self, attempt: Attempt) -> Done | None:
        return None if self._config.probe_path is None else await self.probe(attempt)

    async def handshake(self) -> str | None:
        return await self._transport.handshake(URL(self._config.base_url))

    async def preview(self, delivery: HttpDelivery) -> dict[str, Any]:
        settings, requests = delivery.settings, delivery.settings.requests
        request = self._caller.request(delivery, requests.send, writes=True)
        if settings.batch:  # shown as a batch of one
            request.body = batch_body(settings.batch.body, [request.body or b"null"])
        shown = _shown(request) | {"headers": self._caller.header_names(request)}
        # A header that is plain text may be a credential, so only the templated ones are shown with their values.
        templated = [name for name, each in requests.headers.items() if each.constant is None]
        if values := {name: request.headers[name] for name in templated if name in request.headers}:
            shown["header_values"] = values
        if requests.find:
            search = self._caller.request(delivery, requests.find, writes=False)
            shown = {"find": search.shown_path} | ({"find_body": search.body.decode()} if search.body else {}) | shown
        if requests.update:
            shown["update_if_found"] = _shown(
                self._caller.request(delivery, requests.update, writes=True, found=_FOUND)
            )
        return shown

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _send_batch(
        self, batch: Batch, members: list[tuple[HttpDelivery, Request]], attempt: Attempt
    ) -> list[Done | NotDone]:
        first, request = members[0]
        key = str(uuid.uuid5(_BATCH_KEYS, " ".join(delivery.key for delivery, _ in members)))
        body = batch_body(batch.body, [each.body or b"null" for _, each in members])
        request = replace(request, headers={**request.headers, "idempotency-key": key}, body=body)
        reply = await self._caller.send(request, key, attempt)
        try:
            Answer(reply, first).require_done()
        except Forbidden as refused:  # one delivery may be the cause, so let the batcher split the batch
            raise Rejected(refused.cause, refused.status).blaming(Scope.UNKNOWN) from None
        answers = (Answer(share_of(reply, n, len(members)), delivery) for n, (delivery, _) in enumerate(members))
        return list(map(self._outcome_in_batch, answers))

    def _outcome_in_batch(self, share: Answer) -> Done | NotDone:
        """Return one delivery's outcome from its entry in a batch's reply. Some APIs accept only part of a batch."""
        try:
            share.require_no_denial()
        except Rejected as denial:
            return self._caller.retry_rules(share.reply) or denial
        return share.done(share.remote_id())


def _shown(request: Request) -> dict[str, Any]:
    return {"method": request.method, "path": request.shown_path, "body": request.body and request.body.decode()}


def _credentials(config: HttpIntegration, transport: Transport, vault: Vault) -> str | Tokens | None:
    if grant := config.oauth or config.service_account:
        return Tokens(grant, transport, vault)
    if config.username is not None:
        return basic(config.username, config.password.get_secret_value())
    return f"Bearer {config.token.get_secret_value()}" if config.token else None

"""A client for a CRM's JSON API, which raises error replies as outcomes, and the outcomes that allow recovery."""

import asyncio
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any
from urllib.parse import quote

import orjson
from yarl import URL

from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.crm.settings import CrmIntegration, OAuthIntegration
from forebay.connectors.net.auth import Client, RetryRules, Tokens
from forebay.connectors.net.statuses import Reply, refusal
from forebay.connectors.net.transport import Request, Transport
from forebay.model.outcomes import Failed, NotDone, Rejected, Unclear

Json = dict[str, Any]


class JsonApi:
    def __init__(
        self,
        config: CrmIntegration,
        vault: Vault,
        authorization: str | None,
        retry_rules: RetryRules,
        judge: Callable[[Reply], NotDone | None],
    ) -> None:
        """Set up the client with two functions that turn error replies into outcomes.

        `retry_rules` recognises "try again later". It applies to every call on the account, including the calls of
        `http` destinations and of schedules that fetch listings. `judge` classifies the remaining errors, but only for
        the endpoints that the CRM's own connector calls.
        """
        self.root = config.root
        self.vault = vault
        self._judge = judge
        self._transport = Transport(config.timeout, config.ca_file)
        oauth = config.oauth if isinstance(config, OAuthIntegration) else None
        credentials = Tokens(oauth, self._transport, vault) if oauth else authorization
        self.client = Client(self._transport, credentials, retry_rules)
        # Limit concurrent calls here too, because batched deliveries can be reading, creating and updating at once.
        self._slots = asyncio.Semaphore(config.concurrency)

    async def read(
        self, path: str, attempt: Attempt, query: Mapping[str, str] | None = None, body: object = None
    ) -> Any:
        """Make a call that changes nothing: a GET, or a POST if there is a body."""
        return await self._call(self._request("GET" if body is None else "POST", path, query, body, {}), attempt, True)

    async def find(self, path: str, attempt: Attempt, query: Mapping[str, str] | None = None) -> Any:
        """Like `read`, but returns None on a 404."""
        try:
            return await self.read(path, attempt, query)
        except NotDone as outcome:
            if outcome.status == 404:
                return None
            raise

    async def write(
        self,
        method: str,
        path: str,
        attempt: Attempt,
        body: object = None,
        *,
        query: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        proof: str | None = None,
    ) -> Any:
        """Make a call that changes data. Raises `Unclear` if `proof` names a JSON key that the reply lacks."""
        content = await self._call(self._request(method, path, query, body, headers or {}), attempt, False)
        if proof and not (isinstance(content, dict) and content.get(proof)):
            raise Unclear(f'the reply has no "{proof}"')
        return content

    async def handshake(self) -> str | None:
        return await self._transport.handshake(URL(self.root))

    async def close(self) -> None:
        await self.client.close()

    def _request(
        self, method: str, path: str, query: Mapping[str, str] | None, body: object, headers: Mapping[str, str]
    ) -> Request:
        url = URL(self.root + path, encoded=True).with_query(query)
        if body is None:
            return Request(method, url, headers)
        return Request(method, url, {"content-type": "application/json", **headers}, orjson.dumps(body))

    async def _call(self, request: Request, attempt: Attempt, harmless: bool) -> Any:
        request.harmless = harmless
        async with self._slots:
            reply = await self.client.call(request, attempt)
        if not reply.ok:
            outcome = self._judge(reply) or refusal(reply, checkable=True)
        elif (content := reply.json()) is not None or reply.status == 204:
            return content
        else:
            outcome = Unclear("the reply is not JSON", reply.status)
        if harmless and isinstance(outcome, Unclear):
            outcome = outcome.as_failed()
        raise outcome


def segment(text: str) -> str:
    return quote(text, safe="")


def cause_of(codes: Iterable[object], fields: Collection[object] = ()) -> str:
    """Build the error text of a failed call from error codes and field names.

    A vendor's messages are omitted, because they quote the lead's data.
    """

    def names(words: Iterable[object]) -> str:
        return ", ".join(sorted({str(word) for word in words if re.fullmatch(r"[A-Za-z][\w. ]{0,80}", str(word))}))

    return ": ".join(filter(None, (names(filter(None, codes)) or "refused", names(fields))))


class Stale(NotDone):
    """The CRM's data changed after it was read.

    The delivery reads the data again and retries once, before this outcome is recorded.
    """


class Moved(Stale, Failed):
    """The record was deleted, merged or converted after it was read."""


class Duplicate(Stale, Rejected):
    """A duplicate rule matched a record, which may have been created after the search."""


class Refused(Rejected):
    """The vendor refused the values of specific fields. The write is repeated without those values."""

    def __init__(self, codes: Mapping[str, str], status: int | None = None, needed: Iterable[str] = ()) -> None:
        super().__init__(cause_of(codes.values(), codes), status)
        self.codes = {name: cause_of([code]) for name, code in codes.items()}
        self.needed = set(needed)  # required fields that had no value

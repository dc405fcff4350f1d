"""Makes an `http` destination's calls, with the integration's base URL, credentials and signature."""

import base64
import hmac
import time
from collections.abc import Mapping, Sequence
from functools import lru_cache

from yarl import URL

from forebay.connectors.attempt import Attempt
from forebay.connectors.base import Delivery
from forebay.connectors.http.requests import RequestTemplate, default_body
from forebay.connectors.http.settings import HttpDestination
from forebay.connectors.http.verdicts import Answer
from forebay.connectors.net.auth import Client
from forebay.connectors.net.pages import Page, PageRequest, page_of
from forebay.connectors.net.statuses import Reply
from forebay.connectors.net.transport import Request
from forebay.model.outcomes import Rejected
from forebay.templates import escaping

HttpDelivery = Delivery[HttpDestination]


class Caller:
    def __init__(self, client: Client, base: URL, headers: Mapping[str, str], signing_keys: Sequence[bytes]) -> None:
        self._client = client
        self.retry_rules = client.retry_rules
        self._base = base.with_fragment(None)
        self._headers = headers
        self._signing_keys = signing_keys
        self.url = lru_cache(maxsize=64)(self._url)  # cached, because most destinations have one fixed path

    def request(self, delivery: HttpDelivery, template: RequestTemplate, *, writes: bool, **extras: str) -> Request:
        """Render a request. `send` adds the integration's own headers later."""
        requests, values = delivery.settings.requests, delivery.variables(**extras)
        method, path, body = template.render(values)
        headers = {"idempotency-key": delivery.key} if writes else {}
        headers |= {name: each.render(values) for name, each in requests.headers.items() if name != "content-type"}
        if writes and body is None and method not in ("GET", "DELETE"):
            body = default_body(delivery.submission)
        if body is not None:
            headers["content-type"] = requests.content_type
        return Request(method, self.url(path), headers, body, harmless=not writes, shown_path=path)

    async def call(self, delivery: HttpDelivery, template: RequestTemplate, *, writes: bool, **extras: str) -> Answer:
        request = self.request(delivery, template, writes=writes, **extras)
        return Answer(await self.send(request, delivery.key, delivery.attempt), delivery)

    async def send(self, request: Request, key: str, attempt: Attempt) -> Reply:
        request.headers = {
            **self._headers,
            **_webhook_headers(key, request.body, self._signing_keys),
            **request.headers,
        }
        return await self._client.call(request, attempt)

    def header_names(self, request: Request) -> list[str]:
        return sorted({*self._headers, *request.headers})

    async def probe(self, path: str | None, attempt: Attempt) -> Reply:
        # By default, probe the host's root and not `base_url`, because some services treat any request to `base_url` as
        # a delivery.
        method, url = (
            ("HEAD", self._base.origin()) if path is None else ("GET", self.url(escaping.URL_PATH.literal(path)))
        )
        return await self._client.call(Request(method, url, self._headers, harmless=True), attempt)

    async def get_page(self, page: PageRequest, attempt: Attempt) -> Page:
        address, body = page.address, page.body.encode() if page.body else None
        if address.startswith("/"):
            url = self._url(escaping.URL_PATH.literal(address))
        elif (url := URL(address)).origin() != self._base.origin():
            raise Rejected("the page is on another host, which must not see the credentials")
        elif lacking := {name: value for name, value in self._base.query.items() if name not in url.query}:
            url = url.update_query(lacking)  # keep the query parameters of `base_url`, which may include an API key
        request = Request(page.method, url, {**self._headers, **page.headers}, body, harmless=True)
        return page_of(url, await self._client.call(request, attempt))

    def _url(self, path_and_query: str) -> URL:
        path, _, query = path_and_query.partition("?")
        return URL.build(
            scheme=self._base.scheme,
            authority=self._base.raw_authority,
            path=f"{self._base.raw_path.rstrip('/')}/{path.removeprefix('/')}" if path else self._base.raw_path,
            query_string="&".join(filter(None, (self._base.raw_query_string, query))),
            encoded=True,
        )


def _webhook_headers(key: str, body: bytes | None, signing_keys: Sequence[bytes]) -> dict[str, str]:
    """The Standard Webhooks headers. While a secret is being rotated, the old and new secrets each add a signature."""
    timestamp = str(int(time.time()))
    headers = {"webhook-id": key, "webhook-timestamp": timestamp}
    if signing_keys:
        signed = f"{key}.{timestamp}.".encode() + (body or b"")
        digests = (base64.b64encode(hmac.digest(each, signed, "sha256")).decode() for each in signing_keys)
        headers["webhook-signature"] = " ".join(f"v1,{digest}" for digest in digests)
    return headers

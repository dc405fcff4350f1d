"""Signing in to an HTTP API, and renewing an access token that the API refuses."""

import asyncio
import base64
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from urllib.parse import quote_plus, urlencode

from yarl import URL

from forebay.config.http import OAuth, ServiceAccount, ServiceAccountKey
from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.net.statuses import Reply, refusal
from forebay.connectors.net.transport import Request, Transport
from forebay.model.errors import LedgerUnavailable
from forebay.model.outcomes import Failed, NotDone, Rejected, Unauthorized, Unclear, Withheld

_FAILURE_SHARED_FOR_S = 0.5
_NEW_FOR_S = 60

# Recognises a vendor's own ways of saying "try again later". Returns None for every other reply.
RetryRules = Callable[[Reply], NotDone | None]


def basic(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


class Tokens:
    """Fetches and renews an OAuth 2 access token, which all of an integration's calls share."""

    def __init__(self, config: OAuth | ServiceAccount, transport: Transport, vault: Vault) -> None:
        self._config = config
        self._transport = transport
        self._vault = vault
        self._refreshing = asyncio.Lock()
        self._header = ""
        self._renew_at = 0.0
        self._failure: NotDone | None = None
        self._failed_at = -math.inf
        self._issued_at = 0.0
        self._has_worked = False

    async def header(self, attempt: Attempt, *, refused: str | None = None) -> str:
        """Return the Authorization header's value.

        If the API has `refused` the current value, fetch a new token first.
        """
        if refused == self._header:
            self._renew_at = 0
        if time.monotonic() >= self._renew_at:
            async with self._refreshing:
                if time.monotonic() >= self._renew_at:
                    await self._refresh_once(attempt)
        return self._header

    def note_reply(self, header: str, reply: Reply) -> None:
        self._has_worked |= reply.status not in (401, 403) and header == self._header

    def may_have_expired(self, header: str, reply: Reply) -> bool:
        """Whether a call that was made with this Authorization header should be repeated with a new token.

        Some APIs answer an expired token with 403, which matters if the token's lifetime is unknown. But a new token
        that has only ever received 403 lacks a permission, and renewing it for every call would waste the quota.
        """
        if reply.status != 403 or "Retry-After" in reply.headers:
            return reply.status == 401
        if header != self._header or not self._renew_at:  # another call has found that the token expired
            return True
        return self._renew_at == math.inf and (self._has_worked or time.monotonic() > self._issued_at + _NEW_FOR_S)

    async def _refresh_once(self, attempt: Attempt) -> None:
        if self._failure and time.monotonic() < self._failed_at + _FAILURE_SHARED_FOR_S:
            raise replace(self._failure)
        try:
            await self._refresh(attempt)
        except LedgerUnavailable:
            raise Withheld("database unavailable") from None
        except (Failed, Unauthorized) as failure:
            self._failure, self._failed_at = failure, time.monotonic()
            raise

    async def _refresh(self, attempt: Attempt) -> None:
        config = self._config
        configured = (
            config.refresh_token.get_secret_value() if isinstance(config, OAuth) and config.refresh_token else None
        )
        # The vault's entry is named after the configured token, so configuring a new token makes Forebay ignore the old
        # entry.
        stored_as = f"refresh token\0{configured}"
        refresh_token = configured and (await self._vault.get(stored_as) or configured)
        request = _token_request(config, refresh_token) if isinstance(config, OAuth) else _signed_request(config)
        reply = await self._transport.call(request, attempt)
        match reply.json():
            case {"access_token": str(token)} as grant if reply.ok and token.isprintable():
                self._issued_at, self._has_worked = time.monotonic(), False
            case _:
                raise _no_token(reply)
        if refresh_token and (rotated := grant.get("refresh_token")) and rotated != refresh_token:
            await self._vault.put(stored_as, str(rotated))
        lifetime = str(grant.get("expires_in"))
        lifetime_s = float(lifetime) if lifetime.replace(".", "", 1).isdecimal() else math.inf
        self._header, self._renew_at = f"Bearer {token}", time.monotonic() + 0.9 * lifetime_s


def _token_request(config: OAuth, refresh_token: str | None) -> Request:
    secret = config.client_secret.get_secret_value()
    form = {
        "grant_type": "refresh_token" if refresh_token else "client_credentials",
        "refresh_token": refresh_token,
        "scope": config.scope,
        **{name: value.get_secret_value() for name, value in config.parameters.items()},
    }
    if config.client_auth == "basic":
        return _sign_in(config.token_url, form, authorization=basic(quote_plus(config.client_id), quote_plus(secret)))
    return _sign_in(config.token_url, form | {"client_id": config.client_id, "client_secret": secret})


def _signed_request(account: ServiceAccount) -> Request:
    """Build a token request for a service account, using the JWT grant of RFC 7523."""
    import jwt  # imported here because it is slow to import

    key, now = ServiceAccountKey.model_validate_json(account.key.get_secret_value()), int(time.time())
    claims = {"iss": key.client_email, "scope": account.scope, "aud": key.token_uri, "iat": now, "exp": now + 3600}
    claims |= {"sub": account.subject} if account.subject else {}
    assertion = jwt.encode(claims, key.private_key.get_secret_value(), "RS256")
    return _sign_in(
        key.token_uri, {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}
    )


def _sign_in(url: str, form: Mapping[str, str | None], **headers: str) -> Request:
    headers |= {"content-type": "application/x-www-form-urlencoded", "accept": "application/json"}
    body = urlencode({name: value for name, value in form.items() if value}).encode()
    return Request("POST", URL(url), headers, body, harmless=True, is_sign_in=True)


def _no_token(reply: Reply) -> NotDone:
    """The outcome of a failed token request. It is never `Unclear`, because the delivery itself was not sent."""
    if reply.ok:
        return Failed("token endpoint: no access token in the reply", reply.status)
    cause = f"token endpoint: HTTP {reply.status}"
    match outcome := refusal(reply):
        case Rejected() | Unauthorized():
            return Unauthorized(cause, reply.status)
        case Failed() | Unclear():
            return Failed(cause, reply.status, outcome.wait_s)
    return outcome


class Client:
    """Makes every call of one integration, with its credentials and under its vendor's retry rules."""

    def __init__(
        self, transport: Transport, credentials: str | Tokens | None, retry_rules: RetryRules = lambda reply: None
    ) -> None:
        self._transport = transport
        self._credentials = credentials
        self.retry_rules = retry_rules

    async def call(self, request: Request, attempt: Attempt) -> Reply:
        """Make an authenticated call and return the reply.

        Raises `NotDone` if no reply comes, or if the vendor's retry rules say that the reply means "try again later".
        """
        if not isinstance(tokens := self._credentials, Tokens):
            return await self._call_as(tokens, request, attempt)
        header = await tokens.header(attempt)
        reply = await self._call_as(header, request, attempt)
        if tokens.may_have_expired(header, reply):
            header = await tokens.header(attempt, refused=header)
            reply = await self._call_as(header, request, attempt)
        tokens.note_reply(header, reply)
        return reply

    async def close(self) -> None:
        await self._transport.aclose()

    async def _call_as(self, authorization: str | None, request: Request, attempt: Attempt) -> Reply:
        if authorization:
            request = replace(request, headers={**request.headers, "authorization": authorization})
        reply = await self._transport.call(request, attempt)
        if outcome := self.retry_rules(reply):
            raise outcome
        return reply

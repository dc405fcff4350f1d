"""An OAuth 2 token endpoint for simulated APIs."""

import base64
import math
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import unquote_plus

from forebay.rehearsal.simulator import Call, Reply, json_reply


def basic_credentials(call: Call) -> tuple[str, str] | None:
    """The user name and password of a call that uses HTTP Basic."""
    scheme, _, encoded = call.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return None
    try:
        user, colon, password = base64.b64decode(encoded, validate=True).decode().partition(":")
    except ValueError:
        return None
    return (user, password) if colon else None


@dataclass
class OAuthServer:
    client_id: str = "client-id"
    client_secret: str = "client-secret"
    refresh_token: str = "refresh-token"  # the only refresh token that is currently valid
    rotate_refresh_tokens: bool = False
    # Access token lifetime; with None, tokens last until revoked and replies omit `expires_in`.
    expires_in: float | None = 3600
    grants: tuple[str, ...] = ("client_credentials", "refresh_token")
    tokens_issued: int = field(default=0, init=False)
    _expiries: dict[str, float] = field(default_factory=dict, init=False, repr=False)

    def revoke_access_token(self) -> None:
        """Revoke every access token issued so far."""
        self._expiries.clear()

    def accepts(self, call: Call) -> bool:
        scheme, _, token = call.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and time.monotonic() < self._expiries.get(token, -math.inf)

    def grant(self, call: Call, **vendor_fields: object) -> Reply:
        """Answer a call to the token endpoint."""
        form = call.form()
        if error := self._error_code(call, form):
            return json_reply(401 if error == "invalid_client" else 400, {"error": error})
        token = secrets.token_urlsafe(18)
        self.tokens_issued += 1
        self._expiries[token] = time.monotonic() + (math.inf if self.expires_in is None else self.expires_in)
        granted = {"access_token": token, "token_type": "Bearer", **vendor_fields}
        if self.expires_in is not None:
            granted["expires_in"] = self.expires_in
        if form["grant_type"] == "refresh_token":
            if self.rotate_refresh_tokens:
                self.refresh_token = secrets.token_urlsafe(18)
            granted["refresh_token"] = self.refresh_token
        return json_reply(200, granted)

    def _error_code(self, call: Call, form: dict[str, str]) -> str | None:
        # RFC 6749 section 2.3.1 form-encodes the client id and secret before they go into the Basic header.
        basic = tuple(map(unquote_plus, basic_credentials(call) or ()))
        client = basic or (form.get("client_id"), form.get("client_secret"))
        if client != (self.client_id, self.client_secret):
            return "invalid_client"
        if form.get("grant_type") not in self.grants:
            return "unsupported_grant_type"
        if form["grant_type"] == "refresh_token" and form.get("refresh_token") != self.refresh_token:
            return "invalid_grant"
        return None

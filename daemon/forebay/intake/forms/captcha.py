"""Checks a captcha token as soon as the post arrives, because tokens expire within minutes."""

from typing import Any, NamedTuple
from urllib.parse import urlencode

import structlog
from yarl import URL

from forebay.config.forms import Captcha, Form
from forebay.connectors.net.transport import Request, Transport
from forebay.intake.forms.visitors import IpAddress
from forebay.model.outcomes import NotDone

log = structlog.get_logger()

FAILED, UNCHECKED = "captcha_failed", "captcha_unchecked"


class _Provider(NamedTuple):
    field: str
    verify_url: str


_PROVIDERS = {
    "turnstile": _Provider("cf-turnstile-response", "https://challenges.cloudflare.com/turnstile/v0/siteverify"),
    "hcaptcha": _Provider("h-captcha-response", "https://api.hcaptcha.com/siteverify"),
    "recaptcha": _Provider("g-recaptcha-response", "https://www.google.com/recaptcha/api/siteverify"),
}
# One provider's widget may also fill in another provider's field, so all of these fields are removed from the data.
TOKEN_FIELDS = frozenset(provider.field for provider in _PROVIDERS.values())
_NOT_THE_VISITORS_FAULT = frozenset(
    ("missing-input-secret", "invalid-input-secret", "sitekey-secret-mismatch", "bad-request", "internal-error")
)


class Verifier:
    def __init__(self) -> None:
        self._transports: dict[float, Transport] = {}  # timeout -> HTTP client
        self._last_errors: dict[str, str] = {}  # form -> last error, so that a repeated error is logged once

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    async def quarantine_reason(
        self, name: str, form: Form, fields: dict[str, Any], address: IpAddress | None
    ) -> str | None:
        """Verify the post's captcha token. Returns why the submission should be quarantined, or None."""
        if (captcha := form.captcha) is None:
            return None
        token = fields.get(_PROVIDERS[captcha.provider].field)
        if not isinstance(token, str) or not token or not token.isascii():
            return FAILED
        try:
            reply = await self._verify(captcha, token, address)
        except NotDone as outcome:
            return self._unchecked(name, outcome.cause)
        if not isinstance(reply, dict) or not isinstance(reply.get("success"), bool):
            return self._unchecked(name, "the reply has no verdict")
        if faults := [code for code in _NOT_THE_VISITORS_FAULT if code in str(reply.get("error-codes"))]:
            return self._unchecked(name, min(faults))
        self._last_errors.pop(name, None)
        return None if _passes(reply, captcha, form) else FAILED

    async def _verify(self, captcha: Captcha, token: str, address: IpAddress | None) -> Any:
        parameters = {"secret": captcha.secret.get_secret_value(), "response": token}
        if address and address.is_global:
            parameters["remoteip"] = str(address)
        if captcha.timeout not in self._transports:
            self._transports[captcha.timeout] = Transport(captcha.timeout)
        url = URL(captcha.verify_url or _PROVIDERS[captcha.provider].verify_url)
        request = Request(
            "POST", url, {"content-type": "application/x-www-form-urlencoded"}, urlencode(parameters).encode()
        )
        # The HTTP status is ignored, because providers use different statuses for a failed check.
        return (await self._transports[captcha.timeout].call(request)).json()

    def _unchecked(self, name: str, cause: str) -> str:
        if self._last_errors.get(name) != cause:
            self._last_errors[name] = cause
            log.warning("captchas cannot be checked; quarantining", form=name, cause=cause)
        return UNCHECKED


def _passes(reply: dict[str, Any], captcha: Captcha, form: Form) -> bool:
    host, score = reply.get("hostname"), reply.get("score")
    hosts = [URL(origin).raw_host for origin in form.allowed_origins or ()]
    return (
        reply["success"]
        and (not hosts or host in (*hosts, None, "", "not-provided"))
        and captcha.action in (None, reply.get("action"))
        # Only reCAPTCHA's score is compared. hCaptcha's score is inverted, and is already reflected in `success`.
        and not (captcha.provider == "recaptcha" and isinstance(score, int | float) and score < captcha.min_score)
    )

"""Framer's webhook: the body is the fields alone, and the submission's id is in a header."""

from collections.abc import Iterator

from forebay.intake.webhooks.base import Event, Headers, Response, Sender

_ID = "Framer-Webhook-Submission-Id"


def _read(event: Event) -> Iterator[Response]:
    yield Response(event.headers.get(_ID) or None, list(event.body.items()))


def _signed(body: bytes, headers: Headers) -> bytes:
    return body + headers.get(_ID, "").encode(errors="replace")


FRAMER = Sender("Framer", _read, "Framer-Signature", lambda mac: f"sha256={mac.hex()}", _signed)

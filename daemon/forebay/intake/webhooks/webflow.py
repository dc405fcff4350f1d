"""Webflow's webhook."""

import time
from collections.abc import Iterator

from forebay.intake.http.refusal import refuse
from forebay.intake.webhooks.base import Event, Headers, Response, Sender, id_text
from forebay.model.submissions import source_of

_TIMESTAMP = "X-Webflow-Timestamp"
_TOLERANCE_S = 300


def _read(event: Event) -> Iterator[Response]:
    if event.body["triggerType"] == "form_submission":
        sent = event.body["payload"]
        source = source_of(form_name=sent.get("name"), page=sent.get("pageUrl"))
        yield Response(id_text(sent["id"]), list(sent["data"].items()), form_id=sent.get("formId"), source=source)


def _signed(body: bytes, headers: Headers) -> bytes:
    milliseconds = headers.get(_TIMESTAMP, "").encode(errors="replace")[:20]
    if not milliseconds.isdigit() or abs(int(milliseconds) / 1000 - time.time()) > _TOLERANCE_S:
        raise refuse(401, "UNAUTHORIZED", f"{_TIMESTAMP} is missing, or more than five minutes from now.")
    return milliseconds + b":" + body


WEBFLOW = Sender("Webflow", _read, "X-Webflow-Signature", signed=_signed)

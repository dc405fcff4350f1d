"""Typeform's webhook."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from forebay.intake.webhooks.base import Event, Json, Response, Sender, id_text
from forebay.model.submissions import source_of

_GENERATED_REF = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9A-Z]{26}|[0-9a-f]{16}")
_ABOUT_AN_ANSWER = {"type", "field", "answer_url"}


def _read(event: Event) -> Iterator[Response]:
    if not (kind := event.body["event_type"]).startswith("form_response"):
        return
    sent = event.body["form_response"]
    definition = sent.get("definition") or {}
    titles = {field["id"]: field.get("title") for field in definition.get("fields", ())}
    answers = [(_name(answer["field"], titles), answer) for answer in sent.get("answers") or ()]
    hidden = dict(sent.get("hidden") or {}) | {each["key"]: each[each["type"]] for each in sent.get("variables") or ()}
    if kind == "form_response_partial":
        hidden["_partial"] = True
    yield Response(
        f"{id_text(sent['token'])} {kind}",
        answers=[(name, _value(answer)) for name, answer in answers],
        hidden=list(hidden.items()),
        email_questions=[name for name, answer in answers if "email" in answer],
        form_id=sent.get("form_id"),
        source=source_of(form_name=definition.get("title")),
    )


def _name(field: Json, titles: dict[str, str]) -> str:
    ref: str | None = field.get("ref")
    return ref if ref and not _GENERATED_REF.fullmatch(ref) else titles.get(field["id"]) or ref or field["id"]


def _value(answer: Json) -> Any:
    kind = answer["type"] if answer["type"] in answer else next(iter(answer.keys() - _ABOUT_AN_ANSWER), "")
    value = answer.get(kind)
    match kind:
        case "choice" if value:
            return value.get("other") or value.get("label")
        case "choices" if value:
            return [*(value.get("labels") or ()), *filter(None, [value.get("other")])]
        case "date" if value:  # a day is sometimes written as its midnight in UTC, which is another day in America
            return re.sub(r"T00:00:00(\.0+)?Z$", "", value)
    return value


TYPEFORM = Sender("Typeform", _read, "Typeform-Signature", lambda mac: f"sha256={b64encode(mac).decode()}")

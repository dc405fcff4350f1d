"""Readers for the webhooks of Typeform, Tally, Reform, Webflow and Framer."""

import re
import time
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from forebay.intake.http.refusal import refuse
from forebay.intake.webhooks.base import Event, Headers, Json, Response, Sender, declared_types, id_text
from forebay.model.submissions import source_of

# A reference that Typeform generated. It means nothing to a reader, so the question's title is used instead.
_GENERATED_REF = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9A-Z]{26}|[0-9a-f]{16}")
_TYPEFORM_METADATA = {"type", "field", "answer_url"}


def _read_typeform(event: Event) -> Iterator[Response]:
    if not (kind := event.body["event_type"]).startswith("form_response"):
        return
    sent = event.body["form_response"]
    definition = sent.get("definition") or {}
    titles = {field["id"]: field.get("title") for field in definition.get("fields", ())}
    answers = [(_typeform_name(answer["field"], titles), answer) for answer in sent.get("answers") or ()]
    hidden = dict(sent.get("hidden") or {}) | {each["key"]: each[each["type"]] for each in sent.get("variables") or ()}
    if kind == "form_response_partial":
        hidden["_partial"] = True
    yield Response(
        f"{id_text(sent['token'])} {kind}",
        answers=[(name, _typeform_value(answer)) for name, answer in answers],
        hidden=list(hidden.items()),
        types=declared_types(
            ((name, _typeform_kind(answer)) for name, answer in answers), {"email": "email", "phone_number": "phone"}
        ),
        form_id=sent.get("form_id"),
        source=source_of(form_name=definition.get("title")),
    )


def _typeform_name(field: Json, titles: dict[str, str]) -> str:
    ref: str | None = field.get("ref")
    return ref if ref and not _GENERATED_REF.fullmatch(ref) else titles.get(field["id"]) or ref or field["id"]


def _typeform_kind(answer: Json) -> str:
    """The member that holds the answer's value. Usually `type` names it."""
    kind: str = answer["type"]
    return kind if kind in answer else next(iter(answer.keys() - _TYPEFORM_METADATA), "")


def _typeform_value(answer: Json) -> Any:
    kind = _typeform_kind(answer)
    value = answer.get(kind)
    match kind:
        case "choice" if value:
            return value.get("other") or value.get("label")
        case "choices" if value:
            return [*(value.get("labels") or ()), *filter(None, [value.get("other")])]
        case "date" if value:  # Typeform may send midnight in UTC, which is the previous day in America
            return re.sub(r"T00:00:00(\.0+)?Z$", "", value)
    return value


TYPEFORM = Sender("Typeform", _read_typeform, "Typeform-Signature", lambda mac: f"sha256={b64encode(mac).decode()}")


_TALLY_HIDDEN_TYPES = ("HIDDEN_FIELDS", "CALCULATED_FIELDS")


def _read_tally(event: Event) -> Iterator[Response]:
    if event.body["eventType"] != "FORM_RESPONSE":
        return
    sent = event.body["data"]
    # Tally also sends each checkbox of a group as a separate question. Drop those extra questions.
    repeats = {f"{each['key']}_{option['id']}" for each in sent["fields"] for option in each.get("options") or ()}
    questions = [(each.get("label") or each["key"], each) for each in sent["fields"] if each["key"] not in repeats]
    yield Response(
        id_text(sent["submissionId"]),
        answers=[(name, _tally_value(each)) for name, each in questions if each.get("type") not in _TALLY_HIDDEN_TYPES],
        hidden=[(name, _tally_value(each)) for name, each in questions if each.get("type") in _TALLY_HIDDEN_TYPES],
        types=declared_types(
            ((name, each.get("type")) for name, each in questions),
            {"INPUT_EMAIL": "email", "INPUT_PHONE_NUMBER": "phone"},
        ),
        form_id=sent.get("formId"),
        source=source_of(form_name=sent.get("formName")),
    )


def _tally_value(question: Json) -> Any:
    """The question's answer, with the ids of options, matrix rows and matrix columns replaced by their text."""
    texts = {each["id"]: each["text"] for part in ("options", "rows", "columns") for each in question.get(part) or ()}

    def plain(value: Any) -> Any:
        match value:
            case {"url": link}:
                return link
            case dict():
                return {texts.get(row, row): plain(chosen) for row, chosen in value.items() if chosen}
            case [only] if question.get("type") != "CHECKBOXES":
                return plain(only)
            case list():
                return list(map(plain, value))
            case str():
                return texts.get(value, value)
        return value

    return plain(question.get("value"))


TALLY = Sender("Tally", _read_tally, "Tally-Signature", lambda mac: b64encode(mac).decode())


def _read_reform(event: Event) -> Iterator[Response]:
    if event.body["type"] == "form.submitted":
        submission, form = event.body["payload"]["submission"], event.body["payload"].get("form") or {}
        blocks = (submission["answers"] or {}).items()
        answers = [(each.get("question") or key, each.get("answer")) for key, each in blocks]
        source = source_of(form_name=form.get("name"))
        yield Response(id_text(submission["id"]), answers, form_id=form.get("id"), source=source)


REFORM = Sender("Reform", _read_reform, "Signature")


_WEBFLOW_TIMESTAMP = "X-Webflow-Timestamp"
_WEBFLOW_TOLERANCE_S = 300


def _read_webflow(event: Event) -> Iterator[Response]:
    if event.body["triggerType"] == "form_submission":
        sent = event.body["payload"]
        source = source_of(form_name=sent.get("name"), page=sent.get("pageUrl"))
        yield Response(id_text(sent["id"]), list(sent["data"].items()), form_id=sent.get("formId"), source=source)


def _webflow_signed(body: bytes, headers: Headers) -> bytes:
    milliseconds = headers.get(_WEBFLOW_TIMESTAMP, "").encode(errors="replace")[:20]
    if not milliseconds.isdigit() or abs(int(milliseconds) / 1000 - time.time()) > _WEBFLOW_TOLERANCE_S:
        raise refuse(401, "UNAUTHORIZED", f"{_WEBFLOW_TIMESTAMP} is missing, or more than five minutes from now.")
    return milliseconds + b":" + body


WEBFLOW = Sender("Webflow", _read_webflow, "X-Webflow-Signature", signed=_webflow_signed)


_FRAMER_ID = "Framer-Webhook-Submission-Id"


def _read_framer(event: Event) -> Iterator[Response]:
    """Read Framer's webhook. The body contains only the fields, and the submission's id is in a header."""
    yield Response(event.headers.get(_FRAMER_ID) or None, list(event.body.items()))


def _framer_signed(body: bytes, headers: Headers) -> bytes:
    return body + headers.get(_FRAMER_ID, "").encode(errors="replace")


FRAMER = Sender("Framer", _read_framer, "Framer-Signature", lambda mac: f"sha256={mac.hex()}", _framer_signed)

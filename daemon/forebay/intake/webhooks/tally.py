"""Tally's webhook."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from forebay.intake.webhooks.base import Event, Json, Response, Sender, id_text
from forebay.model.submissions import source_of

_NOT_TYPED = ("HIDDEN_FIELDS", "CALCULATED_FIELDS")


def _read(event: Event) -> Iterator[Response]:
    if event.body["eventType"] != "FORM_RESPONSE":
        return
    sent = event.body["data"]
    # Tally also sends each checkbox of a group as a separate question. Those repeats are dropped.
    repeats = {f"{each['key']}_{option['id']}" for each in sent["fields"] for option in each.get("options") or ()}
    questions = [(each.get("label") or each["key"], each) for each in sent["fields"] if each["key"] not in repeats]
    yield Response(
        id_text(sent["submissionId"]),
        answers=[(name, _value(each)) for name, each in questions if each.get("type") not in _NOT_TYPED],
        hidden=[(name, _value(each)) for name, each in questions if each.get("type") in _NOT_TYPED],
        email_questions=[name for name, each in questions if each.get("type") == "INPUT_EMAIL"],
        form_id=sent.get("formId"),
        source=source_of(form_name=sent.get("formName")),
    )


def _value(question: Json) -> Any:
    """With each id of an option, or of a matrix's row or column, replaced by its text."""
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


TALLY = Sender("Tally", _read, "Tally-Signature", lambda mac: b64encode(mac).decode())

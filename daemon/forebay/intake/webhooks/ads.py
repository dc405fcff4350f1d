"""Readers for the lead ads of Google and Facebook.

Facebook's webhook contains only each lead's id. `connectors/facebook` fetches the answers, which are read here.
"""

import re
from collections.abc import Iterator, Mapping

from forebay.config.forms import FieldType
from forebay.intake.webhooks.base import Event, Json, Response, Sender, declared_types, id_text
from forebay.model.answers import as_text, is_ticked
from forebay.model.submissions import source_of

# The names of standard questions, which are Google's `column_id` and Facebook's `type`.
_STANDARD_TYPES: dict[str, FieldType] = {
    **dict.fromkeys(("EMAIL", "WORK_EMAIL"), "email"),
    **dict.fromkeys(("PHONE", "PHONE_NUMBER", "WORK_PHONE", "WORK_PHONE_NUMBER", "WHATSAPP_NUMBER"), "phone"),
}

_GOOGLE_IDS = ("lead_id", "form_id", "campaign_id", "adgroup_id", "creative_id", "asset_group_id", "gcl_id")
_STANDARD_COLUMN = re.compile(r"[A-Z][A-Z0-9_]*")


def _read_google_ads(event: Event) -> Iterator[Response]:
    lead = event.body
    columns = [(_google_ads_name(column), column) for column in lead["user_column_data"]]
    # Ids are stored as strings, because they overflow some receivers' number types. Google sends 0 for "no id".
    about = [(name, as_text(lead[name])) for name in _GOOGLE_IDS if lead.get(name)]
    test = [("is_test", True)] if lead.get("is_test") else []
    yield Response(
        id_text(lead["lead_id"]),
        answers=[(name, column.get("string_value")) for name, column in columns],
        hidden=[*about, *test],
        types=declared_types(((name, column.get("column_id")) for name, column in columns), _STANDARD_TYPES),
        source=source_of(form_name=as_text(lead.get("form_id"))),
    )


def _google_ads_name(column: Json) -> str:
    """Name a standard column by its id, since its title depends on the language, and a custom column by its title."""
    column_id: str = column.get("column_id") or column["column_name"]
    return column_id.lower() if _STANDARD_COLUMN.fullmatch(column_id) else column.get("column_name") or column_id


GOOGLE_ADS = Sender("Google Ads", _read_google_ads, secret_field="google_key")


_SAMPLE_LEAD = "444444444444"  # sent by the test button in Facebook's app dashboard; no such lead exists
_NOT_ABOUT_THE_AD = ("id", "field_data", "custom_disclaimer_responses", "form")


def _read_facebook(event: Event) -> Iterator[Response]:
    changes = (change for entry in event.body["entry"] for change in entry.get("changes") or ())
    for lead_id in (id_text(each["value"]["leadgen_id"]) for each in changes if each["field"] == "leadgen"):
        if lead_id != _SAMPLE_LEAD:
            yield Response(lead_id, [("leadgen_id", lead_id)])


def _facebook_handshake(query: Mapping[str, str]) -> tuple[str, str]:
    return query.get("hub.verify_token", ""), query.get("hub.challenge", "")


def _read_facebook_lead(lead: Json) -> Response:
    form = lead.get("form", {})
    questions = form.get("questions") or ()
    # A choice arrives as an option key, such as `less_than_10`. The form has the text that the person saw.
    texts = {
        (question.get("key"), option.get("key")): option.get("value")
        for question in questions
        for option in question.get("options") or ()
    }
    answers = []
    for each in lead["field_data"]:
        values = [texts.get((each["name"], value)) or value for value in each.get("values") or ()]
        answers.append((each["name"], values[0] if len(values) == 1 else values))
    # Facebook promises responses only for optional consent boxes. The form cannot be sent with a required box unticked.
    boxes = dict.fromkeys(form.get("required_boxes", ()), True)
    for box in lead.get("custom_disclaimer_responses", ()):
        boxes[box["checkbox_key"]] = is_ticked(box.get("is_checked"))
    return Response(
        id_text(lead["id"]),
        answers=[*answers, *boxes.items()],
        hidden=[("lead_id", lead["id"]), *(pair for pair in lead.items() if pair[0] not in _NOT_ABOUT_THE_AD)],
        types=declared_types(((each.get("key"), each.get("type")) for each in questions), _STANDARD_TYPES),
        form_id=lead.get("form_id"),
        source=source_of(form_name=form.get("name")),
    )


FACEBOOK = Sender(
    "Facebook",
    _read_facebook,
    "X-Hub-Signature-256",
    lambda mac: f"sha256={mac.hex()}",
    handshake=_facebook_handshake,
    read_fetched=_read_facebook_lead,
)

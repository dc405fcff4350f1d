"""Readers for the lead ads of Google and Facebook.

Facebook's webhook contains only each lead's id. `connectors/facebook` fetches the answers, which are read here.
"""

import re
from collections.abc import Iterator, Mapping

from forebay.intake.webhooks.base import Event, Json, Response, Sender, id_text
from forebay.model.answers import as_text, is_ticked
from forebay.model.submissions import source_of

_GOOGLE_IDS = ("lead_id", "form_id", "campaign_id", "adgroup_id", "creative_id", "asset_group_id", "gcl_id")
_STANDARD_COLUMN = re.compile(r"[A-Z][A-Z0-9_]*")


def _read_google_ads(event: Event) -> Iterator[Response]:
    lead = event.body
    answers = [(_google_ads_name(column), column.get("string_value")) for column in lead["user_column_data"]]
    # The ids are too long for some receivers' numbers. An id of 0 means that there is none.
    about = [(name, as_text(lead[name])) for name in _GOOGLE_IDS if lead.get(name)]
    test = [("is_test", True)] if lead.get("is_test") else []
    form_id = as_text(lead.get("form_id"))
    yield Response(id_text(lead["lead_id"]), answers, [*about, *test], source=source_of(form_name=form_id))


def _google_ads_name(column: Json) -> str:
    """A standard column's title depends on the language, and a custom one's id is made from its question."""
    column_id: str = column.get("column_id") or column["column_name"]
    return column_id.lower() if _STANDARD_COLUMN.fullmatch(column_id) else column.get("column_name") or column_id


GOOGLE_ADS = Sender("Google Ads", _read_google_ads, secret_field="google_key")


_SAMPLE_LEAD = "444444444444"  # the app dashboard's test button names this one, which does not exist
_NOT_ABOUT_THE_AD = ("id", "field_data", "custom_disclaimer_responses", "form")


def _read_facebook(event: Event) -> Iterator[Response]:
    changes = (change for entry in event.body["entry"] for change in entry.get("changes") or ())
    for lead_id in (id_text(each["value"]["leadgen_id"]) for each in changes if each["field"] == "leadgen"):
        if lead_id != _SAMPLE_LEAD:
            yield Response(lead_id, [("leadgen_id", lead_id)])


def _handshake(query: Mapping[str, str]) -> tuple[str, str]:
    return query.get("hub.verify_token", ""), query.get("hub.challenge", "")


def _read_lead(lead: Json) -> Response:
    form = lead.get("form", {})
    # A choice comes as its key, such as `less_than_10`. The form has the text that the person saw.
    texts = {
        (question.get("key"), option.get("key")): option.get("value")
        for question in form.get("questions") or ()
        for option in question.get("options") or ()
    }
    answers = []
    for each in lead["field_data"]:
        values = [texts.get((each["name"], value)) or value for value in each.get("values") or ()]
        answers.append((each["name"], values[0] if len(values) == 1 else values))
    boxes = [
        (box["checkbox_key"], is_ticked(box.get("is_checked"))) for box in lead.get("custom_disclaimer_responses", ())
    ]
    about = [("lead_id", lead["id"]), *(pair for pair in lead.items() if pair[0] not in _NOT_ABOUT_THE_AD)]
    source = source_of(form_name=form.get("name"))
    return Response(id_text(lead["id"]), [*answers, *boxes], about, form_id=lead.get("form_id"), source=source)


FACEBOOK = Sender(
    "Facebook",
    _read_facebook,
    "X-Hub-Signature-256",
    lambda mac: f"sha256={mac.hex()}",
    handshake=_handshake,
    read_fetched=_read_lead,
)

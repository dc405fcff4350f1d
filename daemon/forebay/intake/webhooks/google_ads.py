"""The webhook of a Google Ads lead form."""

import re
from collections.abc import Iterator

from forebay.intake.webhooks.base import Event, Json, Response, Sender, id_text
from forebay.model.answers import as_text
from forebay.model.submissions import source_of

_ABOUT_THE_AD = ("lead_id", "form_id", "campaign_id", "adgroup_id", "creative_id", "asset_group_id", "gcl_id")
_STANDARD_COLUMN = re.compile(r"[A-Z][A-Z0-9_]*")


def _read(event: Event) -> Iterator[Response]:
    lead = event.body
    answers = [(_name(column), column.get("string_value")) for column in lead["user_column_data"]]
    # The ids are too long for some receivers' numbers. An id of 0 means that there is none.
    about = [(name, as_text(lead[name])) for name in _ABOUT_THE_AD if lead.get(name)]
    test = [("is_test", True)] if lead.get("is_test") else []
    form_id = as_text(lead.get("form_id"))
    yield Response(id_text(lead["lead_id"]), answers, [*about, *test], source=source_of(form_name=form_id))


def _name(column: Json) -> str:
    """A standard column's title depends on the language, and a custom one's id is made from its question."""
    column_id: str = column.get("column_id") or column["column_name"]
    return column_id.lower() if _STANDARD_COLUMN.fullmatch(column_id) else column.get("column_name") or column_id


GOOGLE_ADS = Sender("Google Ads", _read, secret_field="google_key")

"""Simulates the lead ads part of Facebook's Graph API, and builds the webhook notifications that Facebook sends."""

import itertools
import math
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Unpack

import orjson

from forebay.rehearsal.meter import Quota
from forebay.rehearsal.simulator import Call, Reply, Simulator, json_reply
from forebay.rehearsal.vendors.base import Json, Options

PAGE_ID = "100000000000001"

# The fields that are returned when a request does not list any fields.
_USUAL_FIELDS = ("id", "name", "created_time", "field_data")


@dataclass(slots=True)
class Quirks:
    reads_leads: bool = True  # whether the access token has permission to read leads
    reads_forms: bool = True
    is_subscribed: bool = True  # whether an app is subscribed to the Page's leads
    is_page_token: bool = True  # False for a system user's token


class FacebookApi(Simulator):
    """Like Facebook, answers 400 for every error, and gives the same error for a missing and a forbidden lead."""

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.token = "EAAsimulated"
        self.quirks = Quirks()
        self.forms: dict[str, Json] = {}
        self.leads: dict[str, Json] = {}
        self._ids = map(str, itertools.count(10**15))

    @property
    def base_url(self) -> str:
        return f"{self.url}/v26.0"

    def add_form(
        self,
        name: str,
        choices: Mapping[str, Mapping[str, str]] | None = None,
        *,
        types: Mapping[str, str] | None = None,
        required_boxes: Sequence[str] = (),
    ) -> str:
        """Add a lead form and return its id.

        `choices` has the multiple-choice questions: question key -> option key -> option text. `types` has the standard
        questions: question key -> Facebook's question type.
        """
        standard = [{"key": key, "type": kind} for key, kind in (types or {"email": "EMAIL"}).items()]
        boxes = [{"key": key, "text": key, "is_required": True} for key in required_boxes]
        questions = [
            {"key": key, "type": "CUSTOM", "options": [{"key": each, "value": text} for each, text in options.items()]}
            for key, options in (choices or {}).items()
        ]
        form_id = next(self._ids)
        self.forms[form_id] = {
            "id": form_id,
            "name": name,
            "questions": [*standard, *questions],
            "legal_content": {"custom_disclaimer": {"checkboxes": boxes}} if boxes else {},
        }
        return form_id

    def add_lead(
        self, form_id: str, answers: Mapping[str, Sequence[str]], boxes: Mapping[str, bool] | None = None
    ) -> str:
        lead_id = next(self._ids)
        self.leads[lead_id] = {
            "id": lead_id,
            "created_time": time.strftime("%Y-%m-%dT%H:%M:%S+0000", time.gmtime()),
            "form_id": form_id,
            "platform": "fb",
            "is_organic": True,
            "field_data": [{"name": name} | ({"values": given} if given else {}) for name, given in answers.items()],
        }
        if boxes:
            ticks = [{"checkbox_key": key, "is_checked": "1" if ticked else ""} for key, ticked in boxes.items()]
            self.leads[lead_id]["custom_disclaimer_responses"] = ticks
        return lead_id

    def notification(self, *lead_ids: str) -> Json:
        """The body of the webhook that announces these leads."""
        now = int(time.time())
        values = [{"leadgen_id": each, "form_id": self.leads[each]["form_id"], "page_id": PAGE_ID} for each in lead_ids]
        changes = [{"field": "leadgen", "value": value | {"created_time": now}} for value in values]
        return {"object": "page", "entry": [{"id": PAGE_ID, "time": now, "changes": changes}]}

    def throttled(self, call: Call, quota: Quota, wait: float) -> Reply:
        usage = {"type": "leadgen", "call_count": 100, "estimated_time_to_regain_access": math.ceil(wait / 60)}
        headers = {"X-Business-Use-Case-Usage": orjson.dumps({PAGE_ID: [usage]}).decode()}
        return _error(80005, "OAuthException", "Too many calls have been made to the leads API.", headers)

    def handle(self, call: Call) -> Reply:
        if self.token not in (call.headers.get("Authorization", "").partition(" ")[2], call.query.get("access_token")):
            return _error(190, "OAuthException", "Error validating access token: Session has expired.")
        if call.method == "GET" and (items := self._edge(*call.segments[-2:])) is not None:
            return json_reply(200, {"data": items})
        readable = {"me": {"id": PAGE_ID, "name": "A Page"}}
        readable |= (self.leads if self.quirks.reads_leads else {}) | (self.forms if self.quirks.reads_forms else {})
        if call.method != "GET" or not (node := readable.get(call.segments[-1])):
            return _error(100, "GraphMethodException", "Unsupported get request.")
        wanted = re.sub(r"{.*}", "", call.query["fields"]).split(",") if "fields" in call.query else _USUAL_FIELDS
        return json_reply(200, {name: value for name, value in node.items() if name in ("id", *wanted)})

    def _edge(self, node: str, edge: str) -> list[Json] | None:
        """The items of a list such as `me/leadgen_forms`, or None if the token may not read that list."""
        match node, edge:
            case "me", "subscribed_apps" if self.quirks.is_page_token:
                return [{"id": "1", "subscribed_fields": ["leadgen"]}] if self.quirks.is_subscribed else []
            case "me", "leadgen_forms" if self.quirks.is_page_token and self.quirks.reads_forms:
                return [{"id": form_id} for form_id in self.forms]
            case _, "leads" if node in self.forms and self.quirks.reads_leads:
                return [{"id": lead_id} for lead_id, lead in self.leads.items() if lead["form_id"] == node]
        return None


def _error(code: int, kind: str, message: str, headers: Mapping[str, str] | None = None) -> Reply:
    return json_reply(400, {"error": {"message": message, "type": kind, "code": code, "fbtrace_id": "A1"}}, headers)

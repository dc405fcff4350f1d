"""Close's REST API."""

import copy
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Unpack

from forebay.rehearsal.meter import Quota
from forebay.rehearsal.oauth import OAuthServer, basic_credentials
from forebay.rehearsal.simulator import Call, Reply, json_reply
from forebay.rehearsal.vendors.base import (
    EMAIL,
    CrmView,
    Json,
    Options,
    Route,
    VendorApi,
    age,
    ok,
    parse_time,
)
from forebay.rehearsal.vendors.close.account import (
    ORGANIZATION_ID,
    STATUSES,
    Account,
    Invalid,
    Quirks,
)
from forebay.rehearsal.vendors.close.search import Search

MAX_SEARCH_PAGE = 200
MAX_EVENT_PAGE = 50
LIST_FILTERS = ("lead_id", "contact_id", "object_type", "object_id", "action")
TIME_FILTERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class CloseApi(VendorApi, CrmView):
    """Simulates Close.

    In the `CrmView` methods a record is a Close lead, with its contact's fields under `contact.` and its notes under
    `notes`.
    """

    default_quotas = ((20, 1),)  # Close publishes no quota; this is the example in its documentation.
    base_path = "/api/v1"
    token_path = "/oauth2/token/"

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.api_key = "api_simulated"
        self.oauth = OAuthServer(rotate_refresh_tokens=True, grants=("refresh_token",))
        self.quirks = Quirks()
        self.account = Account(self.quirks)

    def records_for(self, email: str) -> list[Json]:
        return [
            copy.deepcopy(
                self.account.leads[contact["lead_id"]]
                | {f"contact.{key}": value for key, value in contact.items()}
                | {"notes": [note["note"] for note in self.account.notes if note["lead_id"] == contact["lead_id"]]}
            )
            for contact in self.account.contacts_with(email)
        ]

    def plant(self, email: str, fields: Json | None = None) -> str:
        lead, contact = _split(fields or {})
        contact["emails"] = [{"email": email}]
        return str(self.account.create_lead(lead | {"contacts": [contact]})["id"])

    def edit(self, email: str, fields: Json) -> None:
        lead_fields, contact_fields = _split(fields)
        for contact in self.account.contacts_with(email):
            if lead_fields:
                self.account.update_lead(contact["lead_id"], lead_fields)
            if contact_fields:
                self.account.update_contact(contact["id"], contact_fields)

    def remove(self, email: str) -> None:
        for lead_id in {contact["lead_id"] for contact in self.account.contacts_with(email)}:
            self.account.delete_lead(lead_id)

    def add_field(self, name: str) -> None:
        owner, is_custom, field_id = name.rpartition("custom.")
        kind = "contact" if owner == "contact." else "lead"
        if is_custom and field_id not in self.account.custom_fields[kind]:
            self.account.define(kind, field_id)

    def opt_out(self, email: str) -> None:
        self.account.set_unsubscribed(email, True)

    def opted_out(self, email: str) -> bool:
        return email.lower() in self.account.unsubscribed

    def routes(self) -> Iterable[Route]:
        account = self.account
        statuses = [{"id": key, "label": label} for key, label in STATUSES.items()]
        me = {"id": "user_1", "organizations": [{"id": ORGANIZATION_ID, "name": "Simulated"}]}
        return [
            ("POST", "/data/search/", self._search),
            ("POST", "/lead/", lambda call: _show(call, account.create_lead(call.json()))),
            ("GET", "/lead/{}/", lambda call, key: _show(call, account.lead(key))),
            ("PUT", "/lead/{}/", lambda call, key: _show(call, account.update_lead(key, call.json()))),
            ("GET", "/contact/{}/", lambda call, key: _show(call, account.contact(key))),
            ("PUT", "/contact/{}/", lambda call, key: _show(call, account.update_contact(key, call.json()))),
            ("GET", "/activity/note/", self._list_notes),
            ("POST", "/activity/note/", lambda call: _show(call, account.add_note(call.json()))),
            ("GET", "/event/", self._list_events),
            ("GET", "/unsubscribe/email/", lambda call: ok(self._page(call, [*account.unsubscribed.values()]))),
            ("POST", "/unsubscribe/email/", self._unsubscribe),
            ("GET", "/custom_field_schema/(lead|contact)/", self._schema),
            ("GET", "/status/lead/", lambda call: ok({"data": statuses, "has_more": False})),
            ("GET", "/me/", lambda call: _show(call, me)),
        ]

    def is_authorized(self, call: Call) -> bool:
        return basic_credentials(call) == (self.api_key, "") or self.oauth.accepts(call)

    def grant(self, call: Call) -> Reply:
        scope = "all.full_access offline_access"
        reply = self.oauth.grant(call, scope=scope, organization_id=ORGANIZATION_ID, user_id="user_1")
        return replace(reply, status=self.quirks.failed_refresh_status) if reply.status == 400 else reply

    def error(self, status: int, message: str) -> Reply:
        return json_reply(status, {"errors": [message]} if status == 400 else {"error": message})

    def throttled(self, call: Call, quota: Quota, wait: float) -> Reply:
        headers = {} if self.quirks.hidden_limit else self._rate_limit(quota, 0, wait)
        return json_reply(429, {"error": "Rate limit exceeded."}, headers | {"Retry-After": str(math.ceil(wait))})

    def usage_headers(self, call: Call) -> Mapping[str, str]:
        if not self.quotas:
            return {}
        remaining, quota = min((self.meter.remaining(quota, call.at), quota) for quota in self.quotas)
        return self._rate_limit(quota, remaining, self.meter.wait(quota, call.at) or quota[1])

    def _rate_limit(self, quota: Quota, remaining: int, reset: float) -> dict[str, str]:
        reset = math.ceil(reset * 1000) / 1000 if self.quirks.decimal_reset else math.ceil(reset)
        parts = {"limit": quota[0], "remaining": remaining, "reset": reset}
        combined = self.quirks.rate_limit_separator.join(f"{name}={value}" for name, value in parts.items())
        return {"RateLimit": combined} | {f"ratelimit-{name}": str(value) for name, value in parts.items()}

    def _search(self, call: Call) -> Reply:
        body, quirks = call.json(), self.quirks
        search = Search(body["query"], quirks.near_matches, quirks.search_ignores_case)
        kind, found = "contact", search.run(self.account.index, quirks.search_lag)
        # Close promises no order without `sort`, so return newest first to expose a caller that relies on the order.
        found.sort(key=operator.itemgetter("date_created"), reverse=True)
        for order in reversed(body.get("sort", [])):
            found.sort(key=operator.itemgetter(order["field"]["field_name"]), reverse=order["direction"] == "desc")
        start, limit = int(body.get("cursor") or 0), _limit(body.get("_limit", 10), MAX_SEARCH_PAGE)
        names = ["id", *body.get("_fields", {}).get(kind, [])]
        data = [{"__object_type": kind} | _pick(record, names) for record in found[start : start + limit]]
        return ok({"data": data, "cursor": str(start + limit) if start + limit < len(found) else None})

    def _list_notes(self, call: Call) -> Reply:
        notes = self._listed(call, self.account.notes)
        return ok(self._page(call, notes[::-1] if self.quirks.newest_note_first else notes))

    def _list_events(self, call: Call) -> Reply:
        events = self._listed(call, self.account.events)
        # The cursor is an offset from the oldest event, so that new events do not shift it.
        end = int(call.query.get("_cursor", len(events)))
        start = max(0, end - _limit(call.query.get("_limit", MAX_EVENT_PAGE), MAX_EVENT_PAGE))
        cursors = {"cursor_next": str(start) if start else None, "cursor_previous": None}
        shown = [
            {
                key: value
                for key, value in event.items()
                if key != "data" or age(event["date_created"]) < self.quirks.event_data_s
            }
            for event in events[start:end]
        ]
        return ok({"data": shown[::-1], **cursors})

    def _listed(self, call: Call, records: Iterable[Json]) -> list[Json]:
        for name, value in call.query.items():
            field, _, comparison = name.partition("__")
            if name in LIST_FILTERS:
                records = [record for record in records if record.get(name) == value]
            elif compare := TIME_FILTERS.get(comparison):
                bound = parse_time(value)
                records = [record for record in records if compare(parse_time(record[field]), bound)]
        return [record for record in records if age(record["date_created"]) >= self.quirks.list_lag]

    def _page(self, call: Call, records: Sequence[Json]) -> Json:
        start = int(call.query.get("_skip", 0))
        end = start + _limit(call.query.get("_limit", self.quirks.max_page), self.quirks.max_page)
        return {
            "data": [_chosen(call, record) for record in records[start:end]],
            "has_more": end < len(records),
        }

    def _unsubscribe(self, call: Call) -> Reply:
        email = call.json()["email"]
        if not EMAIL.fullmatch(email):
            raise Invalid({"email": "Invalid email address."})
        status = self.quirks.repeated_opt_out_status if self.opted_out(email) else 201
        if status >= 400:
            return self.error(status, "The address is already unsubscribed.")
        self.opt_out(email)
        return json_reply(status, {"email": email})

    def _schema(self, call: Call, kind: str) -> Reply:
        return ok({"fields": list(self.account.custom_fields[kind].values())})


def _split(fields: Json) -> tuple[Json, Json]:
    """Split a mapping's fields into (the lead's fields, the contact's fields)."""
    lead = {key: value for key, value in fields.items() if not key.startswith("contact.")}
    return lead, {key.removeprefix("contact."): value for key, value in fields.items() if key not in lead}


def _limit(asked: str | int, most: int) -> int:
    if not 0 < int(asked) <= most:
        raise Invalid({"_limit": f"The limit must be between 1 and {most}."})
    return int(asked)


def _pick(record: Json, names: Sequence[str]) -> Json:
    return {key: value for key, value in record.items() if key in names or key.partition(".")[0] in names}


def _chosen(call: Call, record: Json) -> Json:
    names = call.query.get("_fields")
    return _pick(record, names.split(",")) if names else record


def _show(call: Call, record: Json) -> Reply:
    return ok(_chosen(call, record))

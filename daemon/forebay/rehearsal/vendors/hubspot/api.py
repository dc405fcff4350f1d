"""HubSpot's CRM API under its v3 and dated paths, with contact search and communication preferences."""

import math
import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Unpack
from urllib.parse import parse_qsl

from forebay.rehearsal.meter import Meter, Quota
from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import Call, Reply, json_reply
from forebay.rehearsal.vendors.base import (
    DAY_S,
    CrmView,
    Json,
    Options,
    Route,
    VendorApi,
    age,
    has_bearer,
    is_number,
    ok,
    parse_time,
)
from forebay.rehearsal.vendors.hubspot.batches import Batches
from forebay.rehearsal.vendors.hubspot.portal import (
    Contact,
    Portal,
    Problem,
    Quirks,
    error_reply,
    invalid,
    not_found,
    timestamp,
    view,
)

CONTACTS = "/crm/(?:v3/objects|objects/2026-0[39])/contacts"
PROPERTIES = "/crm/(?:v3/properties|properties/2026-0[39])/contacts"
CATEGORIES = {401: "INVALID_AUTHENTICATION", 404: "OBJECT_NOT_FOUND"}
MAX_RESULTS = 10_000
MAX_GROUPS = 5
MAX_FILTERS = 18
COMPARISONS = {
    "EQ": operator.eq,
    "GT": operator.gt,
    "GTE": operator.ge,
    "LT": operator.lt,
    "LTE": operator.le,
}
PREFIX = "/communication-preferences/(?:v4|2026-03|2026-09)"


class HubSpotApi(VendorApi, CrmView):
    """Simulates HubSpot, where an e-mail address belongs to at most one contact.

    The simulated daily quota is a sliding window, whereas HubSpot's real quota resets at midnight.
    """

    default_quotas = ((100, 10), (250_000, DAY_S))
    token_path = "/oauth/(v1|v3|2026-0[39])/token"

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.token = "pat-simulated"
        self.oauth = OAuthServer(expires_in=1800, grants=("refresh_token",))
        self.quirks = Quirks()
        self.portal = Portal(self.quirks)
        self.preferences = Preferences(self.portal)
        self.search_quota: Quota = (5, 1)
        self._searches = Meter()

    def records_for(self, email: str) -> list[Json]:
        contact = self.portal.with_address(email)
        return [{"id": contact["hs_object_id"], **contact}] if contact else []

    def plant(self, email: str, fields: Json | None = None) -> str:
        return self._write(None, {"email": email, **(fields or {})})["hs_object_id"]

    def edit(self, email: str, fields: Json) -> None:
        if contact := self.portal.with_address(email):
            self._write(contact, fields)

    def remove(self, email: str) -> None:
        if contact := self.portal.with_address(email):
            self.portal.delete(contact["hs_object_id"])

    def add_field(self, name: str) -> None:
        if name not in self.portal.properties:
            self.portal.define(name)

    def opt_out(self, email: str) -> None:
        self.portal.opt_out(email)

    def opted_out(self, email: str) -> bool:
        return email.lower() in self.portal.opted_out

    def routes(self) -> Iterable[Route]:
        batches = Batches(self.portal)
        return [
            ("POST", CONTACTS + "/batch/read", batches.read),
            ("POST", CONTACTS + "/batch/create", batches.create),
            ("POST", CONTACTS + "/batch/update", batches.update),
            ("POST", CONTACTS + "/search", partial(search_contacts, self.portal)),
            ("GET", CONTACTS, partial(list_contacts, self.portal)),
            ("GET", CONTACTS + "/{}", self._read),
            ("GET", PROPERTIES, self._list_properties),
            *self.preferences.routes(),
        ]

    def is_authorized(self, call: Call) -> bool:
        return has_bearer(call, self.token) or self.oauth.accepts(call)

    def grant(self, call: Call) -> Reply:
        reply = self.oauth.grant(call)
        if reply.status != 400 or b"invalid_grant" not in reply.body:
            return reply
        error = {"error": "invalid_grant"} if self.quirks.error_in_failed_refresh else {}
        return json_reply(400, {"status": "BAD_REFRESH_TOKEN", "message": "Unknown refresh token."} | error)

    def error(self, status: int, message: str) -> Reply:
        return error_reply(status, CATEGORIES.get(status, "VALIDATION_ERROR"), message)

    def admit(self, call: Call) -> Reply | None:
        if _is_search(call):
            if wait := self._searches.wait(self.search_quota, call.at):
                return self._rate_limited(call, "SECONDLY", wait)
            self._searches.count(call.at)
        return super().admit(call)

    def throttled(self, call: Call, quota: Quota, wait: float) -> Reply:
        return self._rate_limited(call, "DAILY" if quota[1] >= DAY_S else "TEN_SECONDLY_ROLLING", wait)

    def usage_headers(self, call: Call) -> Mapping[str, str]:
        usage: dict[str, int] = {}
        for quota in () if _is_search(call) else self.quotas:
            (calls, seconds), remaining = quota, self.meter.remaining(quota, call.at)
            if seconds < DAY_S:
                usage |= {
                    "Max": calls,
                    "Remaining": remaining,
                    "Interval-Milliseconds": round(seconds * 1000),
                }
            elif has_bearer(call, self.token):
                usage |= {"Daily": calls, "Daily-Remaining": remaining}
        return {f"X-HubSpot-RateLimit-{name}": str(value) for name, value in usage.items()}

    def _rate_limited(self, call: Call, policy: str, wait: float) -> Reply:
        reply = error_reply(429, "RATE_LIMITS", "Limit reached.", errorType="RATE_LIMIT", policyName=policy)
        advice = {"Retry-After": str(math.ceil(wait))} if self.quirks.retry_after else {}
        return replace(reply, headers={**reply.headers, **self.usage_headers(call), **advice})

    def _write(self, contact: Contact | None, properties: Json) -> Contact:
        return self.portal.write(contact, self.portal.checked(properties, contact))

    def _list_properties(self, call: Call) -> Reply:
        level = call.query.get("dataSensitivity", "non_sensitive")
        return ok({"results": [each for each in self.portal.properties.values() if each["dataSensitivity"] == level]})

    def _read(self, call: Call, key: str) -> Reply:
        if (contact := self.portal.find(key, call.query.get("idProperty"))) is None:
            raise not_found([key])
        return ok(view(contact, self.portal.shown(asked_properties(call))))


def _is_search(call: Call) -> bool:
    return call.route.endswith("/contacts/search")


def asked_properties(call: Call) -> list[str]:
    """Return the property names that the query string asks for, whether comma-separated or in repeated parameters."""
    pairs = parse_qsl(call.path.partition("?")[2])
    return [name for key, names in pairs if key == "properties" for name in names.split(",")]


def list_contacts(portal: Portal, call: Call) -> Reply:
    names = portal.shown(asked_properties(call))
    return ok(_page(list(portal.contacts.values()), call.query, names, most=100))


def search_contacts(portal: Portal, call: Call) -> Reply:
    body = call.json()
    groups = [group["filters"] for group in body.get("filterGroups", [])] or [[]]
    if len(groups) > MAX_GROUPS or sum(map(len, groups)) > MAX_FILTERS:
        raise invalid(f"A search takes at most {MAX_GROUPS} groups and {MAX_FILTERS} filters.")
    if any(rule["propertyName"] not in portal.properties for group in groups for rule in group):
        raise invalid("A filter names an unknown property.")
    if int(body.get("after", 0)) >= MAX_RESULTS:
        raise invalid(f"A search returns at most {MAX_RESULTS} results.")
    found = [
        contact
        for contact in portal.contacts.values()
        if any(all(_passes(portal, contact, rule) for rule in group) for group in groups)
        and age(contact["lastmodifieddate"]) >= portal.quirks.search_lag
    ]
    for order in body.get("sorts", [])[:1]:
        rule = {"propertyName": order} if isinstance(order, str) else order
        name, descending = rule["propertyName"], rule.get("direction") == "DESCENDING"
        found.sort(key=lambda contact: _comparable(portal, name, contact.get(name, "0")), reverse=descending)
    return ok({"total": len(found)} | _page(found, body, portal.shown(body.get("properties", [])), most=200))


def _passes(portal: Portal, contact: Contact, rule: Json) -> bool:
    name, value = rule["propertyName"], contact.get(rule["propertyName"])
    match rule["operator"]:
        case "HAS_PROPERTY":
            return value is not None
        case "NOT_HAS_PROPERTY":
            return value is None
        case "IN":
            return value is not None and value.lower() in rule["values"]
    compare, wanted = COMPARISONS[rule["operator"]], _comparable(portal, name, str(rule["value"]))
    return value is not None and bool(compare(_comparable(portal, name, value), wanted))


def _comparable(portal: Portal, name: str, value: str) -> float | str:
    if portal.properties[name]["type"] not in ("number", "date", "datetime"):
        return value.lower()
    return float(value) if is_number(value) else round(parse_time(value).timestamp() * 1000)


def _page(contacts: list[Contact], asked: Json, names: list[str], most: int) -> Json:
    start, limit = int(asked.get("after", 0)), int(asked.get("limit", 10))
    if limit > most:
        raise invalid(f"A page holds at most {most} results.")
    page: Json = {"results": [view(contact, names) for contact in contacts[start : start + limit]]}
    if start + limit < len(contacts):
        page["paging"] = {"next": {"after": str(start + limit)}}
    return page


class Preferences:
    def __init__(self, portal: Portal) -> None:
        self.portal = portal

    def routes(self) -> list[Route]:
        return [
            ("GET", PREFIX + "/statuses/{}/unsubscribe-all", self._wide_status),
            ("POST", PREFIX + "/statuses/{}/unsubscribe-all", self._unsubscribe_all),
        ]

    def _wide_status(self, call: Call, email: str) -> Reply:
        email = self._subscriber(email, call.query)
        if email not in self.portal.opted_out:
            return _results([])
        status = {"status": "UNSUBSCRIBED", "wideStatusType": "PORTAL_WIDE", "channel": "EMAIL"}
        return _results([status | {"subscriberIdString": email, "timestamp": self.portal.opted_out[email]}])

    def _unsubscribe_all(self, call: Call, email: str) -> Reply:
        email = self._subscriber(email, call.query)
        status = self.portal.quirks.repeated_opt_out_status
        if email in self.portal.opted_out and status != 200:
            raise Problem(status, "VALIDATION_ERROR", "The address is already unsubscribed.")
        self.portal.opt_out(email)
        status_of_type = {"subscriptionId": 7, "status": "UNSUBSCRIBED", "channel": "EMAIL", "timestamp": timestamp()}
        return _results([status_of_type | {"subscriberIdString": email, "source": "Public status API"}])

    def _subscriber(self, email: str, asked: Json) -> str:
        if asked.get("channel") != "EMAIL":
            raise invalid("The channel must be EMAIL.")
        status = self.portal.quirks.unknown_address_status
        if status != 200 and self.portal.with_address(email) is None:
            raise Problem(status, "OBJECT_NOT_FOUND", "No such subscriber.")
        return email.lower()


def _results(results: list[Json]) -> Reply:
    return ok({"status": "COMPLETE", "results": results, "startedAt": timestamp(), "completedAt": timestamp()})

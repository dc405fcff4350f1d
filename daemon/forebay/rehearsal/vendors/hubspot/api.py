"""HubSpot's CRM API, under its v3 and dated paths."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Unpack

from forebay.rehearsal.meter import Meter, Quota
from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import Call, Reply, json_reply
from forebay.rehearsal.vendors.base import DAY_S, Directory, Json, Options, Route, VendorApi, has_bearer, ok
from forebay.rehearsal.vendors.hubspot.batches import Batches
from forebay.rehearsal.vendors.hubspot.portal import Contact, Portal, Quirks, error_reply, not_found, view
from forebay.rehearsal.vendors.hubspot.preferences import Preferences
from forebay.rehearsal.vendors.hubspot.search import asked_properties, list_contacts, search_contacts

CONTACTS = "/crm/(?:v3/objects|objects/2026-0[39])/contacts"
PROPERTIES = "/crm/(?:v3/properties|properties/2026-0[39])/contacts"
CATEGORIES = {401: "INVALID_AUTHENTICATION", 404: "OBJECT_NOT_FOUND"}


class HubSpotApi(VendorApi, Directory):
    """An address belongs to one contact at most. The daily quota slides; HubSpot's resets at midnight."""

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

"""Mailchimp's Marketing API."""

import copy
import hmac
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Unpack
from urllib.parse import urlencode

from forebay.rehearsal.meter import Quota
from forebay.rehearsal.oauth import basic_credentials
from forebay.rehearsal.simulator import Call, Reply
from forebay.rehearsal.vendors.base import CrmView, Json, Options, Route, VendorApi, has_bearer, now, ok, parse_time
from forebay.rehearsal.vendors.mailchimp.audience import Audience, Problem, Quirks, invalid, not_found

TITLES = {
    400: "Invalid Resource",
    401: "API Key Invalid",
    404: "Resource Not Found",
    405: "Method Not Allowed",
}
MAX_PAGE = 1000


class MailchimpApi(VendorApi, CrmView):
    """Simulates Mailchimp, which limits simultaneous connections and not calls per second.

    In the `CrmView` methods a record is a member of any audience, with its merge fields at the top level, and its
    `tags` and `groups` as lists of names. `plant` adds the member to the first audience.
    """

    base_path = "/3.0"
    needs_json_content_type = False

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.api_key = "simulated-us6"
        self.signing_secret = "signing-secret-simulated"
        self.quirks = Quirks()
        self.audiences: dict[str, Audience] = {}
        self.audience = self.add_audience("a1b2c3d4e5")

    def add_audience(self, list_id: str) -> Audience:
        return self.audiences.setdefault(list_id, Audience(list_id, self.quirks))

    def records_for(self, email: str) -> list[Json]:
        records = []
        for audience, member in self._memberships(email):
            groups = [name for key, name in audience.interests().items() if member["interests"].get(key)]
            names = {"tags": [tag["name"] for tag in member["tags"]], "groups": groups}
            records.append(copy.deepcopy(member | member["merge_fields"] | names))
        return records

    def plant(self, email: str, fields: Json | None = None) -> str:
        return str(self.audience.add(email, "subscribed", fields or {})["id"])

    def edit(self, email: str, fields: Json) -> None:
        for audience, member in self._memberships(email):
            audience.update(member, None, fields)

    def remove(self, email: str) -> None:
        for audience, member in self._memberships(email):
            del audience.members[member["id"]]

    def add_field(self, name: str) -> None:
        for audience in self.audiences.values():
            if name not in audience.merge_fields:
                audience.define(name)

    def opt_out(self, email: str) -> None:
        if not self._memberships(email):
            self.plant(email)
        for audience, member in self._memberships(email):
            audience.set_status(member, "unsubscribed")
            audience.in_compliance.add(email.lower())

    def opted_out(self, email: str) -> bool:
        return {member["status"] for _, member in self._memberships(email)} == {"unsubscribed"}

    def unsubscribe_webhook(self, email: str) -> tuple[dict[str, str], bytes]:
        """Build the headers and body that Mailchimp would post for this opt-out. Nothing is sent."""
        return self.webhook("unsubscribe", action="unsub", reason="manual", email=email)

    def webhook(self, type: str, *, age_s: float = 0, **data: str) -> tuple[dict[str, str], bytes]:
        """The headers and body that Mailchimp would post for any event."""
        event = {"type": type, "fired_at": now().strftime("%Y-%m-%d %H:%M:%S"), "data[list_id]": self.audience.id}
        body = urlencode(event | {f"data[{key}]": value for key, value in data.items()}).encode()
        stamp = int(time.time() - age_s)
        signature = hmac.digest(self.signing_secret.encode(), b"%d.%b" % (stamp, body), "sha256").hex()
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return headers | {"X-Mailchimp-Signature": f"t={stamp},v1={signature}"}, body

    def routes(self) -> Iterable[Route]:
        in_audience: list[Route] = [
            ("GET", "/merge-fields", _list_merge_fields),
            ("GET", "/interest-categories", _list_groups),
            ("GET", "/interest-categories/{}/interests", _list_interests),
            ("GET", "/members", list_members),
            ("GET", "/members/{}", read),
            ("PUT", "/members/{}", upsert),
            ("PATCH", "/members/{}", patch),
            ("POST", "/members/{}/tags", change_tags),
        ]
        return [
            *((method, "/lists/{}" + path, self._with_audience(handler)) for method, path, handler in in_audience),
            ("GET", "/ping", lambda call: ok({"health_status": "Everything's Chimpy!"})),
        ]

    def is_authorized(self, call: Call) -> bool:
        _, password = basic_credentials(call) or (None, None)
        return password == self.api_key or has_bearer(call, self.api_key)

    def error(self, status: int, message: str) -> Reply:
        return Problem(status, TITLES[status], message).reply

    def admit(self, call: Call) -> Reply | None:
        return self._too_many() if self.in_flight > self.quirks.max_connections else super().admit(call)

    def throttled(self, call: Call, quota: Quota, wait: float) -> Reply:
        return self._too_many()

    def _too_many(self) -> Reply:
        status = self.quirks.throttle_status
        if status != 429 or not self.quirks.throttle_has_body:
            return Reply(status, {"Content-Type": "text/html"}, b"<html><body>Access denied</body></html>")
        return Problem(429, "Too Many Requests", "You have exceeded the limit of simultaneous connections.").reply

    def _with_audience(self, handler: Callable[..., Reply]) -> Callable[..., Reply]:
        def handle(call: Call, list_id: str, *keys: str) -> Reply:
            if list_id not in self.audiences:
                raise not_found()
            return handler(self.audiences[list_id], call, *keys)

        return handle

    def _memberships(self, email: str) -> list[tuple[Audience, Json]]:
        found = ((audience, audience.find(email)) for audience in self.audiences.values())
        return [(audience, member) for audience, member in found if member and member["status"] != "archived"]


def _list_merge_fields(audience: Audience, call: Call) -> Reply:
    return page(call, "merge_fields", list(audience.merge_fields.values()))


def _list_groups(audience: Audience, call: Call) -> Reply:
    groups = [{key: group[key] for key in ("id", "title", "type")} for group in audience.groups.values()]
    return page(call, "categories", groups)


def _list_interests(audience: Audience, call: Call, group_id: str) -> Reply:
    if group_id not in audience.groups:
        raise not_found()
    return page(call, "interests", audience.groups[group_id]["interests"])


def page(call: Call, name: str, items: Sequence[Json]) -> Reply:
    offset, count = int(call.query.get("offset", 0)), min(int(call.query.get("count", 10)), MAX_PAGE)
    return show(call, {name: list(items[offset : offset + count]), "total_items": len(items)})


def show(call: Call, body: Json) -> Reply:
    paths = call.query.get("fields")
    return ok(_trimmed(body, paths.split(",")) if paths else body)


def _trimmed(value: object, paths: list[str]) -> object:
    if isinstance(value, list):
        return [_trimmed(item, paths) for item in value]
    if not isinstance(value, dict) or "" in paths:
        return value
    inner = {key: [path.partition(".")[2] for path in paths if path.partition(".")[0] == key] for key in value}
    return {key: _trimmed(value[key], rest) for key, rest in inner.items() if rest}


def list_members(audience: Audience, call: Call) -> Reply:
    query, members = call.query, list(audience.members.values())
    statuses = [query["status"]] if "status" in query else None
    members = [m for m in members if (m["status"] in statuses if statuses else m["status"] != "archived")]
    if "unsubscribed_since" in query:
        if statuses != ["unsubscribed"]:
            raise invalid("unsubscribed_since needs status=unsubscribed.")
        since = parse_time(query["unsubscribed_since"])
        members = [member for member in members if parse_time(audience.unsubscribed_at[member["id"]]) > since]
    return page(call, "members", members)


def read(audience: Audience, call: Call, key: str) -> Reply:
    return show(call, audience.member(key))


def upsert(audience: Audience, call: Call, key: str) -> Reply:
    body, interests = call.json(), _interests(audience, call)
    status, status_if_new, merge_fields = body.get("status"), body.get("status_if_new"), body.get("merge_fields", {})
    if (member := audience.find(key)) is None:
        member = audience.add(body["email_address"], status_if_new or status, merge_fields, validate=_validates(call))
    else:
        if member["status"] == "archived":
            status = (status or status_if_new) if audience.quirks.put_restores_archived else None
        audience.update(member, status, merge_fields, validate=_validates(call))
    member["interests"] |= interests
    return ok(member)


def patch(audience: Audience, call: Call, key: str) -> Reply:
    body, interests, member = call.json(), _interests(audience, call), audience.member(key)
    audience.update(member, body.get("status"), body.get("merge_fields", {}), validate=_validates(call))
    member["interests"] |= interests
    return ok(member)


def _validates(call: Call) -> bool:
    return call.query.get("skip_merge_validation", "").lower() != "true"


def _interests(audience: Audience, call: Call) -> Json:
    interests: Json = call.json().get("interests", {})
    if unknown := interests.keys() - audience.interests().keys():
        raise invalid(f"Invalid interest ID: '{unknown.pop()}'.")
    return interests


def change_tags(audience: Audience, call: Call, key: str) -> Reply:
    audience.tag(audience.member(key), call.json()["tags"])
    return Reply(204)

"""Delivers to Mailchimp: writes audience members with merge fields, groups and tags, and reads opt-out webhooks."""

import hashlib
import hmac
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import SecretStr

from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.base import Callback, Delivery, Discrepancy, Mismatch, OptOutPage
from forebay.connectors.crm.api import Json, JsonApi, Refused, segment
from forebay.connectors.crm.connector import Crm, moment
from forebay.connectors.crm.fields import Field, Kind, Schema, convert
from forebay.connectors.crm.mapping import mapped_by
from forebay.connectors.mailchimp.settings import GROUP, MailchimpDestination, MailchimpIntegration
from forebay.connectors.net.auth import basic
from forebay.connectors.net.statuses import Reply
from forebay.contacts.overwriting import Record, Values
from forebay.model.answers import answers, as_text
from forebay.model.contacts import OptOut, person_of
from forebay.model.outcomes import Deferred, Done, Forbidden, NotDone, Rejected, Suppressed, Throttled, Unauthorized

MailchimpDelivery = Delivery[MailchimpDestination]

_PAGE = 1000
# Members with these statuses get no mail, and a write could restore an archived member.
_UNREACHABLE = ("cleaned", "archived")
_SIGN_UP_WAIT_S = 3600
_LONGEST_TEXT = 255
_TAG = Field(length=100)
_UNCHECKED = {"skip_merge_validation": "true"}
_KINDS = {
    "text": Kind.TEXT,
    "number": Kind.NUMBER,
    "date": Kind.DATE,
    "birthday": Kind.BIRTHDAY,
    "address": Kind.ADDRESS,
    "radio": Kind.CHOICE,
    "dropdown": Kind.CHOICE,
}
_TOLERANCE_S = 300


class MailchimpConnector(Crm[MailchimpDestination]):
    """The connector for Mailchimp.

    `Record.native` is the member's JSON. `Record.id` is the contact id, which survives a change of e-mail address.
    """

    keeps_addresses_unique = True
    invites_back = True

    def __init__(self, config: MailchimpIntegration, destinations: Mapping[str, MailchimpDestination], vault: Vault):
        authorization = basic("forebay", config.api_key.get_secret_value())
        super().__init__(config, destinations, JsonApi(config, vault, authorization, _retry_rules, _judge))
        self._app = config.root.removesuffix("/3.0").replace(".api.", ".admin.")

    async def describe(self, destinations: list[MailchimpDestination], attempt: Attempt) -> Schema:
        async def listed(path: str, name: str) -> Any:
            page = await self.api.read(f"/lists/{destinations[0].audience}/{path}", attempt, {"count": str(_PAGE)})
            return page[name]

        schema = {each["tag"]: _field(each) for each in await listed("merge-fields", "merge_fields")}
        groups = {name for name in mapped_by(destinations) if name.startswith(GROUP)}
        for category in await listed("interest-categories", "categories") if groups else ():
            if names := groups & {GROUP + category["title"], GROUP + category["id"]}:
                interests = await listed(f"interest-categories/{segment(category['id'])}/interests", "interests")
                options = {each["id"]: each["name"] for each in interests}
                takes_one = category["type"] in ("radio", "dropdown")
                group = Field(Kind.CHOICE, options) if takes_one else Field(Kind.CHOICES, options, only_adds=True)
                schema |= dict.fromkeys(names, group)
        return schema

    async def find(self, delivery: MailchimpDelivery, *, every: bool = False) -> list[Record]:
        schema, remembered = await self.schema(delivery.settings, delivery.attempt), delivery.contact.state.remote_id
        member = await self.api.find(_member_path(delivery), delivery.attempt)
        if not member and remembered:
            member = await self.api.find(_member_path(delivery, remembered), delivery.attempt)
        if member and member["status"] in _UNREACHABLE and not every:
            raise Suppressed(member["status"])
        return [self._record(delivery, schema, member)] if member else []

    async def create(self, delivery: MailchimpDelivery, values: Values) -> Record:
        schema = await self.schema(delivery.settings, delivery.attempt)
        body = {"email_address": delivery.contact.address, "status_if_new": _new_status(delivery)}
        member = await self._write("PUT", _member_path(delivery), delivery, body | _member_fields(values, {}), values)
        if member["status"] == "unsubscribed":
            await delivery.contact.saw(opted_out=True)
            raise Suppressed("opted_out")
        return self._record(delivery, schema, member)

    async def update(self, delivery: MailchimpDelivery, record: Record, values: Values) -> None:
        body = _member_fields(values, record.values)
        # Resend the existing merge fields, since Mailchimp does not promise to keep omitted fields.
        held = {tag: value for tag, value in record.native["merge_fields"].items() if value != ""}
        body["merge_fields"] = held | body["merge_fields"]
        await self._write("PATCH", _member_path(delivery, record.native["id"]), delivery, body, values)

    async def follow_up(self, delivery: MailchimpDelivery, record: Record, *, is_new: bool) -> dict[str, str]:
        if (status := _status_after_sign_up(delivery, record)) != record.native["status"]:
            await self._set_status(delivery, record, status)
        held, converted = {tag["name"] for tag in record.native.get("tags", [])}, _tags(delivery)
        if tags := [{"name": name, "status": "active"} for name in converted if name not in held]:
            path = f"{_member_path(delivery, record.native['id'])}/tags"
            try:
                await self.api.write("POST", path, delivery.attempt, {"tags": tags})
            except Forbidden:
                raise
            except Rejected as rejection:
                return {"tags": f"refused: {rejection.cause}"}
        return {"tags": loss} if (loss := next(filter(None, converted.values()), None)) else {}

    async def inspect_follow_up(self, delivery: MailchimpDelivery, records: list[Record]) -> list[Discrepancy]:
        return [Discrepancy(Mismatch.MISSING, "archived")] if records[0].native["status"] == "archived" else []

    async def unsubscribe(self, delivery: MailchimpDelivery, record: Record) -> None:
        """Unsubscribe the member, even an archived member, whose mail would otherwise resume if they were restored."""
        if record.native["status"] != "cleaned":
            await self._set_status(delivery, record, "unsubscribed")

    async def shows_opt_out(self, delivery: MailchimpDelivery, record: Record) -> bool:
        return record.opted_out or record.native["status"] in _UNREACHABLE

    async def poll_opt_outs(
        self, settings: MailchimpDestination, since: datetime | None, page: str | None, attempt: Attempt
    ) -> OptOutPage:
        query = {
            "status": "unsubscribed",
            "fields": "members.email_address,members.last_changed",
            "count": str(_PAGE),
            "offset": page or "0",
        }
        if since:
            query["unsubscribed_since"] = since.isoformat(timespec="seconds")
        path = f"/lists/{settings.audience}/members"
        members = (await self.api.read(path, attempt, query))["members"]
        following = str(int(page or 0) + _PAGE) if len(members) == _PAGE else None
        # With `since`, every member listed unsubscribed recently, so `last_changed` approximates the time of the
        # opt-out.
        found = [(each["email_address"], since and (moment(each.get("last_changed")) or since)) for each in members]
        return OptOutPage(found, following)

    async def probe(self, attempt: Attempt) -> Done:
        await self.api.read("/ping", attempt)
        return Done()

    async def preview(self, delivery: MailchimpDelivery) -> dict[str, Any]:
        return await super().preview(delivery) | {"status_if_new": _new_status(delivery), "tags": list(_tags(delivery))}

    @classmethod
    def callback_secret(cls, config: MailchimpIntegration) -> SecretStr | None:
        return config.webhook_secret

    @classmethod
    def opt_outs_in(cls, callback: Callback) -> list[OptOut]:
        return _reported_opt_outs(callback)

    def _record(self, delivery: MailchimpDelivery, schema: Schema, member: Json) -> Record:
        joined = member.get("interests") or {}
        groups = (name for name in schema if name.startswith(GROUP))
        held = member["merge_fields"] | {name: list(filter(joined.get, schema[name].options)) for name in groups}
        # A person who was asked to confirm a new subscription counts as opted out until they confirm.
        is_asked_back = member["status"] == "pending" and delivery.contact.opted_back_in
        return Record(
            member.get("contact_id") or member["id"],
            self.values_in(delivery, schema, held),
            moment(member.get("last_changed")),
            member["status"] == "unsubscribed" or is_asked_back,
            member,
            url=f"{self._app}/lists/members/view?id={member['web_id']}" if "web_id" in member else None,
        )

    async def _write(self, method: str, path: str, delivery: MailchimpDelivery, body: Json, values: Values) -> Any:
        """Write a member. Mailchimp also validates unchanged fields; if only those fail, retry with validation off."""
        try:
            return await self.api.write(method, path, delivery.attempt, body, proof="id")
        except Refused as refused:
            if refused.codes.keys() & values.keys():
                raise
        return await self.api.write(method, path, delivery.attempt, body, query=_UNCHECKED, proof="id")

    async def _set_status(self, delivery: MailchimpDelivery, record: Record, status: str) -> None:
        member, body = record.native, {"status": status}
        if is_archived := member["status"] == "archived":  # only a PUT can change an archived member
            body |= {"email_address": member["email_address"], "status_if_new": status}
        method, path = "PUT" if is_archived else "PATCH", _member_path(delivery, member["id"])
        await self.api.write(method, path, delivery.attempt, body, query=_UNCHECKED, proof="id")


def _member_path(delivery: MailchimpDelivery, key: str | None = None) -> str:
    key = key or hashlib.md5(person_of(delivery.contact.address).encode(), usedforsecurity=False).hexdigest()
    return f"/lists/{delivery.settings.audience}/members/{segment(key)}"


def _field(described: Json) -> Field:
    return Field(
        _KINDS.get(described["type"], Kind.EXACT_TEXT),
        {choice: choice for choice in (described.get("options") or {}).get("choices") or []},
        length=_LONGEST_TEXT,
        counts_bytes=True,
        required=bool(described.get("required")),
    )


def _member_fields(values: Values, held: Values) -> Json:
    """Build a member's merge fields and interests.

    In a single-choice group, the previously selected interest is turned off.
    """
    groups = [name for name in values if name.startswith(GROUP)]
    interests = {each: False for name in groups for each in answers(held.get(name))}
    interests |= {each: True for name in groups for each in answers(values[name])}
    merge_fields = {tag: value for tag, value in values.items() if tag not in groups}
    return {"merge_fields": merge_fields} | ({"interests": interests} if interests else {})


def _new_status(delivery: MailchimpDelivery) -> str:
    return "pending" if delivery.settings.double_opt_in else "subscribed"


def _status_after_sign_up(delivery: MailchimpDelivery, record: Record) -> str:
    status: str = record.native["status"]
    if status == "transactional":  # a shop's customer, who has never been asked to subscribe
        return _new_status(delivery)
    if not delivery.submission.overwrites:  # an imported row is no evidence of what the person wants now
        return status
    if record.opted_out:  # the person has since opted in at Forebay; otherwise this would not be sent
        return "pending"
    return _new_status(delivery) if status == "pending" else status


def _tags(delivery: MailchimpDelivery) -> dict[str, str | None]:
    """Render the tags, one for each answer. Returns tag -> the reason why the tag was shortened, or None."""
    rendered = delivery.settings.tag_map.render(delivery.variables()).values()
    return dict(convert(each, _TAG) for value in rendered for each in answers(value))


def _retry_rules(reply: Reply) -> NotDone | None:
    match reply.status, None if reply.ok else reply.json():
        case 403, None:
            return Throttled("HTTP 403 under load", 403)
        case 400, {"detail": str(detail)} if "a lot of lists" in detail:
            return Deferred("the address has joined too many lists recently", 400, _SIGN_UP_WAIT_S)
    return None


def _judge(reply: Reply) -> NotDone | None:
    match reply.status, reply.json():
        case 404, _:
            # A missing member also gives 404, but `JsonApi.find` catches that.
            return Forbidden("HTTP 404: no such audience", 404)
        case 400, {"title": "Member In Compliance State"}:
            return Suppressed("compliance", 400)
        case 400, {"title": "Forgotten Email Not Subscribed"}:
            return Suppressed("forgotten", 400)
        case 400, {"detail": str(detail)} if "looks fake or invalid" in detail:
            return Rejected("the address is refused", 400)
        case 400, {"errors": list(errors)}:
            return Refused({str(each.get("field")): "HTTP 400" for each in errors}, 400)
    return None


def _reported_opt_outs(callback: Callback) -> list[OptOut]:
    if secrets := callback.config.webhook_signing_secret:
        _require_signature(callback, secrets)
    event = {name: as_text(value) for name, value in callback.fields.items()}
    email, audience = event.get("data[email]", ""), f"{callback.integration}/{event.get('data[list_id]')}"
    match event.get("type"):
        # Mailchimp also says "unsubscribe" when the audience's owner deletes or archives a member.
        case "unsubscribe" if event.get("data[action]") not in ("delete", "archive"):
            return [OptOut(email, audience, _fired_at(event))]
        # A member is also "cleaned" after a bounce, which is not an opt-out. Only an abuse report is.
        case "cleaned" if event.get("data[reason]") == "abuse":
            return [OptOut(email, audience, _fired_at(event))]
        case "upemail":
            source = f"a change of address at {audience}"
            return [OptOut(event.get("data[new_email]", ""), source, former=event.get("data[old_email]", ""))]
    return []


def _require_signature(callback: Callback, secrets: Sequence[SecretStr]) -> None:
    header = callback.headers.get("X-Mailchimp-Signature", "")
    stamp, offered = re.search(r"\bt=([0-9]{1,12})\b", header), re.findall(r"\bv1=([0-9a-f]{64})\b", header)
    if not stamp or abs(int(stamp[1]) - time.time()) > _TOLERANCE_S:
        raise Unauthorized("the signature is missing or too old")
    signed = f"{stamp[1]}.".encode() + callback.body
    expected = [hmac.digest(secret.get_secret_value().encode(), signed, "sha256").hex() for secret in secrets]
    if not any(hmac.compare_digest(each, other) for each in offered for other in expected):
        raise Unauthorized("the signature is wrong")


def _fired_at(event: dict[str, str]) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(event.get("fired_at", "")).replace(tzinfo=UTC)
    return None

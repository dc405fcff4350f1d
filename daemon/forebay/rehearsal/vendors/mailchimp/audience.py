"""A Mailchimp audience: its members and merge fields, and who may be subscribed."""

import hashlib
import re
import uuid
from collections.abc import Iterable
from dataclasses import dataclass

from forebay.rehearsal.simulator import json_reply
from forebay.rehearsal.vendors.base import EMAIL, Json, Refusal, is_number, is_time, now

STATUSES = ("subscribed", "unsubscribed", "cleaned", "pending", "transactional")
ADDRESS_PARTS = ("addr1", "city", "state", "zip")
MONTH_AND_DAY = r"(0[1-9]|1[0-2])/[0-3]\d"


@dataclass(slots=True)
class Quirks:
    max_connections: int = 10
    throttle_status: int = 429  # the real Mailchimp answers 403 under heavy load
    throttle_has_body: bool = True
    keeps_omitted_merge_fields: bool = True
    ignores_unknown_merge_fields: bool = True
    max_text_bytes: int = 255  # a longer text value is truncated
    # Whether a member who was unsubscribed through the API can be subscribed again. People who unsubscribed themselves
    # never can.
    revives_api_unsubscribes: bool = True
    put_restores_archived: bool = True


class Problem(Refusal):
    def __init__(self, status: int, title: str, detail: str, **details: object) -> None:
        body = {"title": title, "status": status, "detail": detail, "instance": str(uuid.uuid4()), **details}
        super().__init__(json_reply(status, body, {"Content-Type": "application/problem+json; charset=utf-8"}))


def invalid(detail: str, **details: object) -> Problem:
    return Problem(400, "Invalid Resource", detail, **details)


def not_found() -> Problem:
    return Problem(404, "Resource Not Found", "The requested resource could not be found.")


def subscriber_hash(email: str) -> str:
    return hashlib.md5(email.lower().encode(), usedforsecurity=False).hexdigest()


def timestamp() -> str:
    return now().isoformat(timespec="seconds")


class Audience:
    """One Mailchimp audience. The e-mail addresses in its sets, such as `forgotten`, are lower-cased."""

    def __init__(self, list_id: str, quirks: Quirks) -> None:
        self.id = list_id
        self.quirks = quirks
        self.members: dict[str, Json] = {}  # subscriber hash -> member
        self.merge_fields: dict[str, Json] = {}
        self.unsubscribed_at: dict[str, str] = {}  # subscriber hash -> time of unsubscribing
        # Addresses that the API cannot subscribe, because they unsubscribed themselves, bounced or are under review.
        self.in_compliance: set[str] = set()
        self.forgotten: set[str] = set()
        self.over_subscribed: set[str] = set()  # temporarily refused, because the address has joined too many lists
        self.fake: set[str] = set()
        self.groups: dict[str, Json] = {}  # interest categories by id, each with its `interests`
        self.asked_to_confirm: list[str] = []  # one entry for each confirmation e-mail that Mailchimp would send
        self._ids_by_contact: dict[str, str] = {}
        self._tag_ids: dict[str, int] = {}
        for tag, kind in {"FNAME": "text", "LNAME": "text", "ADDRESS": "address", "PHONE": "phone"}.items():
            self.define(tag, kind)

    def define(self, tag: str, type: str = "text", *, required: bool = False, choices: Iterable[str] = ()) -> None:
        merge_id = len(self.merge_fields) + 1
        self.merge_fields[tag] = {
            "merge_id": merge_id,
            "tag": tag,
            "name": tag,
            "type": type,
            "required": required,
            "options": {"choices": list(choices)} if choices else {},
        }

    def add_group(self, title: str, names: Iterable[str], type: str = "checkboxes") -> None:
        interests = [{"id": uuid.uuid4().hex[:10], "name": name} for name in names]
        group_id = uuid.uuid4().hex[:10]
        self.groups[group_id] = {"id": group_id, "title": title, "type": type, "interests": interests}

    def interests(self) -> dict[str, str]:
        """Return a dict of interest id -> interest name, for all groups."""
        return {each["id"]: each["name"] for group in self.groups.values() for each in group["interests"]}

    def find(self, key: str) -> Json | None:
        """Find a member by subscriber hash, e-mail address or contact id."""
        return self.members.get(subscriber_hash(key) if "@" in key else self._ids_by_contact.get(key, key))

    def member(self, key: str) -> Json:
        if (member := self.find(key)) is None:
            raise not_found()
        return member

    def add(self, email: str, status: str | None, merge_fields: Json, *, validate: bool = True) -> Json:
        if self.find(email):
            raise Problem(400, "Member Exists", f"{email} is already a list member.")
        if not EMAIL.fullmatch(email) or email.lower() in self.fake:
            raise invalid(f"{email} looks fake or invalid.")
        if email.lower() in self.forgotten:
            detail = f"{email} was permanently deleted, and only its owner can rejoin."
            raise Problem(400, "Forgotten Email Not Subscribed", detail)
        if email.lower() in self.over_subscribed:
            raise invalid(f"{email} has signed up to a lot of lists very recently.")
        member: Json = {"id": subscriber_hash(email), "email_address": email, "list_id": self.id, "status": None}
        member = self.update(
            {**member, "merge_fields": {}, "tags": [], "interests": {}}, status or "", merge_fields, validate=validate
        )
        member["contact_id"] = uuid.uuid4().hex
        self._ids_by_contact[member["contact_id"]] = member["id"]
        member["web_id"] = len(self._ids_by_contact)
        member["timestamp_opt"] = timestamp()
        self.members[subscriber_hash(email)] = member
        return member

    def change_address(self, member: Json, email: str) -> None:
        del self.members[member["id"]]
        member |= {"id": subscriber_hash(email), "email_address": email}
        self.members[member["id"]] = member
        self._ids_by_contact[member["contact_id"]] = member["id"]

    def update(self, member: Json, status: str | None, merge_fields: Json, *, validate: bool = True) -> Json:
        """Update a member's status and merge fields.

        With `validate`, every merge field is validated, including fields that were not sent. Without it, no merge field
        is validated.
        """
        if status is not None:
            self._check_status(member, status)
        kept = member["merge_fields"] if self.quirks.keeps_omitted_merge_fields or not merge_fields else {}
        values = dict.fromkeys(self.merge_fields, "") | kept | self._stored(merge_fields)
        errors = [
            {"field": tag, "message": "Enter a valid value."} for tag in values if not self._fits(tag, values[tag])
        ]
        if errors and validate:
            raise invalid("Your merge fields were invalid.", errors=errors)
        member["merge_fields"] = values
        self.set_status(member, status or member["status"])
        return member

    def set_status(self, member: Json, status: str) -> None:
        if status == "unsubscribed" != member["status"]:
            self.unsubscribed_at[member["id"]] = timestamp()
        if status == "pending" != member["status"]:
            self.asked_to_confirm.append(member["email_address"])
        member |= {"status": status, "last_changed": timestamp()}

    def tag(self, member: Json, changes: list[Json]) -> None:
        active = {change["name"]: {"active": True, "inactive": False}[change["status"]] for change in changes}
        wanted = {tag["name"]: True for tag in member["tags"]} | active
        member["tags"] = [
            {"id": self._tag_ids.setdefault(name, len(self._tag_ids) + 1), "name": name}
            for name, is_active in wanted.items()
            if is_active
        ]
        member["last_changed"] = timestamp()

    def forget(self, member: Json) -> None:
        del self.members[member["id"]]
        self.forgotten.add(member["email_address"].lower())

    def _check_status(self, member: Json, status: str) -> None:
        if status not in STATUSES:
            raise invalid("The resource could not be validated.", errors=[{"field": "status", "message": "Invalid."}])
        email = member["email_address"]
        stays_out = member["status"] == "cleaned" or (
            member["status"] == "unsubscribed" and not self.quirks.revives_api_unsubscribes
        )
        if status == "subscribed" and (stays_out or email.lower() in self.in_compliance):
            detail = f"{email} is in a compliance state and cannot be subscribed."
            raise Problem(400, "Member In Compliance State", detail)

    def _stored(self, merge_fields: Json) -> Json:
        unknown = [{"field": tag, "message": "Unknown."} for tag in merge_fields if tag not in self.merge_fields]
        if unknown and not self.quirks.ignores_unknown_merge_fields:
            raise invalid("Your merge fields were invalid.", errors=unknown)
        most = self.quirks.max_text_bytes
        return {
            tag: value.encode()[:most].decode(errors="ignore") if isinstance(value, str) else value
            for tag, value in merge_fields.items()
            if tag in self.merge_fields
        }

    def _fits(self, tag: str, value: object) -> bool:
        field = self.merge_fields[tag]
        if value in ("", None):
            return not field["required"]
        match field["type"]:
            case "address":
                return isinstance(value, dict) and all(value.get(part) for part in ADDRESS_PARTS)
            case "number":
                return isinstance(value, float) or is_number(value)
            case "date":
                return is_time(value) or re.fullmatch(rf"{MONTH_AND_DAY}/\d{{4}}", str(value)) is not None
            case "birthday":
                return re.fullmatch(MONTH_AND_DAY, str(value)) is not None
            case "radio" | "dropdown":
                return value in field["options"].get("choices", [])
            case "zip":
                return re.fullmatch(r"\d{5}(-\d{4})?", str(value)) is not None
        return not isinstance(value, dict | list)

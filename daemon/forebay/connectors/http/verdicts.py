"""Interprets the replies to an `http` destination, using the destination's settings or else safe defaults."""

from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import orjson

from forebay.connectors.base import Delivery
from forebay.connectors.http.settings import HttpDestination
from forebay.connectors.net.statuses import MAY_HAVE_ACTED, NOT_PROCESSED, Reply, refusal, retry_after
from forebay.model.outcomes import Done, Failed, Forbidden, NotDone, Rejected, Scope, Unclear
from forebay.templates.values import interpreted

_LONGEST_ID = 255


class Answer:
    """An HTTP reply, together with the delivery whose destination settings say how to interpret the reply."""

    def __init__(self, reply: Reply, delivery: Delivery[HttpDestination]) -> None:
        self.reply = reply
        self.json = reply.json() if reply.body else None
        self._delivery = delivery
        self._settings = delivery.settings

    def value(self, setting: str) -> Any:
        """Evaluate the expression in the named setting. None if the setting is absent or gives no value."""
        if not (expression := self._settings.expressions.get(setting)):
            return None
        reply = SimpleNamespace(status=self.reply.status, headers=self.reply.headers, json=interpreted(self.json))
        try:
            return expression.value(self._delivery.variables(reply=reply))
        except Rejected as fault:  # the expression failed, but the call itself may have succeeded
            raise Unclear(fault.cause, self.reply.status) from None

    def require_done(self) -> None:
        """Return if the reply shows that the write succeeded. Otherwise raise the outcome that the reply means."""
        reply, settings, cause = self.reply, self._settings, f"HTTP {self.reply.status}"
        if reply.status in NOT_PROCESSED:
            raise refusal(reply)
        if self.value("retry_when"):
            if reply.ok and self._lacks_input_for("retry_when"):
                raise Unclear(f"{cause}: retry_when needs JSON, and the reply is not JSON", reply.status)
            # A gateway's error page is not the API's answer, so its body cannot show that the write failed.
            if reply.status not in MAY_HAVE_ACTED or settings.reply_parts_read["retry_when"] != {"json"}:
                raise Failed(f"{cause}: retry_when holds", reply.status, retry_after(reply.headers))
        if reply.status in settings.done_statuses:
            return
        parts_read = settings.reply_parts_read.get("done_when", set())
        if not reply.ok:
            # Let `done_when` accept an error status only if the expression reads the status. An expression such as
            # `reply.json.state != 'error'` is true of most error pages.
            if "status" in parts_read and reply.status < 500 and self.value("done_when"):
                return
            raise unknown_refusal(reply, checkable=settings.can_verify)
        if settings.done_when is None:
            self.require_no_denial()
            # A bulk endpoint returns a list even for one record.
            if isinstance(self.json, list) and len(self.json) == 1:
                Answer(share_of(reply, 0, 1), self._delivery).require_no_denial()
        elif self._lacks_input_for("done_when") or not self.value("done_when"):
            if self.json is None and "json" in parts_read:
                raise Unclear(f"{cause}: done_when needs JSON, and the reply is not JSON", reply.status)
            raise Rejected(f"{cause}: done_when does not hold", reply.status)

    def require_no_denial(self) -> None:
        """Raise an outcome if the reply's JSON has `"ok": false` or `"success": false`.

        Like a 403, such a reply may be about the whole account or about one lead.
        """
        if not isinstance(self.json, dict):
            return
        for name in ("ok", "success"):
            if self.json.get(name) is False or self.json.get(name) == "false":
                cause = f'HTTP {self.reply.status}, but "{name}" is false'
                raise Rejected(cause, self.reply.status).blaming(Scope.UNKNOWN)

    @property
    def _is_other_than_json(self) -> bool:
        """Whether the reply has a body that is not JSON, such as a proxy's sign-in page."""
        return self.json is None and self.reply.body.strip() not in (b"", b"null")

    def _lacks_input_for(self, setting: str) -> bool:
        return self._settings.reply_parts_read[setting] == {"json"} and self._is_other_than_json

    def shows_it_happened(self, *, was_delete: bool) -> bool:
        """Whether this reply to `verify_path` shows that the unclear write happened."""
        reply = self.reply
        if not reply.ok:
            if reply.status not in (404, 410):
                raise unknown_refusal(reply)
            return was_delete
        self.require_no_denial()
        if self._settings.verify_when is not None:
            if self._is_other_than_json and "json" in self._settings.reply_parts_read["verify_when"]:
                raise Failed("verify_when needs JSON, and the reply is not JSON", reply.status)
            return bool(self.value("verify_when"))
        if _lists_nothing(self.json):
            raise Rejected("an empty list proves nothing; set verify_when to say what it means", reply.status)
        return not was_delete

    def found_id(self) -> str | None:
        """Return the record id in this reply to the `find` request, or None if the search found no record."""
        if self.reply.status == 404:
            return None
        if not self.reply.ok:
            raise unknown_refusal(self.reply)
        self.require_no_denial()
        if self.json is None:
            raise Failed("find: the reply is not JSON", self.reply.status)
        return _as_id(self.value("find.id"))

    def remote_id(self) -> str | None:
        if self._settings.remote_id is None:
            return _usual_id(self.json)
        try:
            return _as_id(self.value("remote_id"))
        except Unclear:  # the lead was delivered even if its id cannot be read
            return None

    def done(self, remote_id: str | None, cause: str = "") -> Done:
        template, url = self._settings.link_template, None
        if template and remote_id:
            with suppress(Rejected):
                url = template.render(self._delivery.variables(found=remote_id))
        result = None if self.json is None else orjson.Fragment(self.reply.text)
        return Done(cause, self.reply.status, remote_id, url, result)


def unknown_refusal(reply: Reply, *, checkable: bool = False) -> NotDone:
    """Return the outcome for an error status, as `statuses.refusal` does, but leave the scope of a 403 unknown.

    With an unknown API, a 403 may be about either the whole account or this one lead.
    """
    outcome = refusal(reply, checkable=checkable)
    return outcome.blaming(Scope.UNKNOWN) if isinstance(outcome, Forbidden) else outcome


def share_of(reply: Reply, index: int, count: int) -> Reply:
    """Extract one delivery's entry from the reply to a batch.

    The result's body is empty if the reply has no list with exactly `count` entries.
    """
    content = reply.json()
    members = content.values() if isinstance(content, dict) else [content]
    lists = [each for each in members if isinstance(each, list) and len(each) == count]
    # Prefer a list of objects: the reply may also list the ids of the new records.
    entries = max(lists, key=lambda each: isinstance(each[0], dict), default=None)
    return replace(reply, body=orjson.dumps(entries[index]) if entries else b"")


def _as_id(value: object) -> str | None:
    is_id = isinstance(value, str | int) and not isinstance(value, bool) and value != ""
    return str(value)[:_LONGEST_ID] if is_id else None


def _usual_id(content: object) -> str | None:
    match content:
        case {"id": value} | {"data": {"id": value}} | [{"id": value}]:
            return _as_id(value)
    return None


def _lists_nothing(content: object) -> bool:
    """Whether the reply looks like an empty search result, and not like a record that contains an empty list."""
    if not isinstance(content, dict):
        return content == []
    if _usual_id(content):
        return False
    nested = [each for each in content.values() if isinstance(each, dict)]
    lists = [each for values in (content, *nested) for each in values.values() if isinstance(each, list)]
    has_records = any(isinstance(first, dict) and _usual_id(first) for each in lists for first in each[:1])
    return [] in lists and not has_records

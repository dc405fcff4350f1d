"""HubSpot's communication preferences: opting out of all e-mail."""

from forebay.rehearsal.simulator import Call, Reply
from forebay.rehearsal.vendors.base import Json, Route, ok
from forebay.rehearsal.vendors.hubspot.portal import Portal, Problem, invalid, timestamp

PREFIX = "/communication-preferences/(?:v4|2026-03|2026-09)"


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

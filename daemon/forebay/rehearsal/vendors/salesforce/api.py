"""Salesforce's REST API, for leads and contacts."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Unpack

import orjson

from forebay.rehearsal.meter import Quota
from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import Call, Reply, json_reply
from forebay.rehearsal.vendors.base import DAY_S, CrmView, Json, Options, Route, VendorApi, has_bearer, ok
from forebay.rehearsal.vendors.salesforce.org import (
    ASSIGNED_QUEUE,
    RUN_AS_USER,
    Field,
    Org,
    Problem,
    Quirks,
    Save,
    kind_of,
)
from forebay.rehearsal.vendors.salesforce.soql import Query

DATA = r"/services/data/v\d+\.0"
MAX_URI_BYTES = 16_384
ERROR_CODES = {
    400: "JSON_PARSER_ERROR",
    401: "INVALID_SESSION_ID",
    404: "NOT_FOUND",
    405: "METHOD_NOT_ALLOWED",
    415: "UNSUPPORTED_MEDIA_TYPE",
}
MAX_RECORDS = 200


class SalesforceApi(VendorApi, CrmView):
    """Simulates Salesforce.

    In the `CrmView` methods a record is a contact or an unconverted lead, and `plant` creates a lead.
    """

    default_quotas = ((100_000, DAY_S),)
    token_path = "/services/oauth2/token"

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self.token = "session-simulated"
        self.oauth = OAuthServer(expires_in=None)
        self.quirks = Quirks()
        self.org = Org(self.quirks)
        self._saves = Saves(self.org)
        self._cursors: dict[str, list[Json]] = {}

    def records_for(self, email: str) -> list[Json]:
        return [{"id": record["Id"], **record} for record in self.org.people(email)]

    def plant(self, email: str, fields: Json | None = None) -> str:
        body = {"Email": email, "LastName": "Unknown", "Company": "Unknown"} | (fields or {})
        return str(self.org.commit(self.org.check("Lead", None, body))["Id"])

    def edit(self, email: str, fields: Json) -> None:
        for record in self.org.people(email):
            self.org.commit(self.org.check(kind_of(record["Id"]), record, fields))

    def remove(self, email: str) -> None:
        for record in self.org.people(email):
            self.org.delete(record["Id"])

    def add_field(self, name: str) -> None:
        if name.lower() not in self.org.fields("Lead"):
            for kind in self.org.records:
                self.org.define(kind, Field(name))

    def opt_out(self, email: str) -> None:
        if not self.org.people(email):
            self.plant(email)
        self.edit(email, {"HasOptedOutOfEmail": True})

    def opted_out(self, email: str) -> bool:
        records = self.org.people(email)
        return bool(records) and all(record.get("HasOptedOutOfEmail") for record in records)

    def routes(self) -> Iterable[Route]:
        saves = self._saves
        return [
            ("GET", DATA + "/query/?", self._query),
            ("GET", DATA + r"/query/(\w+)-(\d+)", self._query_page),
            ("POST", DATA + "/composite/sobjects/?", saves.create_many),
            ("PATCH", DATA + "/composite/sobjects/?", saves.update_many),
            ("GET", DATA + "/sobjects/{}/describe/?", self._describe),
        ]

    def is_authorized(self, call: Call) -> bool:
        return has_bearer(call, self.token) or self.oauth.accepts(call)

    def grant(self, call: Call) -> Reply:
        reply = self.oauth.grant(
            call,
            instance_url=self.url,
            id=f"{self.url}/id/00D000000000001EAA/{RUN_AS_USER}",
            scope="api",
            issued_at=str(round(time.time() * 1000)),
            signature=secrets.token_urlsafe(),
        )
        body = orjson.loads(reply.body)
        if "error" in body:
            return json_reply(400, body | {"error_description": "authentication failure"})
        if not self.oauth.rotate_refresh_tokens:
            body.pop("refresh_token", None)
        return ok(body)

    def error(self, status: int, message: str) -> Reply:
        return Problem(ERROR_CODES[status], message, status=status).reply

    def admit(self, call: Call) -> Reply | None:
        if len(call.path) > MAX_URI_BYTES:
            return Reply(414)
        if self.latency >= self.quirks.long_call_s and self.in_flight > self.quirks.max_long_calls:
            return _limit_exceeded("ConcurrentPerOrgLongTxn")
        return super().admit(call)

    def throttled(self, call: Call, quota: Quota, wait: float) -> Reply:
        return _limit_exceeded("TotalRequests")

    def usage_headers(self, call: Call) -> Mapping[str, str]:
        most, _ = daily = max(self.quotas or self.default_quotas, key=lambda quota: quota[1])
        return {"Sforce-Limit-Info": f"api-usage={most - self.meter.remaining(daily, call.at)}/{most}"}

    def _describe(self, call: Call, kind: str) -> Reply:
        return ok({"name": kind, "fields": [field.describe() for field in self.org.fields(kind).values()]})

    def _view(self, call: Call, kind: str, record: Json, names: Iterable[str]) -> Json:
        attributes = {"type": kind, "url": f"/services/data/{call.segments[2]}/sobjects/{kind}/{record['Id']}"}
        exact_names = [self.org.field(kind, name).name for name in names]
        return {"attributes": attributes} | {name: record.get(name) for name in exact_names}

    def _query(self, call: Call) -> Reply:
        query = Query(call.query.get("q", ""), self.org)
        locator = "01g" + secrets.token_hex(7)
        self._cursors[locator] = [self._view(call, query.kind, record, query.names) for record in query.run()]
        reply = self._query_page(call, locator, "0")
        if len(self._cursors[locator]) <= self.quirks.query_page:
            del self._cursors[locator]
        return reply

    def _query_page(self, call: Call, locator: str, offset: str) -> Reply:
        if locator not in self._cursors:
            raise Problem("INVALID_QUERY_LOCATOR", "invalid query locator")
        records, end = self._cursors[locator], int(offset) + self.quirks.query_page
        page: Json = {
            "totalSize": len(records),
            "done": end >= len(records),
            "records": records[int(offset) : end],
        }
        if not page["done"]:
            page["nextRecordsUrl"] = f"/services/data/{call.segments[2]}/query/{locator}-{end}"
        return ok(page)


def _limit_exceeded(limit: str) -> Reply:
    return Problem("REQUEST_LIMIT_EXCEEDED", f"{limit} Limit exceeded.", status=403).reply


class Saves:
    def __init__(self, org: Org) -> None:
        self.org = org

    def create_many(self, call: Call) -> Reply:
        return self._collection(call, lambda kind, body: self._check(call, kind, None, body))

    def update_many(self, call: Call) -> Reply:
        def check(kind: str, body: Json) -> Save:
            record_id, values = _take(body, "Id")
            return self._check(call, kind, self.org.record(kind, record_id), values)

        return self._collection(call, check)

    def _check(self, call: Call, kind: str, record: Json | None, body: Json) -> Save:
        if self.org.quirks.in_maintenance:
            raise Problem("INSERT_UPDATE_DELETE_NOT_ALLOWED_DURING_MAINTENANCE", "The org is read-only for now.")
        if record and record["Id"] in self.org.read_only:
            raise Problem("INSUFFICIENT_ACCESS_OR_READONLY", "The user may not edit this record.")
        save = self.org.check(kind, record, body)
        self.org.apply_duplicate_rule(
            save, allow_save="allowSave=true" in call.headers.get("Sforce-Duplicate-Rule-Header", "")
        )
        may_assign = call.headers.get("Sforce-Auto-Assign", "").upper() != "FALSE"
        if kind == "Lead" and may_assign and self.org.quirks.assignment_rule:
            save.values["OwnerId"] = ASSIGNED_QUEUE
        return save

    def _collection(self, call: Call, check: Callable[[str, Json], Save]) -> Reply:
        body = call.json()
        if len(body["records"]) > MAX_RECORDS:
            raise Problem("EXCEEDED_ID_LIMIT", f"A collection takes at most {MAX_RECORDS} records.")
        if (most := self.org.quirks.trigger_limit) is not None and len(body["records"]) > most:
            message = "LeadTrigger: System.LimitException: Apex CPU time limit exceeded"
            return ok([_failure(Problem("CANNOT_INSERT_UPDATE_ACTIVATE_ENTITY", message))] * len(body["records"]))
        # Check every record before saving any, so that duplicate rules do not compare the records with each other.
        checked: list[Save | Problem] = []
        for record in body["records"]:
            try:
                checked.append(check(record["attributes"]["type"], record))
            except Problem as problem:
                if problem.entry["statusCode"] == "INVALID_FIELD":
                    raise
                checked.append(problem)
        checked = self._fail_repeats(checked)
        if body.get("allOrNone") and any(isinstance(item, Problem) for item in checked):
            rolled_back = Problem("ALL_OR_NONE_OPERATION_ROLLED_BACK", "Another record failed.")
            return ok(
                [_failure(item) if isinstance(item, Problem) else _failure(rolled_back, item) for item in checked]
            )
        return ok([_failure(item) if isinstance(item, Problem) else self._commit(item) for item in checked])

    def _commit(self, save: Save) -> Json:
        return {"id": self.org.commit(save)["Id"], "success": True, "errors": []}

    def _fail_repeats(self, checked: list[Save | Problem]) -> list[Save | Problem]:
        ids = [item.record["Id"] if isinstance(item, Save) and item.record else None for item in checked]
        repeated = {each for each, count in Counter(ids).items() if each and count > 1}
        clash = Problem("DUPLICATE_VALUE", "Duplicate id specified.")
        if repeated and self.org.quirks.repeated_key_fails_call:
            raise clash
        return [clash if each in repeated else item for item, each in zip(checked, ids, strict=True)]


def _take(body: Json, key: str) -> tuple[str, Json]:
    """Split a record into (the value of the field named `key`, the other fields). The name is case-insensitive."""
    others = {name: value for name, value in body.items() if name.lower() != key.lower()}
    value = next((value for name, value in body.items() if name not in others), None)
    if not value:
        raise Problem("MISSING_ARGUMENT", f"{key} not specified")
    return value, others


def _failure(problem: Problem, save: Save | None = None) -> Json:
    known_id = {"id": save.record["Id"]} if save and save.record else {}
    return known_id | {"success": False, "errors": [problem.entry]}

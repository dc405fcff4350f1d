"""Salesforce's writes, in collections."""

from collections import Counter
from collections.abc import Callable

from forebay.rehearsal.simulator import Call, Reply
from forebay.rehearsal.vendors.base import Json, ok
from forebay.rehearsal.vendors.salesforce.org import ASSIGNED_QUEUE, Org, Save
from forebay.rehearsal.vendors.salesforce.schema import Problem

MAX_RECORDS = 200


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
        # All are checked before any is saved, so duplicate rules do not compare them with each other.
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
    """A record's key, and its other fields."""
    others = {name: value for name, value in body.items() if name.lower() != key.lower()}
    value = next((value for name, value in body.items() if name not in others), None)
    if not value:
        raise Problem("MISSING_ARGUMENT", f"{key} not specified")
    return value, others


def _failure(problem: Problem, save: Save | None = None) -> Json:
    known_id = {"id": save.record["Id"]} if save and save.record else {}
    return known_id | {"success": False, "errors": [problem.entry]}

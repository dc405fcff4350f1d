"""HubSpot's batch calls: partial successes, unordered results and all-or-nothing refusals."""

from collections import Counter
from collections.abc import Callable, Iterable

from forebay.rehearsal.simulator import Call, Reply, json_reply
from forebay.rehearsal.vendors.base import Json
from forebay.rehearsal.vendors.hubspot.portal import (
    Contact,
    Portal,
    Problem,
    invalid,
    not_found,
    timestamp,
    view,
)

MAX_INPUTS = 100
MAX_HISTORIES = 50
TRACE_ID = "objectWriteTraceId"

# For one input of a batch: (the contact to write to, or None for a new contact; the properties to write).
Target = tuple[Contact | None, Json]


class Batches:
    def __init__(self, portal: Portal) -> None:
        self.portal = portal
        self.quirks = portal.quirks

    def read(self, call: Call) -> Reply:
        body = call.json()
        found = {item["id"]: self.portal.find(item["id"], body.get("idProperty")) for item in _inputs(call)}
        names = self.portal.shown(body.get("properties", []))
        results = {contact["hs_object_id"]: view(contact, names) for contact in found.values() if contact}
        if historic := body.get("propertiesWithHistory"):
            if len(found) > MAX_HISTORIES:
                raise invalid(f"A read of histories takes at most {MAX_HISTORIES} inputs.")
            for contact_id, result in results.items():
                result["propertiesWithHistory"] = {name: self._history(contact_id, name) for name in historic}
        missing = [key for key, contact in found.items() if contact is None]
        return _completed(200, list(results.values()), [not_found(missing).entry] if missing else [])

    def create(self, call: Call) -> Reply:
        inputs = _inputs(call)
        if (most := self.quirks.most_contacts) is not None and len(self.portal.contacts) + len(inputs) > most:
            raise Problem(402, "PAYMENT_REQUIRED", "The account has reached its limit of contacts.")
        _refuse_repeats(item["properties"].get("email") for item in inputs)
        return self._write(call, inputs, lambda item: (None, item["properties"]), 201)

    def update(self, call: Call) -> Reply:
        inputs = _inputs(call)
        if any(item.get("idProperty") == "email" for item in inputs):
            raise invalid("A batch update takes record ids.")
        _refuse_repeats(item["id"] for item in inputs)
        return self._write(call, inputs, self._update_target, 200)

    def _history(self, contact_id: str, name: str) -> list[Json]:
        """A property's history. The simulator keeps only the latest entry."""
        if (changed_at := self.portal.changed_at.get((contact_id, name))) is None:
            return []
        return [{"value": self.portal.contacts[contact_id].get(name, ""), "timestamp": changed_at, "sourceType": "API"}]

    def _update_target(self, item: Json) -> Target:
        # Unlike a read, an update does not redirect a merged contact's id to the surviving contact.
        if item["id"] not in self.portal.contacts:
            raise not_found([item["id"]])
        return self.portal.contacts[item["id"]], item["properties"]

    def _write(self, call: Call, inputs: list[Json], target: Callable[[Json], Target], status: int) -> Reply:
        if self.quirks.empty_batches:
            return _completed(status, [], [])
        is_traced = len({item.get(TRACE_ID) for item in inputs} - {None}) == len(inputs)
        echoes_traces = is_traced and (status == 201 or self.quirks.trace_ids_in_updates)
        writes, errors = [], []
        for item in inputs:
            try:
                contact, properties = target(item)
                writes.append((item, contact, self.portal.checked(properties, contact, call.route)))
            except Problem as problem:
                if not is_traced and problem.reply.status != 404:
                    raise
                trace = {TRACE_ID: [item[TRACE_ID]]} if echoes_traces else {"ids": [item["id"]]} if "id" in item else {}
                errors.append(problem.entry | {"context": problem.entry.get("context", {}) | trace})
        results = []
        for item, contact, values in writes:
            result = view(self.portal.write(contact, values), values)
            if echoes_traces and self.quirks.trace_ids_in_results:
                result[TRACE_ID] = item[TRACE_ID]
            results.append(result)
        return _completed(status, results, errors)


def _inputs(call: Call) -> list[Json]:
    inputs: list[Json] = call.json()["inputs"]
    if len(inputs) > MAX_INPUTS:
        raise invalid(f"A batch takes at most {MAX_INPUTS} inputs.")
    return inputs


def _refuse_repeats(keys: Iterable[str | None]) -> None:
    counts = Counter(key.lower() for key in keys if key)
    if repeated := [key for key, count in counts.items() if count > 1]:
        raise invalid(f"Duplicate IDs found in batch input: {repeated}", context={"ids": repeated})


def _completed(status: int, results: list[Json], errors: list[Json]) -> Reply:
    # Rotate the results, to expose a caller that relies on the input order.
    body: Json = {"status": "COMPLETE", "results": results[1:] + results[:1]}
    body |= {"startedAt": timestamp(), "completedAt": timestamp()}
    if errors:
        return json_reply(207, body | {"numErrors": len(errors), "errors": errors})
    return json_reply(status, body)

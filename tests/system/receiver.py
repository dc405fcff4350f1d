"""The API behind every destination of one integration. It drops no repeat, and logs every call."""

import asyncio
import time

from forebay.rehearsal.simulator import Reply, Simulator, json_reply
from tests.system.evidence import Arrival, result_of

LATENCY_S = 0.03
TICK_S = 0.02
# Forebay counts a job until it reaches a worker. On a busy machine, the handler's thread may start this much later.
JOB_HANDOVER_S = 0.1


def bodies_in(call):
    if call.method not in ("POST", "PUT"):
        return []
    return body if isinstance(body := call.json(), list) else [body]


class Receiver(Simulator):
    """Paths begin with a destination's first name: `/NAME`, `/NAME/keys/KEY`, `/NAME/records` and `/NAME/step`."""

    def __init__(self, rejected):
        super().__init__(latency=LATENCY_S)
        self.upsets = []  # functions that may return a fault for a call
        self.fault = lambda call: next(filter(None, (each(call) for each in self.upsets)), None)
        self.on_call = lambda call: self._ended.update({id(call): time.monotonic()})
        self._rejected = rejected  # the (destination, n) pairs that get 422
        self._ended, self._written, self._records = {}, set(), {}

    def handle(self, call):
        name, bodies = call.segments[0], bodies_in(call)
        match call.method, call.segments[1:]:
            case "HEAD", _:
                return Reply(200)
            case "GET", ["keys", key]:
                return json_reply(200, {"result": result_of(name, key)}) if key in self._written else Reply(404)
            case "GET", ["records"]:
                return json_reply(200, {"id": self._records.get((name, call.query["email"]))})
            case "POST", ["step"]:
                return json_reply(200, {})
        if any((name, body["n"]) in self._rejected for body in bodies):
            return json_reply(422, {"error": "rejected"})
        self._written.update(body["key"] for body in bodies)
        replies = [{"id": body["key"], "result": result_of(name, body["key"])} for body in bodies]
        if call.segments[1:] == ["records"]:
            self._records[name, bodies[0]["email"]] = bodies[0]["key"]
        return json_reply(200, replies if isinstance(call.json(), list) else replies[0])

    def has_written(self, key):
        return key in self._written

    def has_run_step(self, key):
        return any(call.segments[1:] == ["step"] and call.json()["key"] == key for call in self.calls)

    def arrivals(self, stalls):
        for number, call in enumerate(self.calls):
            verbs = {("POST", "records"): "create", ("PUT", "records"): "update", ("POST", "step"): "step"}
            verb, ended = verbs.get((call.method, *call.segments[1:2]), "write"), self._ended.get(id(call), call.at)
            for body in bodies_in(call):
                at, earliest = call.at, stalls.earliest(call.at)
                if verb == "write" and "started_at" in body:  # a job's limits apply to its whole run
                    at, earliest = body["started_at"], body["started_at"] - JOB_HANDOVER_S
                yield Arrival(call.segments[0], body, at, earliest, ended, number, verb, call.status, call.acted)


class Stalls:
    """Notes when this process did not run. The receivers live in it, and noticed calls late at those times."""

    def __init__(self):
        self._stalls = []

    async def watch(self):
        while True:
            began = time.monotonic()
            await asyncio.sleep(TICK_S)
            if (ended := time.monotonic()) - began > 1.25 * TICK_S:
                self._stalls.append((began, ended))

    def earliest(self, at):
        """Reading a call takes a few turns of the event loop, so a stall may delay it into the next tick."""
        return min((began for began, ended in self._stalls if began <= at <= ended + TICK_S), default=at)

"""Failures of an API that still answers. The drill applies each to the simulators of `http` integrations."""

from abc import ABC, abstractmethod

from forebay.rehearsal.simulator import ActThenReply, Call, Fault, Reply


class ApiFault(ABC):
    description: str

    def __init__(self) -> None:
        self.struck = 0
        self.left_unclear = 0  # the number of writes whose result the daemon cannot know

    def __call__(self, call: Call) -> Fault | None:
        if fault := self._fault_for(call):
            self.struck += 1
            self.left_unclear += fault != Reply(401)
        return fault

    @abstractmethod
    def _fault_for(self, call: Call) -> Fault | None: ...


class OneDestinationTimesOut(ApiFault):
    description = "One destination answers 504."
    _route: str | None = None

    def _fault_for(self, call: Call) -> Fault | None:
        if call.method != "POST":
            return None
        self._route = self._route or call.route
        return Reply(504) if call.route == self._route else None


class GatewayFailsAfterTheApiActed(ApiFault):
    description = "A gateway answers 502 after the API has acted."

    def _fault_for(self, call: Call) -> Fault | None:
        return ActThenReply(502) if call.method == "POST" else None


class KeyIsRevoked(ApiFault):
    description = "The API's key is revoked."

    def _fault_for(self, call: Call) -> Fault | None:
        return Reply(401)


API_FAULTS = (OneDestinationTimesOut, GatewayFailsAfterTheApiActed, KeyIsRevoked)

"""A run is one attempt at a job, from its claim until its outcome is recorded."""

import asyncio
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import orjson

from forebay.connectors.base import Attempt, Permit
from forebay.model.deliveries import Claim, RunId
from forebay.model.outcomes import Done, NotDone

if TYPE_CHECKING:
    from forebay.jobs.protocol import Connection
    from forebay.telemetry.spans import Span


@dataclass(slots=True, eq=False)
class Worker:
    id: str
    connection: "Connection | None" = None
    connections: int = -1  # the number of its latest; -1 while it is known only from the last owner's roster
    free: int = 0  # the slots that its last `take` left empty
    is_woken: bool = False
    silent_s: float = 0
    runs: dict[str, "Run"] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Run:
    claim: Claim
    attempt: Attempt
    since: float  # when it began to wait for a worker, and then when it was handed to one
    permit: Permit | None = None  # for its latest call, until something shows that the call has been made
    worker: Worker | None = None
    outcome: asyncio.Future[Done] = field(default_factory=asyncio.Future)
    span: "Span | None" = None
    id: str = field(init=False)

    def __post_init__(self) -> None:
        self.id = str(RunId(self.claim.key, self.claim.token))

    def offer(self) -> dict[str, Any]:
        """Call this as it is handed to a worker."""
        self.span = self.attempt.span and self.attempt.span.job(self.claim.destination)
        claim, submission = self.claim, self.claim.submission
        assert submission
        return {
            "run": self.id,
            "id": submission.id,
            "key": claim.key,
            "attempt": claim.attempts + 1,
            "data": orjson.Fragment(submission.data_json),
            "results": submission.results,
            **({"traceparent": self.span.traceparent} if self.span else {}),
        }

    def close_permit(self) -> None:
        if self.permit:
            self.permit.close()
            self.permit = None

    def end(self, outcome: Done | NotDone, now: float) -> None:
        self.close_permit()
        if not self.outcome.done():
            if self.span:
                self.span.end(outcome)
            self.attempt.spent_s = now - self.since if self.worker else 0
            if isinstance(outcome, Done):
                self.outcome.set_result(outcome)
            else:
                self.outcome.set_exception(outcome)

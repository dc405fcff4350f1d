"""Where a batch came from, and what became of its items when it was stored."""

from dataclasses import dataclass, field
from typing import TypedDict

SCHEDULE = "schedule "  # the `source` of a schedule's batch is this, followed by the schedule's name

_FAILURES_KEPT = 100
_LONGEST_ERROR = 300


class Failure(TypedDict):
    row: int  # the line of the imported file, or else the item's position in the batch, from 1
    error: str


@dataclass
class Intake:
    received: int = 0
    duplicates: int = 0  # a schedule skips these, because their earlier deliveries have not ended
    rejected: int = 0
    failures: list[Failure] = field(default_factory=list)  # the first of the rejected items

    def reject(self, row: int, error: str) -> None:
        self.rejected += 1
        if len(self.failures) < _FAILURES_KEPT:
            self.failures.append(Failure(row=row, error=storable(error[:_LONGEST_ERROR])))


def storable(text: str) -> str:
    """Replace the characters that PostgreSQL cannot store, or that would disturb a terminal."""
    return "".join(each if each.isprintable() else "?" for each in text)

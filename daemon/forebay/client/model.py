"""What a client takes, gives and raises."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple
from uuid import UUID

from forebay.model.errors import ForebayError


@dataclass(slots=True)
class Item:
    data: Mapping[str, Any]
    id: str | int | UUID | None = None  # an item with an id is taken once, however often it is sent
    delay: str | None = None  # such as "10m"


class Result(NamedTuple):
    status: Literal["received", "duplicate", "rejected"]
    id: str | None
    error: str | None = None
    batch_id: str | None = None


@dataclass(frozen=True, slots=True)
class Progress:
    """Counts of deliveries, of which an item has one for each destination."""

    destinations: dict[str, Counter[str]]  # how many are in each state

    @property
    def states(self) -> Counter[str]:
        return sum(self.destinations.values(), Counter[str]())

    @property
    def total(self) -> int:
        return self.states.total()

    @property
    def left(self) -> int:
        return self.states["pending"] + self.states["sending"]

    @property
    def ended(self) -> int:
        return self.total - self.left


class Refused(ForebayError):
    """Forebay turned the request down. Sending it again will not help."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status
        self.message = message


class Unreachable(ForebayError):
    """Every try failed. The last may still have been stored."""

"""The clients' arguments, results and exceptions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple
from uuid import UUID

from forebay.model.errors import ForebayError


@dataclass(slots=True)
class Item:
    data: Mapping[str, Any]
    id: str | int | UUID | None = None  # an item with an id is stored once, however often it is sent
    delay: str | None = None  # the time to wait before delivering the item, such as "10m"
    run_at: datetime | str | None = None  # instead of `delay`; it must have a time zone
    line: int | None = None  # the item's line in an imported file, for the batch's list of rejected rows
    error: str | None = None  # why that line could not be read; the item is then rejected

    def as_json(self) -> dict[str, Any]:
        timing = {} if self.run_at is None else {"run_at": self.run_at}
        origin = {name: value for name, value in (("line", self.line), ("error", self.error)) if value}
        return {"id": self.id, "data": dict(self.data), "delay": self.delay, **timing, **origin}


class Result(NamedTuple):
    status: Literal["received", "duplicate", "rejected"]
    id: str | None
    error: str | None = None
    batch_id: str | None = None


@dataclass(frozen=True, slots=True)
class Progress:
    """Counts of deliveries. Each item has one delivery for each destination."""

    destinations: dict[str, Counter[str]]  # for each destination, the number of deliveries in each state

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
    """Forebay refused the request. Sending the same request again will not help."""

    def __init__(self, status: int, message: str, code: str | None = None) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status
        self.message = message
        self.code = code  # such as "FORM_NOT_FOUND"; None if the reply came from a proxy


class Unreachable(ForebayError):
    """Every try failed. Forebay may still have stored the data, if only its reply was lost."""

"""Tasks as the clients send and read them. A task is one enqueued call of a job."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self
from uuid import uuid4

from forebay.client.encoding import encode

OUTBOX_PREFIX = "job:"  # marks an outbox row as a task; a form's name cannot hold a colon


@dataclass(slots=True)
class NewTask:
    data: Mapping[str, Any]
    key: str | None = None
    # How long `key` stops another task from being stored: for as long as this task is kept, or until it ends.
    unique: Literal["always", "pending"] = "always"
    lane: Literal["live", "bulk"] | None = None  # by default the job's own lane, which is live
    run_at: datetime | str | None = None  # it must have a time zone
    id: str = field(default_factory=lambda: str(uuid4()))  # makes it safe to send this task again

    def as_json(self) -> dict[str, Any]:
        options = {"key": self.key, "unique": self.unique, "lane": self.lane, "run_at": self.run_at}
        return {"id": self.id, "data": dict(self.data)} | {k: v for k, v in options.items() if v is not None}


@dataclass(frozen=True, slots=True)
class Attempt:
    started_at: datetime
    ended_at: datetime
    outcome: str  # done, failed, rejected, throttled or unclear
    error: str | None  # the name of the exception's type
    traceback: str | None = field(repr=False)
    exception: Any = field(repr=False)  # the worker's description of the exception


@dataclass(frozen=True, slots=True)
class TaskState:
    id: str
    job: str
    state: Literal["pending", "sending", "delivered", "suppressed", "dead", "cancelled"]
    reason: str | None
    lane: str
    data: dict[str, Any] | None = field(repr=False)
    result: Any = field(repr=False)
    left_out: dict[str, str]
    progress: Any
    enqueued_at: datetime
    run_at: datetime | None
    finished_at: datetime | None
    attempts: tuple[Attempt, ...]  # the attempts that have ended, oldest first

    @property
    def has_ended(self) -> bool:
        return self.state not in ("pending", "sending")

    @classmethod
    def from_json(cls, body: Mapping[str, Any]) -> Self:
        attempts = tuple(Attempt(**_members(Attempt, each)) for each in body["attempts"])
        return cls(**_members(cls, {**body, "attempts": attempts}))


def outbox_row(job: str, task: NewTask, settings: Mapping[str, Any] | None = None) -> tuple[str, str]:
    """The `form` and `data` columns of the outbox row that enqueues a task."""
    declaration = {} if settings is None else {"settings": dict(settings)}
    return OUTBOX_PREFIX + job, encode(task.as_json() | declaration).decode()


def _members(model: Any, body: Mapping[str, Any]) -> dict[str, Any]:
    """The members of `body` that are fields of a dataclass, with times parsed. A newer server may send others."""
    members = {each.name: body[each.name] for each in fields(model)}
    return members | {name: datetime.fromisoformat(at) for name, at in members.items() if name.endswith("_at") and at}

"""Plain data for a submission, before it is stored (`Entry`) and afterwards (`Submission`)."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

from forebay.model import exact_json
from forebay.model.contacts import OPT_OUT_FORM
from forebay.model.ids import time_of
from forebay.model.states import Lane

_LONGEST_SOURCE_PART = 2000

Source = dict[str, str]


def source_of(*, page: object = None, ip: object = None, browser: object = None, form_name: object = None) -> Source:
    """Where a submission came from. The sender supplies each part, so a part that is not text is left out."""
    parts = {"page": page, "ip": ip, "browser": browser, "form_name": form_name}
    return {
        name: text[:_LONGEST_SOURCE_PART].encode(errors="replace").decode()
        for name, text in parts.items()
        if text and isinstance(text, str)
    }


@dataclass(slots=True)
class Upload:
    """A file that came with a submission. The visitor supplies its name and type, so neither can be trusted."""

    id: str
    name: str = field(repr=False)
    content_type: str
    content: bytes = field(repr=False)


class KeyScope(StrEnum):
    """Which other submissions an idempotency key is compared with."""

    FORM = "form"  # all of its form's submissions
    UNTIL_ENDED = "until_ended"  # those that have an unfinished delivery; `Entry.comparable` identifies the request
    TASK_ID = "task_id"  # those of every form, so that a task can be looked up by its key alone


@dataclass(slots=True)
class Entry:
    """A validated submission that has not been stored yet."""

    form: str
    data_json: bytes = field(repr=False)
    email: str | None = field(repr=False)
    destinations: tuple[str, ...]
    lane: Lane
    # The client's idempotency key, and the data with sorted fields, which shows whether a repeat is identical.
    key: str | None = field(default=None, repr=False)
    comparable: bytes = field(default=b"", repr=False)
    delay_s: float = 0
    uploads: tuple[Upload, ...] = ()
    quarantine: str | None = None  # the reason to hold it for an operator instead of delivering it
    # A value that is equal for identical posts to one form, for detecting double clicks. It is set only for a browser's
    # post that identifies a person and has no idempotency key.
    fingerprint: bytes | None = field(default=None, repr=False)
    phone: str | None = field(default=None, repr=False)
    identities: tuple[str, ...] = field(default=(), repr=False)  # every e-mail address and phone number in the data
    overwrites: bool = True
    source: Source | None = field(default=None, repr=False)
    trap: str | None = field(default=None, repr=False)  # what was typed into the honeypot
    undecided: tuple[str, ...] = ()  # see `Submission.undecided`
    run_at: float | None = None  # a Unix time; unlike `delay_s`, it is not shifted by a wait in the spool
    typed_contact: str | None = field(default=None, repr=False)  # the sender's address or number, if it did not parse
    key_scope: KeyScope = KeyScope.FORM

    @property
    def due_in_s(self) -> float:
        return self.delay_s if self.run_at is None else max(self.run_at - time.time(), 0)

    @property
    def person(self) -> str | None:
        """The sender's e-mail address or phone number.

        If several values could be the sender's, all of them are joined, so that double clicks are still merged.
        `typed_contact` serves the same purpose.
        """
        if known := self.email or self.phone:
            return known
        return " ".join(self.identities) if self.undecided else self.typed_contact and f"typed {self.typed_contact}"


@dataclass(frozen=True)
class Ending:
    """How a batch's end is reported, and its deadline."""

    on_finished: str | None = None  # the form to which the batch's counts are submitted
    deadline_s: float | None = None  # counted from the batch's receipt

    def __bool__(self) -> bool:
        return bool(self.on_finished or self.deadline_s)


class Verdict(StrEnum):
    RECEIVED = "received"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"  # a known idempotency key with different data
    UNDECIDED = "undecided"  # not stored yet: a recent post had the same fingerprint, so this may be a double click


@dataclass(slots=True)
class Receipt:
    id: str
    verdict: Verdict
    quarantine: str | None = None  # for a repeat: why the first submission is in quarantine


@dataclass
class Submission:
    id: str
    form: str
    received_at: datetime
    email: str | None = field(repr=False)
    data_json: bytes = field(repr=False)
    has_uploads: bool = False
    phone: str | None = field(default=None, repr=False)  # in E.164
    overwrites: bool = True  # false for imported old data, which only fills a CRM's empty fields
    source: Source | None = field(default=None, repr=False)
    trap: str | None = field(default=None, repr=False)  # what was typed into the honeypot
    # Has "email" or "phone" if several values could be the sender's own. The attribute of that name is then None.
    undecided: tuple[str, ...] = ()
    # During a delivery: the `id`, `url` and `json` from each destination in its `after` setting, by destination.
    results: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, entry: Entry, submission_id: str, received_at: datetime) -> Self:
        """The entry as it would be read back from the ledger."""
        stored = cls(submission_id, entry.form, received_at, entry.email, entry.data_json, bool(entry.uploads))
        stored.phone, stored.undecided, stored.overwrites = entry.phone, entry.undecided, entry.overwrites
        stored.source, stored.trap = entry.source, entry.trap
        return stored

    @property
    def is_opt_out(self) -> bool:
        return self.form == OPT_OUT_FORM

    @cached_property
    def data(self) -> dict[str, Any]:
        fields: dict[str, Any] = exact_json.loads(self.data_json)
        return fields


class Post(NamedTuple):
    id: str
    entry: Entry

    @property
    def received_at(self) -> datetime:
        """The time of receipt, read from the id, which begins with its creation time."""
        return datetime.fromtimestamp(time_of(self.id), UTC)

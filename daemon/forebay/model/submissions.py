"""A submission, on its way into the ledger and once it is stored."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple

from forebay.model import exact_json
from forebay.model.contacts import OPT_OUT_FORM
from forebay.model.ids import time_of
from forebay.model.states import Lane

_LONGEST_SOURCE_PART = 2000

Source = dict[str, str]


def source_of(*, page: object = None, ip: object = None, browser: object = None, form_name: object = None) -> Source:
    """Where a submission came from. Each part is the sender's word, so one that is not text is left out."""
    parts = {"page": page, "ip": ip, "browser": browser, "form_name": form_name}
    return {
        name: text[:_LONGEST_SOURCE_PART].encode(errors="replace").decode()
        for name, text in parts.items()
        if text and isinstance(text, str)
    }


@dataclass(slots=True)
class Upload:
    """A file that came with a submission. Its name and type are the visitor's word."""

    id: str
    name: str = field(repr=False)
    content_type: str
    content: bytes = field(repr=False)


@dataclass(slots=True)
class Entry:
    """A valid submission on its way into the ledger."""

    form: str
    data_json: bytes = field(repr=False)
    email: str | None = field(repr=False)
    destinations: tuple[str, ...]
    lane: Lane
    # The client's idempotency key, and the data in the form in which repeats are compared.
    key: str | None = field(default=None, repr=False)
    comparable: bytes = field(default=b"", repr=False)
    delay_s: float = 0
    uploads: tuple[Upload, ...] = ()
    quarantine: str | None = None  # why it is held for a person instead of being delivered
    # Of a browser's post that has a person and no key: the same for identical posts to one form.
    fingerprint: bytes | None = field(default=None, repr=False)
    phone: str | None = field(default=None, repr=False)
    identities: tuple[str, ...] = field(default=(), repr=False)  # each address and phone number in its fields
    overwrites: bool = True
    source: Source | None = field(default=None, repr=False)
    trap: str | None = field(default=None, repr=False)  # what was typed into the honeypot


@dataclass(frozen=True)
class Ending:
    """What is asked of a batch's end."""

    on_finished: str | None = None  # the form that is sent its counts
    deadline_s: float | None = None  # from when it is received

    def __bool__(self) -> bool:
        return bool(self.on_finished or self.deadline_s)


class Verdict(StrEnum):
    RECEIVED = "received"
    DUPLICATE = "duplicate"
    CONFLICT = "conflict"  # a known key with different data
    UNDECIDED = "undecided"  # not stored yet, since a recent post had the same fingerprint


@dataclass(slots=True)
class Receipt:
    id: str
    verdict: Verdict
    quarantine: str | None = None  # for a repeat: why the first is held


@dataclass
class Submission:
    id: str
    form: str
    received_at: datetime
    email: str | None = field(repr=False)
    data_json: bytes = field(repr=False)
    has_uploads: bool = False
    phone: str | None = field(default=None, repr=False)  # in E.164
    overwrites: bool = True  # if not, as for old data, it only fills the fields that a directory has empty
    source: Source | None = field(default=None, repr=False)
    trap: str | None = field(default=None, repr=False)  # what was typed into the honeypot
    # For the delivery in hand: the `id`, `url` and `json` of each destination that it comes after, by name.
    results: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)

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
        """An id begins with the time when it was made."""
        return datetime.fromtimestamp(time_of(self.id), UTC)

"""Decides which of a submission's values may overwrite the values that a CRM already holds."""

import hashlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from forebay.model.answers import YES, as_text
from forebay.model.contacts import SyncState
from forebay.model.submissions import Submission

Values = dict[str, Any]  # The CRM's field name -> a value of that field's type. Empty fields are omitted.


@dataclass(slots=True)
class Record:
    """A person's record in a CRM."""

    id: str
    values: Values = field(default_factory=dict, repr=False)
    modified_at: datetime | None = None
    opted_out: bool = False
    native: Any = field(default=None, repr=False)  # any other data that the connector needs
    lacks: Collection[str] = ()  # mapped fields that this kind of record does not have
    has_address: bool = True
    opted_out_in_part: bool = False  # True if the person opted out of only some kinds of mail
    url: str | None = field(default=None, repr=False)  # the record's page in the vendor's web application


def position(submission: Submission) -> str:
    """A string that sorts submissions in order of receipt."""
    return f"{submission.received_at.astimezone(UTC):%Y%m%d%H%M%S%f} {submission.id}"


def changes(held: Values, fields: Values, first_conversion: Values, overwritable: Collection[str]) -> Values:
    wanted = fields | first_conversion
    return {
        name: value
        for name, value in wanted.items()
        if name not in held or (name in overwritable and held[name] != value)
    }


def changed_by(record: Record, *, is_prompt: bool) -> float:
    """Return the latest possible Unix time of the record's last change.

    Some vendors store whole seconds. A change in the same second as the lead then counts as newer than the lead, unless
    the lead is delivered so promptly that nobody could have reacted to it.
    """
    if record.modified_at is None:
        return datetime.now(UTC).timestamp()
    return record.modified_at.timestamp() + (0 if record.modified_at.microsecond or is_prompt else 1)


def note_seen(state: SyncState, values: Mapping[str, Any], since: float) -> dict[str, float]:
    """Return field name -> a time since which the field has had its current value, or 0 if Forebay wrote that value.

    A record has one modification time for all its fields, and Forebay's own writes change it too. So `state` remembers
    when each value was first seen.
    """
    times = {}
    for name, value in values.items():
        held, (seen, seen_since) = digest(value), state.seen.get(name, (None, since))
        if held == state.unedited.get(name):
            times[name] = 0.0
        else:
            times[name] = min(seen_since, since) if held == seen else since
        state.seen[name] = held, times[name]
    return times


def note_written(state: SyncState, values: Mapping[str, Any]) -> None:
    state.unedited |= {name: digest(value) for name, value in values.items()}


def is_outdated(submission: Submission, state: SyncState) -> bool:
    """Whether a newer submission from this person has already been written."""
    return position(submission) < (state.applied or "")


def is_last_applied(submission: Submission, state: SyncState) -> bool:
    """Whether this submission takes precedence over every submission that has been written for this person.

    A live lead does unless a newer lead has been written. An imported row does only if no live lead has been written.
    """
    return not is_outdated(submission, state) if submission.overwrites else not state.applied


def is_reviewed(submission: Submission, state: SyncState, changed_at: float) -> bool:
    """Whether someone other than Forebay must have saved the record since the submission."""
    return state.written_at <= submission.received_at.timestamp() < changed_at


def digest(value: object) -> str:
    """A hash of a value that ignores how vendors reformat it: truncation, spacing, case, booleans and dates."""
    text = as_text(value).strip().encode()[:255].decode(errors="ignore").casefold()
    text = "1" if text in YES else text
    with suppress(ValueError):
        text = repr(float(text))
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.upper())
        text = (moment.astimezone(UTC) if moment.tzinfo else moment).date().isoformat()
    return hashlib.sha256("".join(filter(str.isalnum, text)).encode()).hexdigest()[:16]

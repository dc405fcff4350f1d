"""The inbox's filters."""

from dataclasses import dataclass, field
from datetime import datetime

from forebay.model.states import State

QUARANTINED = "quarantined"
SPAM = "spam"  # the reason for quarantine if an operator marked the submission
STATES = (*map(str, State), QUARANTINED)
QUARANTINE_REASONS: tuple[str, ...] = (
    "honeypot",
    "captcha_failed",
    "captcha_unchecked",
    "rule",
    SPAM,
    "invalid",
    "conflict",
)
# The reasons that lie with the form's page or settings. They hold real visitors' posts until the owner fixes the cause.
PAGE_FAULTS = ORIGIN_HIDDEN, ORIGIN_UNLISTED, CHARSET = ("origin_hidden", "origin_unlisted", "charset")
QUARANTINE_REASONS += PAGE_FAULTS


@dataclass(frozen=True)
class InboxFilter:
    """An unset filter matches everything. If `destination` and `state` are both set, one delivery must match both."""

    form: str | None = None
    destination: str | None = None
    state: str | None = None  # one of `STATES`
    reason: str | None = None  # one of `QUARANTINE_REASONS`
    batch_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    only_leads: bool = False  # leaves out the quarantine and scheduled runs
    text: str | None = field(default=None, repr=False)  # for a `TextSearch`

    @property
    def is_of_quarantine(self) -> bool:
        return self.state == QUARANTINED or self.reason is not None

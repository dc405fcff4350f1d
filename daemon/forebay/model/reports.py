"""Plain data for reports: the samples behind the console's charts, and the inbox's filters."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from forebay.model.states import State

SAMPLE_S = 5  # how often one is taken


class Sample(NamedTuple):
    at_s: float  # from now, so never above zero
    arrived: int
    delivered: int
    backlog: int


QUARANTINED = "quarantined"
STATES = (*map(str, State), QUARANTINED)
QUARANTINE_REASONS = ("honeypot", "captcha_failed", "captcha_unchecked", "invalid", "conflict")


@dataclass(frozen=True)
class InboxFilter:
    """What is left unset matches all. With both `destination` and `state`, one delivery must have both."""

    form: str | None = None
    destination: str | None = None
    state: str | None = None  # one of `STATES`
    reason: str | None = None  # for which it is in quarantine
    batch_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    @property
    def is_of_quarantine(self) -> bool:
        return self.state == QUARANTINED or self.reason is not None

"""A finding is one problem. `forebay status`, the console and the alerts all show the same findings."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, NamedTuple


class Severity(StrEnum):
    """Listed from worst to best."""

    BAD = "bad"  # leads are not getting through
    WARN = "warn"
    GOOD = "good"  # for information only


class Alert(NamedTuple):
    owner: Literal["on_call", "integration", "privacy"] = "on_call"  # the role in `[alerts.owners]`
    at_once: bool = False  # fires without waiting for `alerts.hold`, because it will not clear by itself


ALERTS = {
    "late": Alert(),
    "outrun": Alert(),
    "schedule_late": Alert(),
    "deadline_out_of_reach": Alert(at_once=True),
    "deadline_at_risk": Alert(),
    "broker_away": Alert(),
    "broker_refuses": Alert(),
    "spool_stuck": Alert(),
    "delivery_damaged": Alert(),
    "outbox_stuck": Alert(),
    "task_crashed": Alert(),
    "no_worker": Alert("integration"),
    "breaker_open": Alert("integration"),
    "long_cooldown": Alert("integration"),
    "needs_setting": Alert("integration"),
    "field_missing": Alert("integration"),
    "form_silent": Alert("integration"),
    "dead_letters": Alert("integration", at_once=True),
    "mismatch": Alert("integration", at_once=True),
    "page_fault": Alert("integration", at_once=True),
    "left_out": Alert("integration", at_once=True),
    "quarantine": Alert("privacy", at_once=True),
    "expiring": Alert("privacy", at_once=True),
}


@dataclass(frozen=True)
class Link:
    text: str
    path: str  # of a console page


@dataclass(frozen=True)
class Finding:
    """One problem to report. Alerts send a finding's texts to other systems, so the texts must not hold lead data."""

    subject: str  # the name of the destination, integration, instance or other thing that has the problem
    severity: Severity
    text: str
    advice: str = ""
    alert: str | None = None  # the name in `ALERTS` of the alert that this finding fires
    label: str = ""  # a few words, for a destination's state
    headline: str = ""  # the status's first line, if this is the worst finding
    destinations: tuple[str, ...] = ()  # the destinations that are affected
    integration: str = ""  # decides who owns an alert of the role "integration"
    link: Link | None = None

    def __str__(self) -> str:
        return f"{self.text} {self.advice}".strip()

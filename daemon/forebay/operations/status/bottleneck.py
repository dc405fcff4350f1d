"""What limits an integration's speed. The values of `Limit` are the labels of the metric `limited_by`."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from forebay.config.integrations import Integration

TOO_SLOW_TO_MEASURE = 0.5  # calls a second; a lower rate is too slow to measure
_NEARLY_ALL = 0.8


class Limit(StrEnum):
    PAUSED = "paused"
    NO_OWNER = "no_owner"
    BROKER = "broker"
    BREAKER = "breaker"
    COOLDOWN = "cooldown"
    QUOTA_SPENT = "quota_spent"
    QUOTA = "quota"
    LOWERED_RATE = "lowered_rate"
    WORKERS = "workers"
    WAITING = "waiting"
    NOTHING = "nothing"

    @property
    def stops_all(self) -> bool:
        return self in (Limit.PAUSED, Limit.NO_OWNER, Limit.BROKER, Limit.BREAKER)

    @property
    def label(self) -> str:
        return _WORDS[self][0]

    @property
    def advice(self) -> str:
        return _WORDS[self][1]


_WORDS = {
    Limit.PAUSED: ("paused", "Submissions are kept, and their age counts toward max_age. Resume it to continue."),
    Limit.NO_OWNER: ("no owner", "No running instance has this integration in its configuration."),
    Limit.BROKER: (
        "RabbitMQ unavailable",
        "The integration's owner cannot reach RabbitMQ. Submissions are kept, and are delivered once it can.",
    ),
    Limit.BREAKER: (
        "stopped, probing",
        "The API is failing or refusing the credentials. No attempts are used; a successful probe resumes delivery.",
    ),
    Limit.COOLDOWN: ("cooling down", "The API asked for a pause. If this keeps happening, rate is above its quota."),
    Limit.QUOTA_SPENT: ("quota spent", "A long quota is used up, except for the tenth that is kept for live leads."),
    Limit.QUOTA: ("at its quota", "Calls go as fast as rate allows. Only a larger quota would be faster."),
    Limit.LOWERED_RATE: ("slowed by 429s", "The API allows less than rate says, so Forebay has slowed down."),
    Limit.WORKERS: ("all slots busy", "Every slot is waiting for a reply. Raise concurrency if the API allows it."),
    Limit.WAITING: (
        "waiting",
        "The remaining deliveries wait for a retry, for another delivery, or for RabbitMQ.",
    ),
    Limit.NOTHING: ("keeping up", "Deliveries leave as fast as they arrive."),
}


def limited_by(state: Mapping[str, Any], settings: Integration | None, *, broker_ok: bool, behind: bool) -> Limit:
    """Return what limits an integration's speed.

    `state` is the lease with its owner's report, and `behind` is whether any due delivery is waiting.
    """
    if state["paused"]:
        return Limit.PAUSED
    if not state["owner"]:
        return Limit.NO_OWNER
    if not broker_ok:
        return Limit.BROKER
    if state.get("breaker") == "open":
        return Limit.BREAKER
    if state["cooldown_s"]:
        return Limit.COOLDOWN
    if not behind or settings is None:
        return Limit.NOTHING
    if state.get("bulk_closed_s"):
        return Limit.QUOTA_SPENT
    allowed, in_flight = state.get("rate_per_s"), state.get("in_flight", 0)
    if allowed and (allowed < TOO_SLOW_TO_MEASURE or state.get("calls_per_s", 0) >= _NEARLY_ALL * allowed):
        return Limit.QUOTA if allowed >= round(settings.paced_per_second, 3) else Limit.LOWERED_RATE
    if in_flight / settings.deliveries_per_call + state.get("lingering", 0) >= _NEARLY_ALL * state.get("workers", 1):
        return Limit.WORKERS
    return Limit.QUOTA if allowed and in_flight else Limit.NOTHING if in_flight else Limit.WAITING

"""A delivery's states and lanes, and the reasons why it can be dead."""

from enum import StrEnum


class State(StrEnum):
    PENDING = "pending"
    SENDING = "sending"
    DELIVERED = "delivered"
    SUPPRESSED = "suppressed"
    DEAD = "dead"
    CANCELLED = "cancelled"


class Lane(StrEnum):
    LIVE = "live"
    RETRY = "retry"  # retries of live work; bulk work stays bulk
    BULK = "bulk"


class Reason(StrEnum):
    """Why a delivery is dead."""

    REJECTED = "rejected"
    UNAUTHORIZED = "unauthorized"
    ATTEMPTS = "attempts"
    EXPIRED = "expired"
    UNCLEAR = "unclear"

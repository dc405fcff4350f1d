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


class Gate(StrEnum):
    """What a pending delivery waits for while it has no broker message. It passes the gates in this order."""

    NEW = "new"  # for its destination's owner to work out which of the other gates apply
    SCHEDULED = "scheduled"  # for the time that its sender asked for; until then it holds up no other delivery
    AFTER = "after"  # for the deliveries that it comes `after`
    ORDER = "order"  # for the earlier deliveries with its order key
    DUE = "due"  # for the end of a delay or of a retry's backoff, before it joins its partition
    PARTITION = "partition"  # for its partition's turn
    SETTING = "setting"  # for a change of configuration; an attempt has found that it cannot go without one


class Reason(StrEnum):
    """Why a delivery is dead."""

    REJECTED = "rejected"
    UNAUTHORIZED = "unauthorized"
    ATTEMPTS = "attempts"
    EXPIRED = "expired"
    UNCLEAR = "unclear"

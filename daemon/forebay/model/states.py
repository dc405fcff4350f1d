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
    RETRY = "retry"  # retries of live deliveries; retries of bulk deliveries stay in the bulk lane
    BULK = "bulk"


class Gate(StrEnum):
    """What a pending delivery waits for while it has no broker message. It passes the gates in this order."""

    NEW = "new"  # waits for the scheduler to work out which of the other gates apply
    SCHEDULED = "scheduled"  # waits for the time that its sender asked for, holding up no other delivery
    AFTER = "after"  # waits for the submission's deliveries to the destinations in `after`
    ORDER = "order"  # waits for the earlier deliveries that have the same `order_by` value
    DUE = "due"  # waits for the end of a delay or of a retry's backoff, before it joins its partition
    PARTITION = "partition"  # waits for its partition's turn
    SETTING = "setting"  # waits for a configuration change, because an attempt found that a setting is missing


class Reason(StrEnum):
    """Why a delivery is dead."""

    REJECTED = "rejected"
    UNAUTHORIZED = "unauthorized"
    ATTEMPTS = "attempts"
    EXPIRED = "expired"
    UNCLEAR = "unclear"

"""All that the checker may read: the test's own record, the receivers' logs, and what the public API reports.

Times come from `time.monotonic()`. Destinations go by their first names, whatever they have been renamed to.
"""

from dataclasses import dataclass, field
from math import inf

CALL_TIMEOUT_S = 2
DRAIN_S = 30  # after the last fault: a lease (8 s), a claim (5 s), a check, and the backlog at its quota


@dataclass
class Destination:
    """What the configuration promises for one destination."""

    name: str
    integration: str
    kind: str = "plain"  # or "batch", "record" (find and update), "job", or "follow-up" (the job submits to it)
    can_verify: bool = False
    after: str | None = None
    delay_s: float = 0
    needs_consent: bool = False
    partition_rate: int | None = None  # calls a second for each tenant
    partition_concurrency: int | None = None
    # These three can change during a run. `inf` means never.
    added_at: float = -inf
    ordered_since: float = inf
    ambiguous_until: float = -inf  # until then, no setting says how to read the amount "1,500"


@dataclass
class Lead:
    n: int
    email: str
    tenant: str = "a"
    consents: bool = True
    amount: str = "1500"
    delay_s: float = 0
    via: str = "post"  # or "batch" or "outbox"
    request: int | None = None  # the first `n` of the batch that the lead came in
    sent_at: float = inf  # when the first try began
    accepted_at: float = inf  # when a try was acknowledged, or the outbox row was committed
    id: str | None = None

    @property
    def data(self):
        fields = {"n": self.n, "email": self.email, "tenant": self.tenant, "amount": self.amount, "version": 0}
        return fields | ({"news": "on"} if self.consents else {})


@dataclass
class Act:
    """An operator's action, or a fault."""

    name: str
    began: float
    ended: float = inf
    is_confirmed: bool = False  # otherwise it may or may not have taken effect
    destination: str | None = None
    leads: tuple[int, ...] = ()
    email: str | None = None
    version: int = 0


@dataclass
class Arrival:
    """One delivery's part in a write that reached a receiver."""

    destination: str
    body: dict
    at: float
    earliest: float  # the call was sent no earlier than this, even if the receiver was slow to notice it
    ended: float
    call: int = 0  # deliveries that share a call have the same number
    verb: str = "write"  # or "create", "update" or "step"
    status: int | None = 200  # None if the call got no reply
    acted: bool = True

    @property
    def n(self):
        return self.body["n"]

    @property
    def key(self):
        return self.body["key"]


@dataclass
class TaskRun:
    """A typed task, which returns twice its number unless it is one of the endless tasks that are cancelled."""

    id: str
    number: int
    is_cancelled: bool = False
    state: str | None = None  # as its handle reported it at the end
    result: int | None = None


@dataclass
class Evidence:
    destinations: dict[str, Destination] = field(default_factory=dict)
    quotas: dict[str, int] = field(default_factory=dict)  # calls a second, by integration
    leads: dict[int, Lead] = field(default_factory=dict)
    acts: list[Act] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)  # in order of time
    calls: dict[str, list[tuple[float, float]]] = field(default_factory=dict)  # `earliest` and `at`, by integration
    # From the API at the end. Each has `n` (None once erased), `form`, and `deliveries` by destination.
    submissions: list[dict] = field(default_factory=list)
    tasks: list[TaskRun] = field(default_factory=list)
    previews: list[tuple[str, dict]] = field(default_factory=list)  # a destination, and a body that it would be sent
    report: dict | None = None  # on the form `contact`, at the end


def result_of(destination, key):
    """What a receiver answers, and so what a follower must be given."""
    return f"{destination}:{key}"

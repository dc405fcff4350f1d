"""`[integrations.NAME]`: the settings that integrations of every type share."""

import math
from functools import cached_property
from typing import ClassVar, Self

from pydantic import Field, PositiveInt, model_validator

from forebay.config.section import CaFile, Name, OneOrMore, Section
from forebay.config.units import PositiveDuration, Rate, RateSetting, format_duration

LONGEST_PACED_WINDOW_S = 60  # a quota with a longer window is counted in the ledger instead of being paced
# `visibility` must exceed `job_timeout` by more than this, so that the daemon has time to record an attempt's outcome
# before its claim on the delivery expires.
LEAST_CLAIM_MARGIN_S = 1
DERIVED_CLAIM_MARGIN_S = 5  # the default `visibility` is `job_timeout` plus this


class Integration(Section):
    """An account with one external API: its credentials and its quota."""

    calls_per_new_person: ClassVar[int] = 1  # how many API calls it takes to deliver a new person
    other_types: ClassVar[tuple[str, ...]] = ()  # other destination types that may use this integration's credentials

    type: str
    """The kind of API, such as `"http"` or `"smtp"`. The sections below list every type, with its further settings."""

    previous_names: OneOrMore[Name] = ()
    """The integration's earlier names. Its pause, cooldown, quota counts and what it knows about people carry over."""

    rate: OneOrMore[RateSetting] = ()
    """The quota, or a list of quotas that all apply. Without one, the rate of calls is not limited."""

    concurrency: int = Field(default=16, ge=1, le=10_000)
    """The most calls in flight at once."""

    min_concurrency: PositiveInt | None = None
    """The concurrency that the integration starts with, and falls back to. The default is 8, or `concurrency` if that
    is lower.
    """

    timeout: PositiveDuration = 15
    """The time allowed for one call. It must be shorter than `job_timeout`."""

    job_timeout: PositiveDuration | None = None
    """The time allowed for all the calls of one attempt, not counting waits for quota. Forebay starts no call that
    might overrun it. The default is three times `timeout`. It must be more than a second shorter than `visibility`.
    """

    visibility: PositiveDuration | None = None
    """If an instance dies while it is sending a delivery, another instance takes the delivery over after this time. The
    default is `job_timeout` plus 5 seconds.
    """

    ca_file: CaFile | None = None
    """A private certificate authority's file. The default is the system's authorities. TLS certificates are always
    verified.
    """

    _largest_batch: int = 1

    @property
    def endpoint(self) -> str:
        """The API's URL for display, without any part that may be a secret."""
        return "the vendor's own"

    @property
    def poll_every_s(self) -> float:
        """How often the connector's `poll_opt_outs` is called, or 0 for never."""
        return 0

    @property
    def paced_rates(self) -> list[Rate]:
        return [rate for rate in self.rate if rate.window_s <= LONGEST_PACED_WINDOW_S]

    @property
    def paced_per_second(self) -> float:
        return min((rate.per_second for rate in self.paced_rates), default=math.inf)

    @property
    def counted_rates(self) -> list[Rate]:
        return [rate for rate in self.rate if rate.window_s > LONGEST_PACED_WINDOW_S]

    @cached_property
    def deliveries_per_call(self) -> int:
        return self._largest_batch

    def note_batch(self, size: int) -> None:
        """Record a destination's batch size. Called for each destination while the configuration loads."""
        self._largest_batch = max(self._largest_batch, size)
        vars(self).pop("deliveries_per_call", None)  # clear the cached property, which a validator may have filled

    def calls_for(self, deliveries: float) -> float:
        return deliveries * self.calls_per_new_person / self.deliveries_per_call

    @property
    def fewest_slots(self) -> int:
        return self.min_concurrency or min(8, self.concurrency)

    @cached_property
    def job_timeout_s(self) -> float:
        if self.job_timeout:
            return self.job_timeout
        room = self.visibility - 2 * LEAST_CLAIM_MARGIN_S if self.visibility else float("inf")
        return min(3 * self.timeout, room)

    @cached_property
    def visibility_s(self) -> float:
        return self.visibility or self.job_timeout_s + DERIVED_CLAIM_MARGIN_S

    @model_validator(mode="after")
    def _bounds_in_order(self) -> Self:
        if self.fewest_slots > self.concurrency:
            raise ValueError("min_concurrency is above concurrency")
        if not self.timeout < self.job_timeout_s < self.visibility_s - LEAST_CLAIM_MARGIN_S:
            timeout, job, claim = map(format_duration, (self.timeout, self.job_timeout_s, self.visibility_s))
            raise ValueError(
                f"timeouts are misaligned: timeout ({timeout}) must be shorter than job_timeout ({job}), and "
                f"job_timeout plus {LEAST_CLAIM_MARGIN_S}s shorter than visibility ({claim})"
            )
        return self

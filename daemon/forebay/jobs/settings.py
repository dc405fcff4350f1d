"""Settings of the `worker` type, for which `[jobs.NAME]` is the short form."""

from typing import Any, Self

from pydantic import Field, StrictBool, model_validator

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.section import OneOrMore
from forebay.config.units import PositiveDuration, RateSetting

_MIN_VISIBILITY_S = 3  # workers send a heartbeat every second


class WorkerIntegration(Integration):
    rate: OneOrMore[RateSetting] = ()
    """How often a job may start, over all workers. Each `job.permit()` counts as one more start."""

    # The default is high so that only the workers' own slots limit jobs, and adding a worker is enough to go faster.
    concurrency: int = Field(default=1000, ge=1, le=10_000)
    """The most jobs that run at once, over all workers. The workers' own slots may be a lower limit."""

    @property
    def endpoint(self) -> str:
        return "your workers"

    @property
    def fewest_slots(self) -> int:
        return self.min_concurrency or self.concurrency


class WorkerDestination(Destination):
    runs_remotely = True
    why_unverifiable = "a job cannot be asked what it did"

    integration: str
    """Share the `rate` and `concurrency` of this integration or job, and set them there. By default, a job has its
    own.
    """

    timeout: PositiveDuration = 900
    """A job that runs longer than this is stopped, and its outcome is unclear. For a job, `job_timeout` means the
    same.
    """

    visibility: PositiveDuration = 20
    """How long a worker may be silent before the outcomes of its jobs are unclear. It must be 3 seconds or more."""

    idempotent: StrictBool = False
    """Set this to `true` if running the job twice does no harm. A job with an unclear outcome is then run again, as
    with `when_unclear = "resend"`.
    """

    @model_validator(mode="before")
    @classmethod
    def _idempotent_jobs_are_rerun(cls, table: Any) -> Any:
        if not isinstance(table, dict) or table.get("idempotent") is not True:
            return table
        if table.get("when_unclear", "resend") != "resend":
            raise ValueError('idempotent = true means when_unclear = "resend"; set only one of them')
        return table | {"when_unclear": "resend"}

    @model_validator(mode="after")
    def _visibility_outlasts_heartbeats(self) -> Self:
        if self.visibility < _MIN_VISIBILITY_S:
            raise ValueError(f"visibility must be {_MIN_VISIBILITY_S}s or more, or a live worker would lose its jobs")
        return self

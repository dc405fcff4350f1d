"""Settings of the `worker` type, for which `[jobs.NAME]` is the short form."""

from typing import Any, Self

from pydantic import Field, StrictBool, model_validator

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.units import PositiveDuration

_MIN_VISIBILITY_S = 3  # workers send a heartbeat every second


class WorkerIntegration(Integration):
    # The default is high so that only the workers' own slots limit jobs, and adding a worker is enough to go faster.
    concurrency: int = Field(default=1000, ge=1, le=10_000)

    @property
    def endpoint(self) -> str:
        return "your workers"

    @property
    def fewest_slots(self) -> int:
        return self.min_concurrency or self.concurrency


class WorkerDestination(Destination):
    runs_remotely = True
    why_unverifiable = "a job cannot be asked what it did"

    timeout: PositiveDuration = 900
    visibility: PositiveDuration = 20  # how long a silent worker keeps its jobs
    idempotent: StrictBool = False  # running the job twice does no harm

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

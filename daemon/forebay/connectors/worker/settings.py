"""Settings of the `worker` type, which `[jobs.NAME]` stands for."""

from typing import Self

from pydantic import Field, model_validator

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.units import PositiveDuration

_LEAST_VISIBILITY_S = 3  # workers give a sign of life every second


class WorkerIntegration(Integration):
    # What limits jobs by default is the workers' own slots, so that adding a worker is enough to go faster.
    concurrency: int = Field(default=1000, ge=1, le=10_000)

    @property
    def endpoint(self) -> str:
        return "your workers"

    @property
    def fewest_workers(self) -> int:
        return self.min_concurrency or self.concurrency


class WorkerDestination(Destination):
    runs_remotely = True
    why_unverifiable = "a job cannot be asked what it did"

    timeout: PositiveDuration = 900
    visibility: PositiveDuration = 20  # how long a silent worker keeps its jobs

    @model_validator(mode="after")
    def _workers_can_be_heard(self) -> Self:
        if self.visibility < _LEAST_VISIBILITY_S:
            raise ValueError(f"visibility must be {_LEAST_VISIBILITY_S}s or more, or a live worker would lose its jobs")
        return self

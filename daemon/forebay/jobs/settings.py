"""Settings of the `worker` type, for which `[jobs.NAME]` is the short form."""

from typing import Self

from pydantic import Field, model_validator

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

    @model_validator(mode="after")
    def _visibility_outlasts_heartbeats(self) -> Self:
        if self.visibility < _MIN_VISIBILITY_S:
            raise ValueError(f"visibility must be {_MIN_VISIBILITY_S}s or more, or a live worker would lose its jobs")
        return self

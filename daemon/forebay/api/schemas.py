"""The JSON bodies of the public API, as models from which pydantic writes the OpenAPI schemas.

The handlers do not use these models. They parse and write JSON directly, which is faster and keeps numbers' digits.
"""

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, RootModel, create_model
from pydantic.json_schema import models_json_schema

from forebay.model.states import Lane, State


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Problem(_Body):
    field: str | None
    code: str
    message: str


class Error(_Body):
    error: str
    errors: list[Problem]
    message: Annotated[str, Field(description="Only for a webhook: a copy of `error`, which some senders display.")] = (
        ""
    )


class Fields(RootModel[dict[str, Any]]):
    root: Annotated[dict[str, Any], Field(min_length=1, examples=[{"email": "ada@example.com"}])]


class Receipt(_Body):
    id: UUID
    status: Literal["received"]
    duplicate: bool
    next: str


class WebhookReceipt(BaseModel):
    status: Literal["received", "ignored"]


class Item(_Body):
    id: str | float | None = None
    data: Fields
    delay: Annotated[str | None, Field(examples=["10m"])] = None
    run_at: datetime | None = None
    line: Annotated[int | None, Field(ge=1, description="Its line in an imported file.")] = None
    error: Annotated[str | None, Field(description="Why its line could not be read. The item is rejected.")] = None


class Import(_Body):
    file: str
    by: str


class Batch(_Body):
    items: list[Item]
    destinations: list[str] = Field(default_factory=list, min_length=1)
    overwrite: bool = True
    on_finished: str | None = None
    deadline: Annotated[str | None, Field(examples=["2h"])] = None
    imported: Annotated[Import | None, Field(alias="import", description="Audits the batch as an import.")] = None


class ItemResult(_Body):
    id: str | None
    status: Literal["received", "duplicate", "rejected"]
    error: str | None


class BatchReceipt(_Body):
    batch_id: UUID
    received: NonNegativeInt
    duplicates: NonNegativeInt
    rejected: NonNegativeInt
    items: list[ItemResult]


_COUNT_OF_EACH_STATE: dict[str, Any] = dict.fromkeys(map(str, State), NonNegativeInt)
StateCounts = create_model("StateCounts", __base__=_Body, **_COUNT_OF_EACH_STATE)


class Failure(_Body):
    row: int
    error: str


class Intake(_Body):
    received: NonNegativeInt
    duplicates: NonNegativeInt
    rejected: NonNegativeInt
    failures: Annotated[list[Failure], Field(description="The first 100 rejected items.")]


class BatchProgress(_Body):
    batch_id: UUID
    form: str
    received_at: datetime
    on_finished: str | None
    deadline: datetime | None
    forecast: datetime | None
    finished_at: datetime | None
    source: str | None
    intake: Intake | None
    destinations: dict[str, StateCounts]
    kept: dict[str, NonNegativeInt]


class Delivery(_Body):
    destination: str
    key: UUID
    state: State
    attempts: NonNegativeInt
    reason: str | None
    waiting_for: str | None
    left_out: dict[str, str]
    kept: list[str]


class Submission(_Body):
    id: UUID
    form: str
    received_at: datetime
    quarantine: str | None
    deliveries: list[Delivery]


class Address(_Body):
    email: Annotated[str, Field(json_schema_extra={"format": "email"})]


class ConsentReceipt(_Body):
    opted_out: bool
    changed: bool


class Step(BaseModel):
    name: str
    result: Any = None


class Steps(_Body):
    steps: dict[str, Any]


class FollowUpReceipt(_Body):
    id: UUID
    status: Literal["received", "duplicate", "changed"]


class _TaskOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    key: str | None = None
    unique: Literal["always", "pending"] = "always"
    lane: Literal["live", "bulk"] | None = None
    run_at: datetime | None = None


class FollowUpTask(_TaskOptions):
    settings: dict[str, Any] | None = None


class NewTask(_TaskOptions):
    id: UUID | None = None
    data: dict[str, Any]


class NewTasks(_Body):
    tasks: list[NewTask]


class TaskReceipts(_Body):
    tasks: list[ItemResult]


class Attempt(_Body):
    started_at: datetime
    ended_at: datetime
    outcome: Literal["done", "failed", "rejected", "throttled", "unclear"]
    error: str | None
    traceback: str | None
    exception: Any


class Task(_Body):
    id: UUID
    key: UUID | None
    job: str
    state: State
    reason: str | None
    lane: Lane
    data: dict[str, Any] | None
    result: Any
    left_out: dict[str, str]
    progress: Any
    enqueued_at: datetime
    run_at: datetime | None
    finished_at: datetime | None
    attempts: list[Attempt]


class FollowUp(BaseModel):
    form: str
    key: str
    data: dict[str, Any]
    task: FollowUpTask | None = None


def json_schemas(ref_template: str) -> dict[str, Any]:
    """The schema of every model here, by the model's name."""
    models: list[type[BaseModel]] = [*_Body.__subclasses__(), WebhookReceipt, Step, FollowUp]
    _, schema = models_json_schema([(model, "validation") for model in models], ref_template=ref_template)
    return dict(schema["$defs"])

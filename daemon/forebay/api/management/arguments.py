"""What each endpoint takes, from its path, and from its query or body. The OpenAPI description is made from these."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from forebay.ledger.submissions.selection import Selection
from forebay.model.addresses import address_in
from forebay.model.contacts import is_address
from forebay.model.states import Reason
from forebay.operations.actions.controls import Decision
from forebay.operations.actions.export import Format
from forebay.operations.actions.inbox import LONGEST_PAGE
from forebay.operations.actions.replay import TRIAL, TRIAL_TIMEOUT_S


def _storable(at: datetime) -> datetime:
    if not 1970 <= at.year < 9999:
        raise ValueError("the year must be from 1970 to 9998")
    return at


def _address(text: str) -> str:
    if not is_address(text):
        raise ValueError("expected an e-mail address, such as ana@example.com")
    return address_in(text) or text


Id = Annotated[str, AfterValidator(lambda text: str(UUID(text))), Field(json_schema_extra={"format": "uuid"})]
Text = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=320)]
Time = Annotated[AwareDatetime, AfterValidator(_storable)]
# An empty list is refused, since a caller that found nothing to name does not mean everything.
Ids = Annotated[list[Id], Field(min_length=1)]


class Nothing(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Named(Nothing):
    name: Text


class One(Nothing):
    id: Id


class Edit(One):
    set: dict[str, Any] = Field(default_factory=dict)
    remove: list[str] = Field(default_factory=list)


class Page(Nothing):
    limit: int = Field(default=50, ge=1, le=LONGEST_PAGE)


class Inbox(Page):
    form: Text | None = None
    destination: Text | None = None
    state: Text | None = Field(default=None, description="A delivery's state, or quarantined")
    reason: Text | None = Field(default=None, description="Why it is quarantined")
    batch_id: Id | None = None
    since: Time | None = None
    until: Time | None = None
    before: Id | None = Field(default=None, description="The previous page's `next`")
    reveal: bool = Field(default=False, description="Adds who each is from. It needs an operator, and is audited.")


class Batches(Page):
    before: Id | None = Field(default=None, description="The id of the previous page's last batch")


class Audit(Page):
    actor: Text | None = None
    action: Text | None = None
    subject: Text | None = Field(default=None, description="Any part of one, such as an id")
    before: Time | None = Field(default=None, description="The time of the previous page's last entry")


class Dead(Nothing):
    destination: Text | None = None
    reason: Reason | None = None
    limit: int = Field(default=1000, ge=1, le=10_000)


class Search(Page):
    who: Text = Field(description="An e-mail address or a phone number")


class Address(Nothing):
    email: Annotated[Text, AfterValidator(_address)]


class Person(Nothing):
    who: Text | None = Field(default=None, description="An e-mail address or a phone number")
    id: Id | None = Field(default=None, description="Instead, one submission's id")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.who is None) == (self.id is None):
            raise ValueError("Give either who or id")
        return self


class Deliveries(Nothing):
    ids: Ids
    destination: Text | None = Field(default=None, description="Which delivery is meant by a submission's id")


class Resolve(Deliveries):
    decision: Decision


class Filters(Nothing):
    ids: Ids | None = Field(default=None, description="Of submissions or deliveries")
    forms: Annotated[list[Text], Field(min_length=1)] | None = None
    batch_id: Id | None = None
    since: Time | None = None
    until: Time | None = None

    @property
    def selection(self) -> Selection:
        return Selection(self.ids, self.forms, self.batch_id, self.since, self.until)


class Export(Filters):
    format: Format = "jsonl"
    quarantined: bool = False


class _Deliberate(Filters):
    all: bool = Field(default=False, description="Needed if there is no filter")

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if not (self.all or self.selection != Selection() or getattr(self, "reason", None)):
            raise ValueError('Say which: give a filter, or "all": true')
        return self


class Held(_Deliberate):
    reason: Text | None = None


class Cancel(_Deliberate, Named):
    state: Literal["pending", "dead"] = "pending"
    dry_run: bool = False


class Backfill(Filters, Named):
    even_if_renamed: bool = Field(default=False, description="Go on, although it looks like a renamed destination")
    dry_run: bool = False


class _Again(Filters, Named):
    limit: int | None = Field(default=None, ge=1)
    first: int = Field(default=TRIAL, ge=0, description="The size of the first batch, which the reply waits for")
    timeout_s: float = Field(default=TRIAL_TIMEOUT_S, gt=0, le=3600, description="How long the first may take")
    dry_run: bool = False


class Replay(_Again):
    reasons: list[Reason | Literal["suppressed"]] = Field(default_factory=list)


class Resend(_Again):
    delivered_before: Time | None = Field(default=None, description="With this, a repeated request sends none twice")

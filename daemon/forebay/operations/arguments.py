"""Types for operations' parameters. Each says how the API validates a value, and how the command line reads one."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated
from uuid import UUID

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, WithJsonSchema

from forebay.config.units import parse_duration
from forebay.ledger.submissions.selection import Selection
from forebay.model.addresses import address_in
from forebay.model.contacts import is_address
from forebay.model.local_time import day_start, zone
from forebay.operations.declaration import BuiltFrom, Cli

LONGEST_PAGE = 200

_DAYS_AGO = {"today": 0, "yesterday": 1}


def identifier(text: str) -> str:
    try:
        return str(UUID(text.strip()))
    except ValueError:
        raise ValueError(f"{text} is not an id") from None


def duration(text: str) -> float:
    return parse_duration(text)


def moment(text: str) -> datetime:
    """Reads an age, the start of today or yesterday, or a time, which is local unless it has an offset."""
    if (word := text.strip().lower()) in _DAYS_AGO:
        return day_start(_DAYS_AGO[word])
    with suppress(ValueError, OverflowError):
        return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
    try:
        written = datetime.fromisoformat(text.strip())
        return written.replace(tzinfo=written.tzinfo or zone()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(
            'expected an age such as "2h", "today", "yesterday", or a time such as "2027-01-31T09:00"'
        ) from None


def _read_time(value: object) -> object:
    is_unix_time = not isinstance(value, str) or re.fullmatch(r"\d{9,}(\.\d+)?", value)
    return value if is_unix_time else moment(str(value))


def _storable(at: datetime) -> datetime:
    if not 1970 <= at.year < 9999:
        raise ValueError("the year must be from 1970 to 9998")
    return at


def address(text: str) -> str:
    if not is_address(text):
        raise ValueError("expected an e-mail address, such as ana@example.com")
    return (address_in(text) or text).lower()


Text = Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=320)]
Id = Annotated[str, AfterValidator(identifier), Field(json_schema_extra={"format": "uuid"}), Cli(type=identifier)]
# An empty list of ids is refused, because a caller that found no ids does not mean "everything".
Ids = Annotated[Sequence[Id], Field(min_length=1, json_schema_extra={"minItems": 1})]
Time = Annotated[
    AwareDatetime,
    BeforeValidator(_read_time),
    AfterValidator(_storable),
    WithJsonSchema({"type": "string", "examples": ["2027-01-31T09:00:00Z", "2027-01-31", "yesterday", "2h"]}),
    Cli(type=moment),
]
Address = Annotated[Text, AfterValidator(address), Cli(positional=True, type=address)]

# These two are `{name}` and `{id}` in a route, and positional on the command line.
Name = Annotated[Text, Field(alias="name"), Cli(positional=True)]
SubmissionId = Annotated[Id, Field(alias="id"), Cli(positional=True, metavar="ID")]

DryRun = Annotated[bool, Field(description="Report what would be done, and change nothing.")]
# The upper bound limits the size of the API's reply. The command line does not apply it.
PageSize = Annotated[int, Field(ge=1, le=LONGEST_PAGE), Cli(default=1000, help="The most rows to list.")]


def selection(
    ids: Annotated[Ids | None, Field(description="A submission's id or a delivery's key."), Cli("--id")] = None,
    forms: Annotated[
        list[Text] | None, Field(min_length=1, description="Only this form's submissions."), Cli("--form")
    ] = None,
    batch_id: Annotated[Id | None, Field(description="Only this batch's submissions."), Cli("--batch")] = None,
    since: Annotated[
        Time | None,
        Field(description="Only submissions received since this time."),
        Cli(help='Only submissions received since then: "2h", "yesterday", or a time in server.time_zone.'),
    ] = None,
    until: Annotated[Time | None, Field(description="Only submissions received before this time.")] = None,
) -> Selection:
    return Selection(ids, forms, batch_id, since, until)


Filters = Annotated[Selection, BuiltFrom(selection)]

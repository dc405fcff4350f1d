"""The `[limits]` section: the sizes and numbers of requests that intake accepts."""

from pydantic import Field, NonNegativeInt, PositiveInt

from forebay.config.section import Section
from forebay.config.units import Duration, PositiveDuration, Size


class Limits(Section):
    submission_size: Size = 256 << 10
    fields: PositiveInt = 1000
    nesting: int = Field(default=32, ge=1, le=200)  # orjson cannot write more than 254 levels
    upload_size: Size = 10 << 20
    files: PositiveInt = 20
    batch_items: PositiveInt = 10_000
    batch_size: Size = 32 << 20
    declared_jobs: NonNegativeInt = 200
    delay: Duration = 366 * 86400
    body_timeout: PositiveDuration = 30
    database_wait: PositiveDuration = 10
    open_requests: PositiveInt = 10_000
    buffered_size: Size = 128 << 20

"""The `[limits]` section: the sizes and numbers of requests that intake accepts."""

from pydantic import Field, NonNegativeInt, PositiveInt

from forebay.config.section import Section
from forebay.config.units import Duration, PositiveDuration, Size


class Limits(Section):
    submission_size: Size = 256 << 10
    """The largest body of a post. It also limits a webhook's answers, an item's data, and the text that accompanies
    uploads.
    """

    fields: PositiveInt = 1000
    """The most fields in a submission, including nested ones. It does not apply to a job's data."""

    nesting: int = Field(default=32, ge=1, le=200)  # orjson cannot write more than 254 levels
    """The most levels of nesting in JSON."""

    upload_size: Size = 10 << 20
    """The largest request to a form that accepts files. It also limits a webhook's whole body."""

    files: PositiveInt = 20
    """The most files in one request."""

    batch_items: PositiveInt = 10_000
    """The most items in a batch, and the most tasks in one request."""

    batch_size: Size = 32 << 20
    """The largest body of a batch, and the largest page of a schedule's source."""

    declared_jobs: NonNegativeInt = 200
    """The most jobs that may be declared in code. With 0, none may be."""

    delay: Duration = 366 * 86400
    """The longest delay of an item, and how far in the future a time to run at may be."""

    body_timeout: PositiveDuration = 30
    """The time allowed for each 16 KB of a request's body to arrive. A slow upload is accepted as long as it keeps
    arriving.
    """

    database_wait: PositiveDuration = 10
    """How long a batch waits for PostgreSQL. A post waits this long only if the spool has also failed."""

    open_requests: PositiveInt = 10_000
    """The most requests in progress on one instance."""

    buffered_size: Size = 128 << 20
    """The largest total size of the bodies of the requests in progress on one instance. A body of up to 16 KB is always
    accepted.
    """

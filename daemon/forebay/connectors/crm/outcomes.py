"""The refusals after which a delivery to a CRM continues in another way."""

from collections.abc import Iterable, Mapping

from forebay.connectors.net.json_api import cause_of
from forebay.model.outcomes import Failed, NotDone, Rejected


class Stale(NotDone):
    """The directory has changed since it was read. It is read once more before this outcome stands."""


class Moved(Stale, Failed):
    """The record is not where it was a moment ago."""


class Duplicate(Stale, Rejected):
    """A duplicate rule has met a record, which may have been made since the look-up."""


class Refused(Rejected):
    """The vendor has named the fields that it objects to. The write is made again without their values."""

    def __init__(self, codes: Mapping[str, str], status: int | None = None, needed: Iterable[str] = ()) -> None:
        super().__init__(cause_of(codes.values(), codes), status)
        self.codes = {name: cause_of([code]) for name, code in codes.items()}
        self.needed = set(needed)  # those to whose lack of a value it objects

"""Which deliveries, or submissions, a command applies to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from forebay.ledger.storage_names import StorageNames
from forebay.model.contacts import OPT_OUT_FORM


@dataclass(frozen=True)
class Selection:
    """A set of filters on submissions or deliveries. A filter that is None matches everything."""

    ids: Sequence[str] | None = None  # submission ids or delivery keys
    forms: Sequence[str] | None = None
    batch_id: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    # The forms that the actor is limited to. This is not one of the actor's filters, so comparisons ignore it.
    allowed_forms: Sequence[str] | None = field(default=None, compare=False)

    def arguments(self, names: StorageNames) -> tuple[object, ...]:
        """The parameters $1 to $4 of `SUBMISSION_MATCHES`."""
        forms = self.forms
        if self.allowed_forms is not None:
            forms = [each for each in self.allowed_forms if forms is None or each in forms]
        return forms and names.forms.with_merged(forms), self.batch_id, self.since, self.until


# These two SQL conditions need the table `submission` under the name `s`.
# A submission that is not a lead carries an opt-out to CRMs and audiences.
IS_LEAD = f"s.form <> '{OPT_OUT_FORM}'"

SUBMISSION_MATCHES = """
    ($1::text[] is null or s.form = any ($1)) and ($2::uuid is null or s.batch_id = $2)
    and ($3::timestamptz is null or s.received_at >= $3) and ($4::timestamptz is null or s.received_at < $4)
"""

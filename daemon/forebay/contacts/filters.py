"""Whether a submission may be sent to a destination at all."""

from forebay.config.destinations import Destination
from forebay.model.answers import is_ticked
from forebay.model.outcomes import Rejected
from forebay.model.submissions import Submission
from forebay.templates.render import Variables


def filtered_out(submission: Submission, key: str, destination: Destination) -> str | None:
    """The reason for which a submission's own fields keep it from a destination."""
    if submission.is_opt_out:
        return None
    if destination.condition and not destination.condition.holds(Variables(submission, key)):
        return "when"
    return None if _has_consent(submission, destination) else "no_consent"


def is_wanted(submission: Submission, key: str, destination: Destination) -> bool:
    """A condition that cannot be worked out does not hold."""
    try:
        return filtered_out(submission, key, destination) is None
    except Rejected:
        return False


def _has_consent(submission: Submission, destination: Destination) -> bool:
    """Consent is a listed yes, and nothing else."""
    field = destination.consent_field
    return field is None or is_ticked(submission.data.get(field), destination.consent_value)

"""Whether a submission may be sent to a destination at all."""

from forebay.config.delivery import Destination
from forebay.config.escaping import as_text
from forebay.connectors.base import Job
from forebay.model import Interrupted, Submission
from forebay.people import YES


def objection(job: Job, destination: Destination) -> str | None:
    """The reason for which its own fields suppress a delivery."""
    if job.is_opt_out:
        return None
    if destination.condition and not destination.condition.holds(job.variables()):
        return "when"
    return None if _has_consent(job.submission, destination) else "no_consent"


def is_wanted(job: Job, destination: Destination) -> bool:
    """A condition that cannot be worked out does not hold."""
    try:
        return objection(job, destination) is None
    except Interrupted:
        return False


def _has_consent(submission: Submission, destination: Destination) -> bool:
    """Consent is a listed yes, and nothing else."""
    if destination.consent_field is None:
        return True
    answer = submission.data.get(destination.consent_field)
    if isinstance(answer, list):
        # A hidden "no" ahead of a checkbox of the same name: the last one counts.
        answer = answer[-1] if answer else None
    yes = YES if destination.consent_value is None else (*YES, destination.consent_value.strip().lower())
    return as_text(answer).strip().lower() in filter(None, yes)

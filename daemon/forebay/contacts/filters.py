"""Decides from a submission's own fields whether it may be sent to a destination."""

from collections.abc import Collection

from forebay.config.destinations import Destination
from forebay.model.answers import NO, YES, answers, as_text
from forebay.model.outcomes import NeedsSetting, Rejected
from forebay.model.spelling import field_in
from forebay.model.submissions import Submission
from forebay.templates.render import Variables

_NOUNS = {"email": "e-mail addresses", "phone": "phone numbers"}


def filtered_out(submission: Submission, key: str, destination: Destination) -> str | None:
    """Return the reason not to send this delivery, or None. Raises `NeedsSetting` if the fields are ambiguous."""
    if submission.is_opt_out:
        return None
    if destination.condition:
        _require_decided(submission, destination.variables_in_condition)
        if not destination.condition.holds(Variables(submission, key)):
            return "when"
    if not _has_consent(submission, destination):
        return "no_consent"
    if submission.undecided:
        _require_decided(submission, person_needed(submission, destination))
    return None


def is_wanted(submission: Submission, key: str, destination: Destination) -> bool:
    """Whether the destination's condition and consent settings allow this submission to be sent now.

    False if the condition or the consent cannot be evaluated.
    """
    try:
        return filtered_out(submission, key, destination) is None
    except (Rejected, NeedsSetting):
        return False


def person_needed(submission: Submission, destination: Destination) -> set[str]:
    """Which of "email" and "phone" the destination uses, in its templates or to identify the person."""
    needed = destination.variables_read & _NOUNS.keys()
    if destination.consent_field or destination.crm:
        needed.add("email")
    if destination.crm and not submission.email:
        needed.add("phone")
    return needed


def _require_decided(submission: Submission, needed: Collection[str]) -> None:
    for kind in submission.undecided:
        if kind in needed:
            raise NeedsSetting(
                f"the submission has several {_NOUNS[kind]}, and their fields' names do not say which is the "
                f"sender's; set forms.{submission.form}.{kind}_field"
            )


def _has_consent(submission: Submission, destination: Destination) -> bool:
    if (field := destination.consent_field) is None:
        return True
    posted = field_in(submission.data, field)
    given = _folded(answers(posted))
    if not given.isdisjoint(_folded((*YES, *destination.consent_value))):
        return True
    # A list comes from a group of checkboxes. If `consent_value` names the consent checkbox, the other checkboxes are
    # unrelated to consent.
    is_other_boxes = isinstance(posted, list) and destination.consent_value
    if is_other_boxes or given <= _folded((*NO, *destination.no_consent_value)):
        return False
    raise NeedsSetting(
        f"the answer in the field {field} is neither a known yes nor a known no; "
        "add it to the destination's consent_value or no_consent_value"
    )


def _folded(values: Collection[object]) -> set[str]:
    return {" ".join(as_text(value).split()).casefold() for value in values}

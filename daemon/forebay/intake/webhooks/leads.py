"""Turns a response from a form builder or an ad platform into a submission."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.config.settings import Config
from forebay.contacts.erasure import without_erased
from forebay.contacts.field_names import meaning_of
from forebay.contacts.identity import Declared, named_address, own_phone
from forebay.intake.entries import make_entry, own_key, require_size
from forebay.intake.http.bodies import Pairs
from forebay.intake.http.refusal import Refusal
from forebay.intake.webhooks import ads, builders, generic, jotform
from forebay.intake.webhooks.base import WRONG_SHAPE, Response
from forebay.ledger.submissions.store import Submissions
from forebay.model.answers import answer, as_text
from forebay.model.outcomes import Deferred, Failed, Rejected, Suppressed
from forebay.model.states import Lane
from forebay.model.submissions import Entry

SENDERS = {
    "typeform": builders.TYPEFORM,
    "tally": builders.TALLY,
    "reform": builders.REFORM,
    "webflow": builders.WEBFLOW,
    "framer": builders.FRAMER,
    "jotform": jotform.JOTFORM,
    "google_ads": ads.GOOGLE_ADS,
    "facebook": ads.FACEBOOK,
    "generic": generic.GENERIC,
}

_MISSING_WEBHOOK_WAIT_S = 60
_LATE_AFTER = timedelta(hours=1)


def lead_entry(name: str, form: Form, limits: Limits, response: Response) -> Entry | None:
    """Build the entry for a webhook's response.

    Returns None if nothing was filled in, or if `only_forms` excludes the sender's form.
    """
    assert form.webhook
    wanted, form_name = set(map(_normalised, form.webhook.only_forms)), response.source.get("form_name")
    form_id = as_text(response.form_id)
    is_wanted = not wanted or not wanted.isdisjoint(map(_normalised, filter(None, (form_name, form_id))))
    typed, hidden = _answered(response.answers), _answered(response.hidden)
    if not (typed or hidden) or (form_name and not is_wanted):
        return None

    declared = {_renamed(field.strip(), form): kind for field, kind in response.types.items()}
    fields = typed + _corrected(hidden, {_renamed(field, form): value for field, value in typed}, form, declared)
    unrecorded = () if form.record_visitor else ("ip", "browser")
    source = {part: text for part, text in response.source.items() if part not in unrecorded}
    if form_name:  # stray white space, such as a final line break, would stop a `when` condition from matching
        source["form_name"] = " ".join(form_name.split())
    entry = make_entry(
        name, form, limits, fields, key=None, lane=Lane(form.lane), hold_invalid=True, declared=declared, source=source
    )
    require_size(entry, limits)
    if not is_wanted:  # the sender did not name its form, so an operator must decide whether the lead is wanted
        entry.quarantine = "invalid"
    # A resend is recognised by its id and not by its data, which may differ, for example in links to files.
    if response.id and SENDERS[form.webhook.sender].has_unique_ids:
        entry.key = own_key(form.webhook.sender, response.id)
    elif response.id:
        # Two people may share this id, so the person must match too, or the data if it identifies no person.
        person = entry.email or entry.phone or entry.data_json.decode()
        entry.key = own_key(form.webhook.sender, response.id, form_id or form_name, person)
    return entry


async def submit_fetched(
    config: Config, submissions: Submissions, name: str, fetched: Any, notified_at: datetime
) -> str:
    """Store a fetched lead, unless it is already stored, and return the submission's id. Raises `NotDone`."""
    form = config.forms.get(name)
    if not (form and form.webhook and (read := SENDERS[form.webhook.sender].read_fetched)):
        raise Deferred("its form has no such webhook", wait_s=_MISSING_WEBHOOK_WAIT_S)
    try:
        entry = lead_entry(name, form, config.limits, read(fetched))
    except WRONG_SHAPE:
        raise Failed("the reply is not a lead") from None
    except Refusal as refusal:
        raise Rejected(str(refusal)) from None
    if entry is None:
        raise Suppressed("only_forms")
    # The notification held only the lead's id, so an erasure could not find it while it waited to be fetched.
    if (entry := await without_erased(submissions.ledger, form, entry, notified_at)) is None:
        raise Suppressed("erased")
    # The lead counts as received now. If it was fetched late, it must not overwrite CRM edits made in the meantime.
    entry.overwrites = datetime.now(UTC) - notified_at < _LATE_AFTER
    return (await submissions.store(entry)).id


def _answered(fields: Pairs) -> Pairs:
    """Drop empty answers. Builders also send questions that were skipped, or were on a branch that was not taken."""
    return [(str(field).strip(), value) for field, value in fields if answer(value) is not None]


def _corrected(hidden: Pairs, answers: dict[str, Any], form: Form, declared: Declared) -> Pairs:
    """Replace a hidden field's value with what the person typed for the same thing.

    Hidden values come from the form's link, which may have been made for someone else.
    """
    if not hidden:
        return hidden
    typed = {_normalised(field): value for field, value in answers.items()}
    email, phone = named_address(answers, form, declared), own_phone(answers, form, declared)
    fields: Pairs = []
    for sent_name, value in hidden:
        if (field := _renamed(sent_name, form)) in answers:
            continue
        if email and named_address({field: value}, form):
            fields.append((sent_name, email))
        elif phone and meaning_of(field).is_plain and own_phone({field: value}, form):
            fields.append((sent_name, phone))
        else:
            fields.append((sent_name, typed.get(_normalised(field), value)))
    return fields


def _renamed(field: str, form: Form) -> str:
    return form.rename.get(field, field)


def _normalised(name: str) -> str:
    return re.sub(r"[\s_:?*-]", "", name).casefold()

"""From what a person sent through a form builder or an ad to a submission."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.config.settings import Config
from forebay.contacts.identity import named_address, own_address, own_phone
from forebay.intake.entries import make_entry, own_key, require_size
from forebay.intake.http.bodies import Pairs
from forebay.intake.http.refusal import Refusal
from forebay.intake.webhooks import ads, builders, generic, jotform
from forebay.intake.webhooks.base import WRONG_SHAPE, Response
from forebay.ledger.submissions.store import Submissions
from forebay.model.addresses import address_in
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

_SET_UP_AGAIN_S = 60
_OLD = timedelta(hours=1)


def lead_entry(name: str, form: Form, limits: Limits, response: Response) -> Entry | None:
    """None if nothing was filled in, or if `only_forms` does not name its form."""
    assert form.webhook
    wanted, form_name = set(map(_plain, form.webhook.only_forms)), response.source.get("form_name")
    is_wanted = not wanted or not wanted.isdisjoint(map(_plain, filter(None, (form_name, as_text(response.form_id)))))
    typed, hidden = _given(response.answers), _given(response.hidden)
    if not (typed or hidden) or (form_name and not is_wanted):
        return None

    answers = {_renamed(field, form): value for field, value in typed}
    questions = {_renamed(each.strip(), form) for each in response.email_questions}
    addresses = {field: value for field, value in answers.items() if field in questions}
    email = named_address(answers, form) or own_address(addresses, form)
    fields = typed + _corrected(hidden, answers, email, form)
    entry = make_entry(name, form, limits, fields, key=None, lane=Lane(form.lane), hold_invalid=True)
    require_size(entry, limits)
    if not form.email_field:
        entry.email = email or entry.email or next(filter(None, map(address_in, addresses.values())), None)
    entry.source = {part: text for part, text in response.source.items() if part != "ip" or form.record_visitor}
    if form_name:  # a condition could not match one that ends in a line break
        entry.source["form_name"] = " ".join(form_name.split())
    if not is_wanted:  # it does not say which form it came from, so a person must decide
        entry.quarantine = "invalid"
    # A resend is recognised by its id alone, because its data may differ, for example in links to files.
    if response.id:
        is_unique = SENDERS[form.webhook.sender].has_unique_ids
        scope = () if is_unique else (as_text(response.form_id) or form_name, entry.email or entry.phone)
        entry.key = own_key(form.webhook.sender, response.id, *scope)
    return entry


async def submit_fetched(
    config: Config, submissions: Submissions, name: str, fetched: Any, notified_at: datetime
) -> str:
    """Stores a lead that a destination has fetched, once, and returns its id. Raises `NotDone`."""
    form = config.forms.get(name)
    if not (form and form.webhook and (read := SENDERS[form.webhook.sender].read_fetched)):
        raise Deferred("its form has no such webhook", wait_s=_SET_UP_AGAIN_S)
    try:
        entry = lead_entry(name, form, config.limits, read(fetched))
    except WRONG_SHAPE:
        raise Failed("the reply is not a lead") from None
    except Refusal as refusal:
        raise Rejected(str(refusal)) from None
    if entry is None:
        raise Suppressed("only_forms")
    # A notification names no person, so an erasure could not find it while it waited.
    if await submissions.is_erased_since(entry, notified_at):
        raise Suppressed("erased")
    # It counts as received now, so it would pass for newer than any edit that was made while it waited.
    entry.overwrites = datetime.now(UTC) - notified_at < _OLD
    return (await submissions.store(entry)).id


def _given(fields: Pairs) -> Pairs:
    """Builders also send the questions that were skipped, or on a branch that was not taken."""
    return [(str(field).strip(), value) for field, value in fields if answer(value) is not None]


def _corrected(hidden: Pairs, answers: dict[str, Any], email: str | None, form: Form) -> Pairs:
    """Whatever the person typed replaces a hidden value for the same thing: their link may have been someone else's."""
    typed, phone = {_plain(field): value for field, value in answers.items()}, own_phone(answers, form)
    fields: Pairs = []
    for sent_name, value in hidden:
        if (field := _renamed(sent_name, form)) in answers:
            continue
        if email and named_address({field: value}, form):
            fields.append((sent_name, email))
        elif phone and not form.phone_field and own_phone({field: value}, form):
            fields.append((sent_name, phone))
        else:
            fields.append((sent_name, typed.get(_plain(field), value)))
    return fields


def _renamed(field: str, form: Form) -> str:
    return form.rename.get(field, field)


def _plain(name: str) -> str:
    return re.sub(r"[\s_:?*-]", "", name).casefold()

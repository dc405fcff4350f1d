"""Turns a client's fields into a valid `Entry`. Posts, batches, webhooks and imports all use this module."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, TypeVar

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.config.units import format_duration, format_size
from forebay.contacts.identity import NOTHING_DECLARED, Declared, identities, person_in
from forebay.intake.forms.field_rules import broken_rules, standardise
from forebay.intake.http.bodies import too_deep, too_many_fields
from forebay.intake.http.refusal import Refusal, past_limit, refuse
from forebay.model import exact_json
from forebay.model.answers import as_text
from forebay.model.outcomes import NotDone
from forebay.model.states import Lane
from forebay.model.submissions import Entry, Source, Submission
from forebay.templates.render import Variables

T = TypeVar("T")

_LONGEST_TURN_S = 0.002


def make_entry(
    name: str,
    form: Form,
    limits: Limits,
    pairs: Iterable[tuple[str, Any]],
    *,
    key: str | None,
    lane: Lane,
    hold_invalid: bool = False,
    declared: Declared = NOTHING_DECLARED,
    source: Source | None = None,
) -> Entry:
    """Validate a client's fields, and build the `Entry` to store.

    With `hold_invalid`, an entry that breaks a field rule is quarantined instead of refused.

    That is for senders, such as webhooks, that cannot correct the fields.
    """
    if form.verbatim:
        data = exact_json.gather((form.rename.get(field, field), value) for field, value in pairs)
        _count_fields(data.values(), limits, depth=1)  # only the nesting and the size are limited
    elif not (data := _collect(pairs, form)):
        raise empty()
    elif _count_fields(data.values(), limits, depth=1) + len(data) > limits.fields:
        raise too_many_fields(limits)
    if form.types:
        standardise(data, form)
    try:
        data_json = exact_json.dumps(data)
    except TypeError:
        raise refuse(400, "INVALID_ENCODING", "The text holds half of a surrogate pair.") from None
    comparable = b"" if key is None else exact_json.dumps(data, sort_keys=True)
    entry = Entry(name, data_json, None, form.destinations, lane, key, comparable, source=source)
    entry.identities = identities(data, form, declared)
    if entry.identities:
        entry.email, entry.phone, entry.undecided = person_in(data, form, declared, entry.identities)
    if (form.required or form.types) and (problems := broken_rules(data, form)):
        if not hold_invalid:
            raise Refusal(422, problems)
        entry.quarantine = "invalid"
    if form.quarantine_when and _is_suspect(entry, form):
        entry.quarantine = "rule"
    return entry


def _is_suspect(entry: Entry, form: Form) -> bool:
    """Evaluate `quarantine_when`. If that fails, the entry is held, because only holding it can be undone."""
    assert form.quarantine_rule
    try:
        return form.quarantine_rule.holds(Variables(Submission.of(entry, "", datetime.now(UTC)), ""))
    except NotDone as outcome:
        _warn_once(entry.form, outcome.cause)
        return True


@lru_cache
def _warn_once(form: str, cause: str) -> None:
    import structlog  # imported here, so that the commands that use this module start quickly

    structlog.get_logger().warning("quarantine_when cannot be evaluated; quarantining", form=form, cause=cause)


def stored_name(sent_name: str, form: Form) -> str:
    """The name by which the form's settings know a posted field."""
    return form.field_names.matched(_collect([(sent_name, "")], form))[0]


def empty() -> Refusal:
    return refuse(400, "EMPTY", "No field is filled in.", text="empty")


def require_size(entry: Entry, limits: Limits) -> None:
    """Check the size of a submission that had no request body of its own, such as a batch's item."""
    if len(entry.data_json) > limits.submission_size:
        raise too_large(limits)


def too_large(limits: Limits) -> Refusal:
    message = f"The data is larger than {format_size(limits.submission_size)}"
    return past_limit("submission_size", message, text="too_long")


def key_text(value: object, field: str) -> str | None:
    """Validate a client's id for a submission, and return it as a string.

    An empty id, as from an unfilled hidden input, counts as no id.
    """
    if value is None:
        return None
    if isinstance(value, bool | list | dict):
        raise refuse(400, "INVALID_ID", f"{field} must be one string or number.", field)
    return as_text(value).strip() or None


def run_time(text: object, name: str, limits: Limits) -> float:
    """Parse a time to run at, and return it as a Unix time. `name` is the field or header that it came in."""
    try:
        moment = datetime.fromisoformat(text.upper() if isinstance(text, str) else "")
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        message = f'{name} must be a date and time with its UTC offset, such as "2030-01-31T09:00:00+01:00".'
        raise refuse(400, "INVALID_RUN_AT", message, name)
    if moment.timestamp() > time.time() + limits.delay:
        raise past_limit("delay", f"{name} is more than {format_duration(limits.delay)} ahead", 422)
    return moment.timestamp()


def own_key(*parts: object) -> str:
    """An idempotency key made by Forebay. Its leading space sets it apart from clients' keys, which are trimmed."""
    return " " + "\0".join(map(str, parts))


async def sharing_the_loop(many: Iterable[T]) -> AsyncIterator[T]:
    """Yield the items, and pause often so that the event loop can answer live posts in between."""
    pause_at = time.monotonic() + _LONGEST_TURN_S
    for each in many:
        yield each
        if time.monotonic() > pause_at:
            await asyncio.sleep(0)
            pause_at = time.monotonic() + _LONGEST_TURN_S


def _collect(pairs: Iterable[tuple[str, Any]], form: Form) -> dict[str, Any]:
    """Gather (name, value) pairs into a dict, applying `rename`. A repeated field, or one named `x[]`, is a list."""
    data: dict[str, Any] = {}
    lists: set[str] = set()
    if rename := form.rename:
        pairs = list(pairs)
        rename = form.new_names({name.removesuffix("[]") for name, _ in pairs}) | rename
    for sent_name, value in pairs:
        name = bare_name = sent_name.removesuffix("[]")
        if rename:
            name = rename.get(sent_name) or rename.get(bare_name, bare_name)
        if name not in data and bare_name == sent_name:
            data[name] = value
            continue
        if name not in lists:
            lists.add(name)
            data[name] = [data[name]] if name in data else []
        data[name] += value if isinstance(value, list) and bare_name != sent_name else [value]
    return data


def _count_fields(values: Collection[Any], limits: Limits, depth: int) -> int:
    """Count the named values that are nested inside `values`."""
    count = 0
    for value in values:
        if isinstance(value, (dict, list)):
            if depth >= limits.nesting:
                raise too_deep(limits)
            members = value.values() if isinstance(value, dict) else value
            count += _count_fields(members, limits, depth + 1) + (len(value) if isinstance(value, dict) else 0)
    return count

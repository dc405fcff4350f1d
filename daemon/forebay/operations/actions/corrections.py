"""Correcting a submission's data."""

import asyncio
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field

from forebay.config.settings import Config
from forebay.contacts.identity import UNKNOWN_FORM, with_current_person
from forebay.intake.entries import make_entry, require_size
from forebay.intake.forms.field_rules import broken_rules
from forebay.intake.http.refusal import Refusal
from forebay.ledger.submissions.revisions import DeliveryState, Revisions
from forebay.model import exact_json
from forebay.model.errors import ConfigError, ForebayError
from forebay.model.states import Lane, State
from forebay.model.submissions import Submission
from forebay.operations.actions.history import show
from forebay.operations.arguments import SubmissionId
from forebay.operations.context import Audit, Context, Role
from forebay.operations.declaration import Cli, operation
from forebay.operations.formatting import count, printable

_WAIT_FOR_CALL_S = 3
_POLL_S = 0.1


@dataclass
class Edited:
    id: str
    fields: list[str] = field(default_factory=list)  # the fields whose values changed
    added: list[str] = field(default_factory=list)  # the changed fields that are new
    is_another_person: bool = False
    # Destinations, by their delivery's state. Pending deliveries use the new values automatically.
    delivered: list[str] = field(default_factory=list)
    dead: list[str] = field(default_factory=list)
    suppressed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)  # the changed fields that are now missing or empty

    def summary(self) -> str:
        changed = [f"{name} (new)" if name in self.added else name for name in self.fields]
        sentences = [f"Changed {', '.join(changed)}." if changed else "Nothing changed."]
        if self.delivered:
            sentences.append(f"The old values went to {', '.join(self.delivered)}; resend to correct that.")
            if self.removed:
                sentences.append("A resend clears no field at a CRM.")
            if self.is_another_person:
                sentences.append("A record under the old address or number stays where it is.")
        if unsent := self.dead + self.suppressed:
            sentences.append(f"Replay to send it to {', '.join(unsent)}.")
        return printable(" ".join(sentences))


class _CallInFlight(ForebayError):
    pass


@operation(
    Role.OPERATOR,
    scoped=True,
    route="POST /submissions/{id}/edit",
    operation_id="editSubmission",
    audit=Audit("edited", "{id}: {what}"),
)
async def edit(
    context: Context,
    id_or_key: SubmissionId,
    changes: Annotated[dict[str, Any] | None, Field(alias="set", description="The new values, by field.")] = None,
    remove: Annotated[Sequence[str], Field(description="Remove this field."), Cli(metavar="FIELD")] = (),
) -> Edited:
    """Correct a submission. The original is kept, and waiting deliveries use the correction."""
    submission_id, deadline = (await show(context, id_or_key))["id"], time.monotonic() + _WAIT_FOR_CALL_S
    while True:
        try:
            async with context.transaction() as transaction:
                return await _edit(transaction, submission_id, changes or {}, remove)
        except _CallInFlight:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(_POLL_S)


async def _edit(context: Context, submission_id: str, changes: Mapping[str, Any], remove: Collection[str]) -> Edited:
    revisions = Revisions(context.ledger)
    stored, deliveries = await revisions.lock(submission_id)
    if stored is None:
        raise ForebayError(f"{submission_id} has been erased, or is an opt-out; there is nothing to edit")
    if unknown := [name for name in remove if name not in stored.data]:
        raise ConfigError(f"the submission has no field {unknown[0]!a} to remove")
    corrected, found_by = _corrected(context.config, stored, changes, remove)
    if not (fields := _differing(stored.data, corrected.data)):
        return Edited(submission_id)
    _require_no_call_in_doubt(deliveries)
    await revisions.replace(corrected, found_by, context.actor.name)
    # A visitor chooses the fields' names too, so the audit entry only counts the fields.
    await context.record(id=submission_id, what=count(len(fields), "field", "fields"))
    delivered, dead, suppressed = (
        [each.destination for each in deliveries if each.state is state]
        for state in (State.DELIVERED, State.DEAD, State.SUPPRESSED)
    )
    return Edited(
        submission_id,
        fields,
        added=[name for name in fields if name not in stored.data],
        is_another_person=(stored.email or stored.phone) not in (None, corrected.email or corrected.phone),
        delivered=delivered,
        dead=dead,
        suppressed=suppressed,
        removed=[name for name in fields if corrected.data.get(name) in (None, "")],
    )


def _corrected(
    config: Config, stored: Submission, changes: Mapping[str, Any], remove: Collection[str]
) -> tuple[Submission, tuple[str, ...]]:
    """Apply an edit. Returns the edited submission, and the e-mail addresses and phone numbers in it.

    The form's validation rules apply only to the edited fields.
    """
    form = config.forms.get(stored.form, UNKNOWN_FORM)
    pairs = [(name, value) for name, value in (stored.data | dict(changes)).items() if name not in remove]
    try:
        # The form's `rename` setting was already applied when the submission was stored.
        as_stored = form.model_copy(update={"rename": {}})
        entry = make_entry(stored.form, as_stored, config.limits, pairs, key=None, lane=Lane.LIVE, hold_invalid=True)
        require_size(entry, config.limits)
    except Refusal as refusal:
        raise ConfigError(str(refusal)) from None
    data = exact_json.loads(entry.data_json)
    if broken := [each.message for each in broken_rules(data, form) if each.field in (*changes, *remove)]:
        raise ConfigError(" ".join(broken))
    return with_current_person(stored, form, entry.data_json), entry.identities


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Return the names of the fields that differ. Values are compared as JSON, since in Python `True == 1`."""
    return [
        name
        for name in {**old, **new}
        if name not in old or name not in new or exact_json.dumps(old[name]) != exact_json.dumps(new[name])
    ]


def _require_no_call_in_doubt(deliveries: Sequence[DeliveryState]) -> None:
    """Refuse the edit if a delivery is being sent, or may have been sent by a call with an unclear outcome.

    After an edit, the check of that call would search by the new values, find nothing, and repeat the call.
    """
    for each in deliveries:
        if each.state is State.SENDING or (each.state is State.PENDING and each.in_doubt):
            raise _CallInFlight(
                f"a call to {each.destination} is under way or being checked; edit it once that has ended"
            )

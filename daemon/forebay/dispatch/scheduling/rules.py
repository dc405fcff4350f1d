"""A destination's *rule*: the settings that decide what its deliveries wait for before they are sent.

The rule gives each delivery its first gate (see `Gate`), its order key and its partition key.
"""

import hashlib
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from forebay.config.destinations import Destination
from forebay.config.forms import Form
from forebay.config.settings import Config
from forebay.contacts.filters import filtered_out
from forebay.contacts.identity import with_current_person
from forebay.ledger.db.encryption import Keys
from forebay.model.deliveries import Place
from forebay.model.outcomes import NotDone
from forebay.model.states import Gate
from forebay.model.submissions import Submission

_KEY_BYTES = 16


class Rule:
    def __init__(self, settings: Destination, forms: Mapping[str, Form], keys: Keys) -> None:
        self._forms = forms
        self.settings = settings
        self._keys = keys
        # Changing any of these settings sends the destination's unfinished deliveries back to the first gate.
        inputs = (settings.ordering, settings.partition_by, settings.after_wait, settings.delay)
        filters = (settings.when, settings.consent_field, settings.consent_value)
        self.digest = hashlib.sha256(repr((inputs, filters)).encode()).hexdigest()[:12]

    def place(self, submission: Submission, key: str, due_in_s: float) -> Place:
        """Compute a delivery's first gate, delay, order key and partition key.

        `key` is the delivery key, and `due_in_s` is the delay that the submission's sender asked for.
        """
        settings = self.settings
        # Identify the sender again, since `email_field` may have been set after the submission was stored.
        if submission.undecided and (form := self._forms.get(submission.form)):
            submission = with_current_person(submission, form)
        if self._will_be_suppressed(submission, key):
            return Place(due_in_s, rule_digest=self.digest)
        order = self._value(settings.order_value, submission, key) if settings.ordering else ""
        order_key = self._key("order", order) if order else None
        partition_key = None
        if settings.partition_by:  # deliveries whose `partition_by` value is empty share one partition
            partition_key = self._key("partition", self._value(settings.partition_value, submission, key))

        is_scheduled = due_in_s > 0
        if settings.delay and not settings.after and not submission.is_opt_out:
            due_in_s = max(due_in_s, submission.received_at.timestamp() + settings.delay - time.time())
        gate: Gate | None
        if is_scheduled and order_key:
            gate = Gate.SCHEDULED
        elif settings.after and not submission.is_opt_out:
            gate = Gate.AFTER
        else:
            gate = next_gate(Gate.AFTER, order_key, partition_key, due_in_s)
        return Place(due_in_s, gate, order_key, partition_key, self.digest)

    def _will_be_suppressed(self, submission: Submission, key: str) -> bool:
        """Whether the destination's `when` or consent settings will suppress the delivery, so that it need not wait.

        Always False if `when` reads an earlier delivery's result, which is not known yet.
        """
        with suppress(NotDone):
            return not self.settings.results_in_condition and bool(filtered_out(submission, key, self.settings))
        return False

    @staticmethod
    def _value(render: Callable[[Submission, str], str], submission: Submission, key: str) -> str:
        """Render an `order_by` or `partition_by` value. Returns "" if the template fails."""
        with suppress(NotDone):
            return render(submission, key)
        return ""

    def _key(self, purpose: str, value: str) -> bytes:
        """Hash a value into an order key or partition key. Values that differ only in letter case get the same hash."""
        return self._keys.hash(purpose, value.casefold().encode(errors="surrogatepass"))[:_KEY_BYTES]


def rules_of(config: Config, keys: Keys) -> dict[str, Rule]:
    """Return destination name -> rule, for the destinations that have scheduling settings.

    Deliveries to any other destination never wait at a gate, and cost the scheduler nothing.
    """
    return {
        name: Rule(each, config.forms, keys)
        for name, each in config.destinations.items()
        if each.after or each.ordering or each.partition_by or each.delay
    }


def next_gate(passed: Gate, order_key: bytes | None, partition_key: bytes | None, due_in_s: float) -> Gate | None:
    """Return the next gate for a delivery that has passed `AFTER`, `ORDER` or `DUE`, or None if it can be released."""
    if order_key and passed is Gate.AFTER:
        return Gate.ORDER
    if partition_key:
        return Gate.DUE if due_in_s > 0 else Gate.PARTITION
    return None  # if the delivery is not due yet, the relay delays its message

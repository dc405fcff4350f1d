"""Shows what a delivery would send, by running an attempt's checks and rendering. Nothing is called or stored."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from forebay.config.load import FILLED_IN
from forebay.config.settings import Config
from forebay.connectors.base import Delivery
from forebay.connectors.net.exchanges import secrets_in, without
from forebay.connectors.offline import NoVault
from forebay.connectors.registry import Connectors
from forebay.contacts.identity import with_current_names
from forebay.contacts.store import ContactStore
from forebay.dispatch.guards import Checks, with_contact
from forebay.dispatch.scheduling.results import Predecessors
from forebay.ledger import Ledger
from forebay.ledger.cluster.vault import StoredSecrets
from forebay.model.outcomes import Blocked, Forbidden, NotDone, Rejected, Suppressed
from forebay.model.submissions import Submission
from forebay.templates.masking import Mask

Request = dict[str, Any]

_WITHOUT_VALUES = ("left_out", "placeholders")  # these parts of a request never hold a lead's values


@dataclass
class Preview:
    outcome: Literal["sent", "suppressed", "waits", "rejected"]
    reason: str = ""  # why the delivery would not be sent now; this never quotes a value
    request: Request | None = None
    masked: Request | None = None
    # Earlier destinations whose results the templates read, but which have not been delivered yet.
    awaits: list[str] = field(default_factory=list)

    def report(self, *, reveal: bool) -> dict[str, Any]:
        request = self.request if reveal else self.masked
        return {"outcome": self.outcome, "reason": self.reason, "request": request, "awaits": self.awaits}


class Previewer:
    """Previews one destination's deliveries.

    Without a ledger, as for the rows of a file, the opt-outs and each person's history are unknown. With
    `visible_forms`, a preview shows nothing from the person's submissions to any other form.
    """

    def __init__(
        self, config: Config, destination: str, ledger: Ledger | None = None, visible_forms: Sequence[str] | None = None
    ) -> None:
        self._config = config
        self._visible_forms = visible_forms
        self._name = destination
        self._settings = settings = config.destinations[destination]
        self._connectors = Connectors(config, settings.integration, StoredSecrets(ledger) if ledger else NoVault())
        self._secrets = sorted(
            {*secrets_in(config.integrations[settings.integration]), *FILLED_IN}, key=len, reverse=True
        )
        self._contacts = ContactStore(config, ledger) if ledger else None
        self._predecessors = Predecessors(config, ledger) if ledger else None
        self._checks = Checks(config, self._contacts, ledger)

    async def aclose(self) -> None:
        await self._connectors.aclose()

    async def preview(self, stored: Submission, key: str, *, masks: bool = False, is_resend: bool = False) -> Preview:
        """Preview one delivery. With `masks`, the result also has the request with its values masked."""
        submission = copy(with_current_names(stored, self._config.forms.get(stored.form)))  # the checks change it
        delivery = Delivery(key, self._name, self._settings, submission, visible_forms=self._visible_forms)
        shown = Preview("sent")

        async def render(delivery: Delivery[Any]) -> None:
            if delivery.locked_contact:
                delivery.locked_contact.is_resend = is_resend
            shown.request = await self._request(delivery)
            shown.masked = await self._masked_request(delivery, shown.request) if masks else None

        try:
            if not submission.is_opt_out:
                if self._settings.after:
                    shown.awaits = await self._read_results(delivery)
                if self._settings.results_in_condition.intersection(shown.awaits):
                    return _awaiting(shown.awaits)
                await self._checks.check(delivery)
            await (with_contact(self._contacts, delivery, render) if self._contacts else render(delivery))
        except Suppressed as outcome:
            return Preview("suppressed", outcome.cause)
        except NotDone as outcome:
            if not isinstance(outcome, Rejected) or isinstance(outcome, Forbidden):
                return Preview("waits", outcome.cause)
            return _awaiting(shown.awaits) if shown.awaits else Preview("rejected", outcome.cause)
        return shown

    async def _read_results(self, delivery: Delivery[Any]) -> list[str]:
        """Fill in the results of earlier destinations. Returns those that the templates read and that are not known."""
        settings, submission = self._settings, delivery.submission
        if not settings.results_in_condition:
            await self._checks.require_wanted(delivery)
        if self._predecessors:
            with suppress(Blocked):
                await self._predecessors.require(self._name, submission)
                return []
        unknown = sorted(settings.results_read - submission.results.keys())
        submission.results = submission.results | {
            name: {"id": f"ID_AT_{name}", "url": f"URL_AT_{name}", "json": None} for name in unknown
        }
        return unknown

    async def _request(self, delivery: Delivery[Any]) -> Request:
        if delivery.submission.is_opt_out:
            return {"opt_out": delivery.submission.email}
        request: Request = without(self._secrets, await self._connectors.of(self._settings).preview(delivery))
        return request

    async def _masked_request(self, delivery: Delivery[Any], clear: Request) -> Request:
        mask = Mask(delivery.submission)
        hidden = replace(delivery, submission=mask.stand_in, uploads=[*map(mask.upload, delivery.uploads)], mask=mask)
        try:
            masked = _only_parts_of(clear, mask.with_labels(await self._request(hidden)))
        except NotDone:
            return {"masked": "This request is valid only with its real values; reveal them to see it."}
        return masked | {name: clear[name] for name in _WITHOUT_VALUES if name in clear}


def _awaiting(destinations: list[str]) -> Preview:
    return Preview("waits", f"it depends on the results of {' and '.join(destinations)}", awaits=destinations)


def _only_parts_of(clear: Mapping[str, Any], masked: Request) -> Request:
    """Drop the parts that the real request does not have, such as a value that does not fit its CRM field."""
    return {
        name: _only_parts_of(clear[name], part) if isinstance(part, dict) and isinstance(clear[name], dict) else part
        for name, part in masked.items()
        if name in clear
    }

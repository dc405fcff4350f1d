"""Comparing the ledger's counters with its rows, and its deliveries with what each destination holds."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from forebay.config.settings import Config
from forebay.connectors.base import Mismatch
from forebay.dispatch.owner_requests import Owners, owners_for_command
from forebay.ledger import Ledger
from forebay.ledger.db.paging import in_steps
from forebay.ledger.queue.controls import Controls
from forebay.ledger.reports.reconciliation import Accepted, Miscount, ReconciliationQueries
from forebay.model.errors import ForebayError, Unavailable
from forebay.model.states import State
from forebay.operations.context import Audit, Context, Role, on_deliveries, requires
from forebay.operations.declaration import operation
from forebay.operations.names import require_name

_CALLS_PER_REQUEST = 200
_LARGEST_REQUEST = 2000


@dataclass
class ReportedMismatch:
    kind: Mismatch
    id: str  # of the submission
    key: str
    detail: str


@dataclass
class Comparison:
    """The result for one destination."""

    states: Counter[str] = field(default_factory=Counter)
    checked: int = 0
    unchecked: Counter[str] = field(default_factory=Counter)  # the deliveries whose look-up failed, by cause
    cannot_be_checked: str | None = None
    mismatches: list[ReportedMismatch] = field(default_factory=list)

    def count(self, kind: Mismatch) -> int:
        return sum(each.kind is kind for each in self.mismatches)


@dataclass
class Reconciliation:
    miscounts: list[Miscount]
    destinations: dict[str, Comparison]

    @property
    def is_clean(self) -> bool:
        """Whether no problem was found.

        A dead delivery is a problem, and so is a failed look-up, which may hide one.
        """
        return not self.miscounts and not any(
            each.mismatches or each.unchecked or each.states[State.DEAD] for each in self.destinations.values()
        )

    def missing(self) -> list[ReportedMismatch]:
        every = (each for comparison in self.destinations.values() for each in comparison.mismatches)
        return [each for each in every if each.kind is Mismatch.MISSING]


@requires(Role.OPERATOR)
async def reconcile(context: Context, destinations: Sequence[str], since: datetime | None) -> Reconciliation:
    """Compare the ledger with what the destinations hold.

    This changes nothing, but its look-ups use the integrations' quotas.
    """
    config, ledger = context.config, context.ledger
    for name in destinations:
        require_name("destination", name, config.destinations)
    report = Reconciliation(
        await ReconciliationQueries(ledger).miscounts(),
        {name: Comparison() for name in destinations or config.destinations},
    )

    async def compare_all(owners: Owners, integration: str) -> None:
        for name in report.destinations.keys() & config.destinations_of(integration):
            await _Comparer(config, ledger, owners, name, report.destinations[name]).run(since)

    async with owners_for_command(config, ledger) as owners:
        await asyncio.gather(*(compare_all(owners, name) for name in config.integrations))
    return report


@operation(Role.OPERATOR, audit=Audit("repaired"))
async def repair(context: Context, keys: Sequence[str]) -> int:
    """Deliver again what `reconcile` found missing, unless it has been erased since. Returns how many."""
    return len(await on_deliveries(context).apply(keys, lambda ledger, chunk: Controls(ledger).repair(chunk)))


class _Comparer:
    def __init__(self, config: Config, ledger: Ledger, owners: Owners, destination: str, result: Comparison) -> None:
        self._config = config
        self._ledger = ledger
        self._owners = owners
        self._destination = destination
        self._settings = config.destinations[destination]
        self._result = result
        self._reported: set[tuple[bytes | str, str]] = set()
        self._gave_up_because: str | None = None

    async def run(self, since: datetime | None) -> None:
        settings, result = self._settings, self._result
        if not settings.can_verify:
            result.cannot_be_checked = settings.why_unverifiable
        size = min(
            _CALLS_PER_REQUEST * self._config.integrations[settings.integration].deliveries_per_call, _LARGEST_REQUEST
        )
        async for page in ReconciliationQueries(self._ledger).deliveries(self._destination, since):
            result.states.update(each.state for each in page)
            delivered = [each for each in page if each.state == State.DELIVERED and settings.can_verify]
            for chunk in in_steps(delivered, size):
                await self._compare({each.key: each for each in chunk})

    async def _compare(self, deliveries: dict[str, Accepted]) -> None:
        result, request = self._result, {"destination": self._destination, "keys": list(deliveries)}
        if self._gave_up_because:
            result.unchecked[self._gave_up_because] += len(deliveries)
            return
        try:
            answer = await self._owners.ask(self._settings.integration, request)
        except Unavailable:
            raise
        except ForebayError as error:
            answer = {"findings": [], "unchecked": dict.fromkeys(deliveries, str(error))}
        result.unchecked.update(answer["unchecked"].values())
        result.checked += len(deliveries) - len(answer["unchecked"])
        if len(answer["unchecked"]) == len(deliveries) >= _CALLS_PER_REQUEST:
            [(self._gave_up_because, _)] = result.unchecked.most_common(1)  # further look-ups would only waste quota
        for key, kind, detail in answer["findings"]:
            # Each missing delivery needs its own repair. Other mismatches are reported once for each person.
            delivery = deliveries[key]
            fault = (key if kind == Mismatch.MISSING else delivery.person or key), detail
            if fault not in self._reported:
                self._reported.add(fault)
                result.mismatches.append(ReportedMismatch(Mismatch(kind), delivery.submission_id, key, detail))

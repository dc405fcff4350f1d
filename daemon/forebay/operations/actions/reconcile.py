"""Comparing the ledger's counters with its rows, and its deliveries with what each destination holds."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from forebay.config.settings import Config
from forebay.connectors.base import Mismatch
from forebay.dispatch.owner_requests import Json, Owners, owners_for_command
from forebay.ledger import Ledger
from forebay.ledger.db.paging import in_steps
from forebay.ledger.queue.controls import Controls
from forebay.ledger.reports.reconciliation import Accepted, Miscount, Mismatches, ReconciliationQueries
from forebay.model.errors import ForebayError, Unavailable
from forebay.model.states import State
from forebay.operations.context import Audit, Context, Role, on_deliveries, requires
from forebay.operations.declaration import operation
from forebay.operations.names import require_name

_CALLS_PER_REQUEST = 200
_LARGEST_REQUEST = 2000
UNCHECKED = "unchecked"  # the kind of a stored mismatch whose look-up failed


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

    async def compare(name: str) -> None:
        comparer = _Comparer(config, ledger, owners, name, report.destinations[name])
        async for chunk in comparer.chunks(ReconciliationQueries(ledger).deliveries(name, since)):
            comparer.add(chunk, await comparer.look_up(chunk))

    async with owners_for_command(config, ledger) as owners:
        await _for_each(config, report.destinations, compare)
    return report


async def reconcile_span(
    config: Config, ledger: Ledger, owners: Owners, destinations: Sequence[str], start: datetime, end: datetime
) -> None:
    """A schedule's run: look up what was delivered in the span, and each earlier mismatch, and store what is wrong."""
    stored = Mismatches(ledger)
    await stored.forget_lapsed()

    async def compare(name: str) -> None:
        # A search may not show a new record until `settle` has passed, so the span is moved back by that time.
        settle = timedelta(seconds=config.destinations[name].settle)
        pages = ReconciliationQueries(ledger).deliveries(name, ended=(start - settle, end - settle))
        comparer = _Comparer(config, ledger, owners, name, Comparison())
        async for chunk in comparer.chunks(pages):
            answer = await comparer.look_up(chunk)
            found = [(each.key, each.kind.value, each.detail) for each in comparer.add(chunk, answer)]
            found += [(key, UNCHECKED, cause) for key, cause in answer["unchecked"].items()]
            await stored.replace(list(chunk), found)

    names = destinations or [name for name, each in config.destinations.items() if each.can_verify]
    await _for_each(config, names, compare)


async def _for_each(config: Config, destinations: Collection[str], compare: Callable[[str], Awaitable[None]]) -> None:
    """Compare the destinations of different integrations at the same time, and those that share a quota in turn."""

    async def in_turn(integration: str) -> None:
        for name in config.destinations_of(integration).keys() & destinations:
            await compare(name)

    tasks = [asyncio.create_task(in_turn(name)) for name in config.integrations]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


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

    async def chunks(self, pages: AsyncIterator[list[Accepted]]) -> AsyncIterator[dict[str, Accepted]]:
        """Count the deliveries, and yield those to look up, by delivery key, in chunks of one request each."""
        settings, result = self._settings, self._result
        if not settings.can_verify:
            result.cannot_be_checked = settings.why_unverifiable
        size = min(
            _CALLS_PER_REQUEST * self._config.integrations[settings.integration].deliveries_per_call, _LARGEST_REQUEST
        )
        async for page in pages:
            result.states.update(each.state for each in page)
            delivered = [each for each in page if each.state == State.DELIVERED and settings.can_verify]
            for chunk in in_steps(delivered, size):
                yield {each.key: each for each in chunk}

    async def look_up(self, deliveries: dict[str, Accepted]) -> Json:
        """Ask the integration's owner. The answer has `findings`, and `unchecked` with the cause of each failure."""
        cause, request = self._gave_up_because, {"destination": self._destination, "keys": list(deliveries)}
        try:
            if not cause:
                return await self._owners.ask(self._settings.integration, request)
        except Unavailable:
            raise
        except ForebayError as error:
            cause = str(error)
        return {"findings": [], "unchecked": dict.fromkeys(deliveries, cause)}

    def add(self, deliveries: dict[str, Accepted], answer: Json) -> list[ReportedMismatch]:
        """Add an answer of `look_up` to the result, and return the mismatches that it added."""
        result, known = self._result, len(self._result.mismatches)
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
        return result.mismatches[known:]

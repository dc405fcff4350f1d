"""Reports on leads: how many came, how many reached each destination, and how quickly."""

import math
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any, Literal

from asyncpg import Record
from pydantic import Field

from forebay.config.schedules import Digest
from forebay.config.section import suggest
from forebay.intake.entries import sharing_the_loop
from forebay.ledger.reports.leads import LeadQueries, seconds_in
from forebay.ledger.submissions.payloads import open_submission
from forebay.ledger.submissions.selection import Selection
from forebay.model.answers import answer, as_text
from forebay.model.errors import LedgerFault
from forebay.model.spelling import field_in
from forebay.model.states import State
from forebay.operations.actions.export import CONTENT_TYPES, csv_line, csv_start, escape_formula
from forebay.operations.actions.inbox import forms_without_leads
from forebay.operations.arguments import Text, Time
from forebay.operations.context import Audit, Context, Role, requires
from forebay.operations.declaration import Cli, Download, Table, operation
from forebay.operations.names import require_forms

USUAL_GROUPING = ("day", "form")
MOST_GROUPS = 5000
_LONGEST_VALUE = 200
_DIGEST_GROUPS = 50

# These stand in for a field's value.
_NO_VALUE, _UNREADABLE, _OTHERS = "(none)", "(erased)", "(all others)"

_STATES = ("delivered", "waiting", "suppressed", "dead", "cancelled")
_PERCENTILES = {"p50_s": 0.5, "p95_s": 0.95}

GroupName = tuple[str, ...]  # a value for each of the things by which the report is grouped
Watcher = Callable[[int, int], None]  # is told how many submissions have been read, and how many there are


@dataclass
class Deliveries:
    """What became of some leads at one destination."""

    states: Counter[str] = field(default_factory=Counter)
    times: Counter[int] = field(default_factory=Counter)  # a histogram of the times to delivery; see `seconds_in`

    def __iadd__(self, other: "Deliveries") -> "Deliveries":
        self.states += other.states
        self.times += other.times
        return self

    def percentile(self, share: float) -> float | None:
        """The time, in seconds, within which `share` of the delivered leads arrived."""
        remaining = math.ceil(share * self.times.total())
        for bucket in sorted(self.times):
            if (remaining := remaining - self.times[bucket]) <= 0:
                return float(f"{seconds_in(bucket):.3g}")
        return None

    def figures(self) -> dict[str, Any]:
        counts = {state: self.states[state] for state in _STATES}
        return counts | {name: self.percentile(share) for name, share in _PERCENTILES.items()}


@dataclass
class Group:
    leads: int = 0
    quarantined: int = 0  # these are not counted in `leads`
    destinations: defaultdict[str, Deliveries] = field(default_factory=lambda: defaultdict(Deliveries))

    def __iadd__(self, other: "Group") -> "Group":
        self.leads += other.leads
        self.quarantined += other.quarantined
        for name, deliveries in other.destinations.items():
            self.destinations[name] += deliveries
        return self

    def figures(self) -> dict[str, Any]:
        destinations = {name: each.figures() for name, each in sorted(self.destinations.items())}
        return {"leads": self.leads, "quarantined": self.quarantined, "destinations": destinations}


class Report(Download):
    content_type = CONTENT_TYPES["csv"]

    def __init__(self, by: Sequence[str], groups: dict[GroupName, Group], notes: list[str]) -> None:
        self.by = list(by)
        self.notes = notes
        self.total = Group()
        for group in groups.values():
            self.total += group
        self.destinations = sorted(self.total.destinations)

        def position(name: GroupName) -> tuple[object, ...]:
            """Days are in order. Within a day, or without days, the largest group is first."""
            return set(name) == {_OTHERS}, name[by.index("day")] if "day" in by else "", -groups[name].leads, name

        self.groups = {name: groups[name] for name in sorted(groups, key=position)}

    def as_json(self) -> dict[str, Any]:
        groups = [{"group": list(name)} | group.figures() for name, group in self.groups.items()]
        return {"by": self.by, **self.total.figures(), "groups": groups, "notes": self.notes}

    def as_digest(self) -> dict[str, Any]:
        """The report, small enough for a submission: the largest groups, each with only its number of leads."""
        leads = Counter({name: group.leads for name, group in self.groups.items() if set(name) != {_OTHERS}})
        largest = dict(leads.most_common(_DIGEST_GROUPS))
        groups = [{"group": list(name), "leads": largest[name]} for name in self.groups if largest.get(name)]
        if others := self.total.leads - sum(largest.values()):
            groups.append({"group": [_OTHERS], "leads": others})
        return {**self.total.figures(), "groups": groups, "notes": self.notes}

    def by_group(self) -> Table:
        """The leads of each group, and how many of them were delivered to each destination."""
        headings = [*self.by, "leads", "quarantined", *self.destinations]
        rows = [
            [*name, group.leads, group.quarantined, *(each["delivered"] for each in self._at_destinations(group))]
            for name, group in self.groups.items()
        ]
        return Table(headings, rows)

    def by_destination(self) -> Table:
        rows = [
            [name, *(_readable(value) if figure in _PERCENTILES else value for figure, value in figures.items())]
            for name, figures in zip(self.destinations, self._at_destinations(self.total), strict=True)
        ]
        return Table(["destination", *_STATES, "p50", "p95"], rows)

    async def body(self) -> AsyncIterator[bytes]:
        """The CSV has one row for each group, so that a spreadsheet can sum any column of counts."""
        columns = [f"{name} {figure}" for name in self.destinations for figure in (*_STATES, *_PERCENTILES)]
        yield csv_start(map(escape_formula, [*self.by, "leads", "quarantined", *columns]))
        async for name, group in sharing_the_loop(self.groups.items()):
            figures = [value for each in self._at_destinations(group) for value in each.values()]
            yield csv_line([*map(escape_formula, name), *map(as_text, [group.leads, group.quarantined, *figures])])

    def _at_destinations(self, group: Group) -> Iterator[dict[str, Any]]:
        return (group.destinations.get(name, Deliveries()).figures() for name in self.destinations)


def _readable(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    units = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
    unit, size = next((each for each in units if seconds >= each[1]), ("ms", 0.001))
    return f"{float(f'{seconds / size:.2g}'):g} {unit}"


Grouping = Annotated[
    Sequence[Text],
    Field(
        min_length=1,
        max_length=5,
        description='Group by "day", "form" or a field. Repeatable. A field that is named day is "data.day".',
    ),
]


@operation(
    Role.VIEWER,
    route="POST /report",
    operation_id="reportOnLeads",
    audit=Audit("reported", "by {fields}"),
    scoped=True,
)
async def report(
    context: Context,
    by: Grouping = USUAL_GROUPING,
    forms: Annotated[
        Sequence[Text] | None, Field(min_length=1, description="Only this form's leads."), Cli("--form")
    ] = None,
    since: Annotated[Time | None, Field(description='Only leads received since then, such as "7d".')] = None,
    until: Annotated[Time | None, Field(description="Only leads received before this time.")] = None,
    kind: Annotated[Literal["json", "csv"], Field(alias="format")] = "json",
    *,
    watcher: Watcher | None = None,
) -> Any:
    """Count the leads that were received and delivered, and show how long delivery took."""
    selection = context.actor.scope(Selection(forms=forms, since=since, until=until))
    await require_forms(context.config, context.ledger, forms)
    counting = _Counting(context, list(dict.fromkeys(by)))
    if counting.fields:
        context.require(Role.READER)
        await context.record(fields=", ".join(counting.fields))
    result = await counting.run(selection, watcher)
    return result if kind == "csv" else result.as_json()


@requires(Role.READER)
async def digest(context: Context, settings: Digest, start: datetime, end: datetime) -> dict[str, Any]:
    """The data that a schedule submits for its `report`."""
    result: Report = await report(context, settings.by, settings.forms or None, start, end, "csv")
    since, until = (each.astimezone(context.config.server.time_zone).isoformat("T", "seconds") for each in (start, end))
    return {"since": since, "until": until, **result.as_digest()}


class _Counting:
    """One run of a report. Submissions are put into groups here, and the database counts each group's deliveries."""

    def __init__(self, context: Context, by: Sequence[str]) -> None:
        self._context = context
        self._by = by
        self._time_zone = context.config.server.time_zone
        self.fields = [each.removeprefix("data.") for each in by if each not in USUAL_GROUPING]
        self._numbers: dict[GroupName, int] = {}
        self._groups: list[Group] = []
        self._unseen = set(self.fields)  # the fields that no lead has had so far
        self._latest_data: dict[str, Any] = {}

    async def run(self, selection: Selection, watcher: Watcher | None) -> Report:
        queries = LeadQueries(self._context.ledger, selection)
        without = [] if selection.forms else await forms_without_leads(self._context.config, self._context.ledger)
        read, total = 0, await queries.rows_to_read() if watcher else 0
        async for rows in queries.pages(without, with_payload=bool(self.fields)):
            numbers = {row["submission_id"]: self._add(row) async for row in sharing_the_loop(rows) if row["matches"]}
            for each in await queries.outcomes(list(numbers), list(numbers.values())) if numbers else ():
                deliveries = self._groups[each.group_number].destinations[each.destination]
                is_open = each.state in (State.PENDING, State.SENDING)
                deliveries.states["waiting" if is_open else each.state] += each.deliveries
                if each.bucket is not None:
                    deliveries.times[each.bucket] += each.deliveries
            read += len(rows)
            if watcher:
                watcher(read, max(read, total))
        return Report(self._by, dict(zip(self._numbers, self._groups, strict=True)), list(self._notes()))

    def _add(self, row: Record) -> int:
        """Count a submission in its group, and return the group's number."""
        data = self._data_of(row) if self.fields else None
        name = tuple([self._value(each, row, data) for each in self._by])
        if name not in self._numbers and len(self._groups) >= MOST_GROUPS:
            name = (_OTHERS,) * len(name)
        if (number := self._numbers.setdefault(name, len(self._groups))) == len(self._groups):
            self._groups.append(Group())
        if row["is_quarantined"]:
            self._groups[number].quarantined += 1
        else:
            self._groups[number].leads += 1
        return number

    def _data_of(self, row: Record) -> dict[str, Any] | None:
        """The submission's fields, or None if they are erased or damaged."""
        try:
            data = open_submission(self._context.ledger, row).data if row["payload"] else None
        except LedgerFault:
            return None
        if data and self._unseen:
            self._unseen -= data.keys()
            self._latest_data = data
        return data

    def _value(self, by: str, row: Record, data: dict[str, Any] | None) -> str:
        if by == "day":
            return str(row["received_at"].astimezone(self._time_zone).date())
        if by == "form":
            return str(self._context.ledger.names.forms.configured(row["form"]))
        if data is None:
            return _UNREADABLE
        text = as_text(answer(field_in(data, by.removeprefix("data."))))
        return " ".join(text[:_LONGEST_VALUE].split()) or _NO_VALUE

    def _notes(self) -> Iterator[str]:
        for name in sorted(self._unseen) if self._latest_data else ():
            yield f'None of these leads has the field "{name}"; {suggest(name, self._latest_data)}'
        if len(self._groups) > MOST_GROUPS:
            yield f"Only the first {MOST_GROUPS:,} groups are listed, and later groups are counted together."

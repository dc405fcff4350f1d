"""Delivering to a directory, which keeps one record for each person.

Every attempt reads the record and writes only what is lacking, so it may be cut off and repeated at any step.
"""

import time
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from forebay.config.crm import CrmDestination, CrmIntegration
from forebay.config.escaping import as_text
from forebay.config.templates import Variables
from forebay.connectors import merging
from forebay.connectors.base import Connector, Finding, Job, Mismatch, Person, Turn
from forebay.connectors.json_api import JsonApi
from forebay.connectors.merging import Record, Values
from forebay.model import Deferred, Done, Interrupted, Outcome, Rejected, Suppressed, Unclear

Settings = TypeVar("Settings", bound=CrmDestination)

_CREATE = "create"
_NO_ADDRESS = "the submission has no e-mail address"


class Moved(Interrupted):
    """The record is not where it was a moment ago. It is looked for once more before this outcome stands."""


class OptOutPage(NamedTuple):
    found: list[tuple[str, datetime | None]]  # addresses, each with the earliest that it can have been
    next: str | None


@dataclass(slots=True)
class Visit(Generic[Settings]):
    """One attempt, for one person."""

    job: Job
    settings: Settings
    person: Person
    turn: Turn


class Crm(Connector, Generic[Settings]):
    # Whether the vendor itself refuses a second record for an address, so that a create is safe to repeat.
    keeps_addresses_unique: ClassVar[bool]

    def __init__(self, config: CrmIntegration, destinations: Mapping[str, Settings], api: JsonApi) -> None:
        self.destinations = destinations
        self.api = api
        self._timeout_s = config.timeout

    @abstractmethod
    async def find(self, visit: Visit[Settings], *, every: bool = False) -> list[Record]:
        """The person's records, the one to write to first. Without `every`, that one is enough."""

    @abstractmethod
    async def create(self, visit: Visit[Settings], values: Values) -> Record: ...

    @abstractmethod
    async def update(self, visit: Visit[Settings], record: Record, values: Values) -> None: ...

    @abstractmethod
    async def opt_out(self, visit: Visit[Settings], record: Record) -> None: ...

    @abstractmethod
    async def opt_outs(self, destination: str, since: datetime | None, page: str | None, turn: Turn) -> OptOutPage:
        """Who has opted out there. Earlier ones may be included."""

    async def follow_up(self, visit: Visit[Settings], record: Record, *, is_new: bool) -> None:
        """The last step, once the record holds the fields."""

    async def shows_opt_out(self, visit: Visit[Settings], record: Record) -> bool:
        return record.opted_out

    async def inspect_follow_up(self, visit: Visit[Settings], records: list[Record]) -> list[Finding]:
        return []

    async def send(self, job: Job, turn: Turn) -> Outcome:
        visit = self._visit(job, turn)
        deliver = self._pass_on_opt_out if job.is_opt_out else self._deliver
        try:
            return await deliver(visit)
        except Moved:
            return await deliver(visit)

    async def inspect(self, job: Job, turn: Turn) -> list[Finding]:
        visit = self._visit(job, turn)
        if not (records := await self.find(visit, every=True)):
            return [Finding(Mismatch.MISSING, "no record")]
        person, record, found = visit.person, records[0], await self.inspect_follow_up(visit, records)
        if len(records) > 1:
            found.append(Finding(Mismatch.DUPLICATED, f"{len(records)} records"))
        for name, digest in person.memo.first_conversion.items():
            is_held = name in visit.settings.first_conversion and name not in record.lacks
            if is_held and merging.digest(record.values.get(name, "")) != digest:
                found.append(Finding(Mismatch.FIRST_CONVERSION, f"{name} has changed"))
        if person.opted_out and not await self.shows_opt_out(visit, record):
            found.append(Finding(Mismatch.CONSENT, "opted out here, but not there"))
        elif record.opted_out and not person.opted_out and not person.opted_back_in:
            found.append(Finding(Mismatch.CONSENT, "opted out there, but not here"))
        return found

    async def handshake(self) -> str | None:
        return await self.api.handshake()

    def preview(self, job: Job) -> dict[str, Any]:
        if not job.submission.email:
            raise Interrupted(Rejected(_NO_ADDRESS))
        if job.is_opt_out:
            return {"opt_out": job.submission.email}
        settings, values = self.destinations[job.destination], job.variables()
        return {
            "email": job.submission.email,
            "fields": settings.field_map.render(values),
            "first_conversion": settings.first_conversion_map.render(values),
        }

    async def aclose(self) -> None:
        await self.api.close()

    @asynccontextmanager
    async def once(self, visit: Visit[Settings], step: str) -> AsyncIterator[None]:
        """Around a write that must not happen twice, and of which no trace has been found.

        The doubt is stored first, so that it survives a crash. The caller stores the success.
        """
        person, settle_s = visit.person, visit.settings.settle
        doubts = person.memo.doubts
        if (left_s := doubts.get(step, 0) - time.time()) > 0:
            # Each look waits as long again as the doubt has lasted.
            raise Interrupted(Deferred("an earlier write is unclear", wait_s=min(left_s, max(1, settle_s - left_s))))
        doubts[step] = time.time() + self._timeout_s + settle_s
        await person.keep()
        try:
            yield
        except Interrupted as stopped:
            if isinstance(stopped.outcome, Unclear):
                doubts[step] = time.time() + settle_s
            else:
                del doubts[step]
            await person.keep()
            raise
        del doubts[step]

    def _visit(self, job: Job, turn: Turn) -> Visit[Settings]:
        if job.person is None:
            raise Interrupted(Rejected(_NO_ADDRESS))
        return Visit(job, self.destinations[job.destination], job.person, turn)

    async def _deliver(self, visit: Visit[Settings]) -> Outcome:
        person = visit.person
        fields = visit.settings.field_map.render(visit.job.variables())
        first_conversion = await self._first_conversion(visit)
        if records := await self.find(visit):
            record = records[0]
            await person.saw(opted_out=record.opted_out)
            if visit.settings.purpose == "marketing" and (record.opted_out or person.opted_out):
                return Suppressed("opted_out")
            await self._merge_into(visit, record, fields, first_conversion)
        else:
            record = await self._add(visit, fields | first_conversion)
        self._remember(visit, record)
        await person.keep()
        if person.opted_out and not record.opted_out:
            await self._show_opt_out(visit, [record])
        await self.follow_up(visit, record, is_new=not records)
        return Done(remote_id=record.id)

    async def _first_conversion(self, visit: Visit[Settings]) -> Values:
        if not visit.settings.first_conversion:
            return {}
        memo, first = visit.person.memo, await visit.person.first_submission()
        if memo.first_seen and memo.first_seen < merging.position(first):
            return {}  # the real first one is past retention
        memo.first_seen = merging.position(first)
        return visit.settings.first_conversion_map.render(Variables(first, visit.job.key))

    async def _add(self, visit: Visit[Settings], values: Values) -> Record:
        memo = visit.person.memo
        # Stored before the write, so that not even a crash lets an older submission overwrite this one.
        memo.applied, memo.first_conversion = merging.position(visit.job.submission), {}
        if self.keeps_addresses_unique:
            await visit.person.keep()
            record = await self.create(visit, values)
        else:
            async with self.once(visit, _CREATE):
                record = await self.create(visit, values)
        record.values = values
        memo.written_at, memo.unedited = time.time(), {}
        merging.note_unedited(memo, values)
        return record

    async def _merge_into(self, visit: Visit[Settings], record: Record, fields: Values, first: Values) -> None:
        person, memo, submission = visit.person, visit.person.memo, visit.job.submission
        newer = merging.may_hold_newer(submission, record, memo, is_replay=person.is_replay, is_retry=person.is_retry)
        overwritable = (fields.keys() - newer).union(visit.settings.recovery_fields)
        wanted = merging.changes(record.values, fields, first, overwritable)
        values = {name: value for name, value in wanted.items() if name not in record.lacks}
        applied, memo.applied = memo.applied, max(memo.applied or "", merging.position(submission))
        # Stored before the write, so that a retry can tell what a write that broke off has left from an edit.
        merging.note_unedited(memo, {name: value for name, value in record.values.items() if name not in newer})
        if values:
            await person.keep()
            try:
                await self.update(visit, record, values)
            except Interrupted as stopped:
                if isinstance(stopped.outcome, Rejected):
                    memo.applied = applied
                    await person.keep()
                raise
        record.values |= values
        memo.first_conversion = {name: each for name, each in memo.first_conversion.items() if name not in values}
        memo.written_at = time.time()
        merging.note_unedited(memo, dict((fields | first).items() & record.values.items()))

    def _remember(self, visit: Visit[Settings], record: Record) -> None:
        memo = visit.person.memo
        memo.remote_id = record.id
        memo.doubts.pop(_CREATE, None)
        for name in visit.settings.first_conversion.keys() & record.values.keys():
            memo.first_conversion.setdefault(name, merging.digest(record.values[name]))

    async def _pass_on_opt_out(self, visit: Visit[Settings]) -> Outcome:
        if not visit.person.opted_out:
            return Suppressed("opted_in")
        if records := await self.find(visit, every=True):
            await self._show_opt_out(visit, records)
            return Done("opt-out")
        if (left_s := visit.person.memo.doubts.get(_CREATE, 0) - time.time()) > 0:
            return Deferred("an earlier write is unclear", wait_s=left_s)
        return Suppressed("no_record")

    async def _show_opt_out(self, visit: Visit[Settings], records: list[Record]) -> None:
        for record in records:
            if not record.opted_out:
                await self.opt_out(visit, record)
        await visit.person.saw(opted_out=True)


def values_of(pairs: Iterable[tuple[str, object]]) -> Values:
    return {name: text for name, value in pairs if (text := as_text(value).strip())}


def moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None

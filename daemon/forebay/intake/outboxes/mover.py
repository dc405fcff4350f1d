"""Moves the rows that an application commits to its outbox into the ledger.

A row is stored under an idempotency key, and deleted only then. So a crash between the two doubles nothing, nor
do two instances that take the same row. No lock is held meanwhile, which a frozen instance would never give up.
"""

import asyncio
import time
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import structlog

from forebay.config.renames import present_name
from forebay.config.section import suggest
from forebay.config.settings import Config
from forebay.intake.batches import item_entry
from forebay.intake.entries import own_key, sharing_the_loop, too_large
from forebay.intake.http.bodies import parse_json
from forebay.intake.http.context import key_conflict
from forebay.intake.http.refusal import Refusal, refuse
from forebay.intake.outboxes.table import Row, Table, TableFault, Version
from forebay.ledger.db.paging import STEP, in_steps
from forebay.ledger.submissions.store import Submissions
from forebay.model.errors import Away
from forebay.model.ids import new_id
from forebay.model.states import Lane
from forebay.model.submissions import Entry, Verdict

log = structlog.get_logger()

_ROWS_AT_ONCE = 200
_RETRY_S = 1


class Mover:
    def __init__(self, name: str, config: Config, submissions: Submissions) -> None:
        self._name = name
        self._config = config
        self._submissions = submissions
        self._table = Table(config.outboxes[name])
        self._fault: str | None = None
        # Bad rows stay in the table. Each is skipped, with its cause kept here, until it is updated or we restart.
        self._set_aside: dict[Version, str] = {}

    def report(self) -> dict[str, Any]:
        first = next(({"id": _shown(row), "cause": cause} for row, cause in self._set_aside.items()), None)
        return {"fault": self._fault, "set_aside": len(self._set_aside), "first": first}

    async def run(self) -> None:
        try:
            while True:
                try:
                    pause_s = await self._move_waiting()
                    self._note(None)
                except TableFault as fault:
                    self._note(str(fault))
                    pause_s = _RETRY_S
                except Away:
                    pause_s = _RETRY_S
                await asyncio.sleep(pause_s)
        finally:
            self._table.close()

    async def _move_waiting(self) -> float:
        """Returns how long to pause."""
        limit, began_at = len(self._set_aside) + STEP, time.monotonic()
        versions = await self._table.versions(limit)
        if len(versions) < limit:
            self._set_aside = {each: self._set_aside[each] for each in versions if each in self._set_aside}
        waiting = [each.id for each in versions if each not in self._set_aside]
        # Looking past very many bad rows must not keep either side busy.
        idle_s = max(self._config.outboxes[self._name].poll, 2 * (time.monotonic() - began_at))
        moved = 0
        for ids in in_steps(waiting, _ROWS_AT_ONCE):
            # PostgreSQL writes JSON with spaces, which the limit does not count.
            rows = await self._table.read(ids, largest=2 * self._config.limits.submission_size)
            if stored := await self._store(rows):
                moved += await self._table.delete(stored)
        return 0 if moved else idle_s

    async def _store(self, rows: Sequence[Row]) -> list[Version]:
        """Returns those that the ledger now has."""
        entries: dict[Version, Entry] = {}
        async for row in sharing_the_loop(rows):
            try:
                entries[row.version] = self._entry(row)
            except Refusal as refusal:
                self._put_aside(row.version, refusal)
        receipts = await self._submissions.store_as({new_id(): each for each in entries.values()}) if entries else []
        for version, receipt in zip(entries, receipts, strict=True):
            if receipt.verdict is Verdict.CONFLICT:
                self._put_aside(version, key_conflict())
        return [version for version in entries if version not in self._set_aside]

    def _entry(self, row: Row) -> Entry:
        forms, limits = self._config.forms, self._config.limits
        if (name := present_name(row.form or "", forms)) not in forms:
            raise refuse(404, "FORM_NOT_FOUND", f"There is no such form; {suggest(name[:64], forms)}")
        if row.data_json is None:
            raise too_large(limits)
        # The time tells a new row from an old one with the same id, as after the table was made again.
        key = own_key("outbox", self._name, row.version.id, row.created_at)
        entry = item_entry(name, forms[name], limits, {"data": parse_json(row.data_json.encode(), limits)}, key)
        entry.lane = Lane(forms[name].lane)
        return entry

    def _put_aside(self, version: Version, refusal: Refusal) -> None:
        self._set_aside[version] = str(refusal)
        log.warning("outbox row set aside", outbox=self._name, row=_shown(version), cause=str(refusal))

    def _note(self, fault: str | None) -> None:
        if fault and fault != self._fault:
            log.warning("outbox away", outbox=self._name, error=fault)
        elif self._fault and not fault:
            log.info("outbox back", outbox=self._name)
        self._fault = fault


def _shown(version: Version) -> str:
    """An id of any other type might be a person's address."""
    return str(version.id) if isinstance(version.id, int | UUID) else "(not shown)"

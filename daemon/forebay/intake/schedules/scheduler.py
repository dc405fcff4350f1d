"""Runs a schedule. One transaction stores a tick's items and marks the tick done, so each tick happens once."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing
from datetime import datetime
from typing import Any

import structlog

from forebay.config.schedules import Timetable
from forebay.config.settings import Config
from forebay.intake.batches import item_entry
from forebay.intake.entries import own_key
from forebay.intake.http.refusal import Refusal
from forebay.intake.schedules.listing import DirectPages, FetchPage, IntegrationPages, Listing, SourceFault
from forebay.ledger import Ledger
from forebay.ledger.cluster.schedules import CLAIM_S, Run, Ticks
from forebay.ledger.submissions.store import Submissions
from forebay.model.batches import SCHEDULE, Intake
from forebay.model.clock import backoff
from forebay.model.errors import Unavailable
from forebay.model.submissions import Ending, Entry
from forebay.tasks import repeat

log = structlog.get_logger()

_LOOK_EVERY_S = 1  # poll this often, because an operator may request a run or the clock may change
_LONGEST_BACKOFF_S = 600

# Runs a schedule's `report` or `reconcile` for the span between two times, and returns the items to submit.
Review = Callable[[datetime, datetime], Awaitable[list[dict[str, Any]]]]


class Scheduler:
    def __init__(self, name: str, config: Config, ledger: Ledger, fetch_page: FetchPage, review: Review) -> None:
        self._name = name
        self._schedule = config.schedules[name]
        self._forms = config.forms
        self._limits = config.limits
        self._ledger = ledger
        self._fetch_page = fetch_page
        self._review = review
        self._failures = 0
        self._has_adopted_timetable = False

    async def run(self) -> None:
        while True:
            try:
                if not self._has_adopted_timetable:
                    await self._adopt_timetable()
                wait_s = await self._run_if_due()
            except Unavailable:
                wait_s = _LOOK_EVERY_S
            await asyncio.sleep(min(wait_s, _LOOK_EVERY_S))

    async def _adopt_timetable(self) -> None:
        """After a change of `cron` or `timezone`, skip the new timetable's past ticks, unless a run was already due."""
        ticks, schedule = Ticks(self._ledger), self._schedule
        state = await ticks.look(self._name)
        if (state.cron, state.timezone) != (schedule.cron, schedule.timezone):
            previous = Timetable(cron=state.cron, timezone=state.timezone) if state.cron else None
            is_up_to_date = previous is not None and previous.next_tick(state.done_until) > state.now
            await ticks.set_timetable(self._name, schedule.cron, schedule.timezone, skip_past_ticks=is_up_to_date)
        self._has_adopted_timetable = True

    async def _run_if_due(self) -> float:
        """Run the schedule if it is due, and return the seconds until the next check.

        One run covers all missed ticks.
        """
        ticks, schedule = Ticks(self._ledger), self._schedule
        state = await ticks.look(self._name)
        if (
            not state.requested_at
            and (wait_s := (schedule.next_tick(state.done_until) - state.now).total_seconds()) > 0
        ):
            return wait_s
        if (state.paused and not state.requested_at) or not (run := await ticks.claim(self._name, state.done_until)):
            return _LOOK_EVERY_S
        try:
            now = run.began_at.replace(microsecond=0) if state.requested_at else schedule.latest_tick(run.began_at)
            await self._tick(run, now, state.last_tick or schedule.latest_tick(state.done_until))
            self._failures = 0
        except Unavailable:
            raise
        except Exception as error:
            self._failures += 1
            backoff_s = round(backoff(self._failures, 2, _LONGEST_BACKOFF_S))
            if isinstance(error, SourceFault):
                cause = str(error)
                log.warning("schedule failed", schedule=self._name, cause=cause, retry_in_s=backoff_s)
            else:
                cause = f"internal error: {type(error).__name__}"
                log.exception("schedule crashed", schedule=self._name, retry_in_s=backoff_s)
            await ticks.fail(run, cause, backoff_s)
        return 0

    async def _tick(self, run: Run, now: datetime, last: datetime) -> None:
        renewing = asyncio.create_task(repeat(lambda: Ticks(self._ledger).hold(run), CLAIM_S / 3))
        try:
            entries, intake = await self._gather(now, last)
        finally:
            renewing.cancel()
        batch_id, ending = None, Ending(self._schedule.on_finished, self._schedule.deadline)
        async with Ticks(self._ledger).finishing(run) as transaction:
            if transaction is None:
                return
            if self._schedule.form and (entries or intake.rejected or ending.on_finished):
                batch_id = await Submissions(self._ledger).store_again(
                    transaction,
                    self._schedule.form,
                    entries,
                    ending,
                    settled_before=run.began_at,
                    source=SCHEDULE + self._name,
                    intake=intake,
                )
            await Ticks.record(transaction, run, now, batch_id)
        counts = {"received": intake.received, "skipped": intake.duplicates, "rejected": intake.rejected}
        log.info("schedule ran", schedule=self._name, batch_id=batch_id, **counts)
        if intake.rejected:
            log.warning("scheduled items were rejected", schedule=self._name, first_cause=intake.failures[0]["error"])

    async def _gather(self, now: datetime, last: datetime) -> tuple[list[Entry], Intake]:
        """Read every page before storing any item, because deliveries that delete records would shift the pages."""
        entries, intake, form = list[Entry](), Intake(), self._schedule.form or ""
        async for item in self._items(now, last):
            try:
                entry = item_entry(form, self._forms[form], self._limits, item)
            except Refusal as refusal:
                if self._schedule.report:  # the run's only item
                    raise SourceFault(f"the form refuses the report: {refusal}") from None
                intake.reject(len(entries) + intake.rejected + 1, str(refusal))
            else:
                entry.key, entry.comparable = entry.key and own_key("schedule", self._name, entry.key), b""
                entries.append(entry)
        return entries, intake

    async def _items(self, now: datetime, last: datetime) -> AsyncIterator[dict[str, Any]]:
        tick = self._schedule.tick(now, last)
        for item in (*self._schedule.items_at(tick), *await self._review(last, now)):
            yield item
        if source := self._schedule.source:
            largest = self._limits.batch_size
            pages = (
                IntegrationPages(source.integration, self._fetch_page)
                if source.integration
                else DirectPages(source, largest)
            )
            address, body = tick.url("source.url", source.url), tick.fill("source.body", source.body)
            async with aclosing(Listing(source, pages, largest).items(address, body)) as listed:
                count = 0
                async for item_id, fields in listed:
                    if (count := count + 1) > source.max_items:
                        log.warning("the listing is longer than max_items; the rest is left", schedule=self._name)
                        return
                    yield {"id": item_id, "data": fields}

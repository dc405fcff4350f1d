"""Asking a directory now and then who has opted out there, since a webhook may be missing or lost."""

import asyncio
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import structlog

from forebay.config.destinations import Destination
from forebay.connectors.base import Connector
from forebay.connectors.crm.settings import CrmIntegration
from forebay.dispatch.context import DispatchContext
from forebay.dispatch.reads import Reader
from forebay.ledger.cluster.vault import StoredSecrets
from forebay.model.contacts import OptOut
from forebay.model.outcomes import NotDone

log = structlog.get_logger()

_OVERLAP = timedelta(minutes=10)  # covers a lagging search, and clocks that differ
_PAGE_GAP_S = 0.25  # searches have stricter limits of their own


class Poller:
    def __init__(self, latest: Callable[[], DispatchContext], connector: Connector[Any], reader: Reader) -> None:
        context = latest()
        self._latest = latest  # an opt-out must reach the directories that a reload has added
        self._bookmarks = StoredSecrets(context.ledger)
        self._connector = connector
        self._reader = reader
        self._limiter = limiter = reader.limiter
        destinations = context.config.destinations_of(limiter.lease.integration).values()
        self._directories = {each.directory: each for each in destinations if each.directory}
        self._due_at = limiter.now() + limiter.config.poll_every_s
        # A poll also finds people whom Forebay never dealt with, and unsubscribing those elsewhere cannot be undone.
        self._spreads = isinstance(limiter.config, CrmIntegration) and limiter.config.spread_opt_outs

    async def poll_when_due(self) -> None:
        if self._limiter.now() >= self._due_at:
            self._due_at = self._limiter.now() + self._limiter.config.poll_every_s
            for directory, settings in self._directories.items():
                await self._poll(directory, settings)

    async def _poll(self, directory: str, settings: Destination) -> None:
        """The first poll reads them all."""
        scope = self._latest().ledger.names.stored_scope(directory)
        bookmark, began = f"opt-outs polled\0{scope}", datetime.now(UTC)
        last = await self._bookmarks.get(bookmark)
        since, page = datetime.fromisoformat(last) - _OVERLAP if last else None, None
        while True:
            result = await self._reader.read(partial(self._connector.poll_opt_outs, settings, since, page))
            if isinstance(result, NotDone):
                log.warning("opt-outs not polled", directory=directory, cause=result.cause)
                return
            for email, at in result.found:
                if self._limiter.is_stopping:
                    return
                await self._latest().contacts.consent.opt_out(OptOut(email, directory, at, self._spreads))
            if (page := result.next) is None:
                await self._bookmarks.put(bookmark, began.isoformat())
                return
            await asyncio.sleep(_PAGE_GAP_S)

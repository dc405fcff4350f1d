"""Periodically asks a CRM who has opted out there, because the CRM's webhook may be lost or may not be set up."""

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

_OVERLAP = timedelta(minutes=10)  # each poll looks this much further back, in case of search lag or clock skew
_PAGE_GAP_S = 0.25  # CRMs limit searches more strictly than other calls


class Poller:
    def __init__(self, latest: Callable[[], DispatchContext], connector: Connector[Any], reader: Reader) -> None:
        context = latest()
        self._latest = latest  # gives the current context, so that opt-outs also reach CRMs added by a reload
        self._bookmarks = StoredSecrets(context.ledger)
        self._connector = connector
        self._reader = reader
        self._limiter = limiter = reader.limiter
        destinations = context.config.destinations_of(limiter.lease.integration).values()
        self._crms = {each.crm: each for each in destinations if each.crm}
        self._due_at = limiter.now() + limiter.config.poll_every_s
        # Passing polled opt-outs on to other CRMs needs a setting: a poll also finds people whom Forebay never handled,
        # and unsubscribing them cannot be undone.
        self._spreads = isinstance(limiter.config, CrmIntegration) and limiter.config.spread_opt_outs

    async def poll_when_due(self) -> None:
        if self._limiter.now() >= self._due_at:
            self._due_at = self._limiter.now() + self._limiter.config.poll_every_s
            for crm, settings in self._crms.items():
                await self._poll(crm, settings)

    async def _poll(self, crm: str, settings: Destination) -> None:
        """Read the opt-outs since the previous poll. The first poll reads all opt-outs."""
        scope = self._latest().ledger.names.stored_scope(crm)
        bookmark, began = f"opt-outs polled\0{scope}", datetime.now(UTC)
        last = await self._bookmarks.get(bookmark)
        since, page = datetime.fromisoformat(last) - _OVERLAP if last else None, None
        while True:
            result = await self._reader.read(partial(self._connector.poll_opt_outs, settings, since, page))
            if isinstance(result, NotDone):
                log.warning("opt-outs not polled", crm=crm, cause=result.cause)
                return
            for email, at in result.found:
                if self._limiter.is_stopping:
                    return
                await self._latest().contacts.consent.opt_out(OptOut(email, crm, at, self._spreads))
            if (page := result.next) is None:
                await self._bookmarks.put(bookmark, began.isoformat())
                return
            await asyncio.sleep(_PAGE_GAP_S)

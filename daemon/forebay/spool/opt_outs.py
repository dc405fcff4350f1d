"""Storing an opt-out from the spool, as if it had been stored when it was received."""

from dataclasses import replace

import structlog

from forebay.config.settings import Config
from forebay.contacts.consent import Consent
from forebay.ledger import Ledger
from forebay.ledger.reports.access import write_audit_entry
from forebay.model.contacts import SpooledOptOut
from forebay.model.errors import LedgerFault

log = structlog.get_logger()


async def store_opt_out(config: Config, ledger: Ledger, spooled: SpooledOptOut) -> None:
    """Record the opt-out and forward it to the CRMs. This is safe to repeat."""
    consent, report = Consent(config, ledger), spooled.report
    if spooled.token:
        try:
            report = replace(report, email=consent.unsubscriber(spooled.token))
        except LedgerFault:
            log.warning("a spooled unsubscribe link is not valid, and is dropped")
            return
    if spooled.actor:
        async with ledger.transaction() as transaction:
            if await Consent(config, transaction).record(report):
                await write_audit_entry(transaction, spooled.actor, "opted out", "a person", None)
    await consent.opt_out(report)

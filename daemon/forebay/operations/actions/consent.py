"""Opting someone out, or back in, on their behalf."""

from typing import Any, NamedTuple

from forebay.contacts.consent import Consent
from forebay.model.contacts import OptOut
from forebay.operations.context import Context, Role, requires


class OptedOut(NamedTuple):
    changed: bool
    sent_again: list[str]  # the destinations that an earlier opt-out had not reached


@requires(Role.SUBMITTER)
async def opt_out(context: Context, email: str, source: str) -> OptedOut:
    """`source` names the way in, for the person's consent record."""
    report = OptOut(email, source)
    async with context.transaction() as transaction:
        if changed := await Consent(context.config, transaction.ledger).record(report):
            await transaction.audit("opted out", "a person")
    async with context.transaction() as transaction:
        if sent := await Consent(context.config, transaction.ledger).pass_on(report):
            await transaction.audit("sent an opt-out" if changed else "sent an opt-out again", f"to {', '.join(sent)}")
    return OptedOut(changed, [] if changed else sent)


@requires(Role.ADMIN)
async def opt_in(context: Context, email: str, source: str) -> bool:
    """Whether there was an opt-out to lift."""
    async with context.transaction() as transaction:
        if changed := await Consent(context.config, transaction.ledger).opt_in(email, source):
            await transaction.audit("opted in", "a person")
    return changed


@requires(Role.VIEWER)
async def consent_record(context: Context, email: str) -> dict[str, Any]:
    consent = Consent(context.config, context.ledger)
    return {"opted_out": (await consent.status(email)).opted_out, "history": await consent.history(email)}

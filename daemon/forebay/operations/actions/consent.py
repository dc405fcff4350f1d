"""Opting a person out, or back in, on their behalf. `source` goes into the person's consent record."""

from forebay.contacts.consent import Consent
from forebay.model.contacts import OptOut
from forebay.operations.arguments import Address
from forebay.operations.context import Audit, Context, Role
from forebay.operations.declaration import Result, Table, operation


@operation(Role.SUBMITTER, command="opt-out", audit=Audit("opted out", "a person"))
async def opt_out(context: Context, email: Address, *, source: str = "the command line") -> Result:
    """Stop all marketing to a person, and notify the CRMs and audiences that know them.

    Repeating it sends the opt-out again wherever it has not arrived.
    """
    report = OptOut(email, source)
    async with context.transaction() as transaction:
        if changed := await Consent(context.config, transaction.ledger).record(report):
            await transaction.record()
    async with context.transaction() as transaction:
        if sent := await Consent(context.config, transaction.ledger).pass_on(report):
            await transaction.audit("sent an opt-out" if changed else "sent an opt-out again", f"to {', '.join(sent)}")
    summary, sent_again = "Opted out." if changed else "Already opted out.", [] if changed else sent
    if sent_again:
        summary += f" Sent it again to {', '.join(sent_again)}, where it had not arrived."
    return Result({"opted_out": True, "changed": changed, "sent_again": sent_again}, summary)


@operation(Role.ADMIN, command="opt-in", audit=Audit("opted in", "a person"))
async def opt_in(context: Context, email: Address, *, source: str = "the command line") -> Result:
    """Lift a person's opt-out in Forebay. No CRM or audience is resubscribed."""
    async with context.transaction() as transaction:
        if changed := await Consent(context.config, transaction.ledger).opt_in(email, source):
            await transaction.record()
    summary = "Opted in. CRMs and audiences keep their own opt-outs." if changed else "There was no opt-out to lift."
    return Result({"opted_out": False, "changed": changed}, summary)


# The route is a POST although it only reads, because proxies would log an e-mail address in a URL.
@operation(Role.VIEWER, command="consent", route="POST /people/consent", operation_id="getConsent")
async def consent_record(context: Context, email: Address) -> Result:
    """Show a person's consents, opt-outs and opt-ins."""
    consent = Consent(context.config, context.ledger)
    opted_out, history = (await consent.status(email)).opted_out, await consent.history(email)
    table = Table(["When", "What", "Source", "Form", "Field", "Submission"], [list(each.values()) for each in history])
    summary = "Opted out." if opted_out else "Not opted out."
    return Result({"opted_out": opted_out, "history": history}, summary, table=table if history else None)

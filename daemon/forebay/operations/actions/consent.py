"""Opting a person out, or back in, on their behalf. `source` goes into the person's consent record."""

from typing import Annotated

from pydantic import Field

from forebay.contacts.consent import Consent
from forebay.ledger.people.consent_log import ConsentLog
from forebay.model.contacts import OptOut
from forebay.operations.arguments import Address
from forebay.operations.context import Audit, Context, Role
from forebay.operations.declaration import Result, Table, operation

_COLUMNS = {
    "at": "When",
    "kind": "What",
    "source": "Source",
    "form": "Form",
    "field": "Field",
    "submission_id": "Submission",
}
_PROOF_COLUMNS = {"answer": "Answer", "ip": "IP address", "page": "Page", "text": "Wording"}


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
@operation(
    Role.VIEWER,
    command="consent",
    route="POST /people/consent",
    operation_id="getConsent",
    audit=Audit("revealed", "a person's proof of consent"),
)
async def consent_record(
    context: Context,
    email: Address,
    reveal: Annotated[
        bool, Field(description="Add each consent's proof: wording, answer, page and IP address. This is audited.")
    ] = False,
) -> Result:
    """Show a person's consents, opt-outs and opt-ins."""
    if reveal:
        context.require(Role.READER)
    opted_out = (await Consent(context.config, context.ledger).status(email)).opted_out
    history = await ConsentLog(context.ledger).history(email, with_proof=reveal)
    if reveal:
        await context.record()
    columns = _COLUMNS | (_PROOF_COLUMNS if reveal else {})
    rows = [[(each | (each.get("proof") or {})).get(name) for name in columns] for each in history]
    summary = "Opted out." if opted_out else "Not opted out."
    table = Table(list(columns.values()), rows) if history else None
    return Result({"opted_out": opted_out, "history": history}, summary, table=table)

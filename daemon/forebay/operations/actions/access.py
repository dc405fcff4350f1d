"""Sign-ins, the audit log, and the ledger's encryption keys."""

from collections.abc import Collection
from typing import Annotated

from pydantic import Field

from forebay.ledger import Ledger
from forebay.ledger.db.encryption import retire_others
from forebay.ledger.reports import access
from forebay.ledger.reports.queries import Row
from forebay.operations.arguments import PageSize, Text, Time
from forebay.operations.context import Audit, Context, Role, requires
from forebay.operations.declaration import Listing, Result, operation
from forebay.operations.formatting import count


@requires(Role.VIEWER, scoped=True)
async def sign_in(context: Context, token_hash: bytes, lifetime_s: float, origin: str) -> None:
    """Open a console session, and audit the sign-in. The console has already checked the actor's credentials."""
    async with context.transaction() as transaction:
        await access.open_session(transaction.ledger, token_hash, context.actor.name, lifetime_s)
        await transaction.audit("signed in", f"from {origin}")


async def current_session(ledger: Ledger, token_hashes: Collection[bytes]) -> bytes | None:
    """Return the hash among `token_hashes` that has an open session, if any.

    This function needs no role, because the console calls it to find out who the actor is.
    """
    return await access.find_session(ledger, token_hashes)


@requires(Role.VIEWER, scoped=True)
async def sign_out(context: Context, token_hash: bytes) -> None:
    await access.close_session(context.ledger, token_hash)


@operation(
    Role.VIEWER,
    command="audit",
    route="GET /audit",
    operation_id="listAudit",
    listing=Listing("entries", ("at", "actor", "action", "subject"), "The audit log is empty."),
)
async def audit_log(
    context: Context,
    limit: PageSize = 50,
    actor: Annotated[Text | None, Field(description="Only this actor's entries.")] = None,
    action: Annotated[Text | None, Field(description='Only this action, such as "revealed".')] = None,
    subject: Annotated[Text | None, Field(description="Only entries whose subject contains this text.")] = None,
    before: Annotated[Time | None, Field(description="Only older entries, such as those of the next page.")] = None,
) -> list[Row]:
    """List who changed what, and who saw lead data, newest first."""
    return await access.newest_audit_entries(
        context.ledger, limit, actor or None, action or None, subject or None, before
    )


@requires(Role.VIEWER)
async def audit_choices(context: Context) -> tuple[list[str], list[str]]:
    """The distinct actors and the distinct actions in the audit log."""
    actors = await access.distinct_in_audit_log(context.ledger, "actor")
    return actors, await access.distinct_in_audit_log(context.ledger, "action")


@operation(Role.ADMIN, command="retire-keys", audit=Audit("retired"))
async def retire_keys(context: Context) -> Result:
    """Make every secret_key that this configuration does not list stop working.

    This is the last step of a rotation. Run it once every instance has the new secret_key.
    """
    async with context.transaction() as transaction, transaction.ledger.shared.transaction() as connection:
        if retired := await retire_others(connection, context.config.security.secret_key):
            await transaction.record(what=count(retired, "key", "keys"))
    return Result({"retired": retired}, f"Retired {count(retired, 'key', 'keys')}.")

"""The audit log, and the ledger's encryption keys."""

from typing import Annotated

from pydantic import Field

from forebay.ledger.db.encryption import retire_others
from forebay.ledger.reports import access
from forebay.ledger.reports.queries import Row
from forebay.operations.arguments import PageSize, Text, Time
from forebay.operations.context import Audit, Context, Role, requires
from forebay.operations.declaration import Listing, Result, operation
from forebay.operations.formatting import count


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
    subject: Annotated[
        Text | None, Field(description="Only entries that contain this text, or concern this id.")
    ] = None,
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
    """Disable every secret_key that this configuration no longer lists.

    This is the last step of a rotation. Run it once every instance has the new secret_key.
    """
    async with context.transaction() as transaction, transaction.ledger.shared.transaction() as connection:
        if retired := await retire_others(connection, context.config.security.secret_key):
            await transaction.record(what=count(retired, "key", "keys"))
    return Result({"retired": retired}, f"Retired {count(retired, 'key', 'keys')}.")

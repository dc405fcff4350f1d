"""Sign-ins, the audit log, and the keys that open the ledger."""

from collections.abc import Collection
from datetime import datetime

from forebay.ledger import Ledger
from forebay.ledger.db.encryption import retire_others
from forebay.ledger.reports.access import AuditLog, Sessions
from forebay.ledger.reports.queries import Row
from forebay.operations.context import Context, Role, requires
from forebay.operations.formatting import count


@requires(Role.VIEWER)
async def sign_in(context: Context, token_hash: bytes, lifetime_s: float, origin: str) -> None:
    """The front has already checked the actor's credentials."""
    async with context.transaction() as transaction:
        await Sessions(transaction.ledger).open(token_hash, context.actor.name, lifetime_s)
        await transaction.audit("signed in", f"from {origin}")


async def open_session(ledger: Ledger, token_hashes: Collection[bytes]) -> bytes | None:
    """The one among these that is signed in."""
    return await Sessions(ledger).open_among(token_hashes)


@requires(Role.VIEWER)
async def sign_out(context: Context, token_hash: bytes) -> None:
    await Sessions(context.ledger).close(token_hash)


@requires(Role.VIEWER)
async def audit_log(
    context: Context,
    limit: int,
    *,
    actor: str | None = None,
    action: str | None = None,
    subject: str | None = None,
    before: datetime | None = None,
) -> list[Row]:
    """Newest first. `subject` is any part of one. The next page is `before` the last entry's time."""
    return await AuditLog(context.ledger).newest(limit, actor or None, action or None, subject or None, before)


@requires(Role.VIEWER)
async def audit_choices(context: Context) -> tuple[list[str], list[str]]:
    """The actors, and the actions, that the log has."""
    log = AuditLog(context.ledger)
    return await log.distinct("actor"), await log.distinct("action")


@requires(Role.ADMIN)
async def retire_keys(context: Context) -> int:
    """Make every secret key that the configuration does not list stop working. Returns how many there were."""
    async with context.transaction() as transaction, transaction.ledger.shared.transaction() as connection:
        if retired := await retire_others(connection, context.config.security.secret_key):
            await transaction.audit("retired", count(retired, "key", "keys"))
    return retired

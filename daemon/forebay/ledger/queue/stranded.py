"""Moving a stranded destination's deliveries, once `previous_names` says which destination they belong to.

An ordinary rename moves nothing. This is needed only if the new name was in use before the setting was added, so that
one destination has deliveries under two storage names. Every statement here is safe to repeat.
"""

from forebay.ledger import Ledger
from forebay.ledger.db.paging import STEP, pages
from forebay.ledger.queue import transitions

_HAS_DELIVERIES = """
    select exists (select from total where name = $1 and counter = any (enum_range(null::delivery_state)::text[]))
"""

_PAGE = f"""
    select key::text, destination = $1 from delivery where key > $2 order by delivery.key
    limit {STEP}
"""

# The triggers have counted the move, which must not look like deliveries that were made just now.
_BACKDATE_COUNTS = "update tally_change set at = 'epoch' where at = now() and name in ($1, $2)"

# This comes last, because the counts show that there is something to move. A delivery that arrived during the move
# keeps them in place, so that the move is repeated.
_MOVE_COUNTS = """
    with own as not materialized (
        select where not exists (select from total where name = $1 and counter in ('pending', 'sending') and n > 0)
    ), changes as (
        update tally_change set name = $2 from own
        where name = $1 and counter not in ('received', 'purged.received', 'quarantined')
    ), folded as (
        delete from tally using own where name = $1 and counter not in ('received', 'purged.received', 'quarantined')
        returning counter, n
    )
    insert into tally_change (at, name, counter, n) select 'epoch', $2, counter, n from folded
"""


async def unmerged(ledger: Ledger) -> dict[str, str]:
    """Each storage name that still has deliveries to move, with the storage name that they move to."""
    merged = ledger.names.destinations.merged
    return {old: new for old, new in merged.items() if await ledger.shared.value(_HAS_DELIVERIES, old)}


async def merge(ledger: Ledger, old: str, new: str) -> None:
    async for rows in pages(ledger.shared, _PAGE, old):
        if keys := [key for key, is_stranded in rows if is_stranded]:
            async with ledger.shared.transaction() as transaction:
                await transaction.execute(transitions.MERGE, keys, old, new)
                await transaction.execute(transitions.CANCEL_SUPERSEDED, keys, old, new)
                await transaction.execute(_BACKDATE_COUNTS, old, new)
    await ledger.shared.fetch(_MOVE_COUNTS, old, new)

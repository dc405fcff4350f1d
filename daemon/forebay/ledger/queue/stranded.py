"""Moves deliveries that were left under a destination's old name, once `previous_names` says where they belong.

An ordinary rename moves nothing. A move is needed only if the new name was in use before the setting was added, so that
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

# The triggers have counted the moved deliveries as new. Backdate those counts, so that they do not look like recent
# arrivals.
_BACKDATE_COUNTS = "update tally_change set at = 'epoch' where at = now() and name in ($1, $2)"

# Moves the counters. This statement runs last, because the old name's counters are what shows that there is something
# to move. If a delivery arrived during the move, the counters stay, so that the move is repeated.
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
    """Return old storage name -> new storage name, for each old name that still has deliveries to move."""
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

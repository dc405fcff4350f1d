"""How many deliveries wait, for what, and since when. No query here reads more rows when a backlog grows.

A trigger in migration 032 keeps the counters.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from forebay.ledger import Ledger
from forebay.ledger.queue.transitions import first_pending
from forebay.model.states import Gate, Lane

_FOLDED_AT_ONCE = 20_000
_LARGEST_READ = 20  # counters of each kind
_BUSIEST_LISTED = 5
_DEAD_SAMPLED = 200

_IS_MY_TURN = "(select pg_try_advisory_xact_lock('waiting_total'::regclass::oid::bigint))"
_FOLD = f"""
    with old as (
        delete from waiting_change
        where ctid = any (array(select ctid from waiting_change where at <= now() order by at limit {_FOLDED_AT_ONCE}))
            and {_IS_MY_TURN}
        returning *
    ), added as (
        insert into waiting_total as t select destination, kind, subject, sum(n) from old group by 1, 2, 3
        on conflict (destination, kind, subject) do update set n = t.n + excluded.n
    )
    select count(*) from old
"""
_DELETE_ZEROS = f"delete from waiting_total where (n = 0) is true and {_IS_MY_TURN}"  # so idle partitions take no room

# The number of pending deliveries is read in the same snapshot, because the live lane's depth is derived from it.
_COUNTERS = f"""
    select destination, kind, subject, n::bigint
    from (
        select destination, kind, subject, sum(n) as n,
            row_number() over (partition by destination, kind order by sum(n) desc, subject) as place
        from (
            select largest.*
            from unnest($1::text[]) as q (name),
                unnest(array['time', 'lane', 'gate', 'setting', 'partition']) as k (kind),
                lateral (
                    select * from waiting_total where (n > 0) is true and destination = q.name and kind = k.kind
                    order by n desc limit {_LARGEST_READ}
                ) as largest
            union all
            select destination, kind, subject, n from waiting_change where at <= now() and destination = any ($1)
            union all
            select name, 'pending', '', n from total where counter = 'pending' and name = any ($1)
        ) as parts
        group by 1, 2, 3
    ) as counters
    where n > 0 and place <= {_LARGEST_READ}
    order by place
"""

_OLDEST = f"""
    select q.name, lane::text, gate is not null, date_part('epoch', now() - first_due_at)
    from unnest($1::text[]) as q (name), lateral ({first_pending("q.name", "first_due_at <= now()", 1)}) as oldest
"""

# The conditions must match the indexes of migration 016.
_EXAMPLES = """
    select q.key, coalesce((
        select submission_id::text from delivery
        where (state = 'pending' and gate = 'partition') is true and destination = $1 and partition_key = q.key
        order by lane, delivery.submission_id limit 1
    ), (
        select submission_id::text from delivery
        where (partition_key is not null and finished_at is null and gate is null) is true and destination = $1
            and state = any (array['pending', 'sending']::delivery_state[]) and partition_key = q.key
        limit 1
    ))
    from unnest($2::bytea[]) as q (key)
"""

# Counts the deliveries to $1 that wait for a dead delivery. $2 has the earlier destinations, and $3 the number of dead
# deliveries at each. Only a sample of the dead deliveries is read, and the count is scaled up.
_BEHIND_DEAD = f"""
    select coalesce(round(sum(weight)), 0)::bigint, min(earlier)
    from (
        select max(greatest(q.dead / {_DEAD_SAMPLED}.0, 1)) as weight, min(q.earlier) as earlier
        from unnest($2::text[], $3::bigint[]) as q (earlier, dead), lateral (
            select submission_id from delivery where state = 'dead' and destination = q.earlier
            order by finished_at desc limit {_DEAD_SAMPLED}
        ) as sampled
        where (
            select finished_at is null and gate = 'after' from delivery
            where submission_id = sampled.submission_id and destination = $1
        )
        group by sampled.submission_id
    ) as blocked
"""


class Oldest(NamedTuple):
    lane: Lane
    is_at_gate: bool
    age_s: float


class BusyPartition(NamedTuple):
    key: bytes
    waiting: int
    submission_id: str | None  # of one of the partition's deliveries


@dataclass
class Waits:
    """What one destination's pending deliveries wait for. `lanes`, `gates` and `oldest` count only due deliveries."""

    not_due: int = 0
    lanes: dict[Lane, int] = field(default_factory=dict)
    gates: Counter[Gate] = field(default_factory=Counter)
    settings: dict[str, int] = field(default_factory=dict)  # by reason, the commonest first
    partitions: list[BusyPartition] = field(default_factory=list)  # the busiest first
    oldest: list[Oldest] = field(default_factory=list)


async def fold_counters(ledger: Ledger) -> None:
    while folded := await ledger.shared.value(_FOLD):
        await ledger.shared.fetch(_DELETE_ZEROS)
        if folded < _FOLDED_AT_ONCE:
            return


async def waits_at(ledger: Ledger, destinations: Sequence[str]) -> dict[str, Waits]:
    stored = ledger.names.destinations.all_stored(destinations)
    counters: dict[str, dict[str, dict[str, int]]] = {name: {} for name in stored}
    for name, kind, subject, n in await ledger.shared.fetch(_COUNTERS, list(counters)):
        counters[name].setdefault(kind, {})[subject] = n
    waits = {name: await _waits(ledger, name, kinds) for name, kinds in counters.items()}
    for name, lane, is_at_gate, age_s in await ledger.shared.fetch(_OLDEST, list(waits)):
        waits[name].oldest.append(Oldest(Lane(lane), is_at_gate, age_s))
    return {name: waits[stored_name] for name, stored_name in zip(destinations, stored, strict=True)}


async def _waits(ledger: Ledger, stored_name: str, kinds: Mapping[str, dict[str, int]]) -> Waits:
    pending, not_due = (sum(kinds.get(kind, {}).values()) for kind in ("pending", "time"))
    lanes = {lane: kinds.get("lane", {}).get(lane, 0) for lane in Lane}
    lanes[Lane.LIVE] = max(pending - not_due - sum(lanes.values()), 0)
    busiest = {bytes.fromhex(key): n for key, n in list(kinds.get("partition", {}).items())[:_BUSIEST_LISTED]}
    examples = await ledger.shared.fetch(_EXAMPLES, stored_name, list(busiest)) if busiest else []
    return Waits(
        not_due,
        lanes,
        Counter({Gate(gate): n for gate, n in kinds.get("gate", {}).items()}),
        kinds.get("setting", {}),
        [BusyPartition(key, busiest[key], submission_id) for key, submission_id in examples],
    )


async def behind_dead(ledger: Ledger, destination: str, dead: Mapping[str, int]) -> tuple[int, str | None]:
    """Count the destination's deliveries that wait for a dead delivery to a destination in their `after` setting.

    Returns that count, and the name of one earlier destination that has such a dead delivery. `dead` is earlier
    destination -> its number of dead deliveries. If a number exceeds the sample size, the count is an estimate.
    """
    names = ledger.names.destinations
    arguments = names.stored(destination), names.all_stored(dead), list(dead.values())
    [(number, earlier)] = await ledger.shared.fetch(_BEHIND_DEAD, *arguments)
    return number, names.configured(earlier)

"""The life of a delivery: every statement that writes the table `delivery`.

    (new)                        -> pending      create
    pending                      -> pending      TAKE, PUT_BACK, REQUEUE_LOST, move, REGATE, UNBLOCK, TAKE_UP_EDIT,
                                              DOUBT_RESTORED
    pending                      -> sending      CLAIM, kept by RENEW
    sending                      -> pending, delivered, suppressed or dead      RECORD
    pending                      -> dead         EXPIRE
    dead, suppressed             -> pending      REPLAY
    dead, cancelled              -> pending      REVIVE (an opt-out only)
    delivered                    -> pending      REPAIR, RESEND (under a new key)
    dead                         -> delivered    MARK_DELIVERED
    delivered                    -> dead         UNMARK_DELIVERED
    pending, dead                -> cancelled    CANCEL
    pending, dead, suppressed    -> cancelled    cancel_erased
    pending, sending, dead       -> cancelled    CANCEL_SUPERSEDED (MERGE changes no state)
    (any that has ended)         -> (gone)       delete

Each statement checks the state that it starts from, so one that comes late or twice changes nothing. The functions give
fragments, for statements that must change other tables at the same time.

A statement may be planned while the table is small, and still be in use when a spike has filled it. Two idioms keep
such a plan good. `(...) is true` hides a condition from the planner, so that it uses the index that the others name.
`d.key = any (array[x])` is a look-up for each row, whereas `d.key = x` may become a join that reads the whole table.
"""

from forebay.ledger.queue.damaged import NOT_DAMAGED
from forebay.ledger.submissions.selection import IS_LEAD


def _first_gate(destination: str) -> str:
    """The gate for a delivery whose keys are not known. It is null at a destination that has no rule."""
    with_rules = "array(select name from destination_rule where digest is not null)"
    return f"case when {destination} = any ({with_rules}) then 'new'::gate end"


# Asks the relay for a new message. The new generation makes any earlier message stale.
_REQUEUE = "generation = d.generation + 1, published = false, queued_at = now()"
_FIRST_GATE = f"gate = {_first_gate('d.destination')}"
_START_OVER = f"""
    state = 'pending', attempts = 0, reason = null, finished_at = null, first_due_at = now(), due_at = now(),
    {_FIRST_GATE}
"""
_CANCELLED = "state = 'cancelled', reason = null, finished_at = now()"
# The lock makes an erasure either wait for this change, or be seen by it.
_NOT_ERASED = "(select length(payload) > 0 from submission where id = d.submission_id for share)"
_CARRIES_LEAD = f"(select {IS_LEAD} from submission s where s.id = d.submission_id)"


_AT_RUN_TIME = "greatest(now(), (select run_at from submission where id = submission_id))"


def create(rows: str, *, due_at: str = _AT_RUN_TIME, in_spike: str = "false", is_placed: bool = False) -> str:
    """`rows` is a `from` clause with the columns key, submission_id, destination and lane.

    If `is_placed`, it also has gate, order_key, partition_key and rule_digest. These count only if they were worked out
    by the rule that the destination's owner has declared.
    """
    gate, keys = _first_gate("destination"), "null, null"
    if is_placed:
        fits = "(destination, rule_digest) in (select name, digest from destination_rule)"
        gate = f"case when {fits} then gate::gate else {gate} end"
        keys = f"case when {fits} then order_key end, case when {fits} then partition_key end"
    return f"""
        insert into delivery
            (key, submission_id, destination, lane, first_due_at, due_at, in_spike, gate, order_key, partition_key)
        select key, submission_id, destination, lane::lane, {due_at}, {due_at}, {in_spike}, {gate}, {keys}
        from {rows}
    """


def first_pending(destination: str, where: str, limit: int, *, at_gate: str = "false, true", then: str = "") -> str:
    """A query for a destination's oldest pending deliveries: `limit` from each range of the index `delivery_waiting`.

    Each lane has one range for the deliveries that are at a gate, and one for the rest. `at_gate` says which to read.
    `then` continues the clause `order by first_due_at`.
    """
    return f"""
        select first.*
        from unnest(array[{at_gate}]) as g (at_gate), unnest(enum_range(null::lane)) as l (lane), lateral (
            select * from delivery
            where state = 'pending' and destination = {destination} and (gate is null) = (not g.at_gate)
                and lane = l.lane and {where}
            order by first_due_at {then} limit {limit}
        ) as first
    """


# The relay and the sweeper: getting a pending delivery's message into the broker.

# A new live post to a form that has no spike. This must match the index `delivery_urgent`.
_UNPUBLISHED = "state = 'pending' and not published and gate is null"
_URGENT = f"({_UNPUBLISHED} and lane = 'live' and generation = 1 and not in_spike)"

# In the order in which the relay takes them. Urgent posts go first, since it falls behind in a spike.
_PRIORITIES = (
    f"{_URGENT} is true",
    f"{_UNPUBLISHED} and lane = 'live' and {_URGENT} is not true",
    f"{_UNPUBLISHED} and lane = 'retry'",
    f"{_UNPUBLISHED} and lane = 'bulk'",
)

# Each priority is one range of an index, which ends where the rows that are queued for later begin. A range is read
# only if those before it did not fill the limit.
_READY = " union all ".join(
    f"""select * from (
        select key, due_at
        from delivery where {priority} and queued_at <= now() and {NOT_DAMAGED}
        order by queued_at limit $1 for update skip locked
    ) as oldest"""
    for priority in _PRIORITIES
)

# Marks up to $1 deliveries as published.
#
# A message goes through the longest delay queue that fits its wait. The row spends the rest of the wait here.
#
# Rows are marked before they are published. That keeps two relays off one row with no transaction open across the
# network. A relay that dies in between leaves a lost message, which the sweeper repairs anyway. For the same reason
# the mark need not wait for the disk.
TAKE = f"""
    with ready as (
        {_READY} limit $1
    ), planned as (
        select key, delay_s, due_at - delay_s * interval '1 second' as leaves_at
        from ready, lateral (
            select case when due_at <= now() then 0 else (
                select coalesce(max(step), 0) from unnest($2::int[]) as step
                where now() + (step - $3::float8) * interval '1 second' <= due_at
            ) end
        ) as ladder (delay_s)
    )
    update delivery d
    set published = leaves_at <= now(),
        queued_at = case when leaves_at <= now() then now() + delay_s * interval '1 second' else leaves_at end
    from planned
    where d.key = any (array[planned.key]) and (select set_config('synchronous_commit', 'off', true)) is not null
    returning d.key::text, d.generation, d.destination, d.lane::text, delay_s,
        date_part('epoch', d.queued_at), d.published
"""

# Publishing failed.
PUT_BACK = """
    update delivery d set published = false, queued_at = now()
    from unnest($1::uuid[], $2::int[]) as t (key, generation)
    where d.key = any (array[t.key]) and d.generation = t.generation
"""

# The broker has lost the messages that reached this queue before $3.
REQUEUE_LOST = f"""
    with lost as (
        update delivery d set {_REQUEUE}
        where key = any (array(
            select key from delivery
            where state = 'pending' and published and destination = $1 and lane = $2
                and queued_at < to_timestamp($3) and {NOT_DAMAGED}
            order by queued_at limit 20000
            for update skip locked
        ))
        returning 1
    )
    select count(*) from lost
"""

# The scheduler: moving a delivery from one gate to the next.


def move(first_parameter: int) -> str:
    """The parameters are arrays for the columns below. A delivery that has changed since it was read is left alone."""
    types = ("uuid", "int", "bool", "float8", "float8", "text", "bytea", "bytea")
    arrays = ", ".join(f"${number}::{each}[]" for number, each in enumerate(types, first_parameter))
    falls_due = "case when m.delay_s > 0 then now() + m.delay_s * interval '1 second' end"
    return f"""
        update delivery d
        set gate = m.gate::gate,
            order_key = case when d.gate = 'new' then m.order_key else d.order_key end,
            partition_key = case when d.gate = 'new' then m.partition_key else d.partition_key end,
            first_due_at = greatest(d.first_due_at, {falls_due}), due_at = greatest(d.due_at, {falls_due}),
            generation = d.generation + (not m.is_sending)::int, published = d.published and m.is_sending,
            queued_at = now() + m.publish_in_s * interval '1 second'
        from unnest({arrays})
            as m (key, generation, is_sending, delay_s, publish_in_s, gate, order_key, partition_key)
        where d.key = any (array[m.key])
            and (d.generation = m.generation and d.finished_at is null and (d.state = 'sending') = m.is_sending) is true
    """


# Sends a delivery back to the first gate, unless it is being sent: then the scheduler only gives it its keys.
_REGATE = f"""
    {_FIRST_GATE}, generation = d.generation + (d.state = 'pending')::int,
    published = d.published and d.state <> 'pending', queued_at = now()
"""

# The rule of the destination $1 has changed.
REGATE = f"""
    update delivery d set {_REGATE}, order_key = null, partition_key = null
    where key = any (array(
        select key from delivery where state = 'pending' and destination = $1
        union all
        select key from delivery where state = 'sending' and (destination = $1) is true
    )) and (finished_at is null) is true
"""

# A delivery that waits for a setting. This must match the index `delivery_blocked`.
_IS_BLOCKED = "(state = 'pending' and gate = 'setting') is true"

# Frees the deliveries at the destinations $1 that needed a setting under any configuration other than $2.
UNBLOCK = f"""
    update delivery d set {_REGATE}
    where key = any (array(
        select key from unnest($1::text[]) as q (name), lateral (
            select key from delivery where {_IS_BLOCKED} and destination = q.name and config_digest < $2
            union all
            select key from delivery where {_IS_BLOCKED} and destination = q.name and config_digest > $2
        ) as blocked
        where {NOT_DAMAGED}
        limit 5000
    )) and (state = 'pending') is true
    returning key
"""

# It has waited longer than `max_age`. One that may have been sent is left, since it must be checked first.
_IS_OVERDUE = f"doubt_since is null and first_due_at < now() - q.max_age_s * interval '1 second' and {NOT_DAMAGED}"
EXPIRE = f"""
    update delivery d set state = 'dead', reason = 'expired', finished_at = now(), claim = null, {_REQUEUE}
    where key = any (array(
        select overdue.key
        from unnest($1::text[], $2::float8[]) as q (destination, max_age_s), lateral (
            {first_pending("q.destination", _IS_OVERDUE, 5000, then="for update skip locked")} limit 5000
        ) as overdue
    ))
    returning key
"""


# The dispatcher: one attempt. Every write carries the claim's token.

# Needs the current message and a lease that still holds. The `case` lets a statement whose reply was lost be repeated,
# and stops a late copy of it from claiming the delivery again after its outcome was recorded. The last condition
# refuses all claims after a restore, until DOUBT_RESTORED has run; $8 is the position that the caller has seen.
CLAIM = """
    update delivery d
    set state = 'sending', claim = c.token, claimed_until = now() + c.visibility_s * interval '1 second'
    from unnest($1::text::uuid[], $2::text::int[], $3::text::text[], $4::text::bigint[], $5::text::text[],
                $6::text::bigint[], $7::text::float8[])
        as c (key, generation, destination, token, integration, epoch, visibility_s)
    where d.key = any (array[c.key]) and (d.generation = c.generation and d.destination = c.destination) is true
        and case d.state
            when 'pending' then d.claim is distinct from c.token and d.gate is null
            when 'sending' then d.claim = c.token
        end
        and ((c.integration, c.epoch) in (select integration, epoch from lease where expires_at > now())) is true
        and (select position >= $8 and xmin = written_by from ledger_history)
    returning d.*
"""

RENEW = """
    update delivery d set claimed_until = now() + $3 * interval '1 second'
    from unnest($1::uuid[], $2::bigint[]) as c (key, token)
    where d.key = any (array[c.key]) and d.claim = c.token and d.claimed_until is not null
"""

# The real outcome may come after the claim has expired and an outcome was presumed. It then replaces the presumed one,
# unless someone else has claimed the delivery since. After a cancel, only "delivered" is still recorded. An erasure
# cancels too, so from then on nothing that the API said is kept.
_MAY_KEEP_REPLY = f"case when d.state = 'cancelled' then {_NOT_ERASED} else true end"
RECORD = f"""
    with r as (
        select * from unnest(
            $1::text::uuid[], $2::text::bigint[], $3::text::text[], $4::text::text[], $5::text::int[],
            $6::text::float8[], $7::text::bool[], $8::text::bool[], $9::text::text[], $10::text::int[],
            $11::text::int[], $12::text[], $13::float8[], $14::bytea[], $15::text[], $16::jsonb[], $17::jsonb[],
            $18::bytea[], $19::bytea[], $20::text[], $21::text[]
        ) as r (key, token, state, lane, attempts, wait_s, keeps_message, presumed, outcome, duration_ms, status,
                reason, doubt_s, remote_id, cause, left_out, kept, exchange, result, gate, config_digest)
    ), recorded as (
        update delivery d
        set state = r.state::delivery_state, lane = r.lane::lane, attempts = r.attempts, reason = r.reason,
            remote_id = case when {_MAY_KEEP_REPLY} then r.remote_id end,
            result = case when {_MAY_KEEP_REPLY} then r.result end,
            claimed_until = null, left_out = r.left_out,
            kept = case when r.kept is not null then array(select jsonb_object_keys(r.kept)) end,
            due_at = now() + r.wait_s * interval '1 second',
            doubt_since = now() - r.doubt_s * interval '1 second',
            finished_at = case when r.state <> 'pending' then now() end,
            generation = d.generation + (not (r.keeps_message and d.state = 'sending'))::int,
            published = d.published and r.keeps_message and d.state = 'sending',
            queued_at = case when r.keeps_message and d.state = 'sending' then d.queued_at else now() end,
            gate = case
                when r.state <> 'pending' then null
                when d.gate = 'new' or d.finished_at is not null then {_first_gate("d.destination")}
                when r.gate is not null then r.gate::gate
                when d.state = 'pending' then d.gate
                when d.partition_key is not null and not r.keeps_message then 'due'
            end,
            waiting_for = case when r.gate = 'setting' then r.cause end, config_digest = r.config_digest
        from r
        where d.key = any (array[r.key]) and d.claim = r.token
            and case d.state
                when 'sending' then true
                when 'delivered' then false
                when 'cancelled' then r.state = 'delivered'
                else not r.presumed
            end
        returning d.claim
    )
    insert into attempt (key, claim, outcome, duration_ms, status, cause, exchange)
    select key, token, outcome, duration_ms, status, cause,
        case when exchange is not null and token in (select claim from recorded) then exchange end
    from r where outcome is not null
    on conflict do nothing
"""


# Operators. Each statement takes keys as $1, adds to the deliveries' timelines, and returns the keys that it changed.


def _by_hand(outcome: str, assignments: str, where: str, detail: str = "null::int, null") -> str:
    """There is no claim, so the timeline's row takes the negated generation, which is as unique.

    `detail` is that row's status and cause. It sees the tables as they were before the change.
    """
    return f"""
        with changed as (
            update delivery d set {assignments}, {_REQUEUE} where {where} returning d.key, d.generation
        )
        insert into attempt (key, claim, outcome, status, cause)
        select key, -generation, '{outcome}', {detail} from changed returning key::text
    """


def _of_keys(outcome: str, assignments: str, allowed: str, detail: str = "null::int, null") -> str:
    return _by_hand(outcome, assignments, f"d.key = any ($1::uuid[]) and ({allowed}) is true", detail)


# $2 has the generations that were selected, so a delivery that has died again since is not sent twice.
# $3 allows unclear ones, and $4 keeps them in doubt, so that they are looked for before they are sent.
REPLAY = _of_keys(
    "replayed",
    f"{_START_OVER}, lane = 'bulk', doubt_since = case when $4 then d.doubt_since end",
    """(d.key, d.generation) in (select * from unnest($1, $2::int[]))
       and d.state in ('dead', 'suppressed') and ($3 or d.reason is distinct from 'unclear')""",
)

# The person has opted out again. Sending an opt-out twice does no harm, so an unclear one needs no check.
REVIVE = _of_keys(
    "replayed",
    f"{_START_OVER}, lane = 'live', doubt_since = null",
    f"d.state in ('dead', 'cancelled') and not {_CARRIES_LEAD} and {_NOT_ERASED}",
)

# Reconciliation did not find it at the destination.
REPAIR = _of_keys("repaired", f"{_START_OVER}, lane = 'bulk', claim = null", f"d.state = 'delivered' and {_NOT_ERASED}")

MARK_DELIVERED = _of_keys(
    "resolved",
    "state = 'delivered', reason = null, finished_at = now(), doubt_since = null",
    "d.state = 'dead' or (d.state = 'pending' and d.doubt_since is not null)",
    "null::int, (select reason from delivery where key = changed.key)",  # so that this can be undone
)

_MARK = "from attempt where key = d.key and claim = -d.generation and outcome = 'resolved'"
_MARKED_REASON = f"(select coalesce(cause, 'unclear') {_MARK})"
# Only a person's word says that it arrived: no call has reported so since.
IS_MARKED_BY_HAND = f"""
    d.state = 'delivered' and {_NOT_ERASED}
    and (select at {_MARK}) > all (select at from attempt where key = d.key and outcome = 'done')
    and (select true {_MARK})
"""
_LAST_CALL = "from attempt where key = changed.key and claim > 0 order by at desc limit 1"

# Dead deliveries are listed by the status and cause in their timeline's last row, so those are repeated.
UNMARK_DELIVERED = _of_keys(
    "unresolved",
    f"""state = 'dead', reason = {_MARKED_REASON}, finished_at = now(),
        doubt_since = case when {_MARKED_REASON} = 'unclear' then now() end""",
    IS_MARKED_BY_HAND,
    f"(select status {_LAST_CALL}), (select cause {_LAST_CALL})",
)

# $2 has the generations that were selected, and $3 the new keys. The timeline moves to the new key, and the old one
# still finds the submission. What was sealed for the old key goes, and so do its finished steps, which must run anew.
RESEND = f"""
    with changed as (
        update delivery d
        set key = q.new_key, {_START_OVER}, {_REQUEUE}, lane = 'bulk', claim = null, doubt_since = null,
            remote_id = null, result = null, left_out = null, kept = null
        from unnest($1::uuid[], $2::int[], $3::uuid[]) as q (old_key, generation, new_key)
        where d.key = any (array[q.old_key])
            and (d.generation = q.generation and d.state = 'delivered' and {_CARRIES_LEAD} and {_NOT_ERASED}) is true
        returning q.old_key, d.key, d.generation, d.submission_id
    ), moved as (
        update attempt a set key = changed.key, exchange = null from changed where a.key = any (array[changed.old_key])
    ), forgotten as (
        delete from step where key = any (array(select old_key from changed))
    ), aliased as (
        insert into submission_alias select old_key, submission_id from changed
    )
    insert into attempt (key, claim, outcome, cause)
    select key, -generation, 'resent', 'its key was ' || old_key from changed returning key::text
"""

# The data of the submission $1 is being replaced. A claim that has already read the old data finds its message stale.
TAKE_UP_EDIT = f"update delivery d set {_REGATE} where submission_id = $1 and (finished_at is null) is true"

# An opt-out is cancelled only if the operator named it by its id, which $2 says.
CANCEL = _of_keys("cancelled", _CANCELLED, f"d.state in ('pending', 'dead') and ($2 or {_CARRIES_LEAD})")

# The database has been restored, and may have forgotten sends up to $1 seconds ago. A delivery that was being sent
# becomes unclear when its claim expires. Sending an opt-out twice does no harm.
DOUBT_RESTORED = _by_hand(
    "unclear",
    "doubt_since = now()",
    f"""d.state = 'pending' and d.first_due_at <= clock_timestamp() - $1 * interval '1 second'
        and {_CARRIES_LEAD} and {NOT_DAMAGED}""",
    "null::int, 'the database was restored'",
)


# Moving stranded deliveries to a renamed destination. $1: delivery keys, $2: old storage name, $3: new storage name.

_HAS_TWIN = "(select true from delivery where submission_id = d.submission_id and destination = $3)"

# A pending delivery needs a new message, because its message is in the other destination's queue.
MERGE = f"""
    update delivery d set destination = $3, generation = d.generation + (d.state = 'pending')::int, published = false,
        queued_at = case when d.state = 'pending' then now() else d.queued_at end, gate = {_first_gate("$3")},
        order_key = null, partition_key = null
    where d.key = any ($1::uuid[]) and (d.destination = $2) is true and {_HAS_TWIN} is null
"""

# The submission was backfilled to the present name, and must not go twice.
CANCEL_SUPERSEDED = _of_keys(
    "cancelled", _CANCELLED, f"d.destination = $2 and d.state in ('pending', 'sending', 'dead') and {_HAS_TWIN}"
)


# Erasure and retention. `submissions` is a query for the ids of the submissions concerned.


def cancel_erased(submissions: str) -> str:
    return _by_hand(
        "erased",
        _CANCELLED,
        f"submission_id = any (array({submissions})) and (state in ('pending', 'dead', 'suppressed')) is true",
    )


def forget_what_came_back(submissions: str) -> list[str]:
    """Everything besides the payload that may tell of the person. Each is a statement of its own."""
    theirs = f"submission_id = any (array({submissions}))"
    return [
        f"update delivery set remote_id = null, result = null, order_key = null, partition_key = null where {theirs}",
        f"delete from step where key = any (array(select key from delivery where {theirs}))",
        f"update attempt set exchange = null where key = any (array(select key from delivery where {theirs}))",
    ]


def delete(submissions: str) -> str:
    return f"delete from delivery where submission_id = any (array({submissions})) returning key, destination, state"


# It changes nothing, and fails or waits wherever a real write would.
CREATE_NONE = "insert into delivery select * from delivery where false"

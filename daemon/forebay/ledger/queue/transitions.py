"""Every statement that writes the SQL table `delivery`, and the state change that each statement makes.

    (new)                        -> pending      create
    pending                      -> pending      TAKE, PUT_BACK, REQUEUE_LOST, move, REGATE, UNBLOCK, TAKE_UP_EDIT,
                                              DOUBT_RESTORED
    pending                      -> sending      CLAIM, kept by RENEW
    sending                      -> pending, delivered, suppressed or dead      RECORD
    pending                      -> dead         EXPIRE
    dead, suppressed             -> pending      REPLAY
    dead, cancelled              -> pending      REVIVE (an opt-out only)
    delivered                    -> pending      REPAIR, RESEND (under a new key)
    pending                      -> dead, suppressed or delivered      WITHDRAW (undoes REPLAY or RESEND)
    dead                         -> delivered    MARK_DELIVERED
    delivered                    -> dead         UNMARK_DELIVERED
    pending, dead                -> cancelled    CANCEL, STOP_SPAM
    sending                      -> cancelled    STOP_CLAIMED_SPAM
    cancelled, suppressed        -> pending      RESUME_RELEASED
    pending, sending             -> cancelled    CANCEL_TASK (if sending, through RECORD)
    pending, dead, suppressed    -> cancelled    cancel_erased
    pending, sending, dead       -> cancelled    CANCEL_SUPERSEDED (MERGE changes no state)
    (any that has ended)         -> (gone)       delete

Each statement checks the row's current state, so a statement that runs late or twice changes nothing. The functions
return SQL fragments, for statements that must change other tables at the same time.

PostgreSQL may plan a statement while the table is small, and still use that plan after a spike has filled the table.
Two idioms keep such a plan fast. `(...) is true` hides a condition from the planner, so that the planner picks the
index that matches the other conditions. `d.key = any (array[x])` forces an index look-up for each row, whereas
`d.key = x` may become a join that reads the whole table.
"""

from forebay.ledger.queue.damaged import NOT_DAMAGED
from forebay.ledger.submissions.selection import IS_LEAD


def _first_gate(destination: str) -> str:
    """Return SQL for the gate (the reason to wait) at which a delivery starts.

    That is `new` if the destination has scheduling settings, so that the scheduler computes the delivery's order key
    and partition key. Otherwise it is null, and the delivery does not wait.
    """
    with_rules = "array(select name from destination_rule where digest is not null)"
    return f"case when {destination} = any ({with_rules}) then 'new'::gate end"


# Marks the row as needing a new broker message, which the relay then publishes. Raising `generation` makes any earlier
# message stale.
_REQUEUE = "generation = d.generation + 1, published = false, queued_at = now()"
_FIRST_GATE = f"gate = {_first_gate('d.destination')}"
_AT_RUN_TIME = "greatest(now(), (select run_at from submission where id = submission_id))"
_START_OVER = f"""
    state = 'pending', attempts = 0, reason = null, finished_at = null, {_FIRST_GATE},
    first_due_at = {_AT_RUN_TIME}, due_at = {_AT_RUN_TIME}
"""
_CANCELLED = "state = 'cancelled', reason = null, finished_at = now()"
# Whether the delivery's submission has not been erased. The row lock makes a concurrent erasure either wait for this
# statement, or be seen by it.
_NOT_ERASED = "(select length(payload) > 0 from submission where id = d.submission_id for share)"
_CARRIES_LEAD = f"(select {IS_LEAD} from submission s where s.id = d.submission_id)"


def create(rows: str, *, due_at: str = _AT_RUN_TIME, in_spike: str = "false", is_placed: bool = False) -> str:
    """Return SQL that inserts a pending delivery for each row of `rows`.

    `rows` is a `from` clause with the columns key, submission_id, destination and lane. If `is_placed`, it also has
    gate, order_key, partition_key and rule_digest. These four are used only if `rule_digest` matches the scheduling
    settings that the destination's owner has stored.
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


# Statements that get a pending delivery's message into the broker. The relay publishes messages, and the sweeper
# replaces lost messages.

# `_URGENT` matches a new live post to a form that has no traffic spike. It must match the index `delivery_urgent`.
_UNPUBLISHED = "state = 'pending' and not published and gate is null"
_URGENT = f"({_UNPUBLISHED} and lane = 'live' and generation = 1 and not in_spike)"

# Conditions for unpublished deliveries, in the order in which the relay takes them. Urgent posts go first, because the
# relay falls behind in a spike.
_PRIORITIES = (
    f"{_URGENT} is true",
    f"{_UNPUBLISHED} and lane = 'live' and {_URGENT} is not true",
    f"{_UNPUBLISHED} and lane = 'retry'",
    f"{_UNPUBLISHED} and lane = 'bulk'",
)

# Selects the unpublished deliveries that are ready, by priority. Each priority is one range of an index, which ends
# where the rows that are queued for later begin. A range is read only if the earlier ranges did not fill the limit.
_READY = " union all ".join(
    f"""select * from (
        select key, due_at
        from delivery where {priority} and queued_at <= now() and {NOT_DAMAGED}
        order by queued_at limit $1 for update skip locked
    ) as oldest"""
    for priority in _PRIORITIES
)

# Marks up to $1 deliveries as published, and returns them for the relay to publish.
#
# A delivery that is not due yet goes through the longest of the broker's delay queues ($2) that fits its wait. It
# spends the rest of the wait in this table, before it is published.
#
# Rows are marked before they are published. That stops two relays from taking the same row, without holding a
# transaction open during network calls. If a relay dies in between, the message is lost, and the sweeper replaces it
# like any other lost message. For the same reason, the commit need not wait for the disk.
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

# Undoes `TAKE` after publishing has failed, so that the relay takes the deliveries again.
PUT_BACK = """
    update delivery d set published = false, queued_at = now()
    from unnest($1::uuid[], $2::int[]) as t (key, generation)
    where d.key = any (array[t.key]) and d.generation = t.generation
"""

# Requeues the pending deliveries of the destination $1 and lane $2 that were queued before the time $3, because the
# broker has lost their messages.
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

# Statements for the scheduler, which moves a waiting delivery from one gate (reason to wait) to the next.


def move(first_parameter: int) -> str:
    """Return SQL that moves deliveries to new gates. A delivery that has changed since it was read is left alone.

    The statement takes eight arrays, numbered from `first_parameter`: one for each column of `m` below.
    """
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


# Sends a delivery back to the first gate. A delivery that is being sent keeps its message, and the scheduler only
# recomputes its order key and partition key.
_REGATE = f"""
    {_FIRST_GATE}, generation = d.generation + (d.state = 'pending')::int,
    published = d.published and d.state <> 'pending', queued_at = now()
"""

# Sends every unfinished delivery of the destination $1 back to the first gate, after its scheduling settings have
# changed.
REGATE = f"""
    update delivery d set {_REGATE}, order_key = null, partition_key = null
    where key = any (array(
        select key from delivery where state = 'pending' and destination = $1
        union all
        select key from delivery where state = 'sending' and (destination = $1) is true
    )) and (finished_at is null) is true
"""

# Matches a delivery that waits for an operator to add a setting. This must match the index `delivery_blocked`.
_IS_BLOCKED = "(state = 'pending' and gate = 'setting') is true"

# Retries the deliveries to the destinations $1 that wait for a setting, unless they stopped under the current
# configuration, whose digest is $2.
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

# Marks as dead the pending deliveries that have waited longer than their destination's `max_age`. A delivery that may
# already have been sent is skipped, because it must first be looked up at the destination.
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


# Statements for one attempt at a delivery. Every write includes the claim's token, which identifies the attempt.

# Claims deliveries for sending. A claim needs a broker message of the current generation, and an unexpired lease. The
# `case` lets the statement be repeated if its reply was lost, and stops a late copy of the statement from claiming the
# delivery again after its outcome was recorded. The last condition refuses all claims after the database is restored
# from a backup, until DOUBT_RESTORED has run; $8 is the ledger position that the caller has seen.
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

# `RECORD` stores an attempt's outcome. The real outcome may arrive after the claim has expired and was presumed
# unclear. The real outcome then replaces the presumed outcome, unless the delivery has been claimed again since. For a
# cancelled delivery, only the outcome "delivered" is still recorded. An erasure also cancels deliveries, and after an
# erasure nothing from the API's reply is stored.
_MAY_KEEP_REPLY = f"case when d.state = 'cancelled' then {_NOT_ERASED} else true end"
# A task that `CANCEL_TASK` has asked to stop is cancelled by any outcome except success.
IS_CANCELLING = "d.state = 'sending' and d.reason = 'cancelling'"
_HAS_STOPPED = f"{IS_CANCELLING} and r.state <> 'delivered'"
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
        set state = case when {_HAS_STOPPED} then 'cancelled' else r.state::delivery_state end,
            reason = case when {_HAS_STOPPED} then null else r.reason end, lane = r.lane::lane, attempts = r.attempts,
            remote_id = case when {_MAY_KEEP_REPLY} then r.remote_id end,
            result = case when {_MAY_KEEP_REPLY} then r.result end,
            claimed_until = null, left_out = r.left_out,
            kept = case when r.kept is not null then array(select jsonb_object_keys(r.kept)) end,
            due_at = now() + r.wait_s * interval '1 second',
            doubt_since = now() - r.doubt_s * interval '1 second',
            finished_at = case when r.state <> 'pending' or {_HAS_STOPPED} then now() end,
            generation = d.generation + (not (r.keeps_message and d.state = 'sending'))::int,
            published = d.published and r.keeps_message and d.state = 'sending',
            queued_at = case when r.keeps_message and d.state = 'sending' then d.queued_at else now() end,
            gate = case
                when r.state <> 'pending' or {_HAS_STOPPED} then null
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


# Statements for operators' commands. Each takes delivery keys as $1, adds a row to each delivery's history in the
# `attempt` table, and returns the delivery keys that it changed.


def _by_hand(outcome: str, assignments: str, where: str, detail: str = "null::int, null") -> str:
    """Return SQL that updates the matching deliveries, and logs `outcome` for each in the `attempt` table.

    A manual change has no claim token, so the log row uses the negated generation, which is just as unique. `detail` is
    SQL for that row's status and cause, and sees the tables as they were before the update.
    """
    return f"""
        with changed as (
            update delivery d set {assignments}, {_REQUEUE} where {where} returning d.key, d.generation
        )
        insert into attempt (key, claim, outcome, at, status, cause)
        select key, -generation, '{outcome}', clock_timestamp(), {detail} from changed returning key::text
    """


def _of_keys(outcome: str, assignments: str, allowed: str, detail: str = "null::int, null") -> str:
    return _by_hand(outcome, assignments, f"d.key = any ($1::uuid[]) and ({allowed}) is true", detail)


# Queues dead or suppressed deliveries again. $2 has the generations that the operator selected, so a delivery that has
# died again since then is not sent twice. If $3 is true, deliveries with an unclear outcome are included. If $4 is
# true, they stay marked as unclear, so that they are looked up at the destination before they are sent.
REPLAY = _of_keys(
    "replayed",
    f"{_START_OVER}, lane = 'bulk', doubt_since = case when $4 then d.doubt_since end",
    """(d.key, d.generation) in (select * from unnest($1, $2::int[]))
       and d.state in ('dead', 'suppressed') and ($3 or d.reason is distinct from 'unclear')""",
)

# Queues an opt-out's dead or cancelled delivery again, because the person has opted out again. Sending an opt-out twice
# does no harm, so an unclear earlier attempt needs no check.
REVIVE = _of_keys(
    "replayed",
    f"{_START_OVER}, lane = 'live', doubt_since = null",
    f"d.state in ('dead', 'cancelled') and not {_CARRIES_LEAD} and {_NOT_ERASED}",
)

# Queues a successful delivery again, because `forebay reconcile` did not find it at the destination.
REPAIR = _of_keys("repaired", f"{_START_OVER}, lane = 'bulk', claim = null", f"d.state = 'delivered' and {_NOT_ERASED}")

# $2 is the encrypted id of the record at the destination, if the operator has given it.
MARK_DELIVERED = _of_keys(
    "resolved",
    "state = 'delivered', reason = null, finished_at = now(), doubt_since = null, remote_id = $2",
    "d.state = 'dead' or (d.state = 'pending' and d.doubt_since is not null)",
    "null::int, (select reason from delivery where key = changed.key)",  # logs the reason, for an undo
)

_MARK = "from attempt where key = d.key and claim = -d.generation and outcome = 'resolved'"
_MARKED_REASON = f"(select coalesce(cause, 'unclear') {_MARK})"
# Matches a delivery that an operator marked as delivered, and that no API call has confirmed since.
IS_MARKED_BY_HAND = f"""
    d.state = 'delivered' and {_NOT_ERASED}
    and (select at {_MARK}) > all (select at from attempt where key = d.key and outcome = 'done')
    and (select true {_MARK})
"""
_LAST_CALL = "from attempt where key = changed.key and claim > 0 order by at desc limit 1"

# Undoes `MARK_DELIVERED`. Dead deliveries are listed by the status and cause in their latest `attempt` row, so the new
# row repeats the status and cause of the last API call.
UNMARK_DELIVERED = _of_keys(
    "unresolved",
    f"""state = 'dead', reason = {_MARKED_REASON}, finished_at = now(), remote_id = null,
        doubt_since = case when {_MARKED_REASON} = 'unclear' then now() end""",
    IS_MARKED_BY_HAND,
    f"(select status {_LAST_CALL}), (select cause {_LAST_CALL})",
)

# Queues successful deliveries again under new delivery keys ($3). $2 has the generations that the operator selected.
# The `attempt` rows move to the new delivery key, and the old delivery key becomes an alias of the submission. Data
# that was encrypted for the old delivery key is deleted, and so are a job's finished steps, which must run again.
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

# The columns that `REPLAY` and `RESEND` change and `WITHDRAW` restores. `BEFORE_REQUEUE` gives them as JSON.
_RESTORED = [
    "key",
    "state",
    "reason",
    "attempts",
    "finished_at",
    "doubt_since",
    "remote_id",
    "result",
    "left_out",
    "kept",
]
BEFORE_REQUEUE = "jsonb_build_object({})".format(", ".join(f"'{each}', d.{each}" for each in _RESTORED))
_LAST_OWN_CALL = "from attempt where key = own_key and claim > 0 and state <> 'delivered' order by at desc limit 1"

# Undoes `REPLAY` or `RESEND` for deliveries that are still pending. $2 has the generations that the requeue gave them,
# and $3 their `BEFORE_REQUEUE`. A delivery stays pending if a call since then may have arrived, if a resent job has
# finished a step, or if another command has queued the delivery again. Returns the delivery keys that were given.
WITHDRAW = f"""
    with chosen as (
        select q.key as own_key, {", ".join(f"e.{each}" for each in _RESTORED)}
        from unnest($1::uuid[], $2::int[], $3::text[]) as q (key, generation, earlier),
            jsonb_populate_record(null::delivery, q.earlier::jsonb) as e, lateral (
                select from delivery d
                where d.key = q.key and (d.state = 'pending') is true
                    and (d.doubt_since is null or d.doubt_since = e.doubt_since)
                    and (e.key = q.key or (select true from step where key = q.key limit 1) is null)
                    and (select true from attempt where key = q.key and claim < -q.generation
                             and outcome in ('replayed', 'repaired') limit 1) is null
                for update skip locked
            ) as locked
    ), changed as (
        update delivery d set {", ".join(f"{each} = chosen.{each}" for each in _RESTORED)}, gate = null, {_REQUEUE}
        from chosen where d.key = any (array[chosen.own_key])
        returning chosen.own_key, d.key, d.generation, d.state
    ), moved as (
        update attempt a set key = changed.key, exchange = null
        from changed where a.key = any (array[changed.own_key]) and changed.key <> changed.own_key
    ), aliased as (
        update submission_alias a set id = changed.own_key
        from changed where a.id = any (array[changed.key]) and changed.key <> changed.own_key
    ), logged as (
        insert into attempt (key, claim, outcome, status, cause)
        select key, -generation, 'withdrawn', (select status {_LAST_OWN_CALL}), (select cause {_LAST_OWN_CALL})
        from changed
    )
    select own_key::text from changed
"""

# Restarts the unfinished deliveries of the submission $1, whose data is being edited. This raises a pending delivery's
# generation, so a concurrent claim that has already read the old data fails.
TAKE_UP_EDIT = f"update delivery d set {_REGATE} where submission_id = $1 and (finished_at is null) is true"

# Cancels pending or dead deliveries. The delivery of an opt-out is cancelled only if $2 is true, which means that the
# operator gave its id.
CANCEL = _of_keys("cancelled", _CANCELLED, f"d.state in ('pending', 'dead') and ($2 or {_CARRIES_LEAD})")

# Cancels the open deliveries of the submissions $1, which have been marked as spam. `doubt_since` is kept, so after a
# release, a delivery that may have arrived is still looked up or held.
_STOPPED = "state = 'cancelled', reason = 'spam', finished_at = now(), claimed_until = null"
STOP_SPAM = _by_hand(
    "cancelled", _STOPPED, "submission_id = any ($1::uuid[]) and (state in ('pending', 'dead')) is true"
)

# Cancels the claimed delivery $1, whose token is $2, if its submission is still in quarantine. The row lock makes a
# concurrent release either find the cancelled delivery, or be seen by this statement.
STOP_CLAIMED_SPAM = _by_hand(
    "cancelled",
    _STOPPED,
    """d.key = $1 and d.claim = $2 and (d.state = 'sending') is true
       and (select quarantine is not null from submission where id = d.submission_id for share)""",
)

# Queues the stopped deliveries of the released submissions $1 again. A delivery that was claimed just before its
# predecessor was stopped has been suppressed as `after` instead.
RESUME_RELEASED = _by_hand(
    "replayed",
    f"{_START_OVER}, lane = 'bulk'",
    """submission_id = any ($1::uuid[])
       and ((state::text, reason) in (('cancelled', 'spam'), ('suppressed', 'after'))) is true""",
)

# Cancels a task. A running task is only marked, and stays `sending` until its worker has stopped it. So the task holds
# its place in an order, and its `unique` key, for as long as its code runs.
CANCEL_TASK = _of_keys(
    "cancelled",
    """state = case d.state when 'pending' then 'cancelled' else d.state end,
       reason = case d.state when 'sending' then 'cancelling' end,
       finished_at = case d.state when 'pending' then now() end""",
    f"d.finished_at is null and ({IS_CANCELLING}) is not true",
)

# Marks pending deliveries as unclear after a restore from a backup, since the database may have forgotten sends made up
# to $1 seconds ago. A delivery in the state `sending` becomes unclear when its claim expires. Opt-outs are skipped,
# because sending an opt-out twice does no harm.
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

# Cancels a delivery under the old name if its submission was backfilled to the new name, so that it is not sent twice.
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
    """Return the SQL statements that delete the deliveries' personal data, apart from the submissions' payloads.

    That data is remote ids, results, order and partition keys, jobs' step results, and stored requests and replies.
    """
    theirs = f"submission_id = any (array({submissions}))"
    return [
        f"update delivery set remote_id = null, result = null, order_key = null, partition_key = null where {theirs}",
        f"update bulk_item set earlier = null where {theirs}",
        f"delete from step where key = any (array(select key from delivery where {theirs}))",
        f"update attempt set exchange = null where key = any (array(select key from delivery where {theirs}))",
    ]


def delete(submissions: str) -> str:
    return f"delete from delivery where submission_id = any (array({submissions})) returning key, destination, state"


# An insert of no rows, for testing write access: it fails or waits wherever a real insert would.
CREATE_NONE = "insert into delivery select * from delivery where false"

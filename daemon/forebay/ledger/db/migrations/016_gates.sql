-- A delivery that cannot go yet waits at a gate, and has no broker message. model/states.py describes each gate.
create type gate as enum ('new', 'scheduled', 'after', 'order', 'due', 'partition', 'setting');

alter table delivery
    add gate gate,
    add partition_key bytea,  -- like `order_key`, a keyed hash of the value that the destination's template gives
    add waiting_for text,     -- at the gate 'setting': the reason, which names the setting to add
    add config_digest text;   -- at the gate 'setting': the configuration under which the delivery could not go

drop table ordered_destination;
drop index delivery_ordered, delivery_unpublished, delivery_urgent;

-- Each destination's owner works the order keys out again. Deliveries that were deferred for another one are woken.
update delivery set order_key = null where order_key is not null;
update delivery set due_at = now(), queued_at = now()
where state = 'pending' and claim is not null and attempts = 0 and doubt_since is null
    and due_at between now() and now() + interval '5 minutes';

create index delivery_unpublished on delivery (lane, queued_at)
    where state = 'pending' and not published and gate is null;
create index delivery_urgent on delivery (queued_at)
    where (state = 'pending' and not published and gate is null and lane = 'live' and generation = 1 and not in_spike)
        is true;

-- A delivery to a destination with no rule is in none of these. `is true` keeps the planner from choosing them for
-- statements that are not written for them.
create index delivery_blocked on delivery (destination, config_digest) include (waiting_for)
    where (state = 'pending' and gate = 'setting') is true;
create index delivery_in_line on delivery (destination, order_key, submission_id)
    where (order_key is not null and finished_at is null and gate is distinct from 'scheduled') is true;
create index delivery_has_turn on delivery (destination, order_key)
    where (order_key is not null and finished_at is null and (gate is null or gate > 'order' or state = 'sending'))
        is true;
create index delivery_in_partition on delivery (destination, partition_key, lane, submission_id)
    where (state = 'pending' and gate = 'partition') is true;
create index delivery_released on delivery (destination, state, partition_key)
    where (partition_key is not null and finished_at is null and gate is null) is true;

-- The destinations whose deliveries pass through gates, as their owners have declared them.
create table destination_rule (
    name text primary key,
    digest text,                               -- of the settings; null while the rule is being removed
    after text[] not null,
    is_applied boolean not null default false  -- deliveries from before the rule have been sent back to its first gate
);

-- Tells a destination's owner to look at one delivery, or at one order or partition, at a certain time.
create table wakeup (
    id bigint generated always as identity primary key,
    destination text not null,
    lane lane not null,
    at timestamptz not null,
    gate gate not null,
    subject bytea not null  -- an order key, a partition key, or else a submission's id
) with (
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_cost_delay = 1,
    vacuum_index_cleanup = on
);
create index wakeup_due on wakeup (destination, lane, at, id);
create index wakeup_new on wakeup (destination) where (gate = 'new') is true;

-- Every change that may open a gate adds a wakeup in the same transaction, whichever statement makes the change.
-- A new generation at a gate is such a change, because it makes the move that answers the previous wakeup fail.
do $migration$
declare
    columns constant text := 'destination, submission_id, state, gate, lane, due_at, order_key, partition_key, '
        'claim is not null as was_tried, finished_at is not null as has_ended, '
        'case when gate is not null then generation end as generation';
    definition constant text := $definition$
        create function %s() returns trigger language plpgsql set search_path from current as $body$
        begin
            if not exists (select from destination_rule) then
                return null;
            end if;
            with watched as (
                select array(select name from destination_rule union select unnest(after) from destination_rule) as names
            ), changed as (%s)
            insert into wakeup (destination, lane, at, gate, subject)
            select destination, lane, case when gate in ('scheduled', 'due') then due_at else now() end, gate,
                uuid_send(submission_id)
            from changed where not has_ended and gate in ('new', 'scheduled', 'after', 'due')
            union
            select rule.name, lane, now(), 'after', uuid_send(submission_id)
            from changed join destination_rule as rule on destination = any (rule.after) where has_ended
            union
            select destination, lane, now(), 'order', order_key from changed
            where order_key is not null and (has_ended or gate = 'order' or (state = 'pending' and was_tried))
            union
            select destination, lane, now(), 'partition', partition_key from changed
            where partition_key is not null and (has_ended or gate = 'partition' or was_tried)
            order by 3, 5;
            return null;
        end $body$
    $definition$;
    rows constant text := 'select ' || columns || ' from %s, watched where destination = any (names)';
begin
    execute format(definition, 'wake_for_created', format(rows, 'new_rows'));
    execute format(definition, 'wake_for_changed', format(rows, 'new_rows') || ' except ' || format(rows, 'old_rows'));
end $migration$;

create trigger wake_for_created after insert on delivery
    referencing new table as new_rows for each statement execute function wake_for_created();
create trigger wake_for_changed after update on delivery
    referencing old table as old_rows new table as new_rows for each statement execute function wake_for_changed();

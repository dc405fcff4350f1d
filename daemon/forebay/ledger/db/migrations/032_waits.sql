-- Lets reports say how many deliveries wait, for what and since when, without reading the deliveries.

-- Finds the oldest pending delivery of a lane, and skips the deliveries that are at a gate, in one step each.
drop index delivery_waiting;
create index delivery_waiting on delivery (destination, (gate is null), lane, first_due_at) where state = 'pending';

-- Counts of pending deliveries. `waiting_counters` below lists the kinds, and the subjects of each kind.
create table waiting_total (
    destination text not null,
    kind text not null,
    subject text not null,
    n bigint not null,
    primary key (destination, kind, subject)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_index_cleanup = on);
create index waiting_largest on waiting_total (destination, kind, n) where (n > 0) is true;
create index waiting_zero on waiting_total (destination) where (n = 0) is true;

-- Writers only append changes here, and the daemon folds them into `waiting_total`. A change counts from the time
-- `at`, so a delivery moves to other counters when it falls due, although its row is not written then.
create table waiting_change (
    at timestamptz not null,
    destination text not null,
    kind text not null,
    subject text not null,
    n bigint not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000, vacuum_index_cleanup = on);
create index waiting_change_at on waiting_change (at);

-- What one pending delivery adds to the counters. `falls_due` is null if the delivery is already due.
-- The live lane has no counter, so an ordinary post writes nothing here. Its depth is whatever the others leave.
create function waiting_counters(lane lane, gate gate, reason text, partition_key bytea, falls_due timestamptz)
returns table (at timestamptz, kind text, subject text, n integer) language sql stable as $$
    select coalesce(at, '-infinity'), kind, subject, n from (values
        (null, 'time', case when falls_due is not null then 'not_due' end, 1),
        (falls_due, 'time', case when falls_due is not null then 'not_due' end, -1),
        (falls_due, 'lane', nullif(lane::text, 'live'), 1),
        (falls_due, 'gate', gate::text, 1),
        (null, 'setting', case when gate = 'setting' then reason end, 1),
        (null, 'partition',
            case when gate is null or gate in ('order', 'partition') then encode(partition_key, 'hex') end, 1)
    ) as counters (at, kind, subject, n)
    where subject is not null
$$;

do $migration$
declare
    rows constant text := $rows$
        select destination, lane, gate, waiting_for, partition_key,
            case when first_due_at > statement_timestamp() then first_due_at end as falls_due, %s as sign
        from %s
        where state = 'pending'
            and (lane <> 'live' or gate is not null or partition_key is not null or first_due_at > statement_timestamp())
    $rows$;
    addition constant text := $addition$
        insert into waiting_change
        select c.at, destination, c.kind, c.subject, sum(c.n * deliveries)
        from (
            select destination, lane, gate, waiting_for, partition_key, falls_due, sum(sign) as deliveries
            from (%s) as changed group by 1, 2, 3, 4, 5, 6 having sum(sign) <> 0
        ) as alike, waiting_counters(lane, gate, waiting_for, partition_key, falls_due) as c
        group by 1, 2, 3, 4 having sum(c.n * deliveries) <> 0
    $addition$;
    definition constant text := $definition$
        create function %s() returns trigger language plpgsql set search_path from current as $body$
        begin
            if exists (%s) then
                %s;
            end if;
            return null;
        end $body$
    $definition$;
    created constant text := format(rows, 1, 'new_rows');
    changed constant text := created || ' union all ' || format(rows, -1, 'old_rows');
begin
    execute format(addition, format(rows, 1, 'delivery'));
    execute format(definition, 'count_waiting_created', created, format(addition, created));
    execute format(definition, 'count_waiting_changed', changed, format(addition, changed));
end $migration$;

create trigger count_waiting_created after insert on delivery
    referencing new table as new_rows for each statement execute function count_waiting_created();
create trigger count_waiting_changed after update on delivery
    referencing old table as old_rows new table as new_rows for each statement execute function count_waiting_changed();

-- The time that a change belongs to, if that is not when it was made. Reopening a delivery takes it off the count of
-- the day on which it had ended, and a submission is counted when it was received.
alter table tally_change add dated timestamptz;
update tally_change set dated = 'epoch';  -- these are counted from the rows, below

-- Every time zone's days begin on a quarter of an hour.
create function quarter_of(at timestamptz) returns timestamptz language sql immutable
return date_bin('15 minutes', at, timestamptz '1970-01-01 00:00Z');

create or replace function count_submissions() returns trigger language plpgsql set search_path from current as $$
begin
    insert into tally_change (name, counter, dated, n)
    select form, 'received', quarter_of(received_at), count(*) from new_rows group by 1, 3;
    return null;
end $$;

-- Deleting a quarantined submission changes no day's count of leads.
create or replace function count_quarantined() returns trigger language plpgsql set search_path from current as $$
begin
    insert into tally_change (name, counter, dated, n) values (
        coalesce(new.form, old.form), 'quarantined', coalesce(quarter_of(new.received_at), 'epoch'),
        case when new.quarantine is null then -1 else 1 end
    );
    return null;
end $$;

create or replace function count_deliveries() returns trigger language plpgsql set search_path from current as $$
begin
    if tg_op = 'INSERT' then
        insert into tally_change (name, counter, dated, n)
        select destination, state, quarter_of(nullif(finished_at, now())), count(*) from new_rows group by 1, 2, 3;
    else
        insert into tally_change (name, counter, dated, n)
        select destination, state, quarter_of(nullif(finished_at, now())), sum(n)
        from (select destination, state, finished_at, 1 as n from new_rows
              union all select destination, state, finished_at, -1 from old_rows) as moves
        group by 1, 2, 3 having sum(n) <> 0;
    end if;
    return null;
end $$;

create function count_failure() returns trigger language plpgsql set search_path from current as $$
begin
    insert into tally_change (name, counter, n) select destination, 'failed', 1 from delivery where key = new.key;
    return null;
end $$;

create trigger count_failure after insert on attempt for each row
    when (new.claim > 0 and new.outcome in ('failed', 'unclear', 'forbidden', 'unauthorized', 'rejected'))
    execute function count_failure();

-- Counts over periods of time, for today's figures and the charts. ledger/reports/periods.py lists the measures.
create table tally_period (
    length_s integer not null,
    starts_at timestamptz not null,
    name text not null,
    measure text not null,
    n bigint not null,
    primary key (length_s, starts_at, name, measure)
) with (fillfactor = 70);

insert into tally_period
select 900, quarter_of(at), name, measure, count(*)
from (
    select form, 'leads', received_at from submission where quarantine is null
    union all
    select destination, state::text, finished_at from delivery where state in ('delivered', 'dead')
) as events (name, measure, at)
where at > now() - interval '3 days'
group by 2, 3, 4;

alter table activity drop n;
drop table sample;

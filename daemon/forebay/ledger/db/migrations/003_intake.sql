-- Why a submission is held for a person. It has no deliveries until it is released.
alter table submission add quarantine text;
create index submission_quarantined on submission (received_at) where quarantine is not null;

-- Each form's `quarantined` counter is how many it holds now.
create function count_quarantined() returns trigger language plpgsql set search_path from current as $$
begin
    insert into tally_change (name, counter, n)
    values (coalesce(new.form, old.form), 'quarantined', case when new.quarantine is null then -1 else 1 end);
    return null;
end $$;

create trigger count_held after insert on submission
    for each row when (new.quarantine is not null) execute function count_quarantined();
create trigger count_released after update of quarantine on submission
    for each row when ((old.quarantine is null) <> (new.quarantine is null)) execute function count_quarantined();
create trigger count_discarded after delete on submission
    for each row when (old.quarantine is not null) execute function count_quarantined();

create table upload (
    id uuid primary key,
    submission_id uuid not null,
    position integer not null,
    sealed bytea not null  -- its name, type and content
);
alter table upload alter sealed set storage external;
create index upload_submission on upload (submission_id, position);

-- What browsers have just posted, to recognise a double click. Nothing here is worth a disk write.
create unlogged table click (
    hash bytea primary key,
    submission_id uuid not null,
    at timestamptz not null default now()
);

create table schedule (
    name text primary key,
    done_until timestamptz not null default now(),  -- every tick up to here has been dealt with
    claim bigint,
    claimed_until timestamptz not null default 'epoch'
);

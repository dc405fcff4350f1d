create type delivery_state as enum ('pending', 'sending', 'delivered', 'suppressed', 'dead', 'cancelled');
create type lane as enum ('live', 'retry', 'bulk');  -- in the order that the relay takes them

-- The data keys, once for each secret_key that may open them.
create table wrapped_key (
    fingerprint bytea primary key,
    wrapped bytea not null
);

create table batch (
    id uuid primary key,
    form text not null,
    received_at timestamptz not null default now(),
    key_hash bytea unique,
    data_hash bytea
);

create table submission (
    id uuid primary key,
    form text not null,
    received_at timestamptz not null default now(),
    batch_id uuid,
    person bytea,     -- keyed hash of the e-mail address
    key_hash bytea,   -- keyed hash of the form and the client's idempotency key
    data_hash bytea,  -- tells a repeat of that key from a conflict
    payload bytea not null
);
alter table submission alter payload set storage external;  -- ciphertext does not compress
create unique index submission_key on submission (key_hash) where key_hash is not null;
create index submission_batch on submission (batch_id) where batch_id is not null;

-- Narrow, and apart from the payload, because each row is rewritten at least three times.
-- There are no foreign keys: a submission and its deliveries come and go in one statement.
create table delivery (
    key uuid primary key,
    submission_id uuid not null,
    destination text not null,
    state delivery_state not null default 'pending',
    lane lane not null,
    generation integer not null default 1,  -- raised by each requeue; older messages are stale
    attempts integer not null default 0,
    first_due_at timestamptz not null,      -- age counts from here
    due_at timestamptz not null,
    published boolean not null default false,
    -- Unpublished: when the relay should look at it. Published: when it reaches its work queue.
    queued_at timestamptz not null default now(),
    claim bigint,                           -- the last claim's token; it outlives the claim
    claimed_until timestamptz,
    doubt_since timestamptz,                -- set while a send may or may not have happened
    finished_at timestamptz,
    reason text,
    remote_id bytea,
    unique (submission_id, destination),
    constraint finished_when_final check ((finished_at is null) = (state in ('pending', 'sending'))),
    constraint dead_for_a_reason check (state <> 'dead' or reason is not null)
) with (
    -- Dead row versions slow every scan of the partial indexes, however large the history is.
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 50000,
    autovacuum_vacuum_cost_delay = 1,
    vacuum_index_cleanup = on
);
create index delivery_unpublished on delivery (lane, queued_at) where state = 'pending' and not published;
create index delivery_published on delivery (destination, lane, queued_at) where state = 'pending' and published;
create index delivery_waiting on delivery (destination, first_due_at) where state = 'pending';
create index delivery_claimed on delivery (claimed_until) where state = 'sending';
create index delivery_parked on delivery (destination, state, finished_at) where state in ('dead', 'suppressed');

create table attempt (
    key uuid not null,
    claim bigint not null,
    outcome text not null,
    at timestamptz not null default now(),
    duration_ms integer not null default 0,
    status smallint,
    cause text,
    primary key (key, claim, outcome)
);

-- Totals, so that no report scans history. Writers only append changes, and so never wait for each
-- other; the sweeper folds old changes in. `name` is a destination, or a form for `received`.
create table tally (
    name text not null,
    counter text not null,
    n bigint not null,
    primary key (name, counter)
) with (fillfactor = 50);

create table tally_change (
    at timestamptz not null default now(),
    name text not null,
    counter text not null,
    n bigint not null
);

create view total as
    select name, counter, sum(n)::bigint as n
    from (select name, counter, n from tally union all select name, counter, n from tally_change) as parts
    group by name, counter;

create function count_submissions() returns trigger language plpgsql set search_path from current as $$
begin
    insert into tally_change (name, counter, n) select form, 'received', count(*) from new_rows group by form;
    return null;
end $$;

create function count_deliveries() returns trigger language plpgsql set search_path from current as $$
begin
    if tg_op = 'INSERT' then
        insert into tally_change (name, counter, n)
        select destination, state, count(*) from new_rows group by destination, state;
    else
        insert into tally_change (name, counter, n)
        select destination, state, sum(n)
        from (select destination, state, 1 as n from new_rows
              union all select destination, state, -1 from old_rows) as moves
        group by destination, state having sum(n) <> 0;
    end if;
    return null;
end $$;

create trigger count_new after insert on submission
    referencing new table as new_rows for each statement execute function count_submissions();
create trigger count_new after insert on delivery
    referencing new table as new_rows for each statement execute function count_deliveries();
create trigger count_moved after update on delivery
    referencing old table as old_rows new table as new_rows for each statement execute function count_deliveries();

create table instance (
    id text primary key,
    version text not null,
    digests jsonb not null,  -- of each table of its configuration
    offers jsonb not null,   -- how well it could serve each integration
    broker_ok boolean not null,
    seen_at timestamptz not null default now()
) with (fillfactor = 30);

create table lease (
    integration text primary key,
    holder text,
    epoch bigint not null default 0,
    expires_at timestamptz not null default 'epoch',
    last_call_at timestamptz not null default 'epoch',  -- no holder called, or will call, after this
    cooldown_until timestamptz not null default 'epoch',
    paused boolean not null default false,
    report jsonb not null default '{}'                  -- what the holder is doing, for `status`
) with (fillfactor = 30);

-- Calls reserved against quotas whose windows are too long to pace.
create table quota_block (
    id uuid primary key,
    integration text not null,
    used_by timestamptz not null,
    calls integer not null
);
create index quota_block_window on quota_block (integration, used_by);

-- Encrypted values that an API hands out, such as a rotated refresh token.
create table stored_secret (
    name_hash bytea primary key,
    sealed bytea not null
);

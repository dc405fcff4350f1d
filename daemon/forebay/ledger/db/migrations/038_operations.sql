-- A replay or a resend. ledger/queue/bulk.py describes the columns.
create table bulk_operation (
    id uuid primary key,
    kind text not null,
    destination text not null,
    forms text[],
    actor text not null,
    began_at timestamptz not null,
    ended_at timestamptz,
    state text not null,
    stopped text,
    check_first boolean not null,
    first_batch integer not null,
    at_most integer,
    matched integer not null,
    queued integer not null,
    skipped integer not null,
    withdrawn integer not null,
    ended jsonb not null,
    ended_before jsonb not null,
    not_written integer not null,
    check_at timestamptz not null default now()  -- when an instance should next advance it
);
create index bulk_operation_open on bulk_operation (id) where ended_at is null;

-- The deliveries that an unfinished bulk operation has selected.
create table bulk_item (
    submission_id uuid not null,
    operation_id uuid not null,
    position integer not null,
    status text not null,  -- 'waiting', 'queued' or 'ended'
    key uuid not null,
    generation integer not null,
    earlier text,          -- while queued: the delivery's earlier columns as JSON, which cancelling restores
    primary key (submission_id, operation_id)
);
create index bulk_item_in_order on bulk_item (operation_id, status, position);

-- The submissions that an audit entry concerns, a few thousand in each row. Ids begin with their time, so the range
-- from `low` to `high` rules out most rows without reading their arrays.
create table audit_scope (
    entry_id uuid not null,
    low uuid not null,
    high uuid not null,
    submission_ids uuid[] not null
);
create index audit_scope_entry on audit_scope (entry_id);
create index audit_scope_range on audit_scope (high, low);

-- A keyed hash of the token that opened the session. Sessions from earlier releases have none.
alter table console_session add credential bytea;

-- Where a batch came from, and what became of its items when it was stored. Batches from earlier releases have neither.
alter table batch add source text, add intake jsonb;

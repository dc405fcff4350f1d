-- Work that one instance does for all. Whoever first finds it due takes the turn.
create table chore (
    name text primary key,
    taken_at timestamptz not null
) with (fillfactor = 30);

-- The totals, every few seconds of the last hour, for the console's charts.
create table sample (
    slot timestamptz not null,
    destination text not null,
    at timestamptz not null default now(),
    arrived bigint not null,
    delivered bigint not null,
    backlog bigint not null,
    primary key (slot, destination)
);

-- A row lives from when its condition is first seen until it has cleared.
create table alert (
    name text not null,
    subject text not null,
    summary text not null,
    owner text not null,
    fired_at timestamptz,
    turning_since timestamptz,  -- since when the condition has disagreed with `fired_at`
    primary key (name, subject)
);

-- Alerts and recoveries that a channel has yet to take.
create table notice (
    channel text not null,
    position bigint generated always as identity,
    id uuid not null default gen_random_uuid(),
    at timestamptz not null default now(),
    due_at timestamptz not null default now(),
    content jsonb not null,
    primary key (channel, position)
);

create table console_session (
    token_hash bytea primary key,
    name text not null,
    expires_at timestamptz not null
);

create table audit (
    at timestamptz not null default clock_timestamp(),
    actor text not null,
    action text not null,
    subject text not null  -- names and ids; never an address or a field
);
create index audit_order on audit (at);

-- People whose erasure has begun. A row goes when the last call that concerns them has ended.
create table erasure (
    person bytea primary key,
    asked_at timestamptz not null default now()
);

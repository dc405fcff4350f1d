-- The broker prefixes that this deployment has claimed. '*' stands for the one that it used before claims were made.
create table broker_prefix (name text primary key);
insert into broker_prefix select '*' where exists (select from wrapped_key);

-- What the instance last saw of the broker: `refusals`, and how many messages are `spooled`.
alter table instance add broker jsonb not null default '{}';

-- The keys that posts have been spooled under, sealed with the data keys.
create table spool_key (
    id text primary key,
    sealed bytea not null
);

-- Spooled posts, still sealed: the pieces of a large one until all have come, and any that could not be stored.
create table spool_piece (
    id uuid not null,
    position integer not null,
    pieces integer not null,
    content bytea not null,
    problem text,
    at timestamptz not null default now(),
    primary key (id, position)
);
alter table spool_piece alter content set storage external;

-- Ids that were handed out for spooled posts that then proved to be repeats.
create table submission_alias (
    id uuid primary key,
    submission_id uuid not null
);

-- The table `click` is short-lived, but half of a double click may wait long in the spool.
alter table submission add click_hash bytea;

-- When people were erased lately, so that the same is done to their posts that were in the spool then.
create table past_erasure (
    person bytea primary key,
    asked_at timestamptz not null
);

create function remember_erasure() returns trigger language plpgsql set search_path from current as $$
begin
    insert into past_erasure values (new.person, new.asked_at)
    on conflict (person) do update set asked_at = greatest(past_erasure.asked_at, excluded.asked_at);
    return new;
end $$;

create trigger remember before insert on erasure for each row execute function remember_erasure();

-- The `expiring` alerts that a channel has taken. By default, nothing undelivered is deleted without one.
create table expiry_warning (
    place text not null,  -- a destination, or 'the quarantine'
    raised_at timestamptz not null,
    sent_at timestamptz not null default now(),
    primary key (place, raised_at)
);

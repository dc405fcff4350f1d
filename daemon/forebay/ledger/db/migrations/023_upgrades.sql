-- Earlier releases do not check whether the schema is newer than they are, but they do read `migration` at start-up.
-- This view makes that read fail with a clear message. They are recognised by not setting `forebay.schema_version`.
create function refuse_to_start() returns boolean language plpgsql as $$
begin
    raise insufficient_privilege using message = 'a newer release of Forebay has upgraded this schema; install it here';
end $$;

alter table migration rename to applied_migration;
create view migration as select version from applied_migration where case
    when current_setting('application_name') <> 'forebay' then true
    when current_setting('forebay.schema_version', true) <> '' then true
    else refuse_to_start()
end;

-- Every table calls this when an older instance writes to it; see schema.py. Every release takes this error code to
-- mean that PostgreSQL is unavailable, and spools its posts.
create function refuse_write() returns trigger language plpgsql as $$
begin
    raise object_not_in_prerequisite_state
        using message = 'a newer release of Forebay has upgraded this schema; install it here';
end $$;

-- The format of work messages has changed. The old messages are dropped unread, and the relay publishes new ones.
update delivery set published = false, queued_at = least(queued_at, now()) where state = 'pending' and published;

-- Deliveries whose rows PostgreSQL cannot read or write. Statements that work on many deliveries skip them.
create table damaged_delivery (
    key uuid primary key,
    error text not null,
    tried_at timestamptz not null default now()
);

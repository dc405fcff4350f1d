-- The steps that a delivery has finished. They outlast its attempts and replays.
create table step (
    key uuid not null,
    name_hash bytea not null,
    sealed bytea not null,  -- its name and its result
    primary key (key, name_hash)
);
alter table step alter sealed set storage external;

-- A trigger, so that steps also go when an instance of an earlier release deletes their delivery.
create function delete_steps() returns trigger language plpgsql set search_path from current as $$
begin
    delete from step where key = any (array(select key from old_rows));
    return null;
end $$;

create trigger delete_steps after delete on delivery
    referencing old table as old_rows for each statement execute function delete_steps();

-- The workers that may hold a destination's claims. A new owner waits for each of them.
create table worker (
    destination text not null,
    id text not null,
    epoch bigint not null,  -- of the lease whose holder answers for it
    primary key (destination, id)
);

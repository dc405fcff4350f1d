-- The keyed hash of each address and phone number in a submission's fields, other than its `person`.
create table identity (
    hash bytea not null,
    submission_id uuid not null,
    primary key (submission_id, hash)
);
create index identity_hash on identity (hash);

-- Submissions that were stored before now have no such rows. A background job walks their ids, up to `until`.
create table reindexing (
    after uuid not null,
    until uuid not null
);

-- Nor have those that an instance of the previous release still stores, since it leaves `indexed` unset.
create table unindexed (id uuid primary key);
alter table submission add indexed boolean not null default false;

insert into reindexing
select '00000000-0000-0000-0000-000000000000', coalesce(
    (select id from submission order by id desc limit 1), '00000000-0000-0000-0000-000000000000'
);

create function note_unindexed() returns trigger language plpgsql set search_path from current as $$
begin
    insert into unindexed values (new.id) on conflict do nothing;
    return null;
end $$;

-- A payload that does not begin as a sealed one does has nothing to index.
create trigger note_unindexed after insert on submission
    for each row when (not new.indexed and substr(new.payload, 1, 1) = '\x01') execute function note_unindexed();

-- These are triggers so that they also hold when the previous release erases or deletes.
create function forget_identities() returns trigger language plpgsql set search_path from current as $$
begin
    if tg_op = 'DELETE' then
        delete from identity where submission_id = any (array(select id from old_rows));
    else
        delete from identity where submission_id = new.id;
    end if;
    return null;
end $$;

create trigger forget_deleted after delete on submission
    referencing old table as old_rows for each statement execute function forget_identities();
create trigger forget_erased after update of payload on submission
    for each row when (new.payload = '') execute function forget_identities();

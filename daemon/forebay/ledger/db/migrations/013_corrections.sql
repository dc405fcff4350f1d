-- What a submission held before each edit, sealed as it was.
create table revision (
    submission_id uuid not null,
    replaced_at timestamptz not null default clock_timestamp(),
    actor text not null,
    payload bytea not null,
    primary key (submission_id, replaced_at)
);
alter table revision alter payload set storage external;

-- These are triggers so that they also hold when an earlier release erases or deletes.
create function forget_revisions() returns trigger language plpgsql set search_path from current as $$
begin
    if tg_op = 'DELETE' then
        delete from revision where submission_id = any (array(select id from old_rows));
    else
        delete from revision where submission_id = new.id;
    end if;
    return null;
end $$;

create trigger forget_deleted_revisions after delete on submission
    referencing old table as old_rows for each statement execute function forget_revisions();
create trigger forget_erased_revisions after update of payload on submission
    for each row when (new.payload = '') execute function forget_revisions();

-- For the audit log's filters.
create index audit_by_actor on audit (actor, at);
create index audit_by_action on audit (action, at);

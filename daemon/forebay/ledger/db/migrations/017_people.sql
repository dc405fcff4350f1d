-- The background reindexer. `017_people.py` does its work once.
drop function note_unindexed cascade;
drop table reindexing, unindexed;
alter table submission drop indexed;

-- The statements that erase and delete now do the work of these triggers.
drop function forget_identities, remember_erasure, delete_steps, forget_revisions cascade;

-- An edit has replaced this address or number. Erasure still finds the earlier version by it, but search does not.
alter table identity add is_former boolean not null default false;

-- Further hashes under which state about a person is stored: an address that an edit replaced, or a search for their
-- customer number. For a submission that has no person, `person` is the hash of its id.
create table person_alias (
    person bytea not null,
    alias bytea not null,
    primary key (person, alias)
);
create index person_alias_alias on person_alias (alias);

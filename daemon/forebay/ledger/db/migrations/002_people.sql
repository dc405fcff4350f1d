-- Throughout, `person` is the keyed hash of an e-mail address.
create index submission_person on submission (person, received_at, id) where person is not null;

-- What is remembered of a person in one place, encrypted: their remote id, and writes still in doubt.
create table memo (
    person bytea not null,
    scope text not null,
    stamp bigint not null,  -- changes with each write, so that a former owner's late one is refused
    sealed bytea not null,
    primary key (person, scope)
) with (fillfactor = 70);

-- Holds no address, and outlives erasure.
create table opt_out (
    person bytea primary key,
    lifted_at timestamptz,                 -- by an opt-in
    shown_by text[] not null default '{}', -- the directories that hold it too
    synced boolean not null default false  -- its deliveries to the others have been queued
);

create table consent_log (
    person bytea not null,
    at timestamptz not null default now(),
    kind text not null check (kind in ('consent', 'opt_out', 'opt_in')),
    source text not null,  -- for a consent, the destination that it was given for
    submission_id uuid,
    form text,
    field text,
    unique (person, submission_id, source)
);

-- Reads that a command asks of an integration's owner, which alone may call the API. Encrypted.
create table errand (
    id uuid primary key,
    integration text not null,
    wanted_at timestamptz not null default now(),  -- renewed for as long as the command waits
    request bytea not null,
    answer bytea
);
create index errand_open on errand (integration) where answer is null;

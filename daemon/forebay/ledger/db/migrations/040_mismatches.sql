-- What scheduled runs of `reconcile` found wrong. Each run checks these deliveries again.
create table mismatch (
    key uuid not null,
    kind text not null,
    detail text not null,
    found_at timestamptz not null default now(),
    primary key (key, kind, detail)
);

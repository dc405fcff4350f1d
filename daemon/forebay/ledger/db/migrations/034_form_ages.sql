-- A form with `expect_every` is not silent until it has existed for that long. The forms so far count as old.
alter table storage_name add created_at timestamptz not null default 'epoch';
alter table storage_name alter created_at set default now();

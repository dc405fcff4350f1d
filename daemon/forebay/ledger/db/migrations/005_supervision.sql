-- The instance's background tasks that have crashed lately, by name.
alter table instance add crashes jsonb not null default '{}';

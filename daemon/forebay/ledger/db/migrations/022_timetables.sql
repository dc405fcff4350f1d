-- The cron expression and time zone under which `done_until` was reached, so that a change to either is noticed.
alter table schedule add column cron text, add column timezone text;

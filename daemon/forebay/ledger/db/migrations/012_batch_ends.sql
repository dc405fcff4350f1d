-- A batch with `on_finished` or a `deadline` is watched until it has ended.
alter table batch
    add on_finished text,  -- the form that is sent its counts
    add deadline timestamptz,
    add is_stored boolean not null default false,  -- tells an empty batch from one whose items are on their way
    add waiting_for uuid,  -- an unfinished delivery, which saves looking at all the others
    add finished_at timestamptz;
create index batch_watched on batch (id) where finished_at is null and (on_finished is not null or deadline is not null);

alter table schedule
    add paused boolean not null default false,
    add requested_at timestamptz,  -- when someone asked for a run that has not happened yet
    add last_tick timestamptz,     -- the `now` of its last run
    add last_batch_id uuid,
    add failure text;              -- why its latest try failed

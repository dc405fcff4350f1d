-- For the inbox, which lists by id. Only the first index is written for every post. `is true` keeps the planner from
-- choosing the others for statements that are not written for them.
create index submission_form on submission (form, id);
create index submission_held on submission (id) where (quarantine is not null) is true;
create index delivery_unsent on delivery (destination, state, submission_id)
    where (state in ('dead', 'suppressed', 'cancelled')) is true;

-- When a form last received, or a destination last delivered or had a death; and how many on that day, in UTC.
-- It is written as changes are folded into `tally`.
create table activity (
    name text not null,
    counter text not null,
    last_at timestamptz not null,
    n bigint not null,
    primary key (name, counter)
) with (fillfactor = 50);

insert into activity
select distinct on (name, counter) name, counter, max(at), count(*)
from (
    select form, 'received', received_at from submission
    union all
    select destination, state::text, finished_at from delivery where state in ('delivered', 'dead')
) as events (name, counter, at)
where at < (select coalesce(min(at), now()) from tally_change where at > 'epoch')  -- the rest is still to be folded
group by name, counter, date_trunc('day', at, 'UTC')
order by name, counter, max(at) desc;

-- When its condition was first seen, which is some time before it fires.
alter table alert add began_at timestamptz not null default now();
update alert set began_at = coalesce(fired_at, turning_since, began_at);

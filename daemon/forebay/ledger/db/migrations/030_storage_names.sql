-- Every other table refers to a form, destination or integration by its storage name, which never changes.
create table storage_name (
    kind text not null,                        -- 'forms', 'destinations' or 'integrations'
    stored text not null,
    name text not null,                        -- what the configuration calls it now
    earlier_name text,                         -- its name before that, for as long as `previous_names` lists it
    is_merged boolean not null default false,  -- another row has the same name, and new data goes there
    primary key (kind, stored)
);

-- Until now a rename rewrote the ledger, but idempotency keys stayed hashed with the form's first name.
-- That first name becomes the form's storage name.
-- A form that was renamed several times has a row for each name. Its latest name is the one that has submissions.
insert into storage_name (kind, stored, name)
select distinct on (key_name) 'forms', key_name, form from form_key_name
order by key_name, exists (select from total where name = form and counter = 'received') desc, xmin::text::bigint desc;

update submission s set form = key_name from form_key_name k where s.form = k.form;
update batch b set form = key_name from form_key_name k where b.form = k.form;
update batch b set on_finished = key_name from form_key_name k where b.on_finished = k.form;
update consent_log c set form = key_name from form_key_name k where c.form = k.form;

create temporary table form_counts on commit drop as
    select coalesce(key_name, name) as name, counter, n from total left join form_key_name on form = name
    where counter in ('received', 'purged.received', 'quarantined');
delete from tally where counter in ('received', 'purged.received', 'quarantined');
update tally_change c set name = key_name from form_key_name where name = form and counter = 'received';
delete from tally_change where counter in ('purged.received', 'quarantined');
insert into tally
select name, counter, sum(n)
from (
    select * from form_counts union all select name, counter, -n from tally_change where counter = 'received'
) as parts
group by name, counter;

create temporary table form_activity on commit drop as
    select distinct on (1) coalesce(key_name, name), counter, last_at, n
    from activity left join form_key_name on form = name where counter = 'received' order by 1, last_at desc;
delete from activity where counter = 'received';
insert into activity select * from form_activity;

insert into storage_name (kind, stored, name)
select 'forms', name, name from total where counter = 'received'
union select 'destinations', name, name from total where counter = any (enum_range(null::delivery_state)::text[])
union select 'integrations', integration, integration from lease where epoch > 0 or paused
on conflict do nothing;

drop table form_key_name;

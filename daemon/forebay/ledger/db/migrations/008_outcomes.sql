-- Of a delivered lead, by the destination's field names: why each was cut or not written, and in which of them the
-- destination's own value was kept. Neither holds a value.
alter table delivery add left_out jsonb, add kept text[];
create index delivery_left_out on delivery (destination, finished_at) where left_out is not null;

create function count_left_out() returns trigger language plpgsql set search_path from current as $$
begin
    insert into tally_change (name, counter, n) values (new.destination, 'left_out', 1);
    return null;
end $$;

create trigger count_left_out after update of left_out on delivery
    for each row when (old.left_out is null and new.left_out is not null) execute function count_left_out();

alter table lease
    add cooldown_s float8,                    -- its length, which bounds it if the database's clock goes back
    add resumes bigint not null default 0;    -- how often an operator has resumed it, for its owner to notice

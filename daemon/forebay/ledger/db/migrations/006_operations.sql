-- The post came while its form had a spike, so the relay lets posts to quiet forms go before it.
alter table delivery add in_spike boolean not null default false;

-- The posts that the relay takes first. A spike adds nothing to this index, and so does not pay for it.
create index delivery_urgent on delivery (queued_at)
    where (state = 'pending' and not published and lane = 'live' and generation = 1 and not in_spike) is true;

-- Lets work that is done in steps keep one entry up to date.
alter table audit add id uuid;
create unique index audit_id on audit (id) where id is not null;

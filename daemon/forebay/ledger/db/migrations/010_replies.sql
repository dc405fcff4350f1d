-- Both are sealed, and go when the submission is erased.
alter table attempt add exchange bytea;  -- the request and the reply of an attempt that failed
alter table delivery add result bytea;   -- its link, and its reply's JSON if a later destination reads that

-- The destinations whose deliveries go in order, each with a digest of the setting that says by what.
create table ordered_destination (
    name text primary key,
    digest bytea not null
);

-- A keyed hash of the value by which it is ordered. It is empty until the integration's owner has worked that out,
-- and null where there is no order, so that other deliveries stay out of the index.
alter table delivery add order_key bytea;
create index delivery_ordered on delivery (destination, order_key, submission_id)
    where order_key is not null and finished_at is null;

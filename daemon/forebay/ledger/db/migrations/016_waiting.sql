-- A pending delivery that needs a change of configuration has no broker message, and its `queued_at` is infinity.
alter table delivery
    add waiting_for text,    -- the reason, which names the setting to add
    add config_digest text;  -- identifies the configuration under which the delivery could not go
create index delivery_blocked on delivery (destination, config_digest) include (waiting_for)
    where (state = 'pending' and waiting_for is not null) is true;

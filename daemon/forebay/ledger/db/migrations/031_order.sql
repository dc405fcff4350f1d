-- The time before which the sender wants nothing delivered. Deliveries that are created later wait for it too.
alter table submission add run_at timestamptz;
update submission s set run_at = d.first_due_at
from delivery d where d.submission_id = s.id and d.state = 'pending' and d.first_due_at > now();

-- One row; see ledger/queue/spool_hold.py.
create table spool_hold (
    needed_at timestamptz not null,    -- when posts were last known or suspected to be in the spool
    ended_at timestamptz not null,     -- when the last hold ended
    stored_until timestamptz not null  -- every spooled post that was received before this time has been stored
) with (fillfactor = 10);
insert into spool_hold values ('epoch', now(), now());

-- One row; see ledger/cluster/restores.py. It has no primary key so that pg_repack, which would change the row's `xmin`,
-- skips the table.
create table ledger_history (
    position bigint not null,         -- rises after deliveries have been claimed
    written_by xid not null,          -- equals the row's `xmin`, unless the row was loaded from a dump
    stopped_at timestamptz not null,  -- when an instance last stopped in an orderly way
    restored_at timestamptz,          -- when a restore last made deliveries unclear
    made_unclear bigint
) with (fillfactor = 10);
insert into ledger_history values (0, pg_current_xact_id()::xid, now());

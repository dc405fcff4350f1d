alter table memo rename to contact;
alter table chore rename to timed_lock;

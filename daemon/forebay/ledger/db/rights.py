"""Checks that the database login has the rights that the daemon needs, and that the server accepts writes."""

from forebay.ledger.db.database import Database
from forebay.ledger.queue import transitions

_MISSING = """
    select 'a server that takes writes; this one is a standby' where pg_is_in_recovery()
    union all
    select 'to write, but default_transaction_read_only is on' where current_setting('transaction_read_only')::bool
    union all
    select format('CREATE on the database, to make the schema %I', $1::text)
    where not exists (select from pg_namespace where nspname = $1)
        and not has_database_privilege(current_database(), 'create')
    union all
    select format('%s on the schema %I', privilege, nspname)
    from pg_namespace, unnest(array['USAGE', 'CREATE']) as privilege
    where nspname = $1 and not has_schema_privilege(oid, privilege)
    union all
    select format('%s on %s of its tables, such as %I', privilege, count(*), min(relname::text))
    from pg_class c join pg_namespace n on n.oid = relnamespace,
        unnest(array['SELECT', 'INSERT', 'UPDATE', 'DELETE']) as privilege
    where nspname = $1 and relkind = 'r' and not has_table_privilege(c.oid, privilege)
    group by privilege
"""

_TRIAL_DELIVERY = transitions.create(
    "(values (gen_random_uuid(), gen_random_uuid(), '', 'bulk')) as d (key, submission_id, destination, lane)"
)

# The inner block inserts rows, so it fails on a full disk, and is then rolled back. The transaction has still written
# to the write-ahead log, so its commit waits for any synchronous standby. The empty inserts wait for their tables'
# locks.
_TRIAL_WRITE = f"""
    do $$ begin
        insert into submission (id, form, payload) values (gen_random_uuid(), '', repeat('x', {{size}})::bytea);
        {_TRIAL_DELIVERY};
        insert into upload select * from upload where false;
        insert into identity select * from identity where false;
        insert into click select * from click where false;
        raise sqlstate 'UNDO0';
    exception when sqlstate 'UNDO0' then
    end $$
"""


async def missing_rights(database: Database) -> list[str]:
    return [row[0] for row in await database.fetch(_MISSING, database.schema)]


async def try_writing(database: Database, size: int = 0) -> None:
    """Make a trial write that stores nothing, but waits or fails just as storing a post of `size` bytes would."""
    await database.fetch(_TRIAL_WRITE.format(size=size))

"""The numbered migrations. Each runs once, in order, and all that are missing run in one transaction.

A migration is `NNN_name.sql`, or `NNN_name.py`, or both, in which case the SQL runs first. Use Python to convert data
that is encrypted or hashed, or that depends on the configuration. The module defines:

    async def migrate(connection: Connection, keys: Keys, config: Config) -> None: ...

A migration runs against the schema of its own number, however much later code has changed. So it contains its own SQL
and its own copy of any stored format that it reads or writes. From the ledger it imports only `Connection` and `Keys`.
It also runs on an empty database, and `config` may no longer contain a form or destination that has rows.

No older instance is running during a migration, so it may drop, rename and convert freely. A released migration never
changes what it does.
"""

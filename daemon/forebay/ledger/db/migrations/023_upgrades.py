"""The first release did not record its broker prefix, so migration 009 stored `*`. Replace that with the prefix."""

from forebay.config.settings import Config
from forebay.ledger.db.database import Connection
from forebay.ledger.db.encryption import Keys


async def migrate(connection: Connection, _keys: Keys, config: Config) -> None:
    await connection.execute("update broker_prefix set name = $1 where name = '*'", config.broker.prefix)

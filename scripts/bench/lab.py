"""The servers that a benchmark runs on, and a clean part of them for each measurement."""

import shutil
import tempfile
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import asyncpg
import click
import uvloop

from scripts.bench.errors import BenchError
from scripts.bench.receiver import Receiver
from scripts.bench.web import fetch
from scripts.servers import Postgres, RabbitMQ, ServerError
from scripts.servers.files import LOCAL


@dataclass(frozen=True)
class Rig:
    """The surroundings of one measurement: an empty database, an empty virtual host and a new receiver."""

    folder: Path
    database_url: str
    broker_url: str
    receiver: Receiver
    database_pid: int
    broker_pid: int

    def query(self, sql: str) -> list[Any]:
        return _query(self.database_url, sql)


@dataclass(frozen=True)
class Lab:
    folder: Path
    database: Postgres
    broker: RabbitMQ

    @contextmanager
    def rig(self) -> Iterator[Rig]:
        """It is removed afterwards, so that no measurement pays for the queues or vacuuming of an earlier one."""
        folder = Path(tempfile.mkdtemp(prefix="rig_", dir=self.folder))
        name = folder.name
        _query(self.database.url, f"create database {name}")
        self._virtual_host("PUT", name)
        database_url = f"{self.database.url.rpartition('/')[0]}/{name}"
        with Receiver(folder) as receiver:
            yield Rig(folder, database_url, self.broker.url + name, receiver, self.database.pid, self.broker.pid)
        self._virtual_host("DELETE", name)
        _query(self.database.url, f"drop database {name} with (force)")

    def _virtual_host(self, method: str, name: str) -> None:
        login = b64encode(f"{self.broker.user}:{self.broker.password}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        fetch(f"{self.broker.management_url}/api/vhosts/{name}", headers=headers, method=method)


@contextmanager
def open_lab() -> Iterator[Lab]:
    # Beside the checkout, because /tmp may be in memory, where fsync costs nothing.
    LOCAL.mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="bench-", dir=LOCAL))
    click.echo(f"Logs go to {folder}, which is kept only if the benchmark fails.", err=True)
    try:
        with Postgres(folder / "postgres") as database, RabbitMQ(folder / "rabbitmq") as broker:
            yield Lab(folder, database, broker)
    except (BenchError, ServerError) as error:
        raise click.ClickException(str(error)) from error
    shutil.rmtree(folder)


def _query(url: str, sql: str) -> list[Any]:
    async def ask() -> list[Any]:
        connection = await asyncpg.connect(url)
        try:
            return await connection.fetch(sql)
        finally:
            await connection.close()

    return uvloop.run(ask())

"""Runs PostgreSQL and RabbitMQ together, for `serve --local`."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import structlog

from forebay.local.addresses import holding
from forebay.local.base import Server, kept_port, write_private
from forebay.local.binaries import Binaries, find_postgres, find_rabbitmq
from forebay.local.postgres import Postgres
from forebay.local.process import ServerError
from forebay.local.rabbitmq import RabbitMQ

log = structlog.get_logger()

_WATCH_S = 1
_PORTS = ("postgres", "rabbitmq", "rabbitmq-management")


@contextmanager
def private_servers(folder: Path) -> Iterator[None]:
    """Run PostgreSQL and RabbitMQ with their data in `folder`, and publish their addresses for other commands."""
    log.info("starting PostgreSQL and RabbitMQ", data=str(folder))
    with ExitStack() as running:
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            publish = running.enter_context(holding(folder))
            (folder / ".gitignore").write_text("*\n")
            # These are reserved first, so that the servers' other ports, which are random, do not take them.
            database_port, broker_port, management_port = (kept_port(folder / "ports" / name) for name in _PORTS)
            postgres, rabbitmq = folder / "postgres", folder / "rabbitmq"
            database = Postgres(postgres, port=database_port, binaries=_remembered_binaries(postgres, find_postgres))
            broker = RabbitMQ(
                rabbitmq,
                port=broker_port,
                management_port=management_port,
                binaries=_remembered_binaries(rabbitmq, find_rabbitmq),
            )
            for server in (database, broker):
                running.enter_context(server)
        except OSError as error:
            raise ServerError(f"cannot start the private servers: {error}") from None
        running.enter_context(_restarting(database, broker))
        publish(
            {"database": {"url": database.url}, "broker": {"url": broker.url, "management_url": broker.management_url}}
        )
        yield


def _remembered_binaries(folder: Path, find: Callable[[], Binaries]) -> Binaries:
    """Return the executables that the first start used, since a version installed later may not open the data."""
    note = folder / "programs"
    if not note.exists() or not Path(note.read_text()).is_dir():
        write_private(note, str(find().folder))
    return Binaries(Path(note.read_text()))


@contextmanager
def _restarting(*servers: Server) -> Iterator[None]:
    stop = threading.Event()

    def watch() -> None:
        while not stop.wait(_WATCH_S):
            for server in servers:
                try:
                    server.start()
                except (ServerError, OSError):  # The error is not logged: it quotes a log that may hold leads.
                    log.error("private server will not start; see its log", server=type(server).__name__)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()

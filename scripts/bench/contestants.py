"""How Forebay and each of its peers is started for a spike."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from forebay.local.base import HOST, free_port, is_listening
from forebay.local.process import Command, Process
from scripts.bench import installs, peers
from scripts.bench.errors import BenchError
from scripts.bench.lab import Rig
from scripts.bench.receiver import HOOK
from scripts.bench.site import Site, Tables, one_hook
from scripts.bench.spike import Contestant, Deployment
from scripts.servers.files import CHECKOUT
from scripts.servers.redis import find_redis

FOREBAY = "Forebay"

_LEADS = """
    create table lead (
        id uuid primary key, body text, state text default 'new', received_at timestamptz default now()
    )
"""


class _Counts(NamedTuple):
    """The queries that count a peer's leads."""

    stored: str
    recorded: str


def _rows(table: str, is_done: str) -> _Counts:
    return _Counts(f"select count(*) from {table}", f"select count(*) from {table} where {is_done}")


_IN_THE_TABLE = _rows("lead", "state = 'done'")
# It deletes a job that is done, so its sequence of ids tells how many there were.
_GRAPHILE_IDS = "select pg_sequence_last_value(pg_get_serial_sequence('graphile_worker._private_jobs', 'id'))"
_IN_GRAPHILE = _Counts(_GRAPHILE_IDS, f"{_GRAPHILE_IDS} - count(*) from graphile_worker._private_jobs")


@contextmanager
def forebay(
    rig: Rig, processes: int = 1, *, tables: Callable[[Rig], Tables] = one_hook, from_browsers: bool = False
) -> Iterator[Deployment]:
    settings = tables(rig)
    with Site(rig, settings, processes) as site:
        yield Deployment(
            site.form_url(),
            site.pids,
            stored=lambda: site.status()["submissions"],
            recorded=lambda: min(each["delivered"] for each in site.status()["destinations"].values()),
            destinations=len(settings["destinations"]),
            from_browsers=from_browsers,
        )


class _Peer(ExitStack):
    """The processes of one peer, which find their surroundings in the environment."""

    def __init__(self, rig: Rig) -> None:
        super().__init__()
        self.port, self.redis_port = free_port(), free_port()
        self._rig = rig
        rig.query(_LEADS)

    def start(self, name: str, command: Command, port: int | None = None) -> int:
        surroundings = {
            "PYTHONPATH": str(CHECKOUT),
            "DATABASE_URL": self._rig.database_url,
            "BROKER_URL": self._rig.broker_url,
            "RECEIVER_URL": f"{self._rig.receiver.url}/{HOOK}",
            "PORT": str(self.port),
            "REDIS_PORT": str(self.redis_port),
        }
        folder = self._rig.folder
        process = Process(name, command, env=os.environ | surroundings, log=folder / f"{name}.log", cwd=folder)
        self.callback(process.kill)  # By then all its work is recorded.
        if port:
            process.wait_until(lambda: is_listening(port))
        return process.pid

    def deployment(self, application: list[int], broker: list[int], counts: _Counts = _IN_THE_TABLE) -> Deployment:
        return Deployment(
            f"http://{HOST}:{self.port}/f/{HOOK}",
            {"application": application, "database": [self._rig.database_pid], "broker": broker},
            stored=lambda: self._rig.query(counts.stored)[0][0],
            recorded=lambda: self._rig.query(counts.recorded)[0][0],
        )


def _python_peer(
    module: str, worker: str | None, *, uses_broker: bool = True, counts: _Counts = _IN_THE_TABLE
) -> Contestant:
    """`worker` is what follows `python -m`, with {} for the module; None if the listener does the work too."""
    python, module = installs.python(), f"{peers.__name__}.{module}"

    @contextmanager
    def deploy(rig: Rig) -> Iterator[Deployment]:
        with _Peer(rig) as peer:
            pids = [peer.start("listener", [python, "-m", module], peer.port)]
            if worker:
                pids.append(peer.start("worker", [python, "-m", *worker.format(module).split()]))
            yield peer.deployment(pids, [rig.broker_pid] if uses_broker else [], counts)

    return deploy


@contextmanager
def _bullmq(redis_server: Path, script: Path, rig: Rig) -> Iterator[Deployment]:
    with _Peer(rig) as peer:
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        address = ["--bind", HOST, "--port", str(peer.redis_port)]
        redis = peer.start("redis", [redis_server, *address, *durable], peer.redis_port)
        yield peer.deployment([peer.start("node", ["node", script], peer.port)], [redis])


@contextmanager
def _graphile(script: Path, rig: Rig) -> Iterator[Deployment]:
    with _Peer(rig) as peer:
        yield peer.deployment([peer.start("node", ["node", script], peer.port)], [], _IN_GRAPHILE)


def _river() -> Contestant:
    """River is a Go library, so its contestant is a program that you build; see the manual's page on performance."""
    if not (program := os.environ.get("RIVER_PROGRAM")):
        raise BenchError("RIVER_PROGRAM is not set")

    @contextmanager
    def deploy(rig: Rig) -> Iterator[Deployment]:
        with _Peer(rig) as peer:
            command = ["env", f"PG={rig.database_url}", f"SINK={rig.receiver.url}/{HOOK}", program, "serve"]
            counts = _rows("river.river_job", "state = 'completed'")
            yield peer.deployment([peer.start("river", command, peer.port)], [], counts)

    return deploy


# Each installs what its contestant needs.
PREPARERS: dict[str, Callable[[], Contestant]] = {
    FOREBAY: lambda: forebay,
    "Celery": lambda: _python_peer(
        "on_celery", "celery -A {} worker -c 4 --without-gossip --without-mingle --without-heartbeat"
    ),
    "Dramatiq": lambda: _python_peer("on_dramatiq", "dramatiq {} --processes 2 --threads 8"),
    "Taskiq": lambda: _python_peer(
        "on_taskiq", "taskiq worker {}:broker --workers 1 --max-async-tasks 256 --no-parse --log-level WARNING"
    ),
    "PgQueuer": lambda: _python_peer("on_pgqueuer", "{} worker", uses_broker=False),
    "Oban": lambda: _python_peer(
        "on_oban", "{} worker", uses_broker=False, counts=_rows("oban_jobs", "state = 'completed'")
    ),
    "DBOS": lambda: _python_peer(
        "on_dbos", None, uses_broker=False, counts=_rows("dbos.workflow_status", "status = 'SUCCESS'")
    ),
    "Graphile Worker": lambda: partial(_graphile, installs.node_script("on_graphile.mjs")),
    "BullMQ": lambda: partial(_bullmq, find_redis() / "redis-server", installs.node_script("on_bullmq.mjs")),
    "River": _river,
}
